"""The search for the highest of the likelihood's maxima."""

from collections.abc import Sequence

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.estimation.problem import Problem, Stopping, Summit
from cogdiag.estimation.starts import Starts
from cogdiag.threads import map_in_threads


def search(
    problem: Problem, stopping: Stopping, n_starts: int | None, seed: int, given: Sequence[Floats]
) -> list[Summit]:
    """Climb from the `given` points and from seeded starts; return the summits, best first."""
    starts = Starts(problem)
    points = [*given]
    if n_starts != 0:
        points.append(starts.neutral)
    if n_starts is None or n_starts > 1:
        points += starts.random(np.random.default_rng(seed), (n_starts or 8) - 1)
    summits = map_in_threads(
        lambda point: problem.climb(point, stopping), points, problem.n_threads
    )
    return sorted(summits, key=lambda summit: -summit.objective)
