"""Our fits and predictions, given and taken as LIBSVM's and LIBLINEAR's are inside scikit-learn.

A fit raises ValueError, with the reason, where its result could differ from the original's by more
than the tolerance.
"""

import math
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.svm import LinearSVC as TheirLinearSVC

import maxmargin
from maxmargin.api.scikit_learn import TRAINING_ROWS, from_sklearn, libsvm_attributes
from maxmargin.compute.arrays import Array, Matrix, dense
from maxmargin.compute.threads import team
from maxmargin.estimators.core.access import limits_of, model_of, recipe_of
from maxmargin.estimators.core.base import warn_if_short
from maxmargin.estimators.core.probability import is_wanted
from maxmargin.estimators.validation.inputs import checked_matrix, checked_targets, checked_weights
from maxmargin.integrations.kept_certificate import keep
from maxmargin.integrations.log import LOG
from maxmargin.model.batches import PREDICTED_ROWS, gathered
from maxmargin.model.exact_support import exact_support
from maxmargin.model.model import Model
from maxmargin.selection.libsvm_calibration import calibrated_as_libsvm
from maxmargin.training.subproblems import Dataset
from maxmargin.training.train import Training

# LIBLINEAR's default. `max_iter` counts the original's steps, and not ours. From this many on it is
# a guard against running on, which we do not need; below, an early stop may be the point.
FEWEST_STEPS = 1000
#: By the name of LIBSVM's problem: our class, and its parameters beside the kernel's.
KERNEL_MACHINES = {
    "c_svc": ("SVC", ["C"]),
    "nu_svc": ("NuSVC", ["nu"]),
    "epsilon_svr": ("SVR", ["C", "epsilon"]),
    "nu_svr": ("NuSVR", ["C", "nu"]),
    "one_class": ("OneClassSVM", ["nu"]),
}


def fit_kernel(theirs: Any, X: Any, y: Array, sample_weights: Array, seed: int) -> None:
    """Sets what LIBSVM would. y holds positions among the classes."""
    kernel, rows = theirs.kernel, X
    if callable(kernel):
        setattr(theirs, TRAINING_ROWS, X)
        kernel, rows = "precomputed", theirs._compute_kernel(X)
    name, own = KERNEL_MACHINES[theirs._impl]
    ours = _counterpart(theirs, name, [*own, "degree", "coef0", "cache_size"])
    ours.kernel, ours.gamma = kernel, theirs._gamma
    class_weights = getattr(theirs, "class_weight_", np.zeros(0))
    if name == "NuSVC":  # it has class weights, but never applies them
        class_weights = np.ones(len(theirs.classes_))
    data = _dataset(rows, y, sample_weights if len(sample_weights) else None, class_weights)
    model = _trained(theirs, ours, data, seed if is_wanted(theirs.probability) else None)

    attributes = libsvm_attributes(model)
    keep(theirs, model.certificate, attributes)
    for key in ("support_", "support_vectors_", "_n_support", "_probA", "_probB", "fit_status_"):
        setattr(theirs, key, attributes[key])
    # scikit-learn goes on to turn LIBSVM's signs into its users'.
    theirs.dual_coef_, theirs.intercept_ = attributes["_dual_coef_"], attributes["_intercept_"]
    theirs._num_iter = _steps(model)


def fit_linear(
    theirs: Any, X: Matrix, y: Array, class_weights: Array, sample_weights: Array
) -> tuple[Array, Array]:
    """LIBLINEAR's weights, of which the last column is the constant feature's; and its steps."""
    shared = ["C", "loss", "fit_intercept"] + ["intercept_scaling"] * bool(theirs.fit_intercept)
    is_joint = getattr(theirs, "multi_class", None) == "crammer_singer"
    if isinstance(theirs, TheirLinearSVC):
        # Crammer–Singer ignores the penalty.
        ours = _counterpart(
            theirs, "LinearSVC", [*shared, "multi_class" if is_joint else "penalty"]
        )
    else:
        ours = _counterpart(theirs, "LinearSVR", [*shared, "epsilon"])
    ours.penalized_intercept = theirs.fit_intercept
    model = _trained(theirs, ours, _dataset(X, y, sample_weights, class_weights))

    weights = coefficients = dense(model.weights)
    offsets = np.zeros(1)
    if theirs.fit_intercept:
        weights = np.column_stack([weights, model.intercepts / theirs.intercept_scaling])
        offsets = theirs.intercept_scaling * weights[:, -1]
    keep(theirs, model.certificate, {"coef_": coefficients, "intercept_": offsets})
    if is_joint and len(weights) == 1:  # scikit-learn takes the two classes' difference
        weights = np.vstack([-weights, weights]) / 2
    # It would take `max_iter` steps for a failure to converge.
    return weights, np.minimum(_steps(model), theirs.max_iter - 1)


def predicted(theirs: Any, X: Matrix, method: str) -> Array:
    """What LIBSVM's function for `method` gives, from the attributes that it would read."""
    # With two classes, those have the opposite sign to the public ones.
    read, sign = copy(theirs), -1 if len(getattr(theirs, "classes_", ())) == 2 else 1
    read.dual_coef_, read.intercept_ = sign * theirs._dual_coef_, sign * theirs._intercept_
    model = model_of(from_sklearn(read))
    if model.classes is not None:
        positions = np.arange(len(model.classes), dtype=np.float64)
        model = replace(model, classes=positions, parameters={})

    def finished(scores: Array) -> Array:
        if method == "decision_function":
            return scores if model.classes is None else -scores
        if method == "predict_proba":
            assert model.calibration is not None
            return model.calibration.coupled(scores, np.arange(len(theirs.classes_)))
        # For LIBSVM, a row on the boundary is an outlier.
        return (
            np.where(scores[:, 0] > 0, 1, -1) if model.task == "one_class" else model.decide(scores)
        )

    batches = model.scored_batches(checked_matrix(X), most_rows=PREDICTED_ROWS)
    return gathered(((rows, finished(scores)) for rows, scores in batches), X.shape[0])


def _counterpart(theirs: Any, name: str, parameters: list[str]) -> Any:
    if 0 <= theirs.max_iter < FEWEST_STEPS:
        raise ValueError(f"max_iter={theirs.max_iter} asks for its own solver's early stop.")
    if not math.isfinite(getattr(theirs, "C", 0)):
        raise ValueError("C is infinite.")
    return getattr(maxmargin, name)(**{key: getattr(theirs, key) for key in [*parameters, "tol"]})


def _dataset(X: Matrix, y: Array, sample_weights: Array | None, class_weights: Array) -> Dataset:
    """Only a classifier has any class weights."""
    X, weights = checked_matrix(X), checked_weights(sample_weights, len(y))
    if not len(class_weights):
        return Dataset(X, checked_targets(y), weights)
    data = Dataset(X, y.astype(np.intp), weights, np.arange(len(class_weights)), class_weights)
    if not (np.bincount(data.y, data.row_weights()) > 0).all():
        raise ValueError("a class has no weight.")
    return data


def _trained(theirs: Any, ours: Any, data: Dataset, seed: int | None = None) -> Model:
    """With a seed, the model has probabilities."""
    recipe, limits = recipe_of(ours, data), limits_of(ours)
    if recipe.kernel.is_indefinite or recipe.invalid_kernel:
        raise ValueError(
            "this kernel is not positive definite, so solvers end at different models."
        )
    with team() as workers:
        training = Training(data, recipe, limits.control(workers))
        model = training.run()
        if recipe.keeps_vectors and exact_support(model) is not model.support:
            raise ValueError("its support vectors cancel too far to give its weights in float64.")
        if seed is not None:
            model = calibrated_as_libsvm(training, model, seed)
    LOG.solved(theirs, model.certificate)
    warn_if_short(model.certificate)
    return model


def _steps(model: Model) -> Array:
    """The solver's, shared evenly among the binary problems."""
    problems = len(model.intercepts)
    return np.full(problems, -(-model.certificate.iterations // problems), np.intc)
