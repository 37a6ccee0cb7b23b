"""Tables as one Excel workbook."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import inf
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.data.cells import label
from cogdiag.reporting.xlsx import Cell, Column, Sheets, write_sheets, writing_apart
from cogdiag.threads import stop_if_cancelled

Tables = Mapping[str, tuple[str, pd.DataFrame]]

MOST_ROWS = 20_000
_CELLS_WORTH_A_PROCESS = 30_000
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LEAST_ROUNDED = 10**11  # Excel shows 1E+11 from here on, and keeps only 15 digits
_LONGEST_NAME = 31  # of a sheet
_P_VALUE = re.compile("(.+_)?p")
_COUNT = re.compile("n|df|parameters|tests|significant.*")
_FLAGS = (bool, np.bool_)
_NUMBERS = (float, int, Real)  # the first two are far quicker to check


@contextmanager
def writing_workbook(tables: Tables, path: Path, n_threads: int = 1) -> Iterator[None]:
    """Write a sheet for each name, caption and frame, after a sheet that lists them.

    The file is there when the block ends. A large one is written meanwhile, on another core.
    """
    sheets = _sheets(tables)
    n_cells = sum(len(cells) for _, columns in sheets for *_, cells in columns)
    if n_threads > 1 and n_cells > _CELLS_WORTH_A_PROCESS:
        with writing_apart(sheets, path, stop_if_cancelled):
            yield
    else:
        write_sheets(sheets, path)
        yield


def _sheets(tables: Tables) -> Sheets:
    captions = {
        name: caption
        if len(frame) <= MOST_ROWS
        else f"{caption} Too long for this workbook: see {name}.csv."
        for name, (caption, frame) in tables.items()
    }
    frames = [("contents", pd.Series(captions, name="table").rename_axis("sheet").to_frame())]
    frames += [(name, frame) for name, (_, frame) in tables.items() if len(frame) <= MOST_ROWS]
    return [(name[:_LONGEST_NAME], [*_columns(frame)]) for name, frame in frames]


def _columns(frame: pd.DataFrame) -> Iterator[Column]:
    for at, (heading, column) in enumerate(frame.reset_index(allow_duplicates=True).items()):
        values, is_label = column.tolist(), at < frame.index.nlevels
        texts = [heading, *(value for value in values[:200] if isinstance(value, str))]
        width = max(len(str(text)) for text in texts) + 2
        code = "" if is_label else _number_format(str(heading), column)
        if not (code and isinstance(column.dtype, np.dtype)):  # those are plain numbers already
            values = [_cell(value, is_label) for value in values]
        yield _text(heading), min(max(width, 12), 100), code, values


def _number_format(heading: str, column: pd.Series) -> str:
    """How Excel is to show a column. The cells keep their full precision."""
    if column.dtype.kind != "f":
        return "#,##0" if column.dtype.kind in "iu" else ""
    if _P_VALUE.fullmatch(heading):
        return '[<0.001]"<0.001";0.000'
    if _COUNT.fullmatch(heading) and not (column.dropna() % 1).any():
        return "#,##0"
    return "#,##0.0" if column.abs().max() >= 100 else "0.000"


def _cell(value: Any, is_label: bool) -> Cell:
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, _FLAGS):
        return bool(value)
    if isinstance(value, _NUMBERS) and not (is_label and _is_rounded(value)):
        return float(value)
    return None if value is None or value is pd.NA or value is pd.NaT else _text(label(value))


def _is_rounded(value: Any) -> bool:
    return bool(_LEAST_ROUNDED <= abs(value) < inf)


def _text(value: object) -> str:
    text = _NOT_IN_XML.sub(" ", str(value))
    # XlsxWriter would take this for its own markup of rich text, and leave it unescaped.
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text
