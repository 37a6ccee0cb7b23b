"""What is believed about each q-vector before the responses are seen."""

from dataclasses import dataclass
from math import comb

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.workflows.discovery.masks import all_profiles

# For each column of a candidate, the experts' attributes that it stands for: none if it is new.
Origins = tuple[tuple[int, ...], ...]

# How often items need 1, 2, ... attributes. Only known entries can give an item more.
_SHARE_OF_SIZE = (0.5, 0.3, 0.15, 0.04, 0.01)


@dataclass(frozen=True, eq=False)
class Beliefs:
    """The experts' entries.

    Attributes
    ----------
    entries : ndarray
        Steps x the experts' attributes: 0 and 1 are known, one half is unknown, and other values
        say how far the experts are believed.
    attributes : tuple of str
    """

    entries: Floats
    attributes: tuple[str, ...] = ()

    @property
    def largest_vector(self) -> int:
        """The most attributes that a step can get."""
        return max(len(_SHARE_OF_SIZE), int((self.entries == 1).sum(axis=1).max()))

    @property
    def origins(self) -> Origins:
        """The experts' own attributes."""
        return tuple((k,) for k in range(len(self.attributes)))

    def can_merge(self, kept: tuple[int, ...], gone: tuple[int, ...]) -> bool:
        """Whether two attributes may become one: not two of the experts' with known entries."""
        return not (kept and gone and np.isin(self.entries[:, [*kept, *gone]], (0, 1)).any())

    def on(self, origins: Origins) -> Floats:
        """The entries for a candidate's columns. An item needs a merged one if it needs a part."""
        unknown = np.full(len(self.entries), 0.5)
        return np.column_stack(
            [self.entries[:, list(each)].max(axis=1) if each else unknown for each in origins]
        )

    def costs(self, origins: Origins) -> Floats:
        """Steps x vectors: minus the log of each vector's prior probability."""
        rows, row_of_step = np.unique(self.on(origins), axis=0, return_inverse=True)
        return np.array([_costs(row) for row in rows])[row_of_step.ravel()]


def _costs(entries: Floats) -> Floats:
    vectors, n_attributes = all_profiles(len(entries)), len(entries)
    by_size = np.zeros(n_attributes + 1)
    for size, share in enumerate(_SHARE_OF_SIZE[:n_attributes], 1):
        by_size[size] = share / comb(n_attributes, size)
    if (n_known := np.count_nonzero(entries == 1)) > len(_SHARE_OF_SIZE):
        by_size[n_known] = 1
    weights = by_size[vectors.sum(axis=1)] * np.where(vectors, entries, 1 - entries).prod(axis=1)
    with np.errstate(divide="ignore"):
        return -np.log(weights / weights.sum())
