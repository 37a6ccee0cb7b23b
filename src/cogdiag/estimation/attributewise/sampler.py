"""Sample the parameters and the respondents together, until mastery is precise."""

from typing import NamedTuple

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Floats, Ints, frozen
from cogdiag.engine import item_draws
from cogdiag.engine.attributewise import sweeps
from cogdiag.engine.attributewise.item_effects import SPREAD_MEAN, AttributeItems, Effects
from cogdiag.engine.attributewise.sweeps import Plan, Values
from cogdiag.engine.item_draws import ItemPrior
from cogdiag.estimation.settings import Settings
from cogdiag.likelihood.attributewise.people import (
    DRAWS_PER_CHAIN,
    N_CHAINS,
    Kept,
    PeopleChain,
    first_cells,
    kept_by,
    mastery_error,
    trait_params,
    trait_state,
)
from cogdiag.likelihood.attributewise.sample import SparseSample, ranges
from cogdiag.models.attributewise.model import TraitModel
from cogdiag.models.draws import Draws
from cogdiag.models.item_prior import FIRST_STEP, item_prior, item_state
from cogdiag.threads import map_in_threads


class Effort(NamedTuple):
    """How long each chain runs. Work is in about nanoseconds; the time is never measured."""

    warm_up: int
    first_thinning: int
    mastery_error: float  # sampling goes on until it is this small, or the work is done
    most_work: float


FOR_MASTERY = Effort(150, 6, 0.01, 5e9)
FOR_COMPARING = Effort(80, 2, 0.03, 2e8)
_SETTLING = 30  # moves of the parameters alone, which tune their steps and bring them to the start
_WORK_PER_CALL = 200_000_000  # between returns to Python, for progress and Ctrl-C


class Sampled(NamedTuple):
    """The posterior. Each draw of the parameters belongs to that draw of the respondents."""

    draws: Draws
    probabilities: Floats  # their mean over all sweeps
    people: Kept


def sample_posterior(
    sample: SparseSample, pseudo_counts: Floats, settings: Settings, effort: Effort
) -> Sampled:
    """Run two chains; `pseudo_counts` are imagined answers, latent groups x 2."""
    model, rng = sample.model, np.random.default_rng([settings.seed, 2])
    prior, first_items = item_prior(model, pseudo_counts)
    answers, rights = (np.bincount(sample.steps, each) for each in (None, sample.passed))
    held, (twins, ranks) = first_cells(sample, (rights + 0.5) / (answers + 1)), _twins(sample)
    chains = [_Chain(sample, prior, first_items, held, ranks, each) for each in rng.spawn(N_CHAINS)]
    first_warm_up = min(effort.warm_up, settings.max_iterations // 2)
    allowed, n_sweeps = settings.max_iterations - first_warm_up, 0
    thinning = min(effort.first_thinning, max(allowed // DRAWS_PER_CHAIN, 1))
    most_sweeps = min(effort.most_work / chains[0].work_per_sweep, allowed)
    while True:
        warm_up, more = 0 if n_sweeps else first_warm_up, thinning * DRAWS_PER_CHAIN
        title = f"Sampling {model.title}{' further' if n_sweeps else ''}"
        with progress.task(title, N_CHAINS * (warm_up + more)) as advance:
            jobs = [(chain, warm_up, thinning, advance) for chain in chains]
            drawn = map_in_threads(lambda job: _Chain.run(*job), jobs, settings.n_threads)
        n_sweeps += more
        people = [chain.people for chain in chains]
        if 2 * n_sweeps > most_sweeps or mastery_error(people, n_sweeps) <= effort.mastery_error:
            break
        thinning = n_sweeps // DRAWS_PER_CHAIN
    draws = Draws(model, *(frozen(np.concatenate(each)) for each in zip(*drawn, strict=True)))
    means = np.mean([chain.values.probability_sums for chain in chains], axis=0) / n_sweeps
    return Sampled(draws, means, _pooled(kept_by(people, n_sweeps), sample, twins))


class _Chain:
    def __init__(
        self,
        sample: SparseSample,
        prior: ItemPrior,
        first_items: Floats,
        held: Ints,
        ranks: Ints,
        rng: np.random.Generator,
    ) -> None:
        model, cells = sample.model, sample.cells
        self._structure, self._prior, self._rng = model.structure, prior, rng
        seeds = sample.fingerprints + rng.bit_generator.random_raw(ranks.max() + 1)[ranks]
        self.people = PeopleChain(sample, seeds, held)
        self._by_attribute, self._n_sweeps = _items_by_attribute(model, prior), 0
        items, n_attributes = item_state(prior, first_items), len(model.q.attributes)
        # The more items, the less the centres of their prior can move.
        items.step_sizes[-len(items.hyper) - item_draws.N_SHIFTS :] /= np.sqrt(
            1 + len(prior.blocks) / 20
        )
        self.values = Values(
            items,
            Effects(
                np.zeros((2, n_attributes)),
                np.full(2, SPREAD_MEAN),
                np.full((2, n_attributes + 1), FIRST_STEP / 2),
            ),
            trait_state(model.structure, model.structure.neutral()),
            model.bounds[0].copy(),  # fixed items are at their bounds
            np.zeros(2 * model.n_latent_groups),
            np.zeros(model.n_latent_groups),
        )
        on_people = 2 * len(cells.places) + 2 * len(cells.responses) + 20 * len(cells.skills)
        on_people += 200 * self.people.people.nodes.size
        sizes = prior.blocks[:, item_draws.END] - prior.blocks[:, item_draws.FIRST]
        on_values = int(sizes.clip(max=32) @ (70 + 12 * sizes))
        on_values += 6_000 * self.values.structure.locations.size
        rounds = min(max(on_people // (2 * on_values), 1), 4)
        on_prior = 900 * len(prior.blocks)
        every = min(3 * on_prior // (on_people + rounds * on_values) + 1, 4)
        self.work_per_sweep = on_people + rounds * on_values + on_prior // every
        n = float(cells.weights.sum())
        self._plan = Plan(
            0, 0, rounds, every, model.structure.slopes, n, draws_people=True, tuning=False
        )

    def run(self, warm_up: int, thinning: int, advance: progress.Advance) -> tuple[Floats, Floats]:
        """A round of draws of the success probabilities, and of the structure's parameters."""
        plan, values = self._plan, self.values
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
            params.append(trait_params(self._structure, values.structure))
        return np.array(probabilities), np.array(params)

    def _sweep(self, plan: Plan, count: int, advance: progress.Advance) -> None:
        chain, per_call = self.people, _WORK_PER_CALL // self.work_per_sweep + 1
        for begin in range(0, count, per_call):
            part = plan._replace(
                begin=self._n_sweeps, end=self._n_sweeps + min(per_call, count - begin)
            )
            self._n_sweeps = part.end
            sweeps.sweep(
                self._rng,
                chain.test,
                self._prior,
                self._by_attribute,
                self.values,
                chain.tables,
                chain.people,
                part,
            )
            advance(part.end - part.begin)


def _items_by_attribute(model: TraitModel, prior: ItemPrior) -> AttributeItems:
    """Those that have ends of their own."""
    own = prior.blocks[prior.blocks[:, item_draws.KIND] != item_draws.TIED]
    steps = [
        model.steps[at] for at in model.first_latent_groups.searchsorted(own[:, item_draws.FIRST])
    ]
    sizes = np.array([len(step.attributes) for step in steps], int)
    places = np.argsort(model.classes.canonical_attributes)[
        [k for step in steps for k in step.attributes]
    ]
    order = places.argsort(kind="stable")
    first = places[order].searchsorted(np.arange(len(model.q.attributes) + 1))
    return AttributeItems(
        first, own[:, item_draws.ENDS].repeat(sizes)[order], 1 / sizes.repeat(sizes)[order]
    )


def _twins(sample: SparseSample) -> tuple[Ints, Ints]:
    """For each row: the first of those with its group and responses, and its rank among them."""
    order = np.lexsort((sample.weights, sample.fingerprints))
    in_order = sample.fingerprints[order]
    begins = in_order.searchsorted(in_order)
    twins, ranks = np.empty((2, len(order)), np.intp)
    twins[order], ranks[order] = order[begins], np.arange(len(order)) - begins
    return twins, ranks


def _pooled(kept: Kept, sample: SparseSample, twins: Ints) -> Kept:
    """Respondents who answered alike get one result: the mean of theirs."""
    sizes, first = np.bincount(twins)[twins], sample.cells.first_cell
    rows = np.flatnonzero(sizes > 1)
    counts = np.diff(first)[rows]
    for values, own, shared, size in (
        (
            kept.mastery,
            ranges(first[rows], counts),
            ranges(first[twins[rows]], counts),
            sizes[rows].repeat(counts),
        ),
        *(
            (each, rows, twins[rows], sizes[rows])
            for each in kept.trait_moments.reshape(len(twins), -1).T
        ),
    ):
        values[own] = np.bincount(shared, values[own])[shared] / size
    return kept
