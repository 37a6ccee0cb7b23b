import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rates = {"0": 0.2, "1": 0.8}
    q = pd.DataFrame({"add": [1, 1]}, ["u", "v"])
    cd.Calibration.from_probabilities(q, {"u": rates, "v": rates}, {"0": 0.5, "1": 0.5}).save("m")
    (tmp_path / "log.csv").write_text("id,item,score\n007,u,0\n007,u,1\nbo,u,0\n")
    (tmp_path / "next.csv").write_text("id,item\nbo,v\n007,v\n")
    return lambda line: CliRunner().invoke(app, ["predict", "m", "log.csv", *line.split()])


def test_wanted_rows_or_all_pairs_are_written(run):
    done = run("next.csv --attempts last")
    assert "left out 1 of 3 responses" in done.output
    written = pd.read_csv("predictions.csv", dtype={"id": str})
    assert written.drop(columns="probability").to_numpy().tolist() == [["bo", "v"], ["007", "v"]]
    assert_allclose(written.probability, [0.32, 0.68])
    assert run("--attempts first -o all.csv").exit_code == 0
    assert_allclose(pd.read_csv("all.csv")[["u", "v"]], 0.32)


def test_a_second_attempt_is_refused_with_the_flag(run):
    done = run("next.csv")
    assert done.exit_code == 2 and "--attempts first" in done.output
