"""Simulated populations that owe nothing to the sampler's prior, or to the library's code."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri
from simulated import q_matrix

FORMS = ("dina", "dino", "acdm", "llm", "rrum", "any")


@dataclass(frozen=True)
class Kind:
    """Ranges from which each test draws its items, and how its attributes go together."""

    guess: tuple = (0.05, 0.35)
    slip: tuple = (0.05, 0.35)
    base_rate: tuple = (0.3, 0.7)
    correlation: tuple = (0.3, 0.8)
    forms: tuple = FORMS
    even: bool = False  # an additive item's attributes matter equally
    opposed: bool = False  # every other attribute correlates negatively with the rest
    chain: bool = False  # each attribute needs the one before it, which the fit is not told


USUAL = Kind()
AWKWARD = {
    "uncorrelated": Kind(correlation=(0, 0)),
    "opposed": Kind(correlation=(0.5, 0.5), opposed=True),
    "hierarchy": Kind(chain=True),
    "weak items": Kind(guess=(0.25, 0.45), slip=(0.25, 0.45)),
    "very easy items": Kind(guess=(0.55, 0.8), slip=(0.01, 0.08)),
    "base rates of .9": Kind(base_rate=(0.9, 0.9)),
    "all DINA": Kind(forms=("dina",)),
    "sharp items": Kind(guess=(0.02, 0.1), slip=(0.02, 0.1)),
}


class Population:
    """One test and the people who may take it."""

    def __init__(self, kind, n_items, n_attributes, rng, q=None):
        self.kind, self.rng = kind, rng
        self.q = q_matrix(n_items, n_attributes, rng) if q is None else q
        self.rates = rng.uniform(*kind.base_rate, n_attributes)
        self.loadings = np.full(n_attributes, np.sqrt(rng.uniform(*kind.correlation)))
        if kind.opposed:
            self.loadings[1::2] *= -1
        if kind.chain:
            self.loadings[:], self.rates = 1, np.linspace(0.8, 0.25, n_attributes)
        self.items = [self.item(int(needs.sum())) for needs in self.q.to_numpy()]

    def item(self, size):
        """The success probability of each pattern of the item's attributes."""
        rng, patterns = self.rng, np.indices([2] * size).reshape(size, -1).T
        low, high = rng.uniform(*self.kind.guess), 1 - rng.uniform(*self.kind.slip)
        share, form = patterns @ rng.dirichlet([3] * size), rng.choice(self.kind.forms)
        if self.kind.even:
            share = patterns.mean(axis=1)
        if form == "llm":
            return expit(logit(low) + (logit(high) - logit(low)) * share)
        if form == "rrum":
            return low * (high / low) ** share
        if form == "any":
            order = np.lexsort((rng.random(len(patterns)), patterns.sum(axis=1)))
            share[order] = 0, *np.sort(rng.random(len(patterns) - 2)), 1
        share = {"dina": patterns.min(axis=1), "dino": patterns.max(axis=1)}.get(form, share)
        return low + (high - low) * share

    def draw(self, n):
        """Responses, and the true profiles."""
        rng, unique = self.rng, np.sqrt(1 - self.loadings**2)
        normal = rng.standard_normal((n, 1)) * self.loadings
        normal += rng.standard_normal(normal.shape) * unique
        profiles = (normal < ndtri(self.rates)).astype(int)
        return self.answer(profiles), profiles

    def answer(self, profiles):
        """The responses of people with these profiles."""
        chances = [
            item[np.ravel_multi_index(tuple(profiles[:, needs > 0].T), [2] * needs.sum())]
            for item, needs in zip(self.items, self.q.to_numpy(), strict=True)
        ]
        right = self.rng.random((len(profiles), len(chances))) < np.column_stack(chances)
        return pd.DataFrame(right.astype(int), columns=list(self.q.index))
