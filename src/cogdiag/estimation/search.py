"""The search for the highest of the likelihood's maxima.

After a first run of EM from a neutral point, each round perturbs the best solution so far and runs
EM again. That finds higher maxima sooner than independent starts do. The search goes on for longer
the more maxima it meets near the best, and the more estimates sit on a bound: both are signs
of a rugged likelihood. Where they can be, these runs are made by `scouts`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Floats
from cogdiag.engine.squarem import Stopping
from cogdiag.estimation import scouts
from cogdiag.estimation.problem import Problem, Run
from cogdiag.estimation.starts import FEW_CLASSES, Starts
from cogdiag.models.parameters import Parameters
from cogdiag.threads import map_in_threads

# Among many classes runs differ more in length, and larger rounds keep the threads at work.
_STARTS_PER_ROUND, _STARTS_PER_ROUND_AMONG_MANY = 4, 8
# How many starts in a row must fail to improve on the best. These were tuned on simulated tests, to
# end within 0.1 of the best of 200 starts; benchmarks/search_quality.py checks that.
_LEAST_PATIENCE, _MOST_PATIENCE = 4, 64
_MOST_PATIENCE_AMONG_MANY = 32  # classes, where a scout does better than an exact run
_PATIENCE_PER_BOUND, _PATIENCE_PER_MAXIMUM = 3, 6
_AMPLE_RESPONDENTS = 2  # per parameter; with more, those two signs count for less
# No further round begins after this many multiplications: five to ten seconds on one core.
_MOST_WORK = 4e10
# In log-likelihood: what counts as the same maximum, as a near one, and as progress.
_SAME, _NEAR, _LEAST_GAIN = 0.05, 3.0, 0.01
MOSTLY_EMPTY = 256  # of more free classes than this, exact EM takes long to empty the many
_LOOSENING = 0.2  # of the way to the neutral start
# Threads cost more than they save on less work per EM step than this.
_LEAST_WORK_FOR_THREADS = 20_000


class Search:
    """The best run of EM so far on one problem, and the objective that each reached."""

    best: Run

    def __init__(self, problem: Problem, stopping: Stopping) -> None:
        self.problem, self.stopping = problem, stopping
        self.starts = Starts(problem)
        self.objectives: list[float] = []  # of each run, in the order found
        self._work = 0
        self._manner, self._most_patience = scouts.AMONG_FEW_CLASSES, _MOST_PATIENCE
        self._most_per_round = _STARTS_PER_ROUND
        self._scouts: scouts.Scouts | None = None
        self._n_threads = (
            problem.n_threads if problem.work_per_step > _LEAST_WORK_FOR_THREADS else 1
        )

    def run_to_convergence(self, points: Sequence[Floats]) -> None:
        """Run each start to convergence."""
        self._add(lambda point: self.problem.run_em(point, self.stopping), points)

    def go_on_from(self, solutions: Sequence[Parameters]) -> None:
        """Run from each of these to its own maximum."""
        problem, points = self.problem, [self.starts.from_solution(each) for each in solutions]
        is_crowded = problem.mixture.is_closed_form and len(problem.equivalence) > MOSTLY_EMPTY
        if points and is_crowded and scouts.can_run(problem):
            self._scouts = scouts.Scouts(problem)
            self._race(points, scouts.FROM_A_SOLUTION, -np.inf)
        else:
            self.run_to_convergence(points)

    def begin(self, to_beat: float = -np.inf) -> None:
        """Run from the neutral start, for as long as it may reach `to_beat`."""
        if scouts.can_run(self.problem):
            self._scouts = scouts.Scouts(self.problem)
            is_free = self.problem.mixture.is_closed_form
            if is_free and len(self.problem.model.classes) > FEW_CLASSES:
                self._manner = scouts.AMONG_MANY_CLASSES
                self._most_patience = _MOST_PATIENCE_AMONG_MANY
                self._most_per_round = _STARTS_PER_ROUND_AMONG_MANY
        self._race([self.starts.neutral], self._manner, to_beat)

    def begin_near(self, solution: Parameters) -> None:
        """Run from near a simpler model's solution, whose empty classes would be slow to fill."""
        point = self.starts.from_solution(solution)
        self._race([point + _LOOSENING * (self.starts.neutral - point)], self._manner, -np.inf)

    def try_solutions(self, solutions: Sequence[Parameters]) -> None:
        """Run from each of these, for as long as it may reach the best so far."""
        points = [self.starts.from_solution(each) for each in solutions]
        self._race(points, scouts.FROM_A_SOLUTION, self.best.objective)

    def explore(self, seed: int) -> None:
        """Perturb the best solution, round after round, until that stops paying."""
        rng, n_tried = np.random.default_rng(seed), 0
        with progress.estimating("Searching for higher maxima") as reach:
            while (left := self._n_starts_left()) > 0:
                reach(max(n_tried / (n_tried + left), self._work / _MOST_WORK))
                count = self._most_per_round if left > _STARTS_PER_ROUND else _STARTS_PER_ROUND
                points = self.starts.perturbed(self.best.point, rng, count)
                self._race(points, self._manner, self.best.objective)
                n_tried += count

    def finish(self) -> None:
        """Take the best run to convergence, with no attribute's meaning reversed needlessly."""
        converge = self._scouts.finish if self._scouts else self.problem.resume
        best = converge(self.best, self.stopping)
        for attribute in () if self.problem.model.monotone else self.starts.reversed_in(best.point):
            mirrored = self.problem.run_em(
                self.starts.mirrored(best.point, attribute), self.stopping
            )
            if mirrored.objective > best.objective - 1e-6:
                best = mirrored
        self.objectives.remove(self.best.objective)
        # A scout's rounding may put it above the exact maximum.
        self.objectives = [best.objective, *(min(each, best.objective) for each in self.objectives)]
        self.best = best

    def _race(self, points: Sequence[Floats], manner: scouts.Manner, to_beat: float) -> None:
        racing = self.stopping._replace(least_gain=_LEAST_GAIN, to_beat=to_beat)
        if self._scouts is None:
            self._add(partial(self.problem.run_em, stopping=racing), points)
        else:
            self._add(partial(self._scouts.run, stopping=racing, manner=manner), points)
            self._scouts.follow(self.best)

    def _add(self, run_em: Callable[[Floats], Run], points: Sequence[Floats]) -> None:
        def counted(point: Floats) -> Run:
            run = run_em(point)
            advance(1)
            return run

        with progress.task("Runs of EM", len(points)) as advance:
            runs = map_in_threads(counted, points, self._n_threads)
        for run in runs:
            if not self.objectives or run.objective > self.best.objective:
                self.best = run
            self.objectives.append(run.objective)
            self._work += run.work

    def _n_starts_left(self) -> int:
        """How many more are worth trying, if none of them finds anything new."""
        if len(self.objectives) <= _STARTS_PER_ROUND:
            return _STARTS_PER_ROUND
        objectives, problem, top = self.objectives, self.problem, self.best.objective
        found_at = next((at for at, each in enumerate(objectives) if each > top - _SAME), 0)
        n_fruitless = len(objectives) - 1 - found_at
        if self._work > _MOST_WORK or n_fruitless >= self._most_patience:
            return 0
        near = sorted(each for each in objectives if each > top - _NEAR)
        n_other_maxima = sum(high - low > _SAME for low, high in pairwise(near))
        probabilities = self.best.point[: problem.n_latent_groups]
        n_on_bound = np.count_nonzero(problem.model.on_bound(probabilities, within=2e-3))
        signs = _PATIENCE_PER_BOUND * n_on_bound + _PATIENCE_PER_MAXIMUM * n_other_maxima
        patience = signs * min(_AMPLE_RESPONDENTS * len(self.best.point) / problem.sample.n, 1)
        return min(_LEAST_PATIENCE + int(patience), self._most_patience) - n_fruitless
