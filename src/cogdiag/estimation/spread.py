"""How far a fit's estimates would vary over samples, by each of three methods."""

from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.checks import require_choice, require_count
from cogdiag.data import Responses
from cogdiag.errors import UnavailableError
from cogdiag.estimation import bootstrap
from cogdiag.estimation.covariance import Covariance
from cogdiag.estimation.information import MOST_COLUMNS, Information, information
from cogdiag.estimation.result import Fit
from cogdiag.estimation.sampling_design import count_clusters, unequal_weights

Method = Literal["full", "items", "bootstrap"]
REPLICATES = 200


class Spread(NamedTuple):
    """What one method says of a fit."""

    cells: Covariance
    class_errors: Floats  # groups x classes
    information: Information | None
    description: str


def describe(fit: Fit, *, items_only: bool = False) -> str:
    """In words, how the covariances of a fit are estimated."""
    text = "item information alone" if items_only else "full information"
    text += " (outer product of scores)" + " with the prior's curvature" * bool(fit.prior)
    if n_clusters := count_clusters(fit):
        return f"sandwich over {n_clusters:,} clusters, on the {text}"
    return "sandwich for the weights, on the " * unequal_weights(fit) + text


def spread_of(fit: Fit, method: Method, replicates: int = REPLICATES, seed: int = 0) -> Spread:
    """The covariance of the item probabilities, and the errors of the class proportions."""
    require_choice("method", method, ("full", "items", "bootstrap"))
    if fit.mixing:
        return _of_draws(fit)
    if method == "bootstrap":
        return _bootstrap(fit, replicates, seed)
    known = information(fit, items_only=method == "items")
    description = describe(fit, items_only=method == "items")
    return Spread(known.cells, _class_errors(fit, known), known, description)


def _of_draws(fit: Fit) -> Spread:
    chains = fit.chains
    if fit.model.n_cells > MOST_COLUMNS:
        raise UnavailableError(f"Past {MOST_COLUMNS:,} item probabilities, use posterior_summary.")
    matrix = np.cov(chains.draws.probabilities, rowvar=False)
    cells = Covariance(matrix, np.empty((len(matrix), 0)))
    errors = chains.proportions.std(axis=0, ddof=1).astype(float)
    return Spread(
        cells, errors, None, f"posterior standard deviations of {len(chains.draws):,} draws"
    )


def _class_errors(fit: Fit, known: Information) -> Floats:
    """Zero for a class that is held at zero."""
    errors = np.zeros_like(fit.estimates.proportions)
    for group, (classes, columns, jacobian) in enumerate(known.supports):
        errors[group, classes] = known.structure[columns].errors(jacobian)
    errors[fit.group_sizes == 0] = np.nan
    return errors


def _bootstrap(fit: Fit, replicates: int, seed: int) -> Spread:
    require_count("replicates", replicates, 3)
    model, n_clusters = fit.model, count_clusters(fit)
    if not fit.n or model.n_cells > MOST_COLUMNS:
        raise UnavailableError(
            f"The bootstrap needs responses, and at most {MOST_COLUMNS:,} item probabilities."
        )
    drift: Floats = np.empty((model.n_cells, 0))
    unknown, known = np.zeros(1, bool), None
    # A refit stays where it starts along a ridge of the likelihood, so only the information can
    # show what is not identified.
    with suppress(UnavailableError):
        known = information(fit)
        drift, unknown = known.cells.drift, np.isnan(_class_errors(fit, known))

    def estimates(responses: Responses) -> tuple[Floats, Floats]:
        values = fit.refit(None, responses).estimates
        return values.probabilities, values.structure_params

    draws = bootstrap.replicate(fit, bootstrap.resampled, estimates, replicates, seed)
    matrix = np.cov([chances for chances, _ in draws], rowvar=False)
    proportions = model.structure.proportions
    mean = sum(proportions(params) for _, params in draws) / len(draws)
    squares = sum((proportions(params) - mean) ** 2 for _, params in draws)
    errors = np.where(unknown, np.nan, np.sqrt(squares / (len(draws) - 1)))
    description = f"bootstrap of {'clusters' if n_clusters else 'rows'}, {len(draws):,} replicates"
    description += f" ({replicates - len(draws)} more failed)" * (len(draws) < replicates)
    return Spread(Covariance(matrix, drift, n_clusters), errors, known, description)
