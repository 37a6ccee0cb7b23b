"""The posterior that chains over the respondents' skills give."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.engine.attributewise.person_draws import GRID, SPACING
from cogdiag.engine.attributewise.sweeps import locate
from cogdiag.engine.structure_draws import ATTENUATION
from cogdiag.errors import LimitError
from cogdiag.likelihood.attributewise.people import N_DRAWS, Kept
from cogdiag.likelihood.attributewise.sample import SparseSample, ranges, require_room
from cogdiag.likelihood.posterior import Posterior
from cogdiag.models.attributewise.model import TraitModel
from cogdiag.models.attributewise.structure import needs_classes
from cogdiag.models.links import expit
from cogdiag.models.model import LEAST_PROBABILITY
from cogdiag.models.parameters import Parameters
from cogdiag.threads import stop_if_cancelled

_ENTRIES_AT_ONCE = 2**19
_MOST_COMPARED = 2**17  # respondents times attributes, behind the figures for whole profiles
SOME_DRAWS = range(0, N_DRAWS, 4)  # enough for a statistic that takes a pass over the responses


class Attributewise(Posterior):
    """Means and draws of each cell. A skill that has no cell follows from its trait."""

    model: TraitModel
    sample: SparseSample  # type: ignore[assignment]

    def __init__(self, parameters: Parameters, sample: SparseSample, kept: Kept) -> None:
        """The `parameters` have the draws under which `kept`'s were made, in turn."""
        super().__init__(parameters, sample)  # type: ignore[arg-type]
        self.kept, self._structure = kept, sample.model.structure
        draws = parameters.draws
        params = parameters.structure_params[None] if draws is None else draws.structure_params
        self._values = self._structure.split(params[np.arange(N_DRAWS) % len(params)])

    def row_runs(self, per_row: int) -> Iterator[slice]:
        """Runs of rows for which so many numbers each can be held at once."""
        n_rows, size = len(self.sample.groups), _ENTRIES_AT_ONCE // per_row + 1
        for begin in range(0, n_rows, size):
            stop_if_cancelled()
            yield slice(begin, min(begin + size, n_rows))

    @cached_property
    def marginals(self) -> Floats:
        shape = len(self.sample.groups), self._structure.n_skills
        require_room(*shape)
        found = np.empty(shape)
        for run in self.row_runs(shape[1]):
            found[run] = self.marginals_of(run)
        return frozen(found)

    def marginals_of(self, run: slice) -> Floats:
        """A run of the rows of `marginals`."""
        first, n_skills = (
            self.sample.cells.first_cell[run.start : run.stop + 1],
            self._structure.n_skills,
        )
        rows, own = np.arange(run.start, run.stop), slice(first[0], first[-1])
        if own.stop - own.start == len(rows) * n_skills:
            found = self.kept.mastery[own].reshape(len(rows), n_skills)
        else:
            found = self._from_trait(rows[:, None], np.arange(n_skills))
            cells = (rows - run.start).repeat(np.diff(first)), self.sample.cells.skills[own]
            found[cells] = self.kept.mastery[own]
        return found[:, self._structure.skill_of_column]

    @cached_property
    def traits(self) -> tuple[Floats, Floats]:
        """Rows x traits: the posterior mean, and the variance."""
        is_blank = (np.diff(self.sample.first) == 0)[:, None, None]  # their traits are the prior's
        means, squares = np.moveaxis(np.where(is_blank, (0, 1), self.kept.trait_moments), 2, 0)
        return means, (squares - means**2).clip(min=0) + SPACING**2 / 12

    def _from_trait(self, rows: Ints, skills: Ints) -> Floats:
        """The probability of skills without a cell, from the moments of their log odds."""
        groups, own = self.sample.groups[rows], self._structure.trait_of_skill[skills]
        mean, variance = (each[rows, own] for each in self.traits)
        intercept, intercept_variance, covariance = (
            each[groups, skills] for each in self._intercepts
        )
        slope, slope_variance = (each[skills] for each in self._slopes)
        spread = intercept_variance + mean * (2 * covariance + mean * slope_variance)
        spread += variance * (slope**2 + slope_variance)
        return expit((intercept + slope * mean) / np.sqrt(1 + ATTENUATION * spread))

    @cached_property
    def _slopes(self) -> tuple[Floats, Floats]:
        return self._values.slopes.mean(axis=0), self._values.slopes.var(axis=0)

    @cached_property
    def _intercepts(self) -> tuple[Floats, Floats, Floats]:
        intercepts, deviations = self._values.intercepts, self._values.slopes - self._slopes[0]
        covariance = (intercepts * deviations[:, None]).mean(axis=0)
        return intercepts.mean(axis=0), intercepts.var(axis=0), covariance

    @cached_property
    def _cell_rows(self) -> Ints:
        counts = np.diff(self.sample.cells.first_cell)
        return np.arange(len(counts), dtype=np.int32).repeat(counts)

    @cached_property
    def _cell_keys(self) -> Ints:
        keys = self._cell_rows * np.int64(self._structure.n_skills) + self.sample.cells.skills
        return np.append(keys, np.iinfo(keys.dtype).max)

    def cells_of(self, rows: Ints, skills: Ints) -> Ints:
        """The cell of each pair of a row and a skill; -1 if it has none."""
        wanted = rows.astype(np.int64) * self._structure.n_skills + skills
        found = self._cell_keys.searchsorted(wanted)
        return np.where(self._cell_keys[found] == wanted, found, -1)

    def held_in(self, cells: Ints) -> Ints:
        """These cells x the draws: 1 where the skill is held."""
        octets = self.kept.held[cells].astype("<u8").view(np.uint8).reshape(-1, 8)
        return np.unpackbits(octets, axis=1, bitorder="little")

    def _drawn(
        self, rows: Ints, skills: Ints, uniforms: Callable[[Ints], Floats]
    ) -> tuple[Ints, Floats]:
        """For pairs of a row and a skill: whether it is held in each draw, and how probably.

        `uniforms` gives skills x draws of random numbers, for the pairs that have no cell.
        """
        cells = self.cells_of(rows, skills)
        held, mastery, seen = (
            np.empty((len(cells), N_DRAWS), np.uint8),
            np.empty(len(cells)),
            cells >= 0,
        )
        held[seen], mastery[seen] = self.held_in(cells[seen]), self.kept.mastery[cells[seen]]
        rows, skills = rows[~seen], skills[~seen]
        traits = GRID[self.kept.nodes[rows, self._structure.trait_of_skill[skills]]]
        intercepts = self._values.intercepts[:, self.sample.groups[rows], skills]
        rates = expit(intercepts.T + self._values.slopes[:, skills].T * traits)
        held[~seen], mastery[~seen] = uniforms(skills) < rates, self._from_trait(rows, skills)
        return held, mastery

    def profiles_in(self, rows: Ints, rng: np.random.Generator) -> Ints:
        """These rows x attributes x draws."""
        n_skills = self._structure.n_skills
        pairs = rows.repeat(n_skills), np.tile(np.arange(n_skills), len(rows))
        held = self._drawn(*pairs, lambda skills: rng.random((len(skills), N_DRAWS)))[0]
        return self._structure.profiles_of(held.reshape(len(rows), n_skills, N_DRAWS))

    def draw(self, rng: np.random.Generator, count: int = 1) -> Ints:
        if count > N_DRAWS:
            raise LimitError(f"This fit keeps {N_DRAWS} draws of each profile, not {count:,}.")
        picked = np.arange(count) * N_DRAWS // count
        runs = self.row_runs(self._structure.n_skills * 8)
        parts = [self.profiles_in(np.arange(run.start, run.stop), rng)[..., picked] for run in runs]
        return np.concatenate(parts).transpose(2, 0, 1)

    def of_patterns(self, attributes: Sequence[int], rows: Ints) -> Floats:
        patterns = self.patterns(attributes)
        profiles = self.profiles_in(rows, np.random.default_rng(0))[:, list(attributes)]
        found = patterns.find(profiles.swapaxes(1, 2).reshape(-1, len(attributes)))
        places = np.arange(len(rows)).repeat(N_DRAWS) * len(patterns) + found
        return (
            np.bincount(places, minlength=len(rows) * len(patterns)).reshape(len(rows), -1)
            / N_DRAWS
        )

    def right_answers(self, rows: Ints, items: Ints) -> Floats:
        q, found = self.model.q, np.empty(len(rows))
        first_row, size = np.flatnonzero(q.step_of_row == 1), _ENTRIES_AT_ONCE // N_DRAWS
        for begin in range(0, len(rows), size):
            run = slice(begin, begin + size)
            counts = q.max_scores[items[run]]
            owners, q_rows = rows[run].repeat(counts), ranges(first_row[items[run]], counts)
            rates = self._passing(
                owners, self.model.steps_by_group[self.sample.groups[owners], q_rows]
            )
            if q.graded:
                rates = np.multiply.reduceat(rates, counts.cumsum() - counts)
            found[run] = rates.mean(axis=1)
        return found

    def _passing(self, rows: Ints, steps: Ints) -> Floats:
        """Pairs x draws, corrected for how far each skill's few draws lie from its probability."""
        stop_if_cancelled()
        table, by_pattern = self.model.step_table, self._by_pattern
        counts = table.first_need[steps + 1] - table.first_need[steps]
        needs, begins = ranges(table.first_need[steps], counts), counts.cumsum() - counts
        # All rows share these, so that no prediction depends on which others are asked for.
        shared = np.random.default_rng(0).random((self._structure.n_skills, N_DRAWS))
        held, mastery = self._drawn(rows.repeat(counts), table.skills[needs], shared.__getitem__)
        strides = table.strides[needs, None].astype(np.int32)
        added = held * strides
        patterns = np.add.reduceat(added, begins) + table.first_pattern[steps, None].astype(
            np.int32
        )
        without = patterns.repeat(counts, axis=0) - added
        effects = (by_pattern.take(without + strides, mode="clip") - by_pattern[without]).mean(
            axis=1
        )
        corrections = np.add.reduceat((mastery - held.mean(axis=1)) * effects, begins)
        rates = by_pattern[patterns]
        lowest = LEAST_PROBABILITY - rates.mean(axis=1)
        return rates + corrections.clip(lowest, lowest + 1 - 2 * LEAST_PROBABILITY)[:, None]

    @cached_property
    def _by_pattern(self) -> Floats:
        return self.parameters.probabilities[self.model.step_table.latent_groups]

    def places_in(self, draw: int) -> Ints:
        """Each response's place in one draw: twice its pattern, and one more if it passed."""
        stop_if_cancelled()
        places = np.empty_like(self.sample.cells.places)
        locate(self.sample.cells, self.cells_held_in(draw), places)
        return places

    def cells_held_in(self, draw: int) -> Ints:
        """Per cell: 1 if it is held in one draw."""
        return (self.kept.held >> np.uint64(draw)).astype(np.int8) & 1

    def shares_in(self, draw: int, weights: Floats) -> Floats:
        """Each row of `weights` x `level_columns`: the weighted number who reach it in one draw.

        Those who have no cell count by their probability at their trait.
        """
        cells, structure = self.sample.cells, self._structure
        nodes, groups = self.kept.nodes[:, :, draw].astype(np.intp), self.sample.groups
        log_odds = (
            self._values.intercepts[draw, ..., None] + self._values.slopes[draw, :, None] * GRID
        )
        rates, surplus = expit(log_odds), self.cells_held_in(draw).astype(np.float32)
        found = np.zeros((len(weights), structure.n_skills))
        if len(cells.skills) < len(groups) * structure.n_skills:
            rows, traits = self._cell_rows, structure.trait_of_skill
            surplus -= rates[groups[rows], cells.skills, nodes[rows, traits[cells.skills]]]
            for trait, at in enumerate(nodes.T):
                places, size = groups * len(GRID) + at, structure.n_groups * len(GRID)
                masses = np.array([np.bincount(places, each, size) for each in weights])
                own = rates[:, traits == trait].swapaxes(1, 2).reshape(size, -1)
                found[:, traits == trait] = masses @ own
        by_row = csr_array(
            (surplus, cells.skills, cells.first_cell), (len(groups), structure.n_skills)
        )
        return (found + weights @ by_row)[:, structure.skill_of_column]

    def probabilities_in(self, draw: int) -> Floats:
        """The success probability of each pattern in one draw."""
        if (draws := self.parameters.draws) is None:
            return self._by_pattern
        return draws.probabilities[draw % len(draws), self.model.step_table.latent_groups]

    @cached_property
    def expected_answers(self) -> Floats:
        weights, of_pattern = (
            self.sample.weights[self.sample.rows],
            self.model.step_table.latent_groups,
        )
        counts = [
            np.bincount(self.places_in(draw), weights, 2 * len(of_pattern)) for draw in SOME_DRAWS
        ]
        by_pattern = np.mean(counts, axis=0).reshape(-1, 2)
        return np.column_stack([np.bincount(of_pattern, each) for each in by_pattern.T])

    def agreements(self, profiles: Ints) -> tuple[float, float]:
        rows, rng = np.flatnonzero(self.sample.counted), np.random.default_rng(0)
        rows = rows[:: len(rows) * self._structure.n_skills // _MOST_COMPARED + 1]
        drawn, weights = self.profiles_in(rows, rng), self.sample.weights[rows]
        others = profiles[rows, :, None], np.roll(drawn, N_DRAWS // 2, axis=2)
        hits, repeats = (weights @ (drawn == each).all(axis=1).mean(axis=1) for each in others)
        return float(hits * self.sample.n / weights.sum()), float(
            repeats * self.sample.n / weights.sum()
        )

    @property
    def modal_profiles(self) -> Ints:
        raise needs_classes(self.model.classes, "The most probable profile")

    @property
    def tied(self) -> Flags:
        raise needs_classes(self.model.classes, "The most probable profile")
