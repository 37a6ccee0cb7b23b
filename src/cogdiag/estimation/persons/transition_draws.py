"""Draw the transitions and the covariates' slopes, given everyone's path.

In each group and interval, the log odds of gaining the attributes scatter around a centre of
their own, and so are those of keeping them. Free transitions are Dirichlet around what such rates
give. docs/occasions.md has the whole prior.
"""

from math import exp, log, sqrt
from typing import Any

import numpy as np
from numpy.random import Generator

from cogdiag.arrays import Floats, Ints
from cogdiag.models.links import expit
from cogdiag.models.persons.by_attribute import ByAttribute
from cogdiag.models.persons.free import Free
from cogdiag.models.persons.strata import Strata
from cogdiag.models.persons.structure import PersonStructure
from cogdiag.models.persons.tilting import Tilted
from cogdiag.models.persons.transitions import Transitions

# Log odds: the means of the centres of gaining and of keeping, the standard deviation of a centre,
# and the scale of an attribute around it. That has a t distribution, since often only some
# attributes were taught.
CENTRE_MEANS, CENTRE_SD = np.array([-1.0, 2.5]), 1.5
ATTRIBUTE_SCALE, ATTRIBUTE_DF = 1.0, 2
SLOPE_SD = 1.5  # per standard deviation of a covariate
# Log normal: how many persons of one profile the attributes' own rates are worth.
CONCENTRATION_MEDIAN, CONCENTRATION_SD = 30.0, 1.5
# The best step of a random walk, in standard deviations of its target.
_STEP = 2.4


class RateDraws:
    """The state of a transition per attribute."""

    def __init__(self, transitions: ByAttribute, strata: Strata) -> None:
        self._transitions, self._strata = transitions, strata
        rates, slopes = transitions.split(transitions.neutral())
        self._means = CENTRE_MEANS[: transitions.n_kinds]
        self._logits, self._slopes = np.zeros_like(rates) + self._means, slopes
        self._centres = self._logits[:, :, :1].copy()
        # Classes x levels: failed, passed, or not open.
        self._outcomes = np.where(transitions.is_open_to, transitions.has, 2)

    @property
    def params(self) -> Floats:
        """The parameters of the transitions."""
        return np.append(expit(self._logits), self._slopes).clip(*self._transitions.bounds())

    def draw(self, rng: Generator, strata: Ints, paths: Ints, weights: Floats) -> None:
        """Update from persons x occasions of classes."""
        n_intervals = self._transitions.n_intervals
        places = strata[:, None] * n_intervals + np.arange(n_intervals)
        before, after = paths[:, :-1].ravel(), paths[:, 1:].ravel()
        self.draw_from_moves(rng, places.ravel(), before, after, weights.repeat(n_intervals))

    def draw_from_moves(
        self, rng: Generator, places: Ints, before: Ints, after: Ints, weights: Floats
    ) -> None:
        """The same from single moves, each at a place among strata x intervals."""
        transitions, n_levels = self._transitions, len(self._transitions.levels)
        shape = len(self._strata), transitions.n_intervals, n_levels, 2, 3
        levels = places[:, None] * n_levels + np.arange(n_levels)
        codes = 6 * levels + 3 * transitions.has[before] + self._outcomes[after]
        counts = np.bincount(codes.ravel(), weights.repeat(n_levels), int(np.prod(shape)))
        by_outcome = counts.reshape(shape)[..., : transitions.n_kinds, :].astype(float)
        self._update(rng, by_outcome[..., 1], by_outcome[..., 0] + by_outcome[..., 1])

    def _update(self, rng: Generator, passed: Floats, tried: Floats) -> None:
        strata = self._strata

        def loglik(logits: Floats, slopes: Floats) -> Floats:
            """Groups x intervals x levels x kinds."""
            if not slopes.size:
                return passed * logits - tried * np.logaddexp(0, logits)
            own = self._transitions.logits(logits, slopes, strata)
            return strata.by_group(passed * own - tried * np.logaddexp(0, own))

        n_passed, n_tried = strata.by_group(passed), strata.by_group(tried)
        rates = (n_passed + 0.5) / (n_tried + 1)
        information = n_tried * rates * (1 - rates)
        now = loglik(self._logits, self._slopes)

        # Each rate by itself. A t distribution is a normal one whose precision is drawn too.
        squares = ATTRIBUTE_DF + ((self._logits - self._centres) / ATTRIBUTE_SCALE) ** 2
        precisions = 2 * rng.standard_gamma((ATTRIBUTE_DF + 1) / 2, squares.shape) / squares
        precisions /= ATTRIBUTE_SCALE**2
        sds = precisions**-0.5
        tried_logits = self._logits + _steps(rng, information, sds)
        then = loglik(tried_logits, self._slopes)
        gain = then - now + _log_ratio(tried_logits, self._logits, self._centres, sds)
        accepted = _accepts(rng, gain)
        self._logits, now = (
            np.where(accepted, tried_logits, self._logits),
            np.where(accepted, then, now),
        )

        # Each centre given its rates, and then with them: rates of rare moves hang together.
        precision = precisions.sum(axis=2, keepdims=True) + 1 / CENTRE_SD**2
        sums = (precisions * self._logits).sum(axis=2, keepdims=True) + self._means / CENTRE_SD**2
        self._centres = sums / precision + rng.standard_normal(sums.shape) / np.sqrt(precision)
        shifts = _steps(rng, information.sum(axis=2, keepdims=True), CENTRE_SD)
        then = loglik(self._logits + shifts, self._slopes)
        gain = (then - now).sum(axis=2, keepdims=True)
        accepted = _accepts(
            rng, gain + _log_ratio(self._centres + shifts, self._centres, self._means, CENTRE_SD)
        )
        self._logits, self._centres = (
            self._logits + shifts * accepted,
            self._centres + shifts * accepted,
        )
        now = np.where(accepted, then, now).sum(axis=(0, 1))

        for term in range(self._slopes.shape[2]):
            slopes = self._slopes.copy()
            slopes[..., term] += _steps(rng, information.sum(axis=(0, 1)), SLOPE_SD)
            then = loglik(self._logits, slopes).sum(axis=(0, 1))
            prior = _log_ratio(slopes[..., term], self._slopes[..., term], 0.0, SLOPE_SD)
            accepted = _accepts(rng, then - now + prior)
            self._slopes, now = (
                np.where(accepted[..., None], slopes, self._slopes),
                np.where(accepted, then, now),
            )


class MatrixDraws:
    """The state of free transitions."""

    def __init__(self, free: Free, strata: Strata) -> None:
        self._free, self._log_concentration = free, log(CONCENTRATION_MEDIAN)
        self._by_attribute = ByAttribute(
            free.classes, free.n_groups, free.n_intervals, free.forgetting
        )
        self._rates = RateDraws(self._by_attribute, strata)
        self._base, self.params = self._independent(), free.neutral()

    def _independent(self) -> Floats:
        return self._free.independent(self._by_attribute.rates_at_means(self._rates.params))

    def draw(self, rng: Generator, strata: Ints, paths: Ints, weights: Floats) -> None:
        """Update from persons x occasions of classes."""
        free, base, n_classes = self._free, self._base, len(self._free.classes)
        places = strata[:, None] * free.n_intervals + np.arange(free.n_intervals)
        codes = (places * n_classes + paths[:, :-1]) * n_classes + paths[:, 1:]
        counts: Any = np.bincount(codes.ravel(), weights.repeat(free.n_intervals), base.size)
        counts *= base.ravel() > 0  # the first paths may hold moves that the model rules out
        made = np.flatnonzero(counts)
        self._draw_concentration(
            rng, counts[made], base.ravel()[made], counts.reshape(-1, n_classes).sum(axis=1)
        )

        # Of those who made one move, only some tell of the rates: the others followed them.
        repeats = np.ceil(counts[made]).astype(np.intp)
        moves = made.repeat(repeats)
        earlier = np.arange(len(moves)) - (repeats.cumsum() - repeats).repeat(repeats)
        shapes = exp(self._log_concentration) * base.ravel()[moves]
        leads = rng.random(len(moves)) * (shapes + earlier) <= shapes
        where, before, after = np.unravel_index(
            moves[leads], (base.size // n_classes**2, n_classes, n_classes)
        )
        self._rates.draw_from_moves(
            rng, where, before, after, (counts[moves] - earlier)[leads].clip(max=1)
        )

        self._base = self._independent()
        masses = rng.standard_gamma(
            exp(self._log_concentration) * self._base + counts.reshape(base.shape)
        )
        self.params = free.from_matrices(masses + 1e-100 * self._base)

    def _draw_concentration(
        self, rng: Generator, counts: Floats, base: Floats, totals: Floats
    ) -> None:
        from scipy.special import gammaln

        logs = self._log_concentration + np.array([[0], [rng.standard_normal()]])
        values, shapes = np.exp(logs), np.exp(logs) * base
        now, then = (gammaln(shapes + counts) - gammaln(shapes)).sum(axis=1) - (
            gammaln(values + totals) - gammaln(values)
        ).sum(axis=1)
        prior = _log_ratio(logs[1], logs[0], log(CONCENTRATION_MEDIAN), CONCENTRATION_SD)
        if _accepts(rng, then - now + prior).all():
            self._log_concentration = float(logs[1, 0])


def transition_draws(transitions: Transitions, strata: Strata) -> RateDraws | MatrixDraws:
    """The state of a chain's transitions."""
    if isinstance(transitions, Free):
        return MatrixDraws(transitions, strata)
    assert isinstance(transitions, ByAttribute)
    return RateDraws(transitions, strata)


class SlopeDraws:
    """The state of the covariates' slopes at the first occasion."""

    def __init__(self, structure: PersonStructure, strata: Strata) -> None:
        self._structure, self._strata = structure, strata
        self.slopes = structure.split(structure.neutral())[1]
        self._root = np.eye(self.slopes.size)

    def draw(self, rng: Generator, first: Floats, moments: Floats, tuning: bool) -> Tilted:
        """Update by a noisy step of Newton's, corrected by Metropolis's; return the new tilt."""
        old = self._structure.tilted(first, self.slopes, self._strata)
        if tuning:
            precision = old.information() + np.eye(self.slopes.size) / SLOPE_SD**2
            self._root = np.linalg.cholesky(np.linalg.inv(precision))

        def density_and_gradient(tilted: Tilted, slopes: Floats) -> tuple[float, Floats]:
            density = tilted.loglik(moments) - np.vdot(slopes, slopes) / (2 * SLOPE_SD**2)
            gradient = tilted.gradient(moments) - slopes.ravel() / SLOPE_SD**2
            return float(density), gradient @ self._root

        share = rng.random()  # of the way to the maximum; short steps are accepted far from it too
        noise, sd = rng.standard_normal(self.slopes.size), sqrt(share * (2 - share))
        now, forth = density_and_gradient(old, self.slopes)
        step = share * forth + sd * noise
        slopes = self.slopes + (self._root @ step).reshape(self.slopes.shape)
        new = self._structure.tilted(first, slopes, self._strata)
        then, back = density_and_gradient(new, slopes)
        returning = (step + share * back) / sd
        gain = then - now + (noise @ noise - returning @ returning) / 2
        if not _accepts(rng, np.array(gain)):
            return old
        self.slopes = slopes
        return new


def _steps(rng: Generator, information: Floats, prior_sd: Floats | float) -> Floats:
    return _STEP * rng.standard_normal(information.shape) / np.sqrt(information + prior_sd**-2)


def _log_ratio(new: Floats, old: Floats, mean: Floats | float, sd: Floats | float) -> Floats:
    return ((old - mean) ** 2 - (new - mean) ** 2) / (2 * sd**2)


def _accepts(rng: Generator, gain: Floats) -> np.ndarray:
    return np.asarray(gain > -rng.standard_exponential(gain.shape))
