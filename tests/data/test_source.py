"""Notes and messages where one file holds several inputs."""

import pandas as pd
import pytest

from cogdiag.data import as_qmatrix, as_responses
from cogdiag.errors import InputError

SHEETS = {
    "Marks": [["id", "E1", "E2", "E3"], ["a", "A", "B", "A"], ["b", "B", "A", "C"]],
    "Skills": [["item", "add", "carry"], ["E1", 1, 0], ["E2", 0, 1], ["E3", 1, 1]],
    "Key": [["item", "key"], ["E1", "A"], ["E2", "B"], ["E3", "C"]],
}
LONG = "id,item,resp,room,{}\n1,E1,1,a,{}\n1,E2,0,a,{}\n2,E1,0,b,{}\n2,E2,1,b,{}\n"


def notes(responses, q, **reading):
    return as_responses(responses, as_qmatrix(q), **reading).notes


def test_a_sheet_that_any_input_reads_is_not_left_out(workbook):
    path = workbook(SHEETS)
    assert notes(path, path, key=path) == ()
    path = workbook(SHEETS | {"About": [["A unit test"]]})
    assert notes(path, path, key=path) == (
        "book.xlsx: read the sheets 'Skills', 'Key', 'Marks', and no responses or items from "
        "'About'.",
    )
    copy = workbook(SHEETS, "copy.xlsx")
    assert (
        "copy.xlsx: read the sheet 'Skills', and no responses or items from 'Marks', 'Key'."
        in notes(path, copy, key=path)
    )


@pytest.mark.parametrize(
    ("heading", "entries"),
    [("Qmatrix__add,Qmatrix__carry", ["1,0", "0,1"]), ("skills", ["add", "carry"])],
)
def test_a_column_that_either_input_reads_is_not_ignored(write, heading, entries):
    text = LONG.format(heading, *entries * 2)
    for source in (write(text), pd.read_csv(write(text))):
        ignoring = [note for note in notes(source, source) if "Ignored" in note or "left" in note]
        assert [note.partition("Ignored columns: ")[2] for note in ignoring] == ["'room'."]
    assert f"'room', '{heading[:6]}" in notes(write(text), write(text, "q.csv"))[-1]


def test_a_name_is_suggested_only_for_a_single_item(q, write):
    with pytest.raises(InputError, match=r"Its unmatched names are 'E01', 'E02'\. Use"):
        as_responses(write("id,E01,E02,E3,E4\na,1,0,1,0\n"), q)
    with pytest.raises(InputError, match="Did you mean 'E01'"):
        as_responses(write("id,E01,E2,E3,E4\na,1,0,1,0\n"), q)
