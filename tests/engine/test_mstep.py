from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint, minimize
from small_tests import q_frame

from cogdiag.data import as_qmatrix
from cogdiag.engine.mstep import allocate_work, maximize
from cogdiag.models.constraints import item_constraints
from cogdiag.models.specify import specify, with_bounds


def m_step(model, answers, repeats=1, start=None):
    items, p = item_constraints(model)
    p = p if start is None else start.copy()
    for _ in range(repeats):
        work, int_work = allocate_work(items)
        work[:], int_work[:] = np.nan, -99  # what memory held before must not matter
        maximize(items, 1, answers.ravel(), p, work, int_work)
    return p


@given(st.integers(0, 10_000))
def test_monotone_gdina_is_the_max_min_of_pooled_rates(seed):
    model = specify(as_qmatrix(q_frame("111")))
    answers = np.random.default_rng(seed).exponential(size=(8, 2)) ** 3 + 0.01
    patterns = model.steps[0].design.patterns
    below = (patterns[:, None] <= patterns).all(axis=2)
    subsets = np.array(list(product([False, True], repeat=8)))
    uppers = [each for each in subsets if not below[np.ix_(each, ~each)].any()]

    def rate(latent_groups):
        return answers[latent_groups, 1].sum() / answers[latent_groups].sum()

    expected = [
        max(
            min(rate(a & ~b) for b in uppers if not b[latent_group])
            for a in uppers
            if a[latent_group]
        )
        for latent_group in range(8)
    ]
    # The level sets of the start are a guess at the result's: all tied, none, right or wrong.
    for start in (None, np.linspace(0.1, 0.9, 8), np.array(expected), m_step(model, answers[::-1])):
        found = m_step(model, answers, start=start)
        assert_allclose(found, np.clip(expected, 1e-4, 1 - 1e-4), atol=1e-10)


@given(st.integers(0, 10_000))
def test_a_wide_item_gets_the_same_regression_from_any_start(seed):
    model, rng = specify(as_qmatrix(q_frame("111111"))), np.random.default_rng(seed)
    answers = rng.exponential(size=(64, 2)) ** 3 + 0.01
    answers[:, 1] *= 0.2 + model.mastered_share
    found = m_step(model, answers)
    assert np.diff(found[model.blocks[0].edges]).min() >= 0
    for start in (rng.random(64), m_step(model, answers * rng.uniform(0.5, 2, (64, 2)))):
        assert_allclose(m_step(model, answers, start=start), found, atol=1e-10)


@pytest.mark.parametrize("name", ["acdm", "llm", "rrum", "lcdm:2", "nida", "nido", "gdina"])
@pytest.mark.parametrize("monotone", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_no_general_optimiser_does_better(name, monotone, seed):
    model = specify(as_qmatrix(q_frame("1111 1100")), name, monotone=monotone)
    if seed % 2:
        model = with_bounds(model, {"i1": {"guess": (None, 0.25), "0110": (0.5, None)}})
    rng = np.random.default_rng(seed)
    answers = rng.exponential(10, (model.n_latent_groups, 2)) * (
        rng.random((model.n_latent_groups, 2)) > 0.3
    )
    p, start = m_step(model, answers, repeats=3), item_constraints(model)[1]
    assert (np.abs(p - p.clip(*model.bounds)) < 1e-12).all()
    for block in model.blocks:
        link, matrix, latent_groups = (
            block.steps[0].design.model.link,
            block.matrix,
            block.latent_groups,
        )

        def loss(chances, latent_groups=latent_groups):
            chances = chances.clip(1e-9, 1 - 1e-9)
            return -answers[latent_groups, 1] @ np.log(chances) - answers[
                latent_groups, 0
            ] @ np.log(1 - chances)

        limits = [
            LinearConstraint(matrix, *(link.of(bound[latent_groups]) for bound in model.bounds))
        ]
        if monotone:
            limits.append(LinearConstraint(np.diff(matrix[block.edges], axis=1)[:, 0], 0))
            assert np.diff(p[latent_groups][block.edges]).min() > -1e-9
        projection = np.linalg.pinv(matrix)
        assert_allclose(
            link.inverse(matrix @ projection @ link.of(p[latent_groups])),
            p[latent_groups],
            atol=1e-8,
        )
        other = minimize(
            lambda delta, link=link, matrix=matrix, loss=loss: loss(link.inverse(matrix @ delta)),
            projection @ link.of(start[latent_groups]),
            constraints=limits,
            method="SLSQP",
            options={"maxiter": 500, "ftol": 1e-10},
        )
        assert loss(p[latent_groups]) < other.fun + 1e-4
