"""Small simulated banks, and their accuracy by enumeration, apart from the library."""

from itertools import product

import numpy as np
from small_tests import ROWS, q_frame

import cogdiag as cd


def small_bank(seed=0, rows=ROWS, hardest=0.35):
    """A calibration with known, unequal items and unequal classes."""
    rng, q = np.random.default_rng(seed), q_frame(rows)
    items = {}
    for item, needs in q.iterrows():
        patterns = sorted(product("01", repeat=needs.sum()), key=lambda each: each.count("1"))
        low, high = rng.uniform(0.03, hardest), 1 - rng.uniform(0.03, hardest)
        chances = [low, *np.sort(rng.uniform(low, high, len(patterns) - 2)), high]
        items[item] = dict(zip(map("".join, patterns), chances, strict=True))
    profiles = ["".join(each) for each in product("01", repeat=q.shape[1])]
    shares = dict(zip(profiles, rng.dirichlet([4] * len(profiles)), strict=True))
    return cd.Calibration.from_probabilities(q, items, shares)


def tables(bank):
    """{item: its success probability in each class}, and the classes' proportions."""
    q, shares, items = bank.model.q.to_frame(), bank.class_proportions, bank.probabilities_by_item()
    digits = np.array([list(profile) for profile in shares.index])
    chances = {
        item: np.array([items[item]["".join(own)] for own in digits[:, needs.to_numpy() > 0]])
        for item, needs in q.iterrows()
    }
    return chances, shares.to_numpy()


def exact_accuracy(chances, shares, items):
    joint = shares[None]
    for item in items:
        joint = np.vstack([joint * chances[item], joint * (1 - chances[item])])
    return joint.max(axis=1).sum()
