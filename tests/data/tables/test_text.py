import pytest

from cogdiag.data import as_qmatrix, as_responses, read_table, stream_responses
from cogdiag.errors import InputError

SCORES = [[1, 0, 1, 1], [0, -1, 0, 1], [1, 1, 0, 0]]
BODY = "{},1,0,1,1\nb,0,,0,1\nc,1,1,0,0\n"
HEADER = "id,E1,E2,E3,E4\n"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["Zoë", "Søren Ås", "Núñez", "45° €"])
def test_windows_and_unicode_text(q, tmp_path, encoding, name):
    text = (HEADER + BODY.format(name)).replace(",", "\t").replace("\n", "\r\n")
    (tmp_path / "x.txt").write_bytes(text.encode(encoding))
    data = as_responses(tmp_path / "x.txt", q)
    assert (data.ids[0], data.scores.tolist()) == (name, SCORES)
    assert ("encoding=" in " ".join(data.notes)) == (encoding == "cp1252")


def test_another_encoding_is_an_option(q, tmp_path):
    (tmp_path / "x.csv").write_bytes((HEADER + BODY.format("Иван")).encode("cp1251"))
    assert as_responses(tmp_path / "x.csv", q, encoding="windows-1251").ids[0] == "Иван"
    with pytest.raises(InputError, match="encoding="):
        as_responses(tmp_path / "x.csv", q, encoding="utf-8")
    (tmp_path / "q.csv").write_bytes("item,счёт\nE1,1\n".encode("cp1251"))
    assert as_qmatrix(tmp_path / "q.csv", q_encoding="cp1251").attributes == ("счёт",)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("place", [2**20 - 1, 2**20, 2**21 - 1, 2**21 + 500_000])
def test_an_accent_late_in_a_large_file(q, tmp_path, encoding, place):
    text = HEADER + "".join(f"{row:091},1,0,1,1\n" for row in range(place // 100 - 1))
    name = "o" * (place - len(text)) + "ë"
    (tmp_path / "x.csv").write_bytes(f"{text}{name},1,0,1,1\n".encode(encoding))
    assert as_responses(tmp_path / "x.csv", q).ids[-1] == name


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('"pupil\nid",E1,E2,"E3\n",E4\n' + BODY.format("a"), {}),
        ('Title\n"id", E1, E2, E3, E4, "a\r\nremark"\n' + BODY.format("a"), {}),
        ("1,0, 1 1\n0\t.,0 1\n1 1 0 0\n", {}),
        ("1,0,1,1\n0,.,0,1\n1 1 0 0\n", {}),
        ("1 0 1\n 1\n0 . 0\n 1\n1 1 0\n 0\n", {"record_lines": 2}),
        ("1,0,1,\n1\n0,.,0,\n1\n1,1,0,\n0\n", {"record_lines": 2}),
        ("1 0\n1 1\n0 .\n0 1\n1 1\n0 0\n", {"record_lines": 2}),
        ("1011\n0.01\n1100\n", {}),
        ("1001 1011\n1002 0901\n1003 1100\n", {"missing": 9}),
        ("name,answers\nann,1011\nbo,0 01\ncy,1100\n", {}),
        ("ann ABCD\nbob B*AD\ncat ADAA\n", {"key": list("ADCD")}),
        ("0011011\n0020 01\n0031100\n", {"widths": "3,4x1"}),
        ((HEADER + BODY.format("a")).replace(",", ":"), {"separator": ":"}),
        ("Test,of,the,spring,term\n" + HEADER + BODY.format("a"), {"header": 2}),
        (HEADER + "Name,Add,Carry,Both,Sum\n" + BODY.format("a"), {"skip_rows": 2}),
        ("1,0,1,1,7\n0,,0,1,7\n1,1,0,0,8\n", {"items": "1:4"}),
    ],
)
def test_layouts_of_text(q, write, text, options):
    assert as_responses(write(text), q, **options).scores.tolist() == SCORES
    assert next(stream_responses(write(text), q, **options)).scores.tolist() == SCORES


def test_a_row_that_starts_empty_after_a_carriage_return(q, write):
    data = as_responses(write("E1,E2,E3,E4\r,1,0,1\r1,0,1,1\r\r,0,1,1\r"), q)
    assert data.scores.tolist() == [[-1, 1, 0, 1], [1, 0, 1, 1], [-1, 0, 1, 1]]
    assert "left out as empty: row 4" in data.notes[0]


@pytest.mark.parametrize("first", ["-99 -99 -99 -99", "abs abs abs abs", "-99 -99 -99 1"])
def test_missing_codes_are_no_header(q, write, first):
    path = write(f"{first}\n1 0 1 1\n0 0 1 1\n")
    assert len(as_responses(path, as_qmatrix(q.entries), missing="-99,abs").scores) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 0\n1 1\n0 0\n0 1\n1 1\n0 0\n", "record_lines=|transposed"),
        ("1 0 1\n 1\n0 . 0\n 1\n1 1 0\n 0\n", "row 2 has fewer.*record_lines="),
        ("0011011\n0020101\n0031100\n", "widths="),
        ("1 1011\n2 001\n3 1100\n", "row 2.*3 characters for 4 items"),
        ((HEADER + BODY.format("a")).replace(",", ":"), "separator="),
        (HEADER + 'a,1,0,1,1\n"b,1,0,1,1\nc,1,0,1,1\n', "row 3: a quote"),
        ("1,0,1,1,7\n0,,0,1,7\n1,1,0,0,8\n", "items="),
    ],
)
def test_a_refusal_names_the_option(q, write, text, message):
    with pytest.raises(InputError, match=message):
        as_responses(write(text), q)


def test_labels_keep_their_spelling_far_down_a_file(q, write):
    path = write("E1,E2,E3,E4,g\n" + "1,0,1,1,1\n" * 300 + "1,0,1,1,1.10\n0,0,1,1,1.1\n")
    assert as_responses(path, q, groups="g").group_names == ("1", "1.1", "1.10")
    assert read_table(write("g\n1.10\n1.1\n"))["g"].tolist() == ["1.10", "1.1"]
    long = write("id,item,score\n" + "".join(f"7,i{n},1\n" for n in range(250)) + "007,i1,0\n")
    many = as_qmatrix(write("item,A\n" + "".join(f"i{n},1\n" for n in range(250)), "q.csv"))
    assert as_responses(long, many).ids.tolist() == ["7", "007"]


def test_a_word_far_down_a_column_of_numbers(q, write):
    path = write("E1,E2,E3,E4\n" + "1,0,1,1\n" * 300_000 + "abs,0.0,TRUE,\n")
    assert as_responses(path, q, missing="abs").scores[-1].tolist() == [-1, 0, 1, -1]


@pytest.mark.parametrize("name", ["x.rds", "x.rda", "x.xls", "x.csv.gz"])
def test_other_formats_are_refused_as_such(q, write, name):
    with pytest.raises(InputError, match="cannot read"):
        as_responses(write(HEADER, name), q)
