"""One chain over the respondents' skills and traits, and what it keeps of them."""

from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine.attributewise import sweeps, trait_draws
from cogdiag.engine.attributewise.person_draws import N_NODES, WINDOW, People, Tables
from cogdiag.engine.attributewise.trait_draws import HIGHEST_LOADING, TraitState
from cogdiag.engine.structure_draws import ATTENUATION
from cogdiag.likelihood.attributewise.sample import SparseSample
from cogdiag.models.attributewise.structure import Traits, TraitValues
from cogdiag.models.item_prior import FIRST_STEP

N_CHAINS, DRAWS_PER_CHAIN = 2, 32
N_DRAWS = N_CHAINS * DRAWS_PER_CHAIN  # a bit each, in one word per cell
_ROUNDING = 1e-6  # a sum of residuals up to this is zero


class Kept(NamedTuple):
    """What the chains found out about the respondents."""

    mastery: Floats  # per cell
    held: Ints  # per cell: a bit for each draw, from the lowest up
    nodes: Ints  # rows x traits x draws
    trait_moments: Floats  # rows x traits x the mean and the mean square
    n_sweeps: int  # of each chain, after its warm-up
    mastery_error: float  # the root mean square Monte Carlo error


class PeopleChain:
    """The respondents' part of a chain. Each one's random numbers follow from their seed alone."""

    def __init__(self, sample: SparseSample, seeds: Ints, held: Ints) -> None:
        """Start with these cells held, which the hierarchy must permit."""
        cells, structure, table = sample.cells, sample.model.structure, sample.model.step_table
        self.test = sweeps.Test(cells, structure.skills, table.latent_groups)
        n_rows, n_traits = len(cells.groups), len(structure.traits)
        logs, answers = np.zeros((2, 2 * len(table.latent_groups)))
        priors, tallies = np.zeros((2, structure.n_groups * structure.n_skills * 2 * N_NODES))
        products = np.zeros((n_traits, n_traits))
        self.tables = Tables(logs, priors, np.zeros(n_traits), answers, tallies, products)
        self.people = People(
            seeds.copy(),
            held.astype(np.int8),
            np.empty_like(cells.places),
            np.full((n_rows, n_traits), N_NODES // 2, np.uint8),
            np.zeros(len(held), np.float32),
            np.zeros((n_rows, n_traits, 2)),
            np.zeros(structure.n_skills, np.int64),
            np.zeros(n_traits * WINDOW),
            np.zeros(n_traits, np.int64),
            np.zeros(structure.n_skills + 1),
            np.zeros(structure.n_skills, np.int64),
        )
        sweeps.locate(cells, self.people.held, self.people.places)
        self.held = np.zeros(len(held), np.uint32)
        self.nodes = np.zeros((DRAWS_PER_CHAIN, n_rows, n_traits), np.uint8)

    def forget(self) -> None:
        """Leave the sweeps so far out of the means."""
        self.people.mastery_sums[:], self.people.trait_sums[:] = 0, 0

    def keep(self, draw: int) -> None:
        """Record where everyone is. Each round of draws, from 0 up, replaces the last."""
        self.held >>= 1
        self.held |= np.left_shift(
            self.people.held, DRAWS_PER_CHAIN - 1, dtype=np.uint32, casting="unsafe"
        )
        self.nodes[draw] = self.people.nodes


def first_cells(sample: SparseSample, shares: Floats) -> Ints:
    """A cell starts as held if its responses are better than each step's usual share."""
    cells, structure = sample.cells, sample.model.structure
    worth = np.zeros(len(cells.skills), np.float32)
    for rows, responses in sample.runs():
        own = slice(cells.first_cell[rows.start], cells.first_cell[rows.stop])
        ends = cells.first_entry[own.start : own.stop + 1]
        entries = cells.responses[ends[0] : ends[-1]] - responses.start
        surplus = (sample.passed[responses] - shares[sample.steps[responses]])[entries]
        worth[own] = np.diff(np.append(0, surplus.cumsum())[ends - ends[0]])
    held = (worth > _ROUNDING).astype(np.int8)
    if len(structure.linked):
        linked, links = _linked_cells(sample)
        held[linked] = _within_hierarchy(worth[linked], links)
    return held


def _linked_cells(sample: SparseSample) -> tuple[Ints, Ints]:
    """Rows x linked skills: their cells. And the links, between those columns."""
    structure = sample.model.structure
    cells = np.flatnonzero(np.isin(sample.cells.skills, structure.linked))
    return cells.reshape(-1, len(structure.linked)), structure.linked.searchsorted(structure.links)


def _within_hierarchy(worth: Floats, links: Ints) -> Flags:
    """Rows x skills: those worth holding, where each shares its worth among those that it needs."""
    n_needed = np.bincount(links[:, 1])
    for needed, needing in links[::-1]:
        worth[:, needed] += worth[:, needing].clip(min=0) / n_needed[needing]
    held = worth > _ROUNDING
    for needed, needing in links:
        held[:, needing] &= held[:, needed]
    return held


def mastery_error(chains: list[PeopleChain], n_sweeps: int) -> float:
    """The root mean square Monte Carlo error of the mean of the two chains."""
    gaps = chains[0].people.mastery_sums - chains[1].people.mastery_sums
    return float(
        np.sqrt(np.square(gaps, out=gaps).sum(dtype=float) / max(len(gaps), 1)) / (2 * n_sweeps)
    )


def kept_by(sample: SparseSample, chains: list[PeopleChain], n_sweeps: int) -> Kept:
    """Pool the two chains."""
    first, second = chains
    held = second.held.astype(np.uint64)
    held <<= np.uint64(DRAWS_PER_CHAIN)
    held |= first.held
    mastery = (first.people.mastery_sums + second.people.mastery_sums) / np.float32(2 * n_sweeps)
    if len(sample.model.structure.linked):  # chance must not put a skill above one that it needs
        linked, links = _linked_cells(sample)
        for needed, needing in links:
            own = linked[:, needing]
            mastery[own] = np.minimum(mastery[own], mastery[linked[:, needed]])
    return Kept(
        mastery,
        held,
        np.concatenate([first.nodes, second.nodes]).transpose(1, 2, 0),
        (first.people.trait_sums + second.people.trait_sums) / (2 * n_sweeps),
        n_sweeps,
        mastery_error(chains, n_sweeps),
    )


def trait_state(structure: Traits, params: Floats) -> TraitState:
    """The structure's parameters in the sampler's terms."""
    intercepts, slopes, loadings = structure.split(params)
    n_moves = (structure.n_groups + 1) * (structure.n_skills + 2) + len(trait_draws.HYPER_MEANS)
    return TraitState(
        intercepts / np.sqrt(1 + ATTENUATION * slopes**2),
        np.log(slopes.clip(min=1e-300)),
        np.zeros(structure.n_groups),
        np.append(0.0, trait_draws.HYPER_MEANS[1:]),
        np.arctanh((loadings / HIGHEST_LOADING).clip(-0.999999, 0.999999)),
        np.full(n_moves + len(loadings), FIRST_STEP),
        np.zeros((2, *intercepts.shape)),
    )


def trait_params(structure: Traits, state: TraitState) -> Floats:
    """The other way round."""
    slopes, loadings = np.exp(state.log_slopes), HIGHEST_LOADING * np.tanh(state.raw_loadings)
    intercepts = state.locations * np.sqrt(1 + ATTENUATION * slopes**2)
    return structure.joined(TraitValues(intercepts, slopes, loadings))
