"""How close to optimal a fit is, and the verdict in words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Status = Literal["optimal", "stopped", "uncertified"]
Limit = Literal["time", "iterations", "stall"]

_LIMITS: dict[Limit, tuple[str, str]] = {
    "time": ("at max_time", "Raise max_time, or accept this model."),
    "iterations": ("at max_iter", "Raise max_iter, or accept this model."),
    "stall": ("because it made no more progress", "Scale the columns, lower C, or raise tol."),
}
# Two ways to work out one gap differ by less than this.
SAME_GAP = 1e-12
FAR_COLUMNS = "Columns or targets lie so far from 0 that the intercept loses digits: centre them."
NO_SEPARATOR = "Scale the columns, allow more time, or use a finite C."


@dataclass(frozen=True)
class Certificate:
    """Bounds on the optimum of a training problem: `dual` ≤ optimum ≤ `primal`.

    `str(certificate)` is the verdict in words.

    Attributes
    ----------
    status : {"optimal", "stopped", "uncertified"}
        "optimal" if the gap and the optimality conditions are within `tol`; "stopped" if a limit
        came first; "uncertified" if no bound exists for this model.
    primal : float or None
        The objective of the fitted model. With several problems, the sum over them.
    dual : float or None
        A value that no model's objective can go below. With several problems, the sum.
    relative_gap : float or None
        (primal − dual) / |primal|. With several problems, the worst. None if uncertified. Where
        `rounding` is set there is no such ratio: it is 0, and `absolute_gap` is the figure.
    violation : float or None
        The largest violation of the optimality conditions, in units of the score.
    tol : float or None
        The tolerance that the fit was held to.
    iterations : int
        The solver's steps.
    limit : {"time", "iterations", "stall"} or None
        What ended the fit early.
    notes : tuple of str
        Why there is no bound, what the bound assumes, and hints about the data.
    parts : tuple of Certificate
        With several binary problems, one for each, in the order of `intercept_`.
    history : tuple of (float, float)
        Seconds since the start, and the solver's estimate of the relative gap at that time.
    rounding : float or None
        Set only if the optimum is 0 to within float64's rounding of the objective, which is this.
    """

    status: Status
    primal: float | None = None
    dual: float | None = None
    relative_gap: float | None = None
    violation: float | None = None
    tol: float | None = None
    iterations: int = 0
    limit: Limit | None = None
    notes: tuple[str, ...] = ()
    parts: tuple["Certificate", ...] = field(default=(), repr=False)
    history: tuple[tuple[float, float], ...] = field(default=(), repr=False, compare=False)
    rounding: float | None = field(default=None, repr=False)

    @property
    def converged(self) -> bool:
        """Whether the model is proved optimal to within `tol`."""
        return self.status == "optimal"

    @property
    def absolute_gap(self) -> float | None:
        """primal − dual, or None if uncertified."""
        return None if self.primal is None or self.dual is None else self.primal - self.dual

    def __str__(self) -> str:
        return " ".join([self._verdict(), *self.notes])

    def _verdict(self) -> str:
        where, advice = _LIMITS[self.limit] if self.limit else ("", "")
        if self.relative_gap is None:
            return f"Uncertified, and stopped {where}. {advice}" if where else "Uncertified."
        if self.primal == math.inf:
            when = f"Stopped short {where}" if where else "Not optimal"
            return f"{when}: this model does not separate the classes. {NO_SEPARATOR}"
        gap = f"the relative duality gap is {self.relative_gap:.1e}"
        if self.rounding is not None:
            gap = "the optimum is 0 to within rounding, and the absolute duality gap is "
            gap += f"{self.absolute_gap:.1e}"
        elif parts := vars(self)["parts"]:
            gap += f" in the worst of {len(parts)} binary problems"
        figures = f"(objective {self.primal:.7g}, lower bound {self.dual:.7g}, tol {self.tol:g})"
        if self.converged:
            return f"Optimal: {gap} {figures}."
        if self.tol is not None and self.rounding is None and self.relative_gap <= self.tol:
            figures += f", but the optimality conditions are violated by {self.violation:.1e}"
        if not where:
            return f"Not optimal: {gap} {figures}."
        return f"Stopped short {where}: {gap} {figures}. {advice}"


def _parts(certificate: Certificate) -> tuple[Certificate, ...]:
    parts = vars(certificate)["parts"] = tuple(vars(certificate)["parts"])
    return parts


# A fit can have half a million parts. It gives a sequence, which makes them when they are read.
Certificate.parts = property(  # type: ignore[assignment]
    _parts, lambda certificate, parts: vars(certificate).update(parts=parts)
)


def amended(certificate: Certificate, **changes: Any) -> Certificate:
    """As `dataclasses.replace`, which would read the parts."""
    return Certificate(**vars(certificate) | changes)


def relative_gap(primal: float, dual: float) -> float:
    """(primal − dual) / |primal|, or 1 where that is no number. No other scale stands in."""
    if primal <= dual:
        return 0.0
    return (primal - dual) / abs(primal) if primal and math.isfinite(primal - dual) else 1.0


def uncertified(reason: str, fit: Certificate | None = None) -> Certificate:
    """A certificate that claims no bound. It keeps what `fit` says of how the solver ended."""
    fit = fit or Certificate("uncertified")
    figures: dict[str, Any] = dict.fromkeys(("primal", "dual", "relative_gap", "rounding"))
    return replace(fit, status="uncertified", notes=(reason,), **figures)


def with_added_cost(certificate: Certificate, cost: float) -> Certificate:
    """The certificate of a model whose objective has grown by `cost` in rounding."""
    primal, dual, gap = certificate.primal, certificate.dual, certificate.relative_gap
    if primal is None or dual is None or gap is None or not cost > 0:
        return certificate
    primal += cost
    if certificate.rounding is not None and primal <= certificate.rounding:
        return replace(certificate, primal=primal)
    gap = relative_gap(primal, dual)
    certificate = replace(certificate, primal=primal, relative_gap=gap, rounding=None)
    if certificate.converged and gap > (certificate.tol or 0.0):
        return replace(certificate, status="stopped", limit="stall", notes=(FAR_COLUMNS,))
    return certificate


def restated(certificate: Certificate) -> Certificate:
    """The verdict that its own bounds support.

    Release 0.1.0 divided the gap of the ν forms and of one class by more than |primal|, and the
    files that it saved can say "optimal" of a fit that is not.
    """
    if certificate.parts:
        parts = tuple(map(restated, certificate.parts))
        return certificate if parts == certificate.parts else combine(parts)
    primal, dual, claimed = certificate.primal, certificate.dual, certificate.relative_gap
    if primal is None or dual is None or claimed is None or certificate.rounding is not None:
        return certificate
    gap = relative_gap(primal, dual)
    if gap <= claimed + SAME_GAP:
        return certificate
    status = certificate.status if gap <= (certificate.tol or 0.0) else "stopped"
    return replace(certificate, status=status, relative_gap=gap)


def combine(parts: Sequence[Certificate]) -> Certificate:
    """One certificate for several binary problems: it is as good as the worst of them."""
    if len(parts) == 1:
        return parts[0]
    order = ("optimal", "stopped", "uncertified")
    worst = max(parts, key=lambda part: (order.index(part.status), part.relative_gap or 0.0))
    whole = replace(
        worst,
        violation=max((p.violation for p in parts if p.violation is not None), default=None),
        iterations=sum(part.iterations for part in parts),
        limit=worst.limit or next((part.limit for part in parts if part.limit), None),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        parts=tuple(parts),
        rounding=None,
    )
    if worst.status == "uncertified":
        return whole
    return replace(
        whole,
        primal=sum(part.primal or 0.0 for part in parts),
        dual=sum(part.dual or 0.0 for part in parts),
        relative_gap=max(part.relative_gap or 0.0 for part in parts),
    )
