"""Every pair of features: both are in force, and what holds for any fit holds for theirs."""

import json
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest
from features import FEATURES, PAIRS, REFUSED, TRIPLES, bundles, inputs
from small_tests import enumerated_loglik

import cogdiag as cd
from cogdiag.estimation.sampler import FOR_EVERYTHING
from cogdiag.models.items import ITEM_MODELS
from cogdiag.models.nesting import why_not_nested
from cogdiag.reporting import page

pytestmark = pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning", "error::RuntimeWarning")
N = 200
ABOUT_ROWS = ("groups", "weights", "clusters")


def assert_in_force(names, fit):
    assert [name for name in names if not FEATURES[name].in_force(fit)] == []


def assert_within_its_constraints(fit):
    for item, by_pattern in fit.estimates.probabilities_by_item().items():
        patterns = np.array([list(map(int, pattern)) for pattern in by_pattern])
        below, chances = (
            (patterns[:, None] <= patterns).all(axis=2),
            np.array([*by_pattern.values()]),
        )
        assert ((chances > 0) & (chances < 1)).all(), item
        name = item.split(" [")[0].split("=")[0]
        if name in fit.model.q.options:  # only the key has an order, with all the attributes on top
            below &= ("=" not in item) & (np.arange(len(below)) == len(below) - 1)
        # Between two strategies, mastering more can draw a respondent to the weaker one.
        if fit.model.monotone and name not in fit.model.q.strategies:
            assert (chances[:, None] <= chances + 1e-7)[below].all(), item
    np.testing.assert_allclose(fit.estimates.proportions.sum(axis=1), 1)


def assert_saved_whole(fit, responses, keywords, folder):
    fit.estimates.save(folder / "model.json")
    loaded = cd.load(folder / "model.json")
    scored = loaded.evaluate(responses, **{k: keywords[k] for k in ABOUT_ROWS if k in keywords})
    assert (scored.loglik, scored.n_params) == (pytest.approx(fit.loglik, abs=1e-6), fit.n_params)
    assert (
        why_not_nested(loaded.model, fit.model) is why_not_nested(fit.model, loaded.model) is None
    )
    return scored


def assert_likelihood_by_enumeration(fit, responses, keywords):
    rows = [1, 2]
    own = {key: keywords[key][rows] for key in ("groups", "weights") if key in keywords}
    expected = enumerated_loglik(fit.estimates, responses.iloc[rows], **own)
    assert fit.estimates.evaluate(responses.iloc[rows], **own).loglik == pytest.approx(expected)


def assert_no_nested_model_ends_above(fit):
    """Where nesting is claimed, the larger model must hold the smaller one's maximum."""
    model = fit.model
    simpler = (
        replace(model, structure_name="independent"),
        replace(
            model, monotone=True, item_models=model.with_item_model(ITEM_MODELS["dina"]).item_models
        ),
    )
    for small in simpler:
        if why_not_nested(small, model) is None and why_not_nested(model, small):
            lower = fit.refit(small)
            assert lower.n_params <= fit.n_params
            if lower.loglik > fit.loglik:  # one start may end on a lower maximum
                assert lower.refit(model).loglik > lower.loglik - 1e-3


@pytest.mark.parametrize("pair", PAIRS, ids=" + ".join)
def test_a_fit_with_two_features(pair, tmp_path):
    responses, q, keywords = inputs(pair, N)
    fit = cd.fit(responses, q, **keywords)
    assert fit.converged
    assert_in_force(pair, fit)
    assert_within_its_constraints(fit)
    assert_likelihood_by_enumeration(fit, responses, keywords)
    scored = assert_saved_whole(fit, responses, keywords, tmp_path)
    assert_in_force([name for name in pair if FEATURES[name].sets != "prior"], scored)
    if not fit.prior:
        assert_no_nested_model_ends_above(fit)


@pytest.mark.parametrize("pair", REFUSED, ids=" + ".join)
def test_a_pair_without_meaning_is_refused(pair):
    responses, q, keywords = inputs(pair, N)
    with pytest.raises(cd.CogdiagError, match=REFUSED[pair]):
        cd.fit(responses, q, **keywords)


@pytest.mark.usefixtures("short_chains")
@pytest.mark.parametrize("names", [*bundles(), *TRIPLES], ids=" + ".join)
def test_an_analysis_keeps_every_feature_in_every_fit(names, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "figure", lambda *_, **__: "")  # most of the time; drawn elsewhere
    responses, q, keywords = inputs(names, N)
    chosen = keywords.get("model")
    compared = [chosen if isinstance(chosen, str) else "dina"]
    result = cd.analyze(responses, q, models=compared, **keywords)
    assert_in_force(names, result.fit)
    for fit in result.fits.values():
        assert_in_force([n for n in names if FEATURES[n].sets != "model"], fit)
        assert_within_its_constraints(fit)
        for other in result.fits.values():
            if not fit.prior and why_not_nested(other.model, fit.model) is None:
                assert other.loglik < fit.loglik + 0.01
    assert np.isfinite(result.comparison.BIC).all()

    report = unescape(cd.write_analysis(result, tmp_path).read_text("utf-8"))
    assert all(sentence in report for sentence in result.findings)
    assert ">nan<" not in report.lower()
    json.loads((tmp_path / "results.json").read_text("utf-8"), parse_constant=pytest.fail)
    assert len(pd.read_csv(tmp_path / "mastery.csv")) == N
    sampling = {key: keywords[key] for key in ABOUT_ROWS if key in keywords}
    scored = cd.load(tmp_path / "model.json").evaluate(responses, **sampling)
    assert scored.loglik == pytest.approx(result.fit.loglik, abs=1e-6)
    np.testing.assert_allclose(scored.mastery, result.fit.mastery, atol=1e-9)


@pytest.mark.parametrize("names", list(bundles()), ids=" + ".join)
def test_posterior_means_keep_every_feature(names, tmp_path, monkeypatch):
    brief = FOR_EVERYTHING._replace(draws_per_chain=40, first_sweeps=80, most_sweeps=80)
    monkeypatch.setattr("cogdiag.estimation.bayes.FOR_EVERYTHING", brief)
    responses, q, keywords = inputs(names, N)
    fit = cd.fit(responses, q, estimator="bayes", **keywords)
    assert_in_force(names, fit)
    assert_within_its_constraints(fit)
    assert_likelihood_by_enumeration(fit, responses, keywords)
    assert_saved_whole(fit, responses, keywords, tmp_path)
    results = fit, cd.loo(fit), cd.predictive_checks(fit, 40)
    json.dumps([each.to_dict() for each in results], allow_nan=False)
    assert fit.to_arviz().log_likelihood.sizes["respondent"] == fit.n
