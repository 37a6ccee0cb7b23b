"""The accuracy of a test whose parameters are known, and the items that would raise it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.likelihood.enumeration import best_classes
from cogdiag.models.model import Model
from cogdiag.results.fit import Calibration
from cogdiag.results.respondents import likeliest_levels
from cogdiag.workflows.simulation.population import Draw, Population

MOST_NEW_ITEMS = 300
# Simulated samples behind a ceiling; the search over added items tries many, so each gets fewer.
_N_SAMPLES, _N_SAMPLES_FOR_ITEMS = 300, 60


def seed_of(*identity: int) -> int:
    """A seed of its own for each sample."""
    return int(np.random.SeedSequence(identity).generate_state(1, np.uint64)[0])


class ExpectedAccuracy:
    """Judges profiles by their posterior probability under the true values.

    That has the same mean as comparing them with the true profiles, and far less noise.
    """

    def __init__(self, draw: Draw) -> None:
        self.with_truth = draw.scored_with_truth()

    def best_possible(self, method: str) -> Ints:
        """The profiles that a calibration on endless data would assign."""
        learnable = _learnable(self.with_truth.estimates)
        return replace(self.with_truth, estimates=learnable).assigned(method)

    def accuracy(self, *assignments: Ints) -> Floats:
        """For each assignment: the expected accuracy of whole profiles, then of each attribute."""
        model = self.with_truth.model
        totals = np.zeros((len(assignments), 1 + len(model.q.attributes)))
        for run, posterior in self.with_truth.posteriors():
            totals += [_hits(model, posterior, assigned[run]) for assigned in assignments]
        return totals / len(assignments[0])


def _learnable(truth: Calibration) -> Calibration:
    """No sample shows how classes that no item tells apart share their mass."""
    if not truth.model.leaves_attributes_open:
        return truth
    sets = truth.model.equivalence_classes.of_class
    equal = np.bincount(sets, truth.proportions[0]) / np.bincount(sets)
    return replace(truth, structure_params=equal[sets])


def _hits(model: Model, posterior: Floats, assigned: Ints) -> Floats:
    classes, rows = model.classes, np.arange(len(posterior))
    found, n_levels = classes.find(assigned), max(classes.levels)
    at_level = classes.profiles[:, :, None] == np.arange(n_levels)
    marginals = posterior @ at_level.reshape(len(classes), -1)
    columns = np.arange(assigned.shape[1]) * n_levels + assigned
    whole = posterior[rows, found][found >= 0].sum()
    return np.append(whole, marginals[rows[:, None], columns].sum(axis=0))


def _samples(population: Population, seed: int, count: int) -> list[tuple[int, int]]:
    """Sizes and seeds of many small samples, so that true values drawn from ranges average out."""
    size = min(max(2**16 // len(population.model.classes), 30), 500)
    return [(size, seed_of(seed, 0, at)) for at in range(count)]


class Ceiling(NamedTuple):
    """Accuracy with known parameters."""

    profile: float
    standard_error: float
    attributes: Floats


def ceiling(population: Population, method: str, seed: int) -> Ceiling:
    """Classify many simulated respondents with the true values."""
    samples = (
        ExpectedAccuracy(population.draw(*each)) for each in _samples(population, seed, _N_SAMPLES)
    )
    rates = np.vstack([each.accuracy(each.best_possible(method)) for each in samples])
    means = rates.mean(axis=0)
    return Ceiling(float(means[0]), float(rates[:, 0].std(ddof=1) / len(rates) ** 0.5), means[1:])


class Lengthening(NamedTuple):
    """Items that each measure one attribute, and the ceiling that they would give."""

    counts: dict[str, int]
    guess: float
    slip: float
    ceiling: float


def lengthen(population: Population, method: str, goal: float, seed: int) -> Lengthening | None:
    """Add items of average quality, each on the attribute then weakest, until `goal` is met."""
    model, rng = population.model, np.random.default_rng([seed, 0, 1])
    count = min(_N_SAMPLES_FOR_ITEMS, max(2**19 // len(model.classes), 1))
    draws = [population.draw(*each) for each in _samples(population, seed, count)]
    posterior = np.vstack([p for draw in draws for _, p in draw.scored_with_truth().posteriors()])
    classes = np.concatenate([draw.classes for draw in draws])
    latent_groups, first = (
        np.mean([draw.truth.probabilities for draw in draws], axis=0),
        model.latent_groups.first,
    )
    guess, top = float(latent_groups[first[:-1]].mean()), float(latent_groups[first[1:] - 1].mean())
    reached, columns = model.classes.reaching(), model.classes.level_columns
    by_name = np.argsort([model.q.attributes[k] for k, _ in columns], kind="stable")
    counts: dict[str, int] = {}
    for _ in range(MOST_NEW_ITEMS):
        certainty = np.abs(posterior @ reached - 0.5).mean(axis=0)
        weakest = by_name[certainty[by_name].argmin()]
        probabilities = np.where(reached[:, weakest], top, guess)
        passed = rng.random(len(classes)) < probabilities[classes]
        posterior *= np.where(passed[:, None], probabilities, 1 - probabilities)
        posterior /= posterior.sum(axis=1, keepdims=True)
        name = model.q.attributes[columns[weakest][0]]
        counts[name] = counts.get(name, 0) + 1
        if method == "eap":
            assigned = likeliest_levels(model, posterior @ reached, 0.5)
        else:
            assigned = model.classes.profiles[best_classes(posterior)[0]]
        if (accuracy := _hits(model, posterior, assigned)[0] / len(classes)) >= goal:
            return Lengthening(counts, guess, 1 - top, float(accuracy))
    return None
