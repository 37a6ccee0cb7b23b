"""Reading a table from a file of any supported format."""

import csv
import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from cogdiag.data.cells import Column, distinct, is_blank, numbers, texts
from cogdiag.data.options import FileOptions, Reading
from cogdiag.data.source import Source
from cogdiag.data.tables.excel import Chooser, read_workbook
from cogdiag.data.tables.table import RawTable, from_frame, from_memory
from cogdiag.data.tables.text import read_text
from cogdiag.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

_STATISTICAL = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".xpt": "read_xport",
    ".sas7bdat": "read_sas7bdat",
}
_FORMATS = {
    **dict.fromkeys((".xlsx", ".xlsm"), "Excel"),
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "JSON"),
    **dict.fromkeys(_STATISTICAL, "SPSS, Stata or SAS"),
}
_OPTIONS_OF = {
    "text": {"header", "separator", "encoding", "widths", "record_lines"},
    "Excel": {"sheet", "header"},
    "SPSS, Stata or SAS": {"encoding"},
}
_REFUSED = {
    **dict.fromkeys((".rds", ".rda", ".rdata"), "write it from R with write.csv()"),
    **dict.fromkeys((".gz", ".zip", ".bz2", ".xz", ".7z"), "unpack it first"),
    **dict.fromkeys(
        (".xls", ".xlsb", ".ods", ".numbers", ".feather", ".mat", ".xml", ".html", ".pdf", ".docx"),
        "save it as CSV or .xlsx",
    ),
}
_CODE = re.compile(r"0\d+|\d{16,}")  # digits that a number would not keep


def read_table(path: PathLike, **reading: Any) -> pd.DataFrame:
    """Read a text, Excel, SPSS, Stata, SAS, Parquet or JSON file.

    Parameters
    ----------
    path
        The file. Its extension gives the format; any unknown one is read as text.
    **reading
        ``sheet``, ``header``, ``separator`` and the other options of `Reading` for a file.

    Returns
    -------
    pandas.DataFrame
        The table without its title and empty rows. Columns of numbers are numeric, but codes
        such as ``000809`` stay text. Without a header, columns are numbered from 0.
    """
    table = as_table(Path(path), str(path), Reading.of(**reading).file, list)
    table.require_values(range(len(table.columns)))
    columns = map(_typed, table.columns) if table.from_text else table.columns
    frame = pd.DataFrame(dict(enumerate(columns)), index=table.index)
    return frame.set_axis(table.header, axis="columns") if table.header else frame


def as_table(source: Any, origin: str, options: FileOptions, choose: Chooser) -> RawTable:
    """A whole file, or data in memory that messages will call ``origin``."""
    if not isinstance(source, str | os.PathLike):
        _require_applicable(options, origin, "in-memory")
        return _found_in(None, from_memory(source, origin))
    (table,) = read_pieces(source, options, choose, None)
    return table


def read_pieces(
    path: PathLike, options: FileOptions, choose: Chooser, rows: int | None
) -> Iterator[RawTable]:
    """At least one table: about ``rows`` rows each where the format allows, else the whole."""
    path = Path(path).expanduser()
    if not path.exists() or path.is_dir():
        raise InputError(f"{path} is a folder." if path.is_dir() else f"There is no file {path}.")
    if advice := _REFUSED.get(path.suffix.lower()):
        raise InputError(f"{path}: cannot read {path.suffix} files; {advice}.")
    kind = _FORMATS.get(path.suffix.lower(), "text")
    _require_applicable(options, str(path), kind)
    try:
        if kind == "text":
            yield from (_found_in(path, table) for table in read_text(path, options, rows))
        elif kind == "Excel":
            yield read_workbook(path, options, choose)
        elif kind == "Parquet":
            yield from (_found_in(path, table) for table in _read_parquet(path, rows))
        else:
            frame = _read_json(path) if kind == "JSON" else _read_statistical(path, options)
            yield _found_in(path, from_frame(frame, path.name))
    except InputError:
        raise
    except (OSError, csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"Cannot read {path}: {str(error).strip()}") from error
    except Exception as error:  # each library has its own errors for a damaged file
        if kind == "text":
            raise
        raise InputError(f"Cannot read {path} as a {path.suffix} file: {error}") from error


def _found_in(path: Path | None, table: RawTable) -> RawTable:
    return replace(table, source=Source(table.header, path.resolve() if path else None))


def _require_applicable(options: FileOptions, origin: str, kind: str) -> None:
    for name in ("sheet", "header", "separator", "encoding", "widths", "record_lines"):
        if getattr(options, name) not in (None, ()) and name not in _OPTIONS_OF.get(kind, ()):
            raise InputError(f"{origin}: {options.option(name)} does not apply to {kind} data.")


def _read_statistical(path: Path, options: FileOptions) -> pd.DataFrame:
    import pyreadstat

    read = getattr(pyreadstat, _STATISTICAL[path.suffix.lower()])
    return read(str(path), **({"encoding": options.encoding} if options.encoding else {}))[0]


def _read_json(path: Path) -> pd.DataFrame:
    """A list of records, each of which may hold a list of its own responses."""
    content = path.read_bytes()
    if path.suffix.lower() == ".json":
        records = json.loads(content)
    else:
        records = [json.loads(line) for line in content.splitlines() if line.strip()]
    if not _is_records(records):
        raise InputError(f"{path}: cannot read JSON that is not a list of records; save it as CSV.")
    nested = {name for each in records for name, value in each.items() if _is_records(value)}
    if len(nested) != 1:
        return pd.DataFrame(records, dtype=object)
    others = [name for name in records[0] if name not in nested]
    return pd.json_normalize(records, nested.pop(), others, errors="ignore")


def _is_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(x, dict) for x in value)


def _read_parquet(path: Path, rows: int | None) -> Iterator[RawTable]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        if rows is None or not file.metadata.num_rows:
            yield _indexed(_as_frame(file.read(use_threads=False), index), index, 0, path.name)
            return
        start = 0
        for batch in file.iter_batches(rows):
            table = _indexed(_as_frame(batch, index), index, start, path.name)
            yield replace(table, lines=table.row_numbers + start)
            start += table.n_rows


def _as_frame(stored: pa.Table | pa.RecordBatch, index: list[Any]) -> pd.DataFrame:
    names = stored.schema.names
    columns = [_exact(stored.column(at), name in index) for at, name in enumerate(names)]
    frame = pa.table(columns, names=names).to_pandas(split_blocks=True)
    pa.default_memory_pool().release_unused()
    return frame


def _exact(column: Any, is_index: bool) -> Any:
    """Integers beside a null as text, where the floats that pandas makes would change a label."""
    import pyarrow.compute as pc

    if not (pa.types.is_integer(column.type) and 0 < column.null_count < len(column)):
        return column
    large = max(abs(each) for each in pc.min_max(column).as_py().values()) >= 2**53
    return column.cast(pa.string()) if is_index or large else column


def _indexed(frame: pd.DataFrame, index: list[Any], start: int, origin: str) -> RawTable:
    """A piece under the index that pandas stored: columns, or only the ends of a range."""
    if index and isinstance(index[0], str):
        names = [None if name.startswith("__index_level_") else name for name in index]
        return from_frame(frame.set_index(index).rename_axis(names), origin)
    table = replace(from_frame(frame, origin), index=None)
    if not index or (index[0]["start"], index[0]["step"], index[0]["name"]) == (0, 1, None):
        return table
    labels = index[0]["start"] + index[0]["step"] * np.arange(start, start + len(frame))
    return replace(table, index=pd.Index(labels, name=index[0]["name"]))


def _typed(column: Column) -> Column:
    values, is_text = numbers(column)
    spellings = set(distinct(column)[1])
    decimals = [text for text in spellings if "." in text.strip(".")]
    merged = not is_text.any() and len(set(numbers(np.array(decimals, object))[0])) < len(decimals)
    if is_text.any() or merged or any(map(_CODE.fullmatch, spellings)):  # merged: 1.1 and 1.10
        labels = texts(column)
        return labels.where(~labels.map(is_blank).to_numpy(bool)).array
    whole = (values == np.round(values)).all() and (np.abs(values) < 2**53).all()
    return values.astype(np.int64) if whole else values
