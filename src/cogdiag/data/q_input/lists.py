"""Q-matrices that list each item's skills by name or number, instead of marking columns."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cogdiag.data.cells import Column, is_blank, labels_of
from cogdiag.data.names import plain
from cogdiag.data.q_input.columns import entries_of, is_words
from cogdiag.data.qmatrix import MANY_ATTRIBUTES
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import REMARK_HEADING, SKILL_HEADING, is_heading
from cogdiag.errors import InputError

_BETWEEN_SKILLS = re.compile(r"[,;|\n]|~~|\s\+\s|(?<=\d)[\s+]+(?=\d)")
_MAYBE_BETWEEN = (re.compile(r"[/+&_]| \w{1,3} "), re.compile(" "))  # and, et, und, y


def list_columns(table: RawTable, columns: list[int]) -> list[int]:
    """The columns that list each item's skills by name or number, if none is a plain attribute."""
    if table.header is None:
        return []
    headed = [column for column in table.headed(SKILL_HEADING) if column in columns]
    if not headed:
        alone = len(columns) == 1 and not is_heading(table.header[columns[0]], REMARK_HEADING)
        return columns if alone and is_words(table.columns[columns[0]]) else []
    if any(_is_binary(table.columns[column]) for column in columns):
        return []
    values = np.array([entries_of(table.columns[column])[0] for column in headed])
    levels = len(headed) > 1 and (values == 0).any()
    return [] if levels or (values == 1).all() else headed


def _is_binary(cells: Column) -> bool:
    """Whether a column marks some of the items, and only some."""
    values, empty = entries_of(cells)
    return bool((np.isin(values, (0, 1)) | empty).all() and 0 < (values == 1).sum() < len(values))


def spread_lists(
    table: RawTable, columns: list[int], names: list[str] | None, parts: Sequence[Hashable]
) -> tuple[RawTable, list[int]]:
    """A column per skill, and the rows left: those of one item and part are one, as in pairs."""
    spelling: dict[str, str] = {}
    items: dict[object, tuple[int, int]] = {}  # each one's position, and its first row
    users: dict[str, set[int]] = {}
    for row, skills in enumerate(_lists(table, columns)):
        key = (plain(names[row]), parts[row]) if names else row
        item, _ = items.setdefault(key, (len(items), row))
        for skill in skills:
            spelling.setdefault(plain(skill), skill)
            users.setdefault(plain(skill), set()).add(item)
    order = list(spelling)
    if all(skill.isdecimal() for skill in order):
        order.sort(key=int)
    rows = [row for _, row in items.values()]
    entries = np.zeros((len(rows), len(order)), np.int8)
    for column, skill in enumerate(order):
        entries[list(users[skill]), column] = 1
    together = [
        f"'{spelling[first]}' and '{spelling[second]}'"
        for first, second in pairwise(order)
        if users[first] == users[second] and not second.isdecimal()
    ]
    table = table.noting(*_on_inseparable(together, len(order), table.origin))
    wide = replace(
        table.take(np.array(rows)),
        columns=entries.T,
        header=tuple(spelling[skill] for skill in order),
    )
    note = (
        f"{table.origin}: {table.column_listing(columns)} was read as lists of each item's "
        f"attributes, which are {wide.column_listing(range(len(order)))}."
    )
    return wide.noting(note), rows


def _on_inseparable(together: list[str], n_skills: int, origin: str) -> list[str]:
    """Two such skills are likely one name with a comma; among very many, they may be rare ones."""
    if not together:
        return []
    fault = f"{origin}: {together[0]} are always named together, so they cannot be told apart."
    if n_skills < MANY_ATTRIBUTES:
        raise InputError(f"{fault} Write them as one name, without a comma.")
    others = f" There are at least {len(together):,} such pairs." if len(together) > 1 else ""
    return [f"{fault} If they are one skill, write its name without a comma.{others}"]


def _lists(table: RawTable, columns: list[int]) -> list[list[str]]:
    """Each row's skills. A slash, space or 'and' parts only names that also occur alone."""
    rows = list(zip(*(labels_of(table.columns[column]) for column in columns), strict=True))
    lists = {
        cells: [skill for cell in cells for skill in _split(cell, _BETWEEN_SKILLS)]
        for cells in dict.fromkeys(rows)
    }
    spellings = {skill for skills in lists.values() for skill in skills}
    known = set(map(plain, spellings))
    parts = {skill: _known_parts(skill, known) for skill in spellings}
    for cells, skills in lists.items():
        if not skills:
            place = table.place(rows.index(cells), columns[0])
            raise InputError(f"{place} names no skill. Give the item one.")
        for skill in skills:
            if "." in skill and known.issuperset(skill.split(".")):  # a spreadsheet's 1,2
                raise InputError(
                    f"{table.place(rows.index(cells), columns[0])}: '{skill}' may be one skill or "
                    "two. Put a semicolon between two, or give the one another name."
                )
    return [[part for skill in lists[cells] for part in parts[skill]] for cells in rows]


def _known_parts(skill: str, known: set[str]) -> list[str]:
    for between in _MAYBE_BETWEEN:
        parts = _split(skill, between)
        if len(parts) > 1 and known.issuperset(map(plain, parts)):
            return parts
    return [skill]


def _split(text: str, between: re.Pattern[str]) -> list[str]:
    parts = [part.strip(" '\"").rstrip(".") for part in between.split(text.strip("[]{}"))]
    return [part for part in parts if not is_blank(part)]
