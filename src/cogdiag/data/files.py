"""Reading a table from a file of any supported format."""

import csv
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cogdiag.data.cells import Column, distinct, is_blank, label, numbers, texts
from cogdiag.data.table import Table, from_frame, from_memory
from cogdiag.data.text import SAMPLE_ROWS, find_shape, read_text, tidy
from cogdiag.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

_UNSUPPORTED = {".xls", ".xlsb", ".ods", ".numbers", ".rds", ".rda", ".rdata", ".gz", ".zip"}
_CODE = re.compile(r"0\d+|\d{16,}")  # digits that a number would not keep


def read_table(path: PathLike) -> pd.DataFrame:
    """Read a text, Excel, SPSS, Stata or Parquet file.

    Parameters
    ----------
    path
        The file. Its extension gives the format; any unknown one is read as text.

    Returns
    -------
    pandas.DataFrame
        The table without its title and empty rows. Columns of numbers are numeric, but codes
        such as ``000809`` stay text. Without a header, columns are numbered from 0.
    """
    table = as_table(Path(path), str(path))
    columns = table.columns if table.index is not None else map(_typed, table.columns)
    frame = pd.DataFrame(dict(enumerate(columns)), index=table.index)
    return frame.set_axis(table.header, axis="columns") if table.header else frame


def as_table(source: Any, origin: str) -> Table:
    """A whole file, or data in memory that messages will call ``origin``."""
    if not isinstance(source, str | os.PathLike):
        return from_memory(source, origin)
    (table,) = read_pieces(source, None)
    return table


def read_pieces(path: PathLike, rows: int | None) -> Iterator[Table]:
    """At least one table: about ``rows`` rows each where the format allows, else the whole."""
    path = Path(path).expanduser()
    if not path.exists() or path.is_dir():
        raise InputError(f"{path} is a folder." if path.is_dir() else f"There is no file {path}.")
    if path.suffix.lower() in _UNSUPPORTED:
        raise InputError(f"{path}: cannot read {path.suffix} files; save it as CSV or .xlsx.")
    reader = _READERS.get(path.suffix.lower(), read_text)
    try:
        yield from reader(path, rows)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it again as 'CSV UTF-8' or as .xlsx."
        ) from None
    except (OSError, csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"Cannot read {path}: {str(error).strip()}") from error
    except Exception as error:  # each library has its own errors for a damaged file
        if reader is read_text:
            raise
        raise InputError(f"Cannot read {path} as a {path.suffix} file: {error}") from error


def _read_excel(path: Path, rows: int | None) -> Iterator[Table]:
    with pd.ExcelFile(path, engine="openpyxl") as book:
        shown = [sheet.title for sheet in book.book.worksheets if sheet.sheet_state == "visible"]
        sheets = (
            pd.read_excel(book, name, header=None, dtype=object, na_filter=False) for name in shown
        )
        cells = next((sheet for sheet in sheets if sheet.size), pd.DataFrame()).map(label)
    shape = find_shape(cells.head(SAMPLE_ROWS).to_numpy().tolist(), str(path))
    yield tidy(cells.iloc[shape.first_row :].reset_index(drop=True), shape, str(path))


def _read_statistical(path: Path, rows: int | None) -> Iterator[Table]:
    import pyreadstat

    read: Any = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    yield from_frame(read(str(path))[0], str(path))


def _read_parquet(path: Path, rows: int | None) -> Iterator[Table]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        whole = rows is None or not file.metadata.num_rows
        start = 0
        for batch in [file.read()] if whole else file.iter_batches(rows):
            table = from_frame(batch.to_pandas(), str(path))
            if isinstance(table.index, pd.RangeIndex):
                table = replace(table, index=None)
            yield replace(table, lines=np.arange(table.n_rows) + start + 1)
            start += table.n_rows


def _typed(column: Column) -> Column:
    values, is_text = numbers(column)
    if is_text.any() or any(map(_CODE.fullmatch, distinct(column)[1])):
        labels = texts(column)
        return labels.where(~labels.map(is_blank).to_numpy(bool)).array
    whole = (values == np.round(values)).all() and (np.abs(values) < 2**53).all()
    return values.astype(np.int64) if whole else values


_READERS: dict[str, Callable[[Path, int | None], Iterator[Table]]] = {
    ".xlsx": _read_excel,
    ".xlsm": _read_excel,
    ".sav": _read_statistical,
    ".zsav": _read_statistical,
    ".dta": _read_statistical,
    ".parquet": _read_parquet,
    ".pq": _read_parquet,
}
