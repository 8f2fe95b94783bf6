"""One-vs-rest scores for a class that has no weight, as in a bag that missed it.

Such a class poses no problem to solve. It gets the mean of the solved scores, less the margin. So
it never wins, and unlike −∞ its score can be averaged with other models' and exported.
"""

from dataclasses import replace

import numpy as np

from maxmargin.compute.arrays import Array, dense
from maxmargin.model.calibration import CERTAIN, Calibration
from maxmargin.model.model import Model
from maxmargin.training.subproblems import Subproblems

ONE_CLASS = "The sample weights leave one class, so the model always predicts it."
# The intercept of an absent class in a model file of release 0.1.0.
SAVED_AS_NEVER = -1e30


def below_the_mean(lines: Array, absent: Array, margin: float = 0.0) -> Array:
    """`lines` has one line a class, and `absent` marks those to replace."""
    lines = lines.copy()
    lines[absent] = lines[~absent].mean(axis=0) - margin
    return lines


def usable_offsets(intercepts: Array) -> Array:
    """A model's intercepts, as a start for another fit."""
    return np.where(intercepts > SAVED_AS_NEVER, intercepts, 0.0)


def with_absent_classes(model: Model, subproblems: Subproblems) -> Model:
    absent = subproblems.are_one_sided
    if not absent.any():
        return model
    weights, support, calibration = model.weights, model.support, model.calibration
    if calibration is not None:
        certain = CERTAIN * subproblems.only_signs
        offsets = np.where(absent, certain, calibration.offsets)
        model = replace(model, calibration=Calibration(calibration.slopes * ~absent, offsets))
    if model.n_outputs:  # a label that every row has, or none, keeps its constant score
        return model
    if absent.all():  # one class is left, and every score is a constant ±1
        notes = (*model.certificate.notes, ONE_CLASS)
        return replace(model, certificate=replace(model.certificate, notes=notes))
    if support is not None:
        support = replace(support, coefficients=below_the_mean(support.coefficients, absent))
    return replace(
        model,
        weights=None if weights is None else below_the_mean(dense(weights), absent),
        intercepts=below_the_mean(model.intercepts, absent, margin=1.0),
        support=support,
    )
