"""scikit-learn at its defaults, with a large kernel cache."""

import numpy as np
import scipy.sparse
from sklearn import svm

CACHE_MB = 2000


def narrow_indices(X):
    """The peers refuse 64-bit indices, and intelex takes only the older sparse class."""
    if not scipy.sparse.issparse(X):
        return X
    arrays = X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return scipy.sparse.csr_matrix(arrays, shape=X.shape)


def prepare(estimator, parameters, X, y):
    more = {"random_state": 0} if estimator.startswith("Linear") else {"cache_size": CACHE_MB}
    return lambda: getattr(svm, estimator)(**parameters, **more).fit(X, y)


def linear_model(parameters, classes, weights, intercept):
    """Another peer's model as a fitted LinearSVC, which stands for the same problem."""
    model = svm.LinearSVC(**parameters)
    model.coef_ = np.array(weights, np.float64).reshape(1, -1)
    model.intercept_ = np.array(intercept, np.float64).reshape(1)
    model.classes_, model.n_features_in_ = classes, model.coef_.shape[1]
    return model
