"""A transition for each attribute: it is gained or kept, whatever becomes of the others."""

from functools import cached_property

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.paths import Initial, Markov
from cogdiag.errors import LimitError
from cogdiag.models.links import expit, logit
from cogdiag.models.persons.newton import MOST_SLOPE, newton_step
from cogdiag.models.persons.strata import Strata
from cogdiag.models.persons.transitions import NO_MATRICES, Transitions
from cogdiag.models.structures.base import StructureTerm
from cogdiag.models.structures.saturated import LEAST_RESPONDENTS

LEAST_RATE = 1e-8
MOST_LEVELS = 16
KINDS = ("gain", "keep")


class ByAttribute(Transitions):
    """A level whose prerequisites are met is gained, or kept, with log odds linear in covariates.

    The parameter vector holds the rates at the covariates' means, and then the slopes, which all
    groups and intervals share. Without forgetting it has neither for keeping.
    """

    name, title = "attribute", "a transition per attribute"

    @property
    def n_kinds(self) -> int:
        """Gaining, and keeping if that can fail."""
        return 1 + self.forgetting

    @property
    def _n_rates(self) -> int:
        return self.n_groups * self.n_intervals * len(self.levels) * self.n_kinds

    @property
    def n_params(self) -> int:
        return self._n_rates + len(self.levels) * self.n_kinds * self.n_terms

    @property
    def n_moves(self) -> int:
        return 4 * len(self.levels)

    def split(self, params: Floats) -> tuple[Floats, Floats]:
        """Groups x intervals x levels x kinds of rates, and levels x kinds x terms of slopes."""
        shape = len(self.levels), self.n_kinds
        rates = params[: self._n_rates].reshape(self.n_groups, self.n_intervals, *shape)
        return rates, params[self._n_rates :].reshape(*shape, self.n_terms)

    def bounds(self) -> tuple[Floats, Floats]:
        counts = self._n_rates, self.n_params - self._n_rates
        return np.repeat([LEAST_RATE, -MOST_SLOPE], counts), np.repeat(
            [1 - LEAST_RATE, MOST_SLOPE], counts
        )

    def from_rates(self, rates: Floats) -> Floats:
        free = rates[..., : self.n_kinds].clip(LEAST_RATE, 1 - LEAST_RATE)
        return np.append(free, np.zeros(self.n_params - self._n_rates))

    def rates_at_means(self, params: Floats) -> Floats:
        """Groups x intervals x levels x the rates of gaining and of keeping."""
        rates = np.ones((self.n_groups, self.n_intervals, len(self.levels), 2))
        rates[..., : self.n_kinds] = self.split(params)[0]
        return rates

    def logits(self, intercepts: Floats, slopes: Floats, strata: Strata) -> Floats:
        """Strata x intervals x levels x kinds. An interval has the covariates of its end."""
        logits = intercepts[strata.groups]
        shifts = strata.covariates[:, 1:] @ slopes.reshape(-1, self.n_terms).T
        return logits + shifts.reshape(logits.shape)

    def rates(self, params: Floats, strata: Strata) -> Floats:
        """Strata x intervals x levels x kinds."""
        rates, slopes = self.split(params)
        if not self.n_terms:
            return rates[strata.groups]
        return expit(self.logits(logit(rates), slopes, strata).clip(-30, 30))

    @cached_property
    def _bits(self) -> tuple[Ints, Ints]:
        if len(self.levels) > MOST_LEVELS:
            raise LimitError(
                f"A repeated test can have {MOST_LEVELS} attributes, each further level counting "
                f"as one; this has {len(self.levels)}."
            )
        bits = 2 ** np.arange(len(self.levels))
        return (self.has @ bits).astype(np.uint32), (self.prerequisites @ bits).astype(np.uint32)

    def markov(self, params: Floats, initial: Initial, strata: Strata) -> Markov:
        rates = np.ones((len(strata), self.n_intervals, len(self.levels), 2))
        rates[..., : self.n_kinds] = self.rates(params, strata)
        return Markov(initial, NO_MATRICES, NO_MATRICES, rates, *self._bits)

    def _by_outcome(self, tallies: Floats) -> tuple[Floats, Floats]:
        """The tallies of failing and of passing, each strata x intervals x levels x kinds."""
        moves = tallies.reshape(*tallies.shape[:2], len(self.levels), 2, 2)[..., : self.n_kinds, :]
        return moves[..., 0], moves[..., 1]

    def mean_rates(self, params: Floats, tallies: Floats, strata: Strata) -> Floats:
        """Groups x intervals x levels x kinds: the share who pass, whatever their covariates."""
        passed, tried = self._expected(self.rates(params, strata), tallies)
        return self._share(passed, tried, params, strata)

    def _expected(self, rates: Floats, tallies: Floats) -> tuple[Floats, Floats]:
        failing, passing = self._by_outcome(tallies)
        return passing * rates, passing * rates + failing * (1 - rates)

    def _share(self, passed: Floats, tried: Floats, params: Floats, strata: Strata) -> Floats:
        # A rate that nobody bears on keeps its value.
        passed = strata.by_group(passed) + 1e-100 * self.split(params)[0]
        return (passed / (strata.by_group(tried) + 1e-100)).clip(LEAST_RATE, 1 - LEAST_RATE)

    def update(self, params: Floats, tallies: Floats, strata: Strata) -> Floats:
        if not self.n_terms:
            return self.mean_rates(params, tallies, strata).ravel()
        # The rates move as far as their means must, and then the slopes follow.
        (at_means, slopes), rates = self.split(params), self.rates(params, strata)
        passed, tried = self._expected(rates, tallies)
        observed, fitted = (self._share(x, tried, params, strata) for x in (passed, tried * rates))
        intercepts = logit(at_means) + logit(observed) - logit(fitted)
        rates = expit(self.logits(intercepts, slopes, strata))
        # They turn about the covariates' means among those who bear on them, moving the rates too.
        values, variances = strata.covariates[:, 1:], tried * rates * (1 - rates)
        sums = strata.by_group(variances[..., None] * values[:, :, None, None])
        means = sums / (strata.by_group(variances)[..., None] + 1e-300)
        gaps, design = passed - tried * rates, values.reshape(-1, self.n_terms)
        gradient = (gaps.reshape(len(design), -1).T @ design).reshape(slopes.shape)
        gradient -= (strata.by_group(gaps)[..., None] * means).sum(axis=(0, 1))
        squares = [(design.T * each) @ design for each in variances.reshape(len(design), -1).T]
        information = np.reshape(squares, (*slopes.shape, -1))
        step = newton_step(gradient, information - np.einsum("gtlkp,gtlkq->lkpq", sums, means))
        step = (slopes + step).clip(-MOST_SLOPE, MOST_SLOPE) - slopes
        intercepts, slopes = intercepts - (means * step).sum(axis=-1), slopes + step
        return np.append(expit(intercepts), slopes).clip(*self.bounds())

    def gains(self, chain: Markov, tallies: Floats, strata: Ints) -> Floats:
        return tallies[..., 1::4] * chain.rates[strata, ..., 0]

    def directions(self, params: Floats, tallies: Floats, strata: Strata) -> tuple[Ints, Ints]:
        """A rate is held if nobody passes or nobody fails, and a slope if all its rates are."""
        passed, tried = map(strata.by_group, self._expected(self.rates(params, strata), tallies))
        is_free = np.minimum(passed, tried - passed) >= LEAST_RESPONDENTS
        rising = np.flatnonzero(np.append(is_free, is_free.any(axis=(0, 1)).repeat(self.n_terms)))
        return rising, np.full(len(rising), -1)

    def gradients(self, params: Floats, tallies: Floats, strata: Strata) -> Floats:
        rates, (failing, passing) = self.rates(params, strata), self._by_outcome(tallies)
        by_logit, at_means = (passing - failing) * rates * (1 - rates), self.split(params)[0]
        by_rate = np.zeros((len(strata), *at_means.shape))
        by_rate[np.arange(len(strata)), strata.groups] = by_logit
        by_rate /= at_means * (1 - at_means)
        by_slope = np.einsum("stlk,stp->slkp", by_logit, strata.covariates[:, 1:])
        return np.hstack([each.reshape(len(strata), -1) for each in (by_rate, by_slope)])

    def terms(self) -> list[StructureTerm]:
        pairs = [(kind, k, level) for k, level in self.levels for kind in KINDS[: self.n_kinds]]
        rates = [
            StructureTerm(kind, end, (k,), level)
            for end in self._interval_ends()
            for kind, k, level in pairs
        ]
        return rates + [
            StructureTerm(f"{kind} slope", None, (k,), level, covariate=term)
            for kind, k, level in pairs
            for term in range(self.n_terms)
        ]
