"""True values and true profiles of persons who have several occasions, or covariates.

Stated rates hold for an untreated person whose covariate is zero.
"""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from cogdiag.arrays import Floats, Ints
from cogdiag.data import Responses
from cogdiag.errors import InputError
from cogdiag.interface import option
from cogdiag.models.links import expit, logit
from cogdiag.models.model import Model
from cogdiag.models.persons.by_attribute import LEAST_RATE
from cogdiag.models.persons.drawing import respond_at_each_occasion
from cogdiag.models.persons.model import PersonModel, Regressors
from cogdiag.models.persons.strata import Strata
from cogdiag.results.fit import Calibration
from cogdiag.workflows.simulation.ranges import Ranges, Value, ranges, require_keys
from cogdiag.workflows.simulation.true_values import TrueValues

MOST_LOG_ODDS = 3.0
_N_NODES = 31  # that stand for a normal covariate; enough for the steepest slope allowed
_PROPORTIONS_AT_ONCE = 2**21
_SOLVED = 1e-7


class Change(NamedTuple):
    """The values of one draw, with a row for each of `Transitions.levels`."""

    gain: Floats
    loss: Floats
    on_mastery: Floats  # levels x terms: the slopes of ordinary logistic regressions
    on_gain: Floats


class Persons:
    """Lays occasions and covariates over the true values of a test that is taken once."""

    def __init__(self, model: Model, values: TrueValues) -> None:
        self.n_occasions, stated = values.occasions or 1, values.stated
        self.terms = values.predictors
        occasions = [str(at + 1) for at in range(self.n_occasions)] if values.occasions else []
        if taken := {"id", "occasion", *self.terms} & set(model.q.items):
            raise InputError(f"The simulated data have a column {min(taken)}: rename that item.")
        self.model = replace(PersonModel.of(model, occasions), regressors=self._regressors())
        self._transitions = transitions = self.model.structure.transitions
        self._correlation = _checked_correlation(values.change_correlation or 0.0)
        if self._correlation and transitions.prerequisites.any():
            raise InputError(
                "change_correlation cannot go with a hierarchy or with levels: gains would "
                "depend on their prerequisites, and the stated rates would not hold."
            )
        self._gain = self._ranges("gain", stated.get("gain", 0), (0, 1))
        self._loss = self._ranges("loss", stated.get("loss", 0), (0, 1))
        self._slopes = []
        for term in self.terms:
            require_keys(term, stated[term], ("mastery", "gain"))
            if "gain" in stated[term] and not occasions:
                raise InputError(
                    f"An effect on gain needs a repeated test: give {option('occasions', 2)}."
                )
            self._slopes += [
                self._ranges(
                    f"{term}.{on}", stated[term].get(on, 0), (-MOST_LOG_ODDS, MOST_LOG_ODDS)
                )
                for on in ("mastery", "gain")
            ]

    def _ranges(self, what: str, given: Value, limits: tuple[float, float]) -> Ranges:
        classes = self.model.classes
        names = [classes.attributes[k] for k in classes.canonical_attributes]
        return ranges(what, given, names, limits)

    def _regressors(self) -> Regressors | None:
        """The population's covariates, as points with weights."""
        if not self.terms:
            return None
        points = {
            "covariate": np.polynomial.hermite_e.hermegauss(_N_NODES),
            "treatment": (np.array([0.0, 1.0]), np.ones(2)),
        }
        values, weights = (
            np.stack(np.meshgrid(*each), axis=-1).reshape(-1, len(self.terms))
            for each in zip(*(points[term] for term in self.terms), strict=True)
        )
        strata = self._strata(values, weights.prod(axis=1) / weights.prod(axis=1).sum())
        return Regressors(self.terms, np.zeros(len(self.terms)), np.ones(len(self.terms)), strata)

    def _strata(self, covariates: Floats, weights: Floats) -> Strata:
        at_each = covariates[:, None].repeat(self.n_occasions, axis=1)
        return Strata(np.zeros(len(weights), np.intp), at_each, weights, 1)

    def change(self, once: Calibration, rng: np.random.Generator) -> Change:
        """Draw the values that lie in ranges."""
        place = np.argsort(self.model.classes.canonical_attributes)
        of_level = place[[k for k, _ in self._transitions.levels]]
        drawn = np.column_stack(
            [each.draw(rng)[of_level] for each in (self._gain, self._loss, *self._slopes)]
        )
        return Change(drawn[:, 0], drawn[:, 1], drawn[:, 2::2], drawn[:, 3::2])

    def truth(self, once: Calibration, change: Change) -> Calibration:
        """The calibration of persons. It has each attribute's rates, but not their correlation."""
        moves = np.empty(0)
        if self.n_occasions > 1:
            rates = np.column_stack([change.gain, 1 - change.loss]).clip(LEAST_RATE, 1 - LEAST_RATE)
            slopes = np.stack([change.on_gain, np.zeros_like(change.on_gain)], axis=1)
            moves = np.append(np.tile(rates.ravel(), self.n_occasions - 1), slopes)
        tilts = self._tilts(once.proportions, change.on_mastery)
        params = self.model.structure.join(once.structure_params, moves, tilts)
        return Calibration(self.model, once.probabilities, params)

    def _tilts(self, first: Floats, slopes: Floats) -> Floats:
        """The model's slopes, which hold other attributes fixed, that imply these ordinary ones."""
        if not slopes.any():
            return slopes
        structure, has = self.model.structure, self._transitions.has
        strata = structure.strata
        design = np.column_stack([np.ones(len(strata)), strata.covariates[:, 0]])

        def normal_equations(unknown: Floats) -> Floats:
            shares = structure.tilted(first, unknown[:, 1:], strata).shares
            fitted = expit(design @ np.column_stack([unknown[:, 0], slopes]).T)
            return ((shares - fitted).T * strata.weights) @ design

        start = np.column_stack([logit((first[0] @ has).clip(1e-9, 1 - 1e-9)), slopes / 2])
        found = solved(normal_equations, start)
        if found is None:
            raise InputError(
                "No population has these effects on mastery: attributes that nearly always go "
                "together, or that are prerequisites of each other, need more similar effects."
            )
        return found[:, 1:]

    def draw(
        self, truth: Calibration, change: Change, n: int, rng: np.random.Generator
    ) -> tuple[Responses, Ints]:
        """Responses with a row for each person and occasion in turn, and each row's true class."""
        columns = {"covariate": rng.standard_normal(n), "treatment": np.arange(n) % 2.0}
        covariates = np.reshape([columns[term] for term in self.terms], (len(self.terms), n)).T
        path = [self._first_classes(truth, covariates, rng)]
        for _ in range(self.n_occasions - 1):
            path.append(self._next_classes(path[-1], change, covariates, rng))
        classes = np.column_stack(path).ravel()
        by_row = covariates.repeat(self.n_occasions, axis=0) if self.terms else None
        return respond_at_each_occasion(truth, classes, np.zeros(n, np.intp), by_row, rng), classes

    def _first_classes(
        self, truth: Calibration, covariates: Floats, rng: np.random.Generator
    ) -> Ints:
        structure, classes = self.model.structure, []
        first, tilts, _ = structure.parts(truth.structure_params)
        n_runs = len(covariates) * first.size // _PROPORTIONS_AT_ONCE + 1
        for run in np.array_split(covariates, min(n_runs, len(covariates))):
            tilted = structure.tilted(first, tilts, self._strata(run, np.ones(len(run))))
            edges = tilted.proportions().cumsum(axis=1)
            classes.append((edges[:, :-1] <= rng.random((len(run), 1))).sum(axis=1))
        return np.concatenate(classes)

    def _next_classes(
        self, before: Ints, change: Change, covariates: Floats, rng: np.random.Generator
    ) -> Ints:
        """Each level is gained or kept if a normal variable is low enough; those are correlated."""
        transitions, classes = self._transitions, self.model.classes
        odds = change.gain * np.exp(covariates @ change.on_gain.T)
        rates = np.where(transitions.has[before], 1 - change.loss, odds / (odds + 1 - change.gain))
        shared, own = rng.standard_normal((len(before), 1)), rng.standard_normal(rates.shape)
        has = ndtr(self._correlation**0.5 * shared + (1 - self._correlation) ** 0.5 * own) < rates
        profiles = np.zeros((len(before), len(classes.attributes)), np.int8)
        for at, (attribute, _) in enumerate(transitions.levels):
            has[:, at] &= has[:, transitions.prerequisites[at]].all(axis=1)
            profiles[:, attribute] += has[:, at]
        return classes.find(profiles)


def solved(gaps: Callable[[Floats], Floats], start: Floats) -> Floats | None:
    """Where the gaps, which have the shape of `start`, all vanish; None if that is not found."""
    from scipy.optimize import root

    found = root(lambda flat: gaps(flat.reshape(start.shape)).ravel(), start.ravel(), tol=1e-10)
    return found.x.reshape(start.shape) if np.abs(found.fun).max() < _SOLVED else None


def _checked_correlation(given: object) -> float:
    if isinstance(given, bool) or not (isinstance(given, Real) and 0 <= float(given) <= 1):
        raise InputError(f"change_correlation is one number from 0 to 1, not {given!r}.")
    return float(given)
