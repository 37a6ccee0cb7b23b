"""Coverage of intervals, and size and power of tests, on simulated data.

    python benchmarks/error_rates_inference.py --reps 400

Every test has K = 3 attributes, 15 items and N = 1000 (per group). Prints Markdown tables.
"""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

import cogdiag as cd
from cogdiag.data import Responses

N, ALPHA = 1000, 0.05
ROWS = ["100", "010", "001"] * 3 + ["110", "101", "011", "110", "011", "111"]
Q = pd.DataFrame(
    [list(map(int, row)) for row in ROWS], [f"i{j:02}" for j in range(1, 16)], ["A1", "A2", "A3"]
)
PROFILES = ["000", "100", "010", "001", "110", "101", "011", "111"]
EVEN = [1 / 8] * 8
LOW = [0.25, 0.13, 0.12, 0.12, 0.09, 0.09, 0.08, 0.12]
HIGH = [0.12, 0.08, 0.09, 0.09, 0.12, 0.12, 0.13, 0.25]
SPARSE = [0.33, 0.12, 0.02, 0.0, 0.15, 0.03, 0.02, 0.33]
CHAIN = [0.25, 0.25, 0.0, 0.0, 0.25, 0.0, 0.0, 0.25]
PLANTED = "i10"


def items(shape, guess=(0.1, 0.25), slip=(0.25, 0.1)):
    """Item probabilities that rise in the given shape; guess and slip vary over the items."""
    rise = {"dina": np.floor, "acdm": lambda share: share, "gdina": lambda share: share**1.5}[shape]
    ends = zip(Q.index, ROWS, np.linspace(*guess, 15), np.linspace(*slip, 15), strict=True)
    return {
        item: {
            "".join(map(str, pattern)): low + (1 - top - low) * rise(np.mean(pattern))
            for pattern in product((0, 1), repeat=row.count("1"))
        }
        for item, row, low, top in ends
    }


def population(probabilities, proportions=EVEN):
    shares = dict(zip(PROFILES, proportions, strict=True))
    return cd.Calibration.from_probabilities(Q, probabilities, shares, hierarchy=[])


def plain(truth, rng):
    return truth.draw(np.zeros(N, int), rng)[0]


def with_gaps(truth, rng):
    data = plain(truth, rng)
    return replace(data, scores=np.where(rng.random(data.scores.shape) < 0.2, -1, data.scores))


def weighted(truth, rng, n=N):
    """Low scorers are three times as likely to be sampled, and weigh a third."""
    pool = truth.draw(np.zeros(4 * n, int), rng)[0]
    weights = np.where(pool.scores.sum(axis=1) < 6, 1.0, 3.0)
    rows = np.flatnonzero(rng.random(4 * n) < 1 / weights)[:n]
    return replace(pool.take(rows), weights=weights[rows])


def clustered(truth, rng):
    """50 schools of 20, in which half of the pupils share their school's profile."""
    schools = np.arange(50).repeat(N // 50)
    own, common = (rng.choice(8, size, p=truth.proportions[0]) for size in (N, 50))
    classes = np.where(rng.random(N) < 0.5, common[schools], own)
    scores = truth.respond(classes, np.zeros(N, int), rng)
    return Responses(scores, tuple(Q.index), clusters=schools)


def grouped(truths, rng, draw=plain):
    parts = [draw(truth, rng) for truth in truths]
    return Responses(
        np.vstack([part.scores for part in parts]),
        tuple(Q.index),
        weights=np.concatenate([part.weights for part in parts]) if draw is weighted else None,
        groups=np.arange(len(parts)).repeat(N),
        group_names=tuple("abc"[: len(parts)]),
    )


def fit(data, model):
    return cd.fit(data, Q, model, starts=1)


def streams(reps):
    return (np.random.default_rng([0, rep]) for rep in range(reps))


def coverage(reps):
    dina, gdina = population(items("dina")), population(items("gdina"), LOW)
    sharp = population(items("gdina", (0.01, 0.2), (0.2, 0.01)), SPARSE)
    for name, truth, model, draw, method in [
        ("DINA", dina, "dina", plain, "full"),
        ("G-DINA", gdina, "gdina", plain, "full"),
        ("G-DINA, item information alone", gdina, "gdina", plain, "items"),
        ("G-DINA on DINA data (ties)", dina, "gdina", plain, "full"),
        ("G-DINA, rare and empty classes, bounds", sharp, "gdina", plain, "full"),
        ("ACDM", population(items("acdm"), LOW), "acdm", plain, "full"),
        ("G-DINA, 20% missing", gdina, "gdina", with_gaps, "full"),
        ("G-DINA, weights", gdina, "gdina", weighted, "full"),
        ("G-DINA, 50 clusters", gdina, "gdina", clustered, "full"),
    ]:
        runs = [cd.standard_errors(fit(draw(truth, rng), model), method) for rng in streams(reps)]
        row = {"Case": name}
        for kind, column, true in (
            ("items", "probability", truth.item_probabilities["probability"].to_numpy()),
            ("classes", "proportion", truth.class_proportions.to_numpy()),
        ):
            tables = [getattr(run, kind)[[column, "se", "lower", "upper"]] for run in runs]
            estimates, errors, lower, upper = np.transpose(tables, (2, 0, 1))
            if (given := ~np.isnan(errors)).any():
                ratios = np.nanmean(errors, axis=0) / estimates.std(axis=0, ddof=1)
                row[f"Coverage, {kind}"] = (
                    f"{((lower <= true) & (true <= upper))[given].mean():.1%}"
                )
                row[f"SE / SD, {kind}"] = f"{np.median(ratios):.2f}"
                row[f"No SE, {kind}"] = f"{1 - given.mean():.1%}"
        yield row


def rate(p):
    p = np.ravel(p)
    p = p[~np.isnan(p)]
    return {"Rejected": f"{np.mean(p <= ALPHA):.1%}", "Tests": f"{len(p):,}"}


def model_tests(reps):
    for model in ("dina", "acdm"):
        truth, found = (
            population(items(model), LOW),
            {"item Wald": [], "item LR": [], "model LR": []},
        )
        for rng in streams(reps):
            data = plain(truth, rng)
            large = fit(data, "gdina")
            for test in ("Wald", "LR"):
                tests = cd.select_item_models(large, test=test.lower(), models=model)
                found[f"item {test}"].append(tests.table["p"])
            found["model LR"].append(cd.lr_test(fit(data, model), large).p)
        yield from ({"Case": f"{model.upper()}, {test}"} | rate(p) for test, p in found.items())
    chain, p = population(items("dina"), CHAIN), []
    for seed, rng in enumerate(streams(reps)):
        data = plain(chain, rng)
        small = cd.fit(data, Q, "dina", hierarchy=[("A1", "A2"), ("A2", "A3")], starts=1)
        p.append(cd.lr_test(small, fit(data, "dina"), bootstrap=19, seed=seed).p)
    yield {"Case": "DINA, hierarchy, bootstrap LR (19 replicates)"} | rate(p)
    truth = population(items("dina"), LOW)
    fits = (fit(weighted(truth, rng), "gdina") for rng in streams(reps))
    p = [cd.select_item_models(each, models="dina").table["p"] for each in fits]
    yield {"Case": "DINA, item Wald, weights"} | rate(p)
    fits = (fit(grouped([truth, truth], rng), "dina") for rng in streams(reps))
    yield {"Case": "DINA, equal prevalence"} | rate([cd.compare_groups(f).tests["p"] for f in fits])


def dif(reps):
    designs = [(count, method, plain, False) for count in (2, 3) for method in ("Wald", "LR")]
    designs += [(2, "Wald", plain, True), (2, "Wald", weighted, False)]
    for model, (n_groups, method, draw, purify) in product(("dina", "gdina"), designs):
        fair = items(model)
        biased = fair | {PLANTED: {pattern: p + 0.1 for pattern, p in fair[PLANTED].items()}}
        truths = [population(fair, LOW), population(biased, HIGH), population(fair)][:n_groups]
        fits = (fit(grouped(truths, rng, draw), model) for rng in streams(reps))
        p = np.array([cd.dif(f, method=method.lower(), purify=purify).table["p"] for f in fits])
        planted = Q.index == PLANTED
        name = f"{model.upper().replace('GD', 'G-D')}, {n_groups} groups, {method}"
        name += ", purified" * purify + ", weights" * (draw is weighted)
        yield {"Case": name} | rate(p[:, ~planted]) | {"Power": rate(p[:, planted])["Rejected"]}


def unrelated_weights(truth, rng, n):
    return replace(truth.draw(np.zeros(n, int), rng)[0], weights=rng.lognormal(0, 0.7, n))


def copying_in_schools(truth, rng, n):
    """Half of a school's 20 pupils share a profile; those copy a quarter of their answers."""
    schools = np.arange(n) // 20
    own, common = (rng.choice(8, n, p=truth.proportions[0]) for _ in range(2))
    classes = np.where(rng.random(n) < 0.5, common[schools], own)
    scores, first = truth.respond(classes, np.zeros(n, int), rng), schools * 20
    copied = (rng.random(scores.shape) < 0.25) & (classes == classes[first])[:, None]
    return Responses(np.where(copied, scores[first], scores), tuple(Q.index), clusters=schools)


def dif_on_bounds(reps):
    fair = items("gdina", (0.005, 0.2), (0.2, 0.005))
    biased = fair | {"i02": fair["i02"] | {"0": fair["i02"]["0"] + 0.12}}
    truths = population(fair, LOW), population(biased, SPARSE)
    near, planted = Q.index.isin(["i01", "i14", "i15"]), Q.index == "i02"
    draws = {
        "informative weights": weighted,
        "unrelated weights": unrelated_weights,
        "clusters of 20": copying_in_schools,
    }
    for (name, draw), n in product(draws.items(), (300, 1000)):
        p = []
        for rng in streams(reps):
            a, b = (draw(truth, rng, n) for truth in truths)
            if a.clusters is None:
                design = {"weights": np.append(a.weights, b.weights)}
            else:
                design = {"clusters": np.append(a.clusters, b.clusters + n)}
            scores = pd.DataFrame(np.vstack([a.scores, b.scores]), columns=Q.index)
            p.append(
                cd.dif(
                    scores, Q, np.repeat(["a", "b"], n), method="wald", starts=1, **design
                ).table["p"]
            )
        p = np.array(p)
        yield (
            {"Case": f"{name}, {n:,} per group"}
            | rate(p[:, ~planted])
            | {
                "Rejected, near a bound": rate(p[:, near])["Rejected"],
                "Untested": f"{np.isnan(p).mean():.1%}",
                "Power": rate(p[:, planted])["Rejected"],
            }
        )


PARTS = {
    "coverage": ("95% intervals (SE / SD is the median over parameters)", coverage),
    "tests": ("True hypotheses rejected at the 5% level", model_tests),
    "dif": ("DIF at the 5% level: 14 fair items, and one that is 0.10 easier in one group", dif),
    "bounds": (
        "DIF at the 5% level under a sampling design, with items near a bound",
        dif_on_bounds,
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reps", type=int, default=400, help="data sets per case")
    parser.add_argument("--only", choices=PARTS, help="one of the tables")
    arguments = parser.parse_args()
    for title, rows in [PARTS[arguments.only]] if arguments.only else PARTS.values():
        table = pd.DataFrame(rows(arguments.reps)).fillna("-")
        print(f"### {title}; {arguments.reps} replications\n")
        for cells in [table.columns, ["---"] * table.shape[1], *table.to_numpy()]:
            print(f"| {' | '.join(cells)} |")
        print(flush=True)


if __name__ == "__main__":
    main()
