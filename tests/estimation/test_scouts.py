from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cogdiag as cd
from cogdiag.engine.mstep import LEAST_PROPORTION
from cogdiag.engine.squarem import Stopping
from cogdiag.estimation import scouts
from cogdiag.estimation.problem import Problem
from cogdiag.estimation.starts import Starts

EXACT = Stopping(1e-7, 10_000)
RACING = EXACT._replace(least_gain=0.01)


def problem_with(n, n_items, n_attributes, model="gdina", n_groups=1, missing=0.0, **options):
    q = cd.random_q(items=n_items, attributes=n_attributes, seed=1)
    responses = cd.simulate(q, n, model, seed=1).responses
    responses = responses.mask(np.random.default_rng(0).random(responses.shape) < missing)
    options |= {"groups": (np.arange(n) % n_groups).astype(str)} if n_groups > 1 else {}
    weights = 1.0 + np.arange(n) % 3
    fit = cd.fit(responses, q, model, starts=1, tolerance=0.5, weights=weights, **options)
    return Problem(fit.model, fit.sample)


def growth(problem, point):
    """The factor by which an exact step of EM multiplies each class's proportion."""
    _, counts = problem.e_step.at_point(point)
    sizes = counts[problem.e_step.n_answers :].reshape(problem.model.n_groups, -1)
    return (sizes / sizes.sum(axis=1, keepdims=True)).ravel() / point[problem.n_latent_groups :]


@pytest.mark.parametrize(
    "shape", [(80, 9, 2), (80, 15, 4), (150, 20, 6, "gdina", 2, 0.2), (1200, 36, 11, "llm")]
)
@pytest.mark.parametrize("share_asleep", [0, 0.7])
def test_a_step_on_the_classes_awake_is_the_exact_one(shape, share_asleep):
    problem, rng = problem_with(*shape), np.random.default_rng(0)
    point = Starts(problem).random(rng, 1)[0]
    sizes = point[problem.n_latent_groups :].reshape(problem.model.n_groups, -1)
    sizes[:, 1:] *= rng.random(sizes[:, 1:].shape) >= share_asleep
    sizes[:] = np.maximum(sizes / sizes.sum(axis=1, keepdims=True), LEAST_PROPORTION)
    run = scouts.Scouts(problem).run(point, Stopping(1e-7, 1), scouts.AMONG_FEW_CLASSES)
    loglik, counts = problem.e_step.at_point(point)
    assert run.objective == pytest.approx(loglik, abs=2e-3)
    assert_allclose(run.counts, counts, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("shape", [(150, 21, 7), (200, 18, 6, "rrum", 2, 0.1)])
def test_a_finished_scout_is_at_a_maximum_over_all_classes(shape):
    problem = problem_with(*shape)
    scout = scouts.Scouts(problem)
    rough = scout.run(Starts(problem).neutral, RACING, scouts.AMONG_MANY_CLASSES)
    assert np.mean(rough.point[problem.n_latent_groups :] == LEAST_PROPORTION) > 0.3
    run = scout.finish(rough, EXACT)
    assert run.converged
    assert run.objective == pytest.approx(problem.e_step.at_point(run.point)[0], abs=1e-8)
    assert 0 <= run.objective - rough.objective < 0.5
    assert growth(problem, run.point).max() < 1.01


def test_a_class_that_should_not_be_empty_is_woken():
    problem = problem_with(500, 15, 3)
    best = problem.run_em(Starts(problem).neutral, EXACT)
    start = best.point.copy()
    start[-2] += start[-3]
    start[-3] = LEAST_PROPORTION
    run = scouts.Scouts(problem).run(start, RACING, scouts.AMONG_FEW_CLASSES)
    assert run.objective == pytest.approx(best.objective, abs=0.05)


def test_a_run_ends_early_where_the_best_did_but_not_if_it_is_higher():
    problem = problem_with(500, 15, 3)
    scout, start = scouts.Scouts(problem), Starts(problem).neutral
    best = scout.run(start, RACING, scouts.AMONG_FEW_CLASSES)
    scout.follow(best)
    again = scout.run(start, RACING._replace(to_beat=best.objective), scouts.AMONG_FEW_CLASSES)
    assert again.objective == best.objective
    assert again.steps < best.steps
    scout.follow(lower := replace(best, objective=best.objective - 1))
    higher = scout.run(best.point, RACING._replace(to_beat=lower.objective), scouts.FROM_A_SOLUTION)
    assert higher.objective > best.objective - 0.01


def test_a_start_that_underflows_in_single_precision_is_run_exactly():
    problem = problem_with(60, 60, 2)
    start = Starts(problem).neutral.copy()
    start[: problem.n_latent_groups] = 1e-4 + 1e-4 * problem.model.mastered_share
    run = scouts.Scouts(problem).run(start, RACING, scouts.AMONG_FEW_CLASSES)
    assert run.objective == problem.run_em(start, RACING).objective


@pytest.mark.parametrize("structure", ["higher-order:1pl", "loglinear", "independent"])
@pytest.mark.parametrize("n", [100, 600])
def test_a_scout_under_a_structure_ends_where_an_exact_run_does(structure, n):
    problem = problem_with(n, 16, 4, "dina", structure=structure)
    assert scouts.can_run(problem)
    start = Starts(problem).neutral
    run = scouts.Scouts(problem).run(start, RACING, scouts.AMONG_FEW_CLASSES)
    assert run.objective == pytest.approx(problem.run_em(start, EXACT).objective, abs=0.05)
