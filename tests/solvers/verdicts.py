"""Whether a certificate is true, by the textbook objectives of the model that the user holds.

"Optimal" has one meaning here: the plain (primal − dual) / |primal| is within `tol`. Only a verdict
that says "the optimum is 0" is judged otherwise. Nothing here is imported from the package.
"""

import math

import numpy as np
from sklearn.base import clone, is_regressor

import maxmargin as mm
from tests.solvers.oracles import WIDE, dense, gram, objectives, offset_scaling

# With C × ‖x‖² near 1e18, rounding w to float64 alone moves the objective by about this share.
SLACK = 1e-6
# "0" is below this share of the terms that cancel to make it.
ZERO = 1e-13


def assert_true_verdict(model, X, y, sample_weight=None):
    """For a model of two classes, of one, of regression, or by Crammer and Singer."""
    weights = np.ones(X.shape[0]) if sample_weight is None else sample_weight
    certificate = model.certificate_
    primal, dual = bounds(model, X, y, weights)
    if "the optimum is 0" in str(certificate):
        assert "absolute" in str(certificate)
        typical, largest = cancelling_terms(model, X, y, weights)
        assert abs(primal) <= ZERO * largest
        assert dual is None or dual >= -ZERO * typical
        return

    slack = SLACK * abs(primal)
    assert primal <= certificate.primal + slack
    assert certificate.dual <= primal + slack
    if certificate.primal:
        plain = (certificate.primal - certificate.dual) / abs(certificate.primal)
        assert certificate.relative_gap >= plain - 1e-12
    else:  # w = 0, with no time to move
        assert certificate.relative_gap >= 1
        assert not certificate.converged
    if dual is None or dual < certificate.dual - slack:
        # The model does not carry the proof. Any other model can still refute it.
        assert dual is None or not certificate.converged
        assert certificate.dual <= rival_objective(model, X, y, weights) + slack
        dual = certificate.dual
    assert not certificate.converged or primal - dual <= model.tol * abs(primal) + slack


def assert_divides_the_rows(model, X, y, sample_weight=None):
    """At most a share τ of the weight is below a quantile's fit, and 1 − τ above. A row is on the
    fit if it is within the rounding of the terms that make its score."""
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    terms = np.abs(gram(model, X, weights)[:, model.support_]) @ np.abs(dense(model.dual_coef_)[0])
    if model.kernel == "rbf" and model.gamma != "scale":  # ‖x − z‖² comes from inner products
        terms *= 1 + model.gamma * (dense(X) ** 2).sum(axis=1).max()
    residuals, rounding = y - model.predict(X), ZERO * (terms.max() + np.abs(y).max())
    shares = weights / weights.sum()
    assert shares[residuals < -rounding].sum() <= model.quantile + 1e-11
    assert shares[residuals > rounding].sum() <= 1 - model.quantile + 1e-11


def bounds(model, X, y, weights):
    if hasattr(model, "nu"):
        return nu_objectives(model, X, y, weights)
    if getattr(model, "multi_class", None) == "crammer_singer":
        return joint_objectives(model, X, y, weights)
    return objectives(model, X, y, weights)


def rival_objective(model, X, y, weights):
    rival = clone(model).set_params(max_iter=-1, max_time=5, tol=1e-6)
    if isinstance(model, mm.SGDSVC):
        rival = mm.LinearSVC(C=model.C, loss=model.loss, tol=1e-6)
    try:
        rival.fit(X, y, sample_weight=weights)
    except ValueError:  # ν leaves no margin, so w = 0 is optimal
        assert isinstance(model, mm.NuSVC)
        return 0.0
    return bounds(rival, X, y, weights)[0] if math.isfinite(rival.certificate_.primal) else math.inf


def nu_objectives(model, X, y, weights):
    """The margin ρ and the tube ε are not attributes of a model, so each is the best one for it."""
    total, b = WIDE(model.nu) * weights.sum(), WIDE(model.intercept_[0])
    beta = np.zeros(len(weights), WIDE)
    beta[model.support_] = dense(model.dual_coef_)[0]
    if model.kernel == "linear":
        X, w = dense(X).astype(WIDE), dense(model.coef_)[0].astype(WIDE)
        centre = 0 if isinstance(model, mm.OneClassSVM) else X.mean(axis=0)
        f, squared_norm, dual_norm = X @ w + b, w @ w, ((beta @ (X - centre)) ** 2).sum()
    else:
        scores = gram(model, X, weights) @ beta
        f, squared_norm, dual_norm = scores + b, beta @ scores, beta @ scores

    if isinstance(model, mm.OneClassSVM):
        assert_feasible(beta, weights, beta.sum() - total, total)
        return float(squared_norm / 2 + weights @ np.maximum(-f, 0) + total * b), -dual_norm / 2
    if isinstance(model, mm.NuSVR):
        assert_feasible(np.abs(beta), model.C * weights, beta.sum(), model.C * total)
        assert np.abs(beta).sum() <= model.C * total * (1 + 1e-9)
        loss = least_over_thresholds(np.abs(y - f), weights, total)
        return float(squared_norm / 2 + model.C * loss), (y - np.median(y)) @ beta - dual_norm / 2
    # A ν-classifier is scaled to a margin of 1 after it is solved.
    signs, unit = np.where(y == model.classes_[1], 1, -1), total / np.abs(beta).sum()
    assert_feasible(unit * signs * beta, weights, unit * beta.sum(), total)
    loss = least_over_thresholds(-unit * signs * f, weights, total)
    return float(unit**2 * squared_norm / 2 + loss), -(unit**2) * dual_norm / 2


def least_over_thresholds(values, weights, price):
    """min over t of Σ weight × max(0, value − t) + price × t. It is met at one of the values."""
    return min(weights @ np.maximum(values - t, 0) + price * t for t in values)


def assert_feasible(alpha, costs, excess, total):
    assert (alpha >= 0).all()
    assert (alpha <= costs * (1 + 1e-9)).all()
    assert abs(excess) <= 1e-10 * total


def joint_objectives(model, X, y, weights):
    X, W, b = dense(X).astype(WIDE), model.coef_.astype(WIDE), model.intercept_.astype(WIDE)
    own, costs, scaling = y[:, None] == model.classes_, model.C * weights, offset_scaling(model)
    beta = np.zeros(own.shape, WIDE)
    beta[model.support_] = model.dual_coef_.T
    assert (beta <= own * costs[:, None] * (1 + 1e-9)).all()
    assert np.abs(beta.sum(axis=1)).max() <= 1e-10 * np.abs(beta).max()
    scores = X @ W.T + b
    primal = (W**2).sum() / 2 + costs @ ((scores + ~own).max(axis=1) - scores[own])
    if scaling == math.inf:
        assert np.abs(beta.sum(axis=0)).max() <= 1e-10 * np.abs(beta).sum()
        X = X - X.mean(axis=0)
    dual = beta[own].sum() - ((beta.T @ X) ** 2).sum() / 2
    if 0 < scaling < math.inf:
        primal += ((b / scaling) ** 2).sum() / 2
        dual -= ((scaling * beta.sum(axis=0)) ** 2).sum() / 2
    return float(primal), float(dual)


def cancelling_terms(model, X, y, weights):
    """The objective's size before its terms cancel: for typical rows, and for the longest."""
    if isinstance(model, mm.OneClassSVM):
        lengths, mass = gram(model, X, weights).diagonal(), model.nu * weights.sum()
        typical = np.median(lengths[lengths > 0]) if lengths.any() else 0
        return mass**2 * typical, len(weights) * mass**2 * lengths.max()
    assert is_regressor(model)
    assert np.ptp(y) <= 2 * getattr(model, "epsilon", 0) + ZERO * np.abs(y).max()
    return (model.C * weights.sum() * np.abs(y).max(),) * 2
