"""The Laplacian, χ² and Tanimoto kernels on two worker processes."""

import dask.dataframe as dd
import pandas as pd
import pytest
import scipy.sparse

import maxmargin as mm
from tests.estimators.test_more_kernels import counts
from tests.partitioned.test_fits import fit_both

pytestmark = pytest.mark.usefixtures("client")


@pytest.mark.parametrize("kernel", ["laplacian", "chi2", "tanimoto"])
@pytest.mark.parametrize("sparse", [False, True])
def test_they_reach_the_optimum_of_one_process(kernel, sparse):
    X, signal = counts(600, density=0.2 if sparse else 0.9)
    X[:400] = X[:400] > 0  # two partitions of bits, and one of counts
    X = scipy.sparse.csr_matrix(X) if sparse else X
    spread, whole = fit_both(mm.SVC(kernel=kernel), X, signal > 0, 1.0 + (signal > 1))
    assert spread._gamma == pytest.approx(whole._gamma, rel=1e-12)


def test_chi2_names_the_column_of_a_negative_entry():
    X, _ = counts(90, 4)
    X[70, 2] = -1
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcd")), npartitions=3)
    with pytest.raises(ValueError, match="column 'c'"):
        mm.SVC(kernel="chi2").fit(frame, frame["a"] > 0)


def test_the_command_names_it_too(maxmargin, client):
    X, signal = counts(90, 4)
    X[70, 2] = -1
    pd.DataFrame(X, columns=list("abcd")).assign(y=signal).to_csv("rows.csv", index=False)
    flags = "--target", "y", "--kernel", "chi2", "--scheduler", client.scheduler.address
    assert "column 'c'" in maxmargin.error("train", "rows.csv", *flags)
