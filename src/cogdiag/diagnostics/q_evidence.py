"""Change a row of the Q-matrix only where its responses clearly favour another vector.

The other items place each respondent among a vector's latent groups, and the item's success is
regressed on those posteriors. That gives a normal approximation to the likelihood of the success
probabilities, whose average over the usual forms of an item has a closed form.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.diagnostics.form_evidence import log_marginals
from cogdiag.diagnostics.pvaf import Candidates
from cogdiag.results.fit import Fit
from cogdiag.uncertainty.gradient_products import DistinctRows, distinct_rows
from cogdiag.uncertainty.sampling_design import count_clusters, has_design

LEAST_BAYES_FACTOR = 3
MOST_ATTRIBUTES = 8  # in a vector that is weighed
# The posteriors rest on estimates, and so are too sharp. With this many respondents per
# parameter, evidence counts half. Set by simulation, as is the least Bayes factor.
_RESPONDENTS_FOR_HALF = 3
# A fitted probability nearer than this to 0 or 1 would give single responses too much weight.
_LEAST_PROBABILITY = 0.08
# DINO, three gradual forms, DINA, and a loose one.
_FORMS = (
    (1e-9, 0.0, 0.03),
    (0.5, 0.04, 0.03),
    (1.0, 0.04, 0.03),
    (2.0, 0.04, 0.03),
    (1e9, 0.0, 0.03),
    (1.0, 0.1, 0.15),
)


def search_by_evidence(
    fit: Fit, candidates: Candidates, allowed: Flags, cutoff: float
) -> tuple[Ints, Floats]:
    """Each row's position among `candidates`, and its log Bayes factor over the current vector.

    A row moves by one entry at a time, to the best supported vector, while the evidence suffices.
    """
    vectors, sizes = candidates.vectors, candidates.sizes
    chosen, gains = candidates.find(fit.model.q.entries), np.zeros(len(allowed))
    allowed = allowed & (sizes <= MOST_ATTRIBUTES)
    discount = fit.n / (fit.n + _RESPONDENTS_FOR_HALF * fit.model.n_params)
    searching = np.flatnonzero(sizes[chosen] <= MOST_ATTRIBUTES).tolist()
    for _ in range(2 * vectors.shape[1]):
        near = {
            row: _moves(candidates, row, chosen[row], allowed[row], cutoff) for row in searching
        }
        trials = {row: np.append(chosen[row], each) for row, each in near.items() if each.size}
        if not trials:
            break
        searching = []
        for row, logs in _weigh(fit, {row: vectors[each] for row, each in trials.items()}).items():
            log_factors = (discount * (logs - logs[0])).round(9)
            if log_factors.max() > np.log(LEAST_BAYES_FACTOR):
                chosen[row] = trials[row][log_factors.argmax()]
                gains[row] += log_factors.max()
                searching.append(row)
    return chosen, gains


def _moves(candidates: Candidates, row: int, start: int, allowed: Flags, cutoff: float) -> Ints:
    """The allowed candidates that differ from `start` in one entry."""
    differing = candidates.vectors != candidates.vectors[start]
    allowed = allowed & (differing.sum(axis=1) == 1)
    # In a large sample even a trifling effect has evidence.
    if candidates.pvaf[row, start] > cutoff:
        allowed &= candidates.sizes <= candidates.sizes[start]
    return np.flatnonzero(allowed)


def _latent_groups_of(vector: Ints, profiles: Ints) -> Ints:
    """Each profile's latent group under a vector; the bits are the vector's attributes."""
    attributes = np.flatnonzero(vector)
    return (profiles[:, attributes] >= vector[attributes]) @ 2 ** np.arange(len(attributes))


def _weigh(fit: Fit, vectors: Mapping[int, Ints]) -> dict[int, Floats]:
    """The log marginal likelihoods of some rows' vectors, up to a constant for each row."""
    regressions = {row: _Regression(fit, row, each) for row, each in vectors.items()}
    rows, posterior = distinct_rows(fit), fit.plug_in.posterior
    for run, by_class in posterior.pattern_runs(posterior.every_attribute, rows.examples):
        clusters = None if rows.clusters is None else rows.clusters[run]
        part = DistinctRows(rows.sample.take(run), rows.squares[run], clusters, rows.examples[run])
        for regression in regressions.values():
            regression.add(part, by_class)
    return {row: regression.log_evidence() for row, regression in regressions.items()}


class _Regression:
    """One row's responses on the posteriors of each vector's latent groups, given the others."""

    def __init__(self, fit: Fit, row: int, vectors: Ints) -> None:
        model, values = fit.model, fit.estimates
        self._steps = np.array([model.steps_of(group)[row] for group in range(model.n_groups)])
        own = [values.probabilities[model.steps[at].latent_groups] for at in self._steps]
        self._ends = np.mean([each[[0, -1]] for each in own], axis=0)
        probabilities = np.array(own).take(model.latent_groups.of_class[self._steps[0]], axis=1)
        self._inverse_likelihoods = 1 / np.stack([1 - probabilities, probabilities])
        self._latent_groups = [
            _latent_groups_of(vector, model.classes.profiles) for vector in vectors
        ]
        self._sizes = np.count_nonzero(vectors, axis=1).tolist()
        edges = np.cumsum([0, *(2**size for size in self._sizes)])
        self._columns = [slice(*ends) for ends in pairwise(edges)]
        self._totals = np.zeros(edges[-1])
        self._products = [np.zeros((2**size, 2**size)) for size in self._sizes]
        self._design = _DesignEffect(fit, edges[-1]) if has_design(fit) else None

    def add(self, rows: DistinctRows, posterior: Floats) -> None:
        binary, groups, weights = rows.sample.binary, rows.sample.groups, rows.sample.weights
        responses = binary[np.arange(len(groups)), self._steps[groups]]
        taken = np.flatnonzero(responses >= 0)
        responses, weights = responses[taken], weights[taken]
        others = self._inverse_likelihoods[responses, groups[taken]]
        others *= posterior if len(taken) == len(posterior) else posterior[taken]
        masses = others @ self._membership()
        likelihoods = 1 / masses[:, self._columns[0]].sum(axis=1)
        masses *= likelihoods[:, None]
        bounded = likelihoods.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        precisions = 1 / (bounded * (1 - bounded))
        self._totals += (weights * precisions * responses) @ masses
        weighted = masses.T * (weights * precisions)
        for products, columns in zip(self._products, self._columns, strict=True):
            products += weighted[columns] @ masses[:, columns]
        if self._design:
            gradients = masses * ((2 * responses - 1) * (1 - likelihoods) * precisions)[:, None]
            self._design.add(gradients, rows, taken)

    def _membership(self) -> Floats:
        """Classes x all vectors' latent groups: too large to keep for each row of the Q-matrix."""
        membership = np.zeros((len(self._latent_groups[0]), len(self._totals)))
        for of_class, columns in zip(self._latent_groups, self._columns, strict=True):
            membership[np.arange(len(of_class)), columns.start + of_class] = 1
        return membership

    def log_evidence(self) -> Floats:
        effect = self._design.value if self._design else 1.0
        parts = zip(self._columns, self._products, strict=True)
        return np.array(
            [
                _log_marginal(self._totals[columns] / effect, products / effect, self._ends)
                for columns, products in parts
            ]
        )


class _DesignEffect:
    """How much more the gradients vary under the weights and clusters than in a simple sample."""

    def __init__(self, fit: Fit, n_columns: int) -> None:
        self._n_clusters = count_clusters(fit)
        self._simple = self._weighted = self._between = 1e-300
        self._total, self._carried = np.zeros((2, n_columns))
        self._last_cluster = -1  # which may go on in the next run

    def add(self, gradients: Floats, rows: DistinctRows, taken: Ints) -> None:
        squares, weights = np.einsum("ij,ij->i", gradients, gradients), rows.sample.weights[taken]
        self._simple += weights @ squares
        self._weighted += rows.squares[taken] @ squares
        if rows.clusters is not None:
            clusters = np.append(self._last_cluster, rows.clusters[taken])
            parts = np.vstack([self._carried, gradients * weights[:, None]])
            totals = np.add.reduceat(parts, np.flatnonzero(np.diff(clusters, prepend=-2)))
            self._between += (totals[:-1] ** 2).sum()
            self._carried, self._last_cluster = totals[-1], clusters[-1]
            self._total += weights @ gradients

    @property
    def value(self) -> float:
        if not (count := self._n_clusters):
            return self._weighted / self._simple
        between = self._between + self._carried @ self._carried - self._total @ self._total / count
        # An estimate from few clusters can fall far too low by chance.
        return max(self._weighted, float(between) * count / (count - 1)) / self._simple


def _log_marginal(totals: Floats, products: Floats, ends: Floats) -> float:
    logs = log_marginals(totals, products, ends, _FORMS)
    return float(np.logaddexp.reduce(logs) - np.log(len(logs)))
