"""A large workbook is written by a second process, to the same effect."""

import sys

import numpy as np
import pandas as pd
import psutil
import pytest

from cogdiag.reporting import xlsx
from cogdiag.reporting.workbook import writing_workbook

FRAME = pd.DataFrame(np.random.default_rng(0).random((3000, 8)), columns=[*"abcdefgh"]).assign(
    text="=1+1", flag=True, gaps=pd.array([1, None] * 1500), huge=np.inf
)


def written(path, n_threads):
    with writing_workbook({"table": ("A caption.", FRAME)}, path, n_threads):
        pass
    return pd.read_excel(path, "table")


def test_the_second_process_writes_the_same_cells(tmp_path, monkeypatch):
    here = written(tmp_path / "here.xlsx", 1)
    assert (here["text"] == "=1+1").all() and here["huge"].isna().all()
    monkeypatch.delattr(xlsx, "write_sheets")
    pd.testing.assert_frame_equal(written(tmp_path / "apart.xlsx", 2), here)


def test_without_a_second_process_the_first_writes(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "no-python"))
    assert len(written(tmp_path / "x.xlsx", 2)) == len(FRAME)


def test_an_error_of_the_second_process_is_raised_in_the_first(tmp_path):
    with pytest.raises(FileNotFoundError):
        written(tmp_path / "no-folder" / "x.xlsx", 2)


def test_ctrl_c_leaves_no_process(tmp_path):
    before = set(psutil.Process().children())
    writing = writing_workbook({"table": ("", FRAME)}, tmp_path / "x.xlsx", 2)
    with pytest.raises(KeyboardInterrupt), writing:
        assert set(psutil.Process().children()) - before
        raise KeyboardInterrupt
    assert set(psutil.Process().children()) <= before
