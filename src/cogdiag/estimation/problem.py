"""One model on one sample, ready to be climbed by EM from any start.

A *point* is a vector: the cells' probabilities, and then the structure's parameters. Under a
saturated structure those are the proportions of the sets of classes that items tell apart.
"""

from copy import copy
from dataclasses import dataclass, replace
from threading import get_ident

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine import squarem
from cogdiag.engine.anderson import Anderson
from cogdiag.engine.em import take_steps
from cogdiag.engine.estep import expect
from cogdiag.engine.mstep import LEAST_PROPORTION, add_prior, allocate_work, maximize
from cogdiag.engine.rows import Rows
from cogdiag.engine.squarem import Stopping
from cogdiag.engine.tiles import Cells, Tile, allocate_tile
from cogdiag.estimation.sample import Sample
from cogdiag.models.constraints import item_constraints
from cogdiag.models.model import Model
from cogdiag.progress import Advance, ignore
from cogdiag.threads import map_in_threads, stop_if_cancelled

# Multiplications between returns to Python, where Ctrl-C is noticed: a fraction of a second.
_WORK_PER_CALL = 300_000_000
_NO_PRIOR = np.empty(0)


@dataclass(frozen=True, eq=False)
class Summit:
    """Where a run of EM ended."""

    point: Floats
    objective: float
    converged: bool
    steps: int
    last_change: float


class Problem:
    """The engine's inputs for a model and a sample; `advance` hears that work goes on."""

    def __init__(
        self, model: Model, sample: Sample, n_threads: int = 1, advance: Advance = ignore
    ) -> None:
        self.model, self.sample, self.n_threads, self.advance = model, sample, n_threads, advance
        self.n_cells = model.n_cells
        self.set_of_class, firsts = model.class_sets
        self.n_sets = len(firsts)
        self._merged = self.n_sets < len(model.classes)
        self._cells = model.cells
        if self._merged:
            self._cells = Cells(model.cells.of_class.take(firsts, axis=1), model.cells.first)
        self._items, self._feasible = item_constraints(model)
        size = model.n_groups * self.n_sets
        free = np.full(size, LEAST_PROPORTION), np.ones(size)
        limits = free if model.saturated_structure else model.structure.bounds()
        lower, upper = map(np.concatenate, zip(model.bounds, limits, strict=True))
        self.bounds = lower, upper
        self._n_counts = 2 * self.n_cells + size
        self.has_prior, self._pseudo_counts = False, _NO_PRIOR
        n_products = sum(len(rows.leaves) + 3 * len(rows.parent) for rows in sample.chunks)
        self.work_per_step = (n_products + 20 * len(model.steps)) * max(self.n_sets, 8)
        self._memory: dict[int, tuple[Tile, Floats, Ints]] = {}

    def with_prior(self, answers: Floats, sizes: Floats) -> "Problem":
        """The same problem with imagined answers (cells x 2) and respondents (groups x classes)."""
        problem = copy(self)
        problem.has_prior, problem._pseudo_counts = True, np.append(answers, self.merge(sizes))
        return problem

    def merge(self, by_class: Floats) -> Floats:
        """Add up groups x classes within the sets that no item tells apart."""
        if not self._merged:
            return by_class
        return np.array([np.bincount(self.set_of_class, row) for row in by_class])

    def unmerge(self, by_set: Floats, proportions: Floats) -> Floats:
        """Share out groups x sets among each set's classes, as their proportions are."""
        if not self._merged:
            return by_set
        return proportions * (by_set / self.merge(proportions))[:, self.set_of_class]

    def point_at(self, probabilities: Floats, proportions: Floats) -> Floats:
        """The point nearest to these cell probabilities and class proportions."""
        if self.model.saturated_structure:
            params = self.merge(proportions).ravel()
        else:
            params = self.model.structure.approximate(proportions)
        return np.concatenate([probabilities, params]).clip(*self.bounds)

    def structure_params(self, point: Floats) -> Floats:
        """The structure's parameters; classes that no item tells apart share their mass equally."""
        params = point[self.n_cells :]
        if not (self._merged and self.model.saturated_structure):
            return params
        shares = params.reshape(-1, self.n_sets) / np.bincount(self.set_of_class)
        return shares[:, self.set_of_class].ravel()

    def proportions_at(self, point: Floats) -> Floats:
        """Groups x classes: the class proportions that a point stands for."""
        return self.model.structure.proportions(self.structure_params(point))

    def climb(self, start: Floats, stopping: Stopping, *, feasible: bool = False) -> Summit:
        """Run EM from `start`; say if that is known to meet the model's constraints."""
        inside = start if feasible else np.concatenate([self._feasible, start[self.n_cells :]])
        ascent = squarem.begin(start, inside, self.bounds, stopping)
        status, counts = squarem.RUNNING, np.empty(self._n_counts)
        tile, work, marks = self._thread_memory()
        chunks, n_steps = self.sample.chunks, _WORK_PER_CALL // self.work_per_step
        accelerate = squarem.advance if self.model.saturated_structure else Anderson().advance
        while status == squarem.RUNNING:
            stop_if_cancelled()
            self.advance(1)
            if n_steps and len(chunks) == 1 and self.model.saturated_structure:
                inputs = chunks[0], self._cells, self._items, self._pseudo_counts
                status = take_steps(*inputs, ascent, tile, counts, work, marks, n_steps)
            else:
                status = accelerate(ascent, self._step(ascent.point, ascent.updated))
        objective, steps, change = ascent.progress[["objective", "steps", "change"]].item()
        return Summit(ascent.best, objective, status == squarem.CONVERGED, steps, change)

    def resume(self, summit: Summit, stopping: Stopping) -> Summit:
        """Carry on from where a run ended, under a stricter rule."""
        if summit.last_change < stopping.tolerance:
            return summit
        if summit.steps >= stopping.most_steps:
            return replace(summit, converged=False)
        remaining = stopping._replace(most_steps=stopping.most_steps - summit.steps)
        further = self.climb(summit.point, remaining, feasible=True)
        return replace(further, steps=summit.steps + further.steps)

    def expected_counts(self, probabilities: Floats) -> tuple[float, Floats]:
        """The log-likelihood and the counts at cell probabilities and set proportions."""

        def one_chunk(rows: Rows) -> tuple[float, Floats]:
            counts, tile = np.zeros(self._n_counts), self._thread_memory()[0]
            n_visits = 2 * -(-self.n_sets // tile.width)
            stride = n_visits * _WORK_PER_CALL // self.work_per_step + 1
            for at in range(0, n_visits, stride):
                stop_if_cancelled()
                loglik = expect(rows, self._cells, probabilities, tile, counts, at, at + stride)
            return loglik, counts

        parts = map_in_threads(one_chunk, self.sample.chunks, self.n_threads)
        loglik, counts = parts[0]
        for more_loglik, more_counts in parts[1:]:
            loglik += more_loglik
            counts += more_counts
        return loglik, counts

    def _step(self, point: Floats, updated: Floats) -> float:
        """One EM step whose E-step is shared among threads, or whose structure is NumPy's job."""
        model, n_cells = self.model, self.n_cells
        probabilities, maximum = point, updated
        if not model.saturated_structure:
            proportions = self.proportions_at(point)
            probabilities = np.append(point[:n_cells], self.merge(proportions))
            maximum = updated[:n_cells]
        objective, counts = self.expected_counts(probabilities)
        objective += add_prior(self._pseudo_counts, probabilities, counts)
        maximize(self._items, model.n_groups, counts, maximum, *self._thread_memory()[1:])
        if not model.saturated_structure:
            sizes = self.unmerge(counts[2 * n_cells :].reshape(model.n_groups, -1), proportions)
            updated[n_cells:] = model.structure.update(point[n_cells:], sizes)
        return objective

    def _thread_memory(self) -> tuple[Tile, Floats, Ints]:
        if (thread := get_ident()) not in self._memory:
            tile = allocate_tile(self.sample.chunks, self._cells)
            self._memory[thread] = tile, *allocate_work(self._items)
        return self._memory[thread]
