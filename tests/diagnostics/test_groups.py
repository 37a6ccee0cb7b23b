import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import EVERY, ITEMS, KINDS, Q, dina, fit, fit_of_kind, in_groups
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app
from cogdiag.errors import InputError, UnavailableError

BIASED = in_groups(biased="i10")


@pytest.mark.parametrize("method", ["wald", "lr"])
def test_the_biased_item_is_flagged_with_anchors_by_name_or_position(method):
    named, placed = (
        cd.dif(BIASED, Q, "group", "dina", method, anchors, starts=1)
        for anchors in (ITEMS[:3], [0, 1, 2])
    )
    pd.testing.assert_frame_equal(named.table, placed.table)
    assert (named.flagged, named.groups, named.anchors) == (["i10"], ("a", "b"), tuple(ITEMS[:3]))
    assert named.table["reason"].tolist() == ["anchor"] * 3 + [""] * 12
    # Three quarters of the respondents guess, and do so 0.25 better in group b.
    assert_allclose(named.table.loc[9, ["signed", "unsigned"]].tolist(), 0.1875, atol=0.04)
    guesses = named.probabilities.query("item == 'i10' and pattern == '00'")
    assert_allclose(guesses["probability"], [0.15, 0.4], atol=0.055)  # three standard errors


def test_one_freed_item_is_the_lr_test_of_two_fits():
    shared, freed = (fit(BIASED, "dina", groups="group", free_items=f) for f in ([], ["i10"]))
    assert (shared.n_params, freed.n_params) == (44, 46)
    others = [item for item in ITEMS if item != "i10"]
    lr, wald = (cd.dif(shared, method=m, anchors=others).table.loc[9] for m in ("lr", "wald"))
    assert lr["statistic"] == pytest.approx(cd.lr_test(shared, freed).statistic, abs=1e-3)
    assert wald["statistic"] == pytest.approx(lr["statistic"], rel=0.1)
    assert lr["df"] == wald["df"] == 2


@pytest.mark.parametrize("method", ["wald", "lr"])
def test_purification_anchors_the_items_that_pass(method):
    result = cd.dif(fit(BIASED, "dina", groups="group"), method=method, purify=True)
    assert result.flagged == ["i10"] and result.table["p"].notna().all()
    assert list(result.anchors) == result.table.query("p > 0.05")["item"].tolist()


@pytest.mark.parametrize(("model", "names"), [("dina", "abc"), ("gdina", "ab")])
def test_fair_items_are_rejected_at_about_the_level(model, names):
    fits = (fit(in_groups(seed, names), model, groups="group") for seed in range(50))
    assert 0.03 <= np.mean([cd.dif(f, method="wald").table["p"] < 0.05 for f in fits]) <= 0.07


def test_an_item_that_a_group_never_took_and_an_empty_group():
    data = in_groups(names="abc", n=400)
    data["i15"] = data["i15"].where(data["group"] == "a")
    data["i14"] = data["i14"].mask(data["group"] == "b")
    data["group"] = pd.Categorical(data["group"], list("abcd"))
    result = cd.dif(data, Q, "group", "dina", starts=1)
    assert result.table["df"].tolist() == [4] * 13 + [2, 0]
    assert result.table["reason"][14] == "taken in one group only"
    assert result.effects.query("item == 'i14'")["signed"].isna().tolist() == [True, False]
    assert set(result.probabilities.query("item == 'i14'")["group"]) == {"a", "c"}
    assert "no respondents: group 'd'" in str(result)
    assert "1 of the 15 items could not be tested (taken in one group only: 1)." in str(result)


@pytest.mark.parametrize("method", ["wald", "lr", "score"])
@pytest.mark.parametrize("kind", KINDS)
def test_dif_works_on_every_kind_of_fit_or_says_why(kind, method):
    refusals = {"nida": "belong to the attributes", "prior": "prior", "learnt prior": "prior"}
    refusals |= {"weights": "weights"} if method == "lr" else {}
    refusals |= {"clusters": "clusters"} if method != "wald" else {}
    options = {"method": method, "anchors": ITEMS[:9] + ITEMS[11:14]}
    if kind in refusals:
        with pytest.raises(UnavailableError, match=refusals[kind]):
            cd.dif(fit_of_kind(kind), **options)
        return
    result = cd.dif(fit_of_kind(kind), **options)
    table = result.table.set_index("item")
    df = {"graded": 8, "fixed": 0, "hierarchy": 3, "llm": 3, "rrum": 3}.get(kind, 4)
    assert table.loc["i10", "df"] == df and table["p"].isna().equals(table["reason"] != "")
    assert table["p"].min() > 0.001 and table["unsigned"].max() < 0.1
    json.dumps(result.to_dict(), allow_nan=False)


def test_dif_ignores_order_and_the_scale_of_weights():
    weights = 1.0 + np.arange(2000) % 3
    first = cd.dif(fit(BIASED, groups="group", weights=weights)).table
    turned = fit(BIASED[::-1], q=Q.iloc[::-1, ::-1], groups="group", weights=weights[::-1] * 9)
    second = cd.dif(turned).table[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(first, second, rtol=1e-3, atol=1e-5)


def test_bad_dif_requests_are_refused():
    for call, error, why in [
        (lambda: cd.dif(BIASED, Q), InputError, "groups="),
        (lambda: cd.dif(fit(dina())), UnavailableError, "two or more groups"),
        (lambda: cd.dif(fit_of_kind("plain"), Q), InputError, "its own"),
        (lambda: cd.dif(fit_of_kind("plain"), method="mh"), InputError, "wald, lr"),
        (lambda: cd.dif(fit_of_kind("plain"), anchors=["i99"]), InputError, "i99"),
        (lambda: cd.dif(fit_of_kind("plain"), anchors=ITEMS), UnavailableError, "anchor"),
    ]:
        with pytest.raises(error, match=why):
            call()


def test_the_command_prints_and_writes(tmp_path):
    BIASED.to_csv(tmp_path / "x.csv", index=False)
    Q.to_csv(tmp_path / "dif.csv")
    words = ["dif", str(tmp_path / "x.csv"), str(tmp_path / "dif.csv"), "--groups", "group"]
    words += ["--model", "dina", "--anchors", "i01,i02", "--method", "lr", "--purify"]
    done = CliRunner().invoke(app, [*words, "--json", "-o", str(tmp_path / "out")])
    assert json.loads(done.stdout)["flagged"] == ["i10"]
    assert pd.read_csv(tmp_path / "out" / "dif.csv").query("flagged")["item"].tolist() == ["i10"]
    assert (tmp_path / "out" / "dif.png").read_bytes().startswith(b"\x89PNG")
    refused = CliRunner().invoke(app, [*words, "-o", str(tmp_path)])
    assert refused.exit_code == 2 and "overwrite" in refused.stderr


def test_a_difference_in_mastery_is_found_and_is_not_dif():
    able = dina(1, profiles=EVERY + [each for each in EVERY if each[0]] * 2)
    result = fit(pd.concat([dina().assign(g="a"), able.assign(g="b")]), "dina", groups="g")
    found = cd.compare_groups(result)
    first = found.differences.loc[0]
    assert (first["attribute"], first["group"], first["versus"]) == ("A1", "b", "a")
    assert first["lower"] < 0.25 < first["upper"]
    assert (found.tests["adjusted_p"] < 0.05).tolist() == [True, False, False]
    assert_allclose(found.tests["statistic"], found.differences.eval("(difference / se) ** 2"))
    assert cd.dif(result).flagged == []


def test_with_perfect_items_prevalence_has_a_binomial_error():
    data = dina(guess=0.001, slip=0.001).assign(g=np.arange(1000) % 4)
    table = cd.compare_groups(fit(data, "dina", groups="g")).prevalence
    assert_allclose(table["se"], table.eval("(prevalence * (1 - prevalence) / 250) ** 0.5"), 0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_groups_are_compared_on_every_kind_of_fit_or_it_says_why(kind):
    if kind == "scored":
        with pytest.raises(UnavailableError, match="only scored"):
            cd.compare_groups(fit_of_kind(kind))
        return
    found = cd.compare_groups(fit_of_kind(kind))
    assert found.prevalence["se"].between(0.008, 0.06).all() and "Differences" in str(found)
    assert found.tests["p"].isna().tolist() == ["prior" in kind] * (3 + (kind == "levels"))


def test_prevalence_that_the_items_leave_open_is_not_tested():
    q = Q.drop(["i03", "i06", "i09"])
    found = cd.compare_groups(fit(BIASED[q.index], "dina", q=q, groups=BIASED["group"]))
    assert found.tests["reason"].tolist() == ["", "", "the items leave it open"]


def _near_a_bound(seed, guess=0.003):
    """Two groups of 300, with items on which next to nobody guesses, and unequal weights."""
    guesses = np.where(np.arange(15) % 3 == 0, 0.003, 0.15)
    second = np.where(Q.index == "i01", guess, guesses)
    data = pd.concat([dina([seed, 0], 300, guess=guesses), dina([seed, 1], 300, guess=second)])
    weights = np.random.default_rng(seed).lognormal(0, 0.7, 600)
    return data.reset_index(drop=True), {"groups": np.repeat(["a", "b"], 300), "weights": weights}


def test_under_weights_items_on_a_bound_are_tested_at_the_level():
    samples = (_near_a_bound(seed) for seed in range(40))
    p = np.array(
        [cd.dif(fit(data, "dina", **design), method="wald").table["p"] for data, design in samples]
    )
    assert not np.isnan(p).any() and 0.015 <= np.mean(p[:, ::3] < 0.05) <= 0.08
    data, design = _near_a_bound(0, guess=0.3)
    assert cd.dif(fit(data, "dina", **design), method="wald").flagged == ["i01"]


def test_copies_within_clusters_leave_the_corrected_lr_as_it_was():
    data, design = _near_a_bound(1)
    once = fit(data, "dina", groups=design["groups"])
    rows = np.arange(600).repeat(4)
    copied = fit(data.iloc[rows], "dina", groups=design["groups"][rows], clusters=rows)
    first, second = (cd.dif(each, method="wald").table["statistic"] for each in (once, copied))
    assert_allclose(second, first, rtol=0.01, atol=0.01)
