"""What cheap arithmetic may and may not do to a fit's scores."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_kernels

import maxmargin as mm
from maxmargin.compute.kernels import memory
from maxmargin.compute.kernels.choice import kernel_matrix
from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.compute.threads import Workers
from maxmargin.solvers.kernel import cache_hint
from maxmargin.solvers.kernel.ledger import Ledger
from tests.data import noisy

PIXELS = np.rint(40 * noisy(2500, 100)[0]), noisy(2500, 100)[1]


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (mm.SVC(gamma=0.3, C=3), noisy(5000, 3)),
        (mm.SVC(gamma=30, C=3), noisy(7000, 3)),
        (mm.SVC(gamma=0.01, C=30), noisy(3500, 100)),
        (mm.SVC(gamma=0.01, cache_size=4), noisy(3500, 100)),
        (mm.SVC(gamma=1e-5), PIXELS),
        (mm.NuSVR(gamma=0.3), noisy(2500, 3)),
        (mm.SVC(gamma=0.3), noisy(1200, 3)),
    ],
    ids=["panels", "pruned", "rounded", "small cache", "grid", "two terms", "one block"],
)
def test_every_score_is_within_its_bound_and_only_harmless_ones_stay_inexact(
    model, data, monkeypatch
):
    X, seen, settle = data[0], [], Ledger.settle

    def checked(ledger, estimate):
        coefficients = ledger.problem.per_row(ledger.terms.beta)
        used = np.flatnonzero(coefficients)
        true = np.exp(-model.gamma * cdist(X, X[used], "sqeuclidean")) @ coefficients[used]
        assert (np.abs(ledger.scores - true) <= ledger.errors + 1e-10).all()
        seen.append(np.abs(ledger.scores - true).max())
        candidate, terms = settle(ledger, estimate), ledger.terms
        is_inexact = ledger.problem.per_term(np.abs(ledger.scores - true) > 1e-10)
        shortfall = terms.targets - ledger.problem.with_offsets(true, candidate.offsets)
        assert not terms.beta[is_inexact].any()
        assert (np.where(terms.high > 0, shortfall, -shortfall)[is_inexact] <= 0).all()
        return candidate

    monkeypatch.setattr(Ledger, "settle", checked)
    assert model.fit(X, data[1].astype(float)).certificate_.converged
    assert seen[0] > 1e-9


def test_a_fit_that_lacks_room_says_so_and_auto_gives_it(monkeypatch):
    X, y = noisy(4000, 200)
    monkeypatch.setattr(cache_hint, "NOTABLE_CYCLES", 1e6)
    cramped, roomy = (mm.SVC(C=10, cache_size=size).fit(X, y) for size in (8, "auto"))
    assert cramped.certificate_.notes == (cache_hint.MORE_CACHE,)
    assert roomy.certificate_.notes == ()
    assert roomy.certificate_.primal == pytest.approx(cramped.certificate_.primal, rel=2e-3)
    # Where "auto" would be no larger, there is nothing to advise.
    monkeypatch.setattr(memory, "usable_memory", lambda: 32e6)
    assert cramped.fit(X, y).certificate_.notes == ()
    assert roomy._limits().cache_size == 8e6 / 2**20


def true_primal(model, X, y, **kernel):
    beta = model.dual_coef_[0]
    scores = pairwise_kernels(X, X[model.support_], **kernel) @ beta
    hinges = np.maximum(0, 1 - np.where(y, 1, -1) * (scores + model.intercept_))
    return beta @ scores[model.support_] / 2 + model.C * hinges.sum()


def test_a_model_that_is_scaled_to_separate_is_judged_by_its_true_least_margin():
    kernel = {"degree": 2, "coef0": 1, "gamma": 0.02}
    for seed in range(70, 110):
        random = np.random.default_rng(seed)
        latent = random.normal(size=(1500, 3))
        X = latent @ random.normal(size=(3, 5)) + 0.05 * random.normal(size=(1500, 5))
        radii = (latent**2).sum(axis=1) - 3
        X, y = X[abs(radii) > 0.3], radii[abs(radii) > 0.3] > 0
        model = mm.SVC(kernel="poly", C=1e8, tol=0.1, **kernel).fit(X, y)
        primal = true_primal(model, X, y, metric="poly", **kernel)
        assert model.certificate_.primal >= primal * (1 - 1e-6)


@pytest.mark.parametrize("weight", [1e-44, 1e39])
def test_coefficients_beyond_the_range_of_float32_keep_their_bound(weight):
    X, every = noisy(400, 5)[0], np.arange(400)
    exact, weights = kernel_matrix(Kernel("rbf", 0.1), X), weight * np.sin(every)
    total, bound = exact.in_float32(Workers()).bounded_product(every, weights, every, Workers())
    assert (np.abs(total - weights @ pairwise_kernels(X, metric="rbf", gamma=0.1)) <= bound).all()
    assert bound.max() < 0.1 * weight
