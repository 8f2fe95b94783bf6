"""Random, often nasty problems for every estimator. Each must end, and tell the truth.

python -m tests.solvers.sweep COUNT [FIRST_SEED]

Negative seeds are quantile regressions, so that the others keep the problems that tests name. A run
from a positive seed takes in its share of them.
"""

import math
import sys
import time
import traceback
import warnings
from collections import Counter

import numpy as np
import scipy.sparse
from sklearn.base import is_regressor
from sklearn.exceptions import ConvergenceWarning

import maxmargin as mm
from tests.solvers.verdicts import SLACK, assert_divides_the_rows, assert_true_verdict

# A fit that reaches this counts as a hang.
SECONDS = 20
# One problem in this many brings a quantile regression with it.
QUANTILE_EVERY = 10
# One in this many is solved again under each of these kernels.
MORE_KERNELS, KERNEL_EVERY = ("laplacian", "chi2", "tanimoto"), 9


def random_data(random):
    n, d = int(10 ** random.uniform(0.7, 2.4)), int(10 ** random.uniform(0, 1.8))
    if random.random() < 0.02:  # enough rows for float32, and for more than one block
        n, d = random.integers(300, 1800), min(d, 10)
    X = random.normal(size=(n, d))
    if random.random() < 0.2:
        X = random.standard_t(random.choice([1, 2]), size=(n, d))
    if random.random() < 0.2:
        X = np.round(X)
    if random.random() < 0.2:
        X *= random.random(X.shape) < 0.3
    signal = X @ random.normal(size=d) + random.choice([0, 0.3, 3]) * random.normal(size=n)
    if random.random() < 0.3:
        X[n // 2 :] = X[: n - n // 2]  # duplicates, some with contradictory labels
    if random.random() < 0.2:
        X[:, -1] = random.choice([0, 1, 7])
    if random.random() < 0.3:
        X += random.uniform(0, 10)
    scales = random.choice(["unit", "common", "mixed"], p=[0.5, 0.3, 0.2])
    if scales != "unit":
        X *= 10 ** random.uniform(-6, 6, size=d if scales == "mixed" else 1)
    reach = random.choice([2, 4, 8])
    options = None, random.integers(1, 5, n).astype(float), 10 ** random.uniform(-reach, reach, n)
    weights = options[random.choice(3, p=[0.6, 0.2, 0.2])]
    return scipy.sparse.csr_array(X) if random.random() < 0.3 else X, signal, weights


def random_estimator(random, is_quantile):
    def pick(*options):
        return options[random.integers(len(options))]

    C, edge = {"C": 10 ** random.uniform(-4, 8)}, 10 ** random.uniform(-6, -1)
    nu = {"nu": pick(random.uniform(0.02, 0.98), random.uniform(0.02, 0.98), edge, 1 - edge, 1.0)}
    hard = C if random.random() < 0.85 else {"C": math.inf}
    kernel = pick(
        {"kernel": "linear"},
        {"kernel": "rbf"},
        {"kernel": "rbf", "gamma": 10 ** random.uniform(-3, 1)},
        {"kernel": "poly", "degree": pick(2, 3, 4), "coef0": pick(0.0, 1.0)},
    )
    offset = pick({}, {}, {"penalized_intercept": True}, {"fit_intercept": False})
    hinge = {"loss": pick("hinge", "squared_hinge")}
    penalty = {"penalty": pick("l2", "l2", "l1", "elasticnet")}
    tube = {"loss": pick("epsilon_insensitive", "squared_epsilon_insensitive")}
    kind, *parts = pick(
        (mm.SVC, hard, kernel, offset, hinge),
        (mm.SVC, C, kernel),
        (mm.SVC, C, {"kernel": "sigmoid"}),
        (mm.NuSVC, nu, kernel),
        (mm.MarginDistributionSVC, C, kernel, offset),
        (mm.SVR, C, kernel),
        (mm.NuSVR, C, nu, kernel),
        (mm.OneClassSVM, nu, kernel),
        (mm.LinearSVC, hard, offset, hinge, penalty),
        (mm.LinearSVC, C, offset, hinge, penalty),
        (mm.LinearSVC, C, offset, {"loss": "logistic"}, penalty),
        (mm.LinearSVC, C, offset, {"multi_class": "crammer_singer"}),
        (mm.LinearSVR, C, offset, tube),
        (mm.SGDSVC, C, hinge),
        (mm.Perceptron, kernel, {"max_iter": 20}),
    )
    if is_quantile:
        quantile = pick(random.uniform(0.02, 0.98), pick(0.1, 0.5, 0.75), edge, 1 - edge)
        kind, parts = mm.QuantileSVR, (C, kernel, {"quantile": quantile})
    limit = {"max_time": SECONDS}
    if random.random() < 0.15:
        limit |= pick({"max_time": pick(0, 1e-3, 3e-3)}, {"max_iter": pick(1, 5, 50)})
    return kind(**{name: value for part in (limit, *parts) for name, value in part.items()})


def problem(seed):
    random = np.random.default_rng(seed % 2**32)
    (X, signal, weights), model = random_data(random), random_estimator(random, seed < 0)
    if seed < 0 and random.random() < 0.3:
        signal = np.round(signal)  # ties, as among counts or ratings
    ranks = np.argsort(np.argsort(signal)) / len(signal)
    if is_regressor(model):
        scale = 0 if random.random() < 0.05 else 10 ** random.uniform(-1, 3)
        return model, X, scale * signal + random.choice([0, 7.1]), weights
    classes = 3 if getattr(model, "multi_class", "") == "crammer_singer" else 2
    y = (classes * ranks).astype(int)
    if isinstance(model, mm.NuSVC):  # its ν ends where the lighter class does
        sides = np.bincount(y, weights)
        model.nu *= 2 * sides.min() / sides.sum()
    return model, X, y, weights


def with_kernel(kernel, model, X, y, weights):
    """The same problem under another kernel: on sizes for χ², and at times on bits for Tanimoto."""
    if kernel == "chi2":
        X = abs(X)
    if kernel == "tanimoto" and len(y) % 2:
        X = (X > 0).astype(np.uint8)
    return model.set_params(kernel=kernel), X, y, weights


def outcome(seed, kernel=None):
    """How the fit ended. Raises if it crashed, hung or gave a false certificate."""
    model, X, y, weights = problem(seed)
    if kernel:
        if not hasattr(model, "kernel"):
            return "no kernel"
        model, X, y, weights = with_kernel(kernel, model, X, y, weights)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("error", RuntimeWarning)
        try:
            model.fit(X, y, sample_weight=weights)
        except mm.NotSeparableError:
            return "not separable"
        except ValueError as error:
            if any(cause in str(error) for cause in ("leave any margin", "scale too large")):
                return "refused"
            raise
        certificate = model.certificate_
        assert certificate.limit != "time" or model.max_time < SECONDS
        assert any(w.category is ConvergenceWarning for w in caught) == bool(certificate.limit)
        assert np.isfinite(getattr(model, "decision_function", model.predict)(X)).all()
        if certificate.status != "uncertified" and math.isfinite(certificate.primal):
            assert certificate.converged == (certificate.limit is None)
            assert_true_verdict(model, X, y, weights)
            if seed < 0:
                assert_divides_the_rows(model, X, y, weights)
            is_unusual = seed < 0 or hasattr(model, "nu") or len(model.intercept_) > 1
            if certificate.converged and is_unusual:
                again = mm.certify(model, X, y, weights)
                assert certificate.dual <= again.primal + SLACK * abs(again.primal)
                assert again.relative_gap <= model.tol + SLACK
    return "zero" if certificate.rounding is not None else certificate.limit or certificate.status


def main(count, first=0):
    outcomes, slowest, failed = Counter(), 0.0, []
    seeds = range(first, first + count)
    seeds = [*seeds, *(-seed for seed in seeds if seed > 0 and seed % QUANTILE_EVERY == 0)]
    again = [(seed, k) for seed in seeds if seed % KERNEL_EVERY == 0 for k in MORE_KERNELS]
    for seed, kernel in [*((seed, None) for seed in seeds), *again]:
        start = time.perf_counter()
        try:
            outcomes[outcome(seed, kernel)] += 1
        except Exception:
            failed.append(seed)
            name = f"seed {seed}, {problem(seed)[0]}" + f" under {kernel}" * bool(kernel)
            print(f"{name}:", traceback.format_exc(limit=-1), flush=True)
        slowest = max(slowest, time.perf_counter() - start)
    print(dict(outcomes), f"slowest {slowest:.1f} s; failed: {failed}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
