"""Standard errors and 95% intervals of item probabilities, coefficients and class proportions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats
from cogdiag.checks import takes
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.models import tables
from cogdiag.results.fit import Fit
from cogdiag.threads import one_blas_thread
from cogdiag.uncertainty.covariance import Covariance
from cogdiag.uncertainty.methods import REPLICATES, Covariances, Method, covariances_of
from cogdiag.uncertainty.prevalence_intervals import interval
from cogdiag.uncertainty.reasons import ON_BOUND, intervals, reasons_for_no_error

_MOST_CLASSES_SHOWN = 64


@dataclass(frozen=True, eq=False, repr=False)
class StandardErrors(Result):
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
    _covariances: Covariances = field(repr=False)

    @cached_property
    def items(self) -> pd.DataFrame:
        """Columns item, pattern, probability, se, lower, upper and reason.

        Where there is no valid standard error it is NaN, and the reason says why; otherwise the
        reason is empty.
        """
        return _item_table(self._fit, self._covariances.latent_groups)

    @cached_property
    def classes(self) -> pd.DataFrame:
        """The same for each profile's proportion; with groups, it has a column group."""
        return _class_table(self._fit, self._covariances, self.method)

    def _parts(self) -> Iterator[Part]:
        rank = "" if self.rank is None else f" (rank {self.rank} of {self.n_params})"
        yield f"Standard errors and 95% intervals: {self.description}{rank}"
        yield Exported("method", "description", "rank", "n_params")
        yield ShownTable(self.items, key="items")
        if self.method != "items":
            yield ShownTable(self.classes, key="classes", most_rows=_MOST_CLASSES_SHOWN)
        yield Notes(self.notes)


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
    covariances = covariances_of(fit, method, replicates, seed)
    known = covariances.information
    return StandardErrors(
        method,
        covariances.description,
        known.rank if known else None,
        known.n_params if known else None,
        _notes(fit, covariances, method),
        fit,
        covariances,
    )


def _item_table(fit: Fit, latent_groups: Covariance) -> pd.DataFrame:
    probabilities, causes = fit.estimates.probabilities, reasons_for_no_error(fit, latent_groups)
    columns = {"probability": probabilities}
    columns |= intervals(
        probabilities, latent_groups.errors(), latent_groups.critical_value, causes
    )
    columns |= {end: columns[end].clip(*fit.model.bounds) for end in ("lower", "upper")}
    if fit.mixing:
        columns |= _of_draws(fit.chains.draws.probabilities, columns["reason"])
    labels, at = tables.pattern_labels(fit.model)
    return pd.DataFrame(labels | {name: each[at] for name, each in columns.items()}, copy=False)


def _class_table(fit: Fit, covariances: Covariances, method: str) -> pd.DataFrame:
    model, order = fit.model, fit.model.classes.display_order
    shares = fit.estimates.proportions[:, order].ravel()
    inseparable = model.structure.confounded(model.equivalence_classes)
    errors = covariances.class_errors[:, order].ravel()
    causes = {
        "taken as known": np.full(len(shares), method == "items"),
        "no item tells it from another profile": np.tile(inseparable[order], model.n_groups),
        ON_BOUND: errors == 0,
    }
    columns: dict[str, Any] = {"group": np.repeat(model.groups, len(order))} if model.groups else {}
    columns["profile"] = np.tile(np.array(model.classes.labels, object)[order], model.n_groups)
    columns["proportion"] = shares
    columns |= intervals(shares, errors, covariances.latent_groups.critical_value, causes)
    if fit.mixing:
        draws = fit.chains.proportions[:, :, order].reshape(-1, len(shares))
        columns |= _of_draws(draws, columns["reason"])
    return pd.DataFrame(columns)


def _of_draws(draws: Floats, reasons: np.ndarray) -> dict[str, Floats]:
    """Columns lower and upper, from the quantiles of the posterior."""
    lower, upper = np.where(reasons == "", interval(draws), np.nan)
    return {"lower": lower, "upper": upper}


def _notes(fit: Fit, covariances: Covariances, method: str) -> tuple[str, ...]:
    known, n_clusters = covariances.information, covariances.latent_groups.n_clusters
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
