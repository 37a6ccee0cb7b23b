"""Any function of a model of persons, with its covariance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.errors import UnavailableError
from cogdiag.estimation.sampler import Chains
from cogdiag.estimation.solution import Solution
from cogdiag.models.persons.structure import Parts, PersonStructure
from cogdiag.threads import one_blas_thread
from cogdiag.uncertainty.covariance import Covariance
from cogdiag.uncertainty.information import information
from cogdiag.uncertainty.sampling_design import count_clusters

Function = Callable[[PersonStructure, Parts], Floats]
_MOST_DRAWS = 500
# Over the effective draws: 1 for the mean's noise, 1 for the variance's bias, 2.5 for its noise.
_MONTE_CARLO_SHARE = 4.5


class Estimates(NamedTuple):
    """Values, and how far to trust them."""

    values: Floats
    covariance: Covariance
    reason: str = ""  # why the covariance is all NaN, if it is
    draws: Floats | None = None  # draws x values, if they come from the sampler


@one_blas_thread()
def _from_chains(chains: Chains, function: Function) -> Estimates:
    structure, params = chains.draws.model.structure, chains.draws.structure_params
    assert isinstance(structure, PersonStructure)
    some = params[:: -(-len(params) // _MOST_DRAWS)]
    draws = np.array([function(structure, structure.parts(each)) for each in some])
    # With few effective draws the mean is noisy, and their variance is too low and noisy too.
    allowance = 1 + _MONTE_CARLO_SHARE / max(chains.effective_draws, _MONTE_CARLO_SHARE)
    matrix = allowance * np.atleast_2d(np.cov(draws, rowvar=False))
    return Estimates(
        draws.mean(axis=0), Covariance(matrix, np.empty((len(matrix), 0))), draws=draws
    )


@one_blas_thread()
def by_delta_method(fit: Solution, function: Function) -> Estimates:
    """The value at the estimates, and its covariance from the information."""
    structure = fit.model.structure
    assert isinstance(structure, PersonStructure)
    values = function(structure, structure.parts(fit.estimates.structure_params))
    try:
        known = information(fit)
    except UnavailableError as error:
        unknown = Covariance(np.full((len(values),) * 2, np.nan), np.empty((len(values), 0)))
        return Estimates(values, unknown, str(error))
    assert known.coordinates
    jacobian = known.coordinates.jacobian(lambda parts: function(structure, parts))
    return Estimates(values, known.structure.of(jacobian))


def from_sampler(fit: Solution, function: Function, most_error: float = np.inf) -> Estimates:
    """The posterior mean and covariance.

    The sampler does not see clusters, so with them no error is left below that of the sandwich,
    unless that passes `most_error` and so only says "not identified".
    """
    drawn = _from_chains(fit.chains, function)
    if fit.responses.clusters is None:
        return drawn
    assert drawn.draws is not None
    sandwich = by_delta_method(fit, function).covariance.errors()
    sandwich = np.where(sandwich <= most_error, sandwich, 0)
    stretch = np.maximum(sandwich / drawn.covariance.errors().clip(min=1e-12), 1)
    matrix = drawn.covariance.matrix * stretch * stretch[:, None]
    covariance = Covariance(matrix, drawn.covariance.null_space, count_clusters(fit))
    draws = drawn.values + stretch * (drawn.draws - drawn.values)
    return Estimates(drawn.values, covariance, draws=draws)
