"""Posterior means as the estimates."""

from dataclasses import replace
from functools import cache
from typing import TypeVar

from cogdiag.estimation.convergence import mixing_of
from cogdiag.estimation.priors import Prior
from cogdiag.estimation.sampler import FOR_EVERYTHING, Chains, SampledModel
from cogdiag.estimation.solution import Solution

_Solution = TypeVar("_Solution", bound=Solution)


def bayesian(found: _Solution) -> _Solution:
    """Sample from a maximum until the chains agree, and take their means as the estimates."""
    judge, own = cache(mixing_of), SampledModel(found.model)
    chains = found.run_chains(FOR_EVERYTHING, lambda so_far: judge(so_far).converged, own)
    settings = replace(found.settings, estimator="bayes")
    return replace(at_posterior_means(found, chains), mixing=judge(chains), settings=settings)


def at_posterior_means(found: _Solution, chains: Chains) -> _Solution:
    """The same fit, with the means of the draws as its estimates."""
    model, given = found.model, found.settings.prior
    own = given if isinstance(given, Prior) else Prior()
    prior, description = own.on(model), "learnt from the items and attributes together"
    if own is given:
        description += f", with {prior.description}"
    probabilities, params = chains.draws.means()
    return replace(
        found,
        estimates=replace(found.estimates, probabilities=probabilities, structure_params=params),
        prior=replace(prior, description=description),
        uncertainty=chains,
    )
