"""A first look at files that came without a word on which is which."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from cogdiag.data.options import FileOptions
from cogdiag.data.q_input.rows import PREFIX, likely_sheets
from cogdiag.data.tables.files import as_table
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import (
    ID_HEADING,
    ITEM_HEADING,
    KEY_HEADING,
    RESPONSE_HEADING,
    SCORE_HEADING,
    SKILL_HEADING,
)

_MOST_COLUMNS_OF_A_LIST = 3  # such as a key, notes or the descriptions of skills


class Roles(NamedTuple):
    """The file that seems to hold each input. One file may hold two."""

    responses: str | None
    q: str | None
    key: str | None


def tables_in(path: Path) -> dict[str, RawTable]:
    """The visible sheets of a workbook by name; a file's only table has no name."""
    sheets: dict[str, RawTable] = {}

    def first(found: Mapping[str, RawTable]) -> list[str]:
        sheets.update(found)
        return [*found][:1]

    table = as_table(path, path.name, FileOptions(), first)
    return sheets or {"": table}


def likely_roles(files: Mapping[str, Iterable[RawTable]], beside: Iterable[RawTable] = ()) -> Roles:
    """Tell the inputs apart, given the tables in each file. The user must see the result.

    A table is known best `beside` others, such as those that came earlier.
    """
    file_of = {table: file for file, tables in files.items() for table in tables}
    tables = sorted(file_of, key=lambda table: -table.n_rows)
    every = {str(at): table for at, table in enumerate(dict.fromkeys([*tables, *beside]))}
    of_entries = [every[at] for at in likely_sheets(every)]
    qs = [table for table in tables if _is_q(table, table in of_entries, every.values())]
    keys = [table for table in tables if table not in qs and _is_key(table)]
    responses = [t for t in tables if _is_like_responses(t) and (t not in qs or _is_log(t))]
    # A Q-matrix that comes apart from the responses is meant to replace any in their workbook.
    qs.sort(key=lambda table: file_of[table] in map(file_of.get, responses[:1]))
    return Roles(*(file_of[found[0]] if found else None for found in (responses, qs, keys)))


def sheets_of_responses(sheets: Mapping[str, RawTable]) -> list[str]:
    """Those that may hold responses, where no Q-matrix names the items to look for."""
    return [name for name, table in sheets.items() if _is_like_responses(table)]


def _is_log(table: RawTable) -> bool:
    """Whether it has a row per response."""
    answers = table.headed(SCORE_HEADING, RESPONSE_HEADING)
    return bool(answers and table.headed(ID_HEADING) and table.headed(ITEM_HEADING))


def _is_q(table: RawTable, has_entries: bool, every: Iterable[RawTable]) -> bool:
    if _is_log(table):
        return bool(table.headed(SKILL_HEADING)) or any(map(PREFIX.match, table.names))
    if table.headed(ITEM_HEADING, ID_HEADING):
        return has_entries and bool(table.headed(ITEM_HEADING))
    sizes = (max(len(each.columns), each.n_rows / 2) for each in every if each is not table)
    return has_entries and table.n_rows <= max(sizes, default=0)


def _is_like_responses(table: RawTable) -> bool:
    if table.headed(ITEM_HEADING):
        return _is_log(table)
    return len(table.columns) > _MOST_COLUMNS_OF_A_LIST or bool(table.headed(ID_HEADING))


def _is_key(table: RawTable) -> bool:
    return bool(table.headed(KEY_HEADING)) and not _is_like_responses(table)
