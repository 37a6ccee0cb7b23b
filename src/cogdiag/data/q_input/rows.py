"""Which sheet holds the Q-matrix, and which of its rows are items."""

import re
from collections.abc import Iterable, Mapping
from math import isnan

import numpy as np

from cogdiag.data.cells import labels_of
from cogdiag.data.names import matches
from cogdiag.data.q_input.columns import entries_of, entry
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import (
    COUNT_HEADING,
    ID_HEADING,
    ITEM_HEADING,
    SKILL_HEADING,
    TOTAL_HEADING,
    has_digit,
    is_heading,
    is_sentence,
)

PREFIX = re.compile("^qmatrix_+", re.IGNORECASE)  # as in the Item Response Warehouse


def likely_sheets(sheets: Mapping[str, RawTable]) -> list[str]:
    """The sheets that hold entries or lists of skills, and are not responses."""
    filled = {name: table for name, table in sheets.items() if _has_entries(table)}
    return [name for name, table in filled.items() if not _is_responses(table, filled.values())]


def item_rows(table: RawTable, picked: list[int] | None) -> tuple[RawTable, list[int] | None]:
    """The table without footnotes, totals and repeats, and the columns known as attributes."""
    table = table.leave_out(_rows_below(table), "below the items")
    prefixed = [column for column, name in enumerate(table.names) if PREFIX.match(name)]
    picked = picked or prefixed or None
    item, person = table.headed(ITEM_HEADING), table.headed(ID_HEADING)
    if not (item and person):
        return table, picked
    codes, first_rows = table.number_rows(item[0], fold=True)
    columns = picked or table.headed(SKILL_HEADING)
    if not columns or table.number_rows(person[0], fold=False)[1].size == table.n_rows:
        return table, picked
    for column in columns:  # a row per response, each with its item's attributes
        table.require_constant(column, first_rows[codes], item[0], "item")
    return table.take(first_rows), columns


def _has_entries(table: RawTable) -> bool:
    for values, empty in map(entries_of, table.columns):
        if (values == 1).any() and (np.isin(values, range(4)) | empty).mean() > 0.5:
            return True
    return bool(table.headed(SKILL_HEADING) and table.headed(ITEM_HEADING))


def _is_responses(table: RawTable, sheets: Iterable[RawTable]) -> bool:
    """Whether its rows are people, or its columns are the rows of another sheet of entries."""
    people = [column for column in table.headed(ID_HEADING) if len(table.names[column]) > 4]
    if people and not table.headed(ITEM_HEADING):  # items too may have an 'id' or a 'name'
        return True
    for cells in (cells for other in sheets if other is not table for cells in other.columns[:3]):
        if 2 * sum(map(bool, matches(table.header or (), labels_of(cells)))) > len(cells) > 2:
            return True
    return False


def _rows_below(table: RawTable) -> dict[int, str]:
    """The last rows, as far as they are footnotes or the totals of the columns."""
    found = {}
    for row in range(table.n_rows - 1, 0, -1):
        if not (_is_footnote(table, row) or _is_totals(table, row)):
            break
        found[row] = table.first_label(row)
    return found


def _is_footnote(table: RawTable, row: int) -> bool:
    """Whether a row has no entries or skills, and is wordier than the items or stands apart."""
    if _has_skills(table, row):
        return False
    if is_sentence(text := table.first_label(row)):
        return True
    above = next((at for at in range(row - 1, -1, -1) if _has_skills(table, at)), None)
    if above is None:
        return False
    words = max(len(table.first_label(at).split()) for at in range(above + 1))
    apart = table.from_text and table.row_numbers[above] + 1 in table.empty_lines
    return apart or len(text.split()) > words + 1


def _has_skills(table: RawTable, row: int) -> bool:
    cells = (table.cell(row, column) for column in range(len(table.columns)))
    if not all(isnan(entry(text)) for text in cells):
        return True
    return any(table.cell(row, column) for column in table.headed(SKILL_HEADING) if column)


def _is_totals(table: RawTable, row: int) -> bool:
    """Whether a row holds the sums of those above, under 'Total' or a label unlike theirs."""
    named = is_heading(table.first_label(row), TOTAL_HEADING, COUNT_HEADING)
    numbered = (has_digit(table.cell(at, 0)) for at in range(row))
    unlike = not has_digit(table.cell(row, 0)) and all(numbered)
    if not (named or unlike):
        return False
    values = np.array([entries_of(cells[: row + 1])[0] for cells in table.columns])
    totals = values[~np.isnan(values[:, -1])]
    if not len(totals):
        return named and table.unsaved
    return bool(totals[:, -1].max() > 1 and (np.nansum(totals[:, :-1], 1) == totals[:, -1]).all())
