"""The best Q-matrix of each size, beside no structure and one continuous ability."""

from math import log
from typing import NamedTuple

import pandas as pd

from cogdiag.diagnostics.baselines import LEAST_GAP, Verdict, baselines
from cogdiag.results.fit import Fit
from cogdiag.workflows.discovery.search import Search


class Sizes(NamedTuple):
    """The attributes of `Discovery` that have these names."""

    by_size: pd.DataFrame
    baselines: pd.DataFrame
    verdict: Verdict


def compare_sizes(search: Search, single: Fit) -> Sizes:
    """`single` is the fit of one attribute: tested on a learnt Q, noise would seem structured."""
    rows = {
        size: {
            "-2LL": -2 * each.loglik,
            "parameters": each.n_params,
            "BIC": 2 * (each.vector_charge - each.loglik) + log(single.n) * each.n_params,
            "criterion": -2 * each.score,
        }
        for size, each in sorted(search.best.items())
    }
    by_size = pd.DataFrame.from_dict(rows, "index").rename_axis("attributes")
    simple = baselines(single)
    table = simple.table.iloc[:2].drop(columns="AIC")
    table["criterion"] = table["-2LL"] + 2 * search.refiner.mean_price * table["parameters"]
    none, ability = table["criterion"] + 2 * search.leader.score
    verdict: Verdict = "undecided"
    if simple.verdict == "no structure" and none < LEAST_GAP:
        verdict = "no structure"
    elif abs(ability) >= LEAST_GAP:
        verdict = "diagnosis" if ability > 0 else "one ability"
    return Sizes(by_size, table, verdict)
