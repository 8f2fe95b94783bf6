"""From a Model and labelled rows to their `Analysis`."""

from dataclasses import replace
from functools import partial

import numpy as np

from maxmargin.analysis import ball, guarantees
from maxmargin.analysis.baseline import baseline_notes
from maxmargin.analysis.bound import Bound, check_delta
from maxmargin.analysis.division import Census, Division, SignedRows, roles_of, uses_hinge
from maxmargin.analysis.formulas import margin_vc_dimension, mistake_bound
from maxmargin.analysis.guarantees import NEW_ROWS, TITLES, Geometry, Theorems
from maxmargin.analysis.learned import Preparation, stored_steps
from maxmargin.analysis.leave_one_out import (
    has_loose_offset,
    holds_offset,
    support_bound,
    xi_alpha_estimate,
)
from maxmargin.analysis.norms import norms_of
from maxmargin.analysis.provenance import Provenance, multipliers, provenance_of
from maxmargin.analysis.result import Analysis, MultiClassAnalysis
from maxmargin.analysis.suspects import greatest_heaviness, heaviness, ranked_suspects
from maxmargin.compute.arrays import Array, Matrix
from maxmargin.compute.threads import Workers, team
from maxmargin.model.model import Model

NO_BOUNDARY = "w is 0, so there is no boundary: every row gets the same score."


def check_classifier(model: Model) -> None:
    if model.classes is None:
        kind = "a regression" if model.task == "regression" else "a one-class"
        raise ball.NoGeometryError(f"Margins belong to classifiers; this is {kind} model.")
    if len(model.classes) < 2:
        raise ball.NoGeometryError("The model knows a single class, so it has no boundary.")


def checked_provenance(
    model: Model, X: Matrix, codes: Array, known: Provenance | None = None
) -> Provenance:
    """What these rows are to the model, unless that is `known`. Raises NoGeometryError unless
    distances can be measured among them."""
    check_classifier(model)
    provenance = known or provenance_of(model, X, codes)
    if model.kernel.is_precomputed and not provenance.is_training:
        raise ball.NoGeometryError(
            "With a precomputed kernel, only the training rows can be analysed: pass their square "
            "kernel matrix and their labels. Other rows' distances from each other are not in X."
        )
    ball.check_feature_space(model.kernel)
    return provenance


class Analyzer:
    """Measures a classifier's binary problems on labelled rows.

    X is as `model.scores` takes it, and `codes` holds the rows' positions in `model.classes`.
    `preparation` is what came before the model's own preprocessing. Give the `provenance` of a
    sample, which would hide what all the rows showed.
    """

    def __init__(
        self,
        model: Model,
        X: Matrix,
        codes: Array,
        preparation: Preparation,
        delta: float,
        n_jobs: int | None,
        provenance: Provenance | None = None,
    ) -> None:
        check_delta(delta)
        self._model, self._X, self._codes = model, X, codes
        self._delta, self._n_jobs = delta, n_jobs
        self._provenance = checked_provenance(model, X, codes, provenance)
        steps = preparation.steps + stored_steps(model.preprocessing)
        self._preparation = Preparation(steps, preparation.is_searched or bool(model.is_searched))
        n_seen = len(codes) + (model.n_rows or 0)
        self._theorems = Theorems(model.kernel, X, steps, n_seen)
        self.division = Division(model, X, codes, n_jobs)

    def whole(self) -> Analysis | MultiClassAnalysis:
        found = self.of(*self.division.census(range(len(self.division.pairs))))
        if isinstance(found, Analysis):
            return self.with_roles(found)
        return replace(found, problems=tuple(map(self.with_roles, found.problems)))

    def with_roles(self, problem: Analysis) -> Analysis:
        roles = roles_of(self._model, problem.functional_margins, problem.alphas)
        return replace(problem, roles=roles)

    def of(self, census: Census, divided: list[SignedRows]) -> Analysis | MultiClassAnalysis:
        """The analysis of only these problems, which are in the order of the model's scores.

        Their roles are left to `with_roles`: as words, they take more room than all the rest.
        """
        model, is_training = self._model, self._provenance.is_training
        with team(self._n_jobs) as workers:
            radii = self._radii(divided, workers)
            norms = norms_of(model, divided, is_training, workers)
        lengths = ball.squared_lengths(model.kernel, self._X)
        alphas = multipliers(model, divided) if is_training else [None] * len(divided)
        problems = []
        for signed, norm, radius, own in zip(divided, norms, radii, alphas, strict=True):
            offset = float(model.intercepts[signed.index])
            among = lengths if len(signed.rows) == len(lengths) else lengths[signed.rows]
            geometry = Geometry(signed.margins, norm, offset, radius, among)
            problems.append(self._binary(signed, geometry, own))

        notes = self._provenance.notes + baseline_notes(model, self._codes, census.is_wrong)
        if len(self.division.pairs) == 1:
            return replace(problems[0], notes=problems[0].notes + notes)
        heavy = greatest_heaviness(model) if is_training else None
        return MultiClassAnalysis(
            tuple(problems),
            float(census.is_wrong.mean()),
            self._whole_model_bounds(census, divided, problems),
            ranked_suspects(census.is_wrong, census.row_margins, heavy),
            notes,
        )

    def _radii(self, problems: list[SignedRows], workers: Workers) -> list[float]:
        kernel, X = self._model.kernel, self._X
        if all(len(signed.rows) == X.shape[0] for signed in problems):
            return [ball.enclosing_radius(kernel, X, workers, problems[0].rows)] * len(problems)
        radius = partial(ball.enclosing_radius, kernel, X, workers.alone())
        return workers.map(radius, [s.rows for s in problems], 1 if kernel.function else None)

    def _binary(self, signed: SignedRows, geometry: Geometry, alphas: Array | None) -> Analysis:
        model, margins, norm = self._model, signed.margins, geometry.norm
        assert model.classes is not None
        bounds, heavy = self._bounds_on_new_rows(signed, geometry), None
        if alphas is not None:
            # A row of weight 0 is no support vector, yet may be an error.
            share = float(((alphas > 0) | (margins <= 0)).mean())
            is_held = holds_offset(model, signed.signs, margins, alphas)
            bounds["leave_one_out"] = support_bound(model, self._preparation, share, is_held)
            if uses_hinge(model):
                bounds["xi_alpha"] = xi_alpha_estimate(model, geometry, alphas)
            heavy = heaviness(model, (signed.positive, signed.negative), signed.signs * alphas)
        suspects = signed.rows[ranked_suspects(margins <= 0, margins, heavy)]
        margin = float(margins.min()) / norm if norm else 0.0
        dimension = guarantees.feature_dimension(model.kernel, model.n_features)
        positive, negative = signed.labels(model)
        return Analysis(
            positive=positive,
            negative=negative,
            rows=signed.rows,
            signs=signed.signs,
            functional_margins=margins,
            norm=norm,
            roles=np.empty(0, str),
            alphas=alphas,
            radius=geometry.radius,
            vc_bound=margin_vc_dimension(geometry.radius, margin, dimension),
            mistake_bound=mistake_bound(margins, norm, geometry.offset, geometry.lengths),
            bounds=bounds,
            delta=self._delta,
            suspects=suspects,
            notes=() if norm else (NO_BOUNDARY,),
        )

    def _bounds_on_new_rows(self, signed: SignedRows, geometry: Geometry) -> dict[str, Bound]:
        """One problem's. Those of several problems all hold at once, so a reader may pick any."""
        model, theorems, count = self._model, self._theorems, len(self.division.pairs)
        delta, subject, found = guarantees.delta_of_each(self._delta, count), NEW_ROWS, {}
        if count == 1:
            values = theorems.values(geometry, delta) | {"best": theorems.best(geometry, delta)}
        else:
            values = theorems.values(geometry, delta / theorems.count)
            values["best"] = min(values.values())
            subject = "error of this problem on new rows"
        if self._provenance.may_be_held_out:
            errors = int((signed.margins <= 0).sum())
            found["held_out"] = guarantees.held_out_bound(errors, len(signed.rows), delta, subject)
        found |= {key: theorems.bound(TITLES[key], value, subject) for key, value in values.items()}
        dimension = guarantees.feature_dimension(model.kernel, model.n_features)
        found["vc_margin"] = guarantees.margin_vc_estimate(geometry, dimension, delta, subject)
        return found

    def _whole_model_bounds(
        self, census: Census, divided: list[SignedRows], problems: list[Analysis]
    ) -> dict[str, Bound]:
        model, n_rows, found = self._model, len(self._codes), {}
        if self._provenance.may_be_held_out:
            errors = int(census.is_wrong.sum())
            found["held_out"] = guarantees.held_out_bound(errors, n_rows, self._delta)
        counts = self.division.counts
        is_complete = len(problems) == np.count_nonzero(counts)
        if is_complete:
            risks = np.ones(len(counts))
            risks[[signed.index for signed in divided]] = [p.bounds["best"].value for p in problems]
            risk = guarantees.whole_model_risk(risks, counts, n_rows, self._delta)
            found["best"] = self._theorems.bound("Sum of the problems' best bounds", risk)
        if self._provenance.is_training:
            assert model.support is not None
            # Leaving out a row changes nothing unless it is a support vector of some problem.
            counted = census.is_wrong.copy()
            counted[model.support.indices] = True
            is_held = (is_complete or not has_loose_offset(model)) and all(
                holds_offset(model, p.signs, p.functional_margins, np.asarray(p.alphas))
                for p in problems
            )
            share = float(counted.mean())
            found["leave_one_out"] = support_bound(model, self._preparation, share, is_held)
        return found
