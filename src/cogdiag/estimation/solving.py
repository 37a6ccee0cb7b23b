"""From a model and a sample to the best solution."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cogdiag import progress
from cogdiag.data import Responses
from cogdiag.data.names import listing
from cogdiag.engine.squarem import Stopping
from cogdiag.errors import InputError
from cogdiag.estimation.bayes import bayesian
from cogdiag.estimation.convergence import Convergence
from cogdiag.estimation.persons.problem import problem_of
from cogdiag.estimation.problem import Problem
from cogdiag.estimation.search import MOSTLY_EMPTY, Search
from cogdiag.estimation.settings import Settings
from cogdiag.estimation.shrinkage import learn_prior
from cogdiag.estimation.solution import Solution
from cogdiag.likelihood.sample import Sample, sample_of
from cogdiag.models.model import Model
from cogdiag.models.nesting import nested_models
from cogdiag.models.parameters import Parameters
from cogdiag.models.persons.model import without_covariates
from cogdiag.threads import one_blas_thread

_STARTS_AT_ONCE = 16
# A nested model whose first run ends further below than this, plus the scatter of the larger
# model's own maxima, is not searched further.
_SAFE_LEAD = 3.0


def solve(
    model: Model,
    responses: Responses,
    settings: Settings,
    known: Sequence[Parameters] = (),
) -> Solution:
    """Fit a built model to checked responses. Solutions in `known` are further starts."""
    sample = sample_of(model, responses)
    _require_responses(model, sample)
    with progress.task(f"Fitting {model.title}"):
        problem, prior = problem_of(model, responses, sample, settings.n_threads), None
        if settings.prior is not None:
            prior = learn_prior(problem) if settings.prior == "auto" else settings.prior.on(model)
            problem = problem.with_prior(prior.answers, prior.sizes)
        search = _search(problem, settings, known)
    best, others = search.best, search.objectives[1:]
    convergence = Convergence(
        "converged" if best.converged else "iteration_limit",
        best.steps,
        best.last_change,
        (best.objective, *sorted(others, reverse=True)),
    )
    found = Solution(
        problem.parameters_at(best.point), responses, sample, convergence, prior, settings
    )
    return bayesian(found) if settings.estimator == "bayes" else found


def solve_again(
    solution: Solution, model: Model | None = None, responses: Responses | None = None
) -> Solution:
    """Continue from a solution, in one run, with another model or other responses."""
    model, responses = model or solution.model, responses or solution.responses
    found = solve(model, responses, replace(solution.settings, starts=0), [solution.estimates])
    if model is solution.model:
        return replace(found, sampled_model=solution.sampled_model)
    return found


def _require_responses(model: Model, sample: Sample) -> None:
    if not sample.n:
        raise InputError("No respondent has any response.")
    taken = np.any([rows.steps_taken() for rows in sample.chunks], axis=0)
    idle = [model.steps[at] for at in np.flatnonzero(~taken)]
    if labels := [s.label for s in idle if not s.option and s.row not in model.fixed_rows]:
        raise InputError(
            f"Nobody responded to {listing(labels)}, so there is nothing to estimate there. "
            "Remove it from the Q-matrix."
        )


@one_blas_thread()
def _search(problem: Problem, settings: Settings, known: Sequence[Parameters]) -> Search:
    """Search as `settings` say, and from the `known` solutions too."""
    search = Search(problem, Stopping(settings.tolerance, settings.max_iterations))
    if settings.starts != "auto":
        search.go_on_from(known)
        _run_from_random_starts(search, settings.starts, settings.seed)
    elif (simpler := _without_covariates(problem, settings)) is None:
        search.begin()
        _search_on(search, settings, known)
    else:
        search.begin_near(simpler)
        search.try_solutions([simpler, *known])
        # Among more classes, the simpler model's scouts have seen more than a few exact runs would.
        if len(problem.model.classes) <= MOSTLY_EMPTY:
            _search_on(search, settings)
    search.finish()
    return search


def _without_covariates(problem: Problem, settings: Settings) -> Parameters | None:
    """The default fit without the covariates, if there are any. No fit may end below it."""
    if problem.has_prior or (model := without_covariates(problem.model)) is problem.model:
        return None
    simpler = problem.under(model)
    return simpler.parameters_at(_search(simpler, settings, ()).best.point)


def _run_from_random_starts(search: Search, count: int, seed: int) -> None:
    if count:
        search.run_to_convergence([search.starts.neutral])
    if count > 1:
        rng = np.random.default_rng(seed)
        for done in progress.each("Trying further starts", range(1, count, _STARTS_AT_ONCE)):
            search.run_to_convergence(search.starts.random(rng, min(_STARTS_AT_ONCE, count - done)))


def _search_on(search: Search, settings: Settings, known: Sequence[Parameters] = ()) -> None:
    """Explore from the first solution, and make sure of ending no lower than any nested model."""
    search.explore(settings.seed)
    before = search.best.objective
    solutions = [*known, *_nested_solutions(search, settings, known)]
    if solutions:
        search.try_solutions(solutions)
        if search.best.objective > before + 0.1:
            search.explore(settings.seed + 1)


def _nested_solutions(
    search: Search, settings: Settings, known: Sequence[Parameters]
) -> list[Parameters]:
    """The default fits of those nested models that could come near this one."""
    problem, objectives = search.problem, sorted(search.objectives, reverse=True)
    if problem.has_prior:
        return []
    scatter = objectives[0] - objectives[len(objectives) // 4]  # lower runs were given up early
    to_beat = objectives[0] - _SAFE_LEAD - 2 * scatter
    solved = {(each.model.item_models, each.model.monotone) for each in known}
    solutions = []
    for model in progress.each("Trying simpler models", nested_models(problem.model)):
        if (model.item_models, model.monotone) in solved:
            continue
        try:
            smaller = problem.under(model)
        except InputError:  # the user's bounds rule this model out
            continue
        nested = Search(smaller, search.stopping)
        nested.begin(to_beat)
        if nested.best.objective > to_beat:
            _search_on(nested, settings)
            nested.finish()
            solutions.append(smaller.parameters_at(nested.best.point))
    return solutions
