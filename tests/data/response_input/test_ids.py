import csv
import json
import uuid

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest

import cogdiag as cd
from cogdiag.data import as_responses, stream_responses, write_csv
from cogdiag.errors import CogdiagWarning
from cogdiag.reporting.workbook import writing_workbook

LARGE = 123456789012345678


@pytest.fixture
def frame(q):
    return pd.DataFrame(np.random.default_rng(0).integers(0, 2, (500, 4)), columns=q.items)


def streamed(path, q):
    return [label for piece in stream_responses(path, q, rows=200) for label in piece.index]


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(101, 601),
        pd.RangeIndex(0, 1000, 2, name="id"),
        pd.Index(np.arange(500)[::-1] + LARGE),
        pd.date_range("2024-01-01", periods=500, freq="h", name="at"),
    ],
)
def test_a_parquet_index(q, frame, tmp_path, index):
    frame.set_axis(index).to_parquet(tmp_path / "x.parquet")
    assert list(as_responses(tmp_path / "x.parquet", q).index) == list(index)
    assert streamed(tmp_path / "x.parquet", q) == list(index)


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([None, *range(LARGE, LARGE + 499)]),
        pa.array([None, *range(499)]),
        pa.array([uuid.UUID(int=n).bytes for n in range(500)], pa.uuid()),
    ],
)
def test_a_parquet_column(q, frame, tmp_path, ids):
    pyarrow.parquet.write_table(pa.table({"id": ids, **frame}), tmp_path / "x.parquet")
    assert streamed(tmp_path / "x.parquet", q) == [
        "" if each is None else str(each) for each in ids.to_pylist()
    ]


@pytest.mark.parametrize("suffix", [".por", ".xpt", ".json", ".jsonl"])
def test_further_formats(q, frame, tmp_path, suffix):
    table, path = frame.assign(id=[f"{n:04}" for n in range(500)]), tmp_path / f"x{suffix}"
    if "json" in suffix:
        table.to_json(path, orient="records", lines=suffix == ".jsonl")
    else:
        (pyreadstat.write_por if suffix == ".por" else pyreadstat.write_xport)(table, str(path))
    data = as_responses(path, q)
    assert data.ids.tolist() == table["id"].tolist()
    assert np.array_equal(data.scores, frame)


def test_a_nested_json_log(q, write):
    logs = [{"exer_id": item, "score": n % 2} for n, item in enumerate(q.items)]
    data = as_responses(write(json.dumps([{"user_id": LARGE, "logs": logs}]), "log.json"), q)
    assert (data.ids.tolist(), data.scores.tolist()) == ([str(LARGE)], [[0, 1, 0, 1]])


def test_r_writes_round_numbers_with_an_exponent(q, write):
    rows = "".join(f"{name},1,0,1,1\n" for name in ("99999", "1e+05", "1.2e+07", "1e5"))
    data = as_responses(write("id,E1,E2,E3,E4\n" + rows), q)
    assert data.ids.tolist() == ["99999", "100000", "12000000", "1e5"]


def test_repeated_ids_are_said_aloud(q, frame, tmp_path):
    frame["id"] = np.arange(500) % 250
    frame.to_csv(tmp_path / "x.csv", index=False)
    said = "500 rows have only 250 different ids"
    for source in (frame, frame.set_index("id"), tmp_path / "x.csv"):
        with pytest.warns(CogdiagWarning, match=said):
            assert said in as_responses(source, q).notes[-1]
    *_, last = stream_responses(tmp_path / "x.csv", q, rows=200, subset=True)
    assert said in last.notes[-1]


@pytest.mark.parametrize(
    ("label", "text"),
    [
        (LARGE, str(LARGE)),
        (1e14, "100000000000000"),
        (uuid.UUID(int=5), "00000000-0000-0000-0000-000000000005"),
        (pd.Timestamp("2024-03-01 08:30", tz="UTC"), "2024-03-01 08:30:00+00:00"),
        ("Zoë", "Zoë"),
    ],
)
def test_ids_in_the_outputs(tmp_path, label, text):
    table = pd.DataFrame({"p": [0.5]}, pd.Index([label], name="id"))
    write_csv(table, tmp_path / "x.csv")
    with writing_workbook({"mastery": ("", table)}, tmp_path / "x.xlsx"):
        pass
    with (tmp_path / "x.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1] == [text, "0.5"]
    assert list(openpyxl.load_workbook(tmp_path / "x.xlsx")["mastery"].values)[1] == (text, 0.5)


def test_a_report_keeps_odd_ids_and_names_what_was_left_out(q, frame, write, tmp_path):
    frame.index = pd.Index([uuid.UUID(int=n) for n in range(500)], name="id")
    path = write("item,add\ufffe,carry,Points\nE1,1,0,2\nE2,0,1,1\nE3,1,1,1\nE4,1,0,1\n")
    analysis = cd.analyze(frame.assign(shoe=1).head(60), path, models="dina", plug_in=True)
    page = cd.write_analysis(analysis, tmp_path / "out").read_text("utf-8")
    assert all(name in text for name in ("Points", "shoe") for text in (page, str(analysis)))
    sheet = openpyxl.load_workbook(tmp_path / "out" / "tables.xlsx")["mastery"]
    assert (sheet["B1"].value, sheet["A2"].value) == ("add ", str(frame.index[0]))
    assert b",deviance," in (tmp_path / "out" / "tables" / "model_comparison.csv").read_bytes()
