"""One Markov chain over the parameters and the respondents."""

from typing import NamedTuple

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Floats, Ints
from cogdiag.engine import item_blocks
from cogdiag.engine.attributewise import sweeps
from cogdiag.engine.attributewise.collapsed_draws import Collapsed, SkillCells
from cogdiag.engine.attributewise.item_effects import SPREAD_MEAN, AttributeItems, Effects
from cogdiag.engine.attributewise.person_draws import N_NODES
from cogdiag.engine.attributewise.sweeps import Layout, Plan, Values
from cogdiag.engine.item_blocks import ItemPrior
from cogdiag.likelihood.attributewise.people import (
    DRAWS_PER_CHAIN,
    PeopleChain,
    trait_params,
    trait_state,
)
from cogdiag.likelihood.attributewise.sample import SparseSample
from cogdiag.models.attributewise.model import TraitModel
from cogdiag.models.item_prior import FIRST_STEP, item_prior, item_state

_SETTLING = 30  # moves of the parameters alone, which tune their steps and bring them to the start
_WORK_PER_CALL = 200_000_000  # between returns to Python, for progress and Ctrl-C
# With up to so many cells, they stay in the processor's cache when they are taken skill by skill.
_FEW_CELLS = 30_000


class Setup(NamedTuple):
    """What all chains on a sample share."""

    sample: SparseSample
    layout: Layout
    first_items: Floats
    plan: Plan
    work_per_sweep: int

    @classmethod
    def of(cls, sample: SparseSample, pseudo_counts: Floats) -> "Setup":
        """Lay out the posterior, and give each part of a sweep its share of the time."""
        model, cells, structure = sample.model, sample.cells, sample.model.structure
        prior, first_items = item_prior(model, pseudo_counts)
        layout = Layout(prior, _items_by_attribute(model, prior), _cells_by_skill(sample))
        on_cells = 2 * len(cells.responses) + 20 * len(cells.skills)
        collapse_every = 1 if len(cells.skills) <= _FEW_CELLS else 8
        collapse_every *= 1 if len(cells.skills) <= 8 * _FEW_CELLS else 4
        on_people = (
            on_cells + 2 * len(cells.places) + 200 * len(cells.groups) * len(structure.traits)
        )
        on_people += (
            3 * on_cells // collapse_every + 10_000 * structure.n_groups * structure.n_skills
        )
        sizes = prior.blocks[:, item_blocks.END] - prior.blocks[:, item_blocks.FIRST]
        on_items, on_prior = 1 + int(sizes.clip(max=32) @ (70 + 12 * sizes)), 900 * len(sizes)
        rounds = min(max(on_people // (2 * on_items), 1), 4)
        prior_every = min(3 * on_prior // (on_people + rounds * on_items) + 1, 4)
        n = float(cells.weights.sum())
        plan = Plan(0, 0, rounds, prior_every, collapse_every, structure.slopes, n, True, False)
        work = on_people + rounds * on_items + on_prior // prior_every
        return cls(sample, layout, first_items, plan, work)


def _items_by_attribute(model: TraitModel, prior: ItemPrior) -> AttributeItems:
    """Those that have ends of their own."""
    own = prior.blocks[prior.blocks[:, item_blocks.KIND] != item_blocks.TIED]
    steps = [
        model.steps[at] for at in model.first_latent_groups.searchsorted(own[:, item_blocks.FIRST])
    ]
    sizes = np.array([len(step.attributes) for step in steps], int)
    places = np.argsort(model.classes.canonical_attributes)[
        [k for step in steps for k in step.attributes]
    ]
    order = places.argsort(kind="stable")
    first = places[order].searchsorted(np.arange(len(model.q.attributes) + 1))
    return AttributeItems(
        first, own[:, item_blocks.ENDS].repeat(sizes)[order], 1 / sizes.repeat(sizes)[order]
    )


def _cells_by_skill(sample: SparseSample) -> SkillCells:
    cells, structure = sample.cells, sample.model.structure
    rows = np.arange(len(cells.groups), dtype=np.uint32).repeat(np.diff(cells.first_cell))
    keys = cells.skills * np.uint32(structure.n_groups) + cells.groups.astype(np.uint32)[rows]
    order = keys.argsort(kind="stable").astype(np.uint32)
    order = order[~np.isin(cells.skills[order], structure.linked)]
    first = keys[order].searchsorted(np.arange(structure.n_skills * structure.n_groups + 1))
    return SkillCells(first, order, rows[order])


def _first_values(setup: Setup) -> Values:
    model, prior, n_rows = setup.sample.model, setup.layout.prior, len(setup.sample.groups)
    items, n_attributes = item_state(prior, setup.first_items), len(model.q.attributes)
    # The more items, the less the centres of their prior can move.
    of_centres = slice(-len(items.hyper) - item_blocks.N_SHIFTS, None)
    items.step_sizes[of_centres] /= np.sqrt(1 + len(prior.blocks) / 20)
    effect_steps = np.full((2, n_attributes + 1), FIRST_STEP / 2)
    structure = trait_state(model.structure, model.structure.neutral())
    collapsed = Collapsed(
        structure.step_sizes / 2,
        np.empty(n_rows),
        np.empty(n_rows, np.uint8),
        np.empty(n_rows),
        np.empty(N_NODES),
        np.zeros((2, model.n_groups)),
    )
    return Values(
        items,
        Effects(np.zeros((2, n_attributes)), np.full(2, SPREAD_MEAN), effect_steps),
        structure,
        collapsed,
        model.bounds[0].copy(),  # fixed items are at their bounds
        np.zeros(2 * model.n_latent_groups),
        np.zeros(model.n_latent_groups),
    )


class Chain:
    """A chain that starts with some cells `held`. `ranks` tell equal rows apart."""

    def __init__(self, setup: Setup, held: Ints, ranks: Ints, rng: np.random.Generator) -> None:
        self._setup, self._rng, self._n_sweeps = setup, rng, 0
        seeds = setup.sample.fingerprints + rng.bit_generator.random_raw(ranks.max() + 1)[ranks]
        self.people, self.values = PeopleChain(setup.sample, seeds, held), _first_values(setup)

    def run(self, warm_up: int, thinning: int, advance: progress.Advance) -> tuple[Floats, Floats]:
        """A round of draws of the success probabilities, and of the structure's parameters."""
        plan, values = self._setup.plan, self.values
        if not self._n_sweeps:
            self._sweep(plan._replace(draws_people=False, tuning=True), _SETTLING, progress.ignore)
            self._sweep(plan._replace(tuning=True), warm_up, advance)
            self.people.forget()
            values.probability_sums[:] = 0
        probabilities, params = [], []
        for draw in range(DRAWS_PER_CHAIN):
            self._sweep(plan, thinning, advance)
            self.people.keep(draw)
            probabilities.append(values.probabilities.copy())
            params.append(trait_params(self._setup.sample.model.structure, values.structure))
        return np.array(probabilities), np.array(params)

    def _sweep(self, plan: Plan, count: int, advance: progress.Advance) -> None:
        setup, chain = self._setup, self.people
        per_call, last = _WORK_PER_CALL // setup.work_per_sweep + 1, self._n_sweeps + count
        for begin in range(self._n_sweeps, last, per_call):
            part = plan._replace(begin=begin, end=min(begin + per_call, last))
            sweeps.sweep(
                self._rng, chain.test, setup.layout, self.values, chain.tables, chain.people, part
            )
            advance(part.end - begin)
        self._n_sweeps = last
