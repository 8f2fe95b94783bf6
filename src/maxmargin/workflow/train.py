"""What `maxmargin train` does with its data: tune, fit, save and score."""

import secrets
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from maxmargin.cli.console import say
from maxmargin.cli.failures import cause
from maxmargin.cli.model_flags import ModelFlags
from maxmargin.cli.summary import describe_fit
from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.data.files import LibsvmData, read_data
from maxmargin.data.model_data import ModelData, prepare_for_model
from maxmargin.data.training_data import TrainingData
from maxmargin.estimators.dask.collections import is_dask
from maxmargin.formats.models.files import write_model
from maxmargin.formats.tables.options import TableOptions
from maxmargin.model.model import Model
from maxmargin.solvers.certificate import uncertified
from maxmargin.workflow.checkpoint import opened_checkpoint
from maxmargin.workflow.fitting import (
    Prepared,
    check_folds,
    cross_validate,
    features,
    fit,
    prepared,
)
from maxmargin.workflow.metrics import Predictions, metrics, predictions_of


def run_training(
    flags: ModelFlags,
    training: TrainingData,
    reading: TableOptions,
    output: str | None,
    cv: int | None,
    test: str | None,
    tuned: bool,
    checkpoint: str | None,
) -> tuple[dict[str, Any], list[str]]:
    """The results, and what failed after the fit.

    Whatever can be refused is refused before the fit, and the model is saved right after it.
    """
    estimator = flags.estimator(training)
    if cv is not None:
        check_folds(estimator, training, cv, flags.seed)
    rows = prepared(training)
    held_out = None if test is None else _test_rows(test, reading, estimator, rows)

    search = {}
    if tuned:
        from maxmargin.workflow.tune import tune

        estimator, search["tuning"] = tune(estimator, flags, training, cv)

    started = time.perf_counter()
    with opened_checkpoint(checkpoint, estimator, training) as progress:
        model = fit(estimator, rows, checkpoint=progress)
    seconds = time.perf_counter() - started
    saved, failures = (None, []) if output is None else _saved(model, output)
    result = describe_fit(model, training, seconds) | {"model": saved} | search
    if model.certificate.limit:
        say("warning", "the fit stopped short of the optimum; the verdict says by how much")

    def score(key: str, what: str, predict: Callable[[], Predictions], y: Any, **more: int) -> None:
        try:
            result[key] = more | metrics(predict(), y)
        except (ValueError, MemoryError) as error:
            failures.append(f"the model was fitted, but {what} failed: {cause(error)}")

    if len(training) == training.raw.shape[0]:  # on a cluster, only a sample of the rows is here
        X = features(model, training) if is_dask(rows.X) else rows.X
        score("training", "scoring it", partial(predictions_of, model, X, flags.jobs), training.y)
    if cv is not None and tuned:
        say("note", "these folds chose the parameters, so their score is a little optimistic")
    if cv is not None:
        out_of_fold = partial(cross_validate, estimator, training, cv, flags.seed)
        score("cv", "--cv", out_of_fold, training.y, folds=cv)
    if held_out is not None:
        widened = model.widened(held_out.X.shape[1])
        score(
            "test", "--test", partial(predictions_of, widened, held_out.X, flags.jobs), held_out.y
        )
    return result, failures


def _test_rows(path: str, reading: TableOptions, estimator: Any, rows: Prepared) -> ModelData:
    """Read for a blank of the model to come, so that any fault shows before the fit."""
    training = rows.data
    source = read_data(path, reading, training.zero_based)
    if isinstance(source, LibsvmData) == bool(training.decisions):
        raise ValueError(f"{training.name} and {source.name} must both be tables, or both LIBSVM")
    classes = np.unique(np.asarray(training.y)) if training.task == "classification" else None
    blank = Model(
        task=training.task,
        kernel=Kernel(getattr(estimator, "kernel", "linear")),
        n_features=rows.X.shape[1],
        intercepts=np.zeros(0),
        certificate=uncertified("It is not fitted yet."),
        classes=classes,
    )
    held_out = prepare_for_model(rows.completed(blank), source, reading, labelled=True)
    if classes is not None:  # scoring refuses labels that are not the model's classes
        labels = np.unique(np.asarray(held_out.y))
        merits = np.broadcast_to(0.0, (len(labels), len(classes)))
        metrics(Predictions(blank.task, classes[:1].repeat(len(labels)), classes, merits), labels)
    return held_out


def _saved(model: Model, output: str) -> tuple[str | None, list[str]]:
    """Where the model is, and what failed. A disk may have filled up, or gone, during the fit."""
    try:
        write_model(model, output)
    except OSError as error:
        spare = Path(tempfile.gettempdir(), f"maxmargin-{secrets.token_hex(6)}.model")
        try:
            write_model(model, spare)
        except OSError as second:
            return None, [cause(error), cause(second)]
        return str(spare), [f"{cause(error)}; the model is saved as {spare} instead"]
    return output, []
