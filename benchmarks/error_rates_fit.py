"""Error rates of the fit statistics and of Q-matrix validation, on simulated data.

Run ``python benchmarks/error_rates_fit.py --reps 1000``; it prints a Markdown table.
The data have 3 attributes and 15 items, and guess and slip are 0.15 unless a row says otherwise.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

import cogdiag as cd

Q = np.array(
    [[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 3
    + [[1, 1, 0], [1, 0, 1], [0, 1, 1], [1, 1, 0], [0, 1, 1], [1, 1, 1]]
)
N = 1000
LEVEL = 0.05
fit_dina = partial(cd.fit, q=Q, model="dina", starts=1)


def respond(profiles, rng, noise=0.15):
    able = (profiles[:, None] >= Q).all(axis=2)
    return (able ^ (rng.random(able.shape) < noise)).astype(float)


def draw(rng, n=N, rate=0.5, noise=0.15):
    profiles = rng.random((n, 3)) < rate
    return respond(profiles, rng, noise), profiles


def complete(rng, model="dina"):
    return fit_dina(draw(rng)[0], model=model)


def missing_at_random(rng):
    scores, _ = draw(rng)
    return fit_dina(np.where(rng.random(scores.shape) < 0.2, np.nan, scores))


def booklets(rng):
    scores, _ = draw(rng)
    left_out = np.arange(N)[:, None] % 3 == np.arange(len(Q)) // 5
    return fit_dina(np.where(left_out, np.nan, scores))


def weighted(rng):
    """Low scorers are sampled at a third of the rate, and their weights make up for it."""
    scores, _ = draw(rng, 3 * N)
    rates = np.where(scores.sum(axis=1) < 6, 1 / 3, 1)
    kept = np.flatnonzero(rng.random(len(scores)) < rates)[:N]
    return fit_dina(scores[kept], weights=1 / rates[kept])


def clustered(rng):
    """50 schools, in each of which every item is a little easier or harder than elsewhere."""
    schools = np.arange(N) % 50
    _, profiles = draw(rng, rate=rng.beta(3, 3, (50, 3))[schools])
    able = (profiles[:, None] >= Q).all(axis=2)
    chances = 0.15 + 0.7 * able + rng.uniform(-0.15, 0.15, (50, len(Q)))[schools]
    return fit_dina((rng.random(chances.shape) < chances).astype(int), clusters=schools)


def grouped(rng):
    groups = np.arange(N) % 2
    return fit_dina(draw(rng, rate=0.35 + 0.3 * groups[:, None])[0], groups=groups)


def graded(rng):
    """The last three items have a second step."""
    scores, profiles = draw(rng)
    scores[:, -3:] *= 1 + respond(profiles, rng)[:, -3:]
    return fit_dina(scores, graded={"item13": 2, "item14": 2, "item15": 2})


def m2_rejects(make, rng):
    return cd.absolute_fit(make(rng)).p < LEVEL


def residuals_reject(make, rng):
    return cd.residuals(make(rng)).summary.significant["correlation"] > 0


def person_fit_rejects(make, rng):
    return cd.person_fit(make(rng), seed=int(rng.integers(2**31))).share_flagged


def validate_with_wrong_entry(method, rng):
    """Whether the planted entry is put right, and the share of the other rows that change."""
    row, column = divmod(rng.choice(np.flatnonzero(Q.sum(axis=1)[:, None] > Q)), 3)
    wrong = Q.copy()
    wrong[row, column] ^= 1
    fit = fit_dina(draw(rng)[0], q=wrong, model="gdina")
    right = (cd.validate_q(fit, method).suggested.to_numpy() == Q).all(axis=1)
    return right[row], 1 - np.delete(right, row).mean()


DESIGNS = {
    "complete data": complete,
    "20% missing at random": missing_at_random,
    "three booklets": booklets,
    "informative weights": weighted,
    "50 clusters": clustered,
    "two groups": grouped,
    "graded items": graded,
}
CHECKS: dict[tuple[str, ...], Callable] = {
    **{(f"M2 rejects: {name}",): partial(m2_rejects, make) for name, make in DESIGNS.items()},
    ("M2 rejects: G-DINA",): partial(m2_rejects, partial(complete, model="gdina")),
    **{
        (f"Any residual correlation is flagged: {name}",): partial(residuals_reject, DESIGNS[name])
        for name in ("complete data", "informative weights", "50 clusters")
    },
    **{
        (f"Person fit flags: {name}",): partial(person_fit_rejects, DESIGNS[name])
        for name in ("complete data", "20% missing at random", "three booklets", "graded items")
    },
    **{
        (f"A wrong Q entry is put right: {method}", f"A right Q row is changed: {method}"): partial(
            validate_with_wrong_entry, method
        )
        for method in ("pvaf", "iterative", "wald")
    },
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reps", type=int, default=1000, help="replications of each row")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", cd.CogdiagWarning)
    print(f"| N = {N:,}, level {LEVEL}, {options.reps:,} replications | mean | standard error |")
    print("|---|---:|---:|")
    for number, (labels, check) in enumerate(CHECKS.items()):
        seeds = ([options.seed, number, rep] for rep in range(options.reps))
        results = np.array([check(np.random.default_rng(seed)) for seed in seeds], float)
        for label, values in zip(labels, results.reshape(options.reps, -1).T, strict=True):
            error = values.std() / np.sqrt(options.reps)
            print(f"| {label} | {values.mean():.3f} | {error:.3f} |", flush=True)


if __name__ == "__main__":
    main()
