from unittest.mock import patch

from hypothesis import example, given, settings
from hypothesis import strategies as st

from cogdiag.data import Reading
from cogdiag.data.cells import labels_of
from cogdiag.data.tables import text
from cogdiag.data.tables.files import as_table
from cogdiag.errors import InputError

usual = st.sampled_from(["0", "1", "", "007", "NA", "é", '"a,b"', '"a""b"', '""', "1.0"])
odd = st.sampled_from([" 1", "1 ", ' "a"', '"a" ', 'a"b', '"a', '"a\nb"', ",", "\n", "\r", " "])
lines = st.lists(st.one_of(*[usual] * 9, odd), min_size=3, max_size=3).map(",".join) | st.just("")


def outcome(path):
    try:
        table = as_table(path, "", Reading(encoding="utf-8", separator=",").file, list)
    except InputError as error:
        return str(error)
    cells = [labels_of(column) for column in table.columns]
    return table.header, cells, table.row_numbers.tolist(), table.empty_lines, table.notes


@settings(max_examples=50)
@given(
    st.sampled_from(["id,item,score", "Title\n\nid,a,b", '\ufeff"id","a","b"', '"A\nB"\nid,a,b']),
    st.lists(lines, min_size=1, max_size=5),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
)
@example("\ufeff1,0,1", ["0,1,1"], "\n", True)
@example('"A\nB"\nid,a,b', ["0,1,1"], "\n", True)
@example('Title,,\n"x\ny",,\nid,a,b', ["0,1,1", "1,1,1"], "\n", True)
def test_both_parsers_give_one_table(tmp_path_factory, top, body, ending, closed):
    path = tmp_path_factory.getbasetemp() / "parsed.csv"
    path.write_bytes((ending.join([top, *body]) + ending * closed).encode())
    with patch.object(text, "read_regular", return_value=None):
        expected = outcome(path)
    assert outcome(path) == expected
