"""Platt's sigmoid: a logistic regression of the label on the score, with softened labels.

Class pairs are many and small, so Newton's method works on all of their sigmoids at once.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from maxmargin.compute.arrays import Array

# Scores that predict nothing still keep their order, with this many log-odds to a deviation.
LEAST_SLOPE = 1e-3
# Newton's method ends when it expects to lower the mean log loss by less than this.
SETTLED = 1e-10
# LIBSVM's limit for the same fit. Newton's method needs far fewer.
MOST_STEPS = 100
# With fewer rows on both sides, a fitted offset is noise that makes one class look sure of rows
# and the other never. Self-training feeds on that, so the odds stay even on the model's boundary.
FEWEST_FOR_OFFSET = 5
# Keeps a step finite where the scores take a single value.
RIDGE = 1e-12


def fit_sigmoids(
    problem: Array, scores: Array, positive: Array, sample_weights: Array
) -> tuple[Array, Array]:
    """For each problem, the slope (always above 0) and the offset of the log-odds of `positive`.

    `problem` says which one each entry belongs to, and leaves out no number from 0 to its largest.
    """
    totals = np.bincount(problem, sample_weights)
    positives = np.bincount(problem, sample_weights * positive)
    shares = sample_weights / totals[problem]

    def mean(values: Array) -> Array:
        return np.bincount(problem, shares * values)

    # As if each class had one more row of either label, so that separated scores have an optimum.
    doubts = 1 / (2 + np.where(positive, positives[problem], (totals - positives)[problem]))
    targets = np.where(positive, 1 - doubts, doubts)
    centres = mean(scores)
    deviations = np.sqrt(mean((scores - centres[problem]) ** 2))
    deviations[deviations == 0] = 1
    standard = (scores - centres[problem]) / deviations[problem]

    # The loss is convex, so where the best slope is negative, the best one allowed is the least.
    rising = mean(standard * targets) > 0
    slopes, offsets = _newton(problem, standard * rising[problem], targets, mean)
    slopes = np.maximum(slopes, LEAST_SLOPE) / deviations
    is_scarce = rising & (np.maximum(positives, totals - positives) < FEWEST_FOR_OFFSET)
    return slopes, np.where(is_scarce, 0.0, offsets - slopes * centres)


def _newton(problem: Array, scores: Array, targets: Array, mean: Callable[[Array], Array]) -> Array:
    def evaluate(point: Array) -> tuple[Array, Array]:
        logits = point[0][problem] * scores + point[1][problem]
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        return logits, mean(softplus - targets * logits)

    point = np.zeros((2, problem.max() + 1))
    logits, loss = evaluate(point)
    for _ in range(MOST_STEPS):
        p = expit(logits)
        error, curvature = p - targets, p * (1 - p)
        g, h = mean(error * scores), mean(error)
        a, c = mean(curvature * scores**2) + RIDGE, mean(curvature) + RIDGE
        b = mean(curvature * scores)
        step = np.array([c * g - b * h, a * h - b * g]) / (a * c - b * b)
        if (g * step[0] + h * step[1]).max() < SETTLED:
            break
        logits, new_loss = evaluate(point - step)
        while (overshot := new_loss > loss + SETTLED).any():
            step[:, overshot] /= 2
            logits, new_loss = evaluate(point - step)
        point, loss = point - step, new_loss
    return point
