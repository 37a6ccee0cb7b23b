import openpyxl
import pandas as pd
import pytest

from cogdiag.data import as_qmatrix


@pytest.fixture
def q():
    entries = {"add": [1, 0, 1, 1], "carry": [0, 1, 1, 0]}
    return as_qmatrix(pd.DataFrame(entries, index=["E1", "E2", "E3", "E4"]))


@pytest.fixture
def write(tmp_path):
    def write(text, name="data.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def workbook(tmp_path):
    def workbook(sheets, name="book.xlsx", hidden=()):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = "hidden" if title in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / name)
        return tmp_path / name

    return workbook
