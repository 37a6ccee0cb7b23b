"""One Markov chain on one model and sample."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine import item_blocks, sweeps
from cogdiag.engine.class_draws import Equivalents, Membership, Neighbours, Respondents
from cogdiag.engine.lanes import WIDE
from cogdiag.engine.rows import pack
from cogdiag.engine.structure_draws import StructureParameters, StructureState
from cogdiag.engine.sweeps import Schedule, State, Target, Trace
from cogdiag.engine.tiles import LatentGroups, allocate_tile
from cogdiag.likelihood.pointwise import mastery_at_each, points_of
from cogdiag.likelihood.sample import Sample, effective_weights
from cogdiag.models.item_prior import FIRST_STEP, item_prior, item_state
from cogdiag.models.model import Model
from cogdiag.progress import Advance
from cogdiag.threads import stop_if_cancelled

# Past this, a sweep changes one attribute at a time, at a cost that does not grow with classes.
MOST_CLASSES_AT_ONCE = 512
# Work is counted in about nanoseconds. This much lies between returns to Python, for Ctrl-C.
_WORK_PER_CALL = 200_000_000
# Updates of the parameters alone, which bring them and their steps to suit the first classes.
_SETTLING = 60


@dataclass(frozen=True, eq=False)
class Setup:
    """What all chains on a model and a sample share."""

    model: Model
    sample: Sample
    target: Target
    schedule: Schedule
    work_per_sweep: int
    first_items: Floats
    first_structure: StructureParameters

    @classmethod
    def of(cls, model: Model, sample: Sample, pseudo_counts: Floats) -> "Setup":
        """Lay out the posterior; `pseudo_counts` are imagined answers, latent groups x 2."""
        order = sample.canonical_rows
        groups = sample.groups[order]
        weights = effective_weights(groups, sample.weights[order])
        people = Respondents(sample.binary.take(order, axis=0), groups, weights)
        at_once = len(model.classes) <= MOST_CLASSES_AT_ONCE
        packed = slice(len(order) if at_once else 0)
        rows = pack(people.binary[packed], people.groups[packed] * 0, weights[packed], 1)
        items, first_items = item_prior(model, pseudo_counts)
        structure, first_structure = model.structure.prior()
        near, equal = _neighbours(model, not at_once), _equivalents(model)
        target = Target(people, rows, near, equal, model.latent_groups, items, structure)
        schedule, work = _schedule(target, first_structure)
        return cls(model, sample, target, schedule, work, first_items, first_structure)

    def chain(self, classes: Ints, rng: np.random.Generator) -> "Chain":
        """A chain that starts from a class for each input row."""
        return Chain(self, classes[self.sample.canonical_rows], rng)

    def probe(self, trace: Trace, count: int) -> Floats:
        """Draws x the mastery of about `count` rows, which shows how precise the draws are."""
        rows = self.sample.canonical_rows
        probes = self.sample.take(rows[:: -(-len(rows) // count)])
        return mastery_at_each(
            self.model, points_of(trace.probabilities, trace.proportions), probes
        )


def _neighbours(model: Model, needed: bool) -> Neighbours:
    classes, order = model.classes, model.classes.canonical_attributes
    profiles = np.ascontiguousarray(classes.profiles[: len(classes) if needed else 0, order])
    levels = np.array(classes.levels)[order]
    multipliers = levels.cumprod() // levels
    if classes.hierarchy:  # equal keys mean equal profiles, but for a chance of 1 in 2**64 per pair
        multipliers = np.random.PCG64(0).random_raw(len(order)).view(np.int64)
    keys = np.einsum("ck,k->c", profiles, multipliers)
    by_key = keys.argsort()
    sorted_keys = keys[by_key] if classes.hierarchy else keys[:0]
    attributes, steps = model.q.entries[[step.row for step in model.steps]][:, order].T.nonzero()
    first_step = attributes.searchsorted(np.arange(len(order) + 1))
    return Neighbours(
        profiles, levels, multipliers, keys, by_key, sorted_keys, first_step, steps.copy()
    )


def _equivalents(model: Model) -> Equivalents:
    sets = model.equivalence_classes
    return Equivalents(
        sets.members, sets.begins[sets.of_class], (sets.begins + sets.sizes)[sets.of_class]
    )


def _schedule(target: Target, structure: StructureParameters) -> tuple[Schedule, int]:
    """Give each part of a sweep about as much time as drawing the classes takes."""
    (n_rows, n_steps), n_classes = (
        target.people.binary.shape,
        target.latent_groups.of_class.shape[1],
    )
    rows, blocks = target.rows, target.items.blocks
    on_classes = 50 * n_rows
    if len(rows.weights):
        on_classes += n_classes * (len(rows.leaves) + 4 * n_rows + 2 * len(rows.parent)) // 12
    else:
        on_classes += n_rows * (
            80 * len(target.near.levels) + 6 * len(target.near.steps) + 3 * n_steps
        )
    n_latent_groups = blocks[:, item_blocks.END] - blocks[:, item_blocks.FIRST]
    on_items = 1 + int(n_latent_groups.clip(max=32) @ (70 + 12 * n_latent_groups))
    n_effects = len(structure.node_weights) * structure.locations.shape[1]
    on_structure = n_effects * (1500 + n_classes * (8 if len(target.structure.basis) else 2))
    on_structure += 20 * n_rows
    set_sizes = target.equal.ends - target.equal.begins
    on_equivalents = n_rows * (20 + 2 * int(set_sizes.max()))
    item_rounds = min(max(on_classes // (2 * on_items), 1), 4)
    on_both = on_classes + item_rounds * on_items
    structure_every = max(on_structure // on_both, 1)
    equivalents_every = ceil(8 * on_equivalents / on_both) if set_sizes.max() > 1 else 0
    schedule = Schedule(1, item_rounds, structure_every, equivalents_every)
    return schedule, on_both + on_structure // structure_every


class Chain:
    """A chain that starts from given classes, one for each of the sample's canonical rows."""

    def __init__(self, setup: Setup, classes: Ints, rng: np.random.Generator) -> None:
        self._setup, self._rng = setup, rng
        self._state = _first_state(setup, classes)
        sweeps.start(setup.target, self._state)

    def warm_up(self, n_sweeps: int, advance: Advance) -> None:
        """Tune the steps, and forget the start."""
        schedule, nothing = self._setup.schedule, self._empty_trace(0)
        settling = schedule._replace(class_rounds=0, item_rounds=4)
        self._sweep(settling, _SETTLING, nothing, 1, advance)
        self._sweep(schedule, n_sweeps, nothing, 1, advance)

    def run(self, n_draws: int, thinning: int, advance: Advance) -> Trace:
        """Keep `n_draws`, one from every `thinning` sweeps."""
        trace = self._empty_trace(n_draws)
        self._sweep(self._setup.schedule, n_draws * thinning, trace, thinning, advance)
        return trace

    def _sweep(
        self, schedule: Schedule, count: int, trace: Trace, thinning: int, advance: Advance
    ) -> None:
        # Steps may be tuned only while no draws are kept.
        target, tuning = self._setup.target, not len(trace.hyper)
        per_call = _WORK_PER_CALL // self._setup.work_per_sweep + 1
        for begin in range(0, count, per_call):
            stop_if_cancelled()
            run = begin, min(begin + per_call, count)
            sweeps.sweep(self._rng, target, self._state, schedule, run, tuning, trace, thinning)
            advance((run[1] - begin) * bool(schedule.class_rounds))

    def _empty_trace(self, n_draws: int) -> Trace:
        model = self._setup.model
        return Trace(
            np.empty((n_draws, model.n_latent_groups)),
            np.empty((n_draws, len(self._state.structure.base), len(model.classes)), np.float32),
            np.empty((n_draws, len(self._state.items.hyper))),
            StructureParameters(
                *(np.empty((n_draws, *each.shape)) for each in self._setup.first_structure)
            ),
        )


def _first_state(setup: Setup, classes: Ints) -> State:
    model, target, n_classes = setup.model, setup.target, len(setup.model.classes)
    latent_groups = target.latent_groups
    if not len(target.rows.weights):  # no tile is used, so the least will do
        latent_groups = LatentGroups(latent_groups.of_class[:, :1], latent_groups.first)
    tile = allocate_tile([target.rows], latent_groups, whole=True)
    sizes, base = np.zeros(
        (2, len(setup.first_structure.node_weights), -(-n_classes // WIDE) * WIDE)
    )
    base[:, :n_classes] = 1 / n_classes
    params = StructureParameters(*(each.copy() for each in setup.first_structure))
    n_moves = params.locations.size + len(params.slopes) + 2
    conditionals, tallies = np.zeros((2, len(params.locations) * len(params.slopes) * 3 * WIDE))
    work, counts = (
        np.empty(max(2 * WIDE, n_classes)),
        np.zeros(2 * model.n_latent_groups + n_classes),
    )
    return State(
        Membership(classes.astype(np.intp), sizes, counts, np.empty(tile.width)),
        item_state(target.items, setup.first_items),
        StructureState(params, base, np.full(n_moves, FIRST_STEP), conditionals, tallies, work),
        np.append(model.bounds[0], np.ones(n_classes)),  # fixed items are at their bounds
        tile,
    )
