"""Simulated respondents. Each takes one of the calibration's draws as true."""

import numpy as np

from cogdiag.arrays import Flags, Ints
from cogdiag.workflows.item_bank.answers import WRONG, Answering
from cogdiag.workflows.item_bank.bank import Bank


def simulated(bank: Bank, n: int, rng: np.random.Generator) -> tuple[Ints, Ints, Answering]:
    """So many respondents' draws, their classes, and how they answer."""
    draws = rng.integers(bank.drawn_proportions.shape[1], size=n)
    classes = np.empty(n, np.intp)
    for draw, proportions in enumerate(bank.drawn_proportions.T):
        edges, own = proportions.cumsum(), draws == draw
        classes[own] = edges.searchsorted(rng.random(own.sum()) * edges[-1], "right")

    def answering(rows: Ints, items: Ints) -> Ints:
        places = bank.places[:WRONG, items, classes[rows]]
        edges = bank.drawn_chances[places, draws[rows]].cumsum(axis=0)
        return np.count_nonzero(edges < rng.random(len(rows)) * edges[-1], axis=0)

    return draws, classes, answering


def standard_error(right: Flags, draws: Ints) -> float:
    """Of the share who are right, from the draw that each simulated respondent took as true.

    It has the error of the simulation, and how far the share differs between the draws.
    """
    variance, sizes = right.var(), np.bincount(draws)
    shares, between = np.bincount(draws, right)[sizes > 0] / sizes[sizes > 0], 0.0
    if (count := len(shares)) > 1:
        between = max(shares.var(ddof=1) - variance * np.mean(1 / sizes[sizes > 0]), 0)
        # The truth is as one more draw, which so few predict by Student's t.
        between *= (1 + 1 / count) * (count - 1) / max(count - 3, 1)
    return float(np.sqrt(between + variance / len(right)))
