"""Repeated tests: whose row each is, and from when."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cogdiag.arrays import Ints, frozen
from cogdiag.data.cells import coded, distinct, is_blank, meaning
from cogdiag.data.names import listing, matches
from cogdiag.data.options import Reading, parts
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.response_input.affixes import without_affix
from cogdiag.data.response_input.ids import labels_respondents
from cogdiag.data.response_input.row_values import RowValues, row_values
from cogdiag.data.response_input.time_order import by_value, by_wording
from cogdiag.data.responses import Occasions, Responses
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import LONG_ITEM_HEADING
from cogdiag.errors import InputError, LimitError
from cogdiag.interface import option

_MOST_OCCASIONS = 200  # more are time stamps


def occasions_in_names(table: RawTable, q: QMatrix, reading: Reading) -> list[str]:
    """The occasions in order, if the option lists those that the items' names carry."""
    given = reading.occasion
    if not isinstance(given, str | list | tuple) or len(given) > _MOST_OCCASIONS:
        return []
    if isinstance(given, str) and matches([given], table.names)[0]:
        return []
    listed = [name.strip("_.-* ") for name in parts(given)]
    if not all(listed) or len(set(listed)) < len(listed):
        return []
    names = list(table.header or ())
    for column in table.headed(LONG_ITEM_HEADING)[:1]:
        names += coded(table.columns[column])[1]
    rests = [rest for each in listed for name in names if (rest := without_affix(name, each))]
    # One name may be a column's, misspelt, and as many names as rows may be the rows' values.
    doubtful = len(listed) == 1 or (len(listed) == table.n_rows and not isinstance(given, str))
    if doubtful and not any(matches(q.items, rests)) and len(rests) < len(q.items):
        return []
    if len(listed) > 1 and not rests and not isinstance(given, str):
        return []
    return listed if reading.occasion_order is None else _as_given(listed, reading, keep=False)


def with_occasions(
    data: Responses, table: RawTable, id_column: int | None, reading: Reading, *, subset: bool
) -> Responses:
    """Add the occasions of rows that each hold one person's responses on one occasion."""
    if reading.occasion is None:
        return data
    values = row_values(table, id_column, "occasion", reading.occasion)
    if data.ids is None and not labels_respondents(data.row_index):
        raise InputError(
            f"{table.origin} needs ids, to tell which rows are the same person's; name their "
            f"column in {option('id')}."
        )
    codes, found = spelt_alike(values, reading)
    names, guess = _in_time_order(found, values, reading, subset)
    place = {meaning(name): position for position, name in enumerate(names)}
    of_row = np.array([place[meaning(name)] for name in found])[codes]
    occasions = Occasions(frozen(of_row), tuple(names), _persons(data.index, table), guess)
    _require_one_row_each(occasions, data.index, table.row_numbers, table.origin)
    return _checked(
        replace(data, occasions=occasions).noting(*filter(None, [guess])), table, subset
    )


def stack_occasions(
    data: Responses, table: RawTable, scores: Mapping[str, Ints], reading: Reading, *, subset: bool
) -> Responses:
    """From a row per person, and each occasion's scores, to a row per person and occasion."""
    names = tuple(reading.occasion)
    rows = np.arange(table.n_rows).repeat(len(scores))
    of_row = np.tile([names.index(name) for name in scores], table.n_rows)
    persons = rows if data.ids is None else _persons(data.ids, table)[rows]
    occasions = Occasions(frozen(of_row), names, frozen(persons))
    stacked = np.stack(list(scores.values()), axis=1).reshape(len(rows), -1)
    data = replace(data.take(rows), scores=frozen(stacked), occasions=occasions)
    _require_one_row_each(occasions, data.index, table.row_numbers[rows], table.origin)
    return _checked(data, table, subset)


def spelt_alike(values: RowValues, reading: Reading) -> tuple[Ints, list[str]]:
    """A code per row and the occasions in order of appearance. Pre is pre, and 1.0 is 1."""
    # Occasions are numbered on and on, so there may well be a 9.
    missing = frozenset(code for code in reading.missing_codes if isinstance(code, str) or code < 0)
    values.require_present("occasion", missing)
    codes, labels = distinct(values.cells)
    labels = [_without_midnight(text) for text in labels]
    merged = pd.factorize(np.array([meaning(text) for text in labels], object))[0]
    names = [labels[first] for first in np.unique(merged, return_index=True)[1]]
    if len(names) > _MOST_OCCASIONS:
        raise LimitError(
            f"There are {len(names):,} occasions ({listing(names, 3)}); the limit is "
            f"{_MOST_OCCASIONS}. Give all rows of one round of testing the same value."
        )
    return merged[codes], names


def occasion_cautions(data: Responses, reading: Reading) -> list[str]:
    """What to say of occasions that would show change where there is none."""
    if data.occasions is None:
        return []
    cautions, (of_row, names, persons, _) = [], data.occasions
    if 2 * (most := np.bincount(persons).max()) <= len(names):
        cautions.append(
            f"There are {len(names)} occasions, but nobody has more than {most}. If they are the "
            "days on which people sat the test, give all rows of one round the same value."
        )
    if reading.blanks != "wrong":
        return cautions
    wrong = data.scores == 0
    unasked = any(wrong[of_row == each].all(axis=0).any() for each in np.unique(of_row))
    if unasked or wrong.all(axis=1).any():
        cautions.append(
            "With empty cells scored as wrong, some person or item has no right answer on an "
            "occasion. If the person was absent or the item not asked, write a code in those "
            f"cells and declare it in {option('missing')}."
        )
    return cautions


def _without_midnight(name: str) -> str:
    return name.removesuffix(" 00:00:00")


def _in_time_order(
    found: list[str], values: RowValues, reading: Reading, subset: bool
) -> tuple[list[str], str]:
    """The occasions from first to last, and a note if that order is a guess."""
    if reading.occasion_order is not None:
        return _as_given(found, reading, keep=subset), ""
    if values.declared and values.cells.ordered:
        rank = {meaning(_without_midnight(name)): at for at, name in enumerate(values.declared)}
        return sorted(found, key=lambda name: rank[meaning(name)]), ""
    if names := (found if len(found) == 1 else by_value(found)):
        return names, ""
    names = by_wording(found)
    return names or found, (
        f"The occasions were put in the order {listing(names or found, 20)}, "
        f"{'by their names' if names else 'as they first appear'}. If that is not their order in "
        f"time, give {option('occasion_order')}."
    )


def _as_given(found: Sequence[str], reading: Reading, *, keep: bool) -> list[str]:
    """The order that the user gave; ``keep`` says whether with the occasions that have no rows."""
    order = [_without_midnight(name) for name in parts(reading.occasion_order)]
    meant = [meaning(name) for name in order]
    if len(set(meant)) < len(meant):
        raise InputError(f"{option('occasion_order')} names an occasion twice: {listing(order)}.")
    if unlisted := [name for name in found if meaning(name) not in meant]:
        raise InputError(
            f"The responses have the occasion {listing(unlisted)}, which is not among the "
            f"occasions {listing(order, 20)}. Correct it, or add it to {option('occasion_order')}."
        )
    present = set(map(meaning, found))
    return [name for name in order if keep or meaning(name) in present]


def _persons(ids: pd.Index, table: RawTable) -> Ints:
    codes, labels = distinct(ids)
    if any(blank := [is_blank(text) for text in labels]):
        raise InputError(
            f"{table.place(int(np.array(blank)[codes].argmax()))} has no id, so it cannot be "
            "linked to other occasions. Give it one, or remove the row."
        )
    return frozen(codes)


def _require_one_row_each(occasions: Occasions, ids: pd.Index, lines: Ints, origin: str) -> None:
    sittings = occasions.persons * len(occasions.names) + occasions.of_row
    if (repeats := pd.Index(sittings).duplicated()).any():
        row = int(repeats.argmax())
        earlier = int((sittings == sittings[row]).argmax())
        raise InputError(
            f"{origin}: rows {lines[earlier]} and {lines[row]} are both '{ids[row]}' on the "
            f"occasion '{occasions.names[occasions.of_row[row]]}'. Keep one, or give different "
            "people different ids."
        )


def _checked(data: Responses, table: RawTable, subset: bool) -> Responses:
    """Refuse to estimate change that nobody shows, and count the people who miss an occasion."""
    assert data.occasions is not None
    if subset:
        return data
    names, persons = data.occasions.names, data.occasions.persons
    if len(names) == 1:
        raise InputError(
            f"{table.origin} has only the occasion '{names[0]}'. Change needs two; for a single "
            f"test, leave out {option('occasion')}."
        )
    attended = np.bincount(persons, data.answered)
    if attended.max() < 2:
        raise InputError(
            f"{table.origin}: nobody has responses on two occasions. Check that {option('id')} "
            f"names the people; if each occasion has other people, use {option('groups')}."
        )
    if not (absent := np.count_nonzero(attended < len(names))):
        return data
    return data.noting(
        f"{absent:,} of the {len(attended):,} people have no responses on some occasion."
    )
