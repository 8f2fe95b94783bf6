"""From a training file to a saved model and its scores: tune, fit, save and score.

Whatever can be refused is refused before the fit, and the model is saved right after it.
"""

import secrets
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from maxmargin.compute.arrays import Array, Matrix
from maxmargin.compute.kernels.distances.domain import NegativeEntryError, check_entries
from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.data.files import LibsvmData, read_data
from maxmargin.data.model_data import ModelData, expecting, prepare_for_model
from maxmargin.data.training_data import TrainingData, TrainingOptions
from maxmargin.estimators.dask.collections import is_dask
from maxmargin.formats.models.files import write_model
from maxmargin.formats.tables.options import TableOptions
from maxmargin.messages import Notes, cause
from maxmargin.model.model import Model
from maxmargin.solvers.certificate import uncertified
from maxmargin.workflow.checkpoint import opened_checkpoint
from maxmargin.workflow.cross_validation import check_folds, cross_validate, validation_scores
from maxmargin.workflow.decision import Goal, recut, warn_if_flat
from maxmargin.workflow.evaluate import for_scoring
from maxmargin.workflow.fitting import Bars, Prepared, calibrates, features, fit
from maxmargin.workflow.metrics import check_labels, metrics, predictions_of
from maxmargin.workflow.partitioned.placement import Resources, opened
from maxmargin.workflow.splits import Splits, fold_count, split_kind, warn_of_repeats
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
    #: Its positive class is that of the `TrainingOptions`, since reading needs it too.
    goal: Goal = Goal()  # noqa: RUF009  (frozen)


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


def train(
    path: str,
    options: TrainingOptions,
    estimator_for: Callable[[TrainingData], Any],
    steps: Steps,
    resources: Resources,
    notes: Notes,
    bars: Bars,
) -> Trained:
    """Check, fit, save and score. `estimator_for` is called once the data has shown its task."""
    goal = replace(steps.goal, positive=options.positive)
    folded_option = "cv" if steps.cv else "tune" if steps.tune else goal.held_out_option
    with opened(path, options, resources, folded_option, notes) as data:
        estimator, steps = estimator_for(data), replace(steps, goal=goal.checked(data))
        goal.check_suits(estimator)
        if goal.needs_probabilities:
            estimator.set_params(probability=True)
        splits = _splits(estimator, data, steps, folded_option, notes)
        _check_signs(estimator, data)
        rows = Prepared.of(data)
        with _naming_columns(rows):
            return _train(estimator, rows, options.reading, steps, splits, notes, bars)


def _kernel_of(estimator: Any) -> Kernel:
    return Kernel(getattr(estimator, "kernel", "linear"))


def _check_signs(estimator: Any, data: TrainingData) -> None:
    """Refuse preprocessing that would make negative entries for a kernel that takes none."""
    if (kernel := _kernel_of(estimator)).family.takes_negatives:
        return
    fault = f"negative entries, which the {kernel.name} kernel does not take"
    if data.scale in ("standard", "minmax"):
        raise ValueError(f"`scale={data.scale}` makes {fault}; use `scale=maxabs`, or `scale=none`")
    if dates := [each.column for each in data.decisions if each.role == "date"]:
        raise ValueError(f"the `date` column {dates[0]!r} makes {fault}; take another kernel")


@contextmanager
def _naming_columns(rows: Prepared) -> Iterator[None]:
    """Name a negative entry's column as the file does. An estimator knows only its position."""
    try:
        yield
    except NegativeEntryError as error:
        kernel, column, names = error.args
        names = names or (rows.steps.feature_names() if rows.steps else None)
        indices = range(int(not rows.data.zero_based), rows.X.shape[1] + 1)
        raise NegativeEntryError(kernel, column, names or indices) from None


def _splits(
    estimator: Any, data: TrainingData, steps: Steps, option: str | None, notes: Notes
) -> Splits:
    """The checked splits that serve every step that needs any. `option` names one such step."""
    splits = Splits(data, fold_count(data, steps.cv) if option else 0, steps.seed)
    if option or (calibrates(estimator) and split_kind(data) != "shuffled"):
        check_folds(estimator, data, splits, option or "probability")
    if steps.goal.held_out_option:
        steps.goal.check_held_out(data, splits)
    if option or calibrates(estimator):
        warn_of_repeats(data, notes)
    return splits


def _train(
    estimator: Any,
    rows: Prepared,
    reading: TableOptions,
    steps: Steps,
    splits: Splits,
    notes: Notes,
    bars: Bars,
) -> Trained:
    data, goal, test, scores = rows.data, steps.goal, steps.test, {}
    if not is_dask(rows.X):  # here, since a fold's features may stand elsewhere
        check_entries(_kernel_of(estimator), rows.X)
    held_out = None if test is None else _test_rows(test, reading, estimator, rows, goal, notes)
    if steps.tune:
        metric = goal.tuning_metric(estimator, data)
        search = steps.fixed, splits, metric, goal.positive
        estimator, scores["tuning"] = tune(estimator, data, *search, notes, bars)
    validate = cache(partial(cross_validate, estimator, data, splits, goal.applied, notes, bars))
    if goal.held_out_option:  # first, so that nothing can fail between the fit and the saving
        validate()
    if not (splits.count or steps.checkpoint or is_dask(rows.X)):
        data.release_cells()  # the solver needs about as much memory as they take
    started = time.perf_counter()
    saving = opened_checkpoint(steps.checkpoint, estimator, data, notes)
    with saving as checkpoint, bars.fit("Training") as observer:
        model = goal.applied(fit(estimator, rows, observer, checkpoint))
    seconds = time.perf_counter() - started
    if steps.tune:
        model = replace(model, is_searched=True)
    if goal.held_out_option:
        model = goal.learned(model, validate(), data, notes)
    saved, failures = (None, []) if steps.output is None else _saved(model, steps.output)
    if model.certificate.limit:
        notes.warn("the fit stopped short of the optimum; the verdict says by how much")
    if model.threshold is not None:
        warn_if_flat(model, rows.X, notes)

    def score(key: str, what: str, scored: Callable[[], dict[str, Any]]) -> None:
        try:
            scores[key] = scored()
        except (ValueError, MemoryError) as error:
            failures.append(f"the model was fitted, but {what} failed: {cause(error)}")

    def scores_on(scorer: Model, X: Matrix, y: Array | None) -> dict[str, Any]:
        return metrics(predictions_of(scorer, X, estimator.n_jobs), y)

    if len(data) == data.raw.shape[0]:  # on a cluster, only a sample of the rows is here
        X = features(model, data) if is_dask(rows.X) else rows.X
        score("training", "scoring it", partial(scores_on, model, X, data.y))
    if steps.cv:
        if steps.tune:
            notes.add("these folds chose the parameters, so their score is a little optimistic")
        score("cv", "`cv`", lambda: validation_scores(recut(validate(), model), data))
    if held_out is not None:
        scorer = replace(model.widened(held_out.X.shape[1]), positive=held_out.model.positive)
        score("test", "`test`", partial(scores_on, scorer, held_out.X, held_out.y))
    return Trained(model, data, seconds, saved, scores, failures)


def _test_rows(
    path: str, reading: TableOptions, estimator: Any, rows: Prepared, goal: Goal, notes: Notes
) -> ModelData:
    """Read for a blank of the model to come, so that any fault shows before the fit."""
    training, classes = rows.data, rows.data.classes
    blank = Model(
        task=training.task,
        kernel=_kernel_of(estimator),
        n_features=rows.X.shape[1],
        intercepts=np.zeros(0),
        certificate=uncertified("It is not fitted yet."),
        classes=classes,
        positive=goal.positive,
    )
    blank = rows.completed(blank)
    reading = expecting(blank, reading)
    source = read_data(path, reading, training.zero_based, notes)
    if isinstance(source, LibsvmData) == training.is_table:
        raise ValueError(f"{training.name} and {source.name} must both be tables, or both LIBSVM")
    held_out = prepare_for_model(blank, source, reading, notes, labelled=True)
    check_entries(blank.kernel, held_out.X, blank.feature_names)
    check_labels(training.task, classes, held_out.y)
    return for_scoring(held_out, notes)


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
