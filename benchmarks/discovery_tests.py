"""Simulated tests whose Q-matrix is to be found, and how a found one is scored."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from populations import FORMS, USUAL, Kind, Population
from scipy.optimize import linear_sum_assignment

import cogdiag as cd

CORRELATIONS = (0.0, 0.35, 0.7)
ITEMS_PER_ATTRIBUTE = 6
ITEMS = {
    "even": Kind(guess=(0.1, 0.3), slip=(0.1, 0.3), forms=FORMS[:-1], even=True),
    "uneven": USUAL,  # some attributes raise their item's success by only a few points
}


class Condition(NamedTuple):
    """One simulated test."""

    k: int
    n: int
    correlation: float
    own_items: bool = True  # if not, a quarter of the attributes (or one) have no item of their own
    seed: int = 0
    items: str = "even"

    def population(self, n_items=None):
        rng = np.random.default_rng(
            [self.k, self.n, round(100 * self.correlation), self.own_items, self.seed]
        )
        n_items = n_items or ITEMS_PER_ATTRIBUTE * self.k
        q = cd.random_q(n_items, self.k, seed=int(rng.integers(2**31)))
        n_lacking = 0 if self.own_items else max(self.k // 4, 1)
        for row in np.flatnonzero((q.sum(axis=1) == 1) & q.iloc[:, :n_lacking].any(axis=1)):
            q.iloc[row, rng.integers(n_lacking, self.k)] = 1
        kind = replace(ITEMS[self.items], correlation=(self.correlation,) * 2)
        return Population(kind, n_items, self.k, rng, q)

    def draw(self, n_items=None):
        """Responses, and the true Q-matrix."""
        population = self.population(n_items)
        return population.draw(self.n)[0], population.q


def core(seeds, items="even"):
    """500 respondents, two to five attributes, and two items of its own for each."""
    cells = product((2, 3, 4, 5), CORRELATIONS, seeds)
    return [Condition(k, 500, r, True, seed, items) for k, r, seed in cells]


def wide(seeds, items="even"):
    """Small and large samples, up to eight attributes, and some without an item of their own."""
    cells = product(enumerate((2, 3, 5, 8)), enumerate((300, 1000, 5000)), (True, False), seeds)
    return [
        Condition(k, n, CORRELATIONS[(a + b + own + seed) % 3], own, seed, items)
        for (a, k), (b, n), own, seed in cells
        if own or k > 2
    ]


def matching(found, true):
    """The order of the found columns that agrees best with the true ones."""
    found, true = np.asarray(found), np.asarray(true)
    return linear_sum_assignment((true[:, :, None] != found[:, None, :]).sum(axis=0))[1]


def wrong_entries(found, true):
    """Which entries are wrong, in the found matrix's own order of columns."""
    return np.asarray(found) != np.asarray(true)[:, np.argsort(matching(found, true))]


HIERARCHIES = {
    "chain of 3": (3, [(0, 1), (1, 2)]),
    "chain of 4": (4, [(0, 1), (1, 2), (2, 3)]),
    "divergent": (4, [(0, 1), (0, 2), (2, 3)]),
    "convergent": (4, [(0, 1), (0, 2), (1, 3), (2, 3)]),
    "one link": (3, [(0, 1)]),
    "tree of 5": (5, [(0, 1), (0, 2), (1, 3), (1, 4)]),
}


def with_hierarchy(name, n, seed, items="even"):
    """Responses, the Q-matrix and the links. The permitted profiles are equally common."""
    k, links = HIERARCHIES[name]
    population = Condition(k, n, 0.0, True, seed, items).population()
    allowed = np.array(
        [p for p in product((0, 1), repeat=k) if all(p[a] >= p[b] for a, b in links)]
    )
    responses = population.answer(population.rng.choice(allowed, n))
    names = population.q.columns
    return responses, population.q, {(names[a], names[b]) for a, b in links}


def like_a_chain(condition):
    """Responses and the Q-matrix, for correlated attributes that are as common as a chain's."""
    population = condition.population()
    population.rates = np.linspace(1, 0, condition.k + 2)[1:-1]
    return population.draw(condition.n)[0], population.q
