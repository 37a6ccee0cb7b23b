import json

import numpy as np
import pandas as pd
import pytest
from three_step import Q, answers, people
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    held, known = people(400, rng := np.random.default_rng(0))
    table = answers(held, rng).join(known).rename(lambda at: f"{at:04}").rename_axis("id")
    table["track"] = table["track"].replace("general", "=1+1")
    table.to_csv("x.csv")
    table[::-1][["ses", "grade", "track"]].to_csv("later.csv")
    Q.rename_axis("item").to_csv("q.csv")
    return table


def run(line):
    command, *rest = line.split()
    return CliRunner().invoke(app, [command, "x.csv", "q.csv", "--model", "dina", *rest])


@pytest.mark.parametrize("source", ["", "--data later.csv"])
def test_three_step_gives_the_librarys_tables(table, source):
    done = run(
        "three-step --covariates ses --outcomes grade,track --clusters school --json "
        f"--save-regression r.csv --save-outcomes o.csv {source}"
    )
    assert done.exit_code == 0, done.output
    fit = cd.fit(table, Q, "dina", clusters="school")
    expected = cd.three_step(fit, ["ses"], ["grade", "track"], data=table)
    pd.testing.assert_frame_equal(
        pd.DataFrame(json.loads(done.stdout)["outcomes"]), expected.outcomes
    )
    np.testing.assert_allclose(pd.read_csv("r.csv").se, expected.regression.se, rtol=1e-5)
    assert "'=1+1" in pd.read_csv("o.csv").category.tolist()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("three-step", "--covariates, --outcomes or both"),
        ("three-step --outcomes mark", "mark"),
        ("three-step --outcomes grade --save-regression r.csv", "needs --covariates"),
        ("three-step --outcomes grade --data later.csv --save-outcomes later.csv", "later.csv"),
        ("plausible-values -o x.csv", "x.csv"),
        ("plausible-values -o r.csv --sets 0", "--sets"),
    ],
)
def test_mistakes_write_nothing(table, tmp_path, line, words):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = run(line)
    assert done.exit_code == 2 and words in done.output
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_plausible_values_are_written_with_ids(table):
    done = run("plausible-values -o values.csv --sets 3 --seed 4")
    assert done.exit_code == 0 and "3 sets" in done.stdout
    written = pd.read_csv("values.csv", dtype={"id": str}, index_col="id")
    expected = cd.plausible_values(cd.fit("x.csv", "q.csv", "dina", seed=4), 3, 4).to_frame()
    assert written.index.tolist() == table.index.tolist() * 3
    np.testing.assert_array_equal(written, expected)
