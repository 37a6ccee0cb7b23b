"""The answer key, for responses that are chosen options."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.data.cells import is_blank, label
from cogdiag.data.files import as_table
from cogdiag.data.names import ITEM_HEADING, is_heading, listing, matches, require_distinct
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.responses import MISSING, Responses
from cogdiag.data.scores import meaning
from cogdiag.errors import InputError

_KEY_HEADING = re.compile("(answer)?key|(correct|right)?(answer|option|response)|correct")


def read_key(source: Any, q: QMatrix) -> dict[int, str | float]:
    """The right option by item position. Items that the key leaves out are already scored."""
    pairs = [(label(item), label(option)) for item, option in _pairs(source, q)]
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
    return key


def key_notes(data: Responses, key: Mapping[int, object]) -> list[str]:
    """What a user should know about a key that was applied."""
    unkeyed = [name for item, name in enumerate(data.items) if item not in key]
    best = data.scores.max(axis=0, initial=MISSING)
    unchosen = [data.items[item] for item in key if best[item] == 0]
    notes = {
        "Items that are not in the key were read as scores": unkeyed,
        "Nobody chose the key's option on": unchosen,
    }
    return [f"{note}: {listing(items)}." for note, items in notes.items() if items]


def _pairs(source: Any, q: QMatrix) -> list[tuple[Any, Any]]:
    if isinstance(source, pd.Series) and isinstance(source.index, pd.RangeIndex):
        source = source.tolist()
    if isinstance(source, Mapping | pd.Series):
        return list(source.items())
    if isinstance(source, list | tuple | np.ndarray) and np.ndim(source) == 1:
        if len(source) != len(q.items):
            raise InputError(f"The answer key has {len(source)} options for {len(q.items)} items.")
        return list(zip(q.items, source, strict=True))
    table = as_table(source, "Answer key")
    if len(table.columns) == 1:
        table = table.with_index_as_columns()
    # Options and item names are all text, so the first row may or may not be a header.
    rows = [[label(cell) for cell in row] for row in zip(*table.columns, strict=True)]
    rows = [list(table.header), *rows] if table.header else rows
    if len(rows) == 2 and _count_items(rows[0], q) > _count_items([row[0] for row in rows], q):
        return list(zip(*rows, strict=True))
    columns = list(zip(*rows, strict=True))
    if len(columns) > 2:
        items = [column for column in columns if is_heading(column[0], ITEM_HEADING)]
        options = [column for column in columns if is_heading(column[0], _KEY_HEADING)]
        columns = items[:1] + options[:1]
    if len(columns) != 2:
        raise InputError(
            f"{table.origin}: an answer key has the columns 'item' and 'key', "
            "or the items' names above one row of options."
        )
    return list(zip(*columns, strict=True))


def _count_items(names: list[str], q: QMatrix) -> int:
    return sum(map(bool, matches(names, q.items)))
