"""The effects of covariates, in plain sentences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cogdiag.interface import option
from cogdiag.results.fit import Fit
from cogdiag.uncertainty.reasons import NOT_IDENTIFIED
from cogdiag.workflows.analysis.rules import LEVEL
from cogdiag.workflows.analysis.wording import joined


def slopes(regression: pd.DataFrame) -> pd.DataFrame:
    """The rows of `Fit.regression` that are no intercepts."""
    return regression[~regression["term"].str.fullmatch(r"(?s)intercept( \[.*\])?")]


def outcome_names(regression: pd.DataFrame) -> dict[str, str]:
    """What each outcome of the table stands for."""
    repeated = (regression["outcome"] == "gain").any()
    return {
        "mastery": "mastery at the first occasion" if repeated else "mastery",
        "gain": "gaining an attribute",
        "loss": "losing an attribute",
    }


def findings(regression: pd.DataFrame) -> Iterator[str]:
    """The effects that are significant, and what could not be tested."""
    table, names = slopes(regression), outcome_names(regression)
    terms, tested = joined(table["term"].unique()), table["p"].count()
    sure = table[table["adjusted_p"] <= LEVEL].sort_values("adjusted_p", kind="stable")
    if tested:
        yield (
            f"Covariates ({terms}): {len(sure) or 'none'} of {tested} tested effects "
            f"{'are' if len(sure) > 1 else 'is'} significant after Holm's adjustment."
        )
    for outcome, name in names.items():
        if len(rows := sure[sure["outcome"] == outcome]):
            ratios = joined(map(_ratio, rows.to_dict("records")))
            yield f"Odds ratios for {name} (95% interval): {ratios}."
    if len(sure):
        yield "These are associations, which need not be causes."
    for reason, rows in table[table["p"].isna()].groupby("reason"):
        yield f"There is no test for {len(rows)} of the {len(table)} effects of {terms} ({reason})."


def _ratio(row: dict) -> str:
    """With enough decimals to tell the interval from 1, however small the covariate's unit."""
    ends = row["odds_ratio_lower"], row["odds_ratio_upper"]
    nearest = min(*(abs(end - 1) for end in ends), ends[0])
    decimals = int(np.clip(np.ceil(-np.log10(max(nearest, 1e-9))), 2, 9))
    ratio, lower, upper = (f"{value:,.{decimals}f}" for value in (row["odds_ratio"], *ends))
    return f"{row['term']} on {row['attribute']} {ratio} ({lower} to {upper})"


def advice(regression: pd.DataFrame, fit: Fit) -> Iterator[str]:
    """What to do about effects that have no interval."""
    if not fit.mixing and (slopes(regression)["reason"] == NOT_IDENTIFIED).any():
        yield (
            "The likelihood gives no interval for some effects of the covariates, so do not rely "
            f"on their estimates. In a small sample, try {option('estimator', 'bayes')}."
        )
