"""What `analyze` returns, and the same in words."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from maxmargin.analysis.bound import Bound
from maxmargin.analysis.division import ROLES
from maxmargin.compute.arrays import Array
from maxmargin.messages import label_text

# As many as fit on a line, and on a screen.
LISTED_SUSPECTS, LISTED_PROBLEMS = 10, 50


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """The geometry of one binary problem, and the bounds that follow. `str()` is a summary.

    Lengths are in the kernel's feature space. Arrays have one entry for each of `rows`.

    Attributes
    ----------
    positive, negative : label
        The classes on the two sides. `negative` is None for one class against the rest.
    rows : array of int
        The rows of X that take part, counted from 0. With two classes, all of them.
    signs : array
        y: +1 for the positive class, and −1 for the other side.
    functional_margins : array
        y f(x).
    norm : float
        ‖w‖. At 0 there is no boundary, and `margin` and `distances` are NaN.
    roles : array of str
        "outside", "on_margin", "inside_margin" or "misclassified".
    alphas : array or None
        The multipliers, if these are the training rows of a model that records them.
    radius : float
        Of the smallest ball that contains the rows.
    vc_bound : int or inf
        The data-dependent VC dimension, min(⌈R²/γ²⌉, d) + 1. Without a positive margin, d + 1.
    mistake_bound : float
        The most mistakes that a perceptron makes on these rows, by this separator; inf if it is
        not one. If it has an offset, so must the perceptron.
    bounds : mapping of str to Bound
        Those that apply of "held_out", "vc", "rademacher", "pac_bayes", "best", "vc_margin",
        "leave_one_out" and "xi_alpha". Quote "best", not the least of the three before it.
    delta : float
        The chance that a bound on the error on new rows fails.
    suspects : array of int
        The rows of X most likely to be mislabelled, the likeliest first.
    notes : tuple of str
        What to know before trusting the figures.
    """

    positive: Any
    negative: Any
    rows: Array
    signs: Array
    functional_margins: Array
    norm: float
    roles: Array
    alphas: Array | None
    radius: float
    vc_bound: float
    mistake_bound: float
    bounds: Mapping[str, Bound]
    delta: float
    suspects: Array
    notes: tuple[str, ...] = ()

    @property
    def distances(self) -> Array:
        """From the boundary: positive on the row's own side, negative on the wrong one."""
        return self.functional_margins / (self.norm or math.nan)

    @property
    def margin(self) -> float:
        """The geometric margin: the least distance, so negative if a row is misclassified."""
        return float(self.distances.min())

    @property
    def width(self) -> float:
        """Of the slab between the scores −1 and +1: 2 / ‖w‖."""
        return 2 / self.norm if self.norm else math.inf

    @property
    def slack(self) -> Array:
        """max(0, 1 − y f(x))."""
        return np.asarray(np.maximum(1 - self.functional_margins, 0))

    @property
    def error(self) -> float:
        """The share of rows that are misclassified."""
        return float((self.functional_margins <= 0).mean())

    @property
    def role_counts(self) -> dict[str, int]:
        """The number of rows in each role."""
        return {role: int((self.roles == role).sum()) for role in ROLES}

    @property
    def distribution(self) -> dict[str, float]:
        """The distances' quantiles "5%", "25%", "50%", "75%" and "95%", "mean" and "std"."""
        distances, percents = self.distances, (5, 25, 50, 75, 95)
        values = zip(percents, np.percentile(distances, percents).tolist(), strict=True)
        moments = {"mean": float(distances.mean()), "std": float(distances.std())}
        return {f"{percent}%": value for percent, value in values} | moments

    @property
    def title(self) -> str:
        """Such as "cat against dog"."""
        other = "the rest" if self.negative is None else label_text(self.negative)
        return f"{label_text(self.positive)} against {other}"

    @property
    def problems(self) -> tuple["Analysis", ...]:
        """Itself, so that one loop serves any number of classes."""
        return (self,)

    def __repr__(self) -> str:
        return f"<Analysis of {self.title}: margin {self.margin:.6g}, radius {self.radius:.6g}>"

    def __str__(self) -> str:
        roles = ", ".join(f"{n:,} {role.replace('_', ' ')}" for role, n in self.role_counts.items())
        lines = [f"Class {self.title}: {len(self.rows):,} rows ({roles})"]
        if self.norm:
            spread = ", ".join(f"{name} {value:.3g}" for name, value in self.distribution.items())
            lines += [
                f"Margin {self.margin:.6g}, slab width {self.width:.6g}, radius {self.radius:.6g}",
                f"Signed distances: {spread}",
            ]
        if self.margin > 0:
            mistakes = f"a perceptron makes at most {self.mistake_bound:,.0f} mistakes"
            lines += [f"VC dimension at most {self.vc_bound:,}; {mistakes}"]
        lines += _bound_lines(self.bounds, self.delta)
        return "\n".join([*lines, *_suspect_lines(self.suspects), *self.notes])


@dataclass(frozen=True, eq=False, repr=False)
class MultiClassAnalysis:
    """An `Analysis` of each binary problem. `str()` is a table of them.

    `analysis[a, b]` is that of two classes in one-vs-one, and `analysis[a]` that of one class in
    one-vs-rest.

    Attributes
    ----------
    problems : tuple of Analysis
        In the order of the model's scores, without those that have no rows.
    error : float
        The share of rows whose predicted class is not their label.
    bounds : mapping of str to Bound
        On the whole model's error: "best", and "held_out" or "leave_one_out" where one applies.
    suspects : array of int
        The rows of X most likely to be mislabelled, the likeliest first.
    notes : tuple of str
        What to know before trusting the figures.
    """

    problems: tuple[Analysis, ...]
    error: float
    bounds: Mapping[str, Bound]
    suspects: Array
    notes: tuple[str, ...] = ()

    def __getitem__(self, classes: Any) -> Analysis:
        wanted = set(classes) if isinstance(classes, tuple) else {classes, None}
        for problem in self.problems:
            if {problem.positive, problem.negative} == wanted:
                return problem
        raise KeyError(f"No problem has the classes {classes!r}; {self._example()}.")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or name == "problems":
            raise AttributeError(name)
        raise AttributeError(
            f"An analysis of several classes has no {name!r}. Each binary problem has its own "
            f"figures: loop over .problems, or {self._example()}."
        )

    def __iter__(self) -> Iterator[Analysis]:
        return iter(self.problems)

    def __len__(self) -> int:
        return len(self.problems)

    def _example(self) -> str:
        first = self.problems[0]
        labels = [label for label in (first.negative, first.positive) if label is not None]
        return f"pick one as in analysis[{', '.join(map(repr, labels))}]"

    def __repr__(self) -> str:
        return f"<MultiClassAnalysis of {len(self.problems)} binary problems>"

    def __str__(self) -> str:
        shown = sorted(self.problems, key=lambda problem: -problem.error)[:LISTED_PROBLEMS]
        indent = max(len(problem.title) for problem in shown)
        lines = [
            f"{len(self.problems):,} binary problems, the hardest first; "
            f"{self.error:.2%} of the rows are misclassified",
            f"{'':{indent}} {'rows':>9} {'errors':>8} {'margin':>10} {'width':>10} {'radius':>10}",
        ]
        lines += [
            f"{p.title:{indent}} {len(p.rows):9,} {p.error:8.2%} "
            f"{p.margin:10.4g} {p.width:10.4g} {p.radius:10.4g}"
            for p in shown
        ]
        if len(shown) < len(self.problems):
            lines += [f"and {len(self.problems) - len(shown):,} more in .problems"]
        lines += _bound_lines(self.bounds, self.problems[0].delta)
        return "\n".join([*lines, *_suspect_lines(self.suspects), *self.notes])


def _bound_lines(bounds: Mapping[str, Bound], delta: float) -> list[str]:
    heading = f"Bounds, each of those on new rows with probability {100 * (1 - delta):.10g}%:"
    return [heading, *(f"  {bound}" for bound in bounds.values())]


def _suspect_lines(suspects: Array) -> list[str]:
    listed = ", ".join(map(str, suspects[:LISTED_SUSPECTS]))
    return [f"Rows most likely to be mislabelled (from 0): {listed}"] if listed else []
