"""Covariates in one step."""

from functools import cache

import numpy as np
import pytest
import statsmodels.api as sm
from persons import READ, Q, repeated_test

import cogdiag as cd
from cogdiag.errors import InputError, UnavailableError
from cogdiag.estimation.convergence import Mixing
from cogdiag.estimation.sampler import Effort

TABLE, PROFILES = repeated_test(1000, slopes=(1, 0.6), loss=0.2, together=0.3)
TABLE["x"] = 50 + 10 * TABLE["x"]
ONCE = TABLE[TABLE["time"] == 1].drop(columns="time")
QUICK = {"model": "dina", "starts": 1}


@cache
def once():
    return cd.fit(ONCE, Q, covariates="x + arm", **QUICK)


def logistic(outcome, x, **options):
    return sm.GLM(outcome, sm.add_constant(x), sm.families.Binomial()).fit(**options)


@pytest.mark.parametrize("clusters", [None, "school"])
def test_with_faultless_items_it_is_the_logistic_regression_of_the_true_attributes(clusters):
    table, profiles = repeated_test(1000, slopes=(1, 0.6), loss=0.2, noise=0.002)
    table = table.assign(x=3 + 2 * table["x"], school=table["id"] // 10)
    fit = cd.fit(table, Q, covariates=["x"], clusters=clusters, **READ, **QUICK)
    (first, second), about = profiles[:, :, 0].T, table.iloc[::2]
    cases = {
        "mastery": (first, first >= 0),
        "gain": (second, first == 0),
        "loss": (1 - second, first == 1),
    }
    for outcome, (values, rows) in cases.items():
        robust = {"cov_type": "cluster", "cov_kwds": {"groups": about["school"][rows]}}
        expected = logistic(values[rows], about["x"][rows], **(robust if clusters else {}))
        found = fit.regression.query(f"outcome == '{outcome}' and attribute == 'A1'")
        assert list(found["term"]) == ["intercept", "x"]
        assert list(found["estimate"]) == pytest.approx(list(expected.params), abs=0.02)
        # The outer product of the gradients is not the Hessian, and has more parameters.
        assert list(found["se"]) == pytest.approx(list(expected.bse), rel=0.15)


def test_slopes_are_not_attenuated_as_those_of_the_classifications_are():
    slopes, assigned = once().regression.query("term == 'x'"), once().plug_in.classify()
    truth = [logistic(each, ONCE["x"]).params["x"] for each in PROFILES[:, 0].T]
    naive = [logistic(assigned[name].to_numpy(), ONCE["x"]).params["x"] for name in Q]
    assert slopes["estimate"].mean() == pytest.approx(np.mean(truth), abs=0.005)
    assert np.mean(naive) < np.mean(truth) - 0.005
    assert list(slopes["odds_ratio"]) == pytest.approx(list(np.exp(slopes["estimate"])))


def test_equal_answers_get_equal_results_unless_covariates_are_asked_for():
    patterns = ONCE[Q.index].astype(str).sum(axis=1).to_numpy()
    for fit in (once(), once().plug_in):
        assert fit.mastery.groupby(patterns).std().max(axis=None) < 1e-12
    assert once().plug_in.mastery_with_covariates.groupby(patterns).std().max(axis=None) > 0.1
    np.testing.assert_allclose(once().calibration.evaluate(ONCE[Q.index]).mastery, once().mastery)
    plain = cd.fit(ONCE, Q, **QUICK)
    np.testing.assert_allclose(plain.mastery, once().mastery, atol=0.05)
    test = cd.lr_test(plain, once())
    assert (test.df, test.p < 1e-10) == (6, True)


def test_whole_weights_are_repeated_rows():
    weights = 1 + ONCE["id"] % 3
    weighted = cd.fit(ONCE, Q, covariates=["x"], weights=weights, **QUICK).regression
    repeated = ONCE.loc[ONCE.index.repeat(weights)].drop(columns="id").reset_index(drop=True)
    expected = cd.fit(repeated, Q, covariates=["x"], **QUICK).regression
    assert list(weighted["estimate"]) == pytest.approx(list(expected["estimate"]), rel=1e-3)
    assert (weighted["se"] > 1.3 * expected["se"]).all()


def test_posterior_means_agree_with_the_maximum_in_a_large_sample(monkeypatch):
    for name in ("solution", "bayes"):
        effort = Effort(1, 400, 400, 1, 0, 1e11, most_sweeps=400)
        monkeypatch.setattr(f"cogdiag.estimation.{name}.FOR_EVERYTHING", effort)
    monkeypatch.setattr("cogdiag.estimation.bayes.mixing_of", lambda _: Mixing(1, 400))
    options = {"covariates": ["x"]} | READ | QUICK
    maximum, drawn = (cd.fit(TABLE, Q, estimator=e, **options).regression for e in ("ml", "bayes"))
    assert ((drawn["estimate"] - maximum["estimate"]).abs() < 0.6 * maximum["se"]).all()
    assert (drawn["se"] / maximum["se"]).mean() == pytest.approx(1, abs=0.12)


def test_groups_get_intercepts_and_are_refused_as_covariates():
    table = cd.fit(TABLE, Q, covariates=["x"], groups="arm", **READ, **QUICK).regression
    terms = table.query("attribute == 'A1' and outcome == 'gain'")["term"]
    assert list(terms) == ["intercept [control, 2]", "intercept [taught, 2]", "x"]
    with pytest.raises(InputError, match=r"covariate same.* says nothing that the groups"):
        cd.fit(ONCE.assign(same=ONCE["arm"]), Q, covariates=["x", "same"], groups="arm")


def test_an_effect_that_nobody_bears_on_has_no_error():
    table, _ = repeated_test(400, loss=0, noise=0.01)
    found = cd.fit(table, Q, covariates=["x"], **READ, **QUICK).regression
    assert list(found.groupby("outcome", sort=False)["p"].count()) == [6, 6, 0]


def test_it_needs_covariates():
    with pytest.raises(UnavailableError, match="needs a fit with covariates="):
        cd.fit(ONCE[Q.index], Q, **QUICK).regression  # noqa: B018


def test_under_a_hierarchy_gains_are_among_all_who_lacked_the_attribute():
    """The covariate acts on A1 alone, and A2 follows wherever it can."""
    table, profiles = repeated_test(2000, slopes=(0, 1.5), loss=0.2, gain=0.5)
    rng = np.random.default_rng(0)
    profiles[:, :, 1] = profiles[:, :, 0] * (rng.random((2000, 2)) < [0.3, 0.8])
    able = profiles.reshape(-1, 3) @ Q.to_numpy().T == Q.sum(axis=1).to_numpy()
    table[Q.index] = (able ^ (rng.random(able.shape) < 0.05)).astype(int)
    fit = cd.fit(table, Q, covariates=["x"], hierarchy=[("A1", "A2")], **READ, **QUICK)
    lacked = profiles[:, 0, 1] == 0
    expected = logistic(profiles[lacked, 1, 1], table["x"].iloc[::2][lacked])
    found = fit.regression.query("outcome == 'gain' and attribute == 'A2'")
    assert expected.params["x"] > 0.4
    assert list(found["estimate"]) == pytest.approx(list(expected.params), abs=0.06)
    assert list(found["se"]) == pytest.approx(list(expected.bse), rel=0.25)


def test_an_occasion_that_a_group_missed_has_no_intercepts():
    table = TABLE.query("not (arm == 'taught' and time == 1)")
    found = cd.fit(table, Q, covariates=["x"], groups="arm", **READ, **QUICK).regression
    assert list(found["estimate"].isna()) == list(found["term"].str.contains("taught"))


@pytest.mark.parametrize("seed", range(4))
def test_a_fit_converges_where_nobody_forgets(seed):
    table, _ = repeated_test(300, seed, loss=0)
    fit = cd.fit(table, Q, covariates=["arm"], **READ, **QUICK)
    assert fit.converged and fit.convergence.iterations < 1500
    losses = fit.regression.query("outcome == 'loss' and reason == ''")
    assert (losses["estimate"].abs() < 10).all()


def test_posterior_means_allow_for_clusters(monkeypatch):
    for name in ("solution", "bayes"):
        effort = Effort(2, 60, 60, 1, 0, 1e11, most_sweeps=60)
        monkeypatch.setattr(f"cogdiag.estimation.{name}.FOR_EVERYTHING", effort)
    tenfold = (
        ONCE.iloc[np.arange(60).repeat(10)].rename(columns={"id": "school"}).reset_index(drop=True)
    )
    options = {"covariates": ["x"], "estimator": "bayes"} | QUICK
    with pytest.warns(cd.CogdiagWarning, match="still disagree"):
        apart, together = (cd.fit(tenfold, Q, clusters=c, **options) for c in (None, "school"))
    assert (together.regression["se"] > 2 * apart.regression["se"]).all()
