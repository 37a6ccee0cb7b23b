from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cogdiag as cd
from cogdiag.errors import LimitError
from cogdiag.workflows.analysis import statistics, steps
from cogdiag.workflows.analysis.candidates import recommend
from cogdiag.workflows.analysis.rules import judge_fit
from cogdiag.workflows.demo import demo_data

RESPONSES, Q = demo_data()
TWO = ["gdina", "dina"]


@pytest.fixture(scope="module")
def demo():
    return cd.analyze(RESPONSES, Q)


def test_the_demo_finds_what_was_planted(demo):
    assert list(demo.fits)[:-1] == ["G-DINA", "DINA", "DINO", "ACDM", "LLM", "RRUM", "Mixed"]
    assert list(demo.comparison["BIC"].nsmallest(2).index) == ["Higher-order Mixed", "Mixed"]
    assert demo.recommended == demo.chosen == "Higher-order Mixed"
    assert demo.baselines.verdict == "diagnosis"
    assert demo.fits["G-DINA"].loglik == max(fit.loglik for fit in demo.fits.values())
    assert len(demo.advice) == 1
    assert "Mixing paint (remove Decimals)" in demo.advice[0]
    assert demo.fit.model.q.to_frame().equals(Q)  # the suggestion was not applied


def test_each_result_is_that_of_the_public_function(demo):
    general, dina = demo.fits["G-DINA"], cd.fit(RESPONSES, Q, "dina")
    assert demo.fits["DINA"].loglik == dina.loglik
    assert demo.absolute_fit["DINA"] == cd.absolute_fit(dina)
    assert demo.lr_tests["DINA"] == cd.lr_test(dina, general)
    assert demo.accuracy[demo.chosen].test == cd.accuracy(demo.fit, "eap").test
    same = cd.agreement(general.plug_in, dina.plug_in).profile
    assert demo.agreement["DINA"].profile == same
    assert demo.agreement["DINA"].rmspd == cd.agreement(general, dina).rmspd
    assert demo.standard_errors.items.equals(cd.standard_errors(demo.fit).items)


def test_no_result_depends_on_the_order_of_rows_items_or_attributes(demo):
    shuffled = cd.analyze(RESPONSES.sample(frac=1, random_state=1), Q.iloc[::-1, ::-1])
    pd.testing.assert_frame_equal(shuffled.comparison, demo.comparison)
    pd.testing.assert_frame_equal(shuffled.fit_indices, demo.fit_indices)
    mastery = shuffled.fit.mastery.loc[RESPONSES.index, Q.columns]
    np.testing.assert_allclose(mastery, demo.fit.mastery, atol=1e-9)
    assert shuffled.findings == demo.findings


def test_ecpe(shared):
    analysis = cd.analyze(shared / "data/ecpe/responses.csv", shared / "data/ecpe/q.csv")
    assert analysis.fits["G-DINA"].loglik == pytest.approx(-42739.713, abs=0.01)
    assert list(analysis.q_validation.changes.index) == ["E9", "E13"]
    assert "fits closely" in analysis.findings[1]
    assert "(2PL) fits better than higher-order RRUM, by 505" in analysis.findings[2]
    assert "correlations" in analysis.findings[2] and "total score" in analysis.findings[2]


@pytest.mark.usefixtures("short_chains")
def test_the_proposed_drop_clears_a_copied_item():
    responses = RESPONSES.assign(**{"Equal ratios": RESPONSES["Share in a ratio"].to_numpy()})
    noise = np.random.default_rng(0).random(len(responses)) < 0.6
    responses.loc[noise, "Equal ratios"] = RESPONSES["Equal ratios"]
    first = cd.analyze(responses, Q, models=TWO)
    assert any("Equal ratios with Share in a ratio" in each for each in first.advice)
    again = cd.analyze(responses, Q, models=TWO, drop=first.residuals["G-DINA"].drop)
    assert len(again.fit.model.q.items) == len(Q) - len(again.dropped) == 23
    assert again.before_dropping.absolute_fit.m2 == pytest.approx(
        first.absolute_fit["G-DINA"].m2, rel=1e-3
    )
    assert again.before_dropping.absolute_fit.p < 0.001
    assert again.absolute_fit["G-DINA"].p > 0.05


@pytest.mark.usefixtures("short_chains")
def test_dropping_checks_the_q_matrix_again():
    with pytest.raises(cd.CogdiagError, match="no item measures 'Equations'"):
        cd.analyze(RESPONSES, Q, drop=Q.index[Q["Equations"] == 1])


@pytest.mark.usefixtures("short_chains")
def test_an_item_that_nobody_answered_can_be_dropped():
    analysis = cd.analyze(RESPONSES.assign(**{"Best buy": np.nan}), Q, models=TWO, drop="Best buy")
    assert "Nobody responded" in analysis.before_dropping.absolute_fit.reason


@pytest.mark.usefixtures("short_chains")
def test_an_unavailable_step_keeps_its_reason_and_stops_no_other(monkeypatch):
    def refuse(*arguments):
        raise LimitError("Too large.")

    monkeypatch.setattr(statistics, "validate_q", refuse)
    weights = np.random.default_rng(0).uniform(1, 3, len(RESPONSES))
    analysis = cd.analyze(RESPONSES, Q, models=TWO, weights=weights)
    assert analysis.q_validation.reason == "Too large."
    assert "weights" in analysis.lr_tests["DINA"].reason
    assert analysis.absolute_fit["DINA"].p < 0.001


@pytest.mark.usefixtures("short_chains")
def test_a_model_that_cannot_meet_the_bounds_is_left_out():
    bounds = {"Best buy": {"10": (0.6, 0.7), "01": (0.1, 0.2)}}
    analysis = cd.analyze(RESPONSES[:300], Q, models=["dina", "acdm"], bounds=bounds)
    assert list(analysis.not_fitted) == ["DINA"]
    assert {"G-DINA", "ACDM"} <= set(analysis.fits)


@pytest.mark.usefixtures("short_chains")
def test_a_chosen_model_that_fits_badly_is_called_so():
    analysis = cd.analyze(RESPONSES, Q, models=TWO, model="dino")
    assert (analysis.recommended, analysis.chosen) == ("Higher-order Mixed", "DINO")
    assert analysis.findings[1].startswith("DINO fits badly")
    assert "is above its limit of 0.0" in analysis.findings[1]
    assert analysis.respondents["Ratios"].equals(cd.fit(RESPONSES, Q, "dino").mastery["Ratios"])


@pytest.mark.usefixtures("short_chains")
def test_a_large_srmsr_alone_is_not_bad_fit():
    small = cd.analyze(RESPONSES[:60], Q, models=TWO)
    absolute = small.absolute_fit["G-DINA"]
    assert absolute.srmsr > 0.08
    assert judge_fit(absolute, small.residuals["G-DINA"]) != "poor"


def test_a_small_sample_gets_advice_and_no_chi_square():
    small = cd.analyze(RESPONSES[:40], Q, models=TWO, full_report=True)
    assert any("estimator='bayes'" in each for each in small.advice)
    assert "chi-square does not hold" in small.lr_tests["DINA"].reason
    shrunk = cd.analyze(RESPONSES[:40], Q, models=TWO, prior="auto")
    assert not any("estimator='bayes'" in each for each in shrunk.advice)


def test_a_model_that_did_not_converge_is_not_recommended(demo):
    mixed = demo.fits["Mixed"]
    stopped = replace(mixed, convergence=replace(mixed.convergence, reason="iteration_limit"))
    fits = {"Mixed": mixed, "G-DINA": demo.fits["G-DINA"]}
    assert recommend(fits, {}) == "Mixed"
    assert recommend(fits | {"Mixed": stopped}, {}) == "G-DINA"


def test_groups_bring_dif_and_a_comparison_of_prevalence():
    groups = np.arange(len(RESPONSES)) % 2
    responses = RESPONSES.copy()
    responses.loc[(groups == 1) & (np.arange(len(groups)) % 3 == 0), "Solve for x"] = 1
    analysis = cd.analyze(responses, Q, models=TWO, groups=groups)
    assert analysis.dif.flagged == ["Solve for x"]
    assert len(analysis.groups.prevalence) == 8


@pytest.mark.usefixtures("short_chains")
def test_a_false_hierarchy_is_rejected_by_the_bootstrap():
    pairs = [("Fractions", "Decimals")]
    untested = cd.analyze(RESPONSES[:400], Q, models="gdina", hierarchy=iter(pairs))
    assert "bootstrap=199" in untested.hierarchy_test.reason
    tested = cd.analyze(RESPONSES[:400], Q, models="gdina", hierarchy=pairs, bootstrap=19)
    assert tested.hierarchy_test.p == 0.05
    assert tested.q_validation.n_replicates == 19


@pytest.mark.usefixtures("short_chains")
def test_models_that_coincide_are_fitted_once():
    analysis = cd.analyze(RESPONSES, Q.iloc[:8].drop(columns="Equations"), structure="saturated")
    assert list(analysis.fits) == ["G-DINA"]
    assert "one and the same model" in analysis.findings[0]


@pytest.mark.parametrize(
    "wrong",
    [
        {"errors": "hessian"},
        {"q_cutoff": 95},
        {"cutoff": 1},
        {"bootstrap": -1},
        {"models": ["dyna"]},
        {"drop": ["no such item"]},
    ],
)
def test_a_wrong_option_is_refused_before_any_fit(monkeypatch, wrong):
    monkeypatch.delattr(steps, "choose")
    with pytest.raises(cd.CogdiagError):
        cd.analyze(RESPONSES, Q, **wrong)
