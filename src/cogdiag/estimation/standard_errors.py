"""Standard errors and 95% intervals of item probabilities, coefficients and class proportions."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats
from cogdiag.checks import takes
from cogdiag.estimation import tables
from cogdiag.estimation.covariance import Covariance
from cogdiag.estimation.prevalence import interval
from cogdiag.estimation.result import Fit
from cogdiag.estimation.spread import REPLICATES, Method, Spread, spread_of
from cogdiag.threads import one_blas_thread

FIXED, ON_BOUND, NOT_IDENTIFIED = "fixed", "on a bound", "not identified"
# Nothing that lies between 0 and 1 has a larger standard deviation.
_MOST_ERROR = 0.5
_MOST_CLASSES_SHOWN = 64


@dataclass(frozen=True, eq=False, repr=False)
class StandardErrors:
    """Estimates with standard errors and 95% intervals.

    Attributes
    ----------
    method : {"full", "items", "bootstrap"}
    description : str
        The method in words.
    rank, n_params : int or None
        The rank and the order of the information matrix, which leaves out empty classes.
    notes : tuple of str
    """

    method: str
    description: str
    rank: int | None
    n_params: int | None
    notes: tuple[str, ...]
    _fit: Fit = field(repr=False)
    _spread: Spread = field(repr=False)

    @cached_property
    def items(self) -> pd.DataFrame:
        """Columns item, pattern, probability, se, lower, upper and reason.

        Where there is no valid standard error it is NaN, and the reason says why; otherwise the
        reason is empty.
        """
        return _item_table(self._fit, self._spread.cells)

    @cached_property
    def classes(self) -> pd.DataFrame:
        """The same for each profile's proportion; with groups, it has a column group."""
        return _class_table(self._fit, self._spread, self.method)

    def __repr__(self) -> str:
        rank = f" (rank {self.rank} of {self.n_params})" * (self.rank is not None)
        parts = [f"Standard errors and 95% intervals: {self.description}{rank}"]
        parts.append(tables.as_text(self.items))
        if self.method != "items":
            parts.append(tables.as_text(self.classes, _MOST_CLASSES_SHOWN))
        return "\n\n".join([*parts, *(f"Note: {note}" for note in self.notes)])


@takes(Fit)
@one_blas_thread()
def standard_errors(
    fit: Fit, method: Method = "full", *, replicates: int = REPLICATES, seed: int = 0
) -> StandardErrors:
    """Standard errors and 95% intervals of the item probabilities and class proportions.

    With unequal weights or with clusters they are sandwich estimates. Under a prior they are
    approximate posterior standard deviations, and with the estimator "bayes" those of the draws,
    whatever the method.

    Parameters
    ----------
    fit : Fit
    method : {"full", "items", "bootstrap"}
        "full" inverts the information on item and class parameters together. "items" takes the
        class proportions as known, which gives smaller errors (type 2 of GDINA for R).
        "bootstrap" refits the model to resampled rows, or clusters.
    replicates, seed : int
        For the bootstrap.

    Returns
    -------
    StandardErrors

    Raises
    ------
    UnavailableError
        If the model is too large for the method.
    """
    spread = spread_of(fit, method, replicates, seed)
    known = spread.information
    return StandardErrors(
        method,
        spread.description,
        known.rank if known else None,
        known.n_params if known else None,
        _notes(fit, spread, method),
        fit,
        spread,
    )


def intervals(
    estimates: Floats, errors: Floats, critical_value: float, causes: dict[str, Flags]
) -> dict[str, Any]:
    """Columns se, lower, upper and reason for proportions; the first cause that holds counts."""
    errors, reasons = first_causes(errors, causes | _too_large(errors))
    return {
        "se": errors,
        "lower": np.maximum(estimates - critical_value * errors, 0),
        "upper": np.minimum(estimates + critical_value * errors, 1),
        "reason": reasons,
    }


def first_causes(errors: Floats, causes: dict[str, Flags]) -> tuple[Floats, np.ndarray]:
    """The errors, with NaN where a cause holds, and the name of the first that does."""
    first = np.argmax([*causes.values(), np.ones(len(errors), bool)], axis=0)
    return np.where(first < len(causes), np.nan, errors), np.array([*causes, ""], object)[first]


def cell_causes(fit: Fit, cells: Covariance) -> dict[str, Flags]:
    """The reasons for a probability to have no standard error, and the cells that they hold for."""
    (lower, upper), on_bound = fit.model.bounds, fit.model.on_bound(fit.estimates.probabilities)
    return {FIXED: lower == upper, ON_BOUND: on_bound} | _too_large(cells.errors())


def _too_large(errors: Floats) -> dict[str, Flags]:
    return {NOT_IDENTIFIED: ~(errors <= _MOST_ERROR)}


def _item_table(fit: Fit, cells: Covariance) -> pd.DataFrame:
    chances, causes = fit.estimates.probabilities, cell_causes(fit, cells)
    columns = {"probability": chances}
    columns |= intervals(chances, cells.errors(), cells.critical_value, causes)
    columns |= {end: columns[end].clip(*fit.model.bounds) for end in ("lower", "upper")}
    if fit.mixing:
        columns |= _of_draws(fit.chains.draws.probabilities, columns["reason"])
    labels, at = tables.cell_labels(fit.model)
    return pd.DataFrame(labels | {name: each[at] for name, each in columns.items()}, copy=False)


def _class_table(fit: Fit, spread: Spread, method: str) -> pd.DataFrame:
    model, order = fit.model, fit.model.classes.display_order
    shares = fit.estimates.proportions[:, order].ravel()
    sets = model.class_sets[0]
    inseparable = (np.bincount(sets)[sets] > 1) & model.saturated_structure
    errors = spread.class_errors[:, order].ravel()
    causes = {
        "taken as known": np.full(len(shares), method == "items"),
        "no item tells it from another profile": np.tile(inseparable[order], model.n_groups),
        ON_BOUND: errors == 0,
    }
    columns: dict[str, Any] = {"group": np.repeat(model.groups, len(order))} if model.groups else {}
    columns["profile"] = np.tile(np.array(model.classes.labels, object)[order], model.n_groups)
    columns["proportion"] = shares
    columns |= intervals(shares, errors, spread.cells.critical_value, causes)
    if fit.mixing:
        draws = fit.chains.proportions[:, :, order].reshape(-1, len(shares))
        columns |= _of_draws(draws, columns["reason"])
    return pd.DataFrame(columns)


def _of_draws(draws: Floats, reasons: np.ndarray) -> dict[str, Floats]:
    """Columns lower and upper, from the quantiles of the posterior."""
    lower, upper = np.where(reasons == "", interval(draws), np.nan)
    return {"lower": lower, "upper": upper}


def _notes(fit: Fit, spread: Spread, method: str) -> tuple[str, ...]:
    known, n_clusters = spread.information, spread.cells.n_clusters
    notes = []
    if fit.convergence is None:
        notes.append(
            "Nothing was estimated: these are the errors that estimates with these values would "
            "have from these responses."
        )
    if not fit.converged:
        notes.append("The fit did not converge, so these errors are rough.")
    if fit.prior and method != "bootstrap":
        notes.append("Under a prior these describe the posterior, not repeated samples.")
    if known and known.rank < known.n_params:
        notes.append("The information is singular: the responses leave some parameters open.")
    if n_clusters and n_clusters < 30:
        notes.append("With fewer than 30 clusters, errors tend to be too small.")
    return tuple(notes)
