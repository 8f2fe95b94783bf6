"""Newton's system for Crammer and Singer's problem."""

import numpy as np
import pytest
import scipy.sparse

from maxmargin.compute.design import Design
from maxmargin.solvers.control import Control, Monitor
from maxmargin.solvers.joint import newton
from maxmargin.solvers.joint.problem import JointProblem
from maxmargin.solvers.problem import Offset


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("products", [0, np.inf], ids=["by pairs", "at once"])
def test_the_step_undoes_the_gradients_own_change(monkeypatch, products, layout):
    monkeypatch.setattr(newton, "PRODUCTS_A_PAIR", products)
    random = np.random.default_rng(0)
    X, members = layout(random.normal(size=(40, 3))), np.eye(5)[np.arange(40) % 5]
    problem = JointProblem(Design(X), members, random.uniform(1, 2, 40), Offset(scaling=2.0))
    lagrangian = newton._JointLagrangian(problem, Monitor(Control()))
    point, step = 0.3 * random.normal(size=20), 1e-7 * random.normal(size=20)
    loss = lagrangian.smoothed(point, np.zeros(200), 1.0)[0]
    (before, curvature), (after, _) = (
        loss.derivatives(lagrangian.scores(at)) for at in (point, point + step)
    )
    assert len(set(np.count_nonzero(curvature.reshape(40, 5), axis=1))) > 2
    change = step - lagrangian.adjoint(after - before)
    np.testing.assert_allclose(lagrangian.solve(curvature, np.ones(20), change), step, rtol=1e-5)
