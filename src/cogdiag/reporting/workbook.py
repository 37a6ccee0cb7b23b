"""Tables as one Excel workbook."""

import re
from collections.abc import Mapping
from math import isfinite
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from cogdiag.data.cells import label

MOST_ROWS = 20_000
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LEAST_ROUNDED = 10**11  # Excel shows 1E+11 from here on, and keeps only 15 digits


def write_workbook(tables: Mapping[str, tuple[str, pd.DataFrame]], path: Path) -> None:
    """Write a sheet for each name, caption and frame, after a sheet that lists them."""
    book = Workbook(write_only=True)
    captions = {
        name: caption
        if len(frame) <= MOST_ROWS
        else f"{caption} Too long for this workbook: see {name}.csv."
        for name, (caption, frame) in tables.items()
    }
    _add_sheet(book, "contents", pd.Series(captions, name="table").rename_axis("sheet").to_frame())
    for name, (_, frame) in tables.items():
        if len(frame) <= MOST_ROWS:
            _add_sheet(book, name, frame)
    book.save(path)


def _add_sheet(book: Workbook, name: str, frame: pd.DataFrame) -> None:
    sheet, flat = book.create_sheet(name), frame.reset_index(allow_duplicates=True)
    sheet.freeze_panes = "A2"
    for at, (heading, column) in enumerate(flat.items(), 1):
        texts = [heading, *(value for value in column[:200] if isinstance(value, str))]
        width = max(len(str(text)) for text in texts) + 2
        sheet.column_dimensions[get_column_letter(at)].width = min(max(width, 10), 100)
    headings = [_text(sheet, heading) for heading in flat.columns]
    for heading in headings:
        heading.font = Font(bold=True)
    sheet.append(headings)
    for row in flat.itertuples(index=False, name=None):
        sheet.append(
            [_cell(sheet, value, at < frame.index.nlevels) for at, value in enumerate(row)]
        )


def _cell(sheet: Any, value: Any, is_label: bool) -> Any:
    if isinstance(value, Real | np.bool_):
        if not isfinite(value):
            return None
        if abs(float(value)) < _LEAST_ROUNDED or not is_label:
            return value
    elif value is None or value is pd.NA or value is pd.NaT:
        return None
    return _text(sheet, value if isinstance(value, str) else label(value))


def _text(sheet: Any, value: object) -> Cell:
    cell = WriteOnlyCell(sheet, _NOT_IN_XML.sub(" ", str(value)))
    cell.data_type = "s"  # openpyxl takes "=1+1" for a formula, and "#N/A" for an error
    return cell
