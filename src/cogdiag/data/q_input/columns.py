"""Which columns of a Q-matrix are attributes, and what their entries say."""

import re
from itertools import compress

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.data.cells import (
    UNSAVED,
    Column,
    coded,
    distinct,
    is_blank,
    is_numeric,
    labels_of,
    number,
)
from cogdiag.data.qmatrix import MAX_LEVEL, UNKNOWN
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import (
    KEY_HEADING,
    REMARK_HEADING,
    SKILL_HEADING,
    TOPIC_HEADING,
    TOTAL_HEADING,
    is_heading,
)
from cogdiag.errors import InputError
from cogdiag.interface import option

_DEFAULT_NAME = re.compile("(a|att)?1")
_NUMBERED_NAME = re.compile(r"(a|att|attr)\d+")  # not skill1, which may list skills by number
_MARKS = {
    **dict.fromkeys(
        ["x", "\u00d7", "✓", "✔", "√", "●", "•", "+", "y", "yes", "ja", "oui", "sí"], 1.0
    ),
    **dict.fromkeys(["-", "\u2013", "n", "no", "nein", "non"], 0.0),
}


def entry(text: str) -> float:
    """A cell's number or mark, and NaN for all else."""
    value = _MARKS.get(text.casefold(), number(text))
    return np.nan if value is None else value


def entries_of(cells: Column) -> tuple[Floats | Ints, Flags]:
    """A column's numbers and marks, NaN for all else, and which cells are empty.

    A column of nothing but levels takes a byte for each, since there may be many millions.
    """
    if is_numeric(cells):
        return _compact(cells), np.isnan(cells)
    codes, labels = coded(cells)
    values = np.array([*map(entry, labels)], float)
    if codes.min(initial=0) >= 0:
        values = values[: int(codes.max(initial=0)) + 1]
    return _compact(values).take(codes), np.array([not text for text in labels], bool).take(codes)


def _compact(values: np.ndarray) -> Floats | Ints:
    if values.min(initial=0) >= 0 and values.max(initial=0) <= MAX_LEVEL:
        levels = values.astype(np.int8)
        if (levels == values).all():
            return levels
    return values.astype(float)


def is_words(cells: Column) -> bool:
    """Whether most of a column's cells are neither entries nor empty."""
    if is_numeric(cells):
        return False
    values, empty = entries_of(cells)
    labels = distinct(cells)[1]
    varied = len({text.casefold() for text in labels if text and number(text) is None}) > 2
    if varied and 2 * len(labels) > len(cells):
        return True  # names, even if x and y are among them
    return bool(2 * (np.isnan(values) & ~empty).sum() > len(cells))


def attribute_columns(table: RawTable, columns: list[int]) -> list[int]:
    """The columns that are attributes. One that may or may not be is refused by name."""
    entries = {column: entries_of(table.columns[column])[0] for column in columns}
    for column, values in entries.items() if table.n_rows > 2 and len(columns) > 1 else ():
        if values[-1] > 2 and (np.diff(values) == 1).all():
            raise InputError(
                f"{table.origin}: column '{table.names[column]}' holds item numbers, not an "
                "attribute. Remove it, or call it 'item'."
            )
    if table.header is None and not table.from_text:
        return columns
    kept = [c for c in columns if len(columns) == 1 or not _describes_items(table, c, entries[c])]
    for column in kept:
        name = table.names[column]
        # Every item needs a test's only attribute, whose levels then look like skill numbers.
        alone = len(kept) == 1 and (not table.from_text or is_heading(name, _DEFAULT_NAME))
        doubtful = not alone and _is_doubtful(name, entries[column])
        if is_heading(name, KEY_HEADING) or (
            doubtful and not _holds_levels(table, column, {c: entries[c] for c in kept})
        ):
            raise InputError(
                f"{table.origin}: column '{name}' looks like a total, points, a key or skill "
                "numbers rather than an attribute. List the attributes' columns, with or without "
                f"it, in {option('q_columns')}. If it alone gives the skills, call it 'skills'."
            )
    return kept


def entry_notes(table: RawTable, columns: list[int], entries: Ints) -> list[str]:
    """Notes on named attributes that might be something else."""
    if table.header is None:
        return []
    tops = entries.max(axis=0)
    kinds = {
        "attributes with more than two levels": tops > 1,
        "attributes that every item needs": (entries == 1).all(axis=0) & (len(columns) > 1),
    }
    return [
        f"{table.origin}: read as {kind}: {table.column_listing(compress(columns, which))}. "
        f"If one is no attribute, list those that are in {option('q_columns')}."
        for kind, which in kinds.items()
        if which.any()
    ]


def _describes_items(table: RawTable, column: int, values: Floats | Ints) -> bool:
    """Whether a column holds remarks, or numbers for all items under a heading such as Total."""
    name = table.names[column]
    if not np.isnan(values).any():
        return bool((values > 0).all()) and is_heading(name, TOTAL_HEADING, KEY_HEADING)
    spellings = {text.casefold() for text in distinct(table.columns[column])[1] if text}
    words = {text for text in spellings if text not in _MARKS and number(text) is None}
    if any(word.startswith(UNSAVED) for word in words):
        return is_heading(name, TOTAL_HEADING, KEY_HEADING)
    if words != spellings:  # some cells are entries, so only plain prose is a remark
        return 2 * sum(len(word) > 3 for word in words) > len(spellings)
    if len(words) == 1 and len(min(words)) == 1:  # a mark that we do not know, or else a key
        return is_heading(name, KEY_HEADING)
    kinds = (TOTAL_HEADING, KEY_HEADING, REMARK_HEADING, TOPIC_HEADING, SKILL_HEADING)
    return len(words) > 2 or is_heading(name, *kinds)


def _is_doubtful(name: str, values: Floats | Ints) -> bool:
    """Whether two of these hold: values above 1, no zero, a heading that may describe items."""
    signs = [(values > 1).any(), (values > 0).all(), is_heading(name, TOTAL_HEADING, TOPIC_HEADING)]
    return sum(map(bool, signs)) >= 2


def _holds_levels(table: RawTable, column: int, entries: dict[int, Floats | Ints]) -> bool:
    """Whether the other columns show that one without a 0 is an attribute that all items need."""
    if len(entries) < 2:
        return False
    if all(is_heading(table.names[each], _NUMBERED_NAME) for each in entries):
        return True
    if is_heading(table.names[column], TOTAL_HEADING, TOPIC_HEADING, SKILL_HEADING):
        return False
    own = entries[column]
    others = np.nan_to_num([values for each, values in entries.items() if each != column])
    is_total = any((own == parts.sum(axis=0)).all() for parts in (others, others > 0))
    top_level = others[~others.all(axis=1)].max(initial=0)
    return bool(own.max() <= top_level) and not is_total


def read_entries(table: RawTable, columns: list[int], *, partial: bool = False) -> Ints:
    """Rows by attributes. An empty cell is 0 among marks, and in a table that has no 0.

    In a `partial` table it is `UNKNOWN` instead, and so is a question mark.
    """
    read = [entries_of(table.columns[column]) for column in columns]
    values, empty = (np.array(part).T for part in zip(*read, strict=True))
    if values.dtype == np.int8 and not partial:
        return np.ascontiguousarray(values)
    unknown = np.zeros_like(empty)
    if partial:
        unknown = (
            empty
            | np.array(
                [
                    [is_blank(text) or text == "?" for text in labels_of(table.columns[c])]
                    for c in columns
                ]
            ).T
        )
        values[unknown] = 0
    elif empty.any():
        marked = [
            not _MARKS.keys().isdisjoint(map(str.casefold, distinct(table.columns[column])[1]))
            for column in columns
        ]
        values[empty & (values.all() | (np.array(marked) & values.all(axis=0)))] = 0
    if not (valid := (values >= 0) & (values <= MAX_LEVEL) & (values == np.floor(values))).all():
        row, at = np.argwhere(~valid)[0]
        if empty[row].all():
            raise InputError(
                f"{table.place(row)} ('{table.first_label(row)}') has no entries. Give the item "
                "an attribute, or remove the row."
            )
        cell = table.cell(row, columns[at])
        fault = f"'{cell}' is not a Q-matrix entry" if cell else "the entry is empty"
        raise InputError(
            f"{table.place(row, columns[at])}: {fault}. Write 0 or 1, x, or a level up to "
            f"{MAX_LEVEL}. If the column is no attribute, list those that are in "
            f"{option('q_columns')}."
        )
    return np.where(unknown, UNKNOWN, values).astype(np.int8, order="C")
