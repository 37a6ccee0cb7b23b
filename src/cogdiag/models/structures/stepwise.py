"""Structures in which attributes are independent, outright or given a trait."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from cogdiag.arrays import Flags, Floats
from cogdiag.models.classes import Classes
from cogdiag.models.links import expit, logit
from cogdiag.models.structures.base import Structure

_CLASSES_AT_ONCE = 16_384


class _Stepwise(Structure):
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

    def _chances(self, logits: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """For runs of classes: their outcomes, and their probability under each row of logits."""
        logs = -np.logaddexp(0, np.concatenate([-logits, logits], axis=1))
        for begin in range(0, len(self.classes), _CLASSES_AT_ONCE):
            run = slice(begin, begin + _CLASSES_AT_ONCE)
            outcomes = self._outcomes[run].astype(float)
            yield run, outcomes, np.exp(logs @ outcomes.T)


class Independent(_Stepwise):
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


class HigherOrder(_Stepwise):
    """Attributes that are independent given a trait: ``logit = slope * trait + intercept``.

    The trait is standard normal in the first group, and has free weights on the grid in each other
    group. The parameter vector holds the intercepts, the free slopes, and then those weights.
    """

    def __init__(self, classes: Classes, n_groups: int, slopes: str) -> None:
        super().__init__(classes, n_groups)
        n_rungs = len(self.rungs)
        self.grid = np.linspace(-6, 6, 25) if n_groups == 1 else np.linspace(-4, 4, 25)
        density = np.exp(-(self.grid**2) / 2)
        self._normal = density / density.sum()
        ties = {
            "rasch": np.ones((n_rungs, 0)),
            "1pl": np.ones((n_rungs, 1)),
            "2pl": np.eye(n_rungs),
        }
        self._ties = ties[slopes]
        self._n_effects = n_rungs + self._ties.shape[1]
        # (nodes x rungs) x effects: the logits' derivatives.
        self._design = np.hstack(
            [np.tile(np.eye(n_rungs), (len(self.grid), 1)), np.kron(self.grid[:, None], self._ties)]
        )
        self._limits = self._fill(-4.0, 0.1, 1e-12), self._fill(4.0, 5.0, 1.0)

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
