"""Persons who share a group and covariates, and so a distribution."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogdiag.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Strata:
    """The distinct kinds of persons.

    Attributes
    ----------
    groups : ndarray
    covariates : ndarray
        Strata x occasions x terms, standardised.
    weights : ndarray
        How many persons each stands for.
    n_groups : int
    """

    groups: Ints
    covariates: Floats
    weights: Floats
    n_groups: int

    @classmethod
    def of(
        cls, groups: Ints, covariates: Floats, weights: Floats, n_groups: int
    ) -> tuple["Strata", Ints]:
        """The strata of some persons, and each one's. Without covariates, they are the groups."""
        shape = covariates.shape[1:]
        if not covariates.size:
            sizes = np.bincount(groups, weights, n_groups).astype(float)
            return cls(np.arange(n_groups), np.empty((n_groups, *shape)), sizes, n_groups), groups
        table = np.column_stack([groups, covariates.reshape(len(groups), -1)])
        kinds, codes = np.unique(table, axis=0, return_inverse=True)
        sizes = np.bincount(codes.ravel(), weights).astype(float)
        found = cls(kinds[:, 0].astype(np.intp), kinds[:, 1:].reshape(-1, *shape), sizes, n_groups)
        return found, codes.ravel()

    def __len__(self) -> int:
        return len(self.groups)

    @cached_property
    def membership(self) -> Floats:
        """Groups x strata: 1 where the stratum is of the group."""
        return (np.arange(self.n_groups)[:, None] == self.groups).astype(float)

    @cached_property
    def members(self) -> list[Ints | slice]:
        """The strata of each group."""
        return [slice(None)] if self.n_groups == 1 else [*map(np.flatnonzero, self.membership)]

    def by_group(self, values: Floats) -> Floats:
        """Add up a first axis of strata within the groups."""
        sums = self.membership @ values.reshape(len(self), values.size // len(self))
        return sums.reshape(self.n_groups, *values.shape[1:])

    @cached_property
    def shares(self) -> Floats:
        """Each stratum's share of its group; a group of nobody still has a distribution."""
        weights = self.weights + 1e-100
        return weights / self.by_group(weights)[self.groups]
