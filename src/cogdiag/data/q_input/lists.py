"""Q-matrices that list each item's skills by name or number, instead of marking columns."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cogdiag.data.cells import Column, is_blank
from cogdiag.data.names import plain
from cogdiag.data.q_input.columns import entries_of, is_words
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
    table: RawTable, columns: list[int], names: list[str] | None, steps: list[int] | None
) -> tuple[RawTable, list[str] | None, list[int] | None]:
    """A column per skill. Rows of the same item and step are one, as in a list of pairs."""
    spelling: dict[str, str] = {}
    needs: dict[object, tuple[int, set[str]]] = {}
    for row, skills in enumerate(_lists(table, columns)):
        for skill in skills:
            spelling.setdefault(plain(skill), skill)
        key = (plain(names[row]), steps and steps[row]) if names else row
        needs.setdefault(key, (row, set()))[1].update(map(plain, skills))
    order = list(spelling)
    if all(skill.isdecimal() for skill in order):
        order.sort(key=int)
    rows = [row for row, _ in needs.values()]
    entries = np.array([[skill in each for _, each in needs.values()] for skill in order])
    for (first, used), (second, also) in pairwise(zip(order, entries, strict=True)):
        if (used == also).all() and not second.isdecimal():
            raise InputError(
                f"{table.origin}: '{spelling[first]}' and '{spelling[second]}' are always named "
                "together, so they cannot be told apart. Write them as one name, without a comma."
            )
    wide = replace(
        table.take(np.array(rows)),
        columns=entries,
        header=tuple(spelling[skill] for skill in order),
    )
    note = (
        f"{table.origin}: {table.column_listing(columns)} was read as lists of each item's "
        f"attributes, which are {wide.column_listing(range(len(order)))}."
    )
    return (
        wide.noting(note),
        names and [names[r] for r in rows],
        steps and [steps[r] for r in rows],
    )


def _lists(table: RawTable, columns: list[int]) -> list[list[str]]:
    """Each row's skills. A slash, space or 'and' parts only names that also occur alone."""
    lists = [
        [skill for column in columns for skill in _split(table.cell(row, column), _BETWEEN_SKILLS)]
        for row in range(table.n_rows)
    ]
    known = {plain(skill) for skills in lists for skill in skills}
    for row, skills in enumerate(lists):
        if not skills:
            raise InputError(f"{table.place(row, columns[0])} names no skill. Give the item one.")
        lists[row] = []
        for skill in skills:
            if "." in skill and known.issuperset(skill.split(".")):  # a spreadsheet's 1,2
                raise InputError(
                    f"{table.place(row, columns[0])}: '{skill}' may be one skill or two. "
                    "Put a semicolon between two, or give the one another name."
                )
            lists[row] += _known_parts(skill, known)
    return lists


def _known_parts(skill: str, known: set[str]) -> list[str]:
    for between in _MAYBE_BETWEEN:
        parts = _split(skill, between)
        if len(parts) > 1 and known.issuperset(map(plain, parts)):
            return parts
    return [skill]


def _split(text: str, between: re.Pattern[str]) -> list[str]:
    parts = [part.strip(" '\"").rstrip(".") for part in between.split(text.strip("[]{}"))]
    return [part for part in parts if not is_blank(part)]
