"""How far a fit's estimates would vary over samples, by each of three methods."""

from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.checks import require_choice, require_count
from cogdiag.data import Responses
from cogdiag.errors import UnavailableError
from cogdiag.estimation.solution import Solution
from cogdiag.estimation.solving import solve_again
from cogdiag.uncertainty import bootstrap
from cogdiag.uncertainty.covariance import Covariance
from cogdiag.uncertainty.information import MOST_COLUMNS, Information, information
from cogdiag.uncertainty.sampling_design import count_clusters, unequal_weights

Method = Literal["full", "items", "bootstrap"]
REPLICATES = 200


class Covariances(NamedTuple):
    """What one method says of a fit."""

    latent_groups: Covariance
    class_errors: Floats  # groups x classes
    information: Information | None
    description: str


def describe(fit: Solution, *, items_only: bool = False) -> str:
    """In words, how the covariances of a fit are estimated."""
    text = "item information alone" if items_only else "full information"
    text += " (outer product of scores)"
    if fit.prior:
        text += " with the prior's curvature"
    if n_clusters := count_clusters(fit):
        return f"sandwich over {n_clusters:,} clusters, on the {text}"
    return f"sandwich for the weights, on the {text}" if unequal_weights(fit) else text


def covariances_of(
    fit: Solution, method: Method, replicates: int = REPLICATES, seed: int = 0
) -> Covariances:
    """The covariance of the item probabilities, and the errors of the class proportions."""
    require_choice("method", method, ("full", "items", "bootstrap"))
    if fit.mixing:
        return _of_draws(fit)
    if method == "bootstrap":
        return _bootstrap(fit, replicates, seed)
    known = information(fit, items_only=method == "items")
    description = describe(fit, items_only=method == "items")
    return Covariances(known.latent_groups, _class_errors(fit, known), known, description)


def _of_draws(fit: Solution) -> Covariances:
    chains = fit.chains
    if fit.model.n_latent_groups > MOST_COLUMNS:
        raise UnavailableError(f"Past {MOST_COLUMNS:,} item probabilities, use posterior_summary.")
    matrix = np.cov(chains.draws.probabilities, rowvar=False)
    latent_groups = Covariance(matrix, np.empty((len(matrix), 0)))
    errors = chains.proportions.std(axis=0, ddof=1).astype(float)
    return Covariances(
        latent_groups, errors, None, f"posterior standard deviations of {len(chains.draws):,} draws"
    )


def _class_errors(fit: Solution, known: Information) -> Floats:
    """Zero for a class that is held at zero."""
    errors = np.zeros_like(fit.estimates.proportions)
    for group, (classes, columns, jacobian, _) in enumerate(known.supports):
        errors[group, classes] = known.structure[columns].errors(jacobian)
    errors[fit.group_sizes == 0] = np.nan
    return errors


def _bootstrap(fit: Solution, replicates: int, seed: int) -> Covariances:
    require_count("replicates", replicates, 3)
    model, n_clusters = fit.model, count_clusters(fit)
    if not fit.n or model.n_latent_groups > MOST_COLUMNS:
        raise UnavailableError(
            f"The bootstrap needs responses, and at most {MOST_COLUMNS:,} item probabilities."
        )
    null_space: Floats = np.empty((model.n_latent_groups, 0))
    unknown, known = np.zeros(1, bool), None
    # A refit stays where it starts along a ridge of the likelihood, so only the information can
    # show what is not identified.
    with suppress(UnavailableError):
        known = information(fit)
        null_space, unknown = known.latent_groups.null_space, np.isnan(_class_errors(fit, known))

    def estimates(responses: Responses) -> tuple[Floats, Floats]:
        values = solve_again(fit, None, responses).estimates
        return values.probabilities, values.structure_params

    draws = bootstrap.replicate(fit, bootstrap.resampled, estimates, replicates, seed)
    matrix = np.cov([probabilities for probabilities, _ in draws], rowvar=False)
    proportions = model.structure.proportions
    mean = sum(proportions(params) for _, params in draws) / len(draws)
    squares = sum((proportions(params) - mean) ** 2 for _, params in draws)
    errors = np.where(unknown, np.nan, np.sqrt(squares / (len(draws) - 1)))
    description = f"bootstrap of {'clusters' if n_clusters else 'rows'}, {len(draws):,} replicates"
    if len(draws) < replicates:
        description += f" ({replicates - len(draws)} more failed)"
    return Covariances(Covariance(matrix, null_space, n_clusters), errors, known, description)
