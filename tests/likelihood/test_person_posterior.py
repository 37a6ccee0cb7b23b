"""Forward-backward, its draws and its gradients, against a list of every path."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from persons import READ, Q, repeated_test
from scipy.special import expit, logit

import cogdiag as cd
from cogdiag.likelihood.person_posterior import PersonPosterior
from cogdiag.likelihood.smoothing import Smoother
from cogdiag.uncertainty.person_information import PersonCoordinates

LEVELS = Q.assign(A3=Q["A3"] * np.resize([1, 2], len(Q)))
CASES = {
    "by attribute": {},
    "free": {"transitions": "free"},
    "no forgetting": {"forgetting": False},
    "free, no forgetting": {"transitions": "free", "forgetting": False},
    "hierarchy": {"hierarchy": [("A3", "A1"), ("A1", "A2")]},
    "levels in a hierarchy": {"q": LEVELS, "hierarchy": [("A3", "A1")]},
    "covariate, groups": {"covariates": ["x"], "groups": "arm"},
    "covariate, trait, weights": {"covariates": ["x"], "structure": "higher-order", "weights": "w"},
    "freed item": {"transitions": "free", "groups": "arm", "free_items": ["i01"]},
}


@pytest.fixture(params=CASES, scope="module")
def fit(request):
    """Three occasions, with gaps and absences, at values that are no maximum."""
    table, _ = repeated_test(14, occasions=3)
    rng = np.random.default_rng(1)
    table[Q.index] = table[Q.index].mask(rng.random((len(table), len(Q))) < 0.2)
    table = (
        table.assign(w=1 + table["id"] % 3).drop([0, 4, 8, 10, 11]).sample(frac=1, random_state=0)
    )
    keywords = {"q": Q, "transitions": "attribute"} | CASES[request.param]
    with pytest.warns(cd.CogdiagWarning, match="did not converge"):
        found = cd.fit(table, **READ, **keywords, starts=1, max_iterations=1, plug_in=True)
    params = found.model.structure.neutral() + rng.uniform(
        0, 0.15, len(found.estimates.structure_params)
    )
    structure = found.model.structure
    (first, slopes, moves), transitions = structure.split(params), structure.transitions
    if transitions.name == "free":
        moves = transitions.from_matrices(transitions.matrices(moves))
    params = structure.join(
        structure.first.approximate(structure.first.proportions(first)), moves, slopes
    )
    probabilities = rng.uniform(0.1, 0.9, len(found.estimates.probabilities))
    values = replace(found.estimates, probabilities=probabilities, structure_params=params)
    return replace(found, estimates=values, convergence=None)


def permitted(classes, profile, k, level):
    """Whether the profile has all that this level of an attribute needs."""
    needed = [(a, min(level, classes.levels[a] - 1)) for a, b in classes.hierarchy if b == k]
    return all(profile[a] >= least for a, least in [(k, level - 1), *needed])


def move(structure, moves, cohort, interval, x, before, after):
    transitions, classes = structure.transitions, structure.classes
    if transitions.name == "free":
        return transitions.matrices(moves)[cohort, interval, before, after]
    rates, slopes = transitions.split(moves)
    old, new, probability = classes.profiles[before], classes.profiles[after], 1.0
    for at, (k, level) in enumerate(transitions.levels):
        had, passing = int(old[k] >= level), 1.0
        if transitions.forgetting or not had:
            passing = expit(logit(rates[cohort, interval, at, had]) + slopes[at, had] @ x)
        if permitted(classes, new, k, level):
            probability *= passing if new[k] >= level else 1 - passing
    return probability


def joint_of_paths(fit, person, parts, probabilities):
    """Classes x classes x classes: the probability of each path and of the person's responses."""
    model, occasions = fit.model, fit.responses.occasions
    structure, n_classes = model.structure, len(model.classes)
    rows = {occasions.of_row[row]: row for row in np.flatnonzero(occasions.persons == person)}
    some, x = next(iter(rows.values())), np.empty(0)
    cohort = fit.responses.groups[some] if model.cohorts else 0
    if model.regressors:
        x = (fit.responses.covariates.matrix[some] - model.regressors.means) / model.regressors.sds
    passing = replace(fit.estimates, probabilities=probabilities).step_probabilities()
    likelihoods = np.ones((3, n_classes))
    for occasion, row in rows.items():
        for answer, p in zip(fit.sample.binary[row], passing, strict=True):
            likelihoods[occasion] *= {1: p, 0: 1 - p, -1: 1}[answer]
    has = [model.classes.profiles[:, k] >= level for k, level in structure.transitions.levels]
    first = parts.first[cohort] * np.exp((parts.slopes @ x) @ has)
    pairs = list(product(range(n_classes), repeat=2))
    one, two = (
        np.reshape(
            [move(structure, parts.moves, cohort, t, x, *pair) for pair in pairs], (n_classes, -1)
        )
        for t in (0, 1)
    )
    assert one.sum(axis=1) == pytest.approx(1)
    return np.einsum("a,ab,bc,a,b,c->abc", first / first.sum(), one, two, *likelihoods), rows


def posterior_of(fit):
    return PersonPosterior(fit.estimates, fit.responses, fit.sample)


def test_likelihood_posteriors_and_changes(fit):
    values, posterior = fit.estimates, posterior_of(fit)
    parts, reaches = (
        fit.model.structure.parts(values.structure_params),
        fit.model.classes.reaching(),
    )
    persons, loglik = posterior.persons, 0
    for at, first_row in enumerate(persons.first_rows):
        person = fit.responses.occasions.persons[first_row]
        joint, rows = joint_of_paths(fit, person, parts, values.probabilities)
        loglik += persons.weights[at] * np.log(joint.sum())
        joint /= joint.sum()
        for occasion, row in rows.items():
            expected = np.einsum(f"abc->{'abc'[occasion]}", joint)
            assert posterior.of_rows([row])[0] == pytest.approx(expected, abs=1e-12)
        for interval, pair in enumerate(pairwise("abc")):
            moves = np.einsum(f"abc->{''.join(pair)}", joint)
            gains, losses = (each[at, interval] for each in posterior.changes)
            assert gains == pytest.approx(np.diag((1 - reaches.T) @ moves @ reaches), abs=1e-12)
            assert losses == pytest.approx(np.diag(reaches.T @ moves @ (1 - reaches)), abs=1e-12)
    assert fit.loglik == pytest.approx(loglik, rel=1e-12)


def test_counts_are_sums_of_the_posteriors(fit):
    posterior, model = posterior_of(fit), fit.model
    persons, by_row = posterior.persons, posterior.of_rows(slice(None))
    weights = np.zeros(len(by_row))
    weights[persons.rows[persons.rows >= 0]] = persons.weights.repeat(3)[persons.rows.ravel() >= 0]
    expected = [
        [np.bincount(groups, (weights * (answers == answer)) @ by_row) for answer in (0, 1)]
        for answers, groups in zip(fit.sample.binary.T, model.latent_groups.of_class, strict=True)
    ]
    assert posterior.expected_answers == pytest.approx(np.hstack(expected).T, abs=1e-12)


def test_drawn_paths_follow_the_posterior(fit):
    values, structure, n = fit.estimates, fit.model.structure, 4000
    persons, parts = posterior_of(fit).persons, structure.parts(values.structure_params)
    smoother = Smoother(structure, fit.model.latent_groups, persons.take(np.full(n, 3)))
    chain = structure.markov(parts, persons.strata)
    paths = smoother.draw(values.probabilities, chain, np.random.default_rng(0))
    person = fit.responses.occasions.persons[persons.first_rows[3]]
    joint, _ = joint_of_paths(fit, person, parts, values.probabilities)
    counts, expected = np.zeros_like(joint), n * joint / joint.sum()
    np.add.at(counts, tuple(paths.T), 1)
    assert not counts[expected == 0].any()
    assert (np.abs(counts - expected) < 4.5 * np.sqrt(expected) + 3).all()


def test_gradients_are_those_of_each_persons_likelihood(fit):
    coordinates, values = PersonCoordinates(fit), fit.estimates
    persons, structure = posterior_of(fit).persons, fit.model.structure
    smoother = Smoother(structure, fit.model.latent_groups, persons)

    def logliks(parts, probabilities=values.probabilities):
        chain = structure.markov(parts, persons.strata)
        return smoother.smooth(smoother.chunks[0], probabilities, chain).logliks

    nudged = values.probabilities + 1e-7 * np.eye(len(values.probabilities))
    by_item = [
        (logliks(coordinates.parts, each) - logliks(coordinates.parts)) / 1e-7 for each in nudged
    ]
    gradients = np.hstack([np.transpose(by_item), coordinates.jacobian(logliks)])
    bread, meat = coordinates.products(items_only=False)
    expected = (gradients.T * persons.weights**2) @ gradients
    assert (bread if meat is None else meat) == pytest.approx(expected, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("name", CASES)
def test_em_ends_where_no_direction_leads_higher(name):
    table, _ = repeated_test(600, slopes=(1, 0.5), loss=0.2)
    keywords = {"q": Q, "transitions": "attribute"} | CASES[name]
    fit = cd.fit(table.assign(w=1 + table["id"] % 3), **READ, **keywords, starts=1, plug_in=True)
    coordinates, structure = PersonCoordinates(fit), fit.model.structure
    persons = posterior_of(fit).persons
    smoother = Smoother(structure, fit.model.latent_groups, persons)

    def loglik(parts):
        chain = structure.markov(parts, persons.strata)
        return np.array([smoother.counts(fit.estimates.probabilities, chain).loglik])

    slopes = pd.Series(coordinates.jacobian(loglik)[0])
    known = coordinates.products(items_only=False).bread.diagonal()[fit.model.n_latent_groups :]
    assert fit.converged
    assert loglik(coordinates.parts) == pytest.approx(fit.loglik, abs=1e-6)
    # On a bound the slope may point outwards; it is in standard errors.
    assert (slopes / np.sqrt(known + 1e-9)).abs().median() < 0.01


def test_chunks_change_nothing(fit):
    values, structure = fit.estimates, fit.model.structure
    persons = posterior_of(fit).persons
    chain = structure.markov(structure.parts(values.structure_params), persons.strata)
    whole, in_chunks = (
        Smoother(structure, fit.model.latent_groups, persons, 2, most).counts(
            values.probabilities, chain
        )
        for most in (np.inf, 3)
    )
    arrays = ([each.loglik, each.answers, *each.first, each.tallies] for each in (whole, in_chunks))
    for first, second in zip(*arrays, strict=True):
        assert first == pytest.approx(second, rel=1e-10)
