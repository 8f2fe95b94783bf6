"""The fitted model, whatever trained it and whichever file it came from."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, dense
from maxmargin.compute.kernels.distances.domain import check_entries
from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.compute.threads import Workers, team
from maxmargin.messages import label_text
from maxmargin.model import batches
from maxmargin.model.calibration import Calibration
from maxmargin.model.decision import Interval, Threshold
from maxmargin.model.preprocessing.steps import Preprocessing
from maxmargin.model.scoring import KernelScorer, LinearScorer
from maxmargin.model.support import Support, class_pairs, pair_members, pair_signs, zero_padded
from maxmargin.solvers.certificate import Certificate

Task = Literal["classification", "regression", "one_class"]
Scheme = Literal["one_vs_one", "one_vs_rest"]


@dataclass(frozen=True, eq=False)
class Model:
    """One score for each binary problem, and the rule that turns scores into predictions.

    Two classes make one problem, whose positive side is `classes[1]`. In one-vs-one, every
    pair's positive side is its later class. In one-vs-rest, problem p's is `classes[p]`.
    """

    task: Task
    kernel: Kernel
    n_features: int
    intercepts: Array
    certificate: Certificate
    #: One row a problem. Set if the kernel is linear, unless its class pairs are so many that
    #: their support vectors take less room. A kernel estimator's are sparse if its data had more
    #: columns than entries; `weights_of` reads either kind.
    weights: Matrix | None = None
    support: Support | None = None
    #: The sorted labels, for classification.
    classes: Array | None = None
    scheme: Scheme = "one_vs_rest"
    calibration: Calibration | None = None
    #: The name of the estimator class that stands for this model, and its parameters.
    estimator: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    feature_names: tuple[str, ...] | None = None
    #: The number of training rows and each class's weight, where they are known.
    n_rows: int | None = None
    class_weights: Array | None = None
    #: Whether the LIBSVM file that it was trained on counts columns from 0; None for an array.
    zero_based: bool | None = None
    #: What turns raw data into the `n_features` columns that `scores` takes.
    preprocessing: Preprocessing | None = None
    #: Whether data may have any number of columns, as for a model from LIBSVM or LIBLINEAR.
    any_width: bool = False
    #: Positions in `classes`, in the order that an imported model lists them. See `tie_order`.
    class_order: Array | None = None
    #: Regression: the scale of the Laplace distribution that LIBSVM fits to the residuals.
    laplace_scale: float | None = None
    #: One-class: the ten scores at which LIBSVM's probability of being an inlier steps up.
    density_marks: Array | None = None
    #: The columns of a 2-D y. Each has a problem of its own, and a classifier's are its `classes`.
    n_outputs: int | None = None
    #: The class that matters, as text; for one class, the label of the anomalies.
    positive: str | None = None
    threshold: Threshold | None = None
    interval: Interval | None = None
    #: True if a search is known to have chosen some parameter, as it would again in a refit.
    is_searched: bool | None = None

    def scores(self, X: Matrix, n_jobs: int | None = None) -> Array:
        """Float64 scores, one column a problem. X is finite, with `n_features` columns."""
        if X.shape[0] <= batches.FEWEST_ROWS:
            return self._scores_of_batch(X, n_jobs)
        scored = self.scored_batches(X, n_jobs, most_rows=batches.PREDICTED_ROWS)
        return batches.gathered(scored, X.shape[0])

    def scored_batches(
        self,
        X: Matrix,
        n_jobs: int | None = None,
        rows: Array | None = None,
        most_rows: int = batches.MOST_ROWS,
    ) -> Iterator[tuple[slice, Array]]:
        """Each batch's place among `rows`, or among all of X's, and its scores."""
        count = X.shape[0] if rows is None else len(rows)
        for batch in batches.row_batches(X, count, min(most_rows, self.rows_at_once)):
            own = batches.rows_in(X, batch) if rows is None else X[rows[batch]]
            yield batch, self._scores_of_batch(own, n_jobs)

    @property
    def rows_at_once(self) -> int:
        """The most rows whose scores are held together. A large model may have as many scores as
        coefficients, since every batch reads them all."""
        is_kernel = self.weights is None
        coefficients = self.support.coefficients.size if is_kernel and self.support else 0
        return max(1, max(batches.BATCH_SCORES, coefficients) // max(len(self.intercepts), 1))

    def _scores_of_batch(self, X: Matrix, n_jobs: int | None) -> Array:
        check_entries(self.kernel, X, self.feature_names)
        if self.weights is None and self.support is not None and len(self.support) == 0:
            return np.tile(self.intercepts, (X.shape[0], 1))
        # A user's kernel function keeps its own threads.
        with nullcontext(Workers()) if self.kernel.function else team(n_jobs) as workers:
            scores = self._scorer(X, workers)
        scores += self.intercepts
        return scores

    def weights_of(self, problem: int) -> Array:
        """One problem's w, as a dense vector."""
        assert self.weights is not None
        return dense(self.weights[problem : problem + 1]).ravel()

    def decide(self, scores: Array) -> Array:
        """Labels, regression values, or +1 for inliers and −1 for outliers."""
        if self.n_outputs:
            return scores if self.task == "regression" else (scores > 0).astype(np.intp)
        if self.task == "regression":
            return scores[:, 0]
        if self.task == "one_class":
            return np.where(scores[:, 0] >= 0, 1, -1)
        assert self.classes is not None
        order = self.tie_order()
        if len(order) <= 2:
            return np.asarray(self.classes[self._binary_choice(scores)])
        by_votes = self.scheme == "one_vs_one" and not self.breaks_ties
        merits = self.votes(scores) if by_votes else self.merits(scores)
        merits = merits if self.class_order is None else merits[:, order]
        return np.asarray(self.classes[order[merits.argmax(axis=1)]])

    def limits(self, scores: Array) -> Array:
        """A regression's lower and upper limits, as two columns. It must hold an interval."""
        assert self.interval is not None
        return np.asarray(scores + self.interval.half_width * np.array([-1, 1]))

    @property
    def positive_place(self) -> int:
        """Where the class that matters stands in `classes`. Of two, by default the later."""
        if self.positive is None or self.classes is None:
            return 1
        return list(map(label_text, self.classes.tolist())).index(self.positive)

    @property
    def threshold_probability(self) -> float | None:
        """The positive class's probability on the boundary of two classes, if it has one."""
        if self.calibration is None:
            return None
        return float(self.probabilities(np.zeros((1, 1)))[0, self.positive_place])

    def check_one_output(self, what: str) -> None:
        if self.n_outputs:
            raise ValueError(
                f"{what} takes a model of one output, and this one has {self.n_outputs}. "
                "Fit the column that you want alone, which gives the same model for it"
            )

    @property
    def reads_table(self) -> bool:
        """Whether its raw data is a table's named columns, and not a matrix."""
        return self.preprocessing is not None and bool(self.preprocessing.columns)

    @property
    def is_approximate(self) -> bool:
        """Whether it is a sum over landmarks, whose coefficients are not multipliers."""
        return "n_landmarks" in self.parameters

    @property
    def knows_its_problem(self) -> bool:
        """Whether it records its C or its ν, as an imported model does not."""
        return bool({"C", "nu"} & self.parameters.keys())

    @property
    def breaks_ties(self) -> bool:
        """Whether the pairs' scores settle a tied vote, instead of `tie_order`."""
        return len(self.intercepts) > 1 and bool(self.parameters.get("break_ties"))

    @property
    def has_pairs(self) -> bool:
        """Whether it is one-vs-one, with three classes or more."""
        return self.scheme == "one_vs_one" and len(self.intercepts) > 1

    @property
    def pair_sign(self) -> float:
        """With three classes or more, scikit-learn's pair scores favour the first class."""
        return -1.0 if self.has_pairs else 1.0

    def problem_classes(self) -> list[tuple[int, int | None]]:
        """The positive and the negative class of each score, as positions in `classes`."""
        assert self.classes is not None
        count = len(self.classes)
        if count == 2 or self.scheme == "one_vs_one":
            return [(second, first) for first, second in class_pairs(count)]
        return [(own, None) for own in range(count)]

    def problems_of_each_class(self) -> Array:
        """The scores that matter to each class's rows: k − 1 of them, or all k in one-vs-rest."""
        assert self.classes is not None
        count = len(self.classes)
        if count > 2 and self.scheme == "one_vs_rest":
            return np.tile(np.arange(count), (count, 1))
        problems, (first, second) = np.empty((count, count - 1), np.intp), pair_members(count)
        problems[first, second - 1] = problems[second, first] = np.arange(len(first))
        return problems

    def tie_order(self) -> Array:
        """Positions in `classes`. A score of zero goes to the class that stands later here, and
        a tie for the most votes or the highest score to the one that stands earlier."""
        assert self.classes is not None
        if self.class_order is not None:
            return self.class_order
        if self.scheme == "one_vs_rest" and len(self.classes) == 2:
            return np.array([1, 0])
        return np.arange(len(self.classes))

    def _binary_choice(self, scores: Array) -> Array:
        order = self.tie_order()
        if len(order) == 1:
            return np.zeros(len(scores), np.intp)
        return np.where(scores[:, 0] == 0, order[1], scores[:, 0] > 0)

    def votes(self, scores: Array) -> Array:
        """How many of its pairs each class wins."""
        rank = np.argsort(self.tie_order())
        first, second = pair_members(len(rank))
        later_wins = scores.T >= 0
        if self.class_order is not None:
            later_wins &= (scores.T > 0) | (rank[second] > rank[first])[:, None]
        # Each class starts with its pairs against later ones, and a win moves a vote.
        return np.asarray((pair_signs(len(rank)) @ later_wins).T + np.arange(len(rank))[::-1])

    def merits(self, scores: Array) -> Array:
        """One column a class; the higher, the more the model favours it. In one-vs-one, a class's
        votes, plus its summed scores squeezed into (−⅓, ⅓) so that they can only break ties."""
        if self.classes is None or len(self.classes) == 2:
            return np.hstack([-scores, scores])
        if self.scheme == "one_vs_rest":
            return scores
        sums = pair_signs(len(self.classes)) @ scores.T
        return np.asarray(self.votes(scores) + (sums / (3 * (np.abs(sums) + 1))).T)

    def probabilities(self, scores: Array) -> Array:
        """One column a class. The model must hold a calibration."""
        assert self.calibration is not None
        assert self.classes is not None
        if self.n_outputs:
            return self.calibration.apart(scores)
        if self.scheme == "one_vs_one":
            return self.calibration.one_vs_one(scores, len(self.classes), self.class_order)
        if len(self.classes) == 1:
            return np.ones((len(scores), 1))
        return self.calibration.one_vs_rest(scores)

    def widened(self, n_features: int) -> "Model":
        """The same model for data with more columns, as if they had been zero in training.

        That is LIBSVM's rule: the new columns count in an RBF distance, and in no dot product.
        """
        if n_features <= self.n_features:
            return self
        weights, support = self.weights, self.support
        if weights is not None:
            weights = zero_padded(weights, n_features)
        if support is not None and support.vectors is not None:
            support = replace(support, vectors=zero_padded(support.vectors, n_features))
        return replace(
            self, n_features=n_features, weights=weights, support=support, feature_names=None
        )

    @cached_property
    def _scorer(self) -> LinearScorer | KernelScorer:
        if self.weights is not None:
            return LinearScorer(self.weights)
        assert self.support is not None
        return KernelScorer(self.kernel, self.support)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_scorer"}
