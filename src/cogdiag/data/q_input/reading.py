"""From a user's table to a checked Q-matrix."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Ints, frozen
from cogdiag.data.cells import label, labels_of, numbers
from cogdiag.data.key import given_key
from cogdiag.data.names import numbered, plain, require_distinct
from cogdiag.data.options import Reading
from cogdiag.data.q_input.columns import attribute_columns, entry_notes, is_words, read_entries
from cogdiag.data.q_input.lists import list_columns, spread_lists
from cogdiag.data.q_input.rows import PREFIX, item_rows, likely_sheets
from cogdiag.data.q_input.variants import merge_variants, read_variants, with_keys
from cogdiag.data.qmatrix import TRANSPOSED, QMatrix, require_usable
from cogdiag.data.tables.files import as_table
from cogdiag.data.tables.table import RawTable
from cogdiag.data.vectors import Vectors
from cogdiag.data.words import (
    ID_HEADING,
    ITEM_HEADING,
    OPTION_HEADING,
    ROW_NAME_HEADING,
    SKILL_HEADING,
    STEP_HEADING,
    STRATEGY_HEADING,
    is_heading,
)
from cogdiag.errors import InputError
from cogdiag.interface import option

_MAX_SCORE = 100
_STEP_LABEL = re.compile(r"(.+):([1-9]\d*)")


def as_qmatrix(
    source: Any, *, graded: int | Mapping[str, int] | None = None, **reading: Any
) -> QMatrix:
    """Read and check a Q-matrix.

    Parameters
    ----------
    source
        A path, DataFrame, array, nested list or `QMatrix`, with a row per item and a column
        per attribute. Item names are in the index or in a column. With a column called
        ``category``, ``cat`` or ``step`` there is a row per step of each item. With one called
        ``option`` or ``strategy`` there is a row for each; a star marks the key, as in ``B*``.
    graded
        The top score of all items, or of the named ones. Each step needs its item's attributes.
    **reading
        The options of `Reading`, one by one or as ``reading=``. Those that begin with ``q_`` apply,
        and `key` says which of an item's coded options is right.

    Returns
    -------
    QMatrix

    Raises
    ------
    InputError
        If the table is not a valid Q-matrix; the message names the place.
    """
    options = Reading.of(**reading)
    if source is None:
        raise InputError("There is no Q-matrix. To learn one from the responses, use discover_q.")
    if not isinstance(source, QMatrix):
        source = _interpret(as_table(source, "Q-matrix", options.q_file, likely_sheets), options)
    if source.options and options.key is not None:
        source = with_keys(source, given_key(options.key, source)[0])
    return source if graded is None else _with_steps(source, graded)


def as_partial_qmatrix(source: Any, reading: Reading) -> QMatrix:
    """Read a Q-matrix whose empty cells and question marks are `UNKNOWN`; no model can take it."""
    if not isinstance(source, QMatrix):
        table = as_table(source, "Q-matrix", reading.q_file, likely_sheets)
        source = _interpret(table, reading, partial=True)
    if source.options or source.strategies:
        raise InputError("Discovery learns one q-vector for each item: give each only one row.")
    return source


def _interpret(table: RawTable, reading: Reading, *, partial: bool = False) -> QMatrix:
    if not table.n_rows or not len(table.columns):
        raise InputError(f"{table.origin} has no items.")
    if isinstance(table.index, pd.MultiIndex):
        table = table.with_index_as_columns()
    picked = None if reading.q_columns is None else table.pick(reading.q_columns, "attribute")
    table, picked = item_rows(table, picked)
    others = sorted(set(range(len(table.columns))).difference(picked or ()))
    names, others = _item_names(table, [c for c in others if not table.is_padding(c)])
    steps, others = _steps(table, others, names, picked is None)
    variants, others = read_variants(table, others, names, steps)
    lists = list_columns(table, picked or others)
    columns = lists or picked or attribute_columns(table, others)
    table = _using(table, columns, sorted(set(others).difference(columns)))
    table.require_values(columns)
    if lists:
        table, rows = spread_lists(table, lists, names, variants)
        names, variants = names and [names[row] for row in rows], [variants[row] for row in rows]
        columns = list(range(len(table.columns)))
    attributes = _attribute_names(table, columns)
    entries = (
        np.transpose(table.columns) if lists else read_entries(table, columns, partial=partial)
    )
    notes = (*table.notes, *entry_notes(table, columns, entries))
    item_of_row: Ints
    options, strategies = dict[str, Vectors](), dict[str, Vectors]()
    if names is None:
        items, item_of_row = numbered("item", table.n_rows), np.arange(table.n_rows)
    else:
        rows, entries, options, strategies, more = merge_variants(
            names, variants, entries, table.origin
        )
        notes, steps = notes + more, steps and [variants[row].step for row in rows]
        items, item_of_row, order = _group_steps([names[row] for row in rows], steps, table.origin)
        entries = entries[order]
    if len(entries) > 1 and len(columns) >= max(2 * len(entries), 6) and not (lists or partial):
        raise InputError(
            f"{table.origin} has {len(entries)} items and {len(columns)} attributes. {TRANSPOSED}"
        )
    named = names is not None
    q = QMatrix(frozen(entries), items, attributes, frozen(item_of_row), named, notes, table.source)
    q = replace(q, options=options, strategies=strategies)
    return q if partial else require_usable(q, table.origin)


def _using(table: RawTable, columns: list[int], left: list[int]) -> RawTable:
    """The table with a record of the attributes' columns, and a note on those that are left."""
    assert table.source is not None
    note = (
        f"{table.origin}: left out as no attributes: {table.column_listing(left)}. "
        f"To choose the attributes' columns, give {option('q_columns')}."
    )
    used, notes = tuple(table.names[column] for column in columns), (note,) if left else ()
    source = replace(table.source, used_columns=used, column_notes=notes)
    return replace(table, source=source).noting(*notes)


def _counts_rows(labels: Sequence[str]) -> bool:
    return labels[0] in ("0", "1") and all(
        text == str(row) for row, text in enumerate(labels, int(labels[0]))
    )


def _item_names(table: RawTable, columns: list[int]) -> tuple[list[str] | None, list[int]]:
    """The item of each row, if the table names them, and the columns that are left."""
    header = table.header or ()
    row_names = None
    if header and columns and is_heading(header[columns[0]], ROW_NAME_HEADING):
        labels = labels_of(table.columns[columns[0]])
        if not header[columns[0]] or (len(labels) > 2 and _counts_rows(labels)):
            row_names, columns = labels, columns[1:]
    headed = [column for column in table.headed(ITEM_HEADING) if column in columns]
    for column in headed[:1] or columns[:1]:
        if headed or _holds_names(table, column):
            table.require_values([column])
            names = labels_of(table.columns[column])
            if "" in names:
                raise InputError(f"{table.place(names.index(''), column)}: the item has no name.")
            return names, [other for other in columns if other != column]
    index = table.index
    if index is not None and (index.dtype.kind not in "iu" or index.name is not None):
        return [label(name) for name in index.tolist()], columns
    return (None if row_names is None or _counts_rows(row_names) else row_names), columns


def _holds_names(table: RawTable, column: int) -> bool:
    cells = table.columns[column]
    if table.header and is_heading(table.header[column], ID_HEADING):
        return len(set(labels_of(table.columns[column]))) > 2 or bool(numbers(cells)[1].any())
    if table.header and is_heading(
        table.header[column], SKILL_HEADING, OPTION_HEADING, STRATEGY_HEADING
    ):
        return False
    return is_words(cells)


def _steps(
    table: RawTable, columns: list[int], names: list[str] | None, unpicked: bool
) -> tuple[list[int] | None, list[int]]:
    """The step of each row, if a column gives it, and the columns that are left."""
    for column in table.headed(STEP_HEADING):
        if column in columns:
            steps = numbers(table.columns[column])[0]
            if (steps == 1).all() and unpicked:
                raise InputError(
                    f"{table.origin}: column '{table.names[column]}' is 1 in every row, so it may "
                    "be an attribute or number the steps of graded items. List the attributes' "
                    f"columns in {option('q_columns')}, or rename or remove it."
                )
            if not (steps > 1).any():
                continue  # an attribute or a remark that happens to have this name
            if not (valid := np.isin(steps, range(1, _MAX_SCORE + 1))).all():
                row = int(valid.argmin())
                raise InputError(
                    f"{table.place(row, column)}: '{table.cell(row, column)}' is not a step. "
                    "Number each item's steps 1, 2, ..., or remove the column."
                )
            if names is None:
                raise InputError(f"{table.origin} has steps, so it needs a column called 'item'.")
            return steps.astype(int).tolist(), [other for other in columns if other != column]
    return None, columns


def _attribute_names(table: RawTable, columns: list[int]) -> tuple[str, ...]:
    if not columns:
        raise InputError(
            f"{table.origin} has no attribute columns. Name them, or a column that lists each "
            f"item's skills, in {option('q_columns')}. If the file was misread, give its "
            f"{option('q_separator')} or {option('q_header')}."
        )
    if table.header is None:
        return numbered("A", len(columns))
    names = tuple(PREFIX.sub("", table.header[column]) for column in columns)
    if "" in names:
        raise InputError(f"{table.origin}: column {columns[names.index('')] + 1} has no name.")
    require_distinct(names, "attribute", table.origin)
    return names


def _split_labels(labels: list[str]) -> tuple[list[str], list[int]] | None:
    """Items and steps from labels such as ``i1:1``, ``i1:2``, where there are any."""
    parts = [_STEP_LABEL.fullmatch(text) if ":" in text else None for text in labels]
    known = set(labels)
    graded = {part[1] for part in parts if part and part[2] == "2" and f"{part[1]}:1" in known}
    if not graded:
        return None
    pairs = [
        (part[1], int(part[2])) if part and part[1] in graded else (text, 1)
        for text, part in zip(labels, parts, strict=True)
    ]
    return [name for name, _ in pairs], [step for _, step in pairs]


def _group_steps(
    names: list[str], steps: list[int] | None, origin: str
) -> tuple[tuple[str, ...], Ints, Ints]:
    """The distinct items, and each row's item once the rows are in the returned order."""
    if steps is None:
        if (split := _split_labels(names)) is None:
            require_distinct(names, "item", origin)
            return tuple(names), np.arange(len(names)), np.arange(len(names))
        names, steps = split
    rows_of: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        rows_of.setdefault(plain(name), []).append(row)
    groups = [sorted(rows, key=steps.__getitem__) for rows in rows_of.values()]
    for rows in groups:
        if (found := [steps[row] for row in rows]) != list(range(1, len(rows) + 1)):
            raise InputError(
                f"{origin}: item '{names[rows[0]]}' has steps {found}; "
                "they must run 1, 2, ... with one row each."
            )
    item_of_row = np.repeat(np.arange(len(groups)), [len(rows) for rows in groups])
    return tuple(names[rows[0]] for rows in groups), item_of_row, np.concatenate(groups)


def _with_steps(q: QMatrix, graded: int | Mapping[str, int]) -> QMatrix:
    binary = q.options.keys() | q.strategies.keys()
    others = (name for name in q.items if name not in binary)
    tops = graded if isinstance(graded, Mapping) else dict.fromkeys(others, graded)
    repeats = np.ones(len(q.items), int)
    for item, top in zip(q.find_items(tops, "graded item"), tops.values(), strict=True):
        if not isinstance(top, Integral) or isinstance(top, bool) or not 1 <= top <= _MAX_SCORE:
            raise InputError(f"graded: a top score is from 1 to {_MAX_SCORE}, not {top!r}.")
        if q.items[item] in binary and top > 1:
            raise InputError(
                f"'{q.items[item]}' has options or strategies, so it cannot be graded."
            )
        if q.max_scores[item] == 1:
            repeats[item] = top
        elif q.max_scores[item] != top:
            raise InputError(
                f"graded gives '{q.items[item]}' a top score of {top}, "
                f"but the Q-matrix gives it {q.max_scores[item]} steps."
            )
    return replace(
        q,
        entries=frozen(np.repeat(q.entries, repeats[q.item_of_row], axis=0)),
        item_of_row=frozen(np.repeat(q.item_of_row, repeats[q.item_of_row])),
    )
