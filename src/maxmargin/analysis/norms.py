"""‖w‖ of a classifier's binary problems."""

import math
from typing import Any

import scipy.linalg

from maxmargin.analysis.division import SignedRows
from maxmargin.analysis.provenance import expansions, multipliers
from maxmargin.compute.kernels.choice import kernel_matrix
from maxmargin.compute.threads import Workers
from maxmargin.model.model import Model


def norms_of(
    model: Model, problems: list[SignedRows], is_training: bool, workers: Workers
) -> list[float]:
    if model.weights is not None:
        return [float(scipy.linalg.norm(model.weights_of(signed.index))) for signed in problems]
    assert model.support is not None
    squares: list[Any] = [0.0] * len(problems)
    if is_training:
        # ‖w‖² = Σ y α w·φ(x), and the training rows' scores are already known.
        squares = [
            alphas @ (signed.margins - signed.signs * model.intercepts[signed.index])
            for signed, alphas in zip(problems, multipliers(model, problems), strict=True)
        ]
    elif len(model.support):
        matrix = kernel_matrix(model.kernel, model.support.vectors)
        squares = [
            values @ matrix.symmetric_product(positions, values, workers)
            for positions, values in expansions(model, problems)
        ]
    return [math.sqrt(max(square, 0)) for square in squares]
