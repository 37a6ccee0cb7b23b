"""Rows that are no respondents: a key, maxima, averages, footnotes, and those that are named."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from cogdiag.data.cells import Column, distinct, is_blank, label, labels_of, meaning, texts
from cogdiag.data.names import listing, plain
from cogdiag.data.options import Reading
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.response_input.matching import EVIDENCE_ROWS, Match
from cogdiag.data.response_input.scores import INVALID, Coding
from cogdiag.data.responses import MISSING
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import NO_RESPONDENT, has_digit, is_also_a_name, is_key, is_sentence
from cogdiag.errors import InputError
from cogdiag.interface import option


def without_skipped(table: RawTable, reading: Reading) -> RawTable:
    """The table without the rows that ``skip_rows`` names; in stacked sheets, on each sheet."""
    if not reading.skipped:
        return table
    lines = [int(line.split()[0]) for line in table.row_numbers] if table.stacked else None
    rows = np.flatnonzero(np.isin(lines or table.row_numbers, reading.skipped))
    return table.leave_out({row: table.first_label(row) for row in rows.tolist()}, "as asked")


def respondents(
    table: RawTable, match: Match, q: QMatrix, coding: Coding, *, first: bool, last: bool
) -> tuple[RawTable, Coding]:
    """A piece with only its respondents, and the coding with any key that stood among them.

    A label such as Average settles a row wherever it stands. All other signs count only at the
    top of the ``first`` piece, the bottom of the ``last``, and the ends of each stacked sheet.
    """
    if table.cell_lines:  # a long table has no such rows
        return table, coding
    labels = _labelled_rows(table, match)
    left = {row: text for row, text in labels.items() if not is_also_a_name(text)}
    ends = list(_from_the_ends(table, first, last))
    outermost = {next((row for row in end if row not in left), None) for end in ends}
    rows = _Rows(table, match, q, coding)
    for row in (row for row, text in labels.items() if is_key(text)):
        # Key is a surname too, so it is the key only if it is outermost, complete and needed.
        plausible = row in outermost and MISSING not in rows.scores(row)
        if row in left or (plausible and not rows.coding.key):
            rows = rows.with_key(row)
    if rows.coding.key and not coding.key:
        table = table.noting(f"{table.origin}: the answer key was taken from a row of its own.")
    doubts = []
    for end in ends:
        for row in (row for row in end if row not in left):
            if not rows.is_no_respondent(row, labels.get(row)):
                doubts += rows.doubts(row)
                break
            left[row] = labels.get(row) or rows.name(row)
    if not any(map(rows.has_full_marks, left)):  # or else the maxima have been found
        table = table.noting(*doubts)
    return table.leave_out(left, "as no respondents"), rows.coding


def empty_row_notes(table: RawTable, match: Match, reading: Reading) -> list[str]:
    """Without ids, an empty row may have been a respondent, and later rows move up."""
    if match.id is not None or not table.empty_lines:
        return []
    rows = listing(table.empty_lines, 20).replace("'", "")
    if reading.blanks == "wrong" and (left := set(table.empty_lines) - set(reading.skipped)):
        raise InputError(
            f"{table.origin} has no ids, so the empty row {min(left)} may be a respondent with "
            f"every answer wrong. If so, write a 0 in it; if not, give {option('skip_rows')}. "
            f"The empty rows are {rows}."
        )
    return [f"{table.origin}: left out as empty: row {rows}."]


@dataclass(frozen=True)
class _Rows:
    """Questions about single rows of a table."""

    table: RawTable
    match: Match
    q: QMatrix
    coding: Coding

    def is_no_respondent(self, row: int, text: str | None) -> bool:
        """Whether a row at an end is none; ``text`` is its label, if that is Max or the like."""
        if text and plain(text) == "min":
            return self.scores(row) == {0}
        if text:
            return self.scores(row).isdisjoint({0, MISSING})
        if not self.table.from_text:
            return False
        return self._is_footnote(row) or (self.has_full_marks(row) and self._stands_out(row))

    def doubts(self, row: int) -> list[str]:
        """A note on an outermost respondent whom nothing tells from maxima or a key."""
        table, column = self.table, self.match.id
        if not table.from_text or column is None or not self.has_full_marks(row):
            return []
        if has_digit(table.cell(row, column)) and not self.coding.key:
            return []
        return [
            f"{table.place(row, id_column=column)} has full marks, and counts as a respondent. If "
            f"it holds the maxima or the key, give {option('skip_rows')}."
        ]

    def with_key(self, row: int) -> "_Rows":
        """A row of right answers is the key, and must agree with one that is known already."""
        cells, known = self._cells(row), self.coding.key
        key = {item: meaning(cell) for item, cell in cells.items() if not is_blank(cell)}
        for item, right in key.items():
            if known.get(item, right) != right:
                raise InputError(
                    f"{self.table.place(row)} gives '{cells[item]}' as the key of "
                    f"'{self.q.items[item]}', but the other key has '{label(known[item]).upper()}'."
                    f" Correct one, or leave the row out with {option('skip_rows')}."
                )
        if known or set(key.values()) <= {1.0}:
            return self
        return replace(self, coding=replace(self.coding, key=key))

    def scores(self, row: int) -> set[int]:
        """The scores that occur in a row."""
        return {self._score(cell, item) for item, cell in self._cells(row).items()}

    def has_full_marks(self, row: int) -> bool:
        """Whether every answer in a row has its item's top score."""
        cells = self._cells(row).items()
        return all(self._score(cell, item) == self.q.max_scores[item] for item, cell in cells)

    def name(self, row: int) -> str:
        """What a note calls a row."""
        text = self.table.first_label(row)
        unlabelled = text in self._cells(row).values() and self.has_full_marks(row)
        return "full marks, and no id" if unlabelled else text

    def _cells(self, row: int) -> dict[int, str]:
        columns = enumerate(self.match.items)
        return {item: self.table.cell(row, at) for item, at in columns if at is not None}

    def _score(self, cell: str, item: int) -> int:
        return self.coding.score(cell, item, int(self.q.max_scores[item]))

    def _is_footnote(self, row: int) -> bool:
        cells = self._cells(row).items()
        answered = any(cell and self._score(cell, item) != INVALID for item, cell in cells)
        return not answered and is_sentence(self.table.first_label(row))

    def _stands_out(self, row: int) -> bool:
        """Whether a row lacks the id that those near it have, or has a word among numbers."""
        if self.match.id is None or self.table.n_rows < 3:
            return False
        own, start = self.table.cell(row, self.match.id), max(row - EVIDENCE_ROWS, 0)
        near = labels_of(self.table.columns[self.match.id][start : row + EVIDENCE_ROWS])
        if not own:
            return 2 * sum(map(bool, near)) > len(near)
        others = [text for text in near if text not in ("", own) and not is_sentence(text)]
        numbered = [has_digit(text) for text in others if not re.match(NO_RESPONDENT, text)]
        return not has_digit(own) and len(numbered) > 2 and all(numbered)


def _from_the_ends(table: RawTable, first: bool, last: bool) -> Iterator[range]:
    """The rows from each end inwards."""
    edges = [0, table.n_rows]
    if table.stacked:
        edges[1:1] = (np.flatnonzero(np.diff(distinct(table.columns[-1])[0])) + 1).tolist()
    for start, stop in pairwise(edges):
        if first:
            yield range(start, stop)
        if last:
            yield range(stop - 1, start - 1, -1)


def _labelled_rows(table: RawTable, match: Match) -> dict[int, str]:
    """Rows with a label such as Average in place of an id, or in a column beside the ids."""
    found = {}
    for column in sorted({*range(min(len(table.columns), 3))} - {*match.items, match.id}):
        labels = _labels_in(table.columns[column], 1000)
        once = len(set(labels.values())) == len(labels)  # or else "average" describes respondents
        for row, text in labels.items():
            if match.id is None:
                settled = once
            else:  # a scanner gives its key an id
                settled = not table.cell(row, match.id) or (once and plain(text).endswith(" key"))
            if settled:
                found[row] = text
    ids = table.index if match.id is None else table.columns[match.id]
    return found if ids is None else found | _labels_in(ids)


def _labels_in(cells: Column, most: int | None = None) -> dict[int, str]:
    import pyarrow.compute as pc

    if isinstance(cells, pd.MultiIndex) or not pd.api.types.is_string_dtype(cells.dtype):
        return {}
    names = pa.array(cells if isinstance(cells.dtype, pd.StringDtype) else texts(cells))
    rows = pc.indices_nonzero(pc.match_substring_regex(names, NO_RESPONDENT))[:most]
    return dict(zip(rows.to_pylist(), map(label, names.take(rows).to_pylist()), strict=True))
