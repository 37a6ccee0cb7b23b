"""The items' coefficients with their standard errors."""

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats
from cogdiag.errors import UnavailableError
from cogdiag.estimation import tables
from cogdiag.estimation.covariance import Covariance
from cogdiag.estimation.result import Fit
from cogdiag.estimation.spread import Method, spread_of
from cogdiag.estimation.standard_errors import NOT_IDENTIFIED, cell_causes, first_causes
from cogdiag.models.coefficients import Coefficients
from cogdiag.threads import one_blas_thread


@one_blas_thread()
def coefficients(fit: Fit, link: str | None, method: Method | None) -> pd.DataFrame:
    """The table of `Fit.coefficients`."""
    maps, chances = tables.coefficients_under(fit.model, link), fit.estimates.probabilities
    if fit.mixing:
        draws = np.hstack([each.at(fit.chains.draws.probabilities) for each in maps])
        table = tables.coefficients(maps, chances).assign(estimate=draws.mean(axis=0))
        return table if method is None else table.assign(se=draws.std(axis=0, ddof=1), reason="")
    if method is None:
        return tables.coefficients(maps, chances)
    try:
        cells = spread_of(fit, method).cells
    except UnavailableError as error:
        return tables.coefficients(maps, chances, se=np.nan, reason=str(error))
    errors, reasons = _errors(fit, maps, cells)
    return tables.coefficients(maps, chances, se=errors, reason=reasons)


def _errors(fit: Fit, maps: list[Coefficients], cells: Covariance) -> tuple[Floats, np.ndarray]:
    gradient = np.zeros((sum(len(each.names) for each in maps), fit.model.n_cells))
    flags, end = cell_causes(fit, cells), 0
    causes = {reason: np.zeros(len(gradient), bool) for reason in flags}
    present = [reason for reason, flagged in flags.items() if flagged.any()]
    for each in maps:
        rows = slice(end, end := end + len(each.names))
        gradient[rows, each.cells] = each.jacobian(fit.estimates.probabilities)
        for reason in present:
            causes[reason][rows] = _rests_on(each, flags[reason][each.cells])
    errors = cells.errors(gradient)
    causes[NOT_IDENTIFIED] |= np.isnan(errors)
    return first_causes(errors, causes)


def _rests_on(block: Coefficients, flagged: Flags) -> Flags | bool:
    """Which coefficients the other cells leave open, once the flagged ones are set aside."""
    if (count := np.count_nonzero(flagged)) in (0, len(flagged)):
        return bool(count)
    others = np.linalg.pinv(block.weights)[~flagged]
    return (np.linalg.pinv(others, rtol=1e-9) @ others).diagonal() < 1 - 1e-6
