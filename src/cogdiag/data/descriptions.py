"""A teacher's own words on each skill."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import pandas as pd

from cogdiag.data.cells import label, labels_of, number
from cogdiag.data.names import listing, plain
from cogdiag.data.options import FileOptions
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.tables.files import as_table
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import ITEM_HEADING, is_heading
from cogdiag.errors import InputError

HEADINGS = ("Skill", "Description", "Next step")
_NEXT_HEADING = re.compile(".*(next|practi[cs]e|workon|todo|action|resource|homework).*")
_MISSPELT = 0.8  # how alike two names are, as difflib measures it


class Description(NamedTuple):
    """What a skill is, and what to do about lacking it."""

    text: str = ""
    next_step: str = ""


class _NoSheet(InputError):
    """No table describes the skills."""


def as_descriptions(source: Any, q: QMatrix, *, required: bool = True) -> dict[str, Description]:
    """Read the descriptions of a Q-matrix's attributes. Those of other skills are passed over.

    Parameters
    ----------
    source
        None, ``{skill: text}``, or a file or frame with a row per skill: its name, its
        description and, optionally, a next step. In a workbook, the sheet is found by its content.
    q : QMatrix
    required : bool
        Whether to refuse a source that describes none of the attributes.

    Returns
    -------
    dict
        By the attribute's name, as the Q-matrix spells it.
    """
    if source is None or (isinstance(source, Mapping) and not source):
        return {}
    try:
        return _matched(_rows(source, q.attributes), q.attributes)
    except _NoSheet:
        if required:
            raise
        return {}


def _rows(source: Any, skills: Sequence[str]) -> list[tuple[str, Description]]:
    if isinstance(source, Mapping | pd.Series):
        return [
            (label(name), each if isinstance(each, Description) else Description(label(each)))
            for name, each in source.items()
        ]

    def choose(sheets: Mapping[str, RawTable]) -> list[str]:
        found = {name: _described(table, skills) for name, table in sheets.items()}
        if not any(found.values()):
            raise _none_of(skills)
        return [max(found, key=lambda name: sum(len(each.text) for _, each in found[name]))]

    usual = FileOptions(expected=HEADINGS)  # or a skill called Questions would pass for the header
    return _described(as_table(source, "The descriptions", usual, choose), skills)


def _described(table: RawTable, skills: Sequence[str]) -> list[tuple[str, Description]]:
    """The rows of a table in which one column names the skills and others hold words."""
    table, known = table.with_index_as_columns(), set(map(plain, skills))
    # Among words alone a header cannot be told from a row, so it is read as one.
    columns = [
        [heading, *labels_of(cells)]
        for heading, cells in zip(table.names, table.columns, strict=True)
    ]
    names = max(columns, key=lambda cells: len(known & set(map(plain, cells))), default=[])
    rows = [at for at, name in enumerate(names) if plain(name) in known]
    others = [
        cells
        for cells in columns
        if cells is not names and any(number(cells[row]) is None for row in rows)
    ]
    if not others or any(is_heading(cells[0], ITEM_HEADING) for cells in others):
        return []
    table.require_values(range(len(columns)))
    heading = max(rows[0] - 1, 0) if table.header is None else 0
    steps = [each for each in others if rows[0] and is_heading(each[heading], _NEXT_HEADING)]
    texts = [each for each in others if each not in steps[:1]]
    blank = [""] * len(names)
    text, step = [*texts, blank][0], [*steps, *texts[1:], blank][0]
    return list(zip(names, map(Description, text, step), strict=True))


def _matched(rows: list[tuple[str, Description]], skills: Sequence[str]) -> dict[str, Description]:
    spelling, found = {plain(name): name for name in skills}, dict[str, Description]()
    for name, description in rows:
        skill = spelling.get(plain(name))
        if skill and found.setdefault(skill, description) != description:
            raise InputError(f"The skill '{name}' has two descriptions. Remove one.")
    if not found:
        raise _none_of(skills)
    unused = {plain(name): name for name, _ in rows if plain(name) not in spelling}
    for skill in (each for each in skills if each not in found):
        for close in get_close_matches(plain(skill), unused, 1, _MISSPELT):
            raise InputError(
                f"There is a description of '{unused[close]}', but none of the Q-matrix's "
                f"'{skill}'. Spell them alike, or give '{skill}' a row of its own."
            )
    return found


def _none_of(skills: Sequence[str]) -> InputError:
    return _NoSheet(
        f"The descriptions cover none of the skills {listing(skills)}. Give a row to each skill: "
        "its name as in the Q-matrix, its description and, if you like, a next step."
    )
