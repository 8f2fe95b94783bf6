"""Whether the parts of a Model fit together. Models from files are checked before any use,
because compiled loops trust shapes and indices."""

from typing import Any

import numpy as np

from maxmargin.compute.arrays import Array, is_sparse
from maxmargin.compute.kernels.distances.domain import negative_column
from maxmargin.messages import label_text
from maxmargin.model.model import Model
from maxmargin.model.support import Support

# LIBSVM's number of steps in a one-class probability.
DENSITY_MARKS = 10


def check_consistent(model: Model) -> None:
    """Raise a ValueError that names the first part that does not fit."""
    _require(0 <= model.n_features < 2**31, f"it claims {model.n_features:,} features")
    n_problems = _checked_problem_count(model)
    _check_numbers("intercepts", model.intercepts, (n_problems,))
    kernel = model.kernel
    is_function = kernel.is_supplied and not kernel.is_precomputed
    _require(not is_function, "its kernel is a function, which a file cannot hold")
    in_range = np.isfinite([kernel.gamma, kernel.coef0]).all() and 0 <= kernel.degree < 2**31
    _require(bool(in_range), "its kernel's gamma, coef0 or degree is out of range")
    if kernel.is_linear and (model.weights is not None or model.scheme != "one_vs_one"):
        _check_numbers("weights", model.weights, (n_problems, model.n_features))
    else:
        _require(model.weights is None, "it has weights, but its kernel is not linear")
        _require(model.support is not None, "it has no support vectors")
    for part in (model.certificate, *model.certificate.parts):
        needed = [part.primal, part.dual, part.tol] if part.relative_gap is not None else []
        _require(None not in needed, "its certificate has a gap, but not the figures behind it")
    if model.support is not None:
        _check_support(model, model.support, n_problems)
    if model.calibration is not None:
        _require(model.classes is not None, "it has a calibration but no classes")
        _check_numbers("calibration slopes", model.calibration.slopes, (n_problems,))
        _check_numbers("calibration offsets", model.calibration.offsets, (n_problems,))
    if model.density_marks is not None:
        _check_numbers("density marks", model.density_marks, (DENSITY_MARKS,))
    if model.feature_names is not None:
        _require(len(model.feature_names) == model.n_features, "not every feature has one name")
    if model.preprocessing is not None:
        width = model.preprocessing.n_features
        _require(width == model.n_features, f"its preprocessing makes {width:,} features")
    _check_decision(model)


def _check_decision(model: Model) -> None:
    labels = [] if model.classes is None or model.n_outputs else model.classes.tolist()
    if model.positive is not None and model.task != "one_class":
        _require(model.positive in map(label_text, labels), "its positive class is not a class")
    if model.threshold is not None:
        _require(len(labels) == 2, "it has a threshold, but not two classes")
        _require(bool(np.isfinite(model.threshold.shift)), "its threshold is not finite")
    if (interval := model.interval) is not None:
        is_regression = model.task == "regression" and not model.n_outputs
        _require(is_regression, "it has an interval, but is no regression of one output")
        in_range = 0 < interval.level < 1 and 0 <= interval.half_width < np.inf
        _require(in_range, "its interval is out of range")


def _checked_problem_count(model: Model) -> int:
    if model.task != "classification":
        _require(model.classes is None, f"it has classes, but its task is {model.task}")
        return model.n_outputs or 1
    classes = model.classes
    if classes is None or classes.ndim != 1 or not len(classes):
        raise ValueError("it has no list of classes")
    n_classes = len(classes)
    _require(len(set(classes.tolist())) == n_classes, "a class is listed twice")
    if model.n_outputs is not None:
        _require(model.n_outputs == n_classes > 1, "it does not have a label for each output")
        _require(model.scheme == "one_vs_rest", "it has several outputs, and pairs of classes")
        _check_numbers("class weights", model.class_weights, (n_classes, 2))
        return n_classes
    if model.class_weights is not None:
        _check_numbers("class weights", model.class_weights, (n_classes,), "fiu")
    if model.class_order is not None:
        _check_numbers("class order", model.class_order, (n_classes,), "i")
        is_permutation = np.array_equal(np.sort(model.class_order), np.arange(n_classes))
        _require(is_permutation, "its class order does not list each class once")
    if model.scheme == "one_vs_one":
        return n_classes * (n_classes - 1) // 2
    return 1 if n_classes == 2 else n_classes


def _check_support(model: Model, support: Support, n_problems: int) -> None:
    _require(support.coefficients.ndim == 2, "its coefficients are not a matrix")
    size, n_rows = len(support), n_problems
    if support.counts is not None:
        if model.classes is None or (model.scheme != "one_vs_one" and len(model.classes) != 2):
            raise ValueError("its support vectors are laid out for pairs of classes that it lacks")
        n_rows = len(model.classes) - 1
        _check_numbers("counts of support vectors", support.counts, (n_rows + 1,), "iu")
        counts = support.counts.tolist()
        _require(min(counts) >= 0 and sum(counts) == size, "its support vectors are miscounted")
    _check_numbers("coefficients", support.coefficients, (n_rows, size))
    if support.indices is not None:
        _check_numbers("support indices", support.indices, (size,), "iu")
        _require(support.indices.min(initial=0) >= 0, "a support index is negative")
    if model.kernel.is_precomputed:
        fits = support.indices is not None and bool((support.indices < model.n_features).all())
        _require(fits, "its support indices do not fit its precomputed kernel")
    elif support.vectors is not None or model.weights is None:
        _check_numbers("support vectors", support.vectors, (size, model.n_features), "fiub")
        in_range = model.kernel.family.takes_negatives or negative_column(support.vectors) is None
        _require(in_range, f"its {model.kernel.name} kernel has a negative support vector")


def _check_numbers(name: str, matrix: Any, shape: tuple[int, ...], kinds: str = "f") -> None:
    may_be_sparse = name in ("support vectors", "weights") and is_sparse(matrix)
    _require(isinstance(matrix, np.ndarray) or may_be_sparse, f"it has no {name}")
    _require(matrix.shape == shape, f"the shape of its {name} is {matrix.shape}, not {shape}")
    values: Array = matrix.data if may_be_sparse else matrix
    _require(values.dtype.kind in kinds, f"the type of its {name} is {values.dtype}")
    extremes = [values.min(initial=0), values.max(initial=0)]  # NaN spreads to both
    _require(bool(np.isfinite(extremes).all()), f"there is NaN or infinity in its {name}")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
