import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import cogdiag as cd

Q = cd.random_q(9, 3)
N = 60_000
GRADED = pd.DataFrame({"A1": [1, 2, 0, 2], "A2": [0, 0, 1, 1]}, list("abcd"))


def logistic(outcome, covariates):
    design = np.column_stack([np.ones(len(outcome)), covariates])
    effects = np.zeros(design.shape[1])
    for _ in range(8):
        fitted = expit(design @ effects)
        information = (design.T * fitted * (1 - fitted)) @ design
        effects += np.linalg.solve(information, design.T @ (outcome - fitted))
    return effects


def paths(data, occasions):
    return data.profiles.to_numpy().reshape(-1, occasions, data.profiles.shape[1])


def test_slopes_are_those_of_a_regression_of_the_true_attributes():
    on_mastery = {"A1": 1.2, "A2": 0, "A3": -0.5}
    covariate, treatment = {"mastery": on_mastery, "gain": 0.6}, {"mastery": 0.4, "gain": 1}
    persons = {"covariate": covariate, "treatment": treatment, "change_correlation": 0.6}
    data = cd.simulate(Q, N, occasions=2, gain=0.25, correlation=0.7, **persons)
    states, x = paths(data, 2), data.responses[["covariate", "treatment"]].to_numpy()[::2]
    assert x[:, 1].mean() == 0.5 and x[:, 0].std() == pytest.approx(1, abs=0.01)
    for k, name in enumerate(Q.columns):
        before, after = states[..., k].T
        assert logistic(before, x) == pytest.approx([0, on_mastery[name], 0.4], abs=0.06)
        lacking = before == 0
        assert logistic(after[lacking], x[lacking]) == pytest.approx([-1.1, 0.6, 1], abs=0.08)
        growth, true = after - before, data.true_effects.loc[name]
        assert growth.mean() == pytest.approx(true["growth"], abs=0.007)
        difference = growth[1::2].mean() - growth[::2].mean()
        assert difference == pytest.approx(true["growth_difference"], abs=0.014)
        assert true["covariate_on_mastery"] == on_mastery[name]


@pytest.mark.parametrize("together", [0, 0.5])
def test_rates_hold_in_every_interval_and_changes_correlate_as_stated(together):
    gain = {"A1": 0.5, "A2": 0.5, "A3": 0.1}
    data = cd.simulate(Q, N, occasions=3, gain=gain, loss=0.2, change_correlation=together)
    states = paths(data, 3)
    for before, after in ((states[:, 0], states[:, 1]), (states[:, 1], states[:, 2])):
        gained = np.ma.array(after, mask=before).mean(axis=0)
        assert list(gained) == pytest.approx(list(gain.values()), abs=0.012)
        assert after[before == 1].mean() == pytest.approx(0.8, abs=0.006)
        both = after[~before[:, :2].any(axis=1), :2].all(axis=1).mean()
        assert both == pytest.approx(0.25 + np.arcsin(together) / (2 * np.pi), abs=0.015)


@pytest.mark.parametrize(("q", "hierarchy"), [(Q, [("A3", "A1")]), (GRADED, None)])
def test_hierarchies_and_levels_hold_at_every_occasion(q, hierarchy):
    data = cd.simulate(q, N, occasions=3, hierarchy=hierarchy, covariate={"mastery": 0.8})
    classes = data.calibration.model.classes
    assert classes.permits(data.profiles.to_numpy()).all()
    has = classes.reaching(data.profiles.to_numpy()).reshape(N, 3, -1)
    growth = (has[:, 2] - has[:, 0]).mean(axis=0)
    assert growth == pytest.approx(data.true_effects["growth"].to_numpy(), abs=0.008)
    slopes = [logistic(each, data.responses["covariate"][::3])[1] for each in has[:, 0].T]
    assert slopes == pytest.approx([0.8] * len(slopes), abs=0.04)


def test_fit_takes_the_columns_as_they_are():
    data = cd.simulate(Q, 3000, "dina", guess=0.1, slip=0.1, occasions=2, treatment={"gain": 1})
    reading = {"id": "id", "occasion": "occasion", "covariates": ["treatment"]}
    fit = cd.fit(data.responses, Q, "dina", plug_in=True, starts=1, **reading)
    assert fit.classify().eq(data.profiles).to_numpy().mean() > 0.9
    slopes = fit.regression.query("outcome == 'gain' and term == 'treatment'")
    assert (abs(slopes["estimate"] - 1) < 3 * slopes["se"]).all()


def test_order_and_a_single_occasion_change_nothing():
    values = {"occasions": 2, "gain": (0.1, 0.6), "covariate": {"mastery": (0, 1)}}
    first, second = (cd.simulate(q, 50, **values) for q in (Q, Q.iloc[::-1, ::-1]))
    pd.testing.assert_frame_equal(first.responses, second.responses, check_like=True)
    assert cd.simulate(Q, 50, occasions=1).responses.equals(cd.simulate(Q, 50).responses)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"gain": 0.2}, "needs a repeated test"),
        ({"treatment": {"gain": 1}}, "needs a repeated test"),
        ({"occasions": 0}, "whole number"),
        ({"occasions": 10**9}, "limit"),
        ({"occasions": 2, "loss": 2}, "from 0 to 1"),
        ({"occasions": 2, "change_correlation": -0.2}, "from 0 to 1"),
        ({"occasions": 2, "change_correlation": 0.5, "hierarchy": [("A1", "A2")]}, "hierarchy"),
        ({"covariate": 1}, "must map mastery, gain"),
        ({"covariate": {"mastry": 1}}, "Did you mean 'mastery'"),
        (
            {"covariate": {"mastery": {"A1": -3, "A2": 3, "A3": 0}}, "hierarchy": [("A1", "A2")]},
            "No population",
        ),
    ],
)
def test_mistakes_are_named(keywords, message):
    with pytest.raises(cd.CogdiagError, match=message):
        cd.simulate(Q, 10, **keywords)
