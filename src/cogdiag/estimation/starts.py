"""Starting points for EM."""

from functools import cached_property

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.estimation.calibration import Calibration
from cogdiag.estimation.problem import Problem


class Starts:
    """Makes starting points for one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.model = problem, problem.model
        self._share = np.concatenate([step.design.mastered_share for step in self.model.steps])

    @cached_property
    def neutral(self) -> Floats:
        """Items that rise evenly from 0.2 to 0.8, and classes of equal size."""
        model = self.model
        proportions = np.full((model.n_groups, len(model.classes)), 1 / len(model.classes))
        return self.problem.point_at(0.2 + 0.6 * self._share, proportions)

    def random(self, rng: np.random.Generator, count: int) -> list[Floats]:
        """Items that rise at random, and classes of random size."""
        model, first = self.model, self.model.cells.first
        guess, slip = rng.uniform(0.05, 0.35, (2, count, len(model.steps))).repeat(
            np.diff(first), 2
        )
        between = (self._share > 0) & (self._share < 1)
        share = np.where(between, rng.random(guess.shape), self._share)
        sizes = rng.exponential(size=(count, model.n_groups, len(model.classes)))
        sizes /= sizes.sum(axis=2, keepdims=True)
        return list(map(self.problem.point_at, guess + (1 - slip - guess) * share, sizes))

    def from_calibration(self, source: Calibration) -> Floats:
        """The point nearest to another model's solution: that solution, if it is nested."""
        model, other = self.model, source.model
        point, n_cells = self.neutral.copy(), model.n_cells
        if sorted(other.q.attributes) != sorted(model.q.attributes):
            return point
        found = np.arange(len(model.classes))
        if other.classes != model.classes:
            order = [model.q.attributes.index(name) for name in other.q.attributes]
            found = other.classes.find(model.classes.profiles[:, order])
        groups = [other.groups.index(name) if name in other.groups else 0 for name in model.groups]
        proportions = np.where(
            found < 0, 1e-3 / len(found), source.proportions[groups or [0]][:, found]
        )
        weights = np.where(found < 0, 1e-300, proportions.mean(axis=0) + 1e-30)
        steps = {other.q.row_labels[step.row]: at for at, step in enumerate(other.steps)}
        steps |= {step.label: at for at, step in enumerate(other.steps)}
        for step, cells in zip(model.steps, model.cells.of_class, strict=True):
            at = steps.get(step.label, steps.get(model.q.row_labels[step.row]))
            if at is not None:
                chances = source.probabilities[other.steps[at].cells][
                    other.cells.of_class[at, found]
                ]
                point[step.cells] = np.bincount(cells, weights * chances) / np.bincount(
                    cells, weights
                )
        same = (other.structure_name, other.classes, other.groups)
        if not model.saturated_structure and same == (
            model.structure_name,
            model.classes,
            model.groups,
        ):
            return np.append(point[:n_cells], source.structure_params)
        return self.problem.point_at(
            point[:n_cells], proportions / proportions.sum(1, keepdims=True)
        )
