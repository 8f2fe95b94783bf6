"""Results as JSON-ready data, and the same results as lines for people."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from maxmargin.cli.console import aligned, with_flags
from maxmargin.cli.scores import TITLES, figure, headline, metric_lines
from maxmargin.messages import counted, label_text
from maxmargin.model.model import Model
from maxmargin.model.settings import settings_of
from maxmargin.workflow.train import Trained

# Beyond this, a listing no longer fits a screen, and is left to --json.
LISTED_COLUMNS = 60

_SCALES = {
    "none": "not scaled",
    "standard": "standardised",
    "minmax": "scaled to [-1, 1]",
    "maxabs": "divided by their largest",
}
_SPLITS = {
    "shuffled": "",
    "group": " by group",
    "time": " forwards in time",
    "time and group": " forwards in time and by group",
}
_CERTIFIED = ("status", "converged", "relative_gap", "primal", "dual", "tol", "limit")


def describe_training(trained: Trained, metric: str | None) -> dict[str, Any]:
    model, data = trained.model, trained.data
    certificate = {name: getattr(model.certificate, name) for name in _CERTIFIED}
    return {
        "data": data.name,
        "task": model.task.replace("_", "-"),
        "rows": len(data),
        "features": model.n_features,
        "classes": None if model.classes is None else model.classes.tolist(),
        "columns": [d._asdict() | {"detail": with_flags(d.detail)} for d in data.decisions],
        "scale": data.scale,
        "estimator": model.estimator,
        "parameters": settings_of(model),
        "seconds": trained.seconds,
        "certificate": certificate | {"verdict": str(model.certificate)},
        "support_vectors": None if model.support is None else len(model.support),
        "metric": metric,
        "threshold": _threshold(model),
        "interval": model.interval and asdict(model.interval),
        "model": trained.saved,
        **trained.scores,
    }


def training_lines(result: Mapping[str, Any]) -> list[str]:
    classes = f", {counted(len(result['classes']), 'class')}" if result["classes"] else ""
    roles = {column["role"] for column in result["columns"]} or {"number"}
    scaled = f"; numbers {_SCALES[result['scale']]}" * ("number" in roles)
    lines = [
        f"{result['data']}: {result['task']}, {counted(result['rows'], 'row')}, "
        f"{counted(result['features'], 'feature')}{classes}{scaled}",
        *_column_lines(result["columns"]),
        "",
    ]
    if "cv" in result:
        cv = result["cv"]
        title, *scores = metric_lines(
            f"Cross-validation, {cv['folds']} folds{_SPLITS[cv['split']]}", cv
        )
        lines += [title + _caveat(result, "cv"), *scores, ""]
    if "test" in result:
        lines += [*metric_lines("Test", result["test"]), ""]
    settings = ", ".join(
        f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in result["parameters"].items()
    )
    if "tuning" in result:
        lines += [_tuning_line(result["tuning"]) + _caveat(result, "tuning")]
    lines += [f"{result['estimator']}({settings}), fitted in {result['seconds']:.2f} s"]
    lines += [result["certificate"]["verdict"]]
    if result["support_vectors"] is not None:
        lines += [f"Support vectors: {result['support_vectors']:,} of {result['rows']:,} rows"]
    lines += _decision_lines(result)
    for key, title in (("training", "Training"), ("cv", "Cross-validation"), ("test", "Test")):
        if key in result:
            lines += [f"{title} {headline(result[key], result['metric'])}{_caveat(result, key)}"]
    return lines + ([f"Saved to {result['model']}"] if result["model"] else [])


def training_json(result: Mapping[str, Any]) -> dict[str, Any]:
    """With the caveat beside each figure that it concerns."""
    caveats = {key: _caveat(result, key)[2:] for key in ("tuning", "cv") if key in result}
    return {**result, **{k: result[k] | {"caveat": text} for k, text in caveats.items() if text}}


def _caveat(result: Mapping[str, Any], key: str) -> str:
    """What to add to a score from the folds that chose the parameters or the threshold."""
    count, reasons = result["tuning"]["best_of"] if "tuning" in result else 0, []
    if count > 1 and key in ("tuning", "cv"):
        reasons += [f"the best of {count:,} points"]
    if key == "cv" and result["threshold"] and result["threshold"]["metric"]:
        reasons += ["the best threshold"]
    return f"; optimistic: {' and '.join(reasons)} on these folds" if reasons else ""


def _threshold(model: Model) -> dict[str, Any] | None:
    if model.threshold is None or model.classes is None:
        return None
    positive = model.classes.tolist()[model.positive_place]
    return asdict(model.threshold) | {
        "positive": positive,
        "probability": model.threshold_probability,
    }


def _decision_lines(result: Mapping[str, Any]) -> list[str]:
    if interval := result["interval"]:
        return [
            f"Interval: prediction +/- {interval['half_width']:.6g} held "
            f"{100 * interval['level']:.6g}% of the held-out targets; new rows must be like them"
        ]
    if not (threshold := result["threshold"]):
        return []
    line = f"Threshold: the boundary is moved to the fitted score {threshold['shift']:.4g}"
    if (probability := threshold["probability"]) is not None:
        line += f", where {label_text(threshold['positive'])} has probability {probability:.4g}"
    metric = threshold["metric"]
    return [f"{line}, for the best held-out {TITLES[metric]}" if metric else line]


def _tuning_line(tuning: Mapping[str, Any]) -> str:
    points = counted(len(tuning["grid"]), "point")
    if tuning["best_of"] < len(tuning["grid"]):
        points = f"{tuning['best_of']:,} of {points}"
    line = f"Tuned {' and '.join(tuning['best'])} on {points} and {tuning['folds']} folds"
    line += f" in {tuning['seconds']:.2f} s"
    if (score := tuning["score"]) is None:
        return line
    return f"{line}; best mean {TITLES[tuning['metric']]} {figure(tuning['metric'], score, 4)}"


def _column_lines(columns: list[dict[str, str]]) -> list[str]:
    if len(columns) <= LISTED_COLUMNS:
        return aligned([list(column.values()) for column in columns], left=3)
    roles = ", ".join(f"{n:,} {role}" for role, n in Counter(c["role"] for c in columns).items())
    unusual = [column for column in columns if column["role"] != "number"][:LISTED_COLUMNS]
    return [*_column_lines(unusual), f"  In all: {roles}. --json lists every column."]
