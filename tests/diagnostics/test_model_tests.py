from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import (
    CHAIN,
    CHAIN_PROFILES,
    EVERY,
    ITEMS,
    KINDS,
    Q,
    at_reference,
    dina,
    fit,
    fit_of_kind,
    in_groups,
)
from scipy.stats import chi2, f
from statsmodels.stats.multitest import multipletests

import cogdiag as cd
from cogdiag.diagnostics.likelihood_ratio import deviance_gap
from cogdiag.diagnostics.wald import chi_square, holm, wald_test
from cogdiag.errors import CogdiagWarning, InputError, UnavailableError
from cogdiag.uncertainty.covariance import Covariance

DATA = dina()


def test_holm_leaves_out_what_was_not_tested():
    p = np.array([0.01, np.nan, 0.04, 0.03, 0.6, 0.03])
    assert_allclose(np.delete(holm(p), 1), multipletests(np.delete(p, 1), method="holm")[1])
    assert np.isnan(holm(p)[1])


def test_wald_tests_only_what_is_identified():
    values, matrix, none = np.array([3.0, 1.0]), np.eye(2), np.empty((2, 0))
    assert wald_test(values, Covariance(matrix, none))[:3] == pytest.approx((10, 2, np.exp(-5)))
    assert wald_test(values, Covariance(matrix, np.ones((2, 1))))[:2] == pytest.approx((2, 1))
    assert wald_test(values, Covariance(matrix, np.eye(2))).reason == "not identified"
    assert wald_test(values, Covariance(matrix, none, 11)).p == pytest.approx(f.sf(4.5, 2, 9))
    assert wald_test(values, Covariance(matrix, none, 2)).reason == "too few clusters"


def test_compare_lists_the_criteria():
    fixed = {item: {"0": 0.15, "1": 0.85} for item in ITEMS[:3]}
    fits = [fit(DATA, "dina"), fit(DATA.iloc[::-1, ::-1], q=Q[::-1]), fit(DATA, hierarchy=CHAIN)]
    table = cd.compare(*fits, anchored=fit(DATA, "dina", fixed=fixed))
    assert table.index.tolist() == ["DINA", "G-DINA", "G-DINA (hierarchy)", "anchored"]
    assert table["parameters"].tolist() == [37, 53, 40, 31]
    assert_allclose(table["BIC"], table["-2LL"] + table["parameters"] * np.log(1000))
    assert cd.compare(fits[0], fits[0]).index.is_unique


@pytest.mark.parametrize("function", [cd.compare, cd.lr_test])
def test_other_data_are_refused(function):
    changed = DATA.copy()
    changed.loc[5, "i03"] ^= 1
    for other, why in [
        (fit(changed), "different responses"),
        (fit(DATA[1:]), "different responses"),
        (fit(DATA[ITEMS[1:]], q=Q[1:]), r"different items \('i01'\)"),
        (fit(DATA, weights=1 + np.arange(1000) % 2), "different weights"),
    ]:
        with pytest.raises(UnavailableError, match=why):
            function(fit(DATA, "dina"), other)


def test_lr_is_the_gap_in_the_table():
    found = cd.lr_test(fit(DATA, "dina"), fit(DATA.iloc[::-1, ::-1], q=Q.iloc[::-1, ::-1]))
    gap = -cd.compare(fit(DATA, "dina"), fit(DATA))["-2LL"].diff().iloc[1]
    assert (found.statistic, found.df) == pytest.approx((gap, 16), abs=1e-4)
    assert found.p == pytest.approx(chi2.sf(gap, 16), abs=1e-5)
    assert str(found).startswith("DINA against G-DINA: LR = ")
    drawn = cd.lr_test(fit(DATA, "dina"), fit(DATA), bootstrap=99)
    free = cd.lr_test(fit(DATA, "dina").unconstrained, fit(DATA).unconstrained)
    assert (drawn.statistic, drawn.replicates) == (pytest.approx(gap), 99)
    assert drawn.p < found.p  # DINA lies on the edge of a monotone G-DINA
    assert free.statistic > gap + 5


def test_a_larger_model_that_is_lower_is_never_clipped(monkeypatch):
    monkeypatch.setattr("cogdiag.diagnostics.likelihood_ratio.why_not_nested", lambda *_: None)
    small, large = fit(DATA, "dina"), fit(DATA, "acdm")
    with pytest.raises(UnavailableError, match=f"by {large.deviance - small.deviance:,.2f} in"):
        cd.lr_test(small, large)
    outcome = chi_square(deviance_gap(small, large), 7)
    assert np.isnan(outcome.p) and "fits worse" in outcome.reason


def test_a_larger_fit_at_a_lower_maximum_is_continued_aloud():
    small, stopped = fit(DATA, "dina"), fit(DATA, tolerance=0.5)
    stopped = replace(
        stopped, settings=small.settings, convergence=replace(stopped.convergence, last_change=0)
    )
    found = cd.lr_test(small, stopped)
    assert found.statistic == pytest.approx(small.deviance - fit(DATA).deviance, abs=0.01)
    assert f"{stopped.deviance - small.deviance:,.2f} above DINA" in found.note


def test_lr_holds_its_level_in_a_small_sample():
    truth = fit(dina(guess=0.2, slip=0.2), "acdm").estimates
    samples = (truth.simulate(100, seed)[0] for seed in range(60))
    p = np.array([cd.lr_test(fit(each, "acdm"), fit(each)).p for each in samples])
    assert np.mean(p <= 0.05) <= 0.1  # 0.05, and two standard errors
    assert np.mean(p <= 0.5) > 0.2


def test_invalid_lr_tests_are_refused():
    with pytest.warns(CogdiagWarning):
        unfinished = fit(DATA, max_iterations=2)
    small, clusters = fit(DATA, "dina"), np.arange(1000) // 10
    for pair, why in [
        ((small, fit(DATA, "acdm")), "not nested.*AIC or BIC"),
        ((fit(DATA), small), "smaller model first"),
        ((small.unconstrained, fit(DATA)), "only the larger one is monotone"),
        ((fit(DATA), fit(DATA, "lcdm")), "no more identified parameters"),
        ((small, fit(DATA, prior=cd.Prior(guess=(2, 5)))), "under a prior"),
        ((small, fit(DATA, clusters=clusters)), "clusters"),
        ((fit_of_kind("weights", False), fit_of_kind("weights")), "unequal weights"),
        ((small.calibration.evaluate(DATA), fit(DATA)), "only scored"),
        ((small, unfinished), "did not converge"),
        ((fit(DATA, "dina", groups=clusters % 2), fit(DATA, groups=clusters < 50)), "groups"),
    ]:
        with pytest.raises(UnavailableError, match=why):
            cd.lr_test(*pair)


def test_lr_counts_identified_parameters():
    q = Q.drop(["i03", "i06", "i09"])
    small, large = fit(dina(q=q), "dina", q=q), fit(dina(q=q), q=q)
    assert cd.lr_test(small, large).df == large.n_params - small.n_params + 1


@pytest.mark.parametrize(
    ("small", "large", "profiles", "holds"),
    [
        ({"hierarchy": CHAIN}, {}, CHAIN_PROFILES, True),
        ({"hierarchy": CHAIN}, {}, EVERY, False),
        ({"structure": "independent"}, {"structure": "1pl"}, EVERY, True),
        ({"structure": "independent"}, {"structure": "1pl"}, CHAIN_PROFILES, False),
        ({}, {"monotone": False}, EVERY, True),
        ({"bounds": {"i01": {"guess": (0, 0.05)}}}, {}, EVERY, False),
    ],
)
def test_a_null_on_the_boundary_is_bootstrapped(small, large, profiles, holds, monkeypatch):
    monkeypatch.setattr("cogdiag.diagnostics.likelihood_ratio.BOUNDARY_REPLICATES", 19)
    data = dina(n=500, profiles=profiles)
    found = cd.lr_test(fit(data, "dina", **small), fit(data, "dina", **large))
    assert (found.method, found.p > 0.05) == ("bootstrap", holds)
    assert "Chi-square does not hold" in str(found)


def test_groups_can_be_tested_against_one_population():
    data = in_groups(n=300)
    pooled, apart = fit(data, "dina"), fit(data, "dina", q=Q[::-1], groups="group")
    plain, drawn = cd.lr_test(pooled, apart), cd.lr_test(pooled, apart, bootstrap=60)
    assert plain.df == 7 and drawn.p == pytest.approx(plain.p, abs=0.2)


def test_true_models_are_rejected_at_about_the_level():
    wald, lr = [], []
    for seed in range(120):
        large = fit(dina(seed))
        selection = cd.select_item_models(large, models="dina", alpha=1e-9)
        wald += selection.table["p"].tolist()
        lr.append(cd.lr_test(selection.fit.unconstrained, large.unconstrained).p)
    assert 0.03 <= np.mean(np.array(wald) < 0.05) <= 0.07
    assert 0.4 < np.mean(lr) < 0.6


@pytest.mark.parametrize("name", ["ecpe-gdina", "dtmr-gdina"])
def test_wald_matches_the_reference(shared, name):
    scored, stored = at_reference(shared, name)
    selection = cd.select_item_models(scored)
    table = selection.table
    expected = {(item, m): w for item, row in stored["wald"].items() for m, w in row.items()}
    found = table.set_index(["item", "model"])["statistic"].to_dict()
    assert found == pytest.approx(expected, abs=5.1e-5)
    assert "sits on a bound" in str(selection)


def test_the_rules_choose_as_stated():
    weak = fit(dina(n=300, guess=0.3, slip=0.3))
    simpler, largest = (cd.select_item_models(weak, rule) for rule in ("simpler", "largest_p"))
    assert simpler.models != largest.models
    for item, tests in largest.table.query("p > 0.05").groupby("item"):
        p = tests.set_index("model")["p"]
        assert largest.models[item] == p.idxmax()
        two = p[p.index.isin(["dina", "dino"])]
        assert simpler.models[item] == (two if len(two) else p).idxmax()


def test_the_mix_is_the_model_that_was_chosen():
    selection = cd.select_item_models(fit(DATA), alpha=0.001)
    assert list(selection.models.values()) == ["gdina"] * 9 + ["dina"] * 6
    assert selection.fit.loglik == pytest.approx(fit(DATA, selection.models).loglik, abs=1e-4)
    assert selection.lr.df == 16 and selection.table["chosen"].sum() == 6


def test_item_lr_is_the_gap_between_two_fits():
    table = cd.select_item_models(fit(DATA), test="lr", models="llm").table.set_index("item")
    direct = cd.lr_test(fit(DATA, {"i15": "llm"}, monotone=False), fit(DATA, monotone=False))
    assert table.loc["i15", "statistic"] == pytest.approx(direct.statistic, abs=1e-3)
    assert table["df"].tolist() == [1] * 5 + [4]


@pytest.mark.parametrize("test", ["wald", "lr"])
@pytest.mark.parametrize(
    ("hierarchy", "expected"),
    [
        (CHAIN, {"i10": [1, 1, 0, 0, 0], "i12": [1, 1, 0, 0, 0], "i15": [2, 2, 0, 0, 0]}),
        (
            [("A1", "A2"), ("A1", "A3")],
            {"i10": [1, 1, 0, 0, 0], "i12": [2, 2, 1, 1, 1], "i15": [3, 3, 1, 1, 1]},
        ),
    ],
)
def test_a_hierarchy_leaves_only_reachable_groups(test, hierarchy, expected):
    result = fit(
        dina(profiles=CHAIN_PROFILES + [(1, 0, 1)] * (hierarchy != CHAIN)), hierarchy=hierarchy
    )
    table = cd.select_item_models(result, test=test).table
    assert {item: table["df"][table["item"] == item].tolist() for item in expected} == expected
    assert table["p"].isna().equals(table["reason"].str.contains("same as the saturated"))


@pytest.mark.parametrize("test", ["wald", "lr"])
@pytest.mark.parametrize("kind", KINDS)
def test_selection_works_on_every_kind_of_fit_or_says_why(kind, test):
    refusals = dict.fromkeys(["llm", "rrum", "nida"], "saturated items")
    refusals |= dict.fromkeys(["prior", "learnt prior"], "under a prior")
    if test == "lr":
        refusals |= {"weights": "weights", "clusters": "clusters", "scored": "only scored"}
    if kind in refusals:
        with pytest.raises(UnavailableError, match=refusals[kind]):
            cd.select_item_models(fit_of_kind(kind), test=test)
        return
    result = fit_of_kind(kind, grouped=kind != "higher-order")  # which is slow with groups
    selection = cd.select_item_models(result, test=test, models=("dino", "dina"))
    table = selection.table
    assert table["p"].isna().equals(table["reason"] != "")
    assert table["reason"].eq("fixed").sum() == 2 * (kind == "fixed")
    assert table.query("model == 'dino'")["p"].max() < 0.001
    assert (selection.lr is None) == (kind in ("weights", "clusters", "scored"))
    assert "dina" in selection.models.values() and "chosen" in str(selection)


def test_selection_ignores_order_and_the_scale_of_weights():
    weights = 1.0 + np.arange(1000) % 3
    first = cd.select_item_models(fit(DATA, weights=weights)).table
    turned = fit(DATA.iloc[::-1, ::-1], q=Q.iloc[::-1, ::-1], weights=weights[::-1] * 50)
    second = cd.select_item_models(turned).table.sort_values("item", kind="stable")
    pd.testing.assert_frame_equal(first, second.reset_index(drop=True), rtol=1e-4)


def test_single_attribute_items_leave_nothing_to_choose():
    selection = cd.select_item_models(fit(DATA[ITEMS[:9]], q=Q[:9]))
    assert selection.table.empty and "nothing to choose" in str(selection)


@pytest.mark.parametrize("bad", [{"rule": "x"}, {"test": "x"}, {"models": "nida"}, {"alpha": 5}])
def test_bad_choices_are_refused(bad):
    with pytest.raises(InputError):
        cd.select_item_models(fit_of_kind("plain"), **bad)
