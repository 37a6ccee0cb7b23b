"""Starting points for EM."""

from functools import cached_property

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.estimation.calibration import Calibration
from cogdiag.estimation.problem import Problem
from cogdiag.models.links import expit, logit

_TOWARDS_NEUTRAL = 0.35
_JOLT = 1.5, 3.5  # the range of the noise's standard deviation, in logits


class Starts:
    """Makes starting points for one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.model = problem, problem.model

    @cached_property
    def neutral(self) -> Floats:
        """Items that rise evenly from 0.2 to 0.8, and classes of equal size."""
        model = self.model
        proportions = np.full((model.n_groups, len(model.classes)), 1 / len(model.classes))
        return self.problem.point_at(0.2 + 0.6 * model.mastered_share, proportions)

    def random(self, rng: np.random.Generator, count: int) -> list[Floats]:
        """Items that rise at random, and classes of random size."""
        model, first = self.model, self.model.cells.first
        guess, slip = rng.uniform(0.05, 0.35, (2, count, len(model.steps))).repeat(
            np.diff(first), 2
        )
        between = (model.mastered_share > 0) & (model.mastered_share < 1)
        share = np.where(between, rng.random(guess.shape), model.mastered_share)
        sizes = rng.exponential(size=(count, model.n_groups, len(model.classes)))
        sizes /= sizes.sum(axis=2, keepdims=True)
        return list(map(self.problem.point_at, guess + (1 - slip - guess) * share, sizes))

    def jolted(self, point: Floats, rng: np.random.Generator, count: int) -> list[Floats]:
        """Points far enough from `point` to leave its basin, but not its neighbourhood."""
        problem, n_cells = self.problem, self.problem.n_cells
        centre = point + _TOWARDS_NEUTRAL * (self.neutral - point)
        proportions = problem.proportions_at(centre)
        noise = rng.standard_normal((count, n_cells + proportions.size))
        noise *= rng.uniform(*_JOLT, (count, 1))
        sizes = proportions * np.exp(noise[:, n_cells:]).reshape(count, *proportions.shape)
        sizes /= sizes.sum(axis=2, keepdims=True)
        return list(
            map(problem.point_at, expit(logit(centre[:n_cells]) + noise[:, :n_cells]), sizes)
        )

    def reversed_in(self, point: Floats) -> list[int]:
        """The attributes whose mastery, on balance, lowers the chance of success."""
        chances, steps = point[: self.model.n_cells].tolist(), self.model.steps
        falling = [step for step in steps if chances[step.cells.start] > min(chances[step.cells])]
        suspects = {k for step in falling for k in step.attributes}

        def effect(k: int) -> float:
            needing = (step for step in steps if k in step.attributes)
            return sum(s.design.contrasts[s.attributes.index(k)] @ point[s.cells] for s in needing)

        canonical = self.model.classes.canonical_attributes
        return [k for k in canonical if k in suspects and effect(k) < 0]

    def mirrored(self, point: Floats, attribute: int) -> Floats:
        """The point with mastery and non-mastery of one attribute exchanged, where they can be."""
        model, problem = self.model, self.problem
        profiles = model.classes.profiles.copy()
        profiles[:, attribute] = model.classes.levels[attribute] - 1 - profiles[:, attribute]
        found = model.classes.find(profiles)
        twins = np.where(found < 0, np.arange(len(found)), found)
        probabilities = point[: model.n_cells].copy()
        for step, cells in zip(model.steps, model.cells.of_class, strict=True):
            probabilities[step.cells][cells] = point[step.cells][cells[twins]]
        proportions = problem.proportions_at(point)[:, twins]
        return problem.point_at(probabilities, proportions / proportions.sum(1, keepdims=True))

    def from_calibration(self, source: Calibration) -> Floats:
        """The point nearest to another model's solution: that solution, if it is nested."""
        model, other = self.model, source.model
        if sorted(other.q.attributes) != sorted(model.q.attributes):
            return self.neutral.copy()
        found: Ints = np.arange(len(model.classes))
        if other.classes != model.classes:
            order = [model.q.attributes.index(name) for name in other.q.attributes]
            found = other.classes.find(model.classes.profiles[:, order])
        groups = [other.groups.index(name) if name in other.groups else 0 for name in model.groups]
        known = source.proportions[groups or [0]][:, found]
        proportions = np.where(found < 0, 1e-3 / len(found), known)
        weights = np.where(found < 0, 1e-300, proportions.mean(axis=0) + 1e-30)
        probabilities = self._averaged_within_cells(source, found, weights)
        mine, theirs = ((each.structure_name, each.classes, each.groups) for each in (model, other))
        if not model.saturated_structure and mine == theirs:
            return np.append(probabilities, source.structure_params)
        return self.problem.point_at(probabilities, proportions / proportions.sum(1, keepdims=True))

    def _averaged_within_cells(self, source: Calibration, found: Ints, weights: Floats) -> Floats:
        """Each cell's mean chance in the source's classes `found`; neutral for a step it lacks."""
        model, other = self.model, source.model
        probabilities = self.neutral[: model.n_cells].copy()
        steps = {other.q.row_labels[step.row]: at for at, step in enumerate(other.steps)}
        steps |= {step.label: at for at, step in enumerate(other.steps)}
        for step, cells in zip(model.steps, model.cells.of_class, strict=True):
            at = steps.get(step.label, steps.get(model.q.row_labels[step.row]))
            if at is not None:
                by_cell = source.probabilities[other.steps[at].cells]
                passing = weights * by_cell[other.cells.of_class[at, found]]
                probabilities[step.cells] = np.bincount(cells, passing) / np.bincount(
                    cells, weights
                )
        return probabilities
