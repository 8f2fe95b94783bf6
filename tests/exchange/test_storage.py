"""save and load, from a fitted estimator to a fitted estimator."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

import maxmargin as mm
from maxmargin.cli.main import main
from tests.data import ROOT
from tests.exchange.programs import blobs, slope, table, theirs, write_rows, write_split
from tests.exchange.test_onnx import run_onnx

pytestmark = pytest.mark.filterwarnings("ignore:The lib.* format cannot hold")
METHODS = ("predict", "decision_function", "predict_proba")
ESTIMATORS = [
    ("SVC", {"probability": True, "random_state": 0, "class_weight": {1: 2.0}}, (3, 1, 2)),
    ("SVC", {"kernel": "linear", "probability": True}, (0, 1)),
    ("SVC", {"kernel": "linear"}, (3, 1, 2)),
    ("SVC", {"C": math.inf, "gamma": 2.0}, (0, 1)),
    ("SVC", {"kernel": "poly", "fit_intercept": False}, (0, 1)),
    ("NuSVC", {}, (3, 1, 2)),
    ("SVR", {}, None),
    ("NuSVR", {"kernel": "linear"}, None),
    ("QuantileSVR", {"quantile": 0.9}, None),
    ("OneClassSVM", {}, (1,)),
    ("LinearSVC", {}, (0, 1)),
    ("LinearSVC", {"loss": "logistic", "penalty": "l1"}, (3, 1, 2)),
    ("LinearSVC", {"multi_class": "crammer_singer"}, (3, 1, 2)),
    ("LinearSVR", {}, None),
    ("SGDSVC", {"random_state": 0}, (3, 1, 2)),
    ("MarginDistributionSVC", {}, (3, 1, 2)),
]


def fitted(name, parameters, labels, form=np.asarray):
    X, y = blobs(labels) if labels else slope()
    return getattr(mm, name)(**parameters).fit(form(X), y), blobs((1, 2, 3), seed=5)[0]


@pytest.mark.parametrize("form", [np.asarray, csr_matrix])
@pytest.mark.parametrize("case", ESTIMATORS)
def test_an_estimator_comes_back_whole(case, form):
    estimator, X = fitted(*case, form)
    mm.save(estimator, "model")
    loaded = mm.load("model")
    assert type(loaded) is type(estimator)
    assert loaded.get_params() == estimator.get_params()
    assert loaded.certificate_ == estimator.certificate_
    for method in METHODS:
        assert hasattr(loaded, method) == hasattr(estimator, method)
        if hasattr(estimator, method):
            np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(estimator, method)(X))


@pytest.mark.parametrize("case", ESTIMATORS)
def test_other_programs_predict_the_same(case):
    estimator, X = fitted(*case)
    expected = estimator.predict(X)
    write_rows("test", X, expected)
    programs = {"libsvm": "svm-predict"}
    if case[0].startswith("Linear"):
        programs["liblinear"] = "liblinear-predict"
    for format, program in programs.items():
        mm.save(estimator, "model", format=format)
        theirs(f"{program} test model found")
        np.testing.assert_allclose(table("found")[1][:, 0], expected, atol=1e-8)
        loaded = mm.load("model")
        np.testing.assert_allclose(loaded.predict(X), expected, atol=1e-8)
        if hasattr(loaded, "predict_proba"):
            np.testing.assert_allclose(loaded.predict_proba(X), estimator.predict_proba(X))

    mm.save(estimator, "model.onnx", format="onnx")
    outputs = run_onnx({"X": X})
    np.testing.assert_allclose(outputs["prediction"], expected, atol=1e-8)
    if hasattr(estimator, "predict_proba"):
        np.testing.assert_allclose(outputs["probabilities"], estimator.predict_proba(X), atol=1e-8)


def test_onnx_breaks_ties_as_the_estimator_does():
    estimator, _ = fitted("SVC", {"kernel": "linear", "break_ties": True}, (0, 1, 2, 3, 4))
    X = 3 * np.random.default_rng(0).normal(size=(2000, 4))
    mm.save(estimator, "model.onnx", format="onnx")
    found = run_onnx({"X": X})["prediction"]
    np.testing.assert_array_equal(found, estimator.predict(X))
    assert (found != estimator.set_params(break_ties=False).predict(X)).any()


def test_text_labels_and_column_names_come_back():
    X, y = blobs(("cat", "dog", "emu"))
    frame = pd.DataFrame(X, columns=list("abcd"))
    estimator = mm.SVC().fit(frame, pd.Series(y))
    mm.save(estimator, "model")
    loaded = mm.load("model")
    np.testing.assert_array_equal(loaded.predict(frame), estimator.predict(frame), strict=True)
    assert loaded.feature_names_in_.tolist() == list("abcd")


@pytest.mark.parametrize("family", ["svm", "liblinear"])
@pytest.mark.parametrize("width", [2, 4, 7])
def test_an_imported_model_takes_any_number_of_columns(family, width):
    write_split((3, 1, 2))
    theirs(f"{family}-train train model")
    X, y = blobs((3, 1, 2), d=width, seed=5)
    write_rows("test", X, y)
    theirs(f"{family}-predict test model expected")
    loaded = mm.load("model")
    assert (loaded.certificate_.status, loaded.certificate_.relative_gap) == ("uncertified", None)
    np.testing.assert_array_equal(loaded.predict(X), table("expected")[1][:, 0])


def test_only_a_fitted_estimator_can_be_saved():
    with pytest.raises(ValueError, match="not fitted"):
        mm.save(mm.SVC(), "model")


@pytest.mark.parametrize("name", ["SVC", "LinearSVC"])
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, bool])
def test_a_class_without_weight_and_narrow_types_survive_every_format(name, dtype):
    X, y = blobs((3, 1, 2))
    X = X.clip(0).astype(dtype)
    estimator = getattr(mm, name)().fit(X, y, sample_weight=(y != 1) * 1.0)
    expected = estimator.predict(X)
    assert set(expected) == {2, 3}
    for format in ("maxmargin", "libsvm"):
        mm.save(estimator, "model", format=format)
        np.testing.assert_array_equal(mm.load("model").predict(X), expected)
    mm.save(estimator, "model.onnx", format="onnx")
    np.testing.assert_array_equal(run_onnx({"X": X.astype(float)})["prediction"], expected)


def test_a_precomputed_kernel_survives_and_a_callable_one_is_refused():
    X, y = blobs((3, 1, 2))
    estimator = mm.SVC(kernel="precomputed").fit(X @ X.T, y)
    for format in ("maxmargin", "libsvm"):
        mm.save(estimator, "model", format=format)
        np.testing.assert_array_equal(mm.load("model").predict(X @ X.T), estimator.predict(X @ X.T))
    with pytest.raises(ValueError, match="callable kernel"):
        mm.save(mm.SVC(kernel=lambda A, B: A @ B.T).fit(X, y), "model")


def test_a_model_of_the_penguins_goes_to_onnx_with_its_preprocessing():
    path = ROOT / "examples" / "penguins.csv"
    assert main(["train", str(path), "--target", "species", "-o", "model"]) == 0
    estimator, frame = mm.load("model"), pd.read_csv(path)
    mm.save(estimator, "model.onnx", format="onnx")
    inputs = {
        name: cells.to_numpy(float)[:, None]
        if cells.dtype.kind in "if"
        else cells.fillna("").to_numpy(object)[:, None]
        for name, cells in frame.drop(columns="species").items()
    }
    found = run_onnx(inputs)["prediction"]
    assert found.tolist() == estimator.predict(frame).tolist()
    assert (found == frame["species"]).mean() > 0.97
