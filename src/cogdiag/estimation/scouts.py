"""Scouts: quick, rough runs of EM that look for maxima, of which an exact run finishes the best."""

from dataclasses import replace
from threading import get_ident
from typing import NamedTuple

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Floats
from cogdiag.engine.mstep import LEAST_PROPORTION
from cogdiag.engine.scouting import steps
from cogdiag.engine.scouting.sleep import Awake, allocate_awake
from cogdiag.engine.squarem import Stopping
from cogdiag.estimation.problem import Problem, Run
from cogdiag.likelihood.counts import WORK_PER_CALL
from cogdiag.threads import stop_if_cancelled

# Past these, single precision blurs the log-likelihood, or a row's likelihood underflows.
_MOST_RESPONDENTS, _MOST_ANSWERS = 30_000, 100
_MOST_CALLS_PER_STEP = 8  # a scout takes whole steps between returns to Python


class Manner(NamedTuple):
    """How a scout runs; sizes are in respondents."""

    smoothing: float
    fading: float
    least_size: float  # of a class that is sure to stay awake
    newton_steps: int  # in each of its first M-steps


# Tuned on simulated tests, for the highest maxima in a given time.
AMONG_FEW_CLASSES, AMONG_MANY_CLASSES = Manner(0.0, 0.0, 0.3, 3), Manner(0.15, 0.6, 0.3, 5)
FROM_A_SOLUTION = Manner(0.0, 0.0, 0.01, 50)
# A run has rejoined the best when the roots of their counts are within this squared distance.
_LEAST_REACH, _REACH_PER_RESPONDENT = 3.0, 0.005
_SETTLING_GAIN = 1e-4
_NEGLIGIBLE_SIZE = 1e-5  # a class that a structure makes smaller sleeps until it makes it larger


def can_run(problem: Problem) -> bool:
    """Whether the problem is one for scouts."""
    return (
        (problem.mixture.is_closed_form or not problem.model.structure.differs_by_person)
        and problem.sample.n <= _MOST_RESPONDENTS
        and problem.work_per_step <= _MOST_CALLS_PER_STEP * WORK_PER_CALL
        and (
            len(problem.model.steps) <= _MOST_ANSWERS
            or (problem.sample.binary >= 0).sum(axis=1).max() <= _MOST_ANSWERS
        )
    )


class Scouts:
    """Runs scouts on one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem, sample = problem, problem.sample
        self._rows = sample.chunks[0]
        if len(sample.chunks) > 1:
            self._rows = sample.take(sample.canonical_rows).packed()
        self._n_classes = len(problem.equivalence)
        self._work_per_class = problem.work_per_step // max(self._n_classes, 8)
        imagined = problem.pseudo_counts[2 * problem.n_latent_groups :]
        self._may_sleep = problem.mixture.is_closed_form and not imagined.any()
        self._best_roots = np.full(problem.e_step.n_counts, np.nan)
        self._reach = _LEAST_REACH + sample.n * _REACH_PER_RESPONDENT
        self._best: Run | None = None
        self._memory: dict[int, tuple[steps.ScoutState, Awake]] = {}

    def follow(self, best: Run) -> None:
        """From now on, end a run as soon as it is seen to arrive where `best` did."""
        if best is not self._best:
            self._best = best
            self._best_roots[:] = np.nan if best.counts is None else np.sqrt(best.counts)

    def run(self, start: Floats, stopping: Stopping, manner: Manner) -> Run:
        """Scout from `start`. The objective is good to about 0.001, and no run has converged."""
        problem, state = self.problem, self._own_memory()[0]
        is_free, n_items = problem.mixture.is_closed_form, problem.n_latent_groups
        state.point[:n_items], state.updated[:n_items] = start[:n_items], problem.feasible
        state.least_sizes[:] = manner.least_size * self._may_sleep
        plan = manner.smoothing, manner.fading, manner.newton_steps, self._reach
        limits = stopping.least_gain, stopping.to_beat, stopping.most_steps
        state.progress[0] = *plan, *limits, *steps.UNBEGUN
        drive = self._with_free_proportions if is_free else self._with_structure
        status, structure = drive(start[n_items:])
        if status == steps.UNDERFLOWED:
            return problem.run_em(start, stopping)
        now = state.progress[0]
        n_steps, work = int(now["steps"]), int(now["classes_visited"]) * self._work_per_class
        if status == steps.REJOINED and self._best:
            return Run(self._best.point, self._best.objective, False, n_steps, np.inf, work)
        point, counts = np.concatenate([state.updated[:n_items], structure]), state.counts.copy()
        return Run(point, float(now["objective"]), False, n_steps, np.inf, work, counts)

    def finish(self, run: Run, stopping: Stopping) -> Run:
        """Settle which classes are empty, converge without them, and then with them."""
        problem, n_items = self.problem, self.problem.n_latent_groups
        if not self._may_sleep:
            return problem.resume(run, stopping)
        if (run.point[n_items:] <= LEAST_PROPORTION).any():
            closely = stopping._replace(least_gain=_SETTLING_GAIN)
            run = run.continued(lambda point, rest: self.run(point, rest, FROM_A_SOLUTION), closely)
        awake = run.point[n_items:].reshape(-1, self._n_classes).max(axis=0) > LEAST_PROPORTION
        if 2 * np.count_nonzero(awake) < self._n_classes:
            kept = np.append(np.ones(n_items, bool), np.tile(awake, problem.model.n_groups))
            among = problem.among(awake, kept).resume(replace(run, point=run.point[kept]), stopping)
            point = np.full(len(kept), LEAST_PROPORTION)
            point[kept] = among.point
            run = replace(among, point=point, last_change=np.inf)
        return problem.resume(run, stopping)

    def _with_free_proportions(self, proportions: Floats) -> tuple[int, Floats]:
        state, n_items = self._own_memory()[0], self.problem.n_latent_groups
        state.point[n_items:], per_call = proportions, WORK_PER_CALL // self._work_per_class + 1
        if (status := self._advance(per_call)) == steps.RUNNING:  # most need no second call
            now = state.progress[0]
            with progress.converging("EM steps", now["least_gain"]) as hear:
                while status == steps.RUNNING:
                    before, status = now["objective"], self._advance(per_call)
                    hear(now["objective"] - before)
        return status, state.updated[n_items:]

    def _with_structure(self, params: Floats) -> tuple[int, Floats]:
        """Take one step at a time, and put the structure's proportions in place of the engine's."""
        problem, state, n_items = self.problem, self._own_memory()[0], self.problem.n_latent_groups
        lower, upper = (bound[n_items:] for bound in problem.bounds)
        params, updated, status = params.copy(), params, steps.RUNNING
        while status == steps.RUNNING:
            proportions = problem.model.structure.proportions(params)
            totals = problem.equivalence.totals(proportions).ravel()
            state.point[n_items:] = totals * (totals * problem.sample.n > _NEGLIGIBLE_SIZE)
            if (status := self._advance(1)) != steps.UNDERFLOWED:
                before = updated
                updated = problem.updated_structure(params, proportions, state.counts)
                steps.carry_on(state.progress, params, updated, before, lower, upper)
        return status, updated

    def _advance(self, n_classes: int) -> int:
        """Take steps until so many more classes have been visited."""
        problem, (state, awake) = self.problem, self._own_memory()
        stop_if_cancelled()
        inputs = self._rows, problem.e_step.latent_groups, problem.items, problem.pseudo_counts
        return steps.scout(*inputs, state, awake, *problem.work(), n_classes)

    def _own_memory(self) -> tuple[steps.ScoutState, Awake]:
        if (thread := get_ident()) not in self._memory:
            e_step, bounds = self.problem.e_step, self.problem.bounds
            point, updated, before = np.ones((3, e_step.n_counts - e_step.n_answers // 2))
            state = steps.ScoutState(
                point,
                updated,
                before,
                np.empty(e_step.n_counts),
                self._best_roots,
                np.empty(e_step.n_counts - e_step.n_answers),
                *bounds,
                np.empty(1, steps.PROGRESS),
            )
            awake = allocate_awake(self._rows, e_step.latent_groups, e_step.n_counts)
            self._memory[thread] = state, awake
        return self._memory[thread]
