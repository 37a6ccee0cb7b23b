"""Classes and q-vectors as bit masks: attribute k is bit k."""

from functools import cache

import numpy as np

from cogdiag.arrays import Ints, frozen


def entries_of(masks: Ints, n_attributes: int) -> Ints:
    """Masks x attributes."""
    return masks[..., None] >> np.arange(n_attributes) & 1


def masks_of(entries: Ints) -> Ints:
    """The mask of each row of entries."""
    return entries @ (1 << np.arange(entries.shape[-1]))


@cache
def all_profiles(n_attributes: int) -> Ints:
    """Classes x attributes, in the order of the masks."""
    return frozen(entries_of(np.arange(2**n_attributes), n_attributes))
