"""Responses as a model's binary steps, with nothing stored for a step that was not taken."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NoReturn

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.data import Responses
from cogdiag.engine.attributewise.person_draws import Cells
from cogdiag.errors import LimitError
from cogdiag.likelihood.sample import effective_weights, row_weights
from cogdiag.models.attributewise.model import TraitModel
from cogdiag.models.groups import group_codes

MOST_ENTRIES = 2**30  # responses times the attributes that each needs
MOST_IN_TABLE = 2**27  # respondents times attributes, of a table that has them all
_RESPONSES_AT_ONCE = 2**18


def require_room(n_rows: int, n_attributes: int) -> None:
    """Refuse a table with an entry for each of too many respondents and attributes."""
    if n_rows * n_attributes > MOST_IN_TABLE:
        raise LimitError(
            f"{n_rows:,} respondents x {n_attributes:,} attributes is past the limit of "
            f"{MOST_IN_TABLE:,} for one table. The fit's mastery_log has those that were asked."
        )


def ranges(begins: Ints, counts: Ints) -> Ints:
    """The ranges of these lengths from these beginnings, end to end."""
    ends = counts.cumsum()
    return (begins - ends + counts).repeat(counts) + np.arange(ends[-1] if len(ends) else 0)


@dataclass(frozen=True, eq=False)
class SparseSample:
    """Every input row, in order. `groups`, `counted` and `weights` are as in `Sample`.

    Attributes
    ----------
    first : ndarray
        Where each row's responses begin, and where the last one's end.
    steps, passed : ndarray
        Per response; a row's steps rise.
    """

    model: TraitModel
    first: Ints
    steps: Ints
    passed: Flags
    groups: Ints
    counted: Flags
    weights: Floats

    @cached_property
    def n(self) -> int:
        """The number of respondents."""
        return int(np.count_nonzero(self.counted))

    @cached_property
    def rows(self) -> Ints:
        """The row of each response."""
        return np.arange(len(self.groups), dtype=np.int32).repeat(np.diff(self.first))

    @property
    def binary(self) -> NoReturn:
        """Absent: whatever asks for rows x steps goes on to visit the classes."""
        self.model.require_listable()

    def runs(self) -> Iterator[tuple[slice, slice]]:
        """Runs of rows with few enough responses to work on at once, and those responses."""
        return _runs(
            self.first + np.arange(len(self.first)) * len(self.model.structure.linked), self.first
        )

    @cached_property
    def fingerprints(self) -> Ints:
        """Per row: a number that follows from its group and its responses alone."""
        codes = np.random.PCG64(0).random_raw(self.model.n_groups + 2 * len(self.model.steps))
        found, by_answer = codes[self.groups], codes[self.model.n_groups :]
        for rows, responses in self.runs():
            own = by_answer[2 * self.steps[responses] + self.passed[responses]]
            sums = np.append(np.uint64(0), own.cumsum())
            found[rows] += np.diff(sums[self.first[rows.start : rows.stop + 1] - responses.start])
        return found

    @cached_property
    def cells(self) -> Cells:
        """The responses, and which of them depend on each respondent's skills."""
        table = self.model.step_table
        by_step = np.bincount(self.steps, minlength=len(table.first_need) - 1)
        n_entries = by_step @ np.diff(table.first_need)
        if n_entries + len(self.groups) * len(self.model.structure.linked) > MOST_ENTRIES:
            raise LimitError(
                f"The responses, times the attributes that each needs, are over {MOST_ENTRIES:,}. "
                "Fit a sample of the respondents, and score the others with its calibration."
            )
        parts = zip(*(self._cells_of(*run) for run in self.runs()), strict=True)
        n_cells, skills, idle, n_entries, responses, strides = map(np.concatenate, parts)
        first_cell, first_entry = (np.append(0, each.cumsum()) for each in (n_cells, n_entries))
        places = (2 * table.first_pattern).astype(np.uint32)[self.steps] + self.passed
        weights = effective_weights(self.groups, self.weights)
        return Cells(
            *(self.first, places, first_cell, skills, idle, first_entry.astype(np.uint32)),
            *(responses, strides, self.groups, weights),
        )

    def asked(self) -> tuple[Ints, Ints]:
        """The cells that a response depends on, and the row of each."""
        cells = np.flatnonzero(np.diff(self.cells.first_entry))
        return cells, self.cells.first_cell.searchsorted(cells, "right") - 1

    def unasked(self) -> Flags:
        """Rows x attributes: where the row has no response that bears on the attribute."""
        shape, (cells, rows) = (len(self.groups), len(self.model.q.attributes)), self.asked()
        require_room(*shape)
        flags, attributes = (
            np.ones(shape, bool),
            np.array(self.model.structure.attribute_levels)[:, 0],
        )
        flags[rows, attributes[self.cells.skills[cells]]] = False
        return flags

    def _cells_of(self, rows: slice, responses: slice) -> tuple[np.ndarray, ...]:
        """Each row's number of cells; each cell's skill, idleness and count of entries; these."""
        table, structure, steps = self.model.step_table, self.model.structure, self.steps[responses]
        counts = table.first_need[steps + 1] - table.first_need[steps]
        needs = ranges(table.first_need[steps], counts)
        row_keys = np.arange(rows.stop - rows.start) * structure.n_skills
        by_response = row_keys.repeat(np.diff(self.first[rows.start : rows.stop + 1]))
        keys = by_response.repeat(counts) + table.skills[needs]
        order = keys.argsort(kind="stable")
        keys = keys[order]
        cells = keys[np.diff(keys, prepend=-1) > 0]
        idle = np.zeros(len(cells), bool)
        if len(structure.linked):
            active = np.zeros((len(row_keys), structure.n_skills), bool)
            active.flat[cells] = True
            for needed, needing in structure.links[::-1]:
                active[:, needed] |= active[:, needing]
            cells = np.flatnonzero(
                active | np.isin(np.arange(structure.n_skills), structure.linked)
            )
            idle = ~active.ravel()[cells]
        return (
            np.bincount(cells // structure.n_skills, minlength=len(row_keys)),
            (cells % structure.n_skills).astype(np.uint16),
            idle,
            np.diff(keys.searchsorted(cells), append=len(keys)).astype(np.uint32),
            np.arange(responses.start, responses.stop, dtype=np.uint32).repeat(counts)[order],
            (2 * table.strides[needs[order]]).astype(np.uint16),
        )


def _runs(work: Ints, first: Ints) -> Iterator[tuple[slice, slice]]:
    cuts = work.searchsorted(np.arange(_RESPONSES_AT_ONCE, work[-1], _RESPONSES_AT_ONCE))
    for begin, end in pairwise(np.unique([0, *cuts, len(first) - 1]).tolist()):
        yield slice(begin, end), slice(first[begin], first[end])


def sparse_sample_of(model: TraitModel, responses: Responses) -> SparseSample:
    """Recode `responses` for `model`."""
    log, groups, q = responses.log, group_codes(model, responses), model.q
    first_row, parts = np.flatnonzero(q.step_of_row == 1), []
    for rows, run in _runs(log.first, log.first):
        items, scores = log.items[run], log.scores[run]
        owners = np.arange(rows.start, rows.stop).repeat(
            np.diff(log.first[rows.start : rows.stop + 1])
        )
        counts = np.minimum(scores + 1, q.max_scores[items])  # up to the first step that was failed
        owners, q_rows = owners.repeat(counts), ranges(first_row[items], counts)
        steps = model.steps_by_group[groups[owners], q_rows]
        order = (owners * len(model.steps) + steps).argsort(kind="stable")
        passed = scores.repeat(counts) >= q.step_of_row[q_rows]
        sizes = np.bincount(owners - rows.start, minlength=rows.stop - rows.start)
        parts.append((sizes, steps[order].astype(np.int32), passed[order]))
    sizes, steps, passed = map(np.concatenate, zip(*parts, strict=True))
    first = np.append(0, sizes.cumsum())
    return SparseSample(model, first, steps, passed, groups, *row_weights(responses))
