"""From the search's leader to the most probable entries, and how sure each is."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.models.links import expit
from cogdiag.workflows.discovery.candidate import Candidate
from cogdiag.workflows.discovery.evidence import weigh_vectors
from cogdiag.workflows.discovery.masks import all_profiles, entries_of
from cogdiag.workflows.discovery.search import Search

# The other steps' values are taken as true, which overstates the evidence. These shares of it give
# honest certainties in simulation: for a step's own vectors, and between whole matrices.
_TRUST, _TRUST_BETWEEN_RIVALS = 0.7, 0.5
# How many imagined items hold the test's own shares of vector sizes near the usual ones.
_IMAGINED_ITEMS = 8
_ROUNDS, _LEAST_GAIN = 3, 0.04


class Settled(NamedTuple):
    """The final candidate, and steps x attributes: the probability that each entry is right."""

    candidate: Candidate
    certainty: Floats


def settle(search: Search) -> Settled:
    """Give each entry its likelier value. Under one given model, the leader's vectors stay."""
    task, candidate = search.task, search.leader
    believed = task.beliefs.on(candidate.origins)
    posterior = _posterior(candidate, search)
    for _ in range(0 if task.model else _ROUNDS):
        vectors = _keeping_attributes(_fewest_errors(posterior, candidate.size), candidate)
        if np.array_equal(vectors, candidate.vectors):
            break
        candidate = search.refiner.refine(
            replace(candidate, vectors=vectors), _LEAST_GAIN, moving=False
        )
        posterior = _posterior(candidate, search)
    tempered = posterior**_TRUST
    needed = tempered @ all_profiles(candidate.size) / tempered.sum(axis=1, keepdims=True)
    certainty = np.where(candidate.entries, needed, 1 - needed)
    certainty = np.minimum(certainty, _against_rivals(search, candidate)).clip(0, 1)
    return Settled(candidate, np.where(np.isin(believed, (0, 1)), 1.0, certainty))


def _posterior(candidate: Candidate, search: Search) -> Floats:
    """Steps x vectors. How common each size and each form is, is learnt from all steps together."""
    costs = search.refiner.costs(candidate.origins)
    largest, effect = search.task.beliefs.largest_vector, search.refiner.design_effect
    steps, vectors, logs = weigh_vectors(candidate, search.task.sample, largest, effect)
    size_of = all_profiles(candidate.size).sum(axis=1)
    expected = np.bincount(size_of, np.exp(-costs).sum(axis=0)) + 1e-9
    imagined, sizes = _IMAGINED_ITEMS / len(costs), size_of[vectors]
    logs = learnt = logs - costs[steps, vectors, None]
    for _ in range(3):
        weights = _normalised(learnt, steps)
        observed = np.bincount(sizes, weights.sum(axis=1), len(expected))
        by_form = weights[sizes > 1].sum(axis=0) + 1
        by_size = observed / expected + imagined
        learnt = logs + np.log(by_size[sizes, None] * by_form)
    posterior = np.zeros(costs.shape)
    posterior[steps, vectors] = _normalised(learnt, steps).sum(axis=1)
    return posterior


def _normalised(logs: Floats, steps: Ints) -> Floats:
    """Weights that sum to one over all the rows of each step."""
    totals = np.full(steps.max() + 1, -np.inf)
    np.logaddexp.at(totals, steps, np.logaddexp.reduce(logs, axis=1))
    return np.exp(logs - totals[steps, None])


def _fewest_errors(posterior: Floats, size: int) -> Ints:
    """Of each step's possible vectors, the one with the fewest wrong entries to expect."""
    profiles = all_profiles(size)
    errors = (1 - 2 * posterior @ profiles) @ profiles.T
    return np.where(posterior > 0, errors, np.inf).argmin(axis=1)


def _keeping_attributes(vectors: Ints, candidate: Candidate) -> Ints:
    """The new vectors, but the old ones of the steps of an attribute that would have none."""
    while not (used := entries_of(vectors, candidate.size).any(axis=0)).all():
        vectors = np.where(candidate.entries[:, ~used].any(axis=1), candidate.vectors, vectors)
    return vectors


def _against_rivals(search: Search, final: Candidate) -> Floats:
    """No entry is surer than the leader is of its lead over a run that ended with the other value.

    That covers changes in many steps at once, which weighing one step at a time cannot see.
    """
    from scipy.optimize import linear_sum_assignment

    leader, ceiling = search.leader, np.ones(final.entries.shape)
    for entries, score in search.rivals:
        if entries.shape == ceiling.shape:
            differences = (leader.entries[:, :, None] != entries[:, None, :]).sum(axis=0)
            entries = entries[:, linear_sum_assignment(differences)[1]]
            disputed = (entries != leader.entries) & (entries != final.entries)
            lead = (leader.score - score) / search.refiner.design_effect
            sure = expit(np.array(_TRUST_BETWEEN_RIVALS * lead))
            ceiling[disputed] = np.minimum(ceiling[disputed], sure)
    return ceiling
