"""The search for the highest of the likelihood's maxima.

After a first run of EM from a neutral point, each round perturbs the best solution so far and runs
EM again. That finds higher maxima sooner than independent starts do. The search goes on for longer
the more maxima it meets near the best, and the more estimates sit on a bound: both are signs
of a rugged likelihood.
"""

from collections.abc import Callable, Sequence

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.engine.squarem import Stopping
from cogdiag.estimation.problem import Problem, Run
from cogdiag.estimation.starts import Starts
from cogdiag.threads import map_in_threads

_STARTS_PER_ROUND = 4
# How many starts in a row must fail to improve on the best. These were tuned on simulated tests, to
# end within 0.1 of the best of 200 starts; benchmarks/search_quality.py checks that.
_LEAST_PATIENCE, _MOST_PATIENCE = 4, 64
_PATIENCE_PER_BOUND, _PATIENCE_PER_MAXIMUM = 2, 6
# No further round begins after this many multiplications: about ten seconds on one core.
_MOST_WORK = 4e10
# In log-likelihood: what counts as the same maximum, as a near one, and as progress.
_SAME, _NEAR, _LEAST_GAIN = 0.05, 3.0, 0.01
# Threads cost more than they save on less work per EM step than this.
_LEAST_WORK_FOR_THREADS = 20_000


class Search:
    """The best run of EM so far on one problem, and the objective that each reached."""

    best: Run

    def __init__(self, problem: Problem, stopping: Stopping) -> None:
        self.problem, self.stopping = problem, stopping
        self.starts = Starts(problem)
        self.objectives: list[float] = []  # of each run, in the order found
        self._n_steps = 0
        self._n_threads = (
            problem.n_threads if problem.work_per_step > _LEAST_WORK_FOR_THREADS else 1
        )

    def run_to_convergence(self, points: Sequence[Floats]) -> None:
        """Run each start to convergence."""
        self._add(lambda point: self.problem.run_em(point, self.stopping), points)

    def run_if_promising(self, points: Sequence[Floats], to_beat: float | None = None) -> None:
        """Run each start for as long as it may reach `to_beat`; by default, the best so far."""
        if to_beat is None:
            to_beat = max(self.objectives, default=-np.inf)
        racing = self.stopping._replace(least_gain=_LEAST_GAIN, to_beat=to_beat)
        self._add(lambda point: self.problem.run_em(point, racing), points)

    def explore(self, seed: int) -> None:
        """Perturb the best solution, round after round, until that stops paying."""
        rng = np.random.default_rng(seed)
        while len(self.objectives) <= _STARTS_PER_ROUND or self._worth_another_round():
            self.run_if_promising(self.starts.perturbed(self.best.point, rng, _STARTS_PER_ROUND))

    def finish(self) -> None:
        """Take the best run to convergence, with no attribute's meaning reversed needlessly."""
        best = self.problem.resume(self.best, self.stopping)
        for attribute in () if self.problem.model.monotone else self.starts.reversed_in(best.point):
            mirrored = self.problem.run_em(
                self.starts.mirrored(best.point, attribute), self.stopping
            )
            if mirrored.objective > best.objective - 1e-6:
                best = mirrored
        self.objectives.remove(self.best.objective)
        self.objectives.insert(0, best.objective)
        self.best = best

    def _add(self, run_em: Callable[[Floats], Run], points: Sequence[Floats]) -> None:
        for run in map_in_threads(run_em, points, self._n_threads):
            if not self.objectives or run.objective > self.best.objective:
                self.best = run
            self.objectives.append(run.objective)
            self._n_steps += run.steps

    def _worth_another_round(self) -> bool:
        if self._n_steps * self.problem.work_per_step > _MOST_WORK:
            return False
        objectives, model = np.array(self.objectives), self.problem.model
        top = objectives.max()
        n_other_maxima = np.count_nonzero(
            np.diff(np.sort(objectives[objectives > top - _NEAR])) > _SAME
        )
        n_on_bound = np.count_nonzero(
            model.on_bound(self.best.point[: model.n_latent_groups], within=2e-3)
        )
        patience = _PATIENCE_PER_BOUND * n_on_bound + _PATIENCE_PER_MAXIMUM * n_other_maxima
        n_fruitless = len(objectives) - 1 - np.argmax(objectives > top - _SAME)
        return bool(n_fruitless < min(_LEAST_PATIENCE + int(patience), _MOST_PATIENCE))
