"""The HTML report: one file, with its pictures inside it and no script."""

import base64
import io
import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from maxmargin import __version__
from maxmargin.analysis.analyze import Analyzer
from maxmargin.analysis.ball import NoGeometryError
from maxmargin.analysis.bound import percent_up
from maxmargin.analysis.learned import Preparation, stored_steps
from maxmargin.messages import label_text
from maxmargin.model.settings import settings_of
from maxmargin.reporting import charts, findings, tuning
from maxmargin.reporting.boundary import ROLE_NAMES, draw_regions, draw_slab, has_regions
from maxmargin.reporting.findings import Subject

# In inches: two stand side by side, and their text stays legible.
FIGURE_SIZE = (5.5, 4.2)
# A fit of fewer rounds makes no curve.
FEWEST_ROUNDS = 3
# With `refit`, C runs over this many powers of ten on either side of the model's.
PATH_DECADES = 2
# Up to this many classes, every problem is measured. Past it, only those that are listed, since
# the others would take memory in proportion to the rows times the classes.
MEASURED_CLASSES = 10
# The browser draws the text, so that every script has a font; ids do not vary from run to run.
SVG_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "maxmargin", "text.usetex": False}


def page(subject: Subject, delta: float, refit: bool, n_jobs: int | None) -> str:
    model, X, y = subject.model, subject.rows.X, subject.rows.y
    pictures: dict[str, str] = {}
    context: dict[str, Any] = {"analysis": None, "problems": [], "notes": [], "rows": None}
    if model.task == "classification":
        context |= _classification(subject, delta, n_jobs, pictures)
    elif model.task == "regression":
        errors = subject.predicted - y
        context["rows"] = findings.extreme_rows(subject, np.argsort(-np.abs(errors)), errors)
        pictures["predictions"] = _picture(charts.draw_predictions, y, subject.predicted)
    else:
        scores = np.concatenate([s[:, 0] for _, s in model.scored_batches(X, n_jobs)])
        outliers = np.argsort(scores)[: subject.scores["outliers"]]
        context["rows"] = findings.extreme_rows(subject, outliers, scores)
        pictures["scores"] = _picture(charts.draw_inlier_scores, scores)
    if charts.recorded_rounds(model.certificate) >= FEWEST_ROUNDS:
        pictures["gap"] = _picture(charts.draw_gap, model.certificate)
    if refit:
        pictures |= _refitted(subject, delta, n_jobs)

    return _template().render(
        context,
        pictures=pictures,
        subject=subject,
        model=model,
        settings=settings_of(model),
        scores=subject.scores,
        delta=delta,
        headline=findings.headline(subject.scores),
        comparison=findings.comparison(model, subject.scores),
        decision=findings.decision(model, subject.scores),
        outlook=findings.outlook(subject, context["analysis"], delta),
        confusion=findings.confusion(subject.scores),
        weights=findings.largest_weights(model, context["problems"]),
        role_names=ROLE_NAMES,
        listed_classes=findings.MATRIX_CLASSES,
        listed=findings.LISTED_ROWS,
        version=__version__,
    )


def _classification(
    subject: Subject, delta: float, n_jobs: int | None, pictures: dict[str, str]
) -> dict[str, Any]:
    model = subject.model
    assert subject.codes is not None
    known, notes = np.flatnonzero(subject.codes >= 0), []
    X, codes = subject.rows.X, subject.codes[known]
    if strangers := len(subject.codes) - len(known):
        X = X[known]
        notes += [
            f"The model has no class for the label of {strangers:,} of the rows. They count as "
            "errors in the scores; the margins and the bounds speak only of the model's classes."
        ]
    try:
        analyzer = Analyzer(model, X, codes, Preparation(), delta, n_jobs)
    except NoGeometryError as error:
        return {"notes": [*notes, str(error)]}
    assert model.classes is not None
    division = analyzer.division
    if len(model.classes) <= MEASURED_CLASSES:
        census, divided = division.census(range(len(division.pairs)))
    else:
        census, _ = division.census()
        divided = division.signed(sorted(census.tally.hardest(findings.LISTED_ROWS)))
    analysis = analyzer.of(census, divided)
    places = {signed.index: place for place, signed in enumerate(divided)}
    order = [places[index] for index in census.tally.hardest(len(divided))]
    problems, hardest = [analysis.problems[place] for place in order], divided[order[0]]
    problems[0] = analyzer.with_roles(problems[0])
    if has_regions(model):
        pictures["boundary"] = _picture(draw_regions, division)
    else:
        pictures["boundary"] = _picture(draw_slab, division, hardest.index, True)
    if norm := problems[0].norm:
        pictures["distances"] = _picture(charts.draw_distances, model, hardest, [hardest], norm)
    suspects = analysis.suspects[: findings.LISTED_ROWS]
    return {
        "analysis": analysis,
        "problems": problems,
        "n_problems": np.count_nonzero(division.counts),
        "notes": [*notes, *analysis.notes],
        "rows": findings.suspicious_rows(subject, known[suspects], census.row_margins[suspects]),
    }


def _refitted(subject: Subject, delta: float, n_jobs: int | None) -> dict[str, str]:
    # Only these wait for scikit-learn.
    from maxmargin.api.path import path_behind
    from maxmargin.estimators.core.access import from_model

    model, X, y = subject.model, subject.rows.X, subject.rows.y
    if model.task == "one_class" or not model.knows_its_problem:
        raise ValueError("`refit` needs a classifier or a regressor that records its C or nu")
    estimator = from_model(replace(model, preprocessing=None)).set_params(n_jobs=n_jobs)
    if "probability" in model.parameters:
        estimator.set_params(probability=False)
    y = y if subject.codes is None else np.unique(np.asarray(y), return_inverse=True)[1]
    curve = _picture(tuning.draw_learning_curve, estimator, X, y, tuning.FOLDS, None)
    pictures = {"learning": curve}
    C = model.parameters.get("C", math.inf)
    if model.task == "classification" and math.inf > C:
        Cs = C * np.logspace(-PATH_DECADES, PATH_DECADES, 4 * PATH_DECADES + 1)
        steps, folds = stored_steps(model.preprocessing), tuning.FOLDS
        path = path_behind(steps, estimator, (X, y, None, None), Cs, folds, delta)
        pictures["path"] = _picture(tuning.draw_path, path)
    return pictures


def _picture(draw: Callable[..., Any], *arguments: Any) -> str:
    """A data address. As an image, an SVG can neither run nor fetch anything."""
    figure, file = Figure(figsize=FIGURE_SIZE, layout="constrained"), io.BytesIO()
    with matplotlib.rc_context(SVG_SETTINGS), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        draw(figure.subplots(), *arguments)
        figure.savefig(file, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("maxmargin.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": findings.number,
        "score": lambda value: "undefined" if value is None else f"{value:.4f}",
        "label": label_text,
        "percent": "{:.2%}".format,
        "percent_up": percent_up,
    }
    return environment.get_template("page.html")
