"""What is called a guarantee, what it pays for, and what its line says."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import binom, entropy, norm
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler

import maxmargin as mm
from benchmarks import guarantees as simulation
from benchmarks.guarantees import noise, signal
from maxmargin.analysis import formulas

THEOREMS = "vc", "rademacher", "pac_bayes"


def analysed(model, X, y, **settings):
    return mm.analyze(model.fit(X, y), X, y, **settings).bounds


def drawn(source, n, d, **settings):
    return source(np.random.default_rng(0), n, d, **settings)


@pytest.mark.parametrize("scenario", simulation.SCENARIOS)
def test_no_printed_guarantee_is_false(scenario):
    """One draw of each. A line that is wrongly called a guarantee fails on nearly every draw."""
    printed, telling, false = simulation.simulate(scenario, 1)
    assert not +false
    assert bool(printed) != (scenario == "noise, own step")
    if scenario.startswith("signal") and simulation.SCENARIOS[scenario][1] > 1000:
        assert telling["best"]


def test_the_simulation_catches_a_bound_that_ignores_the_pipeline(monkeypatch):
    monkeypatch.setattr("maxmargin.api.classified.steps_of", lambda front: ())
    assert simulation.simulate("noise, LDA", 1)[2]["vc"]
    assert simulation.simulate("noise, small LDA", 1)[2]["leave_one_out"]


def direct_pac_bayes(cosines, log_confidence):
    n, best = len(cosines), 2.0
    for mu in np.geomspace(1, 100, 60):
        q = norm.sf(mu * cosines).mean()
        room = (mu**2 / 2 + math.log(2 * n**0.5) + log_confidence) / n

        def excess(p, q=q, room=room):
            return entropy([q, 1 - q], [p, 1 - p]) - room

        best = min(best, 2 * brentq(excess, q, 1 - 1e-15))
    return best


def test_the_pac_bayes_bound_is_that_of_a_direct_search_with_gamma_paid_for():
    X, y = drawn(signal, 3000, 2)
    model = mm.SVC().fit(X, y)
    analysis, offset = mm.analyze(model, X, y), model.intercept_[0]

    def direct(bits):
        """The least over the constant feature, which the product chooses more roughly."""
        lengths = [math.hypot(analysis.norm, offset / s) * math.hypot(1, s) for s in (1 / 8, 1 / 4)]
        cosines = analysis.functional_margins / min(lengths)
        return direct_pac_bayes(cosines, math.log(20) + bits * math.log(2))

    assert direct(64) < analysis.bounds["pac_bayes"].value < direct(80)
    assert analysis.bounds["best"].kind == "guarantee"
    assert analysis.bounds["best"].value < 2 / 3 * analysis.bounds["rademacher"].value


def test_the_inverse_of_kl_errs_upward_and_by_little():
    q, room = (a.ravel() for a in np.meshgrid([0, 1e-9, 0.01, 0.3, 0.9], np.geomspace(1e-6, 1, 7)))
    p = formulas.kl_inverse(q, room)
    reached = entropy([q, 1 - q], [p, 1 - p])
    assert (reached >= room * (1 - 1e-8)).all()
    assert reached == pytest.approx(room, rel=1e-3)


@pytest.mark.parametrize("n", [1, 2, 7, 8, 500])
def test_maurers_constant_holds_for_any_number_of_rows(n):
    """The mean of exp(n kl), which is the same for every true error."""
    errors = np.arange(n + 1)
    assert binom.pmf(errors, n, errors / n).sum() <= 2 * math.sqrt(n)


def test_the_best_bound_shares_delta_among_those_it_chooses_from():
    X, y = drawn(signal, 2000, 2)
    found, split = (analysed(mm.LinearSVC(), X, y, delta=delta) for delta in (0.06, 0.02))
    assert found["best"].value == pytest.approx(min(split[key].value for key in THEOREMS))
    assert found["best"].value > min(found[key].value for key in THEOREMS)


def test_a_linear_model_behind_lda_is_charged_for_the_columns_before_it():
    X, y = drawn(noise, 300, 280)
    found = analysed(make_pipeline(LinearDiscriminantAnalysis(), mm.SVC(kernel="linear")), X, y)
    assert all(bound.vacuous for bound in found.values() if bound.kind == "guarantee")
    assert "does not change LinearDiscriminantAnalysis" in str(found["leave_one_out"])
    assert all("; assumes " in str(bound) for bound in found.values())


@pytest.mark.parametrize(
    ("step", "numbers"),
    [
        (StandardScaler(), 3),
        (SimpleImputer(), 3),
        (SelectKBest(k=2), 0),
        (make_column_transformer((StandardScaler(), [0, 1])), 4),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_known_step_is_paid_for(step, numbers):
    """At least as much as dividing delta by 2⁶⁴ for each number that it learns."""
    X, y = drawn(signal, 1500, 3)
    found = analysed(make_pipeline(step, mm.SVC()), X, y)
    bare = analysed(mm.SVC(), step.transform(X), y, delta=0.05 / 2 ** (64 * numbers))
    assert found["pac_bayes"].kind == "guarantee"
    assert bare["pac_bayes"].value < found["pac_bayes"].value < 1


def test_what_cannot_be_paid_for_is_named_on_the_line():
    X, y = drawn(signal, 60, 2)
    for model, named in [
        (make_pipeline(QuantileTransformer(n_quantiles=9), mm.SVC()), "QuantileTransformer"),
        (mm.SVC(kernel=lambda A, B: A @ B.T), "the supplied kernel"),
    ]:
        found = analysed(model, X, y)
        assert "guarantee" not in {bound.kind for bound in found.values()}
        assert named in str(found["best"])


@pytest.mark.parametrize(
    ("model", "moving"),
    [
        (mm.SVC(), "gamma"),
        (mm.SVC(gamma=1, class_weight="balanced"), "the class weights"),
        (GridSearchCV(mm.SVC(), {"gamma": [0.1, 1]}, cv=2), "the search's choice"),
        (mm.LinearSVCCV(Cs=[1], cv=2), "the search's choice"),
        (make_pipeline(StandardScaler(), mm.LinearSVC()), "StandardScaler"),
    ],
    ids=["scale", "balanced", "grid", "own search", "scaler"],
)
def test_leave_one_out_names_what_a_refit_would_learn_again(model, moving):
    for classes in (2, 3):
        bound = analysed(model, *drawn(signal, 60, 2, classes=classes))["leave_one_out"]
        assert bound.kind == "conditional"
        assert str(bound).endswith(f"does not change {moving})")


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (mm.LinearSVC(), "guarantee"),
        (mm.LinearSVCCV(Cs=[0.1, 1], cv=2), "conditional"),
        (make_pipeline(GridSearchCV(mm.LinearSVC(), {"C": [0.1, 1]}, cv=2)), "conditional"),
    ],
    ids=["no search", "own search", "grid in a pipeline"],
)
@pytest.mark.filterwarnings("ignore:The best C")
def test_a_saved_model_remembers_its_search(model, kind, tmp_path):
    X, y = drawn(signal, 60, 2)
    mm.save(model.fit(X, y), tmp_path / "model")
    bound = mm.analyze(mm.load(tmp_path / "model"), X, y).bounds["leave_one_out"]
    assert bound.kind == kind
    assert str(bound) == str(mm.analyze(model, X, y).bounds["leave_one_out"])


def test_the_path_has_the_analysis_bound():
    X, y = drawn(signal, 900, 2, classes=3)
    path = mm.regularization_path(mm.LinearSVC(), X, y, Cs=[1.0], cv=None)
    assert path.bounds[0] == pytest.approx(analysed(mm.LinearSVC(), X, y)["best"].value, rel=1e-3)
    assert (path.least_bound.value, path.least_bound.kind) == (path.bounds[0], "guarantee")
