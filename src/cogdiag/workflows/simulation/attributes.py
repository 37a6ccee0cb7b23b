"""True class proportions, from base rates and correlations, a higher-order trait, or as given."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from cogdiag.arrays import Floats
from cogdiag.engine.mstep import LEAST_PROPORTION
from cogdiag.errors import InputError
from cogdiag.models import values
from cogdiag.models.classes import Classes
from cogdiag.models.links import expit, logit
from cogdiag.models.model import Model
from cogdiag.workflows.simulation.ranges import Value, ranges, require_keys

_TRAIT = np.linspace(-7, 7, 281)
_DENSITY = np.exp(-(_TRAIT**2) / 2)
_MOST_COMMON_CORRELATION = 0.99  # up to here the grid above is fine enough
_CLASSES_AT_ONCE = 4096
_LOG2_POINTS = 18


def _names(classes: Classes) -> list[str]:
    return [classes.attributes[k] for k in classes.canonical_attributes]


def _reaching(classes: Classes) -> list[Floats]:
    """Per attribute, the share at or above each level if all levels were equally common."""
    counts = (classes.levels[k] for k in classes.canonical_attributes)
    return [np.arange(count - 1, 0, -1) / count for count in counts]


def _over_trait(classes: Classes, reached: list[Floats]) -> Floats:
    """Integrate out a normal trait; `reached` is each attribute's levels x nodes."""
    exactly = [-np.diff(each, axis=0, prepend=1, append=0) for each in reached]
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

    def __init__(self, classes: Classes, base_rate: Value, correlation: Any) -> None:
        self.classes = classes
        self.base_rate = ranges("base_rate", base_rate, _names(classes), (0.001, 0.999))
        self.vary = self.base_rate.vary
        if isinstance(correlation, Real) and 0 <= float(correlation) <= _MOST_COMMON_CORRELATION:
            self._common, self._points = float(correlation), None
        else:
            self._points = _normal_points(classes, correlation)

    def draw(self, rng: np.random.Generator) -> Floats:
        """The proportion of each class."""
        classes, rates = self.classes, self.base_rate.draw(rng)
        cuts = [
            ndtri(a) + ndtri(b)[:, None] for a, b in zip(rates, _reaching(classes), strict=True)
        ]
        if self._points is None:
            shift, scale = self._common**0.5 * _TRAIT, (1 - self._common) ** 0.5
            return _over_trait(classes, [ndtr((cut + shift) / scale) for cut in cuts])
        levels = [(row < cut).sum(axis=0) for row, cut in zip(self._points, cuts, strict=True)]
        order = classes.canonical_attributes
        shape = [classes.levels[k] for k in order]
        drawn, known = (
            np.ravel_multi_index(tuple(each), shape) for each in (levels, classes.profiles.T[order])
        )
        return _normalised(np.bincount(drawn, minlength=known.max() + 1)[known].astype(float))


def _normal_points(classes: Classes, correlation: Any) -> Floats:
    """Attributes x evenly spread points of the multivariate normal distribution."""
    from scipy.stats.qmc import Sobol

    size, order = len(classes.attributes), classes.canonical_attributes
    try:
        if isinstance(correlation, pd.DataFrame):
            correlation = correlation.loc[list(classes.attributes), list(classes.attributes)]
        matrix = np.array(correlation, float)
        matrix = matrix if matrix.ndim else np.where(np.eye(size), 1, matrix)
        valid = matrix.shape == (size, size) and np.allclose(matrix, matrix.T)
        if valid and np.allclose(matrix.diagonal(), 1):
            root = np.linalg.cholesky(matrix[np.ix_(order, order)])
            return root @ ndtri(Sobol(size, seed=0).random_base2(_LOG2_POINTS).clip(min=1e-12)).T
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
        logits = self.slope.draw(rng)[:, None] * _TRAIT + self.intercept.draw(rng)[:, None]
        pairs = zip(logits, _reaching(self.classes), strict=True)
        return _over_trait(self.classes, [expit(a + logit(b)[:, None]) for a, b in pairs])


class Given:
    """Class proportions as the user states them."""

    vary = False

    def __init__(self, model: Model, class_proportions: Any) -> None:
        table = values.proportion_table(class_proportions)
        if table.shape[1] > 1:
            raise InputError("Give one set of class proportions; simulate each group by itself.")
        self._proportions = values.structure_params(model, table)

    def draw(self, rng: np.random.Generator) -> Floats:
        """The proportion of each class."""
        return self._proportions
