"""What the purely linear estimators share."""

import zlib
from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse

from maxmargin.compute.arrays import Array, Matrix, dense, is_sparse
from maxmargin.estimators.core.base import Estimator
from maxmargin.model.model import Model
from maxmargin.model.support import Support
from maxmargin.solvers.certificate import uncertified
from maxmargin.training.recipe import Limits

EDITED = "Its weights or intercepts were set after the fit."


class LinearEstimator(Estimator):
    """An estimator whose model is its weights, which a user may read and set."""

    _shows_sparse = False

    def sparsify(self) -> Self:
        """Make `coef_` a sparse matrix, until `densify` or the next fit. No score changes."""
        self._fitted()
        self._shows_sparse = True
        return self

    def densify(self) -> Self:
        """Make `coef_` an array again."""
        self._fitted()
        self._shows_sparse = False
        return self

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self._shows_sparse, self._fitted_checksum = False, _checksum(model)

    def _as_it_stands(self) -> Model:
        """`coef_` and `intercept_` can be set or changed in place, as in scikit-learn. The fit's
        certificate, multipliers and validation say nothing about other weights or offsets."""
        model = self._fitted()
        if _checksum(model) == self._fitted_checksum:
            return model
        unlearned = replace(model, support=None, threshold=None, interval=None)
        return replace(unlearned, certificate=uncertified(EDITED))

    def _edit(self, name: str, values: Any) -> None:
        model = self._fitted()
        before = getattr(model, name)
        after = np.array(dense(values), dtype=np.float64)
        after = np.full(before.shape, after.item()) if np.isscalar(values) else after
        if after.squeeze().shape != before.squeeze().shape or not np.isfinite(after).all():
            raise ValueError(f"The {name} must be finite, and of shape {before.shape}.")
        changes: dict[str, Any] = {name: after.reshape(before.shape)}
        self._model = replace(model, **changes)

    def _limits(self) -> Limits:
        return super()._limits().for_linear()

    def _support(self) -> Support:
        support = self._as_it_stands().support
        if support is None:
            raise AttributeError("Only an exact fit with the L2 penalty has support vectors.")
        return support

    @property
    def coef_(self) -> Matrix:
        """The weights: one row for each binary problem, or one vector for a single regression."""
        model = self._fitted()
        assert model.weights is not None
        if self._shows_sparse:
            return scipy.sparse.csr_matrix(model.weights)
        return model.weights[0] if model.classes is None and not model.n_outputs else model.weights

    @coef_.setter
    def coef_(self, weights: Any) -> None:
        self._edit("weights", weights)
        self._shows_sparse = is_sparse(weights)

    @property
    def intercept_(self) -> Array:
        """The offset of each binary problem."""
        return self._fitted().intercepts

    @intercept_.setter
    def intercept_(self, intercepts: Any) -> None:
        self._edit("intercepts", intercepts)

    @property
    def support_(self) -> Array:
        """With the L2 penalty, the training rows that have a multiplier in any problem."""
        return np.asarray(self._support().indices, np.int32)

    @property
    def dual_coef_(self) -> Array:
        """With the L2 penalty, the multipliers: `coef_` = `dual_coef_ @ X[support_]`."""
        return self._support().coefficients

    @property
    def n_iter_(self) -> int:
        """The most steps that any binary problem took."""
        certificate = self._fitted().certificate
        return max(part.iterations for part in certificate.parts or [certificate])


def _checksum(model: Model) -> int:
    weights, intercepts = map(np.ascontiguousarray, (model.weights, model.intercepts))
    return zlib.crc32(weights.data, zlib.crc32(intercepts.data))
