"""What a search shares, in how much memory, and on which threads and machines."""

import tracemalloc

import distributed
import joblib
import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

import maxmargin as mm
from maxmargin.selection import sweep
from maxmargin.training.routes.kernel import KernelRoute
from tests.forking import forked_workers
from tests.selection.sets import CS, blobs, mean_score

MB = 1 << 20


def split_scores(search):
    return np.array([search.cv_results_[f"split{k}_test_score"] for k in range(search.n_splits_)])


def test_folds_pairs_and_costs_share_kernel_values():
    X, y = blobs(300, 3, 5)
    values = []

    def kernel(A, B):
        values.append(len(A) * len(B))
        return rbf_kernel(A, B)

    mm.SVCCV(Cs=np.logspace(-1, 2, 8), kernel=kernel, refit=False).fit(X, y)
    # 400 solves use under one matrix, and scoring and the diagonals use about one more.
    assert sum(values) < 2 * len(X) ** 2


def test_solving_stops_at_the_hard_margin_and_every_fit_is_certified(monkeypatch, each_solver):
    X, y = blobs(80, 5, 2, spread=0.3)
    solve, solves, gaps = KernelRoute.solve, [], []
    monkeypatch.setattr(KernelRoute, "solve", lambda *given: solves.append(1) or solve(*given))

    def scorer(estimator, rows, labels):
        trained, signs = X[20:], 2 * y[20:] - 1
        beta, vectors = estimator.dual_coef_[0], estimator.support_vectors_
        loss = np.maximum(0, 1 - signs * estimator.decision_function(trained)).sum()
        primal = beta @ rbf_kernel(vectors, gamma=0.2) @ beta / 2 + estimator.C * loss
        optimum = mm.SVC(C=estimator.C, gamma=0.2, tol=1e-7)
        with monkeypatch.context() as uncounted:
            uncounted.setattr(KernelRoute, "solve", solve)
            optimum = optimum.fit(trained, signs).certificate_
        certificate = estimator.certificate_
        assert certificate.dual <= optimum.primal
        assert primal <= certificate.primal * (1 + 1e-7)
        gaps.append(certificate.relative_gap)
        return 0.0

    Cs, split = 4.0 ** np.arange(-2, 9), [(np.arange(20, 80), np.arange(20))]
    mm.SVCCV(Cs=Cs, gammas=[0.2], cv=split, scoring=scorer, refit=False).fit(X, y)
    assert len(gaps) == len(Cs)
    assert max(gaps) <= 1e-3
    assert len(solves) <= 6


@pytest.mark.parametrize(("columns", "classes"), [(3, 2), (40, 2), (200, 4)])
def test_results_do_not_depend_on_the_threads(columns, classes):
    X, y = blobs(400, columns, classes)
    search = mm.SVCCV(Cs=CS, gammas=[0.3 / columns, 1 / columns], cv=3, scoring=mean_score)
    one, three = (split_scores(search.set_params(n_jobs=n).fit(X, y)) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize(
    "search", [mm.SVCCV(gammas=[0.02]), mm.LinearSVCCV()], ids=["rbf", "linear"]
)
def test_stages_do_not_change_the_scores(search, monkeypatch):
    X, y = blobs(90, 40, 3)
    whole = split_scores(search.set_params(Cs=CS, cv=3, scoring=mean_score).fit(X, y))
    monkeypatch.setattr(sweep, "STAGE_NUMBERS", 1)
    np.testing.assert_allclose(split_scores(search.fit(X, y)), whole, atol=1e-12)


@pytest.mark.parametrize(("rows", "classes", "megabytes"), [(3000, 2, 8), (2400, 8, 24)])
def test_memory_stays_within_cache_size_where_the_matrix_does_not_fit(rows, classes, megabytes):
    X, y = blobs(rows, 100, classes, spread=0.4)
    search = mm.SVCCV(Cs=[1.0, 4.0], gammas=[0.01, 0.03], cv=2, refit=False, n_jobs=2)
    roomy = split_scores(search.fit(X, y))
    tracemalloc.start()
    search.set_params(cache_size=megabytes).fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # Besides the kernel values there is a copy of X, and each thread's tiles.
    allowed = megabytes * MB + X.nbytes + 2 * 4 * MB
    assert peak < allowed < 8 * rows**2
    np.testing.assert_allclose(split_scores(search), roomy, atol=0.002)


def test_a_search_spreads_over_a_dask_cluster(tmp_path):
    X, y = blobs(150, 40, 3)

    def worker_port(estimator, rows, labels):
        return int(distributed.get_worker().address.rpartition(":")[2])

    scoring = {"accuracy": "accuracy", "port": worker_port}
    search = mm.SVCCV(Cs=CS, gammas=np.logspace(-3, -1, 6), cv=3)
    local = search.fit(X, y).cv_results_["mean_test_score"]
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    settings |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        forked_workers(),
        distributed.LocalCluster(n_workers=2, local_directory=tmp_path, **settings) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        results = search.set_params(scoring=scoring, refit="accuracy").fit(X, y).cv_results_
    np.testing.assert_array_equal(results["mean_test_accuracy"], local)
    ports = np.array([results[f"split{k}_test_port"] for k in range(3)]).reshape(3, len(CS), -1)
    assert len(np.unique(ports)) == 2
    # All the folds and costs of one gamma ran in one place, where they could share.
    assert (ports == ports[0, 0]).all()
