"""The rules of an adaptive test, and any number of respondents taking it in step.

A live session is one respondent, and a simulation is many: both run this code.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.checks import require_count, require_fraction
from cogdiag.engine.item_bank.sittings import (
    FREE,
    NO_ITEM,
    RESERVED,
    Reserves,
    Rules,
    choose,
    take_in,
)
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
_HELD_BACK = 1.5  # in the search for a reserve, this outweighs a breach by one item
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
    def rules(self) -> Rules:
        """The blueprint as the engine takes it."""
        counted = self.blueprint.counted
        first = np.append(0, counted.sum(axis=1).cumsum())
        return Rules(counted.nonzero()[1].copy(), first, counted.T.copy(), self.blueprint.limits)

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


class Choice(NamedTuple):
    """The next item of those who can be given one, and their `Reserves` once they have it."""

    rows: Ints
    items: Ints
    status: Ints
    counts: Ints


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
        self.test, self.bank, self.held_back = test, bank, held_back
        self._absent = np.zeros_like(held_back) if absent is None else absent
        self._handicaps = _HELD_BACK * (held_back + 2 * self._absent)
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
        self._counts = self._given_counts + self.test.blueprint.counted[items].sum(0, np.int32)

    def unfinished(self, rows: Ints) -> Ints:
        """Those of these respondents who have not reached the length, or the certainty."""
        if self.n_given >= self.test.longest:
            return rows[:0]
        return rows[~self._is_certain(rows) | self._unmet(rows).any(axis=1)]

    def choice(self, rows: Ints, only: int | None = None) -> Choice:
        """For each, the most telling item that the blueprint allows, or `only` this one."""
        before = Reserves(self.status[rows], self._counts[rows])
        merits = self._merits(rows) / (4 * len(self.bank.proportions))  # now less than 1 apart
        merits -= self._handicaps[rows]
        barred = self._barred(rows) if only is None else np.arange(merits.shape[1]) != only
        wanted = np.where(barred, -np.inf, merits)
        after, items = Reserves(*map(np.empty_like, before)), np.empty_like(rows)
        choose(self.test.rules, merits, wanted, before, after, items)
        found = items != NO_ITEM
        return Choice(rows[found], items[found], after.status[found], after.counts[found])

    def record(self, choice: Choice, categories: Ints) -> None:
        """Take in each one's answer to the chosen item."""
        rows, items, self.status[rows], self._counts[rows] = choice
        self._given_counts[rows] += self.test.blueprint.counted[items]
        places, totals = self.bank.places[categories, items], np.empty(self._by_draw.shape[2])
        take_in(rows, places, self.bank.drawn_chances, self._by_draw, totals, self.posteriors)
        self.n_given += 1

    def run(self, answering: Answering) -> Iterator[tuple[Ints, Ints]]:
        """Take everyone to the end. After each item, yield who got one, and which."""
        rows: Ints = np.arange(len(self.status))
        while (rows := self.unfinished(rows)).size:
            choice = self.choice(rows)
            if (rows := choice.rows).size:
                self.record(choice, answering(rows, choice.items))
                yield rows, choice.items

    def _barred(self, rows: Ints) -> Flags:
        """Absent items, and all items for those who are certain, unless a constraint needs them."""
        barred = self._is_certain(rows)[:, None] | self._absent[rows]
        some = np.flatnonzero(barred.any(axis=1))
        barred[some] &= self._unmet(rows[some]) @ self.test.rules.counted == 0
        return barred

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
