"""Judges of a fit that share no code with the package.

`objectives` evaluates the textbook primal and dual from an estimator's public attributes, in
extended precision. `optimum` hands the primal to Clarabel.
"""

import math

import numpy as np
import scipy.sparse
from scipy.special import xlogy
from sklearn.base import is_regressor

import maxmargin as mm

WIDE = np.longdouble


def dense(X):
    return np.asarray(X.toarray() if scipy.sparse.issparse(X) else X)


def distances(kernel, A, B):
    """Those under the Laplacian's or χ²'s exponential."""
    if kernel == "laplacian":
        return np.array([np.abs(B - row).sum(axis=1) for row in A])
    return np.array([((B - row) ** 2 / np.where(B + row, B + row, 1)).sum(axis=1) for row in A])


def tanimoto(A, B):
    """As x·z / (x·z + ‖x − z‖²)."""
    shared = A @ B.T
    either = shared + np.array([((B - row) ** 2).sum(axis=1) for row in A])
    return np.divide(shared, either, out=np.ones_like(shared), where=either > 0)


def gram(model, X, weights):
    X, kernel = dense(X).astype(WIDE), getattr(model, "kernel", "linear")
    if kernel == "linear":
        return X @ X.T
    if kernel == "tanimoto":
        return tanimoto(X, X)
    gamma = model.gamma
    if kernel in ("laplacian", "chi2"):
        if gamma == "scale":
            centre = np.average(X, axis=0, weights=weights)
            spread = np.average(distances(kernel, [centre], X)[0], weights=weights)
            gamma = 1 / spread if np.ptp(X, axis=0).any() else 1.0
        return np.exp(-gamma * distances(kernel, X, X))
    if gamma == "scale":
        mean = np.average(X.mean(axis=1), weights=weights)
        variance = np.average(((X - mean) ** 2).mean(axis=1), weights=weights)
        gamma = 1 / (X.shape[1] * variance) if np.ptp(X) else 1.0
    if kernel == "rbf":
        return np.exp(-gamma * np.array([((X - row) ** 2).sum(axis=1) for row in X]))
    return (gamma * X @ X.T + model.coef0) ** model.degree


def penalty_weights(model):
    penalty = getattr(model, "penalty", "l2")
    ratio = {"l2": 0.0, "l1": 1.0}.get(penalty, getattr(model, "l1_ratio", None) or 0.5)
    return ratio, 1 - ratio


def offset_scaling(model):
    if not getattr(model, "fit_intercept", True):
        return 0.0
    penalised = getattr(model, "penalized_intercept", False)
    return getattr(model, "intercept_scaling", 1.0) if penalised else math.inf


def row_losses(model, y, f, xp):
    """Each row's loss. `xp` is NumPy or CVXPY."""
    multiply = np.multiply if xp is np else xp.multiply
    loss = getattr(model, "loss", "")
    if isinstance(model, mm.QuantileSVR):
        return xp.maximum(model.quantile * (y - f), (model.quantile - 1) * (y - f))
    if isinstance(model, mm.SVR | mm.LinearSVR):
        slack = xp.maximum(xp.abs(y - f) - model.epsilon, 0)
    elif isinstance(model, mm.MarginDistributionSVC):
        low = xp.maximum(1 - model.theta - multiply(y, f), 0)
        return low**2 + model.mu * xp.maximum(multiply(y, f) - 1 - model.theta, 0) ** 2
    elif loss == "logistic":
        return np.logaddexp(0, -y * f) if xp is np else xp.logistic(-multiply(y, f))
    else:
        slack = xp.maximum(1 - multiply(y, f), 0)
    return slack**2 if loss.startswith("squared") else slack


def conjugates(model, y, beta, costs):
    """Each row's part of the dual. Asserts that β is in its box."""
    loss, alpha = getattr(model, "loss", ""), y * beta
    if isinstance(model, mm.MarginDistributionSVC):
        up, down = np.maximum(alpha, 0), np.maximum(-alpha, 0)
        squares = up**2 + (down**2 / model.mu if model.mu else 0)
        return (1 - model.theta) * up - (1 + model.theta) * down - squares / (4 * costs)
    if isinstance(model, mm.QuantileSVR):
        assert (beta <= model.quantile * costs * (1 + 1e-12)).all()
        assert (beta >= (model.quantile - 1) * costs * (1 + 1e-12)).all()
        return y * beta
    if isinstance(model, mm.SVR | mm.LinearSVR):
        linear = y * beta - model.epsilon * np.abs(beta)
    else:
        assert (alpha >= 0).all()
        linear = alpha
    if loss.startswith("squared"):
        return linear - beta**2 / (4 * costs)
    assert (np.abs(beta) <= costs * (1 + 1e-12)).all()
    if loss == "logistic":
        share = np.minimum(alpha / costs, 1).astype(float)
        return -costs * (
            xlogy(share, share) + (1 - share) * np.log1p(-np.minimum(share, 1 - 1e-16))
        )
    return linear


def objectives(model, X, y, sample_weight=None):
    """The primal of a binary or regression model with a C; and its dual, if it has multipliers."""
    weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
    y = np.where(y == model.classes_[1], 1.0, -1.0) if hasattr(model, "classes_") else y
    costs, b, scaling = model.C * weights, WIDE(model.intercept_[0]), offset_scaling(model)
    l1, l2 = penalty_weights(model)
    beta = np.zeros(len(y), WIDE)
    if hasattr(model, "dual_coef_"):
        beta[model.support_] = dense(model.dual_coef_)[0]
    if hasattr(model, "coef_"):
        X, w = dense(X).astype(WIDE), dense(model.coef_).ravel().astype(WIDE)
        f, penalty = X @ w + b, l1 * np.abs(w).sum() + l2 * w @ w / 2
        centre = X.mean(axis=0) if scaling == math.inf else 0
        dual_norm = ((beta @ (X - centre)) ** 2).sum()
    else:
        scores = gram(model, X, weights) @ beta
        f, penalty, dual_norm = scores + b, beta @ scores / 2, beta @ scores
    if scaling == math.inf:
        assert abs(beta.sum()) <= 1e-10 * np.abs(beta).sum()
    elif scaling:
        penalty += l1 * abs(b / scaling) + l2 * (b / scaling) ** 2 / 2
        dual_norm += (scaling * beta.sum()) ** 2
    else:
        assert b == 0
    if math.inf == model.C:
        assert (y * f).min() >= 1 - 1e-6
    else:
        penalty += costs @ row_losses(model, y, f, np)
    if not hasattr(model, "dual_coef_"):
        return float(penalty), None
    return float(penalty), float(conjugates(model, y, beta, costs).sum() - dual_norm / 2)


def features(model, X, weights):
    """Rows whose inner products are the kernel's values."""
    if getattr(model, "kernel", "linear") == "linear":
        return dense(X)
    values, vectors = np.linalg.eigh(gram(model, X, weights).astype(float))
    return (vectors * np.sqrt(values.clip(0)))[:, values > 1e-14 * values.max()]


def optimum(model, X, y, sample_weight=None):
    """The least objective of the unfitted model's problem, by an interior-point method."""
    import cvxpy as cp

    weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
    Z, scaling, (l1, l2) = (
        features(model, X, weights),
        offset_scaling(model),
        penalty_weights(model),
    )
    if not is_regressor(model):
        y = np.where(y == np.max(y), 1.0, -1.0)
    w, b, extra = cp.Variable(Z.shape[1]), cp.Variable(), cp.Variable()
    f, constraints = Z @ w + b, [] if scaling else [b == 0]
    value = l1 * cp.norm1(w) + l2 * cp.sum_squares(w) / 2
    if 0 < scaling < math.inf:
        value += l1 * cp.abs(b / scaling) + l2 * cp.square(b / scaling) / 2
    if isinstance(model, mm.OneClassSVM):
        value += weights @ cp.pos(-f) + model.nu * weights.sum() * b
    elif isinstance(model, mm.NuSVC):
        value += weights @ cp.pos(extra - cp.multiply(y, f)) - model.nu * weights.sum() * extra
    elif isinstance(model, mm.NuSVR):
        value += model.C * (
            weights @ cp.pos(cp.abs(y - f) - extra) + model.nu * weights.sum() * extra
        )
    elif math.inf == model.C:
        constraints.append(cp.multiply(y, f) >= 1)
    else:
        value += model.C * weights @ row_losses(model, y, f, cp)
    return solved(cp.Problem(cp.Minimize(value), constraints))


def joint_optimum(model, X, y, weights):
    """The same for Crammer and Singer's problem. y is 0, 1, 2, …."""
    import cvxpy as cp

    members, scaling = np.eye(y.max() + 1)[y], offset_scaling(model)
    W, b = cp.Variable((X.shape[1], members.shape[1])), cp.Variable((1, members.shape[1]))
    scores = dense(X) @ W + np.ones((len(y), 1)) @ b
    losses = cp.max(1 - members + scores, axis=1) - cp.sum(cp.multiply(members, scores), axis=1)
    value = cp.sum_squares(W) / 2 + model.C * weights @ losses
    if 0 < scaling < math.inf:
        value += cp.sum_squares(b / scaling) / 2
    return solved(cp.Problem(cp.Minimize(value), [] if scaling else [b == 0]))


def solved(problem):
    problem.solve("CLARABEL")
    assert problem.status == "optimal"
    return problem.value


def assert_true_certificate(model, X, y, sample_weight=None, slack=1e-9):
    """The certificate's primal is the model's, and its dual is what the multipliers prove."""
    primal, dual = objectives(model, X, y, sample_weight)
    certificate = model.certificate_
    assert primal <= certificate.primal + slack * abs(primal)
    # Its allowance for rounding raises the primal, and is part of the gap.
    assert (
        certificate.primal - primal <= slack * abs(primal) + certificate.primal - certificate.dual
    )
    assert dual is None or certificate.dual <= max(dual, 0) + slack * abs(primal)
    assert certificate.relative_gap >= (primal - certificate.dual) / (primal or 1) - slack


def assert_brackets(certificate, best):
    """The certificate holds the optimum, to Clarabel's accuracy, and is within its tolerance."""
    assert certificate.status == "optimal"
    assert certificate.relative_gap <= certificate.tol
    slack = 2e-7 * abs(best) + 1e-9
    assert certificate.dual - slack <= best <= certificate.primal + slack
