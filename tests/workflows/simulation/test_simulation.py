import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import expit, ndtri
from scipy.stats import multivariate_normal, norm

import cogdiag as cd
from cogdiag.data import as_qmatrix
from cogdiag.models.items import ITEM_MODELS
from cogdiag.models.values import are_monotone
from cogdiag.workflows.simulation.qmatrices import with_errors

Q = cd.random_q(12, 3, seed=1)
EFFECTS = {"intercept": -1.1, "main": 1.3, "e": 3, "interaction": 0.24}


@pytest.mark.parametrize("between", ["random", "even"])
@pytest.mark.parametrize("model", [*ITEM_MODELS, "lcdm:2"])
def test_items_are_monotone_and_of_their_model(model, between):
    truth = cd.simulate(
        Q, 1, model, guess=(0.05, 0.4), slip=(0.03, 0.4), between=between
    ).calibration
    assert are_monotone(truth.model, truth.probabilities)
    # This refuses probabilities that the model cannot give.
    cd.Calibration.from_probabilities(Q, truth.item_probabilities, truth.class_proportions, model)
    if not truth.model.item_models[0].shared:
        ends = truth.guess_slip
        assert ends["guess"].between(0.05, 0.4).all() and ends["slip"].between(0.03, 0.4).all()
        assert ends["guess"].nunique() == 12


def test_effects_come_back_as_logit_coefficients():
    truth = cd.simulate(Q, 1, ["crum", "dina", "dino", "lcdm"], effects=EFFECTS).calibration
    table = truth.coefficients("logit")
    assert set(table["kind"]) == set(EFFECTS)
    np.testing.assert_allclose(table["estimate"], table["kind"].map(EFFECTS))


def test_responses_follow_the_true_values():
    guess = {item: 0.05 + 0.02 * at for at, item in enumerate(Q.index)}
    data = cd.simulate(Q, 40_000, "dina", guess=guess, slip=0.1, base_rate=0.6, missing=0.2)
    able = data.profiles.to_numpy() @ Q.T.to_numpy() == Q.sum(axis=1).to_numpy()
    np.testing.assert_allclose(data.responses.where(~able).mean(), list(guess.values()), atol=0.015)
    np.testing.assert_allclose(data.responses.where(able).mean(), 0.9, atol=0.015)
    np.testing.assert_allclose(data.responses.isna().mean(), 0.2, atol=0.01)
    np.testing.assert_allclose(data.profiles.mean(), 0.6, atol=0.01)


@pytest.mark.parametrize(
    "correlation", [0, 0.7, 0.99, -0.3, [[1, 0.2, 0.5], [0.2, 1, -0.1], [0.5, -0.1, 1]]]
)
def test_class_proportions_are_normal_orthants(correlation):
    rates = {"A1": 0.25, "A2": 0.5, "A3": 0.6}
    truth = cd.simulate(Q, 1, base_rate=rates, correlation=correlation).calibration
    matrix = np.where(np.eye(3), 1, correlation)
    for profile, share in truth.class_proportions.items():
        signs = np.array([1 if digit == "1" else -1 for digit in profile])
        normal = multivariate_normal(cov=matrix * np.outer(signs, signs), seed=0)
        assert share == pytest.approx(normal.cdf(signs * ndtri(list(rates.values()))), abs=2e-4)


def test_higher_order_proportions_integrate_the_trait():
    truth = cd.simulate(Q, 1, higher_order={"slope": 1.5, "intercept": -0.5}).calibration
    exact, _ = quad(lambda trait: norm.pdf(trait) * expit(1.5 * trait - 0.5) ** 3, -9, 9)
    assert truth.class_proportions["111"] == pytest.approx(exact)


def test_given_proportions_hierarchies_levels_and_steps():
    data = cd.simulate(Q, 300, class_proportions={"000": 0.5, "101": 0.5})
    assert set(map(tuple, data.profiles.to_numpy())) == {(0, 0, 0), (1, 0, 1)}
    profiles = cd.simulate(Q, 300, hierarchy=[("A2", "A1")]).profiles
    assert (profiles["A2"] >= profiles["A1"]).all()
    levels = cd.simulate([[1], [2], [2]], 1).calibration.class_proportions
    np.testing.assert_allclose(levels, 1 / 3)
    assert set(cd.simulate(as_qmatrix(Q, graded=2), 300).responses["item1"]) == {0, 1, 2}


def test_order_of_items_and_attributes_changes_nothing():
    values = {"guess": (0.1, 0.3), "base_rate": (0.3, 0.7), "missing": 0.1}
    first, second = (cd.simulate(q, 50, **values) for q in (Q, Q.iloc[::-1, ::-1]))
    pd.testing.assert_frame_equal(first.responses, second.responses, check_like=True)
    pd.testing.assert_frame_equal(first.profiles, second.profiles, check_like=True)


@given(st.integers(1, 6), st.integers(0, 10), st.integers(1, 3), st.integers(0, 99))
def test_random_q_is_identifiable(attributes, spare, most, seed):
    items = 2 * attributes - (-attributes // most) + spare
    q = cd.random_q(items, attributes, most_per_item=most, seed=seed)
    assert q.shape == (items, attributes)
    assert q.sum(axis=1).between(1, most).all()
    assert (q.sum() >= 3).all() and (q[q.sum(axis=1) == 1].sum() >= 2).all()


@given(st.integers(0, 99))
def test_errors_in_q_flip_the_stated_share(seed):
    flawed = with_errors(as_qmatrix(Q), 0.25, np.random.default_rng(seed))
    assert (flawed.entries != Q.to_numpy()).sum() == 9


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"guess": 0.5, "slip": 0.8}, "guess \\+ slip"),
        ({"guess": (0.3, 0.1)}, "range"),
        ({"guess": float("nan")}, "guess must be"),
        ({"guess": {"item1": 0.1}}, "no value for 'item10'"),
        ({"guess": 0.1, "effects": EFFECTS}, "not both"),
        ({"effects": {"intercept": 0}}, "needs 'main'"),
        ({"effects": {"intercpt": 0}}, "Did you mean 'intercept'"),
        ({"effects": EFFECTS, "model": "acdm"}, "logit scale"),
        ({"correlation": -0.9}, "positive definite"),
        ({"missing": 1}, "share"),
        ({"n": 0}, "whole number"),
        ({"n": 10**10}, "past the limit"),
    ],
)
def test_mistakes_are_named(keywords, message):
    with pytest.raises(cd.CogdiagError, match=message):
        cd.simulate(Q, **({"n": 10} | keywords))
