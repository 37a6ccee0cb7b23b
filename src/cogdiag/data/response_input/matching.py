"""Deciding which columns of a table are the items, and which is the id."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from cogdiag.arrays import Ints
from cogdiag.data.cells import distinct, is_blank, is_numeric, labels_of, number
from cogdiag.data.names import listing, matches, numbered, suggestion
from cogdiag.data.options import Reading
from cogdiag.data.qmatrix import TRANSPOSED, QMatrix
from cogdiag.data.response_input.affixes import affixes, without_affix
from cogdiag.data.response_input.covariates import covariate_columns
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import ID_HEADING, MAYBE_ID_HEADING, ROW_NAME_HEADING, is_heading
from cogdiag.errors import InputError
from cogdiag.interface import option

EVIDENCE_ROWS = 100  # few enough that a file read in pieces is judged as the whole is


@dataclass(frozen=True)
class Match:
    """The column of each item of the Q-matrix (None if it has none), and of the ids.

    If one column is ``packed`` with all answers, the items are columns of the `unpacked` table.
    If each occasion has its own columns, ``by_occasion`` has them, and ``items`` each item's first.
    """

    items: list[int | None]
    id: int | None = None
    packed: int | None = None
    ignored: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    by_occasion: Mapping[str, list[int | None]] = field(default_factory=dict)


def match_columns(
    table: RawTable, q: QMatrix, reading: Reading, *, subset: bool, ids: bool = True
) -> Match:
    """Match by name, or by position where that is asked for or one side has no names."""
    free = _free_columns(table, reading)
    picked = None if reading.items is None else table.pick(reading.items, "item")
    items = _by_name(table, q, picked, reading.by_position)
    by_name = not reading.by_position and _has_names_in_common(table, q, items, subset)
    packed = None
    if not by_name or all(column is None for column in items):
        packed = _packed(table, q, picked or free)
        by_name = by_name and packed is None
    taken = {*(picked or ()), *(items if by_name else ()), packed}
    others = [column for column in free if column not in taken]
    id_column = None if reading.id is None else table.find(reading.id, "id")
    if id_column is None and ids:
        spare = by_name or picked is not None or packed is not None or len(others) > len(q.items)
        id_column = recognise_id(table, others, by_content=spare)
    others = [column for column in others if column != id_column]
    notes = []
    if by_name:
        others = sorted({*others, *(picked or ())}.difference(items))
        notes += _require_items(table, q, items, id_column, subset)
    elif packed is not None:
        items = [len(table.columns) + item for item in range(len(q.items))]
        notes.append(f"Each character of {table.column_listing([packed])} was read as one item.")
    else:
        items = _by_position(table, q, picked or others, reading)
        others = others if picked else []
        if q.named or table.header:
            notes.append("Items were matched to the Q-matrix by position.")
    return _ignoring(Match(items, id_column, packed, notes=tuple(notes)), table, others)


def match_occasions(
    table: RawTable, q: QMatrix, reading: Reading, occasions: list[str], *, subset: bool
) -> Match:
    """Match a table with a row per person, whose item columns carry the occasions' names."""
    free = _free_columns(table, reading)
    among = free if reading.items is None else table.pick(reading.items, "item")
    by_occasion, notes = {}, []
    for occasion in occasions:
        rests = {c: rest for c in among if (rest := without_affix(table.names[c], occasion))}
        items = _of_occasion(table, q, rests, reading.by_position)
        if all(column is None for column in items) and len(rests) == len(items) and not q.named:
            items = list(rests)
        if any(column is not None for column in items):
            by_occasion[occasion] = items
        elif not subset or (occasion == occasions[-1] and not by_occasion):
            raise InputError(
                f"{table.origin} has no item columns for the occasion '{occasion}', such as "
                f"'{occasion}_{q.items[0]}' or '{q.items[0]}_{occasion}'."
            )
    if reading.by_position or not q.named:
        notes.append("Items were matched to the Q-matrix by position, at each occasion.")
    used = {column for items in by_occasion.values() for column in items}
    others = [column for column in free if column not in used]
    if reading.id is None:
        id_column = recognise_id(table, others, by_content=True)
    else:
        id_column = table.find(reading.id, "id")
    first = [
        next((column for column in columns if column is not None), None)
        for columns in zip(*by_occasion.values(), strict=True)
    ]
    notes += _require_items(table, q, first, id_column, subset)
    for occasion, items in by_occasion.items():
        if absent := [q.items[at] for at, column in enumerate(items) if column is None]:
            notes.append(f"Items with no column at '{occasion}': {listing(absent)}.")
    match = Match(first, id_column, notes=tuple(notes), by_occasion=by_occasion)
    return _ignoring(match, table, [column for column in others if column != id_column])


def role_columns(table: RawTable, reading: Reading) -> list[int]:
    """The columns that options name: the id, groups, covariates and so on."""
    named = [table.find(name, what) for what, name in reading.named_columns.items()]
    return named + [table.find(name, "covariate") for name in covariate_columns(table, reading)]


def _free_columns(table: RawTable, reading: Reading) -> list[int]:
    roles = role_columns(table, reading)
    return [c for c in range(len(table.columns) - table.stacked) if c not in roles]


def _ignoring(match: Match, table: RawTable, others: list[int]) -> Match:
    if not (ignored := tuple(column for column in others if not table.is_padding(column))):
        return match
    what = "columns or items" if table.cell_lines else "columns"
    note = f"Ignored {what} that are not in the Q-matrix: {table.column_listing(ignored)}."
    return replace(match, ignored=ignored, notes=(*match.notes, note))


def _of_occasion(
    table: RawTable, q: QMatrix, rests: Mapping[int, str], by_position: bool
) -> list[int | None]:
    """Each item's column, given what is left of the names of one occasion's columns."""
    if by_position and rests:
        return _by_position(table, q, list(rests), Reading())
    whole = _by_name(table, q, list(rests), False)  # the Q-matrix may say pre_q1 itself
    header = tuple(rests.get(column, "") for column in range(len(table.columns)))
    short = _by_name(replace(table, header=header), q, list(rests), False)
    return [other if column is None else column for column, other in zip(whole, short, strict=True)]


def unpacked(table: RawTable, match: Match, q: QMatrix) -> RawTable:
    """The table with a further column for each character of its packed answers."""
    if match.packed is None:
        return table
    answers = np.array(labels_of(table.columns[match.packed]))
    lengths = np.char.str_len(answers)
    for row in np.flatnonzero(lengths != len(q.items)).tolist():
        if not is_blank(answers[row]):
            raise InputError(
                f"{table.place(row, match.packed, match.id)}: '{answers[row]}' has {lengths[row]} "
                f"characters for {len(q.items)} items. Write a missing answer as '.' or '*', or "
                f"give the columns' {option('widths')}."
            )
        answers[row] = ""
    points = answers.astype(f"U{len(q.items)}").view(np.uint32).reshape(len(answers), -1)
    columns = [
        pd.Categorical(each).rename_categories(lambda point: chr(point or ord("\t")))
        for each in points.T
    ]
    header = (*(table.header or [""] * len(table.columns)), *q.items)
    return replace(table, columns=[*table.columns, *columns], header=header)


def count_named(table: RawTable, q: QMatrix) -> int:
    """How many of the items have a column of their name."""
    return sum(map(bool, _hits(q, table.header or ())))


def item_positions(q: QMatrix, names: Sequence[str]) -> Ints:
    """The position in the Q-matrix of each of these distinct names; -1 if it has none."""
    positions = np.full(len(names), -1)
    for item, hits in enumerate(_hits(q, tuple(names))):
        for hit in hits:
            positions[hit] = item
    return positions


def _hits(q: QMatrix, header: tuple[str, ...]) -> list[list[int]]:
    found = matches(q.items, header)
    if all(found):
        return found
    spellings = matches([*map(_as_software_spells, q.items)], [*map(_as_software_spells, header)])
    used = {hit for hits in found for hit in hits}
    claims = Counter(hit for hits in spellings for hit in hits)
    return [
        hits or [hit for hit in others if hit not in used and claims[hit] == 1]
        for hits, others in zip(found, spellings, strict=True)
    ]


def _by_name(table: RawTable, q: QMatrix, picked: list[int] | None, skip: bool) -> list[int | None]:
    """The column that bears each item's name."""
    if table.header is None or skip:
        return [None] * len(q.items)
    found = _hits(q, table.header)
    if picked is not None:
        among = set(picked)
        found = [[hit for hit in hits if hit in among] for hits in found]
    for item, hits in zip(q.items, found, strict=True):
        if len(hits) > 1:
            raise InputError(
                f"{table.origin}: item '{item}' appears twice, in columns {hits[0] + 1} and "
                f"{hits[1] + 1}; rename or remove one."
            )
    return [hits[0] if hits else None for hits in found]


def _require_items(
    table: RawTable, q: QMatrix, items: list[int | None], id_column: int | None, subset: bool
) -> list[str]:
    """Refuse items that have no column or, in a subset, return a note on them."""
    absent = [item for item, column in zip(q.items, items, strict=True) if column is None]
    if not absent:
        return []
    if len(absent) < len(items) and subset and table.cell_lines:
        return [f"Nobody answered {len(absent):,} of the Q-matrix's items: {listing(absent)}."]
    if len(absent) < len(items) and subset:
        return [f"Items with no column count as not answered: {listing(absent)}."]
    if len(absent) == len(items) and all(matches(q.attributes, table.names)):
        raise _transposed(q)
    used = {*items, id_column}
    others = [name for column, name in enumerate(table.names) if column not in used]
    advice = []
    if others:  # one name cannot be what was meant by several
        instead = f"Its unmatched names are {listing(others)}."
        advice.append(suggestion(absent[0], others) if len(absent) == 1 else instead)
    if len(absent) < len(items):
        advice.append("Use the same item names in both, or remove the item from the Q-matrix.")
    elif any(matches(q.items, labels_of(table.columns[0][:1000]))) and table.n_rows == len(items):
        advice = ["Its rows are the items; transpose it, so that each respondent has a row."]
    elif table.cell_lines:
        advice.append("Use the same item names in both.")
    else:
        if len(occasions := affixes(table.names, q.items)) > 1:
            advice.append(
                "If the columns hold the same items on several occasions, give "
                f"{option('occasion', occasions)}, in the order of time."
            )
        advice.append(
            f"Use the same item names in both, or match them in order with "
            f"{option('by_position', True)}, picking their columns with {option('items')}."
        )
        advice += _file_advice(table)
    raise InputError(
        f"{table.origin} has no column for the Q-matrix's {listing(absent)}. {' '.join(advice)}"
    )


def _file_advice(table: RawTable) -> list[str]:
    if not table.from_text:
        return []
    if len(table.columns) == 1:
        return [f"It was read as one column: give its {option('separator')} or {option('widths')}."]
    return [f"If its header was misjudged, give that row's number, or none, in {option('header')}."]


def _as_software_spells(name: str) -> str:
    """Undo what R and spreadsheets do to a name: ``X8a``, ``item.1``, ``592`` for ``00592``."""
    return re.sub(r"^X?0*(?=\d)", "", re.sub(r"[\W_]+", "_", name))


def _has_names_in_common(
    table: RawTable, q: QMatrix, items: list[int | None], subset: bool
) -> bool:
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


def _packed(table: RawTable, q: QMatrix, columns: list[int]) -> int | None:
    """The one column whose cells have a character per item, from the few that answers use."""
    found = []
    for column in columns if len(columns) < len(q.items) else ():
        if is_numeric(table.columns[column]) or column == recognise_id(table, columns, False):
            continue
        cells = [text for text in labels_of(table.columns[column][:EVIDENCE_ROWS]) if text]
        fitting = [text for text in cells if len(text) == len(q.items)]
        used = set("".join(fitting)) - set(" .*-_?9")
        if 2 * len(fitting) > len(cells) and len(used) <= 7:
            found.append((len(used), column))
    return min(found)[1] if found else None


def recognise_id(table: RawTable, free: list[int], by_content: bool) -> int | None:
    """A column with the name of an id, else a first column whose values all differ."""
    names = table.header or ()
    if headed := [column for column in table.headed(ID_HEADING) if column in free]:
        return min(headed, key=lambda column: "id" not in names[column].casefold())
    if not by_content:
        return None
    first = next((at for at in range(len(table.columns)) if not table.is_padding(at)), 0)
    likely = {first, *table.headed(MAYBE_ID_HEADING)}
    for column in free:
        if column in likely and _tells_rows_apart(table, column):
            return column
    row_names = names and 0 in free and names[0] != "1" and is_heading(names[0], ROW_NAME_HEADING)
    return 0 if row_names and first == 0 else None


def _tells_rows_apart(table: RawTable, column: int) -> bool:
    """Whether a column's values differ, but for the odd namesake or gap among words."""
    codes, labels = distinct(table.columns[column][:EVIDENCE_ROWS])
    values = [number(text) for text in labels if not is_blank(text)]
    measured = any(value is not None and value % 1 > 0 for value in values)
    scores = all(value in (0, 1) for value in values)
    return len(labels) >= 0.9 * len(codes) and not measured and not scores


def _by_position(
    table: RawTable, q: QMatrix, columns: list[int], reading: Reading
) -> list[int | None]:
    filled = [column for column in columns if not table.is_padding(column)]
    # Without a header, an empty column may be an item that nobody answered.
    for each in (filled,) if table.header else (columns, filled, columns[: len(q.items)]):
        if len(each) == len(q.items) and set(filled) <= set(each):
            return list(each)
    if len(filled) == len(q.attributes):
        raise _transposed(q)
    advice = []
    if len(filled) > len(q.items) or reading.items is not None:
        example = f"{table.names[filled[0]]}:{table.names[filled[-1]]}" if filled else ""
        advice.append(f"Pick the items' columns among {example} with {option('items')}.")
    elif table.n_rows == len(q.items):
        advice.append("Are respondents in the columns?")
    elif table.from_text and table.header is None and len(filled) > 1:
        advice.append(f"If a respondent takes several lines, give {option('record_lines')}.")
    if table.header is None and len(table.columns) == 2 and table.from_text:
        advice.append(f"If the values are not separated, give the columns' {option('widths')}.")
    if not q.named and len(filled) == len(q.items) - 1:
        advice.append(f"If the Q-matrix's first row is its header, give {option('q_header', '1')}.")
    raise InputError(
        f"{table.origin}: {len(filled)} columns for the Q-matrix's {len(q.items)} items cannot be "
        f"matched by position. {' '.join(advice + _file_advice(table))}".strip()
    )


def _transposed(q: QMatrix) -> InputError:
    return InputError(
        f"The Q-matrix has {len(q.items)} rows, but its {len(q.attributes)} columns match the "
        f"responses. {TRANSPOSED}"
    )
