"""Sweeps of the sampler in a row, without returning to Python."""

from typing import NamedTuple

from numpy.random import Generator

from cogdiag.arrays import Floats
from cogdiag.engine.class_draws import (
    Equivalents,
    Membership,
    Neighbours,
    Respondents,
    count_all,
    draw_among_all,
    draw_by_attribute,
    redraw_equivalents,
)
from cogdiag.engine.compiling import inlined, kernel
from cogdiag.engine.item_blocks import ItemPrior, ItemState, fill_probabilities
from cogdiag.engine.item_draws import draw_hyperparameters, draw_items, draw_shifts
from cogdiag.engine.rows import Rows
from cogdiag.engine.structure_draws import (
    ClassPrior,
    StructureParameters,
    StructureState,
    draw_structure,
    fill_base,
    weight_per_member,
)
from cogdiag.engine.tiles import LatentGroups, Tile


class Target(NamedTuple):
    """The posterior to draw from. Without `rows`, classes are drawn an attribute at a time."""

    people: Respondents
    rows: Rows
    near: Neighbours
    equal: Equivalents
    latent_groups: LatentGroups
    items: ItemPrior
    structure: ClassPrior


class State(NamedTuple):
    """Where one chain is."""

    membership: Membership
    items: ItemState
    structure: StructureState
    point: Floats  # the success probabilities, and then a one for each class
    tile: Tile


class Schedule(NamedTuple):
    """How often a sweep updates each part: cheap parts several times, and dear ones seldom."""

    class_rounds: int
    item_rounds: int
    structure_every: int
    equivalents_every: int  # never, if zero


class Trace(NamedTuple):
    """A row for each draw that is kept."""

    probabilities: Floats
    proportions: Floats  # draws x groups x classes: their mean, given the respondents' classes
    hyper: Floats
    structure: StructureParameters


@kernel
def start(target: Target, state: State) -> None:
    """Count the respondents in their first classes, and compute what the first parameters give."""
    count_all(target.people, target.latent_groups, state.membership)
    fill_probabilities(target.items, state.items, state.point)
    if not len(target.structure.basis):
        fill_base(target.structure, state.structure)


@kernel
def sweep(
    rng: Generator,
    target: Target,
    state: State,
    schedule: Schedule,
    sweeps: tuple[int, int],
    tuning: bool,
    trace: Trace,
    thinning: int,
) -> None:
    """Make a run of sweeps, and keep the last of every `thinning` in `trace`."""
    people, latent_groups = target.people, target.latent_groups
    membership, base = state.membership, state.structure.base
    for number in range(sweeps[0], sweeps[1]):
        per_member = weight_per_member(state.structure)
        for _ in range(schedule.class_rounds):
            if len(target.rows.weights):
                draw_among_all(
                    rng,
                    people,
                    target.rows,
                    latent_groups,
                    state.point,
                    state.tile,
                    base,
                    per_member,
                    membership,
                )
            else:
                draw_by_attribute(
                    rng,
                    people,
                    target.near,
                    latent_groups,
                    state.point,
                    base,
                    per_member,
                    membership,
                )
        if schedule.equivalents_every and number % schedule.equivalents_every == 0:
            redraw_equivalents(rng, people, target.equal, base, per_member, membership)
        for _ in range(schedule.item_rounds):
            draw_items(rng, target.items, state.items, membership.counts, state.point, tuning)
        draw_shifts(rng, target.items, state.items, membership.counts, state.point, tuning)
        draw_hyperparameters(rng, target.items, state.items, tuning)
        if number % schedule.structure_every == 0:
            draw_structure(rng, target.structure, state.structure, membership.sizes, tuning)
        if not tuning and (number + 1) % thinning == 0:
            _keep(state, trace, number // thinning)


@inlined
def _keep(state: State, trace: Trace, draw: int) -> None:
    structure, sizes = state.structure, state.membership.sizes
    per_member = weight_per_member(structure)
    params, kept = structure.params, trace.structure
    for group in range(len(sizes)):
        proportions, mass = trace.proportions[draw, group], 1.0
        for each in range(len(proportions)):
            mass += per_member * sizes[group, each]
        for each in range(len(proportions)):
            proportions[each] = (
                structure.base[group, each] + per_member * sizes[group, each]
            ) / mass
        _copy(params.node_weights[group], kept.node_weights[draw, group])
    for group in range(len(params.locations)):
        _copy(params.locations[group], kept.locations[draw, group])
    _copy(params.slopes, kept.slopes[draw])
    _copy(params.log_concentration, kept.log_concentration[draw])
    _copy(state.point, trace.probabilities[draw])
    _copy(state.items.hyper, trace.hyper[draw])


@inlined
def _copy(source: Floats, out: Floats) -> None:
    for at in range(len(out)):
        out[at] = source[at]
