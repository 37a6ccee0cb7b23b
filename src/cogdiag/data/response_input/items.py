"""Telling the items from the other columns where there is no Q-matrix to name them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.data.cells import distinct
from cogdiag.data.names import numbered, require_distinct
from cogdiag.data.options import Reading
from cogdiag.data.q_input.reading import as_qmatrix
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.response_input.affixes import without_affix
from cogdiag.data.response_input.long import is_long, widen
from cogdiag.data.response_input.matching import recognise_id, role_columns
from cogdiag.data.response_input.occasions import occasions_in_names
from cogdiag.data.response_input.scores import INVALID, Coding
from cogdiag.data.responses import MOST_CELLS, Responses
from cogdiag.data.tables.files import as_table
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import TOTAL_HEADING
from cogdiag.errors import InputError, LimitError
from cogdiag.interface import option

_LEAST_ITEMS = 3
# An item's column may hold this many values besides its scores or options: codes for no response,
# and rows that are no respondents. The reader will ask about those.
_SPARE_VALUES = 6
_MOST_OPTIONS = 9


def items_of(source: Any, graded: int | Mapping[str, int] | None, reading: Reading) -> QMatrix:
    """A Q-matrix of one attribute for the columns that hold scores.

    A single number in `graded` is the highest top score: each item has steps up to its own.
    """
    if isinstance(source, Responses):
        source, reading = source.to_frame(), Reading()
    table = as_table(source, "Responses", reading.file, list)
    table = table.with_index_if_named(reading.named_columns.values())
    anything = _one_attribute(["\0"], named=True)
    if occasions := occasions_in_names(table, anything, reading):
        reading = replace(reading, occasion=None, occasion_order=None)
    if is_long(table, anything):
        table, reading = widen(table, anything, reading)
        if table.n_rows * len(table.columns) > MOST_CELLS:
            raise LimitError(
                f"{table.origin} has {table.n_rows:,} respondents and about {len(table.columns):,} "
                f"items. Without a Q-matrix, the limit is {MOST_CELLS:,} cells."
            )
    tops = graded.values() if isinstance(graded, Mapping) else [graded or 1]
    top = int(as_qmatrix(anything, graded=max(tops, default=1)).max_scores[0])
    columns = _item_columns(table, reading, top)
    if len(columns) < _LEAST_ITEMS:
        raise InputError(
            f"{table.origin}: found {len(columns)} columns of scores, and at least {_LEAST_ITEMS} "
            f"are needed. Name the items' columns with {option('items')}. If they hold other "
            f"values than 0 and 1, give {option('key')}, {option('recode')} or {option('graded')}."
        )
    names = [table.names[c] for c in columns] if table.header else numbered("item", len(columns))
    require_distinct(names, "item", table.origin)
    columns_of = dict[str, list[int]]()
    for name, column in zip(names, columns, strict=True):
        items = [without_affix(name, each) for each in occasions] or [name]
        if item := next(filter(None, items), None):
            columns_of.setdefault(item, []).append(column)
    if graded is not None and not isinstance(graded, Mapping):
        graded = {
            item: max([1, *(score for c in own for score in _scores(table, c, reading, top))])
            for item, own in columns_of.items()
        }
    return as_qmatrix(
        _one_attribute(list(columns_of or names), table.header is not None), graded=graded
    )


def _one_attribute(names: list[str], named: bool) -> QMatrix:
    entries = np.ones((len(names), 1), np.int8)
    return QMatrix(entries, tuple(names), ("A1",), np.arange(len(names)), named)


def _item_columns(table: RawTable, reading: Reading, top: int) -> list[int]:
    if reading.items is not None:
        return table.pick(reading.items, "item")
    taken = {*role_columns(table, reading), *table.headed(TOTAL_HEADING)}
    # In groups=frame["sex"] the column is named by its Series.
    given = {str(each.name) for each in reading.sampling.values() if isinstance(each, pd.Series)}
    taken |= {c for c, name in enumerate(table.header or ()) if name in given}
    free = [c for c in range(len(table.columns) - table.stacked) if c not in taken]
    id_column = None if reading.id else recognise_id(table, free, by_content=False)
    return [c for c in free if c != id_column and _holds_answers(table, c, reading, top)]


def _holds_answers(table: RawTable, column: int, reading: Reading, top: int) -> bool:
    scores = _scores(table, column, reading, top)
    if reading.key is not None:
        return 1 < len(scores) <= _MOST_OPTIONS + _SPARE_VALUES
    if INVALID not in scores:
        return max(scores, default=-1) >= 0
    return 0 in scores and len(scores) <= top + 1 + _SPARE_VALUES


def _scores(table: RawTable, column: int, reading: Reading, top: int) -> list[int]:
    """What each of a column's distinct values would score."""
    codes, labels = distinct(table.columns[column])
    return [Coding(reading).score(labels[code], 0, top) for code in pd.unique(codes)]
