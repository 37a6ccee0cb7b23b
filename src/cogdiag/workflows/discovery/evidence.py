"""How well the responses support the q-vectors near each step's own.

The search compares vectors on counts that were made with the step's own vector, and so favour it.
Here the other steps alone place each respondent, and the step is regressed on those posteriors.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, reduce
from math import log
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.diagnostics.form_evidence import log_marginals
from cogdiag.engine import estep
from cogdiag.engine.q_vectors import sum_supersets
from cogdiag.engine.tiles import allocate_tile
from cogdiag.likelihood.sample import Sample
from cogdiag.threads import stop_if_cancelled
from cogdiag.workflows.discovery.candidate import Candidate
from cogdiag.workflows.discovery.masks import all_profiles, masks_of

# DINO, DINA, two even forms and two uneven ones. How common each is, is learnt from the test.
FORMS = (
    (1e-9, 0.0, 0.01),
    (1e9, 0.0, 0.01),
    (1.0, 0.02, 0.02),
    (1.5, 0.02, 0.02),
    (1.0, 0.1, 0.03),
    (1.0, 0.1, 0.1),
)
# A fitted probability nearer than this to 0 or 1 would give single responses too much weight.
_LEAST_PROBABILITY = 0.12
# Most steps guess and slip as the test's others do. One that seems to do so far more may lack an
# attribute.
_ODDS_OF_UNUSUAL_ENDS = 0.1


class Evidence(NamedTuple):
    """A row for each step and vector that was weighed."""

    steps: Ints
    vectors: Ints
    logs: Floats  # per form: the log marginal likelihood, up to a constant for each step


def weigh_vectors(
    candidate: Candidate, sample: Sample, largest: int, design_effect: float
) -> Evidence:
    """Weigh each step's vectors that have up to one attribute more, and up to two fewer."""
    regressions = [_Regression(candidate, step, largest) for step in range(len(candidate.vectors))]
    for part, moments in _posterior_moments(candidate, sample):
        for regression in regressions:
            regression.add(part, moments)
    by_size = defaultdict(list)
    for regression in regressions:
        for vector, totals, products in regression.parts():
            by_size[vector.bit_count()].append((regression.step, vector, totals, products))
    found, ends = [], candidate.probabilities[:, [0, -1]]
    spread = round(float(ends.std(axis=0).mean()), 2) + 0.01
    for rows in by_size.values():
        at, vectors, totals, products = map(np.array, zip(*rows, strict=True))
        sums = totals / design_effect, products / design_effect
        like_the_test = log_marginals(*sums, ends.mean(axis=0), FORMS, spread)
        unusual = log_marginals(*sums, ends[at], FORMS) + log(_ODDS_OF_UNUSUAL_ENDS)
        found.append((at, vectors, np.logaddexp(like_the_test, unusual)))
    return Evidence(*map(np.concatenate, zip(*found, strict=True)))


def _posterior_moments(candidate: Candidate, sample: Sample) -> Iterator[tuple[Sample, Floats]]:
    """Runs of rows, with each one's probability of having all of each set of attributes."""
    latent_groups, n_classes = candidate.latent_groups, 2**candidate.size
    point = np.append(candidate.probabilities, candidate.proportions)[None]
    sample = replace(sample.take(sample.canonical_rows), n_classes=n_classes)
    for run in sample.runs():
        stop_if_cancelled()
        part = sample.take(run)
        rows, moments = part.packed(), np.zeros((len(part.weights), n_classes))
        estep.posterior(rows, latent_groups, point, allocate_tile([rows], latent_groups), moments)
        sum_supersets(moments, 1)
        yield part, moments


class _Regression:
    """One step on the latent groups of its *windows*: its vector with each further attribute."""

    def __init__(self, candidate: Candidate, step: int, largest: int) -> None:
        self.step, self._vector = step, int(candidate.vectors[step])
        own = [k for k in range(candidate.size) if self._vector >> k & 1]
        further = [k for k in range(candidate.size) if k not in own and len(own) < largest]
        windows = np.array([[*own, k] for k in further] or [own])
        self._size = windows.shape[1]
        self._subsets = (1 << windows) @ all_profiles(self._size).T
        right = candidate.probabilities[step, self._subsets]
        self._likelihoods = np.stack([1 - right, right])
        self._totals = np.zeros(self._subsets.shape)
        self._products = np.zeros((*self._subsets.shape, 2**self._size))

    def add(self, part: Sample, moments: Floats) -> None:
        taken = np.flatnonzero(part.binary[:, self.step] >= 0)
        responses = part.binary[taken, self.step]
        masses = moments[taken[:, None, None], self._subsets] @ _from_moments(self._size)
        masses = masses.clip(min=0) / self._likelihoods[responses]
        likelihoods = 1 / masses[:, 0].sum(axis=1)
        masses = (masses * likelihoods[:, None, None]).swapaxes(0, 1)
        steady = likelihoods.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        weights = part.weights[taken] / (steady * (1 - steady))
        self._totals += (weights * responses) @ masses
        self._products += (masses.swapaxes(1, 2) * weights) @ masses

    def parts(self) -> Iterator[tuple[int, Floats, Floats]]:
        """Each vector within a window, with the sums of its own latent groups."""
        seen = {0}
        for window, subsets in enumerate(self._subsets.tolist()):
            for pattern, vector in enumerate(subsets):
                if vector not in seen and (self._vector & ~vector).bit_count() <= 2:
                    seen.add(vector)
                    pooling = _pooling(self._size, pattern)
                    products = pooling.T @ self._products[window] @ pooling
                    yield vector, self._totals[window] @ pooling, products


@cache
def _from_moments(size: int) -> Floats:
    """Sets x patterns: inclusion and exclusion."""
    return reduce(np.kron, [np.array([[1.0, 0.0], [-1.0, 1.0]])] * size)


@cache
def _pooling(size: int, kept: int) -> Floats:
    """Patterns x those of the attributes in the mask `kept`."""
    patterns = all_profiles(size)
    return np.eye(2 ** kept.bit_count())[masks_of(patterns[:, patterns[kept] > 0])]
