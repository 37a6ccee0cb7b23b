"""Starts for the search: rotated factors, the experts' Q-matrix, or a changed candidate."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.likelihood.sample import Sample
from cogdiag.models.links import expit, logit
from cogdiag.workflows.discovery.beliefs import Beliefs, Origins
from cogdiag.workflows.discovery.candidate import Candidate
from cogdiag.workflows.discovery.factors import moments_of, rotated_loadings
from cogdiag.workflows.discovery.masks import all_profiles, masks_of

# Rough values, which EM soon replaces: a sole attribute's loading, the logits that a unit of
# loading adds, and how strongly attributes go together.
_LOADING, _LOGITS_PER_LOADING, _AFFINITY = 0.55, 4.5, 0.8
_PERTURBATION = 0.15  # a standard deviation of loadings


class Starts:
    """Makes starts for one sample."""

    def __init__(self, sample: Sample, beliefs: Beliefs) -> None:
        self._beliefs, self._moments = beliefs, moments_of(sample)
        self._group_shares = group_shares(sample)

    def rotated(self, size: int) -> Candidate:
        """From factors, of which each of the experts' attributes takes the one most like it."""
        from scipy.optimize import linear_sum_assignment

        loadings, believed = rotated_loadings(self._moments, size), self._beliefs.entries
        _, taken = linear_sum_assignment((believed - 0.5).T @ loadings, maximize=True)
        order = [*taken, *(k for k in range(size) if k not in taken)]
        origins = self._beliefs.origins + ((),) * (size - len(taken))
        return self._from_loadings(origins, loadings[:, order])

    def believed(self) -> Candidate:
        """From the experts' entries."""
        return self._from_loadings(self._beliefs.origins, _loadings(self._beliefs.entries > 0.5))

    def perturbed(self, candidate: Candidate, rng: np.random.Generator) -> Candidate:
        """From a candidate's entries alone, with noise."""
        loadings = _loadings(candidate.entries)
        return self._from_loadings(candidate.origins, rng.normal(loadings, _PERTURBATION))

    def grown(self, candidate: Candidate) -> Iterator[Candidate]:
        """With a further attribute, for steps that go together more than is explained."""
        rates, correlations, trust = self._moments
        shares = self._group_shares @ candidate.proportions
        centred = candidate.probabilities - (candidate.probabilities @ shares)[:, None]
        centred /= np.sqrt(rates * (1 - rates))[:, None]
        residuals = (correlations - (centred * shares) @ centred.T) * trust
        for axis in np.linalg.eigh(residuals)[1].T[::-1]:
            axis = axis / axis[np.abs(axis).argmax()]
            yield self._added(candidate, axis)
            yield self._split(candidate, axis)
            yield self._added(candidate, -axis)

    def shrunk(self, candidate: Candidate) -> Iterator[Candidate]:
        """With two attributes merged: the most alike first, and early also the least used."""
        shares = self._group_shares @ candidate.proportions
        alike = np.cov(all_profiles(candidate.size).T, aweights=shares, bias=True)
        alike /= np.sqrt(np.outer(alike.diagonal(), alike.diagonal()))
        pairs = sorted(combinations(range(candidate.size), 2), key=lambda pair: -alike[pair])
        least_used = candidate.entries.sum(axis=0).argmin()
        pairs.insert(1, next(pair for pair in pairs if least_used in pair))
        for kept, gone in dict.fromkeys(pairs):
            if self._beliefs.can_merge(candidate.origins[kept], candidate.origins[gone]):
                yield self._merged(candidate, kept, gone)

    def _from_loadings(self, origins: Origins, loadings: Floats) -> Candidate:
        loadings, profiles = loadings.clip(0, 0.8), all_profiles(len(origins)) - 0.5
        logits = logit(self._moments.rates)[:, None] + _LOGITS_PER_LOADING * loadings @ profiles.T
        sizes = np.exp(_AFFINITY * profiles.sum(axis=1) ** 2 / len(origins))
        proportions = np.tile(sizes, (len(self._group_shares), 1))
        return self._start(origins, loadings, expit(logits), proportions)

    def _added(self, old: Candidate, axis: Floats) -> Candidate:
        strengths = axis.clip(min=0)[:, None] / max(axis.max(), 1e-9)
        logits = logit(old.probabilities)
        return self._start(
            (*old.origins, ()),
            np.hstack([old.entries, strengths]),
            expit(np.hstack([logits - strengths, logits + strengths])),
            np.tile(old.proportions, 2),
        )

    def _split(self, old: Candidate, axis: Floats) -> Candidate:
        """The steps at one end of `axis` go over from their attribute to a near copy of it."""
        entries, classes = old.entries, np.arange(2**old.size)
        parent = int((axis.clip(min=0) ** 2 @ _loadings(entries)).argmax())
        moved, bit = ((0.5 + 1.5 * axis).clip(0, 1) * entries[:, parent])[:, None], 1 << parent
        by_copy = old.probabilities[:, np.append(classes & ~bit, classes | bit)]
        has_copy = np.where(classes & bit, 0.8, 0.2)
        return self._start(
            (*old.origins, ()),
            np.hstack([entries - moved * (np.arange(old.size) == parent), moved]),
            np.tile(old.probabilities, 2) * (1 - moved) + by_copy * moved,
            np.hstack([old.proportions * (1 - has_copy), old.proportions * has_copy]),
        )

    def _merged(self, old: Candidate, kept: int, gone: int) -> Candidate:
        fewer = all_profiles(old.size - 1)
        agreeing = masks_of(np.insert(fewer, gone, fewer[:, kept], axis=1))
        differing = sum(old.proportions[:, agreeing ^ 1 << k] for k in (kept, gone))
        origins, entries = list(old.origins), old.entries
        origins[kept] += origins.pop(gone)
        entries[:, kept] |= entries[:, gone]
        return self._start(
            tuple(origins),
            np.delete(entries, gone, axis=1).astype(float),
            old.probabilities[:, agreeing],
            old.proportions[:, agreeing] + differing / 2,
        )

    def _start(
        self, origins: Origins, strengths: Floats, probabilities: Floats, sizes: Floats
    ) -> Candidate:
        vectors = _strongest(strengths, self._beliefs.on(origins))
        probabilities = np.ascontiguousarray(probabilities.clip(0.02, 0.98))
        return Candidate(origins, vectors, probabilities, sizes / sizes.sum(axis=1, keepdims=True))


def group_shares(sample: Sample) -> Floats:
    """The weighted share of the respondents in each group."""
    rows = sample.canonical_rows
    sizes = np.bincount(sample.groups[rows], sample.weights[rows], sample.n_groups)
    return sizes / sizes.sum()


def _loadings(entries: Ints | Flags) -> Floats:
    return _LOADING * entries / entries.sum(axis=1, keepdims=True).clip(min=1) ** 0.7


def _strongest(strengths: Floats, believed: Floats) -> Ints:
    """Vectors of each step's strongest attributes, which keep to what is known and use all."""
    known = believed == 1
    strengths = np.where(believed == 0, -np.inf, strengths + known * (strengths.max() + 1))
    ranks = (-strengths).argsort(axis=1, kind="stable").argsort(axis=1)
    strong = strengths > strengths.max(axis=1, keepdims=True) / 2
    needs = known | (ranks == 0) | (strong & (ranks < 3))
    for k in np.flatnonzero(~needs.any(axis=0)):
        needs[(strengths[:, k] - needs.sum(axis=1)).argmax(), k] = True
    return masks_of(needs)
