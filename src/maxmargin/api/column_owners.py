"""Which of the user's columns each feature of a pipeline is made from."""

import re
from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np
from sklearn import impute, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import FeatureUnion, Pipeline

from maxmargin.analysis.shapley.players import NoClosedFormError, Players
from maxmargin.estimators.core.table_encoder import TableEncoder, steps_learned_by
from maxmargin.model.model import Model
from maxmargin.model.preprocessing.steps import Preprocessing

# Each of their features is a function of one input, whose name its own name holds.
COLUMN_WISE = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.Binarizer,
    preprocessing.KBinsDiscretizer,
    preprocessing.SplineTransformer,
    preprocessing.OneHotEncoder,
    preprocessing.OrdinalEncoder,
    preprocessing.TargetEncoder,
    impute.SimpleImputer,
    impute.MissingIndicator,
    SelectorMixin,
)
# They mix their inputs, and yet a word's feature stays that word's.
ROW_SCALERS = preprocessing.Normalizer, TfidfTransformer


def players_of(model: Model, fronts: list[Pipeline], X: Any) -> Players:
    """X's own columns, and the model's features that these fitted steps make of each."""
    table = model.preprocessing if model.preprocessing and model.preprocessing.columns else None
    if hasattr(X, "columns"):
        names = tuple(map(str, X.columns))
    elif not fronts:
        return Players.of(model)
    elif (count := getattr(fronts[0], "n_features_in_", None)) is None:  # as for a list of texts
        names = (str(getattr(X, "name", None) or "text"),)
    else:
        names = tuple(getattr(fronts[0], "feature_names_in_", (f"x{j}" for j in range(count))))
    players = Players.one_each(names)
    for front in fronts:
        players = _through(front, players)
    return _of_width(_through_table(table, players, names) if table else players, model.n_features)


def _through_table(steps: Preprocessing, columns: Players, names: tuple[str, ...]) -> Players:
    """For a table's encoding, which finds its columns among `names`."""
    from maxmargin.model.preprocessing.frames import find_columns  # only tables wait for Polars

    table, places = Players.of_table(steps), {name: place for place, name in enumerate(names)}
    found = np.array([places[name] for name in find_columns(table.names, names, "the data")])
    return Players(columns.names, columns.owners[found][table.owners], table.words)


def _through(step: Any, inputs: Players) -> Players:
    if step is None or step == "passthrough" or _is_elementwise(step):
        return inputs
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            inputs = _through(inner, inputs)
        return inputs
    if isinstance(step, TableEncoder):
        is_first = len(inputs.owners) == len(inputs.names)
        names = inputs.names if is_first else step.feature_names_in_
        return _through_table(steps_learned_by(step), inputs, tuple(names))
    if isinstance(step, CountVectorizer):
        words = step.get_feature_names_out()
        return inputs.of_features(np.zeros(len(words), np.intp))._replace(words=words)
    if isinstance(step, FeatureUnion):
        inner = (each for _, each in step.transformer_list if each != "drop")
        return _joined([_through(each, inputs) for each in inner])
    is_one_column = np.ptp(inputs.owners) == 0
    if getattr(step, "n_features_in_", None) == len(inputs.owners):
        if isinstance(step, ColumnTransformer):
            return _side_by_side(step, inputs)
        if isinstance(step, COLUMN_WISE):
            return inputs.of_features(_sources(step))
        if isinstance(step, ROW_SCALERS) and is_one_column:
            return inputs
    if not is_one_column:
        raise NoClosedFormError(
            f"the step {type(step).__name__} may mix several columns, so their values have no "
            "closed form; explain the last step alone, on the features that the others give it"
        )
    width = 1  # if it is unknown, whatever holds this step knows it
    with suppress(AttributeError):
        width = len(step.get_feature_names_out())
    return _of_width(inputs, width)._replace(words=np.full(width, "", object))


def _is_elementwise(step: Any) -> bool:
    is_function = isinstance(step, preprocessing.FunctionTransformer)
    return is_function and (step.func is None or isinstance(step.func, np.ufunc))


def _sources(step: Any) -> Any:
    """Each output's input, read from the name that the step gives it."""
    nameless = copy(step)
    vars(nameless).pop("feature_names_in_", None)
    names = nameless.get_feature_names_out([f"<{j}>" for j in range(step.n_features_in_)])
    marks = [re.search(r"<(\d+)>", str(name)) for name in names]
    if not all(marks):
        raise NoClosedFormError(f"the step {type(step).__name__} does not name its inputs")
    return np.array([int(mark[1]) for mark in marks if mark], np.intp)


def _side_by_side(transformer: ColumnTransformer, inputs: Players) -> Players:
    if (fitted := getattr(transformer, "feature_names_in_", None)) is not None:
        # It finds a frame's columns by name, in whatever order they now stand.
        places = {name: place for place, name in enumerate(inputs.names)}
        if set(fitted) <= places.keys() and len(inputs.owners) == len(places):
            inputs = inputs.of_features(np.array([places[name] for name in fitted]))
    parts = []
    for name, inner, _ in transformer.transformers_:
        if width := (span := transformer.output_indices_[name]).stop - span.start:
            own = np.array(transformer._transformer_to_input_indices[name])  # noqa: SLF001
            parts.append(_of_width(_through(inner, inputs.of_features(own)), width))
    return _joined(parts)


def _joined(parts: list[Players]) -> Players:
    _, owners, words = zip(*parts, strict=True)
    return Players(parts[0].names, np.concatenate(owners), np.concatenate(words))


def _of_width(features: Players, width: int) -> Players:
    if len(features.owners) == width:
        return features
    if np.ptp(features.owners):
        raise NoClosedFormError("the pipeline's features cannot be traced to their columns")
    return Players(features.names, np.full(width, features.owners[0]), np.full(width, "", object))
