"""Q-matrices that are not a plain grid: among other rows and sheets, or as lists of skills."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cogdiag.data.cells import Column, is_blank, labels_of
from cogdiag.data.names import (
    ID_HEADING,
    ITEM_HEADING,
    SKILL_HEADING,
    is_heading,
    is_sentence,
    matches,
    plain,
)
from cogdiag.data.q_input.columns import REMARK, TOTAL, entries_of, is_words
from cogdiag.data.response_input.long import number_rows, require_constant
from cogdiag.data.tables.table import Table
from cogdiag.errors import InputError

PREFIX = re.compile("^qmatrix_+", re.IGNORECASE)  # as in the Item Response Warehouse
_BETWEEN_SKILLS = re.compile(r"[,;|\n]|~~|\s\+\s|(?<=\d)[\s+]+(?=\d)")
_MAYBE_BETWEEN = (re.compile(r"[/+&]| and "), re.compile(" "))


def likely_sheets(sheets: Mapping[str, Table]) -> list[str]:
    """The sheets that hold entries or lists of skills, and are not responses."""

    return [
        name
        for name, table in sheets.items()
        if _has_entries(table) and not _is_responses(table, sheets.values())
    ]


def _has_entries(table: Table) -> bool:
    for values, empty in map(entries_of, table.columns):
        if (values == 1).any() and (np.isin(values, range(4)) | empty).mean() > 0.5:
            return True
    return bool(_headed(table, SKILL_HEADING) and _headed(table, ITEM_HEADING))


def _is_responses(table: Table, sheets: Iterable[Table]) -> bool:
    """Whether its rows are people, or its columns are the rows of another sheet of entries."""
    if not _headed(table, ITEM_HEADING) and any(
        len(table.names[column]) > 4
        for column in _headed(table, ID_HEADING)  # not id or name
    ):
        return True
    for other in [each for each in sheets if each is not table and _has_entries(each)]:
        for cells in other.columns[:3]:
            if 2 * sum(map(bool, matches(table.header or (), labels_of(cells)))) > len(cells) > 2:
                return True
    return False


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
        if not (_is_footnote(table, row) or _is_totals(table, row)):
            break
        found[row] = table.first_label(row)
    return found


def _is_footnote(table: Table, row: int) -> bool:
    """Whether a row has no entries or skills, and is wordier than the items or stands apart."""
    if _has_skills(table, row):
        return False
    above = next((at for at in range(row - 1, -1, -1) if _has_skills(table, at)), None)
    if above is None:
        return is_sentence(table.first_label(row))
    if table.from_text and table.row_numbers[above] + 1 in table.empty_lines:
        return True
    words = max(len(table.first_label(at).split()) for at in range(above + 1))
    return is_sentence(name := table.first_label(row)) or len(name.split()) > words + 1


def _has_skills(table: Table, row: int) -> bool:
    cells = np.array([table.cell(row, column) for column in range(len(table.columns))], object)
    listed = any(cells[column] for column in _headed(table, SKILL_HEADING) if column)
    return listed or not np.isnan(entries_of(cells)[0]).all()


def _is_totals(table: Table, row: int) -> bool:
    if not is_heading(table.first_label(row), TOTAL):
        return False
    values = np.array([entries_of(cells[: row + 1])[0] for cells in table.columns])
    totals = values[~np.isnan(values[:, -1])]
    if not len(totals):
        return table.unsaved
    return bool(totals[:, -1].max() > 1 and (np.nansum(totals[:, :-1], 1) == totals[:, -1]).all())


def list_columns(table: Table, columns: list[int]) -> list[int]:
    """The columns that list each item's skills by name or number, if none is a plain attribute."""
    if table.header is None:
        return []
    headed = [column for column in _headed(table, SKILL_HEADING) if column in columns]
    if not headed:
        alone = len(columns) == 1 and not is_heading(table.header[columns[0]], REMARK)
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
    table: Table, columns: list[int], names: list[str] | None, steps: list[int] | None
) -> tuple[Table, list[str] | None, list[int] | None]:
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
    spread = replace(
        table.take(np.array(rows)),
        columns=entries,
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


def _lists(table: Table, columns: list[int]) -> list[list[str]]:
    """Each row's skills. A slash or a space separates only names that also occur alone."""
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
            splits = (_split(skill, between) for between in _MAYBE_BETWEEN)
            lists[row] += next(
                (x for x in splits if len(x) > 1 and known >= {*map(plain, x)}), [skill]
            )
    return lists


def _split(text: str, between: re.Pattern[str]) -> list[str]:
    parts = [part.strip(" '\"").rstrip(".") for part in between.split(text.strip("[]{}"))]
    return [part for part in parts if not is_blank(part)]
