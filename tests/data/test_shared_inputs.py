"""Files that people have kept, each the same 60 respondents in another form."""

import json
import shlex

import pytest
from typer.testing import CliRunner

from cogdiag.cli.app import app


@pytest.fixture
def fit(shared, monkeypatch):
    monkeypatch.chdir(shared / "inputs")
    return lambda line: CliRunner().invoke(app, shlex.split(f"fit {line} --model dina --json"))


@pytest.mark.parametrize(
    "line",
    [
        "range-ids.parquet q-notes-first.xlsx",
        "missing-first.dat q-header-1-2.csv --missing -99",
        "sheet-per-class.xlsx q-two-forms.xlsx --sheet 5A,5B --q-sheet 'form B'",
        "ones-and-blanks.csv q-total.csv --blanks wrong",
        "scanner.csv q.csv --key key.csv --missing BLANK",
        "counts.csv q-marks.csv --frequencies count --q-columns fold,cut",
        "long-occasions.csv q-footnote.xlsx",
        "gradebook.xlsx gradebook.xlsx --missing abs",
        "records.csv q-skill-codes.csv",
        "warehouse.csv warehouse.csv",
        "windows-1252.csv q-skill-names.csv",
        "words.csv q.csv",
        "out-of.csv q.csv",
        "points.csv q.csv --recode 3=1",
        "extra-column.dat q.csv --items 1:7",
        "before-after.csv q.csv --items after_* --by-position",
        "packed.dat q.csv",
        "log.json log.json",
    ],
)
def test_the_result_of_the_clean_files(fit, line):
    result = json.loads(fit(line).stdout)
    assert (result["n"], result["n_params"]) == (60, 17)
    assert result["loglik"] == pytest.approx(-232.821, abs=1e-3)
