"""An analysis of a repeated test, and one with covariates."""

import json
import re
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from persons import READ, Q, repeated_test
from scipy.special import ndtri

import cogdiag as cd
from cogdiag.errors import InputError, UnavailableError
from cogdiag.estimation.sampler import Effort
from cogdiag.results.growth import prevalence_by_occasion
from cogdiag.results.occasions import profiles_by_occasion
from cogdiag.workflows.analysis.change import drift_advice
from cogdiag.workflows.analysis.higher_order import try_higher_order

QUICK = {"models": "dina", "starts": 1, "tolerance": 1e-4, "threads": 1}
N = 500


def written(analysis, folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cogdiag.reporting.page.figure", lambda *_, **__: "")  # spares the time
        page = cd.write_analysis(analysis, folder).read_text("utf-8")
    return page, json.loads((folder / "results.json").read_text("utf-8"))


@pytest.fixture(autouse=True, scope="module")
def brief_chains():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cogdiag.estimation.solution.FOR_MASTERY", Effort(2, 100, 100, 1, 0, 1e9))
        yield


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    """Only the taught arm grows, x predicts mastery, and i01 gets easier."""
    table, profiles = repeated_test(N, gain=np.tile([0.08, 0.6], N // 2), slopes=(1, 0))
    table.loc[(table["time"] == 2) & (np.random.default_rng(0).random(2 * N) < 0.6), "i01"] = 1
    analysis = cd.analyze(table, Q, **READ, groups="arm", covariates="x", **QUICK)
    folder = tmp_path_factory.mktemp("out")
    return analysis, profiles, folder, *written(analysis, folder)


def test_the_findings_are_those_that_were_simulated(trial):
    analysis, profiles, *_ = trial
    text = " ".join(analysis.findings)
    assert re.search("Group taught: [^:]*adjustment: the rise in A1, A2 and A3", text)
    assert "differ significantly in their growth on A1, A2 and A3" in text
    assert re.search(r"mastery at the first occasion \(95% interval\): x on A\d [23]\.", text)
    assert (analysis.dif.groups, analysis.dif.flagged) == (("control", "taught"), [])
    assert "free_items=['i01']" in " ".join(analysis.advice)
    true = profiles.reshape(-1, 2, 2, 3).mean(axis=0).transpose(2, 0, 1)
    found = analysis.prevalence_by_occasion["prevalence"].to_numpy().reshape(true.shape)
    np.testing.assert_allclose(found[1:], true[1:], atol=0.06)  # A1 has the drifting item
    np.testing.assert_allclose(np.diff(found).ravel(), analysis.growth["growth"])


def test_occasions_are_never_groups_and_never_pooled(trial):
    analysis, _, folder, page, results = trial
    assert analysis.groups is None
    assert not {"prevalence", "prevalence_interval", "group_prevalence"} & set(results["tables"])
    assert "% of respondents" not in page
    assert "2 groups" in page
    assert "4 groups" not in page
    for path in (folder / "tables").iterdir():
        assert not re.search('"control, [12]"', path.read_text("utf-8")), path.name
    assert "latent transition model" in page
    assert "one-step latent regression" in page
    assert "cannot be compared with those of the next section" in page


def test_no_trait_is_tried_where_it_would_bend_the_groups_growth():
    q = pd.DataFrame(np.tile(np.eye(6, dtype=int), (2, 1)), Q.index).add_prefix("A")
    rough = {"starts": 1, "tolerance": 0.1, "groups": "arm"}
    fit = cd.fit(repeated_test(40, q=q)[0], q, **READ, **rough)
    with pytest.raises(UnavailableError, match="not tried"):
        try_higher_order({"G-DINA": fit}, {})


def test_the_tables_reach_every_file(trial):
    analysis, _, folder, _, results = trial
    sheets = openpyxl.load_workbook(folder / "tables.xlsx", read_only=True).sheetnames
    for name in ("prevalence_by_occasion", "growth", "transitions", "growth_differences", "drift"):
        assert len(pd.read_csv(folder / f"tables/{name}.csv")) == len(results["tables"][name])
        assert name in sheets
    regression = pd.DataFrame(results["tables"]["regression"])
    np.testing.assert_allclose(regression["odds_ratio"], analysis.fit.regression["odds_ratio"])
    assert (regression["adjusted_p"].notna() == (regression["term"] == "x")).all()
    learning = pd.read_csv(folder / "learning.csv")
    np.testing.assert_allclose(learning.filter(like="learnt"), analysis.fit.learning)
    assert learning["group"].tolist() == ["control", "taught"] * (N // 2)
    for name in ("mastery.csv", "tables/person_fit.csv"):
        assert pd.read_csv(folder / name)["occasion"].tolist() == [1, 2] * N


def test_freeing_is_advised_only_while_enough_items_tie_the_occasions(trial):
    analysis = trial[0]
    table = analysis.drift.table
    many = table.assign(flagged=table["item"].isin(["i01", "i04", "i07"]))
    (text,) = drift_advice(replace(analysis.drift, table=many), analysis.fit)
    assert "too few steady items on A1," in text
    assert "free_items" not in text


def test_the_plots_draw_the_tables(trial):
    analysis = trial[0]
    fit, shares = analysis.fit, analysis.prevalence_by_occasion
    taught = shares[shares["group"] == "taught"]
    ax = cd.plot.growth(fit)
    drawn = np.concatenate([line.get_ydata() for line in ax.lines[3:6]])
    np.testing.assert_allclose(drawn, taught["prevalence"])
    ends = np.array(ax.collections[1].get_segments())[..., 1]
    np.testing.assert_allclose(ends, taught[["lower", "upper"]])
    mastery = fit.regression.query("outcome == 'mastery' and term == 'x'")
    ends = np.array(cd.plot.odds_ratios(fit).collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(ends, mastery[["odds_ratio_lower", "odds_ratio_upper"]])
    for plot in (cd.plot.prevalence, cd.plot.class_proportions):
        assert plot(fit).get_legend().texts[1].get_text() == "group control, occasion 2"
    assert cd.plot.dif(analysis.drift).get_xlabel().endswith("occasion 1")


def test_plug_in_intervals_at_each_occasion_agree_with_the_sampler(trial):
    analysis = trial[0]
    table = prevalence_by_occasion(analysis.fit.plug_in)
    np.testing.assert_allclose(
        table["upper"] - table["prevalence"], ndtri(0.975) * table["se"], 0.01
    )
    np.testing.assert_allclose(table["se"], analysis.prevalence_by_occasion["se"], rtol=0.35)


def test_profiles_at_a_later_occasion_follow_the_responses_where_gains_go_together():
    table, profiles = repeated_test(400, gain=0.5, together=0.95)
    fit = cd.fit(table, Q, "dina", **READ, transitions="attribute", starts=1, plug_in=True)
    true = profiles[:, 1].all(axis=1).mean()
    implied, shown = fit.estimates.class_proportions["2"], profiles_by_occasion(fit)["2"]
    assert abs(shown["111"] - true) < abs(implied["111"] - true) / 2
    bars = cd.plot.class_proportions(fit).containers[1]
    assert [bar.get_width() for bar in bars] == pytest.approx(shown.tolist())


def test_noise_tells_nobody_of_learning(tmp_path):
    table, _ = repeated_test(60, noise=0.5)
    analysis = cd.analyze(table, Q, **READ, covariates="x", **QUICK | {"tolerance": 0.01})
    assert analysis.is_noise
    page, results = written(analysis, tmp_path)
    assert {"Growth", "Transitions", "Regression"} <= set(results["unavailable"])
    assert {row["growth"] for fit in results["fits"].values() for row in fit["growth"]} == {None}
    assert pd.read_csv(tmp_path / "learning.csv").filter(like="A").isna().all(axis=None)
    assert "learning.csv" not in page
    cd.write_feedback(analysis.fit, tmp_path / "pages.html")
    assert "<td data-change" not in (tmp_path / "pages.html").read_text("utf-8")
    for plot in (cd.plot.growth, cd.plot.odds_ratios):
        with pytest.raises(UnavailableError, match="nothing to plot"):
            plot(analysis.fit)


def test_covariates_alone_and_a_rerun_that_removes_only_its_own_learning_file(trial, tmp_path):
    table, _ = repeated_test(200, occasions=1, slopes=(1, 0))
    table["x"] *= 1000  # a small unit, whose odds ratio must not read as 1.00
    single = cd.analyze(table, Q, groups="arm", covariates="x", plug_in=True, **QUICK)
    assert single.growth is None
    assert single.groups.prevalence["group"].unique().tolist() == ["control", "taught"]
    assert re.search(
        r"for mastery \(95% interval\): x on A\d 1\.00\d*[1-9]", " ".join(single.findings)
    )
    (tmp_path / "results.json").write_text(json.dumps(trial[-1]))
    (tmp_path / "learning.csv").write_text("of the earlier run")
    written(single, tmp_path)
    assert not (tmp_path / "learning.csv").exists()
    (tmp_path / "learning.csv").write_text("the user's")
    with pytest.raises(InputError, match="would be overwritten"):
        written(trial[0], tmp_path)


def test_three_occasions_without_forgetting_under_a_hierarchy_less_an_item(tmp_path):
    table, _ = repeated_test(120, occasions=3, loss=0)
    model = {"forgetting": False, "hierarchy": [("A1", "A2")], "drop": ["i12"]}
    analysis = cd.analyze(table, Q, **READ, **model, **QUICK)
    text = " ".join(analysis.findings)
    assert "from occasion 1 to 3" in text
    assert "can only show growth, so there is no test" in text
    assert analysis.baselines.correlations.loc["A1", "A2"] == 1  # nobody has A2 alone
    assert "cannot be lost" in written(analysis, tmp_path)[0]
