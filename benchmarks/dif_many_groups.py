"""The level and power of DIF tests among many groups that differ in mastery, on simulated tests.

python benchmarks/dif_many_groups.py [REPLICATIONS [METHOD]]
"""

import sys
import warnings

import numpy as np
from measuring import show
from simulated import calibration, q_matrix

import cogdiag as cd

N_ITEMS, N_ATTRIBUTES = 30, 3
SHAPES = ((5, 100), (10, 300), (50, 80))  # groups, and respondents in each


def tested(n_groups, size, n_biased, seed, method):
    """In a fifth of the groups, a third of the wrong answers to biased items become right."""
    rng, n = np.random.default_rng([seed, n_groups]), n_groups * size
    q = q_matrix(N_ITEMS, N_ATTRIBUTES, rng)
    responses, profiles = calibration(q, "gdina", rng).simulate(n, seed)
    groups = (profiles.to_numpy().sum(axis=1) + rng.normal(0, 2, n)).argsort().argsort() // size
    biased = rng.permutation(N_ITEMS) < n_biased
    helped = (groups % 5 == 1)[:, None] & biased & (rng.random(responses.shape) < 1 / 3)
    options = {"starts": 1, "tolerance": 1e-4, "threads": 1}
    return cd.dif(responses.mask(helped, 1), q, groups, method=method, **options).table, biased


def rates(n_groups, size, n_biased, count, method):
    runs = [tested(n_groups, size, n_biased, seed, method) for seed in range(count)]
    found = [table["flagged"][biased].mean() for table, biased in runs]
    return {
        "groups": f"{n_groups} x {size}",
        "biased items": n_biased,
        "fair items with p < .05": np.mean([table["p"][~biased] < 0.05 for table, biased in runs]),
        "any fair item flagged": np.mean(
            [table["flagged"][~biased].any() for table, biased in runs]
        ),
        "biased items flagged": np.mean(found),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    count, method = (*sys.argv[1:], *("40", "score")[len(sys.argv) - 1 :])
    rows = [rates(*shape, n_biased, int(count), method) for shape in SHAPES for n_biased in (0, 6)]
    show(f"DIF by {method} tests, {count} replications", rows)
