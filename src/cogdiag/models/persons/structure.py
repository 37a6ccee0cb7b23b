"""A structure at the first occasion, tilted by covariates, and transitions from there on."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine import paths
from cogdiag.engine.structure_draws import ClassPrior, StructureParameters
from cogdiag.models.equivalence import EquivalenceClasses
from cogdiag.models.persons.newton import MOST_SLOPE, newton_step
from cogdiag.models.persons.strata import Strata
from cogdiag.models.persons.tilting import Grid, Tilted
from cogdiag.models.persons.transitions import Transitions
from cogdiag.models.structures.base import Structure, StructureTerm


class Parts(NamedTuple):
    """What a person's distribution is made of."""

    first: Floats  # groups x classes: the proportions at the first occasion, at mean covariates
    slopes: Floats  # levels x terms
    moves: Floats  # the parameters of the transitions


class FirstCounts(NamedTuple):
    """All that the classes at the first occasion tell."""

    sizes: Floats  # groups x classes
    moments: Floats  # levels x terms: the sums of the covariates of those who have the level


class Course(NamedTuple):
    """What becomes of each group."""

    proportions: Floats  # groups x occasions x classes
    gains: Floats  # groups x intervals x `Transitions.levels`: the share who gain the level
    tallies: Floats  # strata x intervals x moves
    by_stratum: tuple[Floats, Floats]  # the proportions and the gains, times each one's share


class PersonStructure(Structure):
    """The distribution of a person's classes at all occasions, given their covariates.

    Covariates add to a class's log proportion a slope for each level that it has. As a structure,
    it has a "group" for each group at each occasion, whose proportions are the means over `strata`.
    The parameter vector holds those of `first`, the slopes, and those of `transitions`.
    """

    differs_by_person = True

    def __init__(
        self, first: Structure, transitions: Transitions, strata: Strata, terms: tuple[str, ...]
    ) -> None:
        self.n_occasions = transitions.n_intervals + 1
        super().__init__(first.name, first.classes, first.n_groups * self.n_occasions)
        self.first, self.transitions, self.strata, self.covariates = (
            first,
            transitions,
            strata,
            terms,
        )
        self._grid = Grid.of(transitions.has)
        self._n_first, self._n_slopes = len(first.neutral()), len(transitions.levels) * len(terms)

    @property
    def n_params(self) -> int:
        return self.first.n_params + self._n_slopes + self.transitions.n_params

    def split(self, params: Floats) -> tuple[Floats, Floats, Floats]:
        """The parameters of `first`, levels x terms of slopes, and those of the transitions."""
        end = self._n_first + self._n_slopes
        slopes = params[self._n_first : end].reshape(len(self.transitions.levels), -1)
        return params[: self._n_first], slopes, params[end:]

    def parts(self, params: Floats) -> Parts:
        """The same, with the proportions that the first parameters give."""
        first, slopes, moves = self.split(params)
        return Parts(self.first.proportions(first), slopes, moves)

    def join(self, first: Floats, moves: Floats, slopes: Floats | None = None) -> Floats:
        """The parameter vector; by default, covariates have no effect on the first occasion."""
        flat = np.zeros(self._n_slopes) if slopes is None else slopes.ravel()
        return np.concatenate([first, flat, moves])

    def bounds(self) -> tuple[Floats, Floats]:
        ends = zip(self.first.bounds(), self.transitions.bounds(), (-1, 1), strict=True)
        lower, upper = (
            self.join(first, moves, np.full(self._n_slopes, sign * MOST_SLOPE))
            for first, moves, sign in ends
        )
        return lower, upper

    def with_average_group(self, rows: Floats) -> Floats:
        """The group is a cohort. There must be no covariates."""
        first, moves = np.hsplit(rows, [self._n_first])
        average = moves.reshape(len(rows), self.first.n_groups, -1).mean(axis=1)
        return np.hstack([self.first.with_average_group(first), moves, average])

    def neutral(self) -> Floats:
        return self.join(self.first.neutral(), self.transitions.neutral())

    def approximate(self, proportions: Floats, n_updates: int = 3) -> Floats:
        first = self.first.approximate(proportions[:: self.n_occasions], n_updates)
        return self.join(first, self.transitions.neutral())

    def tilted(self, first: Floats, slopes: Floats, strata: Strata) -> Tilted:
        """The proportions of each stratum at the first occasion."""
        return Tilted(self._grid, first, slopes, strata)

    def markov(self, parts: Parts, strata: Strata) -> paths.Markov:
        """The chain of each stratum, as the engine takes it."""
        initial = self.tilted(parts.first, parts.slopes, strata).initial
        return self.transitions.markov(parts.moves, initial, strata)

    def course(self, parts: Parts) -> Course:
        """The proportions and gains, from a person of each stratum who answered nothing."""
        strata, transitions = self.strata, self.transitions
        chain, each = self.markov(parts, strata), np.arange(len(strata))
        found = np.ones((len(strata), self.n_occasions, len(self.classes)))
        tallies = np.zeros((len(strata), transitions.n_intervals, transitions.n_moves))
        work = paths.allocate_work(chain, self.n_occasions)
        paths.smooth(chain, each, strata.shares, found, each, tallies, np.empty(len(each)), work)
        found *= strata.shares[:, None, None]
        gains = transitions.gains(chain, tallies, each)
        return Course(strata.by_group(found), strata.by_group(gains), tallies, (found, gains))

    def proportions(self, params: Floats) -> Floats:
        return self.mean_proportions(self.parts(params))

    def mean_proportions(self, parts: Parts) -> Floats:
        """Each group at each occasion x classes."""
        if self.n_occasions > 1:
            return self.course(parts).proportions.reshape(self.n_groups, -1)
        tilted = self.tilted(parts.first, parts.slopes, self.strata)
        return parts.first * tilted.kept(self.strata.shares)

    def draw_paths(
        self, chain: paths.Markov, strata: Ints, likelihoods: Floats, rng: np.random.Generator
    ) -> Ints:
        """Persons x occasions: classes drawn given these likelihoods of each."""
        drawn, work = (
            np.empty(likelihoods.shape[:2], np.intp),
            paths.allocate_work(chain, self.n_occasions),
        )
        paths.draw_paths(chain, strata, likelihoods, rng.random(drawn.shape), drawn, work)
        return drawn

    # Estimation

    def improve(
        self, params: Floats, counts: FirstCounts, imagined: Floats, tallies: Floats, strata: Strata
    ) -> Floats:
        """The M-step, with a prior's imagined groups x class sizes at the first occasion."""
        (first, slopes, moves), sizes = self.split(params), counts.sizes + imagined + 1e-100
        if self.covariates:
            tilted = self.tilted(self.first.proportions(first), slopes, strata)
            kept = tilted.kept(strata.weights) + imagined.sum(axis=1, keepdims=True)
            first = self.first.update_under_tilt(first, sizes, kept).clip(*self.first.bounds())
            tilted = self.tilted(self.first.proportions(first), slopes, strata)
            step = newton_step(tilted.gradient(counts.moments), tilted.information())
            slopes = (slopes + step.reshape(slopes.shape)).clip(-MOST_SLOPE, MOST_SLOPE)
        else:
            first = self.first.update(first, sizes).clip(*self.first.bounds())
        if self.n_occasions > 1:
            moves = self.transitions.update(moves, tallies, strata)
        return self.join(first, moves, slopes)

    def update(self, params: Floats, sizes: Floats) -> Floats:
        """Class sizes alone show the first occasion, and nothing of slopes or transitions."""
        first, slopes, moves = self.split(params)
        return self.join(self.first.update(first, sizes[:: self.n_occasions]), moves, slopes)

    def prior(self) -> tuple[ClassPrior, StructureParameters]:
        return self.first.prior()

    def from_draws(self, drawn: StructureParameters, proportions: Floats) -> Floats:
        """A chain of persons keeps the whole parameter vector in place of the locations."""
        return drawn.locations[:, 0]

    def jacobian(self, params: Floats, group: int) -> Floats:
        raise NotImplementedError("Persons' gradients give the information of this structure.")

    # What is identified, and what it contains

    def confounded(self, equivalence: EquivalenceClasses) -> Flags:
        # Later occasions and covariates do not settle a split in any way that can be relied on.
        return equivalence.sizes[equivalence.of_class] > 1

    def contains(self, other: Structure) -> bool:
        if not isinstance(other, PersonStructure):
            return self.n_occasions == 1 and self.first.contains(other)
        mine, theirs = self.transitions, other.transitions
        return (
            self.first.contains(other.first)
            and set(other.covariates) <= set(self.covariates)
            and self.n_occasions == other.n_occasions
            and mine.forgetting >= theirs.forgetting
            and (mine.name == theirs.name or mine.is_saturated)
        )

    def edge_at(self, other: Structure) -> str:
        if not isinstance(other, PersonStructure):
            return ""
        if self.transitions.forgetting > other.transitions.forgetting:
            return "no forgetting sets probabilities to zero"
        if self.transitions.name != other.transitions.name:
            return "free transitions have many moves that hardly anybody makes"
        return ""

    # Labels

    @cached_property
    def _terms(self) -> list[StructureTerm]:
        labels = range(len(self.classes))
        first = self.first.terms() or [
            StructureTerm("proportion", group, profiles=(each,))
            for group in range(self.first.n_groups)
            for each in labels
        ]
        first = [
            term if term.group is None else term._replace(group=term.group * self.n_occasions)
            for term in first
        ]
        slopes = [
            StructureTerm("mastery slope", None, (k,), level, covariate=term)
            for k, level in self.transitions.levels
            for term in range(len(self.covariates))
        ]
        return first + slopes + self.transitions.terms()

    def terms(self) -> list[StructureTerm]:
        return self._terms

    def coefficients(self, params: Floats, groups: tuple[str, ...]) -> dict[str, Any]:
        return self.first.coefficients(self.split(params)[0], groups[:: self.n_occasions])
