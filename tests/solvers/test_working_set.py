import numpy as np
import pytest

from maxmargin.solvers.kernel.working_set import largest


@pytest.mark.parametrize("count", [1, 2, 3, 16, 99, 100, 150])
@pytest.mark.parametrize("blocked", [0.0, 0.5, 0.95, 1.0])
@pytest.mark.parametrize("digits", [0, 6])
def test_largest_agrees_with_a_stable_sort(count, blocked, digits):
    rng = np.random.default_rng(count)
    values = rng.normal(size=100).round(digits)
    values[rng.random(100) < blocked] = -np.inf
    for arranged in (values, np.sort(values), -np.sort(-values)):
        best = np.argsort(-arranged, kind="stable")[:count]
        assert sorted(largest(arranged, count)) == sorted(best[arranged[best] > -np.inf])
