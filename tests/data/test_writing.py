import csv
import io

import numpy as np
import pandas as pd
import pytest

from cogdiag.data import refuse_overwrite, replacing, replacing_csv, write_csv
from cogdiag.errors import CogdiagError, InputError


def test_a_failed_write_leaves_the_old_file(write, tmp_path):
    path = write("old")
    with pytest.raises(RuntimeError), replacing(path) as temporary:
        temporary.write_text("half")
        raise RuntimeError
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_new_file_has_folders_and_normal_permissions(write, tmp_path):
    path = tmp_path / "a" / "b.txt"
    with replacing(path) as temporary:
        temporary.write_text("new")
    assert path.read_text() == "new"
    assert path.stat().st_mode == write("").stat().st_mode


def test_inputs_are_never_overwritten(write, tmp_path):
    path = write("data")
    with pytest.raises(InputError, match="overwrite"), replacing(path, inputs=[None, str(path)]):
        pass
    with pytest.raises(InputError, match="overwrite"):
        refuse_overwrite([tmp_path / "new" / ".." / path.name], [pd.DataFrame(), path])
    refuse_overwrite([tmp_path / "other.csv"], [path])


def test_system_errors_are_ours(write):
    with pytest.raises(CogdiagError, match="Cannot write"):
        write_csv(pd.DataFrame({"a": [1]}), write("") / "below.csv")


def test_text_stays_text(tmp_path):
    ids = ["=1+1", "-2+3", "@x", "000809", "-5", 'Zoë, "Z"\nB']
    frame = pd.DataFrame({"=p": [0.1, np.nan, 1, -2, 1 / 3, 0]}, index=pd.Index(ids, name="id"))
    write_csv(frame, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbfid,")
    assert header == ["id", "'=p"]
    assert [row[0] for row in rows] == ["'=1+1", "'-2+3", "'@x", *ids[3:]]
    np.testing.assert_array_equal([float(row[1] or "nan") for row in rows], frame["=p"])


@pytest.mark.parametrize(("last", "encoding"), [("Zoe", "ascii"), ("Zoë", "utf-8-sig")])
def test_only_text_that_needs_it_has_a_byte_order_mark(tmp_path, last, encoding):
    text = "id\n" + "a\n" * 2**20 + last
    with replacing_csv(tmp_path / "out.csv") as file:
        file.write(text)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [text.encode(encoding)]


def test_appending_to_an_open_file():
    frame = pd.DataFrame({"profile": pd.Categorical(["010", None]), "mixed": [1, "a"]})
    file = io.StringIO()
    write_csv(frame.iloc[:1], file)
    write_csv(frame.iloc[1:], file, header=False)
    assert file.getvalue() == ",profile,mixed\n0,010,1\n1,,a\n"


def test_a_file_that_another_program_has_locked_stays_and_the_message_says_what_to_do(
    write, tmp_path, monkeypatch
):
    def denied(source, target):
        raise PermissionError(13, "Access is denied")

    path = write("old")
    monkeypatch.setattr(type(path), "replace", denied)
    with pytest.raises(CogdiagError, match="close it"):
        write_csv(pd.DataFrame({"a": [1]}), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
