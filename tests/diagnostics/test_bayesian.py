"""Fits with estimator="bayes", and the statistics that need them."""

import json

import numpy as np
import pytest
from small_tests import dina_data, enumerated_loglik

import cogdiag as cd
from cogdiag.estimation.sampler import FOR_EVERYTHING

RESPONSES, Q = dina_data(250, "10 01 10 01 10 01 11 11")


@pytest.fixture(scope="module")
def fit():
    return cd.fit(RESPONSES, Q, "dina", estimator="bayes")


def test_estimates_are_posterior_means_with_intervals(fit):
    items, errors = cd.posterior_summary(fit).items, cd.standard_errors(fit).items
    assert fit.converged and items.r_hat.max() <= 1.01 and items.ess.min() >= 400
    assert np.allclose(items["estimate"], fit.item_probabilities.probability)
    assert np.allclose(items[["se", "lower", "upper"]], errors[["se", "lower", "upper"]])
    true = np.where(items.pattern.str.contains("0"), 0.15, 0.85)
    assert ((items.lower < true) & (true < items.upper)).mean() > 0.9
    assert fit.loglik == pytest.approx(enumerated_loglik(fit.calibration, RESPONSES))
    assert "R-hat at most" in str(fit)


def test_coefficients_are_means_on_their_own_scale(fit):
    table, drawn = fit.coefficients("logit"), fit.chains.draws.probabilities[:, 0]
    assert table.estimate[0] == pytest.approx(np.log(drawn / (1 - drawn)).mean())
    summary = cd.posterior_summary(fit).coefficients("logit")
    assert np.allclose(summary[["estimate", "se"]], table[["estimate", "se"]])


def test_an_additive_model_stays_additive_and_is_saved(tmp_path):
    fit = cd.fit(RESPONSES, Q, "llm", structure="higher-order:2pl", estimator="bayes")
    assert cd.posterior_summary(fit).structure.parameter.tolist()[1:3] == [
        "intercept A2",
        "slope A1",
    ]
    fit.calibration.save(tmp_path / "m.json")
    assert cd.load(tmp_path / "m.json").evaluate(RESPONSES).mastery.equals(fit.mastery)


def test_ones_own_prior_counts():
    prior = cd.Prior(items={"i1": {"guess": (4000, 6000)}})
    fit = cd.fit(RESPONSES, Q, "dina", estimator="bayes", prior=prior)
    assert fit.guess_slip.guess["i1"] == pytest.approx(0.4, abs=0.01)


def test_arviz_gets_labelled_draws_and_true_likelihoods(fit):
    tree = fit.to_arviz()
    drawn = tree.posterior.isel(chain=2, draw=5)
    items = {}
    for label, value in drawn.item_probability.to_series().items():
        items.setdefault(label.split()[0], {})[label.split()[1]] = value
    shares = drawn.class_proportion.isel(group=0).to_series().astype(float)
    at_draw = cd.Calibration.from_probabilities(Q, items, shares, "dina")
    pointwise = tree.log_likelihood.responses.isel(chain=2, draw=5)
    assert float(pointwise[7]) == pytest.approx(enumerated_loglik(at_draw, RESPONSES[7:8]), 1e-6)


def test_loo_is_near_what_leaving_out_gives(fit):
    result = cd.loo(fit)
    hardest = result.respondents.elpd.idxmin()
    rest = cd.fit(RESPONSES.drop(hardest), Q, "dina").chains.draws
    held_out = [
        cd.Calibration(rest.model, *values).evaluate(RESPONSES.loc[[hardest]]).loglik
        for values in zip(rest.probabilities[::2], rest.structure_params[::2], strict=True)
    ]
    assert result.respondents.elpd[hardest] == pytest.approx(
        np.log(np.exp(held_out).mean()), abs=0.1
    )
    assert result.elpd == pytest.approx(result.respondents.elpd.sum())
    assert 8 < result.p_loo < fit.n_params and not result.n_unreliable


def test_checks_pass_the_true_model_and_find_a_copied_item(fit):
    assert cd.predictive_checks(fit, 100).overall.p.min() > 0.05
    copied = cd.fit(
        RESPONSES.assign(i2=[*RESPONSES.i1[:150], *RESPONSES.i2[150:]]),
        Q,
        "dina",
        estimator="bayes",
    )
    checks = cd.predictive_checks(copied, 100)
    assert checks.overall.set_index("statistic").p["covariances"] < 0.05
    worst = checks.pairs.loc[(checks.pairs.observed - checks.pairs.expected).idxmax()]
    assert (worst.item_1, worst.item_2, worst.p) == ("i1", "i2", 0)
    json.dumps([checks.to_dict(), cd.posterior_summary(copied).to_dict()], allow_nan=False)


def test_chains_that_disagree_are_reported(monkeypatch):
    short = FOR_EVERYTHING._replace(draws_per_chain=20, first_sweeps=20, most_work=1)
    monkeypatch.setattr("cogdiag.estimation.bayes.FOR_EVERYTHING", short)
    with pytest.warns(cd.CogdiagWarning, match="still disagree"):
        assert not cd.fit(RESPONSES, Q, estimator="bayes").converged


@pytest.mark.parametrize("statistic", [cd.loo, cd.posterior_summary, cd.predictive_checks])
def test_they_need_the_estimator(statistic):
    with pytest.raises(cd.CogdiagError, match='estimator "bayes"'):
        statistic(cd.fit(RESPONSES, Q))


def test_likelihood_ratio_tests_refuse_it(fit):
    with pytest.raises(cd.CogdiagError, match="not valid under a prior"):
        cd.lr_test(fit, cd.fit(RESPONSES, Q))


def test_baselines_compare_maxima(fit):
    expected = cd.baselines(cd.fit(RESPONSES, Q, "dina")).lead
    assert cd.baselines(fit).lead == pytest.approx(expected, abs=0.01)
