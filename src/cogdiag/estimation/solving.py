"""From a model and a sample to the best solution."""

from collections.abc import Sequence

import numpy as np

from cogdiag.engine.squarem import Stopping
from cogdiag.errors import InputError
from cogdiag.estimation.calibration import Calibration
from cogdiag.estimation.problem import Problem
from cogdiag.estimation.search import Search
from cogdiag.estimation.settings import Settings
from cogdiag.models.nesting import nested_models
from cogdiag.threads import one_blas_thread

_STARTS_AT_ONCE = 16
# A nested model whose first climb ends further below than this, plus the spread of the larger
# model's own summits, is not searched further.
_SAFE_LEAD = 3.0


@one_blas_thread()
def solve(problem: Problem, settings: Settings, known: Sequence[Calibration] = ()) -> Search:
    """Search as `settings` say, and from the `known` solutions too."""
    search = Search(problem, Stopping(settings.tolerance, settings.max_iterations))
    if settings.starts == "auto":
        search.climb_if_promising([search.starts.neutral])
        _search_on(search, settings, known)
    else:
        search.climb_fully([search.starts.from_calibration(solution) for solution in known])
        _climb_from_random_starts(search, settings.starts, settings.seed)
    search.finish()
    return search


def calibration_of(search: Search) -> Calibration:
    """The values at a search's best summit."""
    problem, point = search.problem, search.best.point
    return Calibration(problem.model, point[: problem.n_cells], problem.structure_params(point))


def _climb_from_random_starts(search: Search, count: int, seed: int) -> None:
    if count:
        search.climb_fully([search.starts.neutral])
    if count > 1:
        rng = np.random.default_rng(seed)
        for done in range(1, count, _STARTS_AT_ONCE):
            search.climb_fully(search.starts.random(rng, min(_STARTS_AT_ONCE, count - done)))


def _search_on(search: Search, settings: Settings, known: Sequence[Calibration] = ()) -> None:
    """Explore from the first summit, and make sure of ending no lower than any nested model."""
    search.explore(settings.seed)
    before = search.best.objective
    solutions = [*known, *_nested_solutions(search, settings, known)]
    if solutions:
        search.climb_if_promising([search.starts.from_calibration(each) for each in solutions])
        if search.best.objective > before + 0.1:
            search.explore(settings.seed + 1)


def _nested_solutions(
    search: Search, settings: Settings, known: Sequence[Calibration]
) -> list[Calibration]:
    """The default fits of those nested models that could come near this one."""
    problem, heights = search.problem, np.array(search.heights)
    if problem.has_prior:
        return []
    to_beat = heights.max() - _SAFE_LEAD - 2 * (heights.max() - np.median(heights))
    solved = {(each.model.item_models, each.model.monotone) for each in known}
    solutions = []
    for model in nested_models(problem.model):
        if (model.item_models, model.monotone) in solved:
            continue
        try:
            smaller = Problem(model, problem.sample, problem.n_threads, problem.advance)
        except InputError:  # the user's bounds rule this model out
            continue
        nested = Search(smaller, search.stopping)
        nested.climb_if_promising([nested.starts.neutral], to_beat)
        if nested.best.objective > to_beat:
            _search_on(nested, settings)
            nested.finish()
            solutions.append(calibration_of(nested))
    return solutions
