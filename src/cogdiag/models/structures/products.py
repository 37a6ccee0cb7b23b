"""Sums over the products of attributes that a log-linear structure has as its terms."""

from functools import cached_property

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.q_vectors import sum_supersets
from cogdiag.models.classes import Classes

_LEAST_CLASSES_FOR_BITS = 256


class Products:
    """The sums as products with a table of classes x terms."""

    def __init__(self, classes: Classes, sets: list[tuple[int, ...]]) -> None:
        self._profiles, self._sets = classes.profiles, sets

    @cached_property
    def design(self) -> Floats:
        """Classes x terms."""
        columns = [self._profiles[:, each].prod(axis=1) for each in self._sets]
        return np.column_stack(columns).astype(float)

    def by_class(self, effects: Floats) -> Floats:
        """Rows x classes, from rows of effects: the sum of each term times its effect."""
        return effects @ self.design.T

    def means(self, shares: Floats) -> Floats:
        """Each term's mean, where the classes have these shares."""
        return shares @ self.design

    def covariance(self, shares: Floats) -> Floats:
        """Terms x terms."""
        weighted, means = self.design * np.sqrt(shares)[:, None], self.means(shares)
        return weighted.T @ weighted - np.outer(means, means)


class BinaryProducts(Products):
    """The same sums without that table: a term is 1 in the classes that contain its attributes."""

    def __init__(self, classes: Classes, sets: list[tuple[int, ...]]) -> None:
        super().__init__(classes, sets)
        bits = np.empty(len(classes.levels), np.intp)
        bits[classes.canonical_attributes] = 1 << np.arange(len(bits))
        self._classes, self._size = classes.profiles @ bits, 1 << len(bits)
        self._terms = np.array([bits[list(each)].sum() for each in sets])
        self._unions = self._terms[:, None] | self._terms
        self._lacking = self._size - 1 - self._classes

    def by_class(self, effects: Floats) -> Floats:
        # A class contains a term if what the term lacks contains what the class lacks.
        lacking = self._size - 1 - self._terms
        return np.array([self._sums(row, lacking)[self._lacking] for row in effects])

    def means(self, shares: Floats) -> Floats:
        return self._sums(shares, self._classes)[self._terms]

    def covariance(self, shares: Floats) -> Floats:
        sums = self._sums(shares, self._classes)
        return sums[self._unions] - np.outer(sums[self._terms], sums[self._terms])

    def _sums(self, values: Floats, sets: Ints) -> Floats:
        """For every set of attributes, the total of `values` over the `sets` that contain it."""
        sums = np.bincount(sets, values, self._size).astype(float, copy=False)
        sum_supersets(sums[None], 1)
        return sums


def products_of(classes: Classes, sets: list[tuple[int, ...]]) -> Products:
    """Whichever is quicker for these classes."""
    is_filled = 2 ** len(classes.levels) <= 4 * len(classes) and max(classes.levels) == 2
    is_large = len(classes) >= _LEAST_CLASSES_FOR_BITS
    return (BinaryProducts if is_filled and is_large else Products)(classes, sets)
