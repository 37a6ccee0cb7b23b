"""From a condition's replications to its row of the summary."""

import json
from math import nan

import numpy as np
import pyarrow as pa

from cogdiag.arrays import Floats
from cogdiag.workflows.simulation.items import LOGIT_KINDS
from cogdiag.workflows.study.replication import SCHEMA

PROBABILITY_KINDS = ("guess", "slip", "between")
ACCURACIES = ("profile_accuracy", "attribute_accuracy", "profile_ceiling", "attribute_ceiling")
_COUNTS = ("replications", "failed", "not_converged", "fits_at_bound", "estimates_at_bound")
_POOLED = ("probability_rmse", "proportion_rmse")
GENERAL = (*_COUNTS, *(name + end for name in ACCURACIES + _POOLED for end in ("", "_se")))
COLUMNS = (
    *GENERAL,
    *(
        f"{kind}_{statistic}"
        for kind in LOGIT_KINDS + PROBABILITY_KINDS
        for statistic in ("bias", "bias_se", "rmse", "rmse_se", "robust")
    ),
)
_MEDIAN_TO_SD = 1.482602


def is_reserved(name: str) -> bool:
    """Whether the results or the summary have a column of this name."""
    return name in COLUMNS or name in SCHEMA.names


def summarise(table: pa.Table) -> dict[str, float]:
    """Means over the replications that gave a result, with Monte Carlo standard errors."""

    def known(name: str) -> Floats:
        return table[name].drop_null().to_numpy().astype(float)

    row = {"replications": len(table), "failed": 1 - table["failure"].null_count / len(table)}
    for name in ACCURACIES:
        if len(values := known(name)):
            row |= {name: values.mean(), f"{name}_se": _standard_error(values)}
    if not len(converged := known("converged")):
        return row
    row["not_converged"] = 1 - converged.mean()
    row["fits_at_bound"] = np.mean(known("at_bound") > 0)
    row["estimates_at_bound"] = known("at_bound").mean()
    for name in _POOLED:
        row[name], row[f"{name}_se"] = _rmse(known(name)[:, None])
    kinds = np.array(json.loads(table.schema.metadata[b"kinds"]))
    errors = table["errors"].combine_chunks().flatten().to_numpy().astype(float)
    for kind in np.unique(kinds):
        statistics = recovery(errors.reshape(-1, len(kinds))[:, kinds == kind])
        row |= {f"{kind}_{name}": value for name, value in statistics.items()}
    return row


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
