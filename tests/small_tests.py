"""Small simulated tests, and a likelihood by enumeration that shares no code with the engine."""

from math import log, prod

import numpy as np
import pandas as pd

ROWS = "100 010 001 100 010 001 100 010 001 110 101 011 110 011 111"
CHAIN = [("A1", "A2"), ("A2", "A3")]


def q_frame(rows=ROWS):
    entries = [[int(digit) for digit in row] for row in rows.split()]
    items = pd.Index([f"i{j + 1}" for j in range(len(entries))], name="item")
    return pd.DataFrame(entries, items, [f"A{k + 1}" for k in range(len(entries[0]))])


def dina_data(n=1000, rows=ROWS, noise=0.15, seed=0, chain=False):
    """Responses from DINA with equally likely profiles, and their Q-matrix."""
    rng, q = np.random.default_rng(seed), q_frame(rows)
    profiles = rng.integers(0, q.to_numpy().max(axis=0) + 1, (n, q.shape[1]))
    if chain:
        profiles = rng.integers(0, q.shape[1] + 1, (n, 1)) > np.arange(q.shape[1])
    able = (profiles[:, None] >= q.to_numpy()).all(axis=2)
    return pd.DataFrame((able ^ (rng.random(able.shape) < noise)).astype(int), columns=q.index), q


def with_gaps(responses, share, seed=0):
    return responses.mask(np.random.default_rng(seed).random(responses.shape) < share)


def enumerated_joint(calibration, row, group=None):
    """{profile: P(profile, responses)} for one row, from the public tables alone."""
    q = calibration.model.q.to_frame()
    chances, shares = calibration.probabilities_by_item(), calibration.class_proportions
    models = dict(zip(q.index, calibration.model.item_models, strict=True))
    needs_of = dict(zip(q.index, q.to_numpy().tolist(), strict=True))
    answers = [
        (item, [label for label in needs_of if label.split(":")[0] == item], int(score))
        for item, score in row.dropna().items()
    ]

    def passing(label, profile, option=""):
        pairs = [
            (int(has), needs) for has, needs in zip(profile, needs_of[label], strict=True) if needs
        ]
        seen = [has if models[label].name == "gdm" else int(has >= needs) for has, needs in pairs]
        label += option
        return chances.get(label, chances.get(f"{label} [{group}]"))["".join(map(str, seen))]

    def choosing(item, option, profile):
        options = calibration.model.q.options[item].labels
        steps = [passing(item, profile, each) for each in ["", *(f"={o}" for o in options[1:-1])]]
        at = options.index(str(option))
        return prod(1 - step for step in steps[:at]) * [*steps, 1][at]

    def scoring(item, labels, score, profile):
        if item in calibration.model.q.options:
            return choosing(item, score, profile)
        steps = [passing(label, profile) for label in labels]
        return prod(steps[:score]) * (1 - [*steps, 0][score])

    return {
        profile: share * prod(scoring(*answer, profile) for answer in answers)
        for profile, share in (shares if group is None else shares[group]).items()
    }


def enumerated_loglik(calibration, responses, groups=None, weights=None):
    groups = [None] * len(responses) if groups is None else groups
    weights = np.ones(len(responses)) if weights is None else weights / np.mean(weights)
    return sum(
        weight * log(sum(enumerated_joint(calibration, row, group).values()))
        for (_, row), group, weight in zip(responses.iterrows(), groups, weights, strict=True)
    )
