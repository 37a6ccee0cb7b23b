"""Scoring, feedback and the smaller commands on a repeated test."""

import re

import numpy as np
import pandas as pd
import pytest
from persons import READ, Q, repeated_test
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app
from cogdiag.errors import InputError

NAMES = {1: "zeta", 2: "alpha"}  # which say nothing of their order
TABLE = repeated_test(150, noise=0.22)[0]
NAMED = TABLE.assign(time=TABLE["time"].map(NAMES))
QUICK = {"plug_in": True, "starts": 1, "tolerance": 1e-3}
FLAGS = ["--plug-in", "--starts", "1", "--tolerance", "1e-3", "--model", "dina"]


@pytest.fixture(scope="module")
def fit():
    return cd.fit(NAMED, Q, "dina", **READ, **QUICK)


@pytest.fixture(autouse=True)
def folder(fit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit.calibration.save("model.json")
    Q.rename_axis("item").to_csv("q.csv")


def run(command, table, *arguments):
    table.to_csv("new.csv", index=False)
    files = ["model.json", "new.csv"] if command == "score" else ["new.csv", "q.csv", *FLAGS]
    return CliRunner().invoke(app, [command, *files, *arguments])


def cells(pattern, path):
    return [re.findall(pattern, page) for page in path.read_text("utf-8").split("<article>")[1:]]


def as_wide(table):
    wide = table.pivot(index="id", columns="time", values=list(Q.index))
    return wide.set_axis([f"{when}_{item}" for item, when in wide], axis=1).reset_index()


@pytest.mark.parametrize(
    ("table", "occasion"),
    [
        (NAMED[::-1], "time"),
        (NAMED.assign(time=NAMED["time"].str.upper()), "time"),
        (NAMED[::-1].melt(["id", "time"], list(Q.index), "item", "score"), "time"),
        (as_wide(NAMED), "alpha,zeta"),
    ],
    ids=["reversed", "other case", "long", "wide"],
)
def test_every_layout_is_scored_in_the_order_of_the_calibration(fit, table, occasion):
    result = run("score", table, "--occasion", occasion, "--learning", "learning.csv")
    assert "put in the order" not in result.output
    mastery = pd.read_csv("mastery.csv").set_index(["id", "occasion"])
    expected = mastery.loc[list(zip(NAMED["id"], NAMED["time"], strict=True)), list(Q)]
    np.testing.assert_allclose(expected, fit.mastery, atol=1e-9)
    learning = pd.read_csv("learning.csv", index_col="id").sort_index()
    assert set(zip(learning["from"], learning["to"], strict=True)) == {("zeta", "alpha")}
    np.testing.assert_allclose(learning.filter(like="learnt"), fit.learning, atol=1e-9)
    np.testing.assert_allclose(learning.filter(like="lost"), fit.forgetting, atol=1e-9)


def test_a_new_occasion_must_be_shown_to_be_later(fit):
    later = NAMED.replace({"time": {"zeta": "next"}})
    with pytest.raises(InputError, match="nothing puts 'next' after them"):
        fit.calibration.evaluate(later, **READ)
    scored = fit.calibration.evaluate(later, **READ, occasion_order="zeta,alpha,next")
    assert scored.learning.dropna().index.unique("occasion").tolist() == ["next"]
    numbered = cd.fit(TABLE, Q, "dina", **READ, **QUICK).calibration
    first = TABLE[TABLE["time"] == 1]
    assert numbered.evaluate(first.assign(time=3), **READ).model.occasions == ("1", "2", "3")
    with pytest.raises(InputError, match="0 comes before 2"):
        numbered.evaluate(first.assign(time=0), **READ)


def test_one_occasion_or_none_tells_of_no_change(tmp_path):
    last = NAMED[NAMED["time"] == "alpha"]
    run("score", last, "--occasion", "time", "--learning", "l.csv", "--feedback", "pages.html")
    assert pd.read_csv("l.csv").filter(like="A").isna().all(axis=None)
    assert not any(cells("data-change", tmp_path / "pages.html"))
    named = pd.read_csv("mastery.csv")
    output = run("score", last, "--covariates", "x").output
    assert "as of occasion alpha" in output
    assert "Covariates never enter scoring" in output
    np.testing.assert_allclose(pd.read_csv("mastery.csv")[list(Q)], named[list(Q)])


def test_a_calibration_of_a_single_test_says_that_it_tells_nothing_of_change(tmp_path):
    single = cd.fit(TABLE[list(Q.index)], Q, "dina", **QUICK)
    single.calibration.save("model.json")
    refused = run("score", NAMED, "--occasion", "time", "--learning", "l.csv")
    assert "cannot tell who learnt what" in refused.output
    assert not list(tmp_path.glob("[lm]*.csv"))
    result = run("score", NAMED, "--occasion", "time", "--feedback", "pages.html")
    assert "tells nothing of change" in result.output
    np.testing.assert_allclose(pd.read_csv("mastery.csv")[list(Q)], single.mastery, atol=1e-9)
    assert cells("Occasion <strong>(.*)<", tmp_path / "pages.html")[:2] == [["zeta"], ["alpha"]]
    assert not any(cells("data-change", tmp_path / "pages.html"))


def test_a_page_tells_of_a_change_only_where_that_change_is_certain(fit, tmp_path):
    cd.write_feedback(fit, path := tmp_path / "pages.html")
    told, words = cells('data-change="(.*?)"', path), np.array(cells('td class="([A-Z_]+)"', path))
    assert not any(told[::2])
    told, gain, loss = np.array(told[1::2]), fit.learning.to_numpy(), fit.forgetting.to_numpy()
    np.testing.assert_array_equal(told == "LEARNT", gain >= 0.8)
    np.testing.assert_array_equal(told == "LOST", loss >= 0.8)
    assert (told == "LEARNT").any()
    seeming = (words[::2] == "NOT_YET") & (words[1::2] == "MASTERED") & (gain < 0.8)
    assert set(told[seeming]) == {"UNCLEAR"}


def test_the_profile_plot_draws_on_all_of_a_persons_occasions(fit):
    for occasion, row in (("zeta", 2), (None, 3)):
        ax = cd.plot.profile(fit, "2", occasion=occasion)
        assert [bar.get_width() for bar in ax.containers[0]] == pytest.approx(fit.mastery.iloc[row])
        assert ax.get_title("left") == f"Respondent 2, occasion {occasion or 'alpha'}"
    with pytest.raises(InputError, match="has the occasions 'zeta', 'alpha'"):
        cd.plot.profile(fit, "2", occasion="never")


def test_fit_writes_learning_only_for_a_repeated_test(fit):
    assert "give --occasion" in run("fit", NAMED, "--learning", "l.csv").output
    run("fit", NAMED, "--occasion", "time", "--learning", "l.csv")
    np.testing.assert_allclose(pd.read_csv("l.csv").filter(like="learnt"), fit.learning, atol=1e-9)


def test_dif_tests_drift_or_the_groups():
    output = run("dif", NAMED, "--occasion", "time", "-o", "out").output
    assert "Drift under DINA between 'zeta', 'alpha'" in output
    assert set(pd.read_csv("out/dif_effects.csv")["occasion"]) == {"alpha"}
    both = "--occasion", "time", "--groups", "arm"
    assert "DIF under DINA between 'control', 'taught'" in run("dif", NAMED, *both).output
    assert "Drift under" in run("dif", NAMED, *both, "--drift").output
