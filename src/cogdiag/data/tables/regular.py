"""Delimited text whose rows are all alike, which Arrow reads many times as fast as pandas."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa

from cogdiag.data.cells import TEXT, Column
from cogdiag.progress import task

_BLOCK_BYTES = 1 << 24


def read_regular(
    path: Path, separator: str, first_row: int, repetitive: Mapping[int, bool]
) -> list[Column] | None:
    """The columns of a UTF-8 file as text, or None if any line is out of the ordinary.

    That is a line with other than the usual number of cells, a quote that spans lines, or a space
    before a cell. The columns that are ``repetitive`` are categorical.
    """
    import pyarrow.csv

    if (n_rows := _plain_lines(path, separator.encode()) - first_row) <= 0:
        return None
    names = [str(column) for column in repetitive]
    coded = pa.dictionary(pa.int32(), pa.large_string())
    kinds = {str(column): coded if few else pa.large_string() for column, few in repetitive.items()}
    options = (
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=_BLOCK_BYTES, skip_rows=first_row, column_names=names
        ),
        pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types=kinds),
    )
    batches = []
    try:
        with task(f"Reading {path.name}", n_rows) as advance:
            for batch in pyarrow.csv.open_csv(pa.OSFile(str(path)), *options):
                batches.append(batch)
                advance(batch.num_rows)
    except pa.ArrowInvalid:
        return None
    if sum(map(len, batches)) != n_rows:
        return None
    chunked = pa.Table.from_batches(batches).columns
    del batches, batch
    columns = [_as_column(chunked.pop(0)) for _ in names]
    pa.default_memory_pool().release_unused()
    return columns


def _plain_lines(path: Path, separator: bytes) -> int:
    """The number of lines; 0 if a space precedes a cell, a quote is open or a CR ends a line."""
    lines, quotes, last = 0, 0, b"\n"
    with path.open("rb") as file:
        for block in iter(partial(file.read, _BLOCK_BYTES), b""):
            text = last + block
            if b" " in block and (separator + b" " in text or b"\n " in text):
                return 0
            if b"\r" in text and text.count(b"\r", 0, -1) != text.count(b"\r\n"):
                return 0
            lines += block.count(b"\n")
            quotes += block.count(b'"') if b'"' in block else 0
            last = block[-1:]
    return 0 if quotes % 2 else lines + (last != b"\n")


def _as_column(cells: pa.ChunkedArray) -> Column:
    if not pa.types.is_dictionary(cells.type):
        return pd.array(cells, dtype=TEXT)
    whole = cells.combine_chunks()
    labels = pd.Index(pd.array(whole.dictionary, dtype=TEXT))
    return pd.Categorical.from_codes(whole.indices.to_numpy(), labels, validate=False)
