import json

import pandas as pd
import pytest
from small_banks import small_bank
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app

BANK = small_bank()
RULES = "--per-attribute A1=2-3,A2=1 --content c.csv --quotas <b>=2-2 --enemies i1,i4 --exclude i3"
SAME = {"per_attribute": {"A1": (2, 3), "A2": 1}, "content": "c.csv", "quotas": {"<b>": (2, 2)}}
SAME |= {"enemies": [["i1", "i4"]], "exclude": "i3"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cogdiag.workflows.item_bank.exchange._MOST_RESTARTS", 2)
    BANK.save("model.json")
    content = pd.DataFrame({"item": BANK.model.q.items, "topic": ["<b>", "b", "c"] * 5})
    content.to_csv("c.csv", index=False)


def run(line):
    return CliRunner().invoke(app, line.split())


def test_assemble(tmp_path):
    assert run("assemble model.json --length 3 -o out").exit_code == 0
    printed = run(f"assemble model.json --length 5 --forms 2 {RULES} -o out --json").stdout
    expected = cd.assemble(BANK, 5, forms=2, **SAME)
    assert json.loads(printed)["forms"] == expected.forms
    assert pd.read_csv("out/forms.csv").groupby("form")["item"].agg(list).tolist() == expected.forms
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert f"{expected.accuracy:.1%}" in page and "&lt;b&gt;" in page and "<b>" not in page


def test_adaptive(tmp_path):
    responses, profiles = BANK.simulate(50)
    responses.assign(pupil=range(100, 150)).to_csv("x.csv", index=False)
    profiles.to_csv("true.csv", index=False)
    stored = "--responses x.csv --profiles true.csv --id pupil"
    printed = run(
        f"adaptive model.json --max-items 7 --certainty .7 {stored} {RULES} -o out"
    ).stdout
    expected = cd.simulate_adaptive(
        BANK, 7, certainty=0.7, responses=responses, profiles=profiles, **SAME
    )
    assert expected.findings[0] in printed
    assert pd.read_csv("out/respondents.csv", index_col=0)["right"].mean() == expected.accuracy
    assert (tmp_path / "out/report.html").read_text("utf-8").count("<img") == 2


@pytest.mark.parametrize(
    "line, words",
    [
        ("assemble model.json", "either --length or --accuracy"),
        ("assemble model.json --length 4 --per-attribute 2+", "a least number or a range"),
        ("assemble model.json --length 4 --content c.csv --quotas 3", "NAME=3"),
        ("assemble model.json --length 2 --include i1,i2,i3", "include 'i3'"),
        ("adaptive model.json", "--max-items, --certainty or both"),
    ],
)
def test_a_mistake_writes_nothing(line, words, tmp_path):
    result = run(f"{line} -o out")
    assert result.exit_code == 2 and words in result.output and not (tmp_path / "out").exists()


def test_the_report_of_another_command_stays(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert "would be overwritten" in run("assemble model.json --length 3 -o .").output
    assert (tmp_path / "report.html").read_text() == "mine"
