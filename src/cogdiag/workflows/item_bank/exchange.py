"""The search for the most accurate forms: exchange one item at a time, and restart nearby.

Accuracy is far from linear in the items, so the solver only gives forms that meet the blueprint.
No exchange leaves the blueprint.
"""

from collections.abc import Sequence

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.workflows.item_bank.bank import Bank
from cogdiag.workflows.item_bank.blueprint import Blueprint
from cogdiag.workflows.item_bank.patterns import BoundSampler, Patterns, PatternSampler
from cogdiag.workflows.item_bank.programme import require_forms

_PATTERNS_FOR_BOUND, _FEW_PATTERNS, _MANY_PATTERNS = 256, 1024, 4096
_MOST_SWEEPS, _MOST_RESTARTS = 4, 40
_MOST_WORK = 1.5e9  # per form, in about nanoseconds; the time is never measured
_LEAST_GAIN = 0.002  # as a share of the error
# Forms are judged by the sum of this power of their errors, in which the worst counts most.
_POWER = 6


class Search:
    """Finds so many forms from a bank. Forms are flags: forms x items."""

    def __init__(self, banks: Sequence[Bank], n_forms: int, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._smooth = BoundSampler(banks, _PATTERNS_FOR_BOUND, self._rng)
        self._rough = PatternSampler(banks, _FEW_PATTERNS, self._rng)
        self._fine = PatternSampler(banks, _MANY_PATTERNS, self._rng)
        merits = sum(bank.merits(bank.proportions[None], 0.5)[0] for bank in banks)
        ranks = np.argsort(np.argsort(-merits, kind="stable"))
        self._costs = np.tile(ranks / len(ranks), (n_forms, 1))

    def error(self, items: Ints) -> float:
        """The share of wrong profiles, at the mean of the draws."""
        return self._fine.error(items)

    def good_forms(self, blueprint: Blueprint, near: Flags | None = None) -> Flags:
        """One descent, from the most telling items or from forms of another length."""
        start = require_forms(blueprint, self._costs - (0 if near is None else 2 * near))
        start = _Descent(start, blueprint, self._smooth, self._rng).run(2)
        return _Descent(start, blueprint, self._rough, self._rng).run(_MOST_SWEEPS)

    def best_forms(self, blueprint: Blueprint, forms: Flags) -> Flags:
        """Descend again and again from near the best so far, as long as the work allows."""
        before, allowed = self._work, _MOST_WORK * len(forms)
        if forms.sum() * self._rough.work_per_item > 2 * allowed:
            return forms  # one more sweep is too much
        loss = self._loss(forms)
        with progress.estimating("Looking for better forms") as reach:
            for restart in range(1, _MOST_RESTARTS + 1):
                start = require_forms(blueprint, self._shaken(forms))
                found = _Descent(start, blueprint, self._rough, self._rng).run(_MOST_SWEEPS)
                if (found != forms).any() and (new := self._loss(found)) < loss:
                    forms, loss = found, new
                reach(max(restart / _MOST_RESTARTS, (self._work - before) / allowed))
                if self._work - before > allowed:
                    break
        return _Descent(forms, blueprint, self._fine, self._rng).run(2)

    @property
    def _work(self) -> int:
        return self._rough.work + self._fine.work

    def _loss(self, forms: Flags) -> float:
        return sum(self.error(np.flatnonzero(form)) ** _POWER for form in forms)

    def _shaken(self, forms: Flags) -> Floats:
        """Costs under which a few of one form's items give way to others, good ones more often."""
        rng = self._rng
        costs, form = rng.random(forms.shape) + self._costs - 4 * forms, rng.integers(len(forms))
        costs[form, rng.permutation(np.flatnonzero(forms[form]))[: rng.integers(2, 6)]] = 2
        return costs


class _Descent:
    """Puts the best item into each place in turn, from the bank or from another form."""

    def __init__(
        self, forms: Flags, blueprint: Blueprint, sampler: PatternSampler, rng: np.random.Generator
    ) -> None:
        self._forms, self._blueprint = forms.copy(), blueprint
        self._sampler, self._rng = sampler, rng
        # For an item in a form: that form's error with each item in its place, as last seen.
        self._seen: dict[int, Floats] = {}
        self._errors = np.zeros(len(forms))

    def run(self, most_sweeps: int) -> Flags:
        common = list(self._blueprint.common)
        most_sweeps *= min(len(self._forms), 2)  # trades start only in the second
        n_places = int(self._forms.sum()) - len(common) * len(self._forms)
        with progress.task("Exchanging items", most_sweeps * n_places) as self._advance:
            for sweep in range(most_sweeps):
                before = self._forms.copy()
                for form, has in enumerate(self._forms):
                    if len(items := np.setdiff1d(np.flatnonzero(has), common)):
                        items = self._rng.permutation(items)
                        self._visit(form, items, self._sampler.after(common))
                if (before == self._forms).all() and (sweep or len(before) == 1):
                    break
        return self._forms

    def _visit(self, form: int, items: Ints, others: Patterns) -> None:
        """Improve `items` in place, given the patterns of the form's other items.

        Halving them shares most of the work of leaving out each in turn.
        """
        if len(items) == 1:
            items[0] = self._exchange(form, items[0], self._sampler.errors_with_each_item(others))
            self._advance(1)
            return
        first, second = np.split(items, [len(items) // 2])
        self._visit(form, first, self._sampler.after(second, others))
        self._visit(form, second, self._sampler.after(first, others))

    def _exchange(self, form: int, item: int, errors: Floats) -> int:
        """Make the best exchange for `item`, if one gains; return what then has its place."""
        forms, counted = self._forms, self._blueprint.counted
        self._errors[form] = errors[item]
        fits = self._blueprint.permits(forms[form] @ counted - counted[item] + counted)
        gains = np.where(fits & ~forms.any(axis=0), errors[item] ** _POWER - errors**_POWER, 0)
        least, new = _LEAST_GAIN * _POWER * errors[item] ** _POWER, int(gains.argmax())
        trade = self._best_trade(form, item, errors, fits, max(gains[new], least))
        if trade is not None:
            giver, new = trade
            forms[giver, [new, item]] = False, True
        elif gains[new] <= least:
            new = item
        forms[form, item], forms[form, new] = False, True
        self._errors[form], self._seen[new] = errors[new], errors / errors[new]
        return new

    def _best_trade(
        self, form: int, item: int, errors: Floats, fits: Flags, to_beat: float
    ) -> tuple[int, int] | None:
        """Another form and its item, if trading with it gains more than `to_beat`."""
        forms, counted = self._forms, self._blueprint.counted

        def gain(giver: int, new: int, ratio: float) -> float:
            theirs = self._errors[giver] ** _POWER * (1 - ratio**_POWER)
            return errors[item] ** _POWER - errors[new] ** _POWER + theirs

        givers, offers = np.nonzero(forms & fits & ~forms[form])
        kept = self._blueprint.permits((forms @ counted)[givers] - counted[offers] + counted[item])
        pairs = zip(givers[kept].tolist(), offers[kept].tolist(), strict=True)
        hopes = [
            (gain(g, new, self._seen[new][item]), g, new) for g, new in pairs if new in self._seen
        ]
        hope, giver, new = max(hopes, default=(0, 0, 0))
        if hope <= to_beat:
            return None
        # The giver may have changed since its errors were seen.
        rest = self._sampler.after(np.setdiff1d(np.flatnonzero(forms[giver]), [new]))
        theirs = self._sampler.errors_with_each_item(rest)
        self._errors[giver], self._seen[new] = theirs[new], theirs / theirs[new]
        if gain(giver, new, theirs[item] / theirs[new]) <= to_beat:
            return None
        self._errors[giver], self._seen[item] = theirs[item], theirs / theirs[item]
        return giver, new
