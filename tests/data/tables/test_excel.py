import zipfile

import openpyxl
import pytest

from cogdiag.data import as_qmatrix, as_responses
from cogdiag.errors import InputError

HEADER = ["id", "E1", "E2", "E3", "E4"]
A = [HEADER, ["a", 1, 0, 1, 1], ["b", 0, 0, 0, 1]]
B = [["Class B"], ["E4", "E3", "E2", "E1", "ID", "remark"], [0, 0, 1, 1, "c", "late"]]
Q = [["Question", "add", "carry"], ["E1", "x"], ["E2", None, "x"], ["E3", "X", "x"], ["E4", "x"]]


def test_a_gradebook_as_both_tables(q, workbook):
    marks = [
        ["Unit test"],
        [],
        ["Schüler", *HEADER[1:], "Total"],
        ["Max marks", 1, 1, 1, 1, 4],
        *([*row, "=SUM(B5:E5)"] for row in A[1:]),
        ["Max", 1, 0, 0, 0, 1],
        ["Cy", *["abs"] * 4],
        ["Average", *["=AVERAGE(B5:B7)"] * 4],
        ["Note: Cy was ill."],
    ]
    path = workbook(
        {"About": [["made by", "us"]], "Marks": marks, "Skills": Q, "Old": A}, hidden="Old"
    )
    read = as_qmatrix(path)
    assert read.entries.tolist() == q.entries.tolist()
    data = as_responses(path, read, missing="abs")
    assert data.ids.tolist() == ["a", "b", "Max", "Cy"]
    assert data.scores.tolist() == [[1, 0, 1, 1], [0, 0, 0, 1], [1, 0, 0, 0], [-1] * 4]
    for name in ("About", "Old", "Unit test", "Max marks", "Average", "Note: Cy", "Total"):
        assert f"'{name}" in " ".join(data.notes)


def test_sheets_are_chosen_or_stacked(q, workbook):
    path = workbook({"5,A": A, "5B": B})
    with pytest.raises(InputError, match=r"'5,A', '5B'.*sheet="):
        as_responses(path, q)
    assert "no responses or items from '5B'" in as_responses(path, q, sheet="5,A").notes[0]
    for sheet in (["5,A", "5b"], "*"):
        data = as_responses(path, q, sheet=sheet, groups="sheet")
        assert data.scores.tolist() == [[1, 0, 1, 1], [0, 0, 0, 1], [1, 1, 0, 0]]
        assert (data.ids.tolist(), data.groups.tolist()) == (["a", "b", "c"], [0, 0, 1])
    with pytest.raises(InputError, match="Unknown sheet '5C'"):
        as_responses(path, q, sheet="5C")


def test_each_stacked_sheet_may_have_its_maxima(q, workbook):
    top = [HEADER, ["Max", 1, 1, 1, 1]]
    path = workbook({"A": [*top, *A[1:]], "B": [*top, ["c", 1, 1, 0, 0]]})
    assert as_responses(path, q, sheet="*").ids.tolist() == ["a", "b", "c"]


def test_a_faulty_sheet_is_not_passed_over(q, workbook):
    path = workbook({"A": A, "B": [HEADER, ["c", 1, "?", 1, 1]]})
    with pytest.raises(InputError, match="several sheets"):
        as_responses(path, q)
    with pytest.raises(InputError, match="row 2 of sheet 'B'"):
        as_responses(path, q, sheet="A,B")


def test_two_forms_of_a_q_matrix(workbook):
    path = workbook({"form A": Q[:4], "form B": Q})
    with pytest.raises(InputError, match="q_sheet="):
        as_qmatrix(path)
    assert len(as_qmatrix(path, q_sheet="form B").items) == 4


@pytest.mark.parametrize(
    ("row", "cell"), [(["c", 1, "=1*1", 1, 1], "C4"), (["=A3", 1, 1, 1, 1], "A4")]
)
def test_formulas_without_a_value(q, workbook, row, cell):
    with pytest.raises(InputError, match=f"cell {cell} is a formula"):
        as_responses(workbook({"S": [*A, row]}), q)
    with pytest.raises(InputError, match="cell B6 is a formula"):
        as_qmatrix(workbook({"S": [*Q, ["E5", "=B2", "x"]]}))


def rewritten(path, *changes):
    copy = path.with_name("copy.xlsx")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            text = old.read(name).decode()
            for before, after in changes:
                text = text.replace(before, after)
            new.writestr(name, text)
    return copy


def test_formulas_with_a_value_and_error_cells(q, workbook):
    path = workbook({"S": [*A, ["c", "=1*1", '=""', "#DIV/0!", 0]]})
    copy = rewritten(path, ("1*1</f>", "1*1</f><v>1</v>"), ('<c r="C4"', '<c r="C4" t="str"'))
    data = as_responses(copy, q)
    assert data.scores[2].tolist() == [1, -1, -1, 0]
    assert "'D4'" in data.notes[0]


def test_strict_open_xml(q, workbook):
    usual, strict = "schemas.openxmlformats.org/{}/2006/", "purl.oclc.org/ooxml/{}/"
    parts = ("spreadsheetml", "officeDocument", "drawingml")
    copy = rewritten(workbook({"S": A}), *((usual.format(x), strict.format(x)) for x in parts))
    assert as_responses(copy, q).scores.tolist() == [row[1:] for row in A[1:]]


def test_ids_as_the_sheet_shows_them(q, workbook):
    path = workbook({"S": [HEADER, [7, 1, 0, 1, 1], ["123456789012345678", 0, 0, 1, 1]]})
    book = openpyxl.load_workbook(path)
    book.active["A2"].number_format = "000"
    book.save(path)
    assert as_responses(path, q).ids.tolist() == ["007", "123456789012345678"]
