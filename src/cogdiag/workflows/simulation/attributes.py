"""True attributes, from base rates and correlations, a higher-order trait, or as given.

Each kind can `draw` the proportion of every class. Where the classes are too many for that, it can
`draw_profiles` from the same distribution.
"""

from collections.abc import Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.mstep import LEAST_PROPORTION
from cogdiag.errors import InputError, LimitError
from cogdiag.models import values
from cogdiag.models.classes import Classes
from cogdiag.models.elimination import Elimination
from cogdiag.models.links import expit, logit
from cogdiag.models.model import Model
from cogdiag.workflows.simulation.ranges import Value, ranges, require_keys

_TRAIT = np.linspace(-7, 7, 281)
_DENSITY = np.exp(-(_TRAIT**2) / 2)
_MOST_COMMON_CORRELATION = 0.99  # up to here the grid above is fine enough
_CLASSES_AT_ONCE = 4096  # with the trait's nodes, 9 MB
_LOG2_POINTS = 18  # of the integral over a correlation matrix
_NORMALS_AT_ONCE = 2**21  # 16 MB; another number changes seeded draws
_LEAST_SHARE_PERMITTED = 0.01  # below this, drawing until the hierarchy is met takes too long


def _names(classes: Classes) -> list[str]:
    return [classes.attributes[k] for k in classes.canonical_attributes]


def _reaching(classes: Classes) -> list[Floats]:
    """Per attribute, the share at or above each level if all levels were equally common."""
    counts = (classes.levels[k] for k in classes.canonical_attributes)
    return [np.arange(count - 1, 0, -1) / count for count in counts]


def _exactly(reached: list[Floats]) -> list[Floats]:
    """Each attribute's levels x nodes of the trait, from the shares at or above each level."""
    return [-np.diff(each, axis=0, prepend=1, append=0) for each in reached]


def _profiles_over_trait(
    classes: Classes, exactly: list[Floats], n: int, rng: np.random.Generator
) -> Ints:
    """Draw from the distribution that `_over_trait` lists."""
    order = classes.canonical_attributes
    place = np.argsort(order).tolist()
    links = sorted((place[a], place[b]) for a, b in classes.hierarchy)
    elimination = Elimination([classes.levels[k] for k in order], links)
    return elimination.draw(_DENSITY, exactly, n, rng)[:, place]


def _over_trait(classes: Classes, exactly: list[Floats]) -> Floats:
    """Integrate out a normal trait."""
    masses = []
    for begin in range(0, len(classes), _CLASSES_AT_ONCE):
        profiles, joint = classes.profiles[begin : begin + _CLASSES_AT_ONCE], _DENSITY
        for k, probabilities in zip(classes.canonical_attributes, exactly, strict=True):
            joint = joint * probabilities[profiles[:, k]]
        masses.append(joint.sum(axis=1))
    return _normalised(np.concatenate(masses))


def _normalised(masses: Floats) -> Floats:
    return (masses / masses.sum()).clip(min=LEAST_PROPORTION)


class Tetrachoric:
    """Attributes that are correlated normal variables, cut at their base rates."""

    def __init__(self, classes: Classes, base_rate: Value | None, correlation: Any) -> None:
        self.classes = classes
        self.base_rate = ranges("base_rate", base_rate, _names(classes), (0.001, 0.999))
        self.vary = self.base_rate.vary
        if isinstance(correlation, Real) and 0 <= float(correlation) <= _MOST_COMMON_CORRELATION:
            self._common, self._root = float(correlation), None
        else:
            self._root = _cholesky_root(classes, correlation)

    def draw(self, rng: np.random.Generator) -> Floats:
        """The proportion of each class."""
        classes, cuts = self.classes, self._cuts(rng)
        if self._root is None:
            return _over_trait(classes, self._given_trait(cuts))
        order = classes.canonical_attributes
        shape = [classes.levels[k] for k in order]
        drawn = np.ravel_multi_index(tuple(_levels_at(self._points, cuts)), shape)
        known = np.ravel_multi_index(tuple(classes.profiles.T[order]), shape)
        return _normalised(np.bincount(drawn, minlength=known.max() + 1)[known].astype(float))

    def draw_profiles(self, rng: np.random.Generator, n: int, people: np.random.Generator) -> Ints:
        """Draw true values with `rng`, and then `n` profiles with `people`."""
        classes, cuts = self.classes, self._cuts(rng)
        if self._root is None:
            return _profiles_over_trait(classes, self._given_trait(cuts), n, people)
        kept, n_kept, n_tried = [], 0, 0
        while n_kept < n:
            normals = people.standard_normal((len(cuts), _NORMALS_AT_ONCE // len(cuts)))
            levels = _levels_at(self._root @ normals, cuts)
            profiles = levels[np.argsort(classes.canonical_attributes)].T
            kept.append(profiles[classes.permits(profiles)])
            n_kept, n_tried = n_kept + len(kept[-1]), n_tried + len(profiles)
            if n_kept < _LEAST_SHARE_PERMITTED * n_tried:
                raise LimitError(
                    f"Under these correlations the hierarchy permits fewer than "
                    f"{_LEAST_SHARE_PERMITTED:.0%} of respondents. With so many attributes, give "
                    f"one correlation from 0 to {_MOST_COMMON_CORRELATION}, or higher_order."
                )
        return np.concatenate(kept)[:n]

    def _cuts(self, rng: np.random.Generator) -> list[Floats]:
        """Per attribute, a column of the values below which each level is reached."""
        pairs = zip(self.base_rate.draw(rng), _reaching(self.classes), strict=True)
        return [ndtri(rate) + ndtri(shares)[:, None] for rate, shares in pairs]

    def _given_trait(self, cuts: list[Floats]) -> list[Floats]:
        shift, scale = self._common**0.5 * _TRAIT, (1 - self._common) ** 0.5
        return _exactly([ndtr((cut + shift) / scale) for cut in cuts])

    @cached_property
    def _points(self) -> Floats:
        """Attributes x evenly spread points of the multivariate normal distribution."""
        from scipy.stats.qmc import Sobol

        uniforms = Sobol(len(self.classes.levels), seed=0).random_base2(_LOG2_POINTS)
        return self._root @ ndtri(uniforms.clip(min=1e-12)).T


def _levels_at(normals: Floats, cuts: list[Floats]) -> Ints:
    pairs = zip(normals, cuts, strict=True)
    return np.array([(row < cut).sum(axis=0, dtype=np.int8) for row, cut in pairs])


def _cholesky_root(classes: Classes, correlation: Any) -> Floats:
    size, order = len(classes.attributes), classes.canonical_attributes
    try:
        if isinstance(correlation, pd.DataFrame):
            correlation = correlation.loc[list(classes.attributes), list(classes.attributes)]
        matrix = np.array(correlation, float)
        matrix = matrix if matrix.ndim else np.where(np.eye(size), 1, matrix)
        valid = matrix.shape == (size, size) and np.allclose(matrix, matrix.T)
        if valid and np.allclose(matrix.diagonal(), 1):
            return np.linalg.cholesky(matrix[np.ix_(order, order)])
    except (KeyError, TypeError, ValueError):
        pass
    raise InputError(
        f"correlation must be one number for all pairs or a {size} x {size} matrix, "
        "symmetric and positive definite with ones on its diagonal."
    )


class HigherOrder:
    """Attributes that are independent given a trait: ``logit = slope * trait + intercept``."""

    def __init__(self, classes: Classes, effects: Mapping[str, Value]) -> None:
        require_keys("higher_order", effects, ("slope", "intercept"))
        self.classes, names = classes, _names(classes)
        self.slope = ranges("slope", effects.get("slope", 1), names, (-10, 10))
        self.intercept = ranges("intercept", effects.get("intercept", 0), names, (-10, 10))
        self.vary = self.slope.vary or self.intercept.vary

    def draw(self, rng: np.random.Generator) -> Floats:
        """The proportion of each class."""
        return _over_trait(self.classes, self._given_trait(rng))

    def draw_profiles(self, rng: np.random.Generator, n: int, people: np.random.Generator) -> Ints:
        """Draw true values with `rng`, and then `n` profiles with `people`."""
        return _profiles_over_trait(self.classes, self._given_trait(rng), n, people)

    def _given_trait(self, rng: np.random.Generator) -> list[Floats]:
        logits = self.slope.draw(rng)[:, None] * _TRAIT + self.intercept.draw(rng)[:, None]
        pairs = zip(logits, _reaching(self.classes), strict=True)
        return _exactly([expit(a + logit(b)[:, None]) for a, b in pairs])


class Given:
    """Class proportions as the user states them."""

    vary = False

    def __init__(self, model: Model, class_proportions: Any) -> None:
        table = values.proportion_table(class_proportions)
        if table.shape[1] > 1:
            raise InputError(
                "Give one set of class proportions; those of other groups are the impact."
            )
        self.model, self._table = model, table

    def draw(self, rng: np.random.Generator) -> Floats:
        """The proportion of each class."""
        return values.structure_params(self.model, self._table)

    def draw_profiles(self, rng: np.random.Generator, n: int, people: np.random.Generator) -> Ints:
        """Draw `n` profiles with `people`."""
        table = self._table.sort_index()
        profiles, shares = values.permitted_profiles(self.model, table), table.to_numpy(float)[:, 0]
        return profiles[people.choice(len(shares), n, p=shares / shares.sum())]
