"""Standard errors and 95% intervals of item probabilities, coefficients and class proportions."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats
from cogdiag.data import Responses
from cogdiag.errors import InputError, UnavailableError
from cogdiag.estimation import bootstrap, tables
from cogdiag.estimation.covariance import Covariance
from cogdiag.estimation.information import (
    MOST_COLUMNS,
    Information,
    count_clusters,
    information,
    unequal_weights,
)
from cogdiag.estimation.result import Fit
from cogdiag.estimation.settings import require_count
from cogdiag.models.coefficients import Coefficients, coefficient_maps
from cogdiag.models.links import find_link

Method = Literal["full", "items", "bootstrap"]
FIXED, ON_BOUND, NOT_IDENTIFIED = "fixed", "on a bound", "not identified"
REPLICATES = 200
# Nothing that lies between 0 and 1 has a larger standard deviation.
_MOST_ERROR = 0.5
_MOST_CLASSES_SHOWN = 64


@dataclass(frozen=True, eq=False, repr=False)
class StandardErrors:
    """Estimates with standard errors and 95% intervals.

    Attributes
    ----------
    items : DataFrame
        Columns item, pattern, probability, se, lower, upper and reason. Where there is no valid
        standard error it is NaN, and the reason says why; otherwise the reason is empty.
    classes : DataFrame
        The same for each profile's proportion; with groups, it has a column group.
    method : {"full", "items", "bootstrap"}
    description : str
        The method in words.
    rank, n_params : int or None
        The rank and the order of the information matrix, which leaves out empty classes.
    notes : tuple of str
    """

    items: pd.DataFrame
    classes: pd.DataFrame
    method: str
    description: str
    rank: int | None
    n_params: int | None
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        rank = f" (rank {self.rank} of {self.n_params})" * (self.rank is not None)
        parts = [f"Standard errors and 95% intervals: {self.description}{rank}"]
        parts.append(as_text(self.items))
        if self.method != "items":
            parts.append(as_text(self.classes, _MOST_CLASSES_SHOWN))
        return "\n\n".join([*parts, *(f"Note: {note}" for note in self.notes)])


class _Spread(NamedTuple):
    """What one method says of a fit."""

    cells: Covariance
    class_errors: Floats  # groups x classes
    information: Information | None
    description: str


def standard_errors(
    fit: Fit, method: Method = "full", *, replicates: int = REPLICATES, seed: int = 0
) -> StandardErrors:
    """Standard errors and 95% intervals of the item probabilities and class proportions.

    With unequal weights or with clusters they are sandwich estimates. Under a prior they are
    approximate posterior standard deviations.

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
    spread = _spread(fit, method, replicates, seed)
    known = spread.information
    return StandardErrors(
        _item_table(fit, spread.cells),
        _class_table(fit, spread, method),
        method,
        spread.description,
        known.rank if known else None,
        known.n_params if known else None,
        _notes(fit, spread, method),
    )


def coefficients(fit: Fit, link: str | None, method: Method | None) -> pd.DataFrame:
    """The table of `Fit.coefficients`."""
    table = fit.calibration.coefficients(link)
    if method is None:
        return table
    try:
        cells = _spread(fit, method, REPLICATES, 0).cells
    except UnavailableError as error:
        return table.assign(se=np.nan, reason=str(error))
    chances, (lower, upper) = fit.calibration.probabilities, fit.model.bounds
    flags = {
        FIXED: lower == upper,
        ON_BOUND: fit.model.on_bound(chances),
        NOT_IDENTIFIED: ~(cells.errors() <= _MOST_ERROR),
    }
    maps = list(coefficient_maps(fit.model, None if link is None else find_link(link)))
    errors = np.concatenate([cells[each.cells].errors(each.jacobian(chances)) for each in maps])
    causes = {
        reason: np.concatenate([_rests_on(each, flagged[each.cells]) for each in maps])
        for reason, flagged in flags.items()
    }
    causes[NOT_IDENTIFIED] |= np.isnan(errors)
    reasons = np.select(list(causes.values()), list(causes), "")
    return table.assign(se=np.where(reasons == "", errors, np.nan), reason=reasons)


def intervals(
    estimates: Floats, errors: Floats, critical_value: float, causes: dict[str, Flags]
) -> dict[str, Any]:
    """Columns se, lower, upper and reason for proportions; the first cause that holds counts."""
    causes = causes | {NOT_IDENTIFIED: ~(errors <= _MOST_ERROR)}
    reasons = np.select(list(causes.values()), range(1, len(causes) + 1))
    errors = np.where(reasons == 0, errors, np.nan)
    return {
        "se": errors,
        "lower": (estimates - critical_value * errors).clip(min=0),
        "upper": (estimates + critical_value * errors).clip(max=1),
        "reason": np.array(["", *causes], object)[reasons],
    }


def as_text(table: pd.DataFrame, most_rows: int | None = None) -> str:
    """A table for a terminal, without its index and without a column of reasons that has none."""
    if "reason" in table and not table["reason"].ne("").any():
        table = table.drop(columns="reason")
    return table.to_string(
        index=False, float_format="{:.4f}".format, na_rep="-", max_rows=most_rows
    )


def describe(fit: Fit, *, items_only: bool = False) -> str:
    """In words, how the covariances of a fit are estimated."""
    text = "item information alone" if items_only else "full information"
    text += " (outer product of scores)" + " with the prior's curvature" * bool(fit.prior)
    if n_clusters := count_clusters(fit):
        return f"sandwich over {n_clusters:,} clusters, on the {text}"
    return "sandwich for the weights, on the " * unequal_weights(fit) + text


def _spread(fit: Fit, method: Method, replicates: int, seed: int) -> _Spread:
    if method not in ("full", "items", "bootstrap"):
        raise InputError(f"Unknown method {method!r}. Choose from full, items, bootstrap.")
    if method == "bootstrap":
        return _bootstrap(fit, replicates, seed)
    known = information(fit, items_only=method == "items")
    description = describe(fit, items_only=method == "items")
    return _Spread(known.cells, _class_errors(fit, known), known, description)


def _class_errors(fit: Fit, known: Information) -> Floats:
    """Zero for a class that is held at zero."""
    errors = np.zeros_like(fit.calibration.proportions)
    for group, (classes, columns, jacobian) in enumerate(known.supports):
        errors[group, classes] = known.structure[columns].errors(jacobian)
    errors[fit.group_sizes == 0] = np.nan
    return errors


def _bootstrap(fit: Fit, replicates: int, seed: int) -> _Spread:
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
        values = fit.refit(None, responses).calibration
        return values.probabilities, values.structure_params

    draws = bootstrap.replicate(fit, bootstrap.resampled, estimates, replicates, seed)
    matrix = np.cov([chances for chances, _ in draws], rowvar=False)
    proportions = model.structure.proportions
    mean = sum(proportions(params) for _, params in draws) / len(draws)
    squares = sum((proportions(params) - mean) ** 2 for _, params in draws)
    errors = np.where(unknown, np.nan, np.sqrt(squares / (len(draws) - 1)))
    description = f"bootstrap of {'clusters' if n_clusters else 'rows'}, {len(draws):,} replicates"
    description += f" ({replicates - len(draws)} more failed)" * (len(draws) < replicates)
    return _Spread(Covariance(matrix, drift, n_clusters), errors, known, description)


def _item_table(fit: Fit, cells: Covariance) -> pd.DataFrame:
    model, chances = fit.model, fit.calibration.probabilities
    lower, upper = model.bounds
    causes = {FIXED: lower == upper, ON_BOUND: model.on_bound(chances)}
    columns = {"probability": chances} | intervals(
        chances, cells.errors(), cells.critical_value, causes
    )
    columns |= {end: columns[end].clip(lower, upper) for end in ("lower", "upper")}
    table = tables.cell_index(model)
    at = table["cell"].to_numpy()
    labels = {name: table[name].array for name in ("item", "pattern")}
    return pd.DataFrame(labels | {name: each[at] for name, each in columns.items()}, copy=False)


def _class_table(fit: Fit, spread: _Spread, method: str) -> pd.DataFrame:
    model, order = fit.model, fit.model.classes.display_order
    shares = fit.calibration.proportions[:, order].ravel()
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
    return pd.DataFrame(columns | intervals(shares, errors, spread.cells.critical_value, causes))


def _rests_on(block: Coefficients, flagged: Flags) -> Flags:
    """Which coefficients the other cells leave open, once the flagged ones are set aside."""
    if not flagged.any() or flagged.all():
        return np.full(len(block.names), flagged.any())
    others = np.linalg.pinv(block.weights)[~flagged]
    return (np.linalg.pinv(others, rtol=1e-9) @ others).diagonal() < 1 - 1e-6


def _notes(fit: Fit, spread: _Spread, method: str) -> tuple[str, ...]:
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
