"""The share of wrong profiles under a form, from the response patterns that it can give.

Patterns are listed in full while they are few. After that they are sampled, those that leave most
doubt most often (Fearnhead and Clifford, 2003), so even a tiny share is estimated well.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.engine.item_bank.errors import add_hits, doubts
from cogdiag.threads import stop_if_cancelled
from cogdiag.workflows.item_bank.bank import Bank

LEAST_ERROR = 1e-12  # below this, rounding decides
_LEAST_PER_GROUP = 128
_LANES = 16  # about how many products the kernel compares in a nanosecond

Patterns = list[Floats]  # per group, patterns x classes: the probability of both together


class PatternSampler:
    """Keeps about `size` patterns, for groups of equal weight, and counts its `work`."""

    def __init__(self, banks: Sequence[Bank], size: int, rng: np.random.Generator) -> None:
        self._banks, self._rng, self.size, self.work = banks, rng, size, 0
        self._by_class = [np.moveaxis(bank.chances, 2, 0).copy() for bank in banks]

    @property
    def work_per_item(self) -> int:
        """About what it takes to find the best item for one place."""
        return self.size * self._by_class[0].size // _LANES

    def after(self, items: Iterable[int], patterns: Patterns | None = None) -> Patterns:
        """The patterns of these items, or those that continue earlier `patterns` with them."""
        if patterns is None:
            patterns = [bank.proportions[None] / len(self._banks) for bank in self._banks]
        for item in items:
            stop_if_cancelled()
            pairs = zip(self._banks, patterns, strict=True)
            patterns = [self._continued(joint, bank, item) for bank, joint in pairs]
        return patterns

    def error(self, items: Iterable[int]) -> float:
        """That of a form."""
        errors = (joint.sum() - joint.max(axis=1).sum() for joint in self.after(items))
        return max(float(sum(errors)), LEAST_ERROR)

    def errors_with_each_item(self, patterns: Patterns) -> Floats:
        """Per item of the bank, the error if it were the next and last."""
        hits, highest = np.zeros((2, *self._by_class[0].shape[1:]))
        for joint, chances in zip(patterns, self._by_class, strict=True):
            add_hits(joint, chances.reshape(len(chances), -1), highest.ravel(), hits.ravel())
            self.work += joint.size * hits.size // _LANES
        return (sum(joint.sum() for joint in patterns) - hits.sum(axis=0)).clip(min=LEAST_ERROR)

    def _continued(self, joint: Floats, bank: Bank, item: int) -> Floats:
        chances = bank.chances[: bank.n_categories[item], item].copy()
        size = max(self.size // len(self._banks), _LEAST_PER_GROUP)
        self.work += 2 * joint.size * len(chances)
        if len(joint) * len(chances) <= size:
            return (joint[:, None] * chances).reshape(-1, joint.shape[1])
        doubts(joint, chances, doubt := np.empty((len(joint), len(chances))))
        doubt = doubt.T.ravel() + np.finfo(float).tiny
        inclusion = np.minimum(doubt / doubt.sum() * size, 1)
        passed = (inclusion.cumsum() + self._rng.random()).astype(int)
        kept = np.flatnonzero(np.diff(passed, prepend=0))
        categories, parents = np.divmod(kept, len(joint))
        continued = joint.take(parents, axis=0)
        continued *= chances.take(categories, axis=0)
        continued /= inclusion[kept, None]
        return continued


class BoundSampler(PatternSampler):
    """Gives Bhattacharyya's bound on the error in its place.

    The error itself falls in steps: a second item on an attribute gains little until a third breaks
    their ties. The bound falls smoothly, so a search on it does not stall there.
    """

    def errors_with_each_item(self, patterns: Patterns) -> Floats:
        bounds = np.zeros(len(self._banks[0].n_categories))
        for bank, joint in zip(self._banks, patterns, strict=True):
            bounds -= bank.merits(joint, 0.5).sum(axis=0) + joint.sum()
        return (bounds / 2).clip(min=LEAST_ERROR)
