"""The higher-order structure."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.engine import structure_draws
from cogdiag.engine.structure_draws import ClassPrior, StructureParameters
from cogdiag.models.classes import Classes
from cogdiag.models.links import expit
from cogdiag.models.structures.base import Structure, StructureTerm, shares_of
from cogdiag.models.structures.independent import Independent
from cogdiag.models.structures.stepwise import Stepwise

_LEAST_SLOPE = 0.1
# Each contains those before it.
_SLOPES = ("rasch", "1pl", "2pl")


class HigherOrder(Stepwise):
    """Attributes that are independent given a trait: ``logit = slope * trait + intercept``.

    The trait is standard normal in the first group, and has free weights on the grid in each other
    group. The parameter vector holds the intercepts, the free slopes, and then those weights.
    """

    spellings: ClassVar = {"higherorder": "higher-order:rasch"} | {
        prefix + slopes: f"higher-order:{slopes}"
        for slopes in _SLOPES
        for prefix in ("", "higherorder:")
    }
    usage = "higher-order (Rasch), higher-order:1pl, higher-order:2pl"
    has_trait = True
    key, caption = "higher_order", "Estimates of the attributes on the trait (logit scale)."

    def __init__(self, name: str, classes: Classes, n_groups: int) -> None:
        super().__init__(name, classes, n_groups)
        slopes = name.partition(":")[2]
        n_levels = len(self.attribute_levels)
        ties = {
            "rasch": np.ones((n_levels, 0)),
            "1pl": np.ones((n_levels, 1)),
            "2pl": np.eye(n_levels),
        }
        self._slopes, self._ties = slopes, ties[slopes]
        self._n_effects = n_levels + self._ties.shape[1]
        self._limits = self._fill(-4.0, _LEAST_SLOPE, 1e-12), self._fill(4.0, 5.0, 1.0)

    @cached_property
    def _design(self) -> Floats:
        """(Nodes x attribute levels) x effects: the logits' derivatives."""
        by_intercept = np.tile(np.eye(len(self.attribute_levels)), (len(self.grid), 1))
        return np.hstack([by_intercept, np.kron(self.grid[:, None], self._ties)])

    def _fill(self, intercept: float, slope: float, weight: float) -> Floats:
        counts = (
            len(self.attribute_levels),
            self._ties.shape[1],
            (self.n_groups - 1) * len(self.grid),
        )
        return np.repeat([intercept, slope, weight], counts)

    @property
    def n_params(self) -> int:
        return self._n_effects + (self.n_groups - 1) * (len(self.grid) - 1)

    def bounds(self) -> tuple[Floats, Floats]:
        return self._limits

    def neutral(self) -> Floats:
        effects = self._fill(0.0, 1.0, 0.0)[: self._n_effects]
        return np.concatenate([effects, np.tile(self._normal, self.n_groups - 1)])

    def effects(self, params: Floats) -> tuple[Floats, Floats]:
        """Each attribute level's slope and intercept."""
        slopes = params[len(self.attribute_levels) : self._n_effects]
        intercepts = params[: len(self.attribute_levels)]
        return self._ties @ slopes if len(slopes) else np.ones_like(intercepts), intercepts

    def _logits(self, params: Floats) -> Floats:
        slopes, intercepts = self.effects(params)
        return self.grid[:, None] * slopes + intercepts

    def _weights(self, params: Floats) -> Floats:
        weights = np.concatenate([self._normal, params[self._n_effects :]]).reshape(
            self.n_groups, -1
        )
        return weights / weights.sum(axis=1, keepdims=True)

    def trait_moments(self, params: Floats, power: int) -> Floats:
        weights = self._weights(params) * self.grid**power
        runs = self._conditionals(self._logits(params))
        return np.concatenate([weights @ conditionals for _, _, conditionals in runs], axis=1)

    def proportions(self, params: Floats) -> Floats:
        return self.trait_moments(params, 0)

    def with_average_group(self, rows: Floats) -> Floats:
        return np.hstack([rows, np.array([self._weights(params).mean(axis=0) for params in rows])])

    def update(self, params: Floats, sizes: Floats) -> Floats:
        weights, logits = self._weights(params), self._logits(params)
        at_node, tallies = (
            np.zeros_like(weights),
            np.zeros((len(self.grid), 2 * len(self.attribute_levels))),
        )
        for run, outcomes, conditionals in self._conditionals(logits):
            ratios = sizes[:, run] / (weights @ conditionals)
            at_node += weights * (ratios @ conditionals.T)
            tallies += (conditionals * (weights.T @ ratios)) @ outcomes
        free_weights = shares_of(at_node[1:])
        updated = np.concatenate([self._newton(params, logits, tallies), free_weights.ravel()])
        return updated.clip(*self._limits)

    def _newton(self, params: Floats, logits: Floats, tallies: Floats) -> Floats:
        """One step of the logistic regression of the attribute levels on the trait."""
        passed = tallies[:, : len(self.attribute_levels)].ravel()
        tried = passed + tallies[:, len(self.attribute_levels) :].ravel()
        effects, rates = params[: self._n_effects], expit(logits.ravel())
        lower, upper = (limit[: self._n_effects] for limit in self._limits)
        gradient = (passed - tried * rates) @ self._design
        free = np.where(gradient > 0, effects < upper, effects > lower)
        design = self._design * free
        information = (design.T * (tried * rates * (1 - rates))) @ design
        step = np.linalg.solve(information + 1e-9 * np.eye(len(effects)), gradient * free)
        return effects + step / max(2 * np.abs(step).max(), 1)

    def columns(self, group: int) -> slice:
        return slice(0, self.n_params)

    def jacobian(self, params: Floats, group: int) -> Floats:
        self._refuse_large(self.n_params)
        weights, logits = self._weights(params)[group], self._logits(params)
        rates, parts = expit(logits), []
        for _, outcomes, conditionals in self._conditionals(logits):
            passed, failed = np.hsplit(outcomes, 2)
            by_intercept, by_slope = (
                passed * ((conditionals.T * at) @ (1 - rates))
                - failed * ((conditionals.T * at) @ rates)
                for at in (weights, weights * self.grid)
            )
            width, later = len(self.grid) - 1, self.n_groups - 1 - group
            own = (conditionals[1:] - conditionals[0]).T
            by_weight = np.pad(own, ((0, 0), (group * width, later * width)))
            parts.append([by_intercept, by_slope @ self._ties, by_weight[:, width:]])
        return np.block(parts)

    def contains(self, other: Structure) -> bool:
        if not isinstance(other, HigherOrder) or len(other.classes) != len(self.classes):
            return False
        return _SLOPES.index(other._slopes) <= _SLOPES.index(self._slopes)

    def limit_at(self, other: Structure) -> str:
        if isinstance(other, Independent):
            return "independent attributes are the limit of a trait whose slopes fall to zero"
        return ""

    @property
    def irregularity(self) -> str:
        if self.n_groups > 1:
            return "a trait's free weights in further groups are not all identified"
        return ""

    def coefficients(self, params: Floats, groups: tuple[str, ...]) -> dict[str, Any]:
        attributes, levels = np.array(self.attribute_levels).T
        slopes, intercepts = self.effects(params)
        names, order = np.array(self.classes.attributes), attributes.argsort(kind="stable")
        return {
            "attribute": names[attributes[order]],
            "level": levels[order],
            "slope": slopes[order],
            "intercept": intercepts[order],
        }

    def terms(self) -> list[StructureTerm]:
        intercepts = [
            StructureTerm("intercept", None, (k,), level) for k, level in self.attribute_levels
        ]
        slopes = {
            "rasch": [],
            "1pl": [StructureTerm("slope", None)],
            "2pl": [term._replace(kind="slope") for term in intercepts],
        }
        nodes, further = self.grid.round(4).tolist(), range(1, self.n_groups)
        weights = [
            StructureTerm("weight", group, trait=node) for group in further for node in nodes
        ]
        return intercepts + slopes[self._slopes] + weights

    def prior(self) -> tuple[ClassPrior, StructureParameters]:
        slopes = {
            "rasch": structure_draws.FIXED_SLOPES,
            "1pl": structure_draws.COMMON_SLOPE,
            "2pl": structure_draws.OWN_SLOPES,
        }
        prior, start = self._trait_prior(slopes[self._slopes], 1.0, n_locations=1)
        return prior._replace(least_slope=_LEAST_SLOPE), start

    def from_draws(self, drawn: StructureParameters, proportions: Floats) -> Floats:
        scales = np.sqrt(1 + structure_draws.ATTENUATION * drawn.slopes**2)
        slopes = drawn.slopes[:, : self._ties.shape[1]]
        weights = drawn.node_weights[:, 1:, : len(self.grid)].reshape(len(scales), -1)
        return np.hstack([drawn.locations[:, 0] * scales, slopes, weights])
