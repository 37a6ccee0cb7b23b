"""How estimation ended: EM's record, and whether the sampler's chains agree."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Floats
from cogdiag.estimation.sampler import Chains
from cogdiag.likelihood.attributewise.people import Kept

# Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021) advise these.
MOST_R_HAT, LEAST_ESS = 1.01, 400
# Of more parameters than this, the chains are judged by an evenly spaced selection.
_MOST_WATCHED = 400
_MOST_MASTERY_ERROR = 0.04
_JUDGED_AT_ONCE = 100


@dataclass(frozen=True)
class Convergence:
    """Why a fit stopped, and how its starts fared.

    Attributes
    ----------
    reason : {"converged", "iteration_limit"}
    iterations : int
        EM steps of the best run.
    last_change : float
        The largest move of a parameter in its last step.
    by_start : tuple of float
        The objective that each start reached, best first: the log-likelihood, plus the log prior
        if there is one. Runs that fell far behind were stopped early.
    """

    reason: Literal["converged", "iteration_limit"]
    iterations: int
    last_change: float
    by_start: tuple[float, ...]

    @property
    def n_starts(self) -> int:
        """The number of starts."""
        return len(self.by_start)

    @property
    def n_at_best(self) -> int:
        """How many starts ended within 0.1 of the best."""
        return sum(value > self.by_start[0] - 0.1 for value in self.by_start)


class Mixing(NamedTuple):
    """The worst R-hat and effective sample size, of item probabilities and prevalences."""

    r_hat: float
    ess: float

    @property
    def converged(self) -> bool:
        """Whether both meet their thresholds."""
        return self.r_hat <= MOST_R_HAT and self.ess >= LEAST_ESS


def r_hat_and_ess(chains: Chains, values: Floats) -> tuple[Floats, Floats]:
    """Rank-normalised R-hat and bulk ESS of each column of draws; NaN for a constant one."""
    from arviz_stats.base import array_stats  # slow to import

    varying = np.flatnonzero(np.ptp(values, axis=0) > 1e-12)
    found = np.full((2, values.shape[1]), np.nan)
    for begin in progress.each("Judging the chains", range(0, len(varying), _JUDGED_AT_ONCE)):
        columns = varying[begin : begin + _JUDGED_AT_ONCE]
        by_chain = chains.by_chain(values[:, columns])
        found[0, columns] = array_stats.rhat(by_chain, chain_axis=0, draw_axis=1)
        found[1, columns] = array_stats.ess(by_chain, chain_axis=0, draw_axis=1)
    return found[0], found[1]


def mixing_of(chains: Chains) -> Mixing:
    """Judge the chains."""
    items = chains.draws.probabilities
    prevalences = chains.prevalences.reshape(len(items), -1)
    watched = [each[:, :: -(-each.shape[1] // _MOST_WATCHED)] for each in (items, prevalences)]
    r_hat, ess = r_hat_and_ess(chains, np.hstack(watched))
    return Mixing(float(np.nanmax(r_hat)), float(np.nanmin(ess)))


def imprecision(chains: Chains | Kept) -> Iterator[str]:
    """A sentence, if the sampler stopped at its limit well short of its aim."""
    if chains.mastery_error > _MOST_MASTERY_ERROR:
        yield (
            f"After {chains.n_sweeps:,} sweeps of the sampler, the mastery probabilities still "
            f"have a Monte Carlo error of about {chains.mastery_error:.2f}: another seed would "
            "move them that much."
        )
