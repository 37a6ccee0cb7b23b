"""The answer key, for responses that are chosen options."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Ints
from cogdiag.data.cells import is_blank, label, labels_of, meaning
from cogdiag.data.names import listing, matches, require_distinct
from cogdiag.data.options import KeyFileOptions
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.source import Source
from cogdiag.data.tables.files import as_table
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import KEY_HEADING, is_heading
from cogdiag.errors import InputError


def read_key(
    source: Any, q: QMatrix
) -> tuple[dict[int, str | float], tuple[str, ...], Source | None]:
    """The right option by item position, notes and origin. Items that it lacks are scores."""
    key, notes, origin = given_key(source, q)
    coded = {q.items.index(name): meaning(own.labels[0]) for name, own in q.options.items()}
    return coded | key, notes, origin


def given_key(
    source: Any, q: QMatrix
) -> tuple[dict[int, str | float], tuple[str, ...], Source | None]:
    """The same from the answer key alone, without the keys among the Q-matrix's options."""
    if source is None:
        return {}, (), None
    given, table = _pairs(source, q)
    pairs = [(label(item), label(option)) for item, option in given if label(item)]
    names = [item for item, _ in pairs]
    require_distinct(names, "item", "Answer key")
    key = {}
    for item, hits in enumerate(matches(q.items, names)):
        if not hits or is_blank(option := pairs[hits[0]][1]):
            continue
        if q.max_scores[item] > 1:
            raise InputError(f"Item '{q.items[item]}' is graded; remove it from the answer key.")
        key[item] = meaning(option)
    if not key:
        raise InputError(
            f"The answer key has none of the Q-matrix's items ({listing(q.items, 3)}); "
            f"it names {listing(names, 3)}. Give it the columns 'item' and 'key'."
        )
    return (key, table.notes, table.source) if table else (key, (), None)


def key_notes(q: QMatrix, key: Mapping[int, object], best: Ints) -> list[str]:
    """What a user should know about a key that gave these ``best`` scores."""
    unkeyed = [name for item, name in enumerate(q.items) if key and item not in key]
    notes = {
        "Items that are not in the key were read as scores": unkeyed,
        "Nobody chose the key's option on": [q.items[item] for item in key if best[item] == 0],
    }
    return [f"{note}: {listing(items)}." for note, items in notes.items() if items]


def _pairs(source: Any, q: QMatrix) -> tuple[list[tuple[Any, Any]], RawTable | None]:
    if isinstance(source, pd.Series) and isinstance(source.index, pd.RangeIndex):
        source = source.tolist()
    if isinstance(source, Mapping | pd.Series):
        return list(source.items()), None
    if isinstance(source, list | tuple | np.ndarray) and np.ndim(source) == 1:
        if len(source) != len(q.items):
            raise InputError(f"The answer key has {len(source)} options for {len(q.items)} items.")
        return list(zip(q.items, source, strict=True)), None
    table = as_table(source, "Answer key", KeyFileOptions(prefix="key"), _likely_sheets)
    if len(table.columns) == 1:
        table = table.with_index_as_columns()
    return _pairs_in(table, q), table


def _likely_sheets(sheets: Mapping[str, RawTable]) -> list[str]:
    return [
        name
        for name, table in sheets.items()
        if is_heading(name, KEY_HEADING) or table.headed(KEY_HEADING)
    ]


def _pairs_in(table: RawTable, q: QMatrix) -> list[tuple[Any, Any]]:
    # Options and item names are all text, so the first row may or may not be a header.
    rows = list(zip(*map(labels_of, table.columns), strict=True))
    rows = [table.header, *rows] if table.header else rows
    columns, count = list(zip(*rows, strict=True)), partial(_count_items, q)
    # Numbered options may pass for numbered items; the items' names are the ones that differ.
    items = max(columns, key=count, default=())
    if len(rows) == 2 and count(rows[0]) > count(items):
        return list(zip(*rows, strict=True))
    others = [column for column in columns if column is not items and any(column)]
    if len(others) > 1:
        others = [column for column in others if is_heading(column[0], KEY_HEADING)]
    if len(others) != 1:
        raise InputError(
            f"{table.origin}: an answer key has the columns 'item' and 'key', "
            "or the items' names above one row of options."
        )
    table.require_values([columns.index(others[0])])
    return list(zip(items, others[0], strict=True))


def _count_items(q: QMatrix, names: tuple[str, ...]) -> tuple[int, bool]:
    headed = bool(names) and is_heading(names[0], KEY_HEADING)
    return sum(map(bool, matches(q.items, names))), not headed
