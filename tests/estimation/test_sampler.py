"""The sampler draws from the posterior that the manual describes."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import sampler_calibration
from scipy.special import expit, logsumexp
from small_tests import dina_data, enumerated_joint, q_frame, with_gaps

import cogdiag as cd
from cogdiag.estimation import chain, sampler
from cogdiag.estimation.sampler import Effort

LONG = Effort(2, 4000, 120_000, 1, 0, 1e12)


@pytest.mark.parametrize("at_once", [512, 0], ids=["all classes", "by attribute"])
def test_mastery_is_that_of_exact_integration(monkeypatch, at_once):
    """With fixed items and independent attributes, two locations are all that is unknown."""
    monkeypatch.setattr(chain, "MOST_CLASSES_AT_ONCE", at_once)
    responses, q = dina_data(12, "10 01 11", noise=0.25, seed=3)
    responses = with_gaps(responses, 0.15).dropna(how="all")
    items = {"i1": {"0": 0.2, "1": 0.7}, "i2": {"0": 0.3, "1": 0.9}}
    items["i3"] = {"00": 0.1, "10": 0.2, "01": 0.5, "11": 0.8}
    fit = cd.fit(responses, q, structure="independent", fixed=items)

    profiles = ["00", "10", "01", "11"]
    even = cd.Calibration.from_probabilities(q, items, dict.fromkeys(profiles, 0.25))
    joints = [enumerated_joint(even, row) for _, row in responses.iterrows()]
    likelihoods = pd.DataFrame(joints)[profiles].to_numpy()
    held = np.array([[*map(int, profile)] for profile in profiles])
    grid = np.array(list(product(np.linspace(-6, 6, 81), repeat=2)))
    shares = expit(grid[:, None] * (2 * held - 1)).prod(axis=2)
    precision = np.linalg.inv(1 + 0.8**2 * np.eye(2))
    logs = np.log(shares @ likelihoods.T).sum(axis=1) - (grid @ precision * grid).sum(axis=1) / 2
    weights = np.exp(logs - logsumexp(logs))
    joint = shares[:, None] * likelihoods
    exact = np.tensordot(weights, joint / joint.sum(axis=2, keepdims=True), 1) @ held

    chains = fit.run_chains(LONG)
    assert chains.prevalences.mean(axis=0)[0] == pytest.approx(weights @ expit(grid), abs=0.01)
    spread = np.sqrt(weights @ (expit(grid) - weights @ expit(grid)) ** 2)
    assert chains.prevalences.std(axis=0)[0] == pytest.approx(spread, rel=0.05)
    assert np.sqrt(((fit.mastery - exact) ** 2).mean(axis=None)) < 0.02


@pytest.mark.parametrize("name", ["G-DINA", "LLM, higher-order 2PL"])
def test_true_values_rank_uniformly_among_the_draws(name):
    found = sampler_calibration.p_values(sampler_calibration.CASES[name], 60, n=20, sweeps=960)
    assert found.min() > 0.001


def test_scoring_averages_the_posteriors_of_the_draws():
    responses, q = dina_data(40)
    calibration = cd.fit(responses, q).calibration
    draws = calibration.draws
    each = [
        cd.Calibration(draws.model, *values).evaluate(responses).mastery
        for values in zip(draws.probabilities, draws.structure_params, strict=True)
    ]
    assert np.allclose(calibration.evaluate(responses).mastery, np.mean(each, axis=0))


def test_the_picked_draws_stand_for_all_of_them():
    responses, q = dina_data(60, noise=0.25)
    fit, new = cd.fit(responses, q), dina_data(200, noise=0.25, seed=1)[0]
    every = cd.Calibration(fit.model, *fit.chains.draws.means(), fit.chains.draws)
    assert len(fit.calibration.draws) <= 100 < len(every.draws)
    gaps = fit.calibration.evaluate(new).mastery - every.evaluate(new).mastery
    assert np.sqrt((gaps**2).mean(axis=None)) < 0.015


def test_results_follow_the_seed_and_nothing_else():
    responses, q = dina_data(40)
    mastery = cd.fit(responses, q, threads=2).mastery
    shuffled = responses.sample(frac=1, random_state=0).iloc[:, ::-1]
    again = cd.fit(shuffled, q.iloc[::-1, ::-1], threads=1).mastery
    assert np.allclose(again.loc[mastery.index, mastery.columns], mastery, atol=1e-9)
    other = cd.fit(responses, q, seed=1).mastery
    assert 0 < np.sqrt(((other - mastery) ** 2).mean(axis=None)) < 0.05


def test_nothing_is_sampled_before_it_is_needed(monkeypatch):
    monkeypatch.setattr(chain.Setup, "of", None)
    responses, q = dina_data(300)
    fit = cd.fit(responses, q)
    for statistic in (cd.absolute_fit, cd.item_fit, cd.person_fit, cd.standard_errors):
        statistic(fit)
    assert cd.fit(responses, q, plug_in=True).mastery.equals(fit.plug_in.mastery)
    with pytest.raises(TypeError):
        fit.mastery  # noqa: B018


def test_it_says_when_it_could_not_be_precise(monkeypatch):
    monkeypatch.setattr("cogdiag.estimation.solution.FOR_MASTERY", Effort(2, 8, 8, 0.02, 50, 1))
    fit = cd.fit(*dina_data(20, noise=0.4))
    with pytest.warns(cd.CogdiagWarning, match="Monte Carlo error of about 0"):
        assert fit.chains.mastery_error > 0.04


def test_chains_grow_until_they_are_precise():
    fit = cd.fit(*dina_data(30, noise=0.25))
    rough, fine = (fit.run_chains(Effort(2, 400, 400, aim, 0, 1e12)) for aim in (0.1, 0.012))
    assert (rough.n_sweeps, len(rough.draws), len(fine.draws)) == (400, 800, 800)
    assert fine.n_sweeps > 400 and fine.mastery_error <= 0.012 < rough.mastery_error


def test_draws_keep_bounds_order_and_fixed_values():
    responses, q = dina_data(50)
    bounds = {"i10": {"guess": (0.3, 0.4), "10": (None, 0.45)}, "i15": (0.2, 0.7)}
    fit = cd.fit(responses, q, {"i15": "llm"}, bounds=bounds, fixed={"i1": {"0": 0.1, "1": 0.6}})
    drawn, (lower, upper) = fit.chains.draws.probabilities, fit.model.bounds
    assert ((lower <= drawn) & (drawn <= upper)).all()
    for block in fit.model.blocks:
        assert (np.diff(drawn[:, block.latent_groups][:, block.edges]) >= 0).all()


def test_without_monotonicity_a_falling_item_is_found():
    items = {f"i{j}": {"0": 0.1, "1": 0.9} for j in range(1, 7)}
    items |= {"i7": {"0": 0.7, "1": 0.3}, "i8": {"00": 0.4, "10": 0.1, "01": 0.9, "11": 0.7}}
    q, shares = q_frame("10 10 10 01 01 01 10 11"), dict.fromkeys(["00", "10", "01", "11"], 0.25)
    truth = cd.Calibration.from_probabilities(q, items, shares)
    fit = cd.fit(truth.simulate(3000)[0], q, monotone=False)
    assert fit.chains.draws.means()[0] == pytest.approx(truth.probabilities, abs=0.06)


def test_a_large_sample_agrees_with_its_estimates():
    fit = cd.fit(*dina_data(4000), "dina")
    assert np.abs(fit.mastery - fit.plug_in.mastery).mean(axis=None) < 0.005


def test_unequal_weights_are_worth_fewer_respondents():
    responses, q = dina_data(600)
    weights = np.where(np.arange(600) < 60, 100.0, 1.0)  # worth 71 respondents
    widths = [
        np.diff(cd.fit(responses, q, "dina", weights=each).prevalence_interval[["lower", "upper"]])
        for each in (None, weights)
    ]
    assert (widths[1] / widths[0]).mean() == pytest.approx((600 / 71) ** 0.5, rel=0.25)


def test_clusters_widen_the_interval_by_their_design_effect():
    responses, q = dina_data(40, noise=0.05)
    tenfold = pd.concat([responses] * 10)
    plain = cd.fit(tenfold, q, "dina").prevalence_interval
    clustered = cd.fit(tenfold, q, "dina", clusters=np.tile(range(40), 10)).prevalence_interval
    ratios = (clustered.upper - clustered.lower) / (plain.upper - plain.lower)
    assert ratios.to_numpy() == pytest.approx(10**0.5, rel=0.1)


def test_items_fixed_from_a_small_calibration_are_not_taken_as_certain():
    q = cd.random_q(items=15, attributes=3)
    gaps = []
    for seed in range(8):
        data = cd.simulate(q, 225, "dina", guess=(0.1, 0.3), slip=(0.1, 0.3), seed=seed)
        calibration, new = cd.fit(data.responses[:25], q).calibration, data.responses[25:]
        fits = [cd.fit(new, q, fixed=each) for each in (calibration, calibration.plug_in)]
        assert fits[0].loglik == fits[1].loglik
        right = [(fit.classify("map") == data.profiles[25:]).all(axis=1).mean() for fit in fits]
        gaps.append(np.array([cd.accuracy(fit).test for fit in fits]) - right)
    honest, overfitted = np.mean(gaps, axis=0)
    assert abs(honest) < 0.05 < 0.2 < overfitted


def test_many_classes_keep_few_draws(monkeypatch):
    monkeypatch.setattr(sampler, "_MOST_KEPT_PROPORTIONS", 2**12)
    q = cd.random_q(items=30, attributes=10)
    data = cd.simulate(q, 150, "dina", guess=0.1, slip=0.1)
    fit = cd.fit(data.responses, q, "dina", starts=1)
    assert len(fit.chains.draws) == 40
    assert (fit.classify() == data.profiles).mean(axis=None) > 0.85


def test_part_of_a_very_large_sample_does_as_well(monkeypatch):
    fit = cd.fit(*dina_data(12_000), "dina")
    effort = sampler.FOR_MASTERY._replace(enough_respondents=3_000)
    monkeypatch.setattr("cogdiag.estimation.solution.FOR_MASTERY", effort)
    widths = np.diff(fit.prevalence_interval[["lower", "upper"]])
    assert widths.min() > 2 * 1.96 * np.sqrt(0.25 / 3_000) * 0.85
    assert np.abs(fit.mastery - fit.plug_in.mastery).mean(axis=None) < 0.01


def test_anchors_mean_the_same_from_a_file_and_in_a_refit(tmp_path):
    q, (first, second) = dina_data()[1], (dina_data(40, seed=seed)[0] for seed in (1, 2))
    linked = cd.fit(second, q, fixed=cd.fit(first, q).calibration.select(["i1", "i2", "i10"]))
    linked.calibration.save(tmp_path / "m.json")
    from_memory, from_file = (
        cd.fit(first, q, fixed=each).mastery for each in (linked.calibration, tmp_path / "m.json")
    )
    assert np.allclose(from_memory, from_file)
    assert np.abs(linked.refit().mastery - linked.mastery).mean(axis=None) < 0.02


def test_weights_that_differ_only_between_groups_change_nothing():
    responses, q = dina_data(200)
    groups = np.repeat(["large", "small"], [160, 40])
    spreads = [
        cd.fit(responses, q, "dina", groups=groups, weights=each).chains.prevalences.std(axis=0)
        for each in (None, np.where(groups == "large", 50.0, 1.0))
    ]
    assert spreads[1] == pytest.approx(spreads[0], rel=0.25)
