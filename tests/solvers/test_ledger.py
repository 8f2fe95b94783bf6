"""What cheap arithmetic may and may not do to a fit's scores."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import maxmargin as mm
from maxmargin.compute.kernels import memory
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
