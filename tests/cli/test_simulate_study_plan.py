import base64
import json
import re

import pandas as pd
import pytest
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app
from cogdiag.reporting.plots.study import study_curves

DESIGN = """
name = "<b>$x$"
replications = 2
[fixed]
q = "q.csv"
model = "dina"
[factors]
n = [50, 100]
[factors.quality]
"=1+1" = { guess = 0.1 }
"<b>$_$" = { guess = 0.3 }
"""


@pytest.fixture
def cogdiag(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cd.random_q(8, 2).to_csv("q.csv")
    return lambda line: CliRunner().invoke(app, line.split())


def test_simulate_writes_what_fit_reads(cogdiag, tmp_path):
    line = "simulate q.csv -o out -n 3000 --model dina --guess 0.1:0.3 --missing 0.1"
    assert cogdiag(line).exit_code == 0
    fit = cd.fit("out/responses.csv", "out/q.csv", "dina")
    truth = cd.load("out/true-model.json")
    assert abs(fit.calibration.probabilities - truth.probabilities).max() < 0.05
    before = (tmp_path / "q.csv").read_bytes()
    assert cogdiag("simulate q.csv -o .").exit_code == 0
    assert (tmp_path / "q.csv").read_bytes() == before


def test_simulate_writes_a_repeated_test_that_the_advised_options_read(cogdiag, tmp_path):
    persons = "--occasions 2 --covariate mastery=1 --treatment gain.A1=0.7,gain.A2=0"
    advice = cogdiag(f"simulate q.csv -o out -n 200 {persons}").stdout.split("Fit with ")[1]
    assert cogdiag(f"fit out/responses.csv q.csv --plug-in --starts 1 {advice}").exit_code == 0
    responses, profiles = (pd.read_csv(f"out/{n}.csv") for n in ("responses", "true-profiles"))
    assert len(profiles) == 400 and profiles.iloc[:, :2].equals(responses[["id", "occasion"]])
    assert list(pd.read_csv("out/true-effects.csv")["treatment_on_gain"]) == [0.7, 0]
    assert cogdiag("simulate q.csv -o out").exit_code == 0
    assert not (tmp_path / "out/true-effects.csv").exists()


def test_plan_finds_the_n_for_an_effect(cogdiag):
    line = "plan q.csv --model dina --odds-ratio A2=1.1 --power 0.9 --reps 3 --guess 0.1 --json"
    printed = json.loads(cogdiag(line).stdout)
    assert printed["n"] > 4000 and printed["hardest"] == "A2" and printed["targets"]["power"] == 0.9


def test_a_tilde_that_the_shell_left_is_the_home_folder(cogdiag, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    assert cogdiag("simulate q.csv --output=~/out").exit_code == 0
    assert len(pd.read_csv(tmp_path / "home/out/responses.csv")) == 1000
    assert not (tmp_path / "~").exists()


def test_study_writes_tables_and_a_report_in_which_text_stays_text(cogdiag, tmp_path):
    (tmp_path / "design.toml").write_text(DESIGN, "utf-8")
    assert cogdiag("study design.toml --output out --workers 1 --reps 3").exit_code == 0
    assert len(pd.read_csv("out/results.csv")) == 12
    assert set(pd.read_csv("out/anova.csv")["effect"]) == {"n", "quality"}
    assert pd.read_csv("out/summary.csv")["quality"][0] == "'=1+1"
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "<b>" not in page and "&lt;b&gt;$x$" in page
    assert b"&lt;b&gt;$_$" in base64.b64decode(re.search('base64,([^"]+)', page)[1])
    study = cd.load_study("out")
    (line,) = study_curves(study, "e_rmse", where={"quality": "=1+1"}).lines
    assert list(line.get_ydata()) == list(study.summary["e_rmse"][::2])


@pytest.mark.parametrize("more", ["n = 20\nestimator = 'general'", "[factors]\nn = [1, 2]"])
def test_a_study_with_little_to_show_has_a_report(cogdiag, tmp_path, more):
    (tmp_path / "design.toml").write_text(f"[fixed]\nq = 'q.csv'\nmissing = 0.8\n{more}", "utf-8")
    assert cogdiag("study design.toml -o out --workers 1 --reps 1").exit_code == 0
    assert "No analysis of variance" in (tmp_path / "out/report.html").read_text("utf-8")


def test_plan_prints_json_and_saves_its_curve(cogdiag, tmp_path):
    result = cogdiag("plan q.csv --model dina --accuracy 0.95 --max-n 100 --json --plot curve.png")
    printed = json.loads(result.stdout)
    assert printed["n"] is None and 0.5 < printed["ceiling"] < 0.95 and printed["more_items"] > 0
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "line",
    [
        "simulate -o out",
        "simulate q.csv -o out --guess low",
        "simulate --items 5 --attributes 4 -o out",
        "study absent.toml -o out",
        "study sen-cohen -o q.csv",
        "study sen-cohen -o out --workers 0",
        "plan",
        "plan q.csv --growth much",
        "simulate q.csv -o out --occasions 2 --treatment gain=1,gain.A1=0",
        "plan q.csv --plot curve.doc",
    ],
)
def test_a_mistake_gives_one_message_and_writes_nothing(cogdiag, tmp_path, line):
    result = cogdiag(line)
    assert result.exit_code == 2 and result.stderr.startswith("Error: ")
    assert [path.name for path in tmp_path.iterdir()] == ["q.csv"]
