"""Steps with any number of response categories, through the E-step and the closed-form M-step."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from cogdiag.engine import squarem
from cogdiag.engine.em import take_steps
from cogdiag.engine.estep import posterior
from cogdiag.engine.mstep import CLOSED_FORM, Items, allocate_work, m_step
from cogdiag.engine.tiles import LatentGroups, allocate_tile
from cogdiag.likelihood.counts import EStep
from cogdiag.likelihood.sample import Sample


def point_of(tables, proportions):
    """From each step's latent groups x categories."""
    return np.concatenate([*(table[:, 1:].ravel() for table in tables), proportions.ravel()])


def items_of(tables, floor, fixed=()):
    first = np.cumsum([0, *map(len, tables)])
    free = [at for at in range(len(tables)) if at not in fixed]
    blocks = np.array([(CLOSED_FORM, first[at], first[at + 1], 0, 0, 0, 0) for at in free])
    first_answer = np.cumsum([0, *(len(row) for table in tables for row in table)])
    lower = np.full(first[-1], floor)
    return Items(blocks, np.empty(0), np.empty((0, 2), np.int64), lower, 1 - lower, first_answer)


def sample_from(responses, tables, groups, weights, n_groups, n_classes):
    n_categories = np.array([table.shape[1] for table in tables])
    return Sample(responses, groups, weights > 0, weights, n_groups, n_classes, n_categories)


@pytest.mark.parametrize(
    ("n_rows", "n_steps", "n_classes", "n_groups", "missing", "most"),
    [
        (1, 1, 2, 1, 0.0, 3),
        (400, 12, 8, 1, 0.0, 5),
        (3000, 10, 19, 3, 0.3, 40),
        (60, 30, 9001, 2, 0.1, 4),  # several tiles
        (20, 900, 8, 1, 0.0, 6),  # a likelihood far below the smallest double
    ],
)
def test_counts_match_dense_arithmetic(n_rows, n_steps, n_classes, n_groups, missing, most):
    rng = np.random.default_rng(n_steps)
    n_categories = np.append(most, rng.integers(2, most + 1, n_steps - 1))
    tables = [rng.dirichlet(np.full(count, 2), rng.integers(2, 5)) for count in n_categories]
    of_class = np.array([rng.integers(0, len(table), n_classes, np.uint16) for table in tables])
    responses = rng.integers(0, n_categories, (n_rows, n_steps)).astype(np.int8)
    responses[rng.random(responses.shape) < missing] = -1
    groups, weights = rng.integers(0, n_groups, n_rows), rng.choice([1, 1, 2.5], n_rows)
    proportions = rng.dirichlet(np.ones(n_classes), n_groups)

    logs = np.log(proportions[groups])
    for table, own, column in zip(tables, of_class, responses.T, strict=True):
        logs[column >= 0] += np.log(table[own].T)[column[column >= 0]]
    totals = logsumexp(logs, axis=1)
    posteriors = np.exp(logs - totals[:, None])
    mass = posteriors * weights[:, None]
    answers = [
        [mass[column == category][:, own == at].sum() for category in range(most)]
        for table, own, column in zip(tables, of_class, responses.T, strict=True)
        for at in range(len(table))
    ]

    sample = sample_from(responses, tables, groups, weights, n_groups, n_classes)
    latent_groups = LatentGroups(of_class, np.cumsum([0, *map(len, tables)]))
    point = point_of(tables, proportions)
    counts = EStep(sample, latent_groups).at(point[: -proportions.size], proportions)
    assert counts.loglik == pytest.approx(weights @ totals, rel=1e-12)
    assert_allclose(counts.answers, answers, rtol=1e-9, atol=1e-12)
    assert_allclose(counts.sizes, np.eye(n_groups)[groups].T @ mass, rtol=1e-9, atol=1e-12)
    rows, out = sample.packed(), np.zeros_like(posteriors)
    posterior(rows, latent_groups, point[None], allocate_tile([rows], latent_groups), out)
    assert_allclose(out, posteriors, rtol=1e-9, atol=1e-12)
    assert (rows.steps_taken() == (responses >= 0).any(axis=0)).all()


def best_above(answers, floor):
    """Try every set of categories on the floor."""
    trials = []
    for free in map(np.array, product([False, True], repeat=len(answers))):
        if answers[free].sum():
            room = 1 - floor * np.count_nonzero(~free)
            trials.append(np.where(free, room * answers / answers[free].sum(), floor))
    return max((p for p in trials if p.min() >= floor), key=lambda p: answers @ np.log(p))


@given(st.integers(0, 10_000), st.sampled_from([1e-4, 0.12]))
def test_the_m_step_matches_brute_force(seed, floor):
    rng = np.random.default_rng(seed)
    shapes = [(2, 4), (3, 2), (2, 3), (2, 6), (2, 2)]
    before = [rng.dirichlet(np.full(count, 100), size) for size, count in shapes]
    answers = [rng.exponential(5, shape) * (rng.random(shape) > 0.3) for shape in shapes]
    imagined = [rng.random(shape) * (at != 0) for at, shape in enumerate(shapes)]
    answers[0][0], answers[0][1, 0] = 0, 1  # nobody reaches the first latent group
    sizes, shares = rng.random(4), rng.dirichlet(np.ones(4))

    items, point = items_of(before, floor, fixed=[2]), point_of(before, shares)
    counts = np.concatenate([*map(np.ravel, answers), sizes])
    pseudo_counts, updated = np.concatenate([*map(np.ravel, imagined), np.ones(4)]), point.copy()
    log_prior = m_step(items, pseudo_counts, 1, counts, point, updated, *allocate_work(items))

    after = [
        np.array(
            [best_above(row if row.any() else p, floor) for row, p in zip(a + b, old, strict=True)]
        )
        for a, b, old in zip(answers, imagined, before, strict=True)
    ]
    after[2] = before[2]
    assert_allclose(updated, point_of(after, (sizes + 1) / (sizes + 1).sum()), atol=1e-12)
    of_items = sum(np.sum(a * np.log(p)) for a, p in zip(imagined, before, strict=True))
    assert log_prior == pytest.approx(of_items + np.log(shares).sum())


def test_em_recovers_items_whose_options_point_to_classes():
    rng, n = np.random.default_rng(0), 4000
    tables = [0.8 * np.eye(count) + 0.2 / count for count in (4, 2, 3, 4, 2, 4)]
    tables[0][0] = 0.9, 0.1, 0, 0  # options that nobody in a latent group chooses
    of_class = np.array([np.arange(4) % len(table) for table in tables], np.uint16)
    classes = rng.choice(4, n, p=[0.4, 0.3, 0.2, 0.1])
    edges = [table[own[classes]].cumsum(1) for table, own in zip(tables, of_class, strict=True)]
    responses = np.column_stack([(each < rng.random((n, 1))).sum(axis=1) for each in edges])
    sample = sample_from(responses.astype(np.int8), tables, np.zeros(n, int), np.ones(n), 1, 4)

    e_step = EStep(sample, LatentGroups(of_class, np.cumsum([0, *map(len, tables)])))
    vague = [0.2 * table + 0.8 / len(table) for table in tables]
    items, start = items_of(tables, 1e-4), point_of(vague, np.full(4, 0.25))
    bounds = np.full(len(start), 1e-4), np.ones(len(start))
    state = squarem.begin(start, start, bounds, squarem.Stopping(1e-8, 500))
    memory = e_step.tile, np.empty(e_step.n_counts), *allocate_work(items)
    inputs = sample.chunks[0], e_step.latent_groups, items, np.empty(0)
    assert take_steps(*inputs, state, *memory, 500) == squarem.CONVERGED
    truth = point_of(tables, np.array([0.4, 0.3, 0.2, 0.1]))
    assert np.abs(state.best - truth).max() < 0.05
    assert e_step.at_point(state.best)[0] > e_step.at_point(truth.clip(min=1e-12))[0]
