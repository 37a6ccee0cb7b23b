"""Structures in which attributes are independent, outright or given a trait."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from cogdiag.arrays import Flags, Floats
from cogdiag.engine import structure_draws
from cogdiag.engine.lanes import WIDE
from cogdiag.engine.structure_draws import ClassPrior, Parameters
from cogdiag.models.classes import Classes
from cogdiag.models.links import expit, logit
from cogdiag.models.structures.base import Structure, Term

_CLASSES_AT_ONCE = 16_384
_LEAST_SLOPE = 0.1


class Stepwise(Structure):
    """Each level of each attribute is a *rung*, passed or failed once its prerequisites are met.

    Without levels or a hierarchy, the rungs are simply the attributes.
    """

    @cached_property
    def rungs(self) -> list[tuple[int, int]]:
        """Pairs of an attribute and a level."""
        canonical, levels = self.classes.canonical_attributes, self.classes.levels
        return [(k, level) for k in canonical for level in range(1, levels[k])]

    @cached_property
    def _outcomes(self) -> Flags:
        """For each class, the rungs that it passed and then the rungs that it failed."""
        profiles, allowed = self.classes.profiles, self.classes.highest_permitted
        passed = [profiles[:, k] >= level for k, level in self.rungs]
        failed = [
            (profiles[:, k] == level - 1) & (allowed(profiles, k) >= level)
            for k, level in self.rungs
        ]
        return np.column_stack(passed + failed)

    @cached_property
    def grid(self) -> Floats:
        """The values that a trait can have."""
        return np.linspace(-6, 6, 25) if self.n_groups == 1 else np.linspace(-4, 4, 25)

    @cached_property
    def _normal(self) -> Floats:
        density = np.exp(-(self.grid**2) / 2)
        return density / density.sum()

    def _trait_prior(
        self, slopes: int, first_slope: float, n_locations: int
    ) -> tuple[ClassPrior, Parameters]:
        """The sampler's terms for rungs that depend on a trait."""
        passed, failed = np.hsplit(self._outcomes, 2)
        outcomes = np.full(passed.shape, structure_draws.NOT_REACHED, np.int8)
        outcomes[passed], outcomes[failed] = structure_draws.PASSED, structure_draws.FAILED
        nodes, weights = np.pad([self.grid, self._normal], ((0, 0), (0, WIDE - len(self.grid))))
        prior = ClassPrior(np.empty((0, 0)), outcomes, nodes, weights, slopes, -np.inf, np.inf)
        return prior, Parameters(
            np.zeros((n_locations, len(self.rungs))),
            np.full(len(self.rungs), first_slope),
            np.tile(weights, (self.n_groups, 1)),
            np.full(1, np.inf),
        )

    def _chances(self, logits: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """For runs of classes: their outcomes, and their probability under each row of logits."""
        logs = -np.logaddexp(0, np.concatenate([-logits, logits], axis=1))
        for begin in range(0, len(self.classes), _CLASSES_AT_ONCE):
            run = slice(begin, begin + _CLASSES_AT_ONCE)
            outcomes = self._outcomes[run].astype(float)
            yield run, outcomes, np.exp(logs @ outcomes.T)


class Independent(Stepwise):
    """Attributes that are independent, but for their prerequisites."""

    @property
    def n_params(self) -> int:
        return self.n_groups * len(self.rungs)

    def bounds(self) -> tuple[Floats, Floats]:
        return np.full(self.n_params, 1e-8), np.full(self.n_params, 1 - 1e-8)

    def neutral(self) -> Floats:
        return np.full(self.n_params, 0.5)

    def proportions(self, params: Floats) -> Floats:
        runs = self._chances(logit(params).reshape(self.n_groups, -1))
        return np.concatenate([chances for _, _, chances in runs], axis=1)

    def update(self, params: Floats, sizes: Floats) -> Floats:
        passed, failed = np.hsplit(np.einsum("gc,cr->gr", sizes, self._outcomes) + 1e-100, 2)
        return (passed / (passed + failed)).ravel().clip(1e-8, 1 - 1e-8)

    def jacobian(self, params: Floats, group: int) -> Floats:
        self._refuse_large(self.n_params)
        rates, (passed, failed) = (
            params.reshape(self.n_groups, -1)[group],
            np.hsplit(self._outcomes, 2),
        )
        scores = passed / rates - failed / (1 - rates)
        return self._in_columns_of(group, self.proportions(params)[group, :, None] * scores)

    def terms(self) -> list[Term]:
        groups = range(self.n_groups)
        return [Term("rate", group, (k,), level) for group in groups for k, level in self.rungs]

    def prior(self) -> tuple[ClassPrior, Parameters]:
        return self._trait_prior(structure_draws.FIXED_SLOPES, 0.0, n_locations=self.n_groups)

    def from_draws(self, drawn: Parameters, proportions: Floats) -> Floats:
        return expit(drawn.locations).reshape(len(proportions), -1)


class HigherOrder(Stepwise):
    """Attributes that are independent given a trait: ``logit = slope * trait + intercept``.

    The trait is standard normal in the first group, and has free weights on the grid in each other
    group. The parameter vector holds the intercepts, the free slopes, and then those weights.
    """

    def __init__(self, classes: Classes, n_groups: int, slopes: str) -> None:
        super().__init__(classes, n_groups)
        n_rungs = len(self.rungs)
        ties = {
            "rasch": np.ones((n_rungs, 0)),
            "1pl": np.ones((n_rungs, 1)),
            "2pl": np.eye(n_rungs),
        }
        self._slopes, self._ties = slopes, ties[slopes]
        self._n_effects = n_rungs + self._ties.shape[1]
        # (nodes x rungs) x effects: the logits' derivatives.
        self._design = np.hstack(
            [np.tile(np.eye(n_rungs), (len(self.grid), 1)), np.kron(self.grid[:, None], self._ties)]
        )
        self._limits = self._fill(-4.0, _LEAST_SLOPE, 1e-12), self._fill(4.0, 5.0, 1.0)

    def _fill(self, intercept: float, slope: float, weight: float) -> Floats:
        counts = len(self.rungs), self._ties.shape[1], (self.n_groups - 1) * len(self.grid)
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
        """Each rung's slope and intercept."""
        slopes = params[len(self.rungs) : self._n_effects]
        intercepts = params[: len(self.rungs)]
        return self._ties @ slopes if len(slopes) else np.ones_like(intercepts), intercepts

    def _logits(self, params: Floats) -> Floats:
        slopes, intercepts = self.effects(params)
        return self.grid[:, None] * slopes + intercepts

    def _weights(self, params: Floats) -> Floats:
        weights = np.concatenate([self._normal, params[self._n_effects :]]).reshape(
            self.n_groups, -1
        )
        return weights / weights.sum(axis=1, keepdims=True)

    def moments(self, params: Floats, power: int) -> Floats:
        """Groups x classes: each class's mean of ``trait ** power``, times its proportion."""
        weights = self._weights(params) * self.grid**power
        runs = self._chances(self._logits(params))
        return np.concatenate([weights @ chances for _, _, chances in runs], axis=1)

    def proportions(self, params: Floats) -> Floats:
        return self.moments(params, 0)

    def update(self, params: Floats, sizes: Floats) -> Floats:
        weights, logits = self._weights(params), self._logits(params)
        at_node, tallies = np.zeros_like(weights), np.zeros((len(self.grid), 2 * len(self.rungs)))
        for run, outcomes, chances in self._chances(logits):
            ratios = sizes[:, run] / (weights @ chances)
            at_node += weights * (ratios @ chances.T)
            tallies += (chances * (weights.T @ ratios)) @ outcomes
        free_weights = at_node[1:] / at_node[1:].sum(axis=1, keepdims=True)
        updated = np.concatenate([self._newton(params, logits, tallies), free_weights.ravel()])
        return updated.clip(*self._limits)

    def _newton(self, params: Floats, logits: Floats, tallies: Floats) -> Floats:
        """One step of the logistic regression of the rungs on the trait."""
        passed = tallies[:, : len(self.rungs)].ravel()
        tried = passed + tallies[:, len(self.rungs) :].ravel()
        effects, rates = params[: self._n_effects], expit(logits.ravel())
        lower, upper = (limit[: self._n_effects] for limit in self._limits)
        gradient = (passed - tried * rates) @ self._design
        free = np.where(gradient > 0, effects < upper, effects > lower)
        design = self._design * free
        information = (design.T * (tried * rates * (1 - rates))) @ design
        step = np.linalg.solve(information + 1e-9 * np.eye(len(effects)), gradient * free)
        return effects + step / max(2 * np.abs(step).max(), 1)

    def jacobian(self, params: Floats, group: int) -> Floats:
        self._refuse_large(self.n_params)
        weights, logits = self._weights(params)[group], self._logits(params)
        rates, parts = expit(logits), []
        for _, outcomes, chances in self._chances(logits):
            passed, failed = np.hsplit(outcomes, 2)
            by_intercept, by_slope = (
                passed * ((chances.T * at) @ (1 - rates)) - failed * ((chances.T * at) @ rates)
                for at in (weights, weights * self.grid)
            )
            by_weight = self._in_columns_of(group, (chances[1:] - chances[0]).T)
            parts.append([by_intercept, by_slope @ self._ties, by_weight[:, len(self.grid) - 1 :]])
        return np.block(parts)

    def terms(self) -> list[Term]:
        intercepts = [Term("intercept", None, (k,), level) for k, level in self.rungs]
        slopes = {
            "rasch": [],
            "1pl": [Term("slope", None)],
            "2pl": [term._replace(kind="slope") for term in intercepts],
        }
        nodes, further = self.grid.round(4).tolist(), range(1, self.n_groups)
        weights = [Term("weight", group, trait=node) for group in further for node in nodes]
        return intercepts + slopes[self._slopes] + weights

    def prior(self) -> tuple[ClassPrior, Parameters]:
        slopes = {
            "rasch": structure_draws.FIXED_SLOPES,
            "1pl": structure_draws.COMMON_SLOPE,
            "2pl": structure_draws.OWN_SLOPES,
        }
        prior, start = self._trait_prior(slopes[self._slopes], 1.0, n_locations=1)
        return prior._replace(least_slope=_LEAST_SLOPE), start

    def from_draws(self, drawn: Parameters, proportions: Floats) -> Floats:
        scales = np.sqrt(1 + structure_draws.ATTENUATION * drawn.slopes**2)
        slopes = drawn.slopes[:, : self._ties.shape[1]]
        weights = drawn.node_weights[:, 1:, : len(self.grid)].reshape(len(scales), -1)
        return np.hstack([drawn.locations[:, 0] * scales, slopes, weights])
