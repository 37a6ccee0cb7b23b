"""The rules of an adaptive test, and any number of respondents taking it in step.

A live session is one respondent, and a simulation is many: both run this code.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.checks import require_count, require_fraction
from cogdiag.engine.item_bank.sittings import FREE, GIVEN, NO_ITEM, RESERVED, choose, take_in
from cogdiag.errors import InputError
from cogdiag.interface import option
from cogdiag.results.fit import Calibration
from cogdiag.workflows.item_bank.answers import Answering
from cogdiag.workflows.item_bank.bank import Bank, banks_of
from cogdiag.workflows.item_bank.blueprint import Blueprint
from cogdiag.workflows.item_bank.programme import require_forms

# The orders of `Bank.merits` for the last item, the last but one, and so on. Near the end only
# the leading classes still matter.
_LAST_ORDERS = (8.0, 1.5, 0.8, 0.625)
_EARLY_ORDER = 0.5
_TIE_BREAK = 1e-4
_HELD_BACK = 1e5  # more than any two merits differ
_ENTRIES_AT_ONCE = 2**20


@dataclass(frozen=True)
class AdaptiveTest:
    """All that is the same for every respondent; see `cogdiag.adaptive`."""

    calibration: Calibration
    contents: Blueprint
    max_items: int | None
    certainty: float | None
    max_exposure: float | None

    def __post_init__(self) -> None:
        if self.max_items is None and self.certainty is None:
            raise InputError(
                f"Say when the test ends: {option('max_items')}, {option('certainty')} or both."
            )
        if self.max_items is not None:
            require_count("The most items", self.max_items, 1)
        if self.certainty is not None:
            require_fraction("The certainty", self.certainty)
        if self.max_exposure is not None:
            require_fraction("The highest exposure", self.max_exposure)

    @property
    def longest(self) -> int:
        """The most items that anyone can get."""
        return min(self.max_items or self.contents.n_items, self.contents.n_items)

    @cached_property
    def blueprint(self) -> Blueprint:
        """The constraints on the contents, and on the length."""
        return self.contents.of_length(1, self.longest)

    @cached_property
    def banks(self) -> list[Bank]:
        """One for each group."""
        return banks_of(self.calibration)

    @cached_property
    def reserved(self) -> Flags:
        """The fewest items that meet the blueprint."""
        return require_forms(self.blueprint, np.ones((1, self.contents.n_items)))[0]

    @property
    def ending(self) -> str:
        """When it stops, in words."""
        length = f"after {self.longest} items"
        if self.certainty is None:
            return length
        return f"when a profile is {100 * self.certainty:g}% certain, or {length}"


class Sittings:
    """Respondents of one group. Those who are still at it have all had `n_given` items.

    Parameters
    ----------
    held_back : ndarray
        Respondents x items: those to give only where no other will do.
    absent : ndarray, optional
        The same for items to which there is no answer to be had.
    """

    def __init__(
        self, test: AdaptiveTest, bank: Bank, held_back: Flags, absent: Flags | None = None
    ) -> None:
        self.test, self.bank, self.held_back, self._absent = test, bank, held_back, absent
        n, self.n_given = len(held_back), 0
        self.status = np.full(held_back.shape, FREE, np.int8)
        self.posteriors = np.tile(bank.proportions, (n, 1))
        self._by_draw = np.tile(bank.drawn_proportions, (n, 1, 1))
        self._given_counts = np.zeros((n, len(test.blueprint.limits)), np.int32)
        self.reserve(test.reserved)

    def reserve(self, items: Flags) -> None:
        """Reserve these items for everyone, in place of any others."""
        self.status[self.status == RESERVED] = FREE
        self.status[:, items] = RESERVED
        self._counts = self._given_counts + self.test.blueprint.counted[items].sum(axis=0)

    def unfinished(self, rows: Ints) -> Ints:
        """Those of these respondents who have not reached the length, or the certainty."""
        if self.n_given >= self.test.longest:
            return rows[:0]
        return rows[~self._is_certain(rows) | self._unmet(rows).any(axis=1)]

    def next_items(self, rows: Ints) -> Ints:
        """For each, as `allowed` gives it, the item that tells most."""
        merits, left = self._merits(rows), self.status[rows]
        merits -= _HELD_BACK * self.held_back[rows]
        if self._absent is not None:
            absent = self._absent[rows]
            merits[absent] = np.where(left[absent] == RESERVED, -3 * _HELD_BACK, -np.inf)
        if (done := np.flatnonzero(self._is_certain(rows))).size:  # but for the blueprint
            needed = self._unmet(rows[done]) @ self.test.blueprint.counted.T > 0
            merits[done] = np.where(needed, merits[done], -np.inf)
        return self.allowed(rows, merits)

    def allowed(self, rows: Ints, merits: Floats) -> Ints:
        """Rows x the best item that the blueprint allows, and the one that it replaces."""
        blueprint, chosen = self.test.blueprint, np.empty((len(rows), 2), np.intp)
        choose(rows, merits, self.status, blueprint.counted, self._counts, blueprint.limits, chosen)
        return chosen

    def record(self, rows: Ints, chosen: Ints, categories: Ints) -> None:
        """Take in each one's answer to the chosen item."""
        (items, replaced), counted = chosen.T, self.test.blueprint.counted
        was_reserved = self.status[rows, replaced] == RESERVED
        self._counts[rows] += counted[items] - counted[replaced] * was_reserved[:, None]
        self._given_counts[rows] += counted[items]
        self.status[rows, replaced], self.status[rows, items] = FREE, GIVEN
        places, totals = self.bank.places[categories, items], np.empty(self._by_draw.shape[2])
        take_in(rows, places, self.bank.drawn_chances, self._by_draw, totals, self.posteriors)
        self.n_given += 1

    def run(self, answering: Answering) -> Iterator[tuple[Ints, Ints]]:
        """Take everyone to the end. After each item, yield who got one, and which."""
        rows: Ints = np.arange(len(self.status))
        while (rows := self.unfinished(rows)).size:
            chosen = self.next_items(rows)
            rows, chosen = (each[chosen[:, 0] != NO_ITEM] for each in (rows, chosen))
            if rows.size:
                self.record(rows, chosen, answering(rows, chosen[:, 0]))
                yield rows, chosen[:, 0]

    def _merits(self, rows: Ints) -> Floats:
        posteriors, left = self.posteriors[rows], self.test.longest - self.n_given
        order = _LAST_ORDERS[left - 1] if left <= len(_LAST_ORDERS) else _EARLY_ORDER
        merits = self.bank.merits(posteriors, order)
        if order > 1:  # where no answer could change the profile, every item has the same merit
            merits += _TIE_BREAK * self.bank.merits(posteriors, _EARLY_ORDER)
        return merits

    def _is_certain(self, rows: Ints) -> Flags:
        if self.test.certainty is None:
            return np.zeros(len(rows), bool)
        return self.posteriors[rows].max(axis=1) >= self.test.certainty

    def _unmet(self, rows: Ints) -> Flags:
        return self._given_counts[rows] < self.test.blueprint.limits[:, 0]


def batches(bank: Bank, n: int) -> Iterator[slice]:
    """Runs of so many respondents, short enough for their tables to stay near the processor."""
    each = max(bank.drawn_proportions.size, 4 * bank.chances[..., 0].size)
    size = max(_ENTRIES_AT_ONCE // each, 32)
    return (slice(begin, min(begin + size, n)) for begin in range(0, n, size))
