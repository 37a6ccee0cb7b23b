"""Deciding which columns of a table are the items, and which is the id."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from cogdiag.data.cells import distinct, is_blank, number
from cogdiag.data.names import (
    ID_HEADING,
    ROW_NAME_HEADING,
    is_heading,
    listing,
    matches,
    numbered,
    suggestion,
)
from cogdiag.data.qmatrix import TRANSPOSED, QMatrix
from cogdiag.data.table import Table
from cogdiag.errors import InputError

_ANY_ID_HEADING = re.compile("u?id.*|.*(id|name|code|number|no|nr|mail)")
EVIDENCE_ROWS = 100  # few enough that a file read in pieces is judged as the whole is


@dataclass(frozen=True)
class Match:
    """The column of each item of the Q-matrix (None if it has none), and of the ids."""

    items: list[int | None]
    id: int | None
    notes: tuple[str, ...]


def match_columns(
    table: Table,
    q: QMatrix,
    *,
    id: str | None,
    taken: Collection[int],
    subset: bool,
    ids: bool = True,
) -> Match:
    """Match by name, or by position where one side has no names. ``taken`` have other roles."""
    id_column = None if id is None else table.find(id, "id")
    free = [c for c in range(len(table.columns)) if c not in taken and c != id_column]
    items = columns_by_name(table, q)
    notes = []
    if _has_names_in_common(table, q, items, subset):
        notes += require_items(table, q, items, subset)
        used = set(items)
        free = [column for column in free if column not in used]
        if id is None and ids:
            id_column = _recognise_id(table, free)
    else:
        free = [column for column in free if not (table.header and table.is_padding(column))]
        if id is None and ids:
            id_column = _recognise_id(table, free, by_content=len(free) > len(q.items))
        items, free = _by_position(table, q, [c for c in free if c != id_column]), []
        if q.named or table.header:
            notes.append("Items were matched to the Q-matrix by position.")
    ignored = [table.names[c] for c in free if c != id_column and table.names[c]]
    if ignored:
        notes.append(f"Ignored columns that are not in the Q-matrix: {listing(ignored)}.")
    return Match(items, id_column, tuple(notes))


def columns_by_name(table: Table, q: QMatrix) -> list[int | None]:
    """The column that bears each item's name."""
    if table.header is None:
        return [None] * len(q.items)
    found = matches(q.items, table.header)
    if not all(found):
        spellings = matches(
            [*map(_as_software_spells, q.items)], [*map(_as_software_spells, table.header)]
        )
        used = {hit for hits in found for hit in hits}
        claims = [hit for hits in spellings for hit in hits]
        found = [
            hits or [hit for hit in others if hit not in used and claims.count(hit) == 1]
            for hits, others in zip(found, spellings, strict=True)
        ]
    for item, hits in zip(q.items, found, strict=True):
        if len(hits) > 1:
            raise InputError(
                f"{table.origin}: item '{item}' appears twice, in columns {hits[0] + 1} and "
                f"{hits[1] + 1}; rename or remove one."
            )
    return [hits[0] if hits else None for hits in found]


def require_items(table: Table, q: QMatrix, items: list[int | None], subset: bool) -> list[str]:
    """Refuse items that have no column or, in a subset, return a note on them."""
    absent = [item for item, column in zip(q.items, items, strict=True) if column is None]
    if not absent:
        return []
    if len(absent) < len(items) and subset:
        return [f"Items with no column count as not answered: {listing(absent)}."]
    if len(absent) == len(items) and all(matches(q.attributes, table.names)):
        raise _transposed(q)
    used = set(items)
    others = [name for column, name in enumerate(table.names) if column not in used]
    hint = f" {suggestion(absent[0], others)}" if others else ""
    raise InputError(
        f"{table.origin} has no column for the Q-matrix's {listing(absent)}.{hint} "
        "Use the same item names in both, or remove the item from the Q-matrix."
    )


def _as_software_spells(name: str) -> str:
    """Undo what R and spreadsheets do to a name: ``X8a``, ``item.1``, ``592`` for ``00592``."""
    return re.sub(r"^X?0*(?=\d)", "", re.sub(r"[\W_]+", "_", name))


def _has_names_in_common(table: Table, q: QMatrix, items: list[int | None], subset: bool) -> bool:
    """Whether names are to decide. Default names count as names only if they match."""
    found = sum(column is not None for column in items)
    if table.header is None:
        return False
    if not q.named:
        return found == len(items) or (found > 0 and (subset or _is_misplaced(items)))
    made_up = tuple(name for name in table.header if name)
    counted = (numbered("V", len(made_up)), ("0", *numbered("", len(made_up) - 1)))
    return found > 0 or made_up not in counted


def _is_misplaced(items: list[int | None]) -> bool:
    """Whether matching by position would go against the default names that are present."""
    return len({column - item for item, column in enumerate(items) if column is not None}) > 1


def _recognise_id(table: Table, free: list[int], by_content: bool = True) -> int | None:
    """A column with the name of an id, else a first column whose values all differ."""
    names = table.header or ()
    if headed := [column for column in free if names and is_heading(names[column], ID_HEADING)]:
        return min(headed, key=lambda column: "id" not in names[column].casefold())
    for column in free if by_content else ():
        named = bool(names) and is_heading(names[column], _ANY_ID_HEADING)
        if (named or column == 0) and _tells_rows_apart(table, column):
            return column
    row_names = names and 0 in free and names[0] != "1" and is_heading(names[0], ROW_NAME_HEADING)
    return 0 if row_names and by_content and not table.is_padding(0) else None


def _tells_rows_apart(table: Table, column: int) -> bool:
    codes, labels = distinct(table.columns[column][:EVIDENCE_ROWS])
    values = [number(text) for text in labels if not is_blank(text)]
    measured = any(value is not None and value != np.floor(value) for value in values)
    scores = all(value in (0, 1) for value in values)
    return len(labels) == len(codes) and not measured and not scores


def _by_position(table: Table, q: QMatrix, columns: list[int]) -> list[int | None]:
    if len(columns) > len(q.items) and table.is_padding(columns[-1]):
        return _by_position(table, q, columns[:-1])
    if len(columns) == len(q.items):
        return list(columns)
    if len(columns) == len(q.attributes):
        raise _transposed(q)
    side = "the Q-matrix does not name its items" if table.header else "the columns have no names"
    turned = " Are respondents in the columns?" if table.n_rows == len(q.items) else ""
    raise InputError(
        f"{table.origin}: {len(columns)} columns for the Q-matrix's {len(q.items)} items, and "
        f"{side}, so they cannot be matched.{turned} Name the items in both, or keep only "
        "the items' columns and name any id column with id= (--id)."
    )


def _transposed(q: QMatrix) -> InputError:
    return InputError(
        f"The Q-matrix has {len(q.items)} rows, but its {len(q.attributes)} columns match the "
        f"responses. {TRANSPOSED}"
    )
