"""Tables as one Excel workbook."""

import io
import re
from collections.abc import Mapping
from math import inf, isfinite
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter import Workbook

from cogdiag.data.cells import label

MOST_ROWS = 20_000
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LEAST_ROUNDED = 10**11  # Excel shows 1E+11 from here on, and keeps only 15 digits
_LONGEST_NAME = 31  # of a sheet
_P_VALUE = re.compile("(.+_)?p")
_COUNT = re.compile("n|df|parameters|tests|significant.*")
_FLAGS = (bool, np.bool_)
_NUMBERS = (float, int, Real)  # the first two are far quicker to check


def write_workbook(tables: Mapping[str, tuple[str, pd.DataFrame]], path: Path) -> None:
    """Write a sheet for each name, caption and frame, after a sheet that lists them."""
    captions = {
        name: caption
        if len(frame) <= MOST_ROWS
        else f"{caption} Too long for this workbook: see {name}.csv."
        for name, (caption, frame) in tables.items()
    }
    book = Workbook(content := io.BytesIO(), {"in_memory": True})
    _add_sheet(book, "contents", pd.Series(captions, name="table").rename_axis("sheet").to_frame())
    for name, (_, frame) in tables.items():
        if len(frame) <= MOST_ROWS:
            _add_sheet(book, name, frame)
    book.close()
    path.write_bytes(content.getvalue())


def _add_sheet(book: Workbook, name: str, frame: pd.DataFrame) -> None:
    sheet, flat = book.add_worksheet(name[:_LONGEST_NAME]), frame.reset_index(allow_duplicates=True)
    sheet.freeze_panes(1, 0)
    bold = book.add_format({"bold": True})
    over_numbers = book.add_format({"bold": True, "align": "right"})
    for at, (heading, column) in enumerate(flat.items()):
        values = column.tolist()
        texts = [heading, *(value for value in values[:200] if isinstance(value, str))]
        width = max(len(str(text)) for text in texts) + 2
        code = "" if at < frame.index.nlevels else _number_format(str(heading), column)
        style = book.add_format({"num_format": code}) if code else None
        sheet.set_column(at, at, min(max(width, 12), 100), style)
        sheet.write_string(0, at, _text(heading), over_numbers if code else bold)
        for row, value in enumerate(values, 1):
            _write(sheet, row, at, value, at < frame.index.nlevels)


def _number_format(heading: str, column: pd.Series) -> str:
    """How Excel is to show a column. The cells keep their full precision."""
    if column.dtype.kind != "f":
        return "#,##0" if column.dtype.kind in "iu" else ""
    if _P_VALUE.fullmatch(heading):
        return '[<0.001]"<0.001";0.000'
    if _COUNT.fullmatch(heading) and not (column.dropna() % 1).any():
        return "#,##0"
    return "#,##0.0" if column.abs().max() >= 100 else "0.000"


def _write(sheet: Any, row: int, column: int, value: Any, is_label: bool) -> None:
    """Each kind has its own call: `write` would take "=1+1" for a formula."""
    if isinstance(value, _FLAGS):
        sheet.write_boolean(row, column, bool(value))
    elif isinstance(value, _NUMBERS) and not (is_label and _is_rounded(value)):
        if isfinite(value):
            sheet.write_number(row, column, value)
    elif not (value is None or value is pd.NA or value is pd.NaT):
        sheet.write_string(row, column, _text(value if isinstance(value, str) else label(value)))


def _is_rounded(value: Any) -> bool:
    return bool(_LEAST_ROUNDED <= abs(value) < inf)


def _text(value: object) -> str:
    text = _NOT_IN_XML.sub(" ", str(value))
    # XlsxWriter would take this for its own markup of rich text, and leave it unescaped.
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text
