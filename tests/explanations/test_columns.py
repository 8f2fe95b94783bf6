"""Values belong to the user's own columns, whatever features are made of them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing as steps
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union

import maxmargin as mm
from tests.data import noisy
from tests.explanations.subsets import by_all_subsets, scorer

pytestmark = pytest.mark.filterwarnings(
    "ignore::maxmargin.estimators.core.table_warnings.TableWarning"
)
FILLERS = ["plot", "actor", "scene", "music", "ending", "camera"]


def reviews(n=80):
    random = np.random.default_rng(0)
    y = random.random(n) < 0.5
    frame = pd.DataFrame(
        {
            "id": np.arange(n),
            "age": np.where(random.random(n) < 0.1, np.nan, random.normal(40, 9, n) + 5 * y),
            "town": random.choice(["Oslo", "Rome", "<1>"], n),
            "seen": (
                pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, n), "D")
            ).astype(str),
            "review": [
                " ".join([*random.choice(FILLERS, 3), "great" if own else "dull"]) for own in y
            ],
        }
    )
    return frame, pd.Series(np.where(y, "good", "bad"), name="verdict")


def check(model, X):
    found = mm.explain(model, X[:3], X[3:7])
    assert_allclose(found.values, by_all_subsets(scorer(model), X[:3], X[3:7]), rtol=0, atol=1e-11)
    assert np.abs(found.values).max() > 1e-3
    return found


def encoded(estimator):
    return make_pipeline(mm.TableEncoder(text="review", date="seen"), estimator)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian", "poly"])
def test_a_category_a_date_and_a_text_are_one_column_each(kernel, tmp_path):
    X, y = reviews()
    model = encoded(mm.SVC(kernel=kernel)).fit(X, y)
    found = check(model, X)
    assert found.feature_names == ["id", "age", "town", "seen", "review"]
    assert found.output_names == ["good vs bad"]
    assert not found.values[:, 0].any()

    mm.save(model, tmp_path / "model")
    turned = pl.DataFrame({name.upper(): X[name].tolist() for name in X.columns[::-1]})
    for own in model, mm.load(tmp_path / "model"):
        again = mm.explain(own, turned[:3], X[3:7])
        assert_allclose(again.values[:, ::-1], found.values, rtol=0, atol=1e-12)


def test_scikit_learns_steps():
    X, y = reviews()
    numbers = make_pipeline(SimpleImputer(add_indicator=True), steps.FunctionTransformer(np.log1p))
    columns = make_column_transformer(
        (make_pipeline(TfidfVectorizer(), TruncatedSVD(2, random_state=0)), "review"),
        (steps.OneHotEncoder(drop="first"), ["town"]),
        (numbers, ["age", "id"]),
        (make_union(steps.SplineTransformer(), steps.KBinsDiscretizer(3, strategy="uniform")), [0]),
        sparse_threshold=0,
    )
    model = make_pipeline(columns, steps.StandardScaler(), SelectKBest(k=12), mm.SVC())
    search = GridSearchCV(model, {"svc__C": [1, 2]}, cv=2).fit(X, y)
    found = check(search, X)
    turned = mm.explain(search, X[X.columns[::-1]][:3], X[3:7])
    assert_allclose(turned.values[:, ::-1], found.values, rtol=0, atol=1e-12)


def picked(step, columns, **settings):
    return make_column_transformer((step, columns), **settings)


def turned(**settings):
    scaled = picked(steps.StandardScaler(), ["c"], remainder="passthrough", **settings)
    return scaled.set_output(transform="pandas")


@pytest.mark.parametrize(
    "front",
    [
        [turned(verbose_feature_names_out=False), picked(steps.StandardScaler(), ["a", "b", "c"])],
        [turned(verbose_feature_names_out=False), mm.TableEncoder()],
        [turned(), mm.TableEncoder()],
        [picked(mm.TableEncoder(), ["c", "a", "b"])],
        [picked(turned(), ["b", "a", "c"])],
        ["passthrough", picked(steps.StandardScaler(), ["b", "a"])],
    ],
)
def test_columns_that_change_places_between_steps(front):
    X, y = noisy(60, 3)
    X = pd.DataFrame(X, columns=list("abc"))
    model = make_pipeline(*front, mm.SVC()).fit(X, y)
    check(model, X)
    check(model, X.assign(id=1.0)[["id", "c", "b", "a"]])


def test_columns_of_other_containers():
    X, y = noisy(60, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    check(
        make_pipeline(picked("passthrough", ["c", "a"]), mm.SVC()).fit(frame, y), frame[["a", "c"]]
    )
    assert check(make_pipeline(None, mm.SVC()).fit(X, y), X).feature_names == ["x0", "x1", "x2"]
    with pytest.raises(ValueError, match="PCA may mix"):
        mm.explain(make_pipeline("passthrough", PCA(2), mm.SVC()).fit(X, y), X.tolist())
    records, arrow = frame.to_dict("records"), pyarrow.table(frame)
    with pytest.raises(ValueError, match="dictionaries"):
        mm.explain(make_pipeline(DictVectorizer(), mm.SVC()).fit(records, y), records)
    assert mm.explain(mm.SVC().fit(arrow, y), arrow).feature_names == ["a", "b", "c"]


def test_steps_on_an_array_and_inside_a_search():
    X, y = noisy(60, 4)
    model = make_pipeline(
        steps.MinMaxScaler(), "passthrough", SelectKBest(k=3), mm.SVC(kernel="chi2")
    )
    assert check(model.fit(X, y), X).feature_names == ["x0", "x1", "x2", "x3"]
    check(mm.SVCCV(Cs=[1, 2], gammas=[0.1], cv=2, preprocessing=steps.RobustScaler()).fit(X, y), X)


@pytest.mark.parametrize("step", [PCA(2), steps.Normalizer(), steps.FunctionTransformer(np.sort)])
def test_a_step_that_mixes_columns_is_named(step):
    X, y = noisy(30, 3)
    with pytest.raises(ValueError, match=f"step {type(step).__name__} may mix"):
        mm.explain(make_pipeline(step, mm.SVC()).fit(X, y), X)


def test_the_words_that_weigh_most():
    X, y = reviews()
    model = encoded(mm.LinearSVC()).fit(X, y)
    found = pickle.loads(pickle.dumps(mm.explain(model, X)))
    weights = dict(zip(model[0].get_feature_names_out(), model[-1].coef_[0], strict=True))
    assert dict(found.top_words(count=2)) == {
        word: weights[f"review:{word}"] for word in ("great", "dull")
    }

    features, place = model[0].transform(X).toarray(), list(weights).index("review:great")
    row = y.tolist().index("good")
    value = weights["review:great"] * (features[row, place] - features[:, place].mean())
    assert found.top_words(row)[0] == ("great", pytest.approx(value))
    assert {word for word, _ in found.top_words(row)} == set(X.review[row].split())
    with pytest.raises(ValueError, match="Only a linear model"):
        mm.explain(encoded(mm.SVC()).fit(X, y), X[:2]).top_words()


def test_a_list_of_texts_with_several_classes():
    texts = [f"{FILLERS[k % 5]} {word}" for k, word in enumerate(["cat", "dog", "eel"] * 10)]
    model = make_pipeline(CountVectorizer(), TfidfTransformer(), mm.SVC(kernel="linear"))
    found = mm.explain(model.fit(texts, list("CDE") * 10), texts)
    assert (found.feature_names, found.output_names) == (["text"], ["C vs D", "C vs E", "D vs E"])
    words = dict(found.top_words(output="C vs E", count=2))
    assert words["cat"] > 0 > words["eel"]
    assert found.to_shap().data[1, 0] == texts[1]
    with pytest.raises(ValueError, match="output must be one of 'C vs D'"):
        found.top_words()


def test_the_background_is_sensible_and_stated():
    X, y = noisy(200, 3)
    kernel, linear = mm.SVC().fit(X, y), mm.LinearSVC().fit(X, y)
    found = mm.explain(kernel, X)
    assert found.background == "a random 50 of the 200 rows of X"
    assert found.background in str(found)
    assert_array_equal(found.values, mm.explain(kernel, X).values)
    assert_array_equal(found.importances, np.abs(found.values).mean(axis=0))
    assert mm.explain(kernel, X[:8], 7).background == "a random 7 of the 8 rows of X"
    assert mm.explain(kernel, X[:1], X).base_values == pytest.approx(
        kernel.decision_function(X).mean()
    )
    assert mm.explain(linear, X).base_values == pytest.approx(linear.decision_function(X).mean())

    lone = mm.explain(kernel, X[:1])
    assert "support vectors" in lone.background
    assert lone.values.all()
    with pytest.raises(ValueError, match=r"only 1 row; give some.*`background`"):
        mm.explain(linear, X[:1])


def test_mistakes_are_named(monkeypatch):
    X, y = noisy(30, 3)
    model = mm.SVC().fit(X, y)
    with pytest.raises(ValueError, match="In the background: X has 2 features"):
        mm.explain(model, X, X[:, :2])
    with pytest.raises(ValueError, match="background must be"):
        mm.explain(model, X, 0)
    with pytest.raises(NotFittedError):
        mm.explain(mm.SVC(), X)
    with pytest.raises(TypeError, match=r"got TransformedTargetRegressor\. Explain .* regressor_"):
        mm.explain(TransformedTargetRegressor(mm.SVR()).fit(X, X[:, 0]), X)
    monkeypatch.setattr("maxmargin.api.explain.usable_memory", lambda: 1000)
    with pytest.raises(ValueError, match="at most 16 rows at once"):
        mm.explain(model, X)


def test_the_bar_reaches_the_end(capsys):
    X, y = noisy(70, 3)
    mm.explain(mm.SVC().fit(X, y), X, verbose=True)
    assert "70/70" in capsys.readouterr().err


def test_pictures_ours_and_shaps():
    import shap

    X, y = reviews()
    model = encoded(mm.SVC()).fit(X.rename(columns={"age": "$age^$"}), y)
    found = mm.explain(model, X.rename(columns={"age": "$age^$"})[:20])
    bars = mm.plot.importances(found, top=3).patches
    assert_allclose([bar.get_width() for bar in bars], np.sort(found.importances)[:0:-1][:3])

    ax = mm.plot.contributions(found, 2, top=3)
    ax.figure.canvas.draw()
    first, *_, last = ax.patches
    assert first.get_x() == found.base_values[2]
    assert last.get_x() + last.get_width() == pytest.approx(
        found.base_values[2] + found.values[2].sum()
    )
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels[0].startswith(f"review = {X.review[2][:8]}")
    assert labels[-1] == "1 other column"
    with pytest.raises(IndexError, match="among the 20 rows"):
        mm.plot.contributions(found, 20)

    theirs = mm.explain(encoded(mm.SVC()).fit(X, y), X[:20]).to_shap()
    assert theirs[2, "town"].data == X.town[2]
    for draw, what in (
        (shap.plots.waterfall, theirs[2]),
        (shap.plots.beeswarm, theirs),
        (shap.plots.bar, theirs),
    ):
        assert "review" in " ".join(
            label.get_text() for label in draw(what, show=False).get_yticklabels()
        )
