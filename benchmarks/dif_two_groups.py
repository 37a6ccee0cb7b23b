"""The level and power of DIF tests between two groups of 1,000, on simulated tests of 15 items.

python benchmarks/dif_two_groups.py [REPLICATIONS]
"""

import sys
import warnings

import numpy as np
from measuring import show

import cogdiag as cd

METHODS = ("wald", "auto")
IMPACT = {"base_rate": 0.35}
# Attributes, the true model, the second group's mastery, and the items that are 0.1 harder there.
CASES = (
    (5, "gdina", None, ()),
    (5, "dina", IMPACT, ()),
    (5, "gdina", IMPACT, (1, 8, 14)),
    (3, "gdina", IMPACT, (1, 8, 14)),
)


def rates(n_attributes, model, impact, biased, seed):
    """For each method: fair items with p < .05, whether any is flagged, and biased ones flagged."""
    q, dif = cd.random_q(15, n_attributes, seed=seed), {f"item{at}": -0.1 for at in biased}
    data = cd.simulate(q, 2000, model, groups=2, impact=impact, dif=dif, seed=seed)
    fit, fair = cd.fit(data.responses, q, groups="group", threads=1), ~q.index.isin(list(dif))
    tables = (cd.dif(fit, method=method).table for method in METHODS)
    return [
        [(t["p"][fair] < 0.05).mean(), t["flagged"][fair].any(), t["flagged"][~fair].mean()]
        for t in tables
    ]


def rows(case, count):
    n_attributes, model, _, biased = case
    runs = np.array([rates(*case, 1000 + seed) for seed in range(count)])
    means, errors = runs.mean(axis=0), runs.std(axis=0, ddof=1) / np.sqrt(count)
    names = ("fair items with p < .05", "any fair item flagged", "biased items flagged")
    for method, *found in zip(METHODS, means, errors, strict=True):
        row = {"K": n_attributes, "data": model, "biased items": len(biased), "method": method}
        yield row | {name: f"{m:.3f} ({se:.3f})" for name, m, se in zip(names, *found, strict=True)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    table = [row for case in CASES for row in rows(case, count)]
    show(f"DIF under G-DINA, {count} replications (standard errors)", table)
