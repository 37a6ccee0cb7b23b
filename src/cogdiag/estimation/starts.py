"""Starting points for EM."""

from functools import cached_property

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.estimation.problem import Problem
from cogdiag.models.links import expit, logit
from cogdiag.models.parameters import Parameters

# Both tuned on simulated tests, for the fewest starts to the highest maximum.
_TOWARDS_NEUTRAL = 0.35
_PERTURBATION = 1.5, 3.5  # the range of the noise's standard deviation, in logits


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
        model, first = self.model, self.model.latent_groups.first
        guess, slip = rng.uniform(0.05, 0.35, (2, count, len(model.steps))).repeat(
            np.diff(first), 2
        )
        between = (model.mastered_share > 0) & (model.mastered_share < 1)
        share = np.where(between, rng.random(guess.shape), model.mastered_share)
        sizes = rng.exponential(size=(count, model.n_groups, len(model.classes)))
        sizes /= sizes.sum(axis=2, keepdims=True)
        return list(map(self.problem.point_at, guess + (1 - slip - guess) * share, sizes))

    def perturbed(self, point: Floats, rng: np.random.Generator, count: int) -> list[Floats]:
        """Points far enough from `point` to leave its basin, but not its neighbourhood."""
        problem, n_latent_groups = self.problem, self.problem.n_latent_groups
        centre = point + _TOWARDS_NEUTRAL * (self.neutral - point)
        proportions = problem.proportions_at(centre)
        noise = rng.standard_normal((count, n_latent_groups + proportions.size))
        noise *= rng.uniform(*_PERTURBATION, (count, 1))
        sizes = proportions * np.exp(noise[:, n_latent_groups:]).reshape(count, *proportions.shape)
        sizes /= sizes.sum(axis=2, keepdims=True)
        return list(
            map(
                problem.point_at,
                expit(logit(centre[:n_latent_groups]) + noise[:, :n_latent_groups]),
                sizes,
            )
        )

    def reversed_in(self, point: Floats) -> list[int]:
        """The attributes whose mastery, on balance, lowers the probability of success."""
        probabilities, steps = point[: self.model.n_latent_groups].tolist(), self.model.steps
        falling = [
            step
            for step in steps
            if probabilities[step.latent_groups.start] > min(probabilities[step.latent_groups])
        ]
        suspects = {k for step in falling for k in step.attributes}

        def effect(k: int) -> float:
            needing = (step for step in steps if k in step.attributes)
            return sum(
                s.design.contrasts[s.attributes.index(k)] @ point[s.latent_groups] for s in needing
            )

        canonical = self.model.classes.canonical_attributes
        return [k for k in canonical if k in suspects and effect(k) < 0]

    def mirrored(self, point: Floats, attribute: int) -> Floats:
        """The point with mastery and non-mastery of one attribute exchanged, where they can be."""
        model, problem = self.model, self.problem
        profiles = model.classes.profiles.copy()
        profiles[:, attribute] = model.classes.levels[attribute] - 1 - profiles[:, attribute]
        found = model.classes.find(profiles)
        twins = np.where(found < 0, np.arange(len(found)), found)
        probabilities = point[: model.n_latent_groups].copy()
        for step, latent_groups in zip(model.steps, model.latent_groups.of_class, strict=True):
            probabilities[step.latent_groups][latent_groups] = point[step.latent_groups][
                latent_groups[twins]
            ]
        proportions = problem.proportions_at(point)[:, twins]
        return problem.point_at(probabilities, proportions / proportions.sum(1, keepdims=True))

    def from_solution(self, source: Parameters) -> Floats:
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
        probabilities = self._averaged_within_latent_groups(source, found, weights)
        if (params := self.problem.structure_like(source)) is not None:
            return np.append(probabilities, params).clip(*self.problem.bounds)
        return self.problem.point_at(probabilities, proportions / proportions.sum(1, keepdims=True))

    def _averaged_within_latent_groups(
        self, source: Parameters, found: Ints, weights: Floats
    ) -> Floats:
        """Mean probabilities in the source's classes `found`; neutral for a step that it lacks."""
        model, other = self.model, source.model
        probabilities = self.neutral[: model.n_latent_groups].copy()
        steps = {other.q.row_labels[step.row]: at for at, step in enumerate(other.steps)}
        steps |= {step.label: at for at, step in enumerate(other.steps)}
        for step, latent_groups in zip(model.steps, model.latent_groups.of_class, strict=True):
            at = steps.get(step.label, steps.get(model.q.row_labels[step.row]))
            if at is not None:
                by_latent_group = source.probabilities[other.steps[at].latent_groups]
                passing = weights * by_latent_group[other.latent_groups.of_class[at, found]]
                probabilities[step.latent_groups] = np.bincount(
                    latent_groups, passing
                ) / np.bincount(latent_groups, weights)
        return probabilities
