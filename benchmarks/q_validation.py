"""How often Q-matrix validation changes a right row, and puts a planted error right.

    python benchmarks/q_validation.py --reps 20

The simulated tests have 30 items, or 40 with 8 attributes. Each item follows one of six models,
with a guess and a slip from 0.1 to 0.3; the attributes follow a common trait.
"""

import argparse

import numpy as np
import pandas as pd
from measuring import show
from simulated import SIX_MODELS, calibration, q_matrix

import cogdiag as cd

SIZES, ATTRIBUTES = (20, 50, 200, 400, 1000, 5000), (3, 5, 8, 10)
FEATURES = ("weights", "clusters", "groups", "graded", "hierarchy", "prior", "missing")


def simulate(n, n_attributes, rng, feature=None):
    """Responses, their true Q-matrix, and the keywords of the fit."""
    q = q_matrix(40 if n_attributes == 8 else 30, n_attributes, rng)
    truth = calibration(q, list(rng.choice(SIX_MODELS, len(q))), rng)
    profiles, shares = truth.model.classes.profiles, truth.proportions[0]
    keywords = {"prior": "auto"} if feature == "prior" else {}
    if feature == "hierarchy":
        keywords["hierarchy"] = [("A01", "A02")]
        shares = shares * (profiles[:, 0] >= profiles[:, 1])

    def draw(size, tilt=1):
        return rng.choice(len(shares), size, p=shares * tilt / (shares * tilt).sum())

    classes = draw(n)
    if feature == "groups":
        keywords["groups"] = np.arange(n) % 2
        classes[::2] = draw(len(classes[::2]), 1.5 ** profiles.sum(axis=1))
    if feature == "clusters":  # half of a school's pupils share its profile
        keywords["clusters"] = np.arange(n) // 20
        classes = np.where(rng.random(n) < 0.5, draw(n)[keywords["clusters"]], classes)
    if feature == "weights":
        keywords["weights"] = rng.lognormal(0, 0.6, n)
    scores = pd.DataFrame(truth.respond(classes, np.zeros(n, int), rng), columns=q.index)
    if feature == "missing":
        scores = scores.mask(rng.random(scores.shape) < 0.2)
    if feature == "graded":  # the last ten items become the second steps of the first ten
        first, second = q.index[:10], q.index[-10:]
        scores[first] *= 1 + scores[second].to_numpy()
        scores, q = scores.drop(columns=second), q.rename(dict(zip(second, first, strict=True)))
        q = q.set_index(pd.Index(1 + q.index.duplicated(), name="step"), append=True).sort_index()
    return scores, q, keywords


def plant(q, kind, rng, hierarchy=False):
    """The Q-matrix with an entry "added" or "removed", and that entry's row."""
    entries = q.to_numpy().copy()
    several = entries.sum(axis=1, keepdims=True) > 1
    eligible = entries == 0 if kind == "added" else (entries == 1) & several
    if hierarchy:  # beside its successor, a prerequisite is never suggested for removal
        eligible[:, 0] &= entries[:, 1] == 0
    row = rng.choice(np.flatnonzero(eligible.any(axis=1)))
    entries[row, rng.choice(np.flatnonzero(eligible[row]))] ^= 1
    return pd.DataFrame(entries, q.index, q.columns), row


def fit(scores, q, keywords):
    return cd.fit(scores, q.reset_index(), starts=1, tolerance=1e-4, threads=1, **keywords)


def wrong_rows(fitted, q, method="evidence"):
    return (cd.validate_q(fitted, method).suggested.to_numpy() != q.to_numpy()).any(axis=1)


def false_suggestions(n_attributes, reps):
    rates = {"evidence": {}, "pvaf": {}}
    for n in SIZES:
        tests = (simulate(n, n_attributes, stream(n, n_attributes, rep)) for rep in range(reps))
        fits = [(fit(*test), test[1]) for test in tests]
        for method, row in rates.items():
            row[f"N = {n:,}"] = f"{np.mean([wrong_rows(*each, method) for each in fits]):.1%}"
    return [{"K": n_attributes, "method": method} | row for method, row in rates.items()]


def planted_errors(n_attributes, reps, feature=None):
    found, others = {"added": [], "removed": []}, []
    for rep in range(reps):
        rng = stream(1000, n_attributes, rep)
        scores, q, keywords = simulate(1000, n_attributes, rng, feature)
        for kind, hits in found.items():
            given, row = plant(q, kind, rng, feature == "hierarchy")
            wrong = wrong_rows(fit(scores, given, keywords), q)
            hits.append(not wrong[row])
            others.append(np.delete(wrong, row).mean())
    rates = {f"entry {kind}: put right": np.mean(hits) for kind, hits in found.items()}
    rates["right rows changed"] = np.mean(others)
    row = {"K": n_attributes, "with": feature or ""}
    return row | {name: f"{rate:.1%}" for name, rate in rates.items()}


def stream(*key):
    return np.random.default_rng([2, *key])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reps", type=int, default=20, help="data sets per case, right Q-matrix")
    parser.add_argument("--planted", type=int, default=100, help="data sets per case, wrong one")
    arguments = parser.parse_args()
    reps, planted = arguments.reps, arguments.planted
    rows = [row for k in ATTRIBUTES for row in false_suggestions(k, reps)]
    show(f"Items of a right Q-matrix with a suggestion; {reps} data sets each", rows)
    rows = [planted_errors(k, planted) for k in ATTRIBUTES[:-1]]
    rows += [planted_errors(4, planted // 2, feature) for feature in FEATURES]
    show(f"One wrong entry, N = 1,000; {planted} data sets each, half that with a feature", rows)


if __name__ == "__main__":
    main()
