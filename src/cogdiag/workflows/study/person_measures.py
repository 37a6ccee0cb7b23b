"""What a replication with occasions or covariates measures: growth, slopes and learning."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cogdiag.results.fit import Fit
from cogdiag.workflows.simulation.effects import DIFFERENCE, GROWTH, by_arm, estimated
from cogdiag.workflows.simulation.estimators import Estimator
from cogdiag.workflows.simulation.population import Draw

LEARNING = ("learning_accuracy", "learning_claimed")
# Each is a list with an entry for every kind of effect and attribute; NaN where the fit gives none.
EFFECT_LISTS = tuple(f"effect_{each}" for each in ("true", "estimate", "lower", "upper", "p"))
PERSON_FIELDS = {
    **dict.fromkeys(LEARNING, pa.float64()),
    **dict.fromkeys(EFFECT_LISTS, pa.list_(pa.float64())),
}


def effect_kinds(draw: Draw) -> list[str]:
    """The kind of each entry of the lists."""
    assert draw.effects is not None
    return list(draw.effects.columns.repeat(len(draw.effects)))


def measured(draw: Draw, fit: Fit, estimator: Estimator | None) -> dict[str, Any]:
    """The values of `PERSON_FIELDS`, if the fit has the data's occasions and covariates.

    A difference in growth takes a second fit, by arm, and so a built-in estimator.
    """
    assert draw.effects is not None
    true, model = draw.truth.model, fit.model
    if (model.occasions, model.structure.covariates) != (true.occasions, true.structure.covariates):
        return {}

    def of_kind(kind: str) -> pd.DataFrame:
        if kind != DIFFERENCE:
            return estimated(fit, kind)
        if estimator is None:
            return estimated(fit, GROWTH) * np.nan
        return estimated(estimator.fit(by_arm(draw.responses)), kind)

    found = pd.concat(map(of_kind, draw.effects.columns))
    found["true"] = draw.effects.to_numpy().ravel(order="F")
    row = {name: found[name.removeprefix("effect_")].to_numpy(float) for name in EFFECT_LISTS}
    return row | (_learning(draw, fit) if draw.responses.occasions else {})


def _learning(draw: Draw, fit: Fit) -> dict[str, Any]:
    """How often "learnt" or "not learnt" is right, and how often the fit claims that it is."""
    told = fit.learning.to_numpy()
    has = draw.truth.model.classes.reaching(draw.profiles)
    by_person = has.reshape(len(has) - len(told), -1, has.shape[1])  # one interval fewer than rows
    learnt, shown = (np.diff(by_person, axis=1) > 0).reshape(told.shape), ~np.isnan(told)
    if not shown.any():
        return {}
    return {
        "learning_accuracy": np.mean((told[shown] > 0.5) == learnt[shown]),
        "learning_claimed": np.maximum(told, 1 - told)[shown].mean(),
    }
