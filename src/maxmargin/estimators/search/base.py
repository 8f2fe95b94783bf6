"""What the search estimators share: running the search, and standing for its best estimator."""

import time
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from maxmargin.compute.arrays import Array, is_sparse
from maxmargin.estimators.core.access import Posed, fit_watched, model_of, pose, rules_of
from maxmargin.estimators.core.base import Estimator, parameters_of, warn
from maxmargin.estimators.dask.collections import refuse_dask
from maxmargin.estimators.search.plan import (
    Grid,
    folds_of,
    labels_of,
    learned_folds,
    run_search,
    splits_of,
    whole_fold,
)
from maxmargin.estimators.search.preprocessed import rows_after
from maxmargin.estimators.search.results import best_point, cautions, results_table
from maxmargin.estimators.search.scoring import ScoringJudge
from maxmargin.estimators.validation import parameters
from maxmargin.estimators.validation.parameters import FLAG, NONE, Rule, Rules
from maxmargin.selection.risk import RiskJudge
from maxmargin.selection.search import Findings
from maxmargin.selection.trial import Fold
from maxmargin.solvers.certificate import Certificate
from maxmargin.training.subproblems import Dataset

STRUCTURAL_RISK = "structural_risk"

_CHECKED_BY_USE = Rule("anything", lambda value: True)
_SEARCH_RULES: Rules = {
    **dict.fromkeys(("Cs", "gammas", "cv"), _CHECKED_BY_USE),
    "scoring": NONE
    | Rule("a scorer or its name", lambda value: callable(value) or isinstance(value, str))
    | parameters.instance_of("a list or dict of them", list | tuple | set | dict),
    "refit": FLAG | parameters.instance_of("a metric's name", str) | Rule("a function", callable),
    "return_train_score": FLAG,
    "preprocessing": NONE | Rule("a transformer", lambda value: hasattr(value, "fit_transform")),
}


def _best_has(method: str) -> Callable[["SearchEstimator"], bool]:
    def check(search: "SearchEstimator") -> bool:
        return hasattr(vars(search).get("best_estimator_", search._estimator()), method)

    return check


class SearchEstimator(BaseEstimator):  # type: ignore[misc]
    """Parameters that are not the search's own go to the estimator that it tunes."""

    _tunes: ClassVar[type[Estimator]]
    #: Here too for a search that was pickled before it had this parameter.
    preprocessing: Any = None

    def _estimator(self) -> Estimator:
        given = parameters_of(self).items()
        return self._tunes(**{name: value for name, value in given if name not in _SEARCH_RULES})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every point of the grid, and fit the best on all the rows.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            For `kernel="precomputed"`, the kernel matrix of the training rows. With
            `preprocessing`, whatever that takes.
        y : array of shape (n_samples,)
            Labels or targets.
        sample_weight : array of shape (n_samples,), optional
            They count in training and in scoring.
        groups : array of shape (n_samples,), optional
            For the splitter. If `cv` is a number, rows of one group are held out together.
        """
        estimator = self._estimator()
        rules = {**rules_of(estimator), **_SEARCH_RULES}
        parameters.check_parameters(type(self).__name__, parameters_of(self), rules)
        transformer, rows = self._preprocessed(X, y)
        # Each fold will have features of its own, so the scorers' rows can bear no names.
        unnamed = np.asarray(rows) if transformer is not None and hasattr(rows, "columns") else rows
        data, _, limits = posed = pose(estimator, unnamed, y, sample_weight, groups)
        grid = Grid.of(estimator, data, self.Cs, getattr(self, "gammas", None))
        if isinstance(self.cv, str):
            findings, scorer = self._by_risk(estimator, posed, grid), None
        else:
            self._metric(self._metrics())
            frame = unnamed if hasattr(unnamed, "columns") and not is_sparse(unnamed) else None
            weights = None if sample_weight is None else data.sample_weights
            judge = ScoringJudge(estimator, self.scoring, weights, self.return_train_score, frame)
            folds = self._folds(estimator, data, X, y, sample_weight, groups)
            findings = run_search(estimator, grid, folds, judge, limits)
            scorer = judge.scorer

        fitted: dict[str, Any] = self._choice(grid, findings) | {"scorer_": scorer}
        first = estimator if transformer is None else transformer
        for name in ("n_features_in_", "feature_names_in_"):
            fitted |= {name: getattr(first, name)} if hasattr(first, name) else {}
        if self.refit:
            best, started = clone(estimator), time.perf_counter()
            best.set_params(**fitted["best_params_"], verbose=False)
            fit_watched(best, rows, y, sample_weight, groups)
            steps = [("preprocessing", transformer), ("estimator", best)]
            fitted["best_estimator_"] = best if transformer is None else Pipeline(steps)
            fitted["refit_time_"] = time.perf_counter() - started
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self.__dict__.update(fitted)
        return self

    def _preprocessed(self, X: Any, y: Any) -> tuple[Any, Any]:
        """A copy of `preprocessing` that is fitted on all the rows, and what it makes of them."""
        if self.preprocessing is None:
            return None, X
        refuse_dask(X)
        if getattr(self, "kernel", None) == "precomputed":
            raise ValueError("preprocessing makes features, but kernel='precomputed' takes none.")
        transformer = clone(self.preprocessing)
        return transformer, transformer.fit_transform(X, y)

    def _folds(
        self, estimator: Estimator, data: Dataset, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> list[Fold]:
        splits = splits_of(self.cv, data, groups)
        if self.preprocessing is None:
            return folds_of(estimator, data, splits)
        y = y if hasattr(y, "to_frame") else labels_of(data, slice(None))

        def dataset_after(trained: Array) -> Dataset:
            rows = rows_after(self.preprocessing, X, y, trained)
            return pose(clone(estimator), rows, y, sample_weight, groups).data

        # Checked as any splits are, before a transformer meets them.
        checked = [(fold.trained, fold.held_out) for fold in folds_of(estimator, data, splits)]
        return learned_folds(estimator, checked, dataset_after)

    def _by_risk(self, estimator: Estimator, posed: Posed, grid: Grid) -> Findings:
        data, recipe, limits = posed
        if self.cv != STRUCTURAL_RISK or data.classes is None:
            also = "" if data.classes is None else f", or {STRUCTURAL_RISK!r}"
            raise ValueError(
                f"The 'cv' parameter of {type(self).__name__} must be a number of folds, a "
                f"splitter, or a list of (train, test){also}. Got {self.cv!r} instead."
            )
        if self.scoring is not None or isinstance(self.refit, str):
            raise ValueError(f"cv={STRUCTURAL_RISK!r} is a score itself, so it takes no scoring.")
        if recipe.kernel.is_indefinite:
            raise ValueError(
                f"cv={STRUCTURAL_RISK!r} needs a margin, but this kernel is not positive "
                "semidefinite, so it has none. Use folds."
            )
        judge = RiskJudge(data.sample_weights)
        found = run_search(estimator, grid, [whole_fold(data)], judge, limits)
        if found.measures:
            found.measures["test_score"] = -found.measures["risk"]
            if self.return_train_score:
                found.measures["train_score"] = 1 - found.measures["training_error"]
        return found

    def _metrics(self) -> list[str] | None:
        """Their names; None if only calling the scorer will tell."""
        if isinstance(self.scoring, list | tuple | set | dict):
            return list(self.scoring)
        return None if callable(self.scoring) else ["score"]

    def _metric(self, metrics: list[str] | None) -> str:
        """The one that decides."""
        if isinstance(self.refit, str) and (metrics is None or self.refit in metrics):
            return self.refit
        # As in scikit-learn, any true `refit` will do for a single scorer.
        if metrics is None or metrics == ["score"]:
            return "score"
        if not self.refit or callable(self.refit):
            return metrics[0]
        raise ValueError(f"With several metrics, refit must name the one that decides: {metrics}.")

    def _choice(self, grid: Grid, findings: Findings) -> dict[str, Any]:
        table = results_table(grid, findings, self._metrics() or [self._metric(None)])
        metrics = [name.removeprefix("rank_test_") for name in table if name.startswith("rank_")]
        means = table[f"mean_test_{self._metric(metrics)}"]
        best = self.refit(table) if callable(self.refit) else best_point(grid, findings, means)
        if not (isinstance(best, Integral) and 0 <= int(best) < len(means)):
            raise ValueError(f"refit must return a position in cv_results_; it returned {best!r}.")
        for message, category in cautions(grid, findings, means, int(best)):
            warn(message, category)
        axes = {"Cs_": np.array(grid.Cs)}
        if grid.gammas:
            axes["gammas_"] = np.array(table["param_gamma"][: len(grid.gammas)])
        return axes | {
            "cv_results_": table,
            "best_index_": int(best),
            "best_params_": table["params"][best],
            "best_score_": float(means[best]),
            "n_splits_": findings.finished.shape[1],
            "multimetric_": metrics != ["score"],
        }

    def _best(self) -> Any:
        check_is_fitted(self)
        if "best_estimator_" not in vars(self):
            raise NotFittedError("With refit=False the search keeps no model, only best_params_.")
        return self.best_estimator_

    def _best_svm(self) -> Any:
        best = self._best()
        return best[-1] if isinstance(best, Pipeline) else best

    def predict(self, X: Any) -> Any:
        """The best estimator's label or value for each row of X."""
        return self._best().predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The best estimator's score on X and y, by the metric that chose it."""
        best = self._best()
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if self.scoring is None:
            return float(best.score(X, y, **weights))
        result = self.scorer_(best, X, y, **weights)
        return float(result[self._metric(list(result))] if self.multimetric_ else result)

    @property
    def certificate_(self) -> Certificate:
        """How close to optimal the best estimator's fit is."""
        return model_of(self._best_svm()).certificate

    @property
    def coef_(self) -> Any:
        """The best estimator's weights, if it is linear, as `RFE` and `SelectFromModel` need."""
        return self._best_svm().coef_

    @property
    def intercept_(self) -> Any:
        """The best estimator's offsets."""
        return self._best_svm().intercept_

    @property
    def n_iter_(self) -> Any:
        """The solver's steps in the best estimator's fit."""
        return self._best_svm().n_iter_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        has_tags = hasattr(self.preprocessing, "__sklearn_tags__")
        tags.input_tags = get_tags(self.preprocessing if has_tags else self._estimator()).input_tags
        return tags


class SearchClassifier(SearchEstimator):
    def decision_function(self, X: Any) -> Any:
        """The best estimator's scores."""
        return self._best().decision_function(X)

    @available_if(_best_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The best estimator's probability of each class, in the order of `classes_`."""
        return self._best().predict_proba(X)

    @available_if(_best_has("predict_log_proba"))  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        return self._best().predict_log_proba(X)

    @property
    def classes_(self) -> Array:
        """The sorted labels."""
        return np.asarray(self._best().classes_)
