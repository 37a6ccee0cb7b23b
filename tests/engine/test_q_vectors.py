"""The choice of q-vectors against a search of all of them, by plain sums."""

import numpy as np
import pytest
from scipy.special import xlogy

from cogdiag.engine.q_vectors import choose_vectors, sum_supersets
from cogdiag.workflows.discovery.forms import allocate_scratch, forms_of

CLASSES = np.arange(16)


def test_each_class_gets_the_sum_of_those_that_contain_it():
    values = np.random.default_rng(0).random((3, 16, 2))
    expected = (CLASSES[:, None] & ~CLASSES == 0) @ values
    sum_supersets(values.reshape(3, -1), 2)
    np.testing.assert_allclose(values, expected)


def best_by_brute_force(counts, costs):
    scored = []
    for vector in np.flatnonzero(np.isfinite(costs)):
        for passes in (CLASSES & vector == vector, CLASSES & vector > 0):
            fitted = np.where(
                passes, *(counts[e, 1].sum() / counts[e].sum() for e in (passes, ~passes))
            )
            loglik = xlogy(counts[:, 1], fitted).sum() + xlogy(counts[:, 0], 1 - fitted).sum()
            scored.append((loglik - costs[vector], vector, fitted))
    return max(scored, key=lambda each: each[0])[1:]


def choose(counts, costs, start, uses):
    forms, sums = forms_of(("dina", "dino"), 4), counts.reshape(1, -1).copy()
    vectors, fitted = np.array([start]), np.empty((1, 16))
    sum_supersets(sums, 2)
    inputs = sums, costs[None], np.ones(1), 1.0, 8, forms, allocate_scratch(forms)
    choose_vectors(*inputs, vectors, np.array([-1]), uses, fitted)
    return vectors[0], fitted[0]


def counts_of(passes, seed):
    rng = np.random.default_rng(seed)
    answered = rng.integers(40, 80, 16)
    right = rng.binomial(answered, np.where(passes, 0.85, 0.2))
    return np.column_stack([answered - right, right]).astype(float)


@pytest.mark.parametrize("true", [0b0100, 0b1010, 0b0111])
@pytest.mark.parametrize("needs_all", [True, False])
def test_it_ends_at_the_best_vector_and_form(true, needs_all):
    counts = counts_of(CLASSES & true == true if needs_all else CLASSES & true > 0, true)
    costs, uses = np.where(CLASSES, 1.0, np.inf), np.full(4, 5)
    vector, fitted = choose(counts, costs, 1, uses)
    expected_vector, expected = best_by_brute_force(counts, costs)
    assert vector == expected_vector == true
    np.testing.assert_allclose(fitted, expected)
    assert uses.tolist() == [5 + (true >> k & 1) - (k == 0) for k in range(4)]


def test_it_keeps_to_the_permitted_vectors_and_to_an_attributes_last_step():
    counts, costs = counts_of(CLASSES & 2 > 0, 0), np.where(CLASSES, 0.0, np.inf)
    assert choose(counts, costs, 1, np.array([2, 5, 5, 5]))[0] == 2
    assert choose(counts, costs, 1, np.array([1, 5, 5, 5]))[0] == 3
    assert not choose(counts, np.where(CLASSES & 2, np.inf, costs), 1, np.full(4, 5))[0] & 2
