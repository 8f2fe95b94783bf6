"""Results as JSON-ready data, and the same results as lines for people."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from maxmargin.cli.console import aligned, with_flags
from maxmargin.messages import counted, label_text
from maxmargin.model.settings import settings_of

if TYPE_CHECKING:  # `evaluate` does not wait for scikit-learn
    from maxmargin.workflow.train import Trained

# Beyond these, a listing no longer fits a screen, and is left to --json.
LISTED_COLUMNS = 60
LISTED_CLASSES = 26

_SCALES = {"none": "not scaled", "standard": "standardised", "minmax": "scaled to [-1, 1]"}
_CERTIFIED = ("status", "converged", "relative_gap", "primal", "dual", "tol", "limit")


def describe_training(trained: "Trained") -> dict[str, Any]:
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
        "model": trained.saved,
        **trained.scores,
    }


def training_lines(result: Mapping[str, Any]) -> list[str]:
    classes = f", {counted(len(result['classes']), 'class')}" if result["classes"] else ""
    lines = [
        f"{result['data']}: {result['task']}, {counted(result['rows'], 'row')}, "
        f"{counted(result['features'], 'feature')}{classes}; numbers {_SCALES[result['scale']]}",
        *_column_lines(result["columns"]),
        "",
    ]
    if "cv" in result:
        cv = result["cv"]
        title, *scores = metric_lines(f"Cross-validation, {cv['folds']} folds", cv)
        lines += [title + _caveat(result), *scores, ""]
    if "test" in result:
        lines += [*metric_lines("Test", result["test"]), ""]
    settings = ", ".join(
        f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in result["parameters"].items()
    )
    lines += [_tuning_line(result["tuning"]) + _caveat(result)] if "tuning" in result else []
    lines += [f"{result['estimator']}({settings}), fitted in {result['seconds']:.2f} s"]
    lines += [result["certificate"]["verdict"]]
    if result["support_vectors"] is not None:
        lines += [f"Support vectors: {result['support_vectors']:,} of {result['rows']:,} rows"]
    for key, title in (("training", "Training"), ("cv", "Cross-validation"), ("test", "Test")):
        if key in result:
            lines += [f"{title} {_headline(result[key])}" + _caveat(result) * (key == "cv")]
    return lines + ([f"Saved to {result['model']}"] if result["model"] else [])


def training_json(result: Mapping[str, Any]) -> dict[str, Any]:
    """With the caveat beside each figure that it concerns."""
    caveat = _caveat(result).removeprefix("; ")
    flattered = [key for key in ("tuning", "cv") if caveat and key in result]
    return {**result, **{key: result[key] | {"caveat": caveat} for key in flattered}}


def _caveat(result: Mapping[str, Any]) -> str:
    """The folds that chose the parameters flatter them."""
    count = result["tuning"]["best_of"] if "tuning" in result else 0
    return f"; optimistic: the best of {count:,} points on these folds" * (count > 1)


def _tuning_line(tuning: Mapping[str, Any]) -> str:
    points = counted(len(tuning["grid"]), "point")
    if tuning["best_of"] < len(tuning["grid"]):
        points = f"{tuning['best_of']:,} of {points}"
    line = f"Tuned {' and '.join(tuning['best'])} on {points} and {tuning['folds']} folds"
    line += f" in {tuning['seconds']:.2f} s"
    if (score := tuning["score"]) is None:
        return line
    if tuning["metric"] == "rmse":
        return f"{line}; best mean RMSE {score:.6g}"
    return f"{line}; best mean {tuning['metric'].replace('_', ' ')} {100 * score:.4g}%"


def _column_lines(columns: list[dict[str, str]]) -> list[str]:
    if len(columns) <= LISTED_COLUMNS:
        return aligned([list(column.values()) for column in columns], left=3)
    roles = ", ".join(f"{n:,} {role}" for role, n in Counter(c["role"] for c in columns).items())
    unusual = [column for column in columns if column["role"] != "number"][:LISTED_COLUMNS]
    return [*_column_lines(unusual), f"  In all: {roles}. --json lists every column."]


def _headline(scores: Mapping[str, Any]) -> str:
    if "rmse" in scores:
        return f"RMSE: {scores['rmse']:.6g} (R2 {_figure(scores['r2'])})"
    name, count = ("outliers",) * 2 if "outliers" in scores else ("accuracy", "correct")
    return f"{name}: {_share(scores[count], scores['rows'])}"


def metric_lines(title: str, scores: Mapping[str, Any]) -> list[str]:
    rows = []
    if "outliers" in scores:
        rows += [("Outliers", _share(scores["outliers"], scores["rows"]))]
    if "rmse" in scores:
        rows += [("RMSE", f"{scores['rmse']:.6g}"), ("MAE", f"{scores['mae']:.6g}")]
        rows += [("R2", _figure(scores["r2"]))]
    if "accuracy" in scores:
        classes = scores["classes"]
        over = f"class {label_text(classes[1])}" if len(classes) == 2 else "mean over classes"
        rows += [
            ("Accuracy", _share(scores["correct"], scores["rows"])),
            ("Balanced accuracy", f"{100 * scores['balanced_accuracy']:.6g}%"),
            ("F1", f"{_figure(scores['f1'])} ({over})"),
            ("AUC", _figure(scores["auc"])),
        ]
    lines = [f"{title}: {counted(scores['rows'], 'row')}", *aligned(rows, left=2)]
    return lines + (_confusion_lines(scores) if "accuracy" in scores else [])


def _confusion_lines(scores: Mapping[str, Any]) -> list[str]:
    names = [label_text(label) for label in scores["classes"]]
    if len(names) > LISTED_CLASSES:
        return ["  --json gives the confusion matrix."]
    # Long names head the rows only, and the columns refer to them by number.
    numbered = max(map(len, names)) > 12
    heads = [f"({place})" for place in range(1, len(names) + 1)] if numbered else names
    rows = [
        [f"{head} {name}" if numbered else name, *map(str, counts)]
        for head, name, counts in zip(heads, names, scores["confusion_matrix"], strict=True)
    ]
    return ["", *aligned([["true \\ predicted", *heads], *rows], left=1)]


def _share(count: int, rows: int) -> str:
    return f"{100 * count / rows:.6g}% ({count:,} of {rows:,})"


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.4f}"
