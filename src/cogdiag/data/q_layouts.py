"""Q-matrices that are not a plain grid: among other rows and sheets, or as lists of skills."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cogdiag.data.cells import is_blank, labels_of
from cogdiag.data.long import number_rows, require_constant
from cogdiag.data.names import (
    ID_HEADING,
    ITEM_HEADING,
    SKILL_HEADING,
    is_heading,
    is_sentence,
    matches,
    plain,
)
from cogdiag.data.q_columns import REMARK, TOTAL, entries_of, is_words
from cogdiag.data.table import Table
from cogdiag.errors import InputError

PREFIX = re.compile("^qmatrix_+", re.IGNORECASE)  # as in the Item Response Warehouse
_BETWEEN_SKILLS = re.compile(r"[,;|\n]|~~|\s[+&]\s|(?<=\d)[\s+]+(?=\d)")


def likely_sheets(sheets: Mapping[str, Table]) -> list[str]:
    """The sheets that hold entries or lists of skills, and are not responses."""

    def is_responses(table: Table) -> bool:
        others = [labels_of(each.columns[0]) for each in sheets.values() if each is not table]
        if any(sum(map(bool, matches(table.header or (), names))) > 2 for names in others):
            return True
        people = any(is_heading(name, ID_HEADING) and len(name) > 4 for name in table.names)
        return people and not _headed(table, ITEM_HEADING)

    def has_entries(table: Table) -> bool:
        marked = any(
            (entries_of(cells)[0] == 1).any() and not is_words(cells) for cells in table.columns
        )
        return marked or bool(_headed(table, SKILL_HEADING) and _headed(table, ITEM_HEADING))

    return [
        name for name, table in sheets.items() if has_entries(table) and not is_responses(table)
    ]


def item_rows(table: Table, picked: list[int] | None) -> tuple[Table, list[int] | None]:
    """The table without footnotes, totals and repeats, and the columns known as attributes."""
    table = table.leave_out(_rows_below(table), "below the items")
    picked = (
        picked or [c for c, name in enumerate(table.header or ()) if PREFIX.match(name)] or None
    )
    item, person = _headed(table, ITEM_HEADING), _headed(table, ID_HEADING)
    if not (item and person):
        return table, picked
    codes, first_rows = number_rows(table, item[0], fold=True)
    columns = picked or _headed(table, SKILL_HEADING)
    if not columns or number_rows(table, person[0], fold=False)[1].size == table.n_rows:
        return table, picked
    for column in columns:  # a row per response, each with its item's attributes
        require_constant(table, column, first_rows[codes], item[0], "item")
    return table.take(first_rows), columns


def _headed(table: Table, kind: re.Pattern[str]) -> list[int]:
    return [column for column, name in enumerate(table.header or ()) if is_heading(name, kind)]


def _rows_below(table: Table) -> dict[int, str]:
    """The last rows, as far as they are footnotes or the totals of the columns."""
    found = {}
    for row in range(table.n_rows - 1, 0, -1):
        name = table.first_label(row)
        if not is_sentence(name) and not is_heading(name, TOTAL):
            break
        values = np.array([entries_of(cells[: row + 1])[0] for cells in table.columns])
        filled = ~np.isnan(values[:, -1])
        if is_sentence(name):
            is_item = filled.any() or any(
                table.cell(row, c) for c in _headed(table, SKILL_HEADING)[:1] if c
            )
        else:
            is_item = (np.nansum(values[filled, :-1], axis=1) != values[filled, -1]).any()
            is_item = is_item or not (filled.any() or table.unsaved)
        if is_item:
            break
        found[row] = name
    return found


def list_columns(table: Table, columns: list[int]) -> list[int]:
    """The columns that list each item's skills by name or number, if none is a plain attribute."""
    if table.header is None:
        return []
    headed = [column for column in _headed(table, SKILL_HEADING) if column in columns]
    if not headed and len(columns) == 1 and not is_heading(table.header[columns[0]], REMARK):
        return columns if is_words(table.columns[columns[0]]) else []
    values = {column: entries_of(table.columns[column]) for column in columns}
    for entries, empty in values.values():
        if (
            (np.isin(entries, (0, 1)) | empty).all()
            and (entries == 1).any()
            and not (entries == 1).all()
        ):
            return []
    if not headed or (len(headed) > 1 and any((values[column][0] == 0).any() for column in headed)):
        return []
    first, empty = values[headed[0]]
    if is_words(table.columns[headed[0]]):
        return headed
    return headed if (first != 1).any() and not empty.all() else []


def spread_lists(
    table: Table, columns: list[int], names: list[str] | None, steps: list[int] | None
) -> tuple[Table, list[str] | None, list[int] | None]:
    """A column per skill. Rows of the same item and step are one, as in a list of pairs."""
    spelling: dict[str, str] = {}
    needs: dict[object, tuple[int, set[str]]] = {}
    for row in range(table.n_rows):
        skills = [skill for column in columns for skill in _skills(table.cell(row, column))]
        if not skills:
            raise InputError(f"{table.place(row, columns[0])} names no skill. Give the item one.")
        for skill in skills:
            spelling.setdefault(plain(skill), skill)
        key = (plain(names[row]), steps and steps[row]) if names else row
        needs.setdefault(key, (row, set()))[1].update(map(plain, skills))
    order = list(spelling)
    if all(skill.isdecimal() for skill in order):
        order.sort(key=int)
    rows = [row for row, _ in needs.values()]
    spread = replace(
        table.take(np.array(rows)),
        columns=np.array([[skill in each for _, each in needs.values()] for skill in order]),
        header=tuple(spelling[skill] for skill in order),
    )
    note = (
        f"{table.origin}: {table.column_listing(columns)} was read as lists of each item's "
        f"attributes, which are {spread.column_listing(range(len(order)))}."
    )
    return (
        spread.noting(note),
        names and [names[r] for r in rows],
        steps and [steps[r] for r in rows],
    )


def _skills(cell: str) -> list[str]:
    parts = [part.strip(" '\"") for part in _BETWEEN_SKILLS.split(cell.strip("[]{}"))]
    return [part for part in parts if not is_blank(part)]
