"""The items' coefficients with their standard errors."""

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats
from cogdiag.errors import UnavailableError
from cogdiag.estimation.solution import Solution
from cogdiag.models import tables
from cogdiag.models.coefficients import Coefficients
from cogdiag.threads import one_blas_thread
from cogdiag.uncertainty.covariance import Covariance
from cogdiag.uncertainty.methods import Method, covariances_of
from cogdiag.uncertainty.reasons import NOT_IDENTIFIED, first_causes, reasons_for_no_error


@one_blas_thread()
def coefficients(fit: Solution, link: str | None, method: Method | None) -> pd.DataFrame:
    """The table of `Solution.coefficients`."""
    maps, probabilities = tables.coefficients_under(fit.model, link), fit.estimates.probabilities
    if fit.mixing:
        draws = np.hstack([each.at(fit.chains.draws.probabilities) for each in maps])
        table = tables.coefficients(maps, probabilities).assign(estimate=draws.mean(axis=0))
        return table if method is None else table.assign(se=draws.std(axis=0, ddof=1), reason="")
    if method is None:
        return tables.coefficients(maps, probabilities)
    try:
        latent_groups = covariances_of(fit, method).latent_groups
    except UnavailableError as error:
        return tables.coefficients(maps, probabilities, se=np.nan, reason=str(error))
    errors, reasons = _errors(fit, maps, latent_groups)
    return tables.coefficients(maps, probabilities, se=errors, reason=reasons)


def _errors(
    fit: Solution, maps: list[Coefficients], latent_groups: Covariance
) -> tuple[Floats, np.ndarray]:
    gradient = np.zeros((sum(len(each.names) for each in maps), fit.model.n_latent_groups))
    flags, end = reasons_for_no_error(fit, latent_groups), 0
    causes = {reason: np.zeros(len(gradient), bool) for reason in flags}
    present = [reason for reason, flagged in flags.items() if flagged.any()]
    for each in maps:
        rows = slice(end, end := end + len(each.names))
        gradient[rows, each.latent_groups] = each.jacobian(fit.estimates.probabilities)
        for reason in present:
            causes[reason][rows] = _rests_on(each, flags[reason][each.latent_groups])
    errors = latent_groups.errors(gradient)
    causes[NOT_IDENTIFIED] |= np.isnan(errors)
    return first_causes(errors, causes)


def _rests_on(block: Coefficients, flagged: Flags) -> Flags | bool:
    """Which coefficients are left open once the flagged latent groups are set aside."""
    if (count := np.count_nonzero(flagged)) in (0, len(flagged)):
        return bool(count)
    others = np.linalg.pinv(block.weights)[~flagged]
    return (np.linalg.pinv(others, rtol=1e-9) @ others).diagonal() < 1 - 1e-6
