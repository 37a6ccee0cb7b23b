"""Starting points for EM."""

from functools import cache, cached_property, partial

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.estimation.problem import Problem
from cogdiag.models.classes import Classes
from cogdiag.models.parameters import Parameters

# All tuned on simulated tests, for the fewest starts to the highest maximum. A perturbation of full
# strength goes this share of the way to the neutral start, and adds noise with this SD in logits.
_TOWARDS_NEUTRAL, _NOISE = 0.45, 3.5
# With more free proportions than this, maxima lie closer together, and perturbations are gentler.
FEW_CLASSES = 32
_STRENGTH_WITH_FEW, _STRENGTH_WITH_MANY = (0.5, 1.2), (0.25, 1.0)
_CLASSES_FOR_ALL_LOCAL, _FORGOTTEN, _LOCAL_NOISE = 2048, 0.7, (0.5, 2.5)


class Starts:
    """Makes starting points for one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.model = problem, problem.model
        self._twins = cache(partial(_twins, self.model.classes))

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
        """Points far enough from `point` to leave its basin, but not its neighbourhood.

        Among many attributes, noise on them all would spoil one while it mends another. There, up
        to half of the points differ in two attributes alone.
        """
        n_local = int(count * min(len(self.model.classes) / _CLASSES_FOR_ALL_LOCAL, 0.5))
        local = [self._forgetting(point, rng) for _ in range(n_local)]
        return [*self._shaken(point, rng, count - n_local), *local]

    def _shaken(self, point: Floats, rng: np.random.Generator, count: int) -> Floats:
        problem, n_items = self.problem, self.problem.n_latent_groups
        is_free = problem.mixture.is_closed_form
        crowding = len(self.model.classes) / FEW_CLASSES if is_free else 1
        limits = _STRENGTH_WITH_MANY if crowding > 1 else _STRENGTH_WITH_FEW
        strengths = rng.uniform(*limits, (count, 1))
        points = point + _TOWARDS_NEUTRAL * strengths * (self.neutral - point)
        sizes = points[:, n_items:] if is_free else np.array([*map(problem.proportions_at, points)])
        sizes = sizes.reshape(count, self.model.n_groups, -1)
        noise = _NOISE * strengths * rng.standard_normal((count, n_items + sizes[0].size))
        sizes = sizes * np.exp(noise[:, n_items:] / max(crowding, 1) ** 0.75).reshape(sizes.shape)
        sizes /= sizes.sum(axis=2, keepdims=True)
        points[:, :n_items] = _shifted(points[:, :n_items], noise[:, :n_items])
        points[:, n_items:] = (
            sizes.reshape(count, -1) if is_free else [*map(problem.mixture.near, sizes)]
        )
        return points.clip(*problem.bounds)

    def _forgetting(self, point: Floats, rng: np.random.Generator) -> Floats:
        """The point with two attributes to be learnt afresh, and the others as they are."""
        model, problem, n_items = self.model, self.problem, self.problem.n_latent_groups
        chosen = rng.choice(model.classes.canonical_attributes, 2).tolist()
        sizes = problem.proportions_at(point)
        for attribute in chosen:
            sizes = sizes + sizes[:, self._twins(attribute)]
        centre = (point + _FORGOTTEN * (self.neutral - point))[:n_items]
        fresh = _shifted(centre, rng.uniform(*_LOCAL_NOISE) * rng.standard_normal(n_items))
        probabilities = np.where(self._needs[chosen].any(axis=0), fresh, point[:n_items])
        return problem.point_at(probabilities, sizes / sizes.sum(axis=1, keepdims=True))

    @cached_property
    def _needs(self) -> Flags:
        """Attributes x latent groups: whether the group's step needs the attribute."""
        model = self.model
        rows = np.repeat([step.row for step in model.steps], np.diff(model.latent_groups.first))
        return model.q.entries[rows].T > 0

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
        twins = self._twins(attribute)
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
        steps = {step.name: at for at, step in enumerate(other.steps)}
        steps |= {step.label: at for at, step in enumerate(other.steps)}
        for step, latent_groups in zip(model.steps, model.latent_groups.of_class, strict=True):
            at = steps.get(step.label, steps.get(step.name))
            if at is not None:
                by_latent_group = source.probabilities[other.steps[at].latent_groups]
                passing = weights * by_latent_group[other.latent_groups.of_class[at, found]]
                probabilities[step.latent_groups] = np.bincount(
                    latent_groups, passing
                ) / np.bincount(latent_groups, weights)
        return probabilities


def _shifted(probabilities: Floats, logits: Floats) -> Floats:
    masses = probabilities * np.exp(logits)
    return masses / (masses + (1 - probabilities))


def _twins(classes: Classes, attribute: int) -> Ints:
    """For each class, the one with the opposite level of this attribute, or else itself."""
    profiles = classes.profiles.copy()
    profiles[:, attribute] = classes.levels[attribute] - 1 - profiles[:, attribute]
    found = classes.find(profiles)
    return np.where(found < 0, np.arange(len(found)), found)
