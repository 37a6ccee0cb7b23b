"""One model on one sample, ready for EM from any start.

A *point* is a vector: the latent groups' success probabilities, and then the parameters of the
structure's `Mixture`.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from threading import get_ident

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine import squarem
from cogdiag.engine.anderson import Anderson
from cogdiag.engine.em import take_steps
from cogdiag.engine.mstep import allocate_work, m_step
from cogdiag.engine.squarem import Stopping
from cogdiag.engine.tiles import LatentGroups
from cogdiag.likelihood.counts import WORK_PER_CALL, EStep
from cogdiag.likelihood.sample import Sample
from cogdiag.models.constraints import item_constraints
from cogdiag.models.model import Model
from cogdiag.models.parameters import Parameters

_NO_PRIOR = np.empty(0)
_RUNNING_OFF = 12.0  # in log odds


@dataclass(frozen=True, eq=False)
class Run:
    """Where a run of EM ended."""

    point: Floats
    objective: float
    converged: bool
    steps: int
    last_change: float  # infinite for a scout, whose objective is not exact
    work: int = 0  # roughly, in multiplications
    counts: Floats | None = None  # a scout's last ones

    def continued(self, run_em: Callable[[Floats, Stopping], "Run"], stopping: Stopping) -> "Run":
        """The result of carrying on from here, for as many steps as are left."""
        further = run_em(self.point, stopping._replace(most_steps=stopping.most_steps - self.steps))
        return replace(further, steps=min(self.steps + further.steps, stopping.most_steps))


class Problem:
    """The engine's inputs for a model and a sample."""

    def __init__(self, model: Model, sample: Sample, n_threads: int = 1) -> None:
        self.model, self.sample, self.n_threads = model, sample, n_threads
        self.n_latent_groups, self.equivalence = model.n_latent_groups, model.equivalence_classes
        self.mixture = model.structure.mixture(self.equivalence)
        self.e_step = EStep(sample, model.distinct_latent_groups, n_threads)
        self.work_per_step = self.e_step.work
        self.items, self.feasible = item_constraints(model)
        lower, upper = map(np.concatenate, zip(model.bounds, self.mixture.bounds(), strict=True))
        self.bounds = lower, upper
        self.has_prior, self.pseudo_counts = False, _NO_PRIOR
        self._memory: dict[int, tuple[Floats, Ints]] = {}

    def with_prior(self, answers: Floats, sizes: Floats) -> "Problem":
        """The same problem with the imagined answers and respondents of `PseudoCounts`."""
        problem = copy(self)
        problem.has_prior = True
        problem.pseudo_counts = np.append(answers, self._imagined(sizes))
        return problem

    def _imagined(self, sizes: Floats) -> Floats:
        return self.equivalence.totals(sizes)

    def under(self, model: Model) -> "Problem":
        """The problem of another model with the same steps, on the same sample."""
        return Problem(model, self.sample, self.n_threads)

    def among(self, classes: Flags, entries: Flags) -> "Problem":
        """The problem for `run_em` with some free `classes` alone: these `entries` of a point."""
        problem, (of_class, first) = copy(self), self.e_step.latent_groups
        latent_groups = LatentGroups(of_class.compress(classes, axis=1), first)
        problem.e_step = EStep(self.sample, latent_groups, self.n_threads)
        problem.bounds = self.bounds[0][entries], self.bounds[1][entries]
        problem.pseudo_counts = self.pseudo_counts[: 2 * self.n_latent_groups]
        return problem

    def structure_like(self, source: Parameters) -> Floats | None:
        """EM's parameters for another solution's distribution, if they follow from its own."""
        mine, theirs = (
            (type(each.structure), each.structure_name, each.classes, each.groups)
            for each in (self.model, source.model)
        )
        return self.mixture.from_structure(source.structure_params) if mine == theirs else None

    def point_at(self, probabilities: Floats, proportions: Floats) -> Floats:
        """The point nearest to these success probabilities and class proportions."""
        return np.concatenate([probabilities, self.mixture.near(proportions)]).clip(*self.bounds)

    def parameters_at(self, point: Floats) -> Parameters:
        """The values that a point stands for."""
        params = self.mixture.to_structure(point[self.n_latent_groups :])
        return Parameters(self.model, point[: self.n_latent_groups], params)

    def proportions_at(self, point: Floats) -> Floats:
        """Groups x classes: the class proportions that a point stands for."""
        params = self.mixture.to_structure(point[self.n_latent_groups :])
        return self.model.structure.proportions(params)

    def run_em(self, start: Floats, stopping: Stopping, *, feasible: bool = False) -> Run:
        """Run EM from `start`; say if that is known to meet the model's constraints."""
        inside = start if feasible else np.append(self.feasible, start[self.n_latent_groups :])
        state = squarem.begin(start, inside, self.bounds, stopping)
        status, e_step = squarem.RUNNING, self.e_step
        counts, n_steps = np.empty(e_step.n_counts), WORK_PER_CALL // e_step.work
        is_compiled = self.mixture.is_closed_form and n_steps and len(self.sample.chunks) == 1
        accelerate = squarem.advance if self.mixture.is_closed_form else Anderson().advance
        inputs = self.sample.chunks[0], e_step.latent_groups, self.items, self.pseudo_counts
        with progress.converging("EM steps", stopping.tolerance) as hear:
            while status == squarem.RUNNING:
                hear(state.progress[0]["change"])
                if is_compiled:
                    status = take_steps(*inputs, state, e_step.tile, counts, *self.work(), n_steps)
                    continue
                objective = self._step(state.point, state.updated)
                runs_off = self._runs_off(state.updated)
                if runs_off and self._has_settled(state, stopping.tolerance):
                    state.updated[:] = state.point
                # Anderson mixing would attend to nothing but the long moves of such effects.
                status = (squarem.advance if runs_off else accelerate)(state, objective)
        objective, steps, change = state.progress[["objective", "steps", "change"]].item()
        converged, work = status == squarem.CONVERGED, steps * self.work_per_step
        return Run(state.best, objective, converged, steps, change, work)

    def resume(self, run: Run, stopping: Stopping) -> Run:
        """Carry on from where a run ended, under a stricter rule."""
        if run.last_change < stopping.tolerance:
            return run
        if run.steps >= stopping.most_steps and np.isfinite(run.last_change):
            return replace(run, converged=False)
        return run.continued(partial(self.run_em, feasible=True), stopping)

    def _step(self, point: Floats, updated: Floats) -> float:
        """One EM step whose E-step is shared among threads, or whose structure is NumPy's job."""
        if self.mixture.is_closed_form:
            return self._engine_step(point, updated)[0]
        n_items, proportions = self.n_latent_groups, self.proportions_at(point)
        mixing = np.append(point[:n_items], self.equivalence.totals(proportions))
        objective, counts = self._engine_step(mixing, updated[:n_items])
        updated[n_items:] = self.updated_structure(point[n_items:], proportions, counts)
        return objective

    def _runs_off(self, point: Floats) -> bool:
        """Whether some of a structure's effects are on their way to infinity."""
        if self.mixture.is_closed_form or self.model.structure.differs_by_person:
            return False
        return bool(np.abs(point[self.n_latent_groups :]).max(initial=0) > _RUNNING_OFF)

    def _has_settled(self, state: squarem.EMState, tolerance: float) -> bool:
        """Whether a step has left the items and the class proportions as they were."""
        if np.abs(state.updated - state.point)[: self.n_latent_groups].max() >= tolerance:
            return False
        shifts = self.proportions_at(state.updated) - self.proportions_at(state.point)
        return bool(np.abs(shifts).sum(axis=1).max() < tolerance)

    def updated_structure(self, params: Floats, proportions: Floats, counts: Floats) -> Floats:
        """The M-step of a structure with no closed form, whose `params` gave these proportions."""
        sizes = counts[self.e_step.n_answers :].reshape(len(proportions), -1)
        return self.model.structure.update(params, self.equivalence.shared_out(sizes, proportions))

    def _engine_step(self, point: Floats, updated: Floats) -> tuple[float, Floats]:
        loglik, counts = self.e_step.at_point(point)
        return loglik + self._m_step(counts, point, updated, self.model.n_groups), counts

    def _m_step(self, counts: Floats, point: Floats, updated: Floats, n_groups: int) -> float:
        prior = self.pseudo_counts
        return m_step(self.items, prior, n_groups, counts, point, updated, *self.work())

    def work(self) -> tuple[Floats, Ints]:
        """This thread's working memory for the M-step."""
        if (thread := get_ident()) not in self._memory:
            self._memory[thread] = allocate_work(self.items)
        return self._memory[thread]
