"""Figures from what a user's measure returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.errors import InputError
from cogdiag.workflows.study.functions import Function
from cogdiag.workflows.study.measures.values import Values, q_recovery, rejections
from cogdiag.workflows.study.outcome import Outcome


def measured(function: Function, outcome: Outcome) -> Values:
    """A number has no name of its own. Whatever is called p also gets a rejection rate."""
    returned = function(outcome.offer)
    if isinstance(returned, pd.DataFrame):
        return _of_q(returned, outcome)
    named = returned if isinstance(returned, Mapping | pd.Series) else {"": returned}
    values: Values = {}
    for key, value in named.items():
        values[name := str(key)] = numbers = _numbers(value)
        if name == "p" or name.endswith("_p"):
            values[f"{name[:-1]}rejected"] = rejections(numbers)["rejected"]
            values[f"{name[:-1]}untested"] = np.isnan(numbers)
    return values


def _numbers(value: Any) -> Any:
    try:
        if not isinstance(value, str):
            return np.asarray(value, float)
    except (TypeError, ValueError):
        pass
    raise InputError(
        "A measure returns numbers, a dict of them or a Q-matrix; "
        f"this one gave {type(value).__name__}."
    )


def _of_q(found: pd.DataFrame, outcome: Outcome) -> Values:
    true = outcome.true_model.q
    if (set(found.index), set(found.columns)) != (set(true.row_labels), set(true.attributes)):
        raise InputError("A table from a measure must be a Q-matrix, labelled as q is.")
    entries = found.loc[list(true.row_labels), list(true.attributes)].to_numpy(float)
    return q_recovery(entries, true.entries, outcome.estimator.model.q.entries)
