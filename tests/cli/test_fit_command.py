import inspect
import json
import subprocess
import sys

import pandas as pd
import pytest
import typer
from matplotlib import style
from small_tests import dina_data
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app
from cogdiag.data import as_responses


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    responses, q = dina_data(200)
    responses.assign(id=[f"{i:04}" for i in range(200)], sex=["f", "m"] * 100).to_csv(
        "x.csv", index=False
    )
    q.to_csv("q.csv")
    return lambda line: CliRunner().invoke(app, line.split())


def test_fit_prints_json_and_writes_its_files(run):
    result = run("fit x.csv q.csv --model dina,i15=llm --json --save m.json --mastery m.csv")
    figures = json.loads(result.stdout)
    assert (figures["n"], figures["n_params"], figures["converged"]) == (200, 39, True)
    assert cd.load("m.json").evaluate("x.csv").loglik == pytest.approx(figures["loglik"])
    assert pd.read_csv("m.csv", dtype=str).id[7] == "0007"


@pytest.mark.parametrize(
    ("options", "n_params"),
    [
        ("--hierarchy A1>A2>A3", 40),
        ("--model dina --groups sex --free-items i10", 46),
        ("--model dina --structure 2pl", 36),
        ("--max-order 1", 44),
    ],
)
def test_options_reach_the_model(run, options, n_params):
    assert json.loads(run(f"fit x.csv q.csv --json {options}").stdout)["n_params"] == n_params


def test_options_that_change_no_count_of_parameters_reach_the_fit(run):
    options = "--prior auto --starts 1 --no-monotone --bound i1,guess,0,0.05 --save m.json"
    figures = json.loads(run(f"fit x.csv q.csv --model dina --json {options}").stdout)
    assert figures["prior"] and not figures["monotone"]
    assert figures["convergence"]["n_starts"] == 1
    assert cd.load("m.json").guess_slip.guess["i1"] == pytest.approx(0.05)


@pytest.mark.parametrize("command", ["fit", "analyze"])
def test_every_keyword_of_fit_has_an_option(command):
    keywords = {
        name
        for function in (cd.fit, as_responses)
        for name, each in inspect.signature(function).parameters.items()
        if each.default is not each.empty
    } - {"subset"}  # which only scoring passes
    parameters = typer.main.get_command(app).commands[command].params
    options = {option for each in parameters for option in each.opts}
    spelt = {"--" + {"bounds": "bound"}.get(name, name).replace("_", "-") for name in keywords}
    assert spelt - options == set()


def test_the_tolerance_reaches_em(run):
    loose, tight = (
        json.loads(run(f"fit x.csv q.csv --json --starts 1 --tolerance {each}").stdout)
        for each in (0.01, 1e-9)
    )
    assert tight["convergence"]["last_change"] < 1e-9 < 1e-5 < loose["convergence"]["last_change"]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("simulate q.csv", "responses.csv"),
        ("simulate --items 9 --attributes 2", "q.csv"),
        ("dif x.csv q.csv --groups sex", "dif.csv"),
        ("demo", "simulated-q.csv"),
        ("study sen-cohen", "report.html"),
    ],
)
def test_no_command_replaces_a_file_in_its_folder_that_it_did_not_write(run, tmp_path, line, name):
    (tmp_path / "out").mkdir()
    (mine := tmp_path / "out" / name).write_text("mine")
    result = run(f"{line} -o out")
    assert (result.exit_code, "not from an earlier run" in result.stderr) == (2, True)
    assert (list(mine.parent.iterdir()), mine.read_text()) == ([mine], "mine")


def test_a_commands_picture_ignores_the_users_style_and_replaces_its_own(run, tmp_path):
    line = "dif x.csv q.csv --groups sex --model dina -o out"
    assert run(line).exit_code == 0
    first = (tmp_path / "out/dif.png").read_bytes()
    with style.context(["dark_background", {"text.usetex": True}]):
        assert run(line).exit_code == 0
    assert (tmp_path / "out/dif.png").read_bytes() == first


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit x.csv q.csv --model nope", "Unknown model"),
        ("fit gone.csv q.csv", "gone.csv"),
        ("fit x.csv q.csv --save q.csv", "q.csv"),
        ("fit x.csv q.csv --save m.csv --mastery ./new/../m.csv", "the same file"),
        ("fit x.csv q.csv --hierarchy A1", "in quotes"),
        ("fit x.csv q.csv --method best", "Unknown method"),
        ("classify x.csv q.csv -o x.csv", "x.csv"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(run, line, words):
    result = run(line)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert words in result.stderr


@pytest.mark.parametrize("save", [".", "q.csv/m.json"])
def test_an_output_that_cannot_be_written_stops_the_others_too(run, tmp_path, save):
    result = run(f"fit x.csv q.csv --mastery m.csv --save {save}")
    assert (result.exit_code, "Cannot write" in result.stderr) == (2, True)
    assert not (tmp_path / "m.csv").exists()


def test_csv_text_is_not_passed_off_as_a_workbook(run):
    result = run("fit x.csv q.csv --mastery m.xlsx")
    assert (result.exit_code, "m.csv" in result.stderr) == (2, True)


def test_classify_writes_profiles(run):
    assert "200 respondents" in run("classify x.csv q.csv -o p.csv --method conjunctive").stdout
    expected = cd.classify_nonparametric("x.csv", "q.csv", "conjunctive").profiles
    assert pd.read_csv("p.csv").A2.tolist() == expected.A2.tolist()


def test_help_needs_no_numerical_library():
    program = "import sys, cogdiag.cli; print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


@pytest.mark.filterwarnings("default::cogdiag.CogdiagWarning")
@pytest.mark.parametrize(
    "line",
    [
        "fit x.csv q.csv --model dina",
        "classify x.csv q.csv -o out.csv",
        "dif x.csv q.csv --model dina --groups sex",
        "analyze x.csv q.csv --models dina",
    ],
)
def test_a_warning_is_not_repeated_as_a_note(run, monkeypatch, line):
    monkeypatch.setattr("cogdiag.estimation.convergence._MOST_MASTERY_ERROR", 0)
    pd.read_csv("x.csv").assign(id=[*range(100)] * 2, room=1).to_csv("x.csv", index=False)
    result = run(line)
    said = " ".join((result.stdout + result.stderr).split())
    assert (said.count("Ids repeat"), said.count("Note: Ignored columns")) == (1, 1)
    assert said.count("Monte Carlo error of") == line.startswith(("fit", "analyze"))
    assert "Warning: Ids repeat" in result.stderr


@pytest.mark.filterwarnings("default::cogdiag.CogdiagWarning")
def test_json_keeps_a_note_that_is_also_a_warning(run):
    result = run("fit x.csv q.csv --model dina --id sex --json")
    assert any(note.startswith("Ids repeat") for note in json.loads(result.stdout)["notes"])
    assert result.stderr.count("Warning: Ids repeat") == 1
