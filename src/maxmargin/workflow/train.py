"""From a training file to a saved model and its scores: tune, fit, save and score.

Whatever can be refused is refused before the fit, and the model is saved right after it.
"""

import secrets
import tempfile
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.data.files import LibsvmData, read_data
from maxmargin.data.model_data import ModelData, prepare_for_model
from maxmargin.data.training_data import TrainingData, TrainingOptions
from maxmargin.estimators.dask.collections import is_dask
from maxmargin.formats.models.files import write_model
from maxmargin.formats.tables.options import TableOptions
from maxmargin.messages import Notes, cause
from maxmargin.model.model import Model
from maxmargin.solvers.certificate import uncertified
from maxmargin.workflow.checkpoint import opened_checkpoint
from maxmargin.workflow.cross_validation import check_folds, cross_validate
from maxmargin.workflow.fitting import Bars, Prepared, features, fit
from maxmargin.workflow.metrics import Predictions, metrics, predictions_of
from maxmargin.workflow.parts.placement import Resources, opened
from maxmargin.workflow.tune import tune


@dataclass(frozen=True)
class Steps:
    """What to do besides the fit. None leaves a step out."""

    output: str | None = None
    checkpoint: str | None = None
    #: The number of folds, and the seed that shuffles them.
    cv: int | None = None
    seed: int = 0
    #: A file to evaluate on.
    test: str | None = None
    #: Whether to choose C and γ, and those of them to leave alone.
    tune: bool = False
    fixed: Collection[str] = ()


@dataclass(frozen=True, eq=False)
class Trained:
    """The outcome of `train`."""

    model: Model
    data: TrainingData
    seconds: float
    #: Where the model is, which is not where it was meant to go if that failed.
    saved: str | None
    #: By "tuning", "training", "cv" and "test", each only if it was done.
    scores: dict[str, dict[str, Any]]
    #: What failed after the fit.
    failures: list[str]
    notes: Notes


def train(
    path: str,
    options: TrainingOptions,
    estimator_for: Callable[[TrainingData], Any],
    steps: Steps,
    resources: Resources,
    notes: Notes,
    bars: Bars,
) -> Trained:
    """`estimator_for` makes the estimator, once the data has shown its task."""
    in_memory_option = "cv" if steps.cv else "tune" if steps.tune else None
    with opened(path, options, resources, in_memory_option, notes) as data:
        return _train(estimator_for(data), data, options.reading, steps, notes, bars)


def _train(
    estimator: Any,
    data: TrainingData,
    reading: TableOptions,
    steps: Steps,
    notes: Notes,
    bars: Bars,
) -> Trained:
    cv, seed, scores = steps.cv, steps.seed, {}
    if cv is not None:
        check_folds(estimator, data, cv, seed)
    rows = Prepared.of(data)
    test = steps.test
    held_out = None if test is None else _test_rows(test, reading, estimator, rows, notes)
    if steps.tune:
        estimator, scores["tuning"] = tune(estimator, data, steps.fixed, cv, seed, notes, bars)
    started = time.perf_counter()
    saving = opened_checkpoint(steps.checkpoint, estimator, data, notes)
    with saving as checkpoint, bars.fit("Training") as observer:
        model = fit(estimator, rows, observer, checkpoint)
    seconds = time.perf_counter() - started
    saved, failures = (None, []) if steps.output is None else _saved(model, steps.output)
    if model.certificate.limit:
        notes.warn("the fit stopped short of the optimum; the verdict says by how much")

    def score(key: str, what: str, predict: Callable[[], Predictions], y: Any, **more: int) -> None:
        try:
            scores[key] = more | metrics(predict(), y)
        except (ValueError, MemoryError) as error:
            failures.append(f"the model was fitted, but {what} failed: {cause(error)}")

    if len(data) == data.raw.shape[0]:  # on a cluster, only a sample of the rows is here
        X = features(model, data) if is_dask(rows.X) else rows.X
        score("training", "scoring it", partial(predictions_of, model, X, estimator.n_jobs), data.y)
    if cv is not None:
        if steps.tune:
            notes.add("these folds chose the parameters, so their score is a little optimistic")
        validate = partial(cross_validate, estimator, data, cv, seed, notes, bars)
        score("cv", "`cv`", validate, data.y, folds=cv)
    if held_out is not None:
        widened = model.widened(held_out.X.shape[1])
        predict = partial(predictions_of, widened, held_out.X, estimator.n_jobs)
        score("test", "`test`", predict, held_out.y)
    return Trained(model, data, seconds, saved, scores, failures, notes)


def _test_rows(
    path: str, reading: TableOptions, estimator: Any, rows: Prepared, notes: Notes
) -> ModelData:
    """Read for a blank of the model to come, so that any fault shows before the fit."""
    training = rows.data
    source = read_data(path, reading, training.zero_based, notes)
    if isinstance(source, LibsvmData) == bool(training.decisions):
        raise ValueError(f"{training.name} and {source.name} must both be tables, or both LIBSVM")
    classes = training.classes
    blank = Model(
        task=training.task,
        kernel=Kernel(getattr(estimator, "kernel", "linear")),
        n_features=rows.X.shape[1],
        intercepts=np.zeros(0),
        certificate=uncertified("It is not fitted yet."),
        classes=classes,
    )
    held_out = prepare_for_model(rows.completed(blank), source, reading, notes, labelled=True)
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
