"""From a condition's replications to its row of the summary."""

import json
from math import nan

import numpy as np
import pyarrow as pa

from cogdiag.arrays import Floats, Ints
from cogdiag.workflows.simulation.effects import EFFECT_KINDS, LEVEL
from cogdiag.workflows.simulation.items import LOGIT_KINDS
from cogdiag.workflows.study.person_measures import EFFECT_LISTS, LEARNING
from cogdiag.workflows.study.replication import EVERY_FIELD

PROBABILITY_KINDS = ("guess", "slip", "between")
ACCURACIES = ("profile_accuracy", "attribute_accuracy", "profile_ceiling", "attribute_ceiling")
_COUNTS = ("replications", "failed", "not_converged", "fits_at_bound", "estimates_at_bound")
_POOLED = ("probability_rmse", "proportion_rmse")
GENERAL = (*_COUNTS, *(name + end for name in ACCURACIES + _POOLED for end in ("", "_se")))
EFFECT_STATISTICS = ("true", "bias", "rmse", "coverage", "power", "false_positives", "untested")
COLUMNS = (
    *GENERAL,
    *(
        f"{kind}_{statistic}"
        for kind in LOGIT_KINDS + PROBABILITY_KINDS
        for statistic in ("bias", "bias_se", "rmse", "rmse_se", "robust")
    ),
    *(name + end for name in LEARNING for end in ("", "_se")),
    *(
        f"{kind}_{statistic}{end}"
        for kind in EFFECT_KINDS
        for statistic in EFFECT_STATISTICS
        for end in ("", "_se")
    ),
)
_MEDIAN_TO_SD = 1.482602


def is_reserved(name: str) -> bool:
    """Whether the results or the summary have a column of this name."""
    return name in COLUMNS or name in EVERY_FIELD.names


def summarise(table: pa.Table) -> dict[str, float]:
    """Means over the replications that gave a result, with Monte Carlo standard errors."""

    def known(name: str) -> Floats:
        return table[name].drop_null().to_numpy().astype(float)

    row = {"replications": len(table), "failed": 1 - table["failure"].null_count / len(table)}
    for name in ACCURACIES + LEARNING:
        if name in table.column_names and len(values := known(name)):
            row |= {name: values.mean(), f"{name}_se": _standard_error(values)}
    if not len(converged := known("converged")):
        return row
    row["not_converged"] = 1 - converged.mean()
    row["fits_at_bound"] = np.mean(known("at_bound") > 0)
    row["estimates_at_bound"] = known("at_bound").mean()
    for name in _POOLED:
        if len(values := known(name)):
            row[name], row[f"{name}_se"] = _rmse(values[:, None])
    if "probability_rmse" not in row:  # a user's fits, of other classes than the true ones
        return row
    kinds = np.array(json.loads(table.schema.metadata[b"kinds"]))
    errors = table["errors"].combine_chunks().flatten().to_numpy().astype(float)
    for kind in np.unique(kinds):
        statistics = recovery(errors.reshape(-1, len(kinds))[:, kinds == kind])
        row |= {f"{kind}_{name}": value for name, value in statistics.items()}
    return row | (_effects(table) if b"effects" in table.schema.metadata else {})


def _effects(table: pa.Table) -> dict[str, float]:
    kinds, row = np.array(json.loads(table.schema.metadata[b"effects"])), dict[str, float]()
    if table["effect_true"].null_count == len(table):
        return row
    lists = [table[name].combine_chunks().flatten().to_numpy() for name in EFFECT_LISTS]
    for kind in np.unique(kinds):
        own = (each.reshape(-1, len(kinds))[:, kinds == kind] for each in lists)
        row |= {f"{kind}_{name}": value for name, value in inference(*own).items()}
    return row


def inference(
    true: Floats, estimate: Floats, lower: Floats, upper: Floats, p: Floats
) -> dict[str, float]:
    """From replications x attributes, pooled. An effect without a test is not detected."""
    errors, tested, rejected = true - estimate, ~np.isnan(p), p < LEVEL
    values_and_counted = {
        "bias": (errors, ~np.isnan(errors)),
        "rmse": (errors**2, ~np.isnan(errors)),
        "coverage": ((lower <= true) & (true <= upper), tested),
        "power": (rejected, true != 0),
        "false_positives": (rejected, true == 0),
    }
    row = {"true": float(true.mean()), "untested": 1 - float(tested.mean())}
    for name, (values, counted) in values_and_counted.items():
        if counted.any():
            totals, counts = np.where(counted, values, 0).sum(axis=1), counted.sum(axis=1)
            row[name], row[f"{name}_se"] = pooled_mean(totals, counts)
    if row.get("rmse"):
        row["rmse"] **= 0.5
        row["rmse_se"] /= 2 * row["rmse"]
    return row


def pooled_mean(totals: Floats, counts: Ints) -> tuple[float, float]:
    """The mean of all replications' values, and its standard error; only they are independent."""
    with np.errstate(invalid="ignore"):  # a user's figure may be infinite
        mean = float(totals.sum() / counts.sum())
        return mean, _standard_error((totals - mean * counts) / counts.mean())


def recovery(errors: Floats) -> dict[str, float]:
    """From replications x parameters: each statistic per parameter, and then their mean."""
    rmse, rmse_se = _rmse(errors)
    return {
        "bias": float(errors.mean()),
        "bias_se": _standard_error(errors.mean(axis=1)),
        "rmse": rmse,
        "rmse_se": rmse_se,
        "robust": _MEDIAN_TO_SD * float(np.median(np.abs(errors), axis=0).mean()),
    }


def _rmse(errors: Floats) -> tuple[float, float]:
    """The mean of the parameters' RMSEs, and its standard error by the delta method."""
    each = np.sqrt(np.mean(errors**2, axis=0))
    influence = np.mean(errors**2 / (2 * each.clip(min=1e-300)), axis=1)
    return float(each.mean()), _standard_error(influence)


def _standard_error(values: Floats) -> float:
    return float(values.std(ddof=1) / len(values) ** 0.5) if len(values) > 1 else nan
