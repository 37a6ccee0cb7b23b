import numpy as np
import pandas as pd
import pytest

from cogdiag.data import as_qmatrix, as_responses, read_table, stream_responses
from cogdiag.errors import InputError

SCORES = [[1, 0, 1, 1], [0, -1, 0, 1], [-1, -1, -1, -1]]
IDS = ["007", "010", "011"]
CLEAN = "id,E1,E2,E3,E4,w\n007,1,0,1,1,1.5\n010,0,,0,1,2\n011,,,,,0.25\n"
DOTTED = "id E1 E2 E3 E4 w\n007 1 0 1 1 1.5\n010   0 . 0 1 2\n 011 * * . . .25 \n"

VARIANTS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces and case": CLEAN.replace(",", " , ").replace("E", "e"),
    "title": "Spring test, grade 4\nExported today\n\n" + CLEAN,
    "padded title": "Spring test,,,,,\nPupils:,3,,,,\n,,,,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n  \n"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters below the header": CLEAN.replace("\n", ",\n").replace("w,", "w"),
    "write.csv": CLEAN.replace("id", '""').replace(",,0,1", ",NA,0,1"),
    "write.table": DOTTED.replace("id ", ""),
    "whitespace": DOTTED,
    "whitespace title": "Results of the spring test\n" + DOTTED,
    "truth values": CLEAN.replace("007,1,0", "007,TRUE,FALSE").replace("010,0", "010,false"),
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_spellings_of_one_file(q, write, text):
    data = as_responses(write(text), q, weights="w")
    assert data.scores.tolist() == SCORES
    assert (data.ids.tolist(), data.weights.tolist()) == (IDS, [1.5, 2, 0.25])


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("1 0 1 1\n0 . 0 1\n* * * *\n", None),
        ("Spring test\n1,0,1,1\n0,,0,1\n\nNA,NA,NA,NA\n", None),
        ("0,1,2,3\n1,0,1,1\n0,,0,1\nNA,NA,NA,NA\n", None),
        ("1,0,1,1,\n0,,0,1,\nNA,,,,\n", None),
        ("007 1 0 1 1\n010 0 . 0 1\n011 . . . .\n", IDS),
        ("ann,1,0,1,1\nbo,0,,0,1\ncy,,,,\n", ["ann", "bo", "cy"]),
    ],
)
def test_files_without_item_names(q, write, text, ids):
    data = as_responses(write(text, "data.dat"), q)
    assert data.scores.tolist() == SCORES
    assert (None if data.ids is None else data.ids.tolist()) == ids


@pytest.mark.parametrize("first", ["1,,,", ",,,1", "NA,NA,NA,NA"])
def test_a_sparse_first_row_is_no_title(q, write, first):
    assert len(as_responses(write(f"{first}\n1,0,1,1\n0,0,1,1\n"), q).scores) == 3


def test_items_named_by_numbers(write):
    q = as_qmatrix(write("item,A\n3,1\n1,1\n2,1\n", "q.csv"))
    assert as_responses(write("1,2,3\n1,0,0\n1,1,0\n"), q).scores.tolist() == [[0, 1, 0], [0, 1, 1]]


@pytest.mark.parametrize("suffix", [".xlsx", ".sav", ".dta", ".parquet"])
def test_other_formats(q, write, tmp_path, suffix):
    import pyreadstat

    frame, path = read_table(write(CLEAN)), tmp_path / f"data{suffix}"
    {
        ".xlsx": lambda: frame.to_excel(path, index=False, startrow=2, startcol=1),
        ".sav": lambda: pyreadstat.write_sav(frame, str(path)),
        ".dta": lambda: frame.to_stata(path, write_index=False),
        ".parquet": lambda: frame.to_parquet(path),
    }[suffix]()
    data = as_responses(path, q, weights="w")
    assert data.scores.tolist() == SCORES
    assert (data.ids.tolist(), data.weights.tolist()) == (IDS, [1.5, 2, 0.25])
    assert read_table(path)["w"].sum() == 3.75
    with pytest.raises(InputError, match="Cannot read"):
        read_table(write(CLEAN, f"damaged{suffix}"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bytes(range(256)) * 4, "is not text"),
        (b"id,E1,E2,E3,E4\n", "no respondents"),
        (b"Title\nid,E1,E2,E3,E4\n\na,1,9,1,1\n", r"data.csv, row 4 \(id 'a'\), column 'E2'"),
        (CLEAN.encode() + b"012,1,1,1,1,1,1\n", "row 5 has more than the 6 cells"),
        (CLEAN.encode() + b"012,1,1,1,1,1,1,1,1\n", "row 5 has more than the 6 cells"),
        (b"?,1,1,0\n0,0,1,1\n", "row 1, column 1"),
        (b"1 0 1 1\n0 0 1\n1 1 1 1\n", "row 2 has fewer than 4 values"),
    ],
)
def test_faulty_files(q, tmp_path, content, message):
    (tmp_path / "data.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        as_responses(tmp_path / "data.csv", q)


def test_absent_file(tmp_path):
    with pytest.raises(InputError, match="There is no file"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize("rows", [70, 300])
def test_pieces_add_up_to_the_whole(q, tmp_path, suffix, ids, rows):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (1000, 4)), columns=q.items)
    if ids:
        frame.insert(0, "tag", [f"{row:05}" for row in range(1000)])
    path = tmp_path / f"data{suffix}"
    save = frame.to_csv if suffix == ".csv" else frame.to_parquet
    save(path, index=False)
    pieces = list(stream_responses(path, q, rows=rows))
    assert max(len(piece.scores) for piece in pieces) == rows
    assert np.array_equal(np.vstack([piece.scores for piece in pieces]), frame[list(q.items)])
    labels = [name for piece in pieces for name in piece.index]
    assert labels == list(frame["tag"] if ids else range(1000))

    frame.loc[900, "E2"] = 9
    save(path, index=False)
    with pytest.raises(InputError, match=rf"row {902 if suffix == '.csv' else 901}\b.*'E2'"):
        list(stream_responses(path, q, rows=rows))


@pytest.mark.parametrize("extra", [",1", ",1,1"])
def test_a_long_row_at_the_start_of_a_piece(q, write, extra):
    path = write("E1,E2,E3,E4\n" + "1,0,1,1\n" * 200 + f"1,0,1,1{extra}\n" + "1,0,1,1\n")
    with pytest.raises(InputError, match="202"):
        list(stream_responses(path, q, rows=200))


def test_streaming_a_long_table(q, write):
    path = write("id,item,score\na,E1,1\nb,E1,0\na,E2,0\n")
    pieces = stream_responses(path, q, rows=1, subset=True)
    assert [piece.scores.tolist() for piece in pieces] == [[[1, 0, -1, -1]], [[0, -1, -1, -1]]]


@pytest.mark.filterwarnings("ignore:Ids repeat")
def test_public_data_sets_load_as_they_stand(shared):
    paths = sorted(shared.glob("data/*/q*.csv"))
    paths = [path for path in paths if path.parent.name not in ("options", "strategies")]
    assert paths
    for path in paths:
        q = as_qmatrix(path)
        data = as_responses(path.with_name("responses.csv"), q)
        plain = pd.read_csv(path.with_name("responses.csv"), dtype=str)
        assert np.array_equal(data.scores, plain[list(q.items)].astype(float).fillna(-1))
        if plain.columns[0] not in q.items:
            assert data.ids.tolist() == plain.iloc[:, 0].tolist()
