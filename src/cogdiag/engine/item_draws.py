"""Draw the items' parameters given the counts, and the prior's own parameters given those."""

from math import exp, inf, log

from numpy.random import Generator

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, loops_are_short, routine
from cogdiag.engine.item_blocks import (
    BEND,
    BEND_SCALE,
    EASINESS,
    EASINESS_SCALE,
    END,
    ENDS,
    FIRST,
    GAP,
    GAP_SCALE,
    HYPER_MEANS,
    HYPER_SDS,
    KEY,
    KIND,
    N_SHIFTS,
    PULL,
    SHAPE,
    SHAPE_END,
    TIED,
    ItemPrior,
    ItemState,
    fill_block,
)
from cogdiag.engine.item_densities import (
    family_density,
    family_of,
    gap_centre,
    has_bend,
    part_density,
)
from cogdiag.engine.metropolis import accepts, log_expit, log_normal, propose

# Of an item with more parameters than this, a sweep updates only so many, picked at random: each
# move recomputes all of its groups, so that the cost would grow with the square of their number.
_MOST_MOVES = 32


@inlined
def _likelihood_gain(
    prior: ItemPrior, block: Ints, counts: Floats, new: Floats, old: Floats
) -> float:
    gain = 0.0
    for group in range(block[FIRST], block[END]):
        if new[group] != old[group]:
            wrong = counts[2 * group] + prior.pseudo_counts[2 * group]
            right = counts[2 * group + 1] + prior.pseudo_counts[2 * group + 1]
            if wrong > 0.0:
                gain += wrong * log((1.0 - new[group]) / (1.0 - old[group]))
            if right > 0.0:
                gain += right * log(new[group] / old[group])
    return gain


@routine
def draw_items(
    rng: Generator,
    prior: ItemPrior,
    state: ItemState,
    counts: Floats,
    probabilities: Floats,
    tuning: bool,
) -> None:
    """Move each parameter once, and each item's bend; `probabilities` follow."""
    loops_are_short()
    params, hyper = state.params, state.hyper
    scales = exp(hyper[EASINESS_SCALE]), exp(hyper[GAP_SCALE]), exp(hyper[BEND_SCALE])
    for number in range(len(prior.blocks)):
        block = prior.blocks[number]
        n_moves = block[SHAPE_END] - block[ENDS] + has_bend(block)
        density, known_for = 0.0, -1
        for move in range(n_moves if block[KIND] == TIED else min(n_moves, _MOST_MOVES)):
            begin = block[ENDS] + move
            if block[KIND] != TIED and n_moves > _MOST_MOVES and begin >= block[SHAPE]:
                begin = block[SHAPE] + int(rng.random() * (n_moves - block[SHAPE] + block[ENDS]))
            end, step = begin + 1, begin
            if begin == block[SHAPE_END]:  # the bend moves all the places together
                begin, end, step = block[SHAPE], begin, len(params) + number
            # What the prior takes as one: a pair of ends, the whole shape, or a tied block's term.
            part, reach = begin - (begin - block[ENDS]) % 2, prior.reach[begin]
            if begin >= block[SHAPE]:
                part = begin if block[KIND] == TIED else block[SHAPE]
            if part != known_for:
                density, known_for = part_density(prior, block, state, part, scales), part
            shift = propose(rng, state.step_sizes[step])
            for at in range(begin, end):
                params[at] += shift
            moved, gain = part_density(prior, block, state, part, scales), -inf
            if moved > -inf and fill_block(prior, reach, params, state.trial):
                gain = _likelihood_gain(prior, reach, counts, state.trial, probabilities)
            if accepts(rng, gain + moved - density, state.step_sizes, step, tuning):
                density = moved
                for group in range(reach[FIRST], reach[END]):
                    probabilities[group] = state.trial[group]
            else:
                for at in range(begin, end):
                    params[at] -= shift


@routine
def draw_hyperparameters(rng: Generator, prior: ItemPrior, state: ItemState, tuning: bool) -> None:
    """Move each hyperparameter once."""
    loops_are_short()
    hyper, density, family = state.hyper, 0.0, EASINESS
    for at in range(len(hyper)):
        if at in (EASINESS, GAP, BEND, PULL):
            density, family = family_density(prior, state, at), at
        before, step = hyper[at], len(state.step_sizes) - len(hyper) + at
        hyper[at] += propose(rng, state.step_sizes[step])
        moved = family_density(prior, state, family)
        gain = log_normal(hyper[at], HYPER_MEANS[at], HYPER_SDS[at]) + moved - density
        gain -= log_normal(before, HYPER_MEANS[at], HYPER_SDS[at])
        if accepts(rng, gain, state.step_sizes, step, tuning):
            density = moved
        else:
            hyper[at] = before


@inlined
def _shift_family(prior: ItemPrior, state: ItemState, family: int, shift: float) -> None:
    state.hyper[family] += shift
    for row in range(len(prior.blocks)):
        block = prior.blocks[row]
        if family != BEND:
            for pair in range(block[ENDS], block[SHAPE], 2):
                state.params[pair] += shift if family == EASINESS else -shift / 2.0
                state.params[pair + 1] += shift if family == EASINESS else shift / 2.0
            if block[KIND] == KEY:  # the groups between keep their distance from the first
                for at in range(block[SHAPE], block[SHAPE_END]):
                    state.params[at] += shift if family == EASINESS else -shift / 2.0
        elif has_bend(block):
            for at in range(block[SHAPE], block[SHAPE_END]):
                state.params[at] += shift
        if block[KIND] == TIED:
            for at in range(block[SHAPE], block[SHAPE_END]):
                if family_of(prior, at) == family:
                    state.params[at] += shift


@routine
def draw_shifts(
    rng: Generator,
    prior: ItemPrior,
    state: ItemState,
    counts: Floats,
    probabilities: Floats,
    tuning: bool,
) -> None:
    """Move each centre together with all its items, which in a small sample hold it in place."""
    loops_are_short()
    hyper, scale = state.hyper, exp(state.hyper[GAP_SCALE])
    for number, family in enumerate((EASINESS, GAP, BEND)):
        step, before = len(state.step_sizes) - len(hyper) - N_SHIFTS + number, hyper[family]
        shift = propose(rng, state.step_sizes[step])
        _shift_family(prior, state, family, shift)
        gain = log_normal(hyper[family], HYPER_MEANS[family], HYPER_SDS[family])
        gain -= log_normal(before, HYPER_MEANS[family], HYPER_SDS[family])
        for row in range(len(prior.blocks)):
            block = prior.blocks[row]
            if not fill_block(prior, block, state.params, state.trial):
                gain = -inf
                break
            gain += _likelihood_gain(prior, block, counts, state.trial, probabilities)
            for pair in range(block[ENDS], block[SHAPE], 2):
                if prior.monotone and family == GAP:  # the cut-off at zero does not move along
                    centre = gap_centre(prior, state, pair)
                    gain += log_expit((centre - shift) / scale) - log_expit(centre / scale)
                    gain -= inf if state.params[pair + 1] <= state.params[pair] else 0.0
        if accepts(rng, gain, state.step_sizes, step, tuning):
            for row in range(len(prior.blocks)):
                block = prior.blocks[row]
                for group in range(block[FIRST], block[END]):
                    probabilities[group] = state.trial[group]
        else:
            _shift_family(prior, state, family, -shift)
