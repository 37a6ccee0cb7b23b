"""The log-linear structure."""

from functools import cached_property
from itertools import combinations
from math import comb
from typing import Any, ClassVar

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.engine.structure_draws import FIXED_SLOPES, ClassPrior, StructureParameters
from cogdiag.errors import LimitError
from cogdiag.models.structures.base import Structure, StructureTerm, shares_of
from cogdiag.models.structures.products import Products, products_of

# Prior standard deviations with attributes coded -1 and 1: a log odds of 1.2, and a log odds ratio
# of 1.4.
_MAIN_SD, _INTERACTION_SD = 0.6, 0.35
_MOST_TERMS = 2**20
_MOST_EFFECT, _LONGEST_STEP = 50.0, 2.0
_RIDGE, _ROUNDING = 1e-9, 1e-13


class LogLinear(Structure):
    """Log proportions that are a sum of products of attributes, up to some order."""

    spellings: ClassVar = {"loglinear": "loglinear:2"} | {
        f"loglinear:{order}": f"loglinear:{order}" for order in range(1, 10)
    }
    usage = "loglinear (or loglinear:3 for third-order terms)"
    key, caption = "loglinear", "The log-linear structure's effects."

    @cached_property
    def _sets(self) -> list[tuple[int, ...]]:
        """Of terms that a hierarchy makes equal, the one of highest order names the effect."""
        sets, classes = self.attribute_sets(), self.classes
        if not classes.hierarchy:
            return sets
        # A binary attribute adds nothing to a product that holds an attribute which needs it.
        covers = (classes.implied > 0) & np.equal(classes.levels, 2)
        np.fill_diagonal(covers, False)
        covered = [set(np.flatnonzero(row).tolist()) for row in covers]
        distinct = {frozenset(each).difference(*(covered[k] for k in each)): each for each in sets}
        return list(distinct.values())

    @cached_property
    def _products(self) -> Products:
        self._refuse_large(len(self._sets))
        return products_of(self.classes, self._sets)

    @property
    def design(self) -> Floats:
        """Classes x terms."""
        return self._products.design

    def attribute_sets(self) -> list[tuple[int, ...]]:
        """The attributes of each term, with the main effects first."""
        canonical, order = self.classes.canonical_attributes, int(self.name.partition(":")[2])
        if sum(comb(len(canonical), size) for size in range(1, order + 1)) > _MOST_TERMS:
            raise LimitError(f"{self.name} is past the limit of {_MOST_TERMS:,} terms.")
        return [each for size in range(1, order + 1) for each in combinations(canonical, size)]

    @property
    def n_params(self) -> int:
        return self.n_groups * len(self._sets)

    def bounds(self) -> tuple[Floats, Floats]:
        return np.full(self.n_params, -_MOST_EFFECT), np.full(self.n_params, _MOST_EFFECT)

    def neutral(self) -> Floats:
        return np.zeros(self.n_params)

    def proportions(self, params: Floats) -> Floats:
        logs = self._products.by_class(params.reshape(-1, len(self._sets)))
        masses = np.exp((logs - logs.max(axis=1, keepdims=True)).clip(min=-200))
        return masses / masses.sum(axis=1, keepdims=True)

    def update(self, params: Floats, sizes: Floats) -> Floats:
        pairs = zip(params.reshape(self.n_groups, -1), shares_of(sizes), strict=True)
        return np.concatenate([self._newton(*pair) for pair in pairs])

    def _newton(self, effects: Floats, shares: Floats) -> Floats:
        fitted = self.proportions(effects)[0]
        information = self._products.covariance(fitted) + _RIDGE * np.eye(len(effects))
        gradient = self._products.means(shares - fitted)
        step = _step_within_bounds(effects, gradient, information)
        for _ in range(20):
            trial = (effects + step).clip(-_MOST_EFFECT, _MOST_EFFECT)
            is_negligible = step @ gradient < _ROUNDING
            if is_negligible or shares @ np.log(self.proportions(trial)[0] / fitted) >= 0:
                return trial
            step /= 2
        return effects

    def jacobian(self, params: Floats, group: int) -> Floats:
        fitted = self.proportions(params)[group]
        return fitted[:, None] * (self.design - fitted @ self.design)

    def terms(self) -> list[StructureTerm]:
        groups = range(self.n_groups)
        return [StructureTerm("effect", group, each) for group in groups for each in self._sets]

    def coefficients(self, params: Floats, groups: tuple[str, ...]) -> dict[str, Any]:
        places = [
            (term.group, len(term.attributes), sorted(term.attributes)) for term in self.terms()
        ]
        order = sorted(range(len(places)), key=places.__getitem__)
        names = self.classes.attributes
        columns = {"group": np.repeat(groups, len(self._sets))} if groups else {}
        terms = [":".join(names[k] for k in places[at][2]) for at in order]
        return columns | {"term": terms, "estimate": params[order]}

    @cached_property
    def _from_standard(self) -> Floats:
        """Effects x standard normal numbers, which act on uncorrelated terms."""
        centred = (self.design - self.design.mean(axis=0)) / np.sqrt(len(self.design))
        is_main = np.arange(len(self._sets)) < len(self.classes.levels)
        triangle = np.linalg.qr(np.vstack([centred, 1e-9 * np.eye(len(is_main))]), mode="r")
        return np.linalg.pinv(triangle, rtol=1e-6) * np.where(is_main, _MAIN_SD, _INTERACTION_SD)

    def prior(self) -> tuple[ClassPrior, StructureParameters]:
        basis = self._from_standard.T @ (self.design - self.design.mean(axis=0)).T
        none, no_outcomes = np.empty(0), np.empty((0, 0), np.int8)
        prior = ClassPrior(basis, no_outcomes, none, none, FIXED_SLOPES, -np.inf, np.inf)
        effects = np.zeros((self.n_groups, len(basis)))
        return prior, StructureParameters(
            effects, none, np.empty((self.n_groups, 0)), np.full(1, np.inf)
        )

    def from_draws(self, drawn: StructureParameters, proportions: Floats) -> Floats:
        return (drawn.locations @ self._from_standard.T).reshape(len(proportions), -1)


def _step_within_bounds(effects: Floats, gradient: Floats, information: Floats) -> Floats:
    """Newton's step for the effects that no bound holds. Clipping a step would spoil its aim."""
    step, at_bound = np.linalg.solve(information, gradient), np.abs(effects) > _MOST_EFFECT - 0.01
    free = np.ones(len(effects), bool)
    while (held := at_bound & (step * effects > 0)).any():
        free &= ~held
        step = np.zeros(len(effects))
        step[free] = np.linalg.solve(information[np.ix_(free, free)], gradient[free])
    room = np.minimum(_MOST_EFFECT - np.sign(step) * effects, _LONGEST_STEP)
    return step / max((np.abs(step) / room).max(), 1)
