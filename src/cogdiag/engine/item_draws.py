"""Draw the items' parameters given the counts, and the prior's own parameters given those.

An item has two *ends*: the log odds of success with none and with all of its attributes. Their
mean is its *easiness*, and their difference its *gap*. Further parameters place the other latent
groups between the ends. Easiness, gap and *bend* (whether the item leans to DINA, below zero, or to
DINO) each follow a logistic distribution over the items, whose centre and scale are drawn too.
docs/uncertainty.md has the whole prior.
"""

from math import exp, inf, log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, loops_are_short, routine
from cogdiag.engine.metropolis import accepts, expit, log_expit, log_logistic, log_normal, propose
from cogdiag.engine.newton import from_link_scale, on_link_scale

# A block's latent groups each have a parameter, or add up an item's effects, or add up attributes'
# ends.
FREE, ADDITIVE, SHARED = range(3)
KIND, LINK, FIRST, END, DESIGN, EDGES, EDGES_END, ENDS, SHAPE, SHAPE_END = range(10)

# The hyperparameters, with the mean and standard deviation of each one's normal prior.
# Scales are logarithms. GAP_BY_SIZE is the change of the gap per log of the item's attributes.
EASINESS, EASINESS_SCALE, GAP, GAP_SCALE, GAP_BY_SIZE, BEND, BEND_SCALE = range(7)
HYPER_MEANS = np.array([0.0, log(0.3), 2.3, log(0.35), 0.0, 0.0, log(0.9)])
HYPER_SDS = np.array([1.0, 0.6, 1.5, 0.6, 0.6, 1.5, 0.6])

N_SHIFTS = 3

# Of an item with more parameters than this, a sweep updates only so many, picked at random.
_MOST_MOVES = 32


class ItemPrior(NamedTuple):
    """The blocks to draw. A row of `blocks` has the columns from KIND to SHAPE_END."""

    blocks: Ints
    designs: Floats  # each latent groups x parameters, row by row
    edges: Ints
    lower: Floats  # per latent group
    upper: Floats
    pseudo_counts: Floats  # laid out as the counts of answers
    centres: Floats  # per parameter; for a pair of ends, the log of its number of attributes
    monotone: bool


class ItemState(NamedTuple):
    """Where a chain's items are."""

    params: Floats
    hyper: Floats
    lengths: Floats  # of the steps: per parameter, block's bend, shift and hyperparameter
    trial: Floats  # working memory, per latent group


@inlined
def _fill_shared(prior: ItemPrior, block: Ints, params: Floats, out: Floats) -> None:
    first, last, width = block[FIRST], block[END], block[SHAPE] - block[ENDS]
    for latent_group in range(first, last):
        out[latent_group] = 0.0
    for end in range(width):
        value = on_link_scale(block[LINK], expit(params[block[ENDS] + end]))
        for latent_group in range(first, last):
            out[latent_group] += (
                value * prior.designs[block[DESIGN] + (latent_group - first) * width + end]
            )
    for latent_group in range(first, last):
        out[latent_group] = from_link_scale(block[LINK], out[latent_group])


@inlined
def _effects(prior: ItemPrior, block: Ints, params: Floats, latent_group: int) -> float:
    width = block[SHAPE_END] - block[SHAPE]
    row, total = block[DESIGN] + (latent_group - block[FIRST]) * width, 0.0
    for term in range(width):
        total += prior.designs[row + term] * params[block[SHAPE] + term]
    return total


@inlined
def _fill(prior: ItemPrior, block: Ints, params: Floats, out: Floats) -> bool:
    """Write the block's probabilities, and say whether the model allows them."""
    first, last, link = block[FIRST], block[END] - 1, block[LINK]
    lower, upper = prior.lower, prior.upper
    if block[KIND] == SHARED:
        _fill_shared(prior, block, params, out)
    else:
        low = out[first] = min(max(expit(params[block[ENDS]]), lower[first]), upper[first])
        high = out[last] = min(max(expit(params[block[ENDS] + 1]), lower[last]), upper[last])
        if block[KIND] == FREE:
            for latent_group in range(first + 1, last):
                place = params[block[SHAPE] + latent_group - first - 1]
                # Without monotonicity, a far place carries a latent group past the ends.
                beyond = 0.0 if prior.monotone else place**3 / 1000.0
                out[latent_group] = low + (high - low) * (expit(place) + beyond)
        else:
            whole = _effects(prior, block, params, last)
            if whole <= 0.0:
                return False
            low, high = on_link_scale(link, low), on_link_scale(link, high)
            for latent_group in range(first + 1, last):
                share = _effects(prior, block, params, latent_group) / whole
                out[latent_group] = from_link_scale(link, low + (high - low) * share)
    for latent_group in range(first, last + 1):
        out[latent_group] = min(max(out[latent_group], lower[latent_group]), upper[latent_group])
    ordered = True
    for edge in range(block[EDGES], block[EDGES_END]):
        ordered &= out[first + prior.edges[edge, 0]] <= out[first + prior.edges[edge, 1]]
    return ordered


@inlined
def _bend(prior: ItemPrior, block: Ints, params: Floats) -> float:
    total = 0.0
    for at in range(block[SHAPE], block[SHAPE_END]):
        total += params[at] - prior.centres[at]
    return total / (block[SHAPE_END] - block[SHAPE])


@inlined
def _has_bend(block: Ints) -> bool:
    return bool(block[KIND] == FREE and block[SHAPE_END] > block[SHAPE])


@inlined
def _gap_centre(prior: ItemPrior, hyper: Floats, pair: int) -> float:
    return hyper[GAP] + hyper[GAP_BY_SIZE] * prior.centres[pair]


@inlined
def _ends_density(prior: ItemPrior, state: ItemState, pair: int, scales: tuple) -> float:
    low, high, hyper = state.params[pair], state.params[pair + 1], state.hyper
    if prior.monotone and high <= low:
        return -inf
    easiness = log_logistic((low + high) / 2.0, hyper[EASINESS], scales[0])
    return easiness + log_logistic(high - low, _gap_centre(prior, hyper, pair), scales[1])


@inlined
def _shape_density(prior: ItemPrior, block: Ints, state: ItemState, scales: tuple) -> float:
    params, density = state.params, 0.0
    if block[KIND] == ADDITIVE:
        for at in range(block[SHAPE], block[SHAPE_END]):
            density += log_normal(params[at], prior.centres[at], 0.6)
    elif _has_bend(block):
        bend = _bend(prior, block, params)
        for at in range(block[SHAPE], block[SHAPE_END]):
            density -= sqrt(1.0 + 2.0 * (params[at] - prior.centres[at] - bend) ** 2)
        density += log_logistic(bend, state.hyper[BEND], scales[2])
    return density


@inlined
def _likelihood_gain(
    prior: ItemPrior, block: Ints, counts: Floats, new: Floats, old: Floats
) -> float:
    gain = 0.0
    for latent_group in range(block[FIRST], block[END]):
        if new[latent_group] != old[latent_group]:
            wrong = counts[2 * latent_group] + prior.pseudo_counts[2 * latent_group]
            right = counts[2 * latent_group + 1] + prior.pseudo_counts[2 * latent_group + 1]
            if wrong > 0.0:
                gain += wrong * log((1.0 - new[latent_group]) / (1.0 - old[latent_group]))
            if right > 0.0:
                gain += right * log(new[latent_group] / old[latent_group])
    return gain


@routine
def fill_probabilities(prior: ItemPrior, state: ItemState, probabilities: Floats) -> None:
    """Write the probabilities that the parameters give."""
    for row in range(len(prior.blocks)):
        block = prior.blocks[row]
        _fill(prior, block, state.params, probabilities)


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
        n_moves = block[SHAPE_END] - block[ENDS] + _has_bend(block)
        density, known_for = 0.0, -1
        for move in range(n_moves if block[KIND] == SHARED else min(n_moves, _MOST_MOVES)):
            begin = block[ENDS] + move
            if block[KIND] != SHARED and n_moves > _MOST_MOVES and move >= 2:
                begin = block[SHAPE] + int(rng.random() * (n_moves - 2))
            end, length = begin + 1, begin
            if begin == block[SHAPE_END]:  # the bend moves all the places together
                begin, end, length = block[SHAPE], begin, len(params) + number
            # What the prior takes as one: a pair of ends, or the whole shape.
            part = min(begin - (begin - block[ENDS]) % 2, block[SHAPE])
            if part != known_for:
                density, known_for = _density(prior, block, state, part, scales), part
            shift = propose(rng, state.lengths[length])
            for at in range(begin, end):
                params[at] += shift
            moved, gain = _density(prior, block, state, part, scales), -inf
            if moved > -inf and _fill(prior, block, params, state.trial):
                gain = _likelihood_gain(prior, block, counts, state.trial, probabilities)
            if accepts(rng, gain + moved - density, state.lengths, length, tuning):
                density = moved
                for latent_group in range(block[FIRST], block[END]):
                    probabilities[latent_group] = state.trial[latent_group]
            else:
                for at in range(begin, end):
                    params[at] -= shift


@inlined
def _density(prior: ItemPrior, block: Ints, state: ItemState, part: int, scales: tuple) -> float:
    if part < block[SHAPE]:
        return _ends_density(prior, state, part, scales)
    return _shape_density(prior, block, state, scales)


@inlined
def _family_density(prior: ItemPrior, state: ItemState, family: int) -> float:
    """The log density of all items' easiness, gap or bend: `family` is the centre's place."""
    params, hyper, scale, density = state.params, state.hyper, exp(state.hyper[family + 1]), 0.0
    for row in range(len(prior.blocks)):
        block = prior.blocks[row]
        if family == BEND:
            if _has_bend(block):
                density += log_logistic(_bend(prior, block, params), hyper[BEND], scale)
            continue
        for pair in range(block[ENDS], block[SHAPE], 2):
            low, high = params[pair], params[pair + 1]
            if family == EASINESS:
                density += log_logistic((low + high) / 2.0, hyper[EASINESS], scale)
                continue
            centre = _gap_centre(prior, hyper, pair)
            density += log_logistic(high - low, centre, scale)
            if prior.monotone:  # the distribution is cut off at a gap of zero
                density -= log_expit(centre / scale)
    return density


@routine
def draw_hyperparameters(rng: Generator, prior: ItemPrior, state: ItemState, tuning: bool) -> None:
    """Move each hyperparameter once."""
    loops_are_short()
    hyper, density, family = state.hyper, 0.0, EASINESS
    for at in range(len(hyper)):
        if at in (EASINESS, GAP, BEND):
            density, family = _family_density(prior, state, at), at
        before, length = hyper[at], len(state.lengths) - len(hyper) + at
        hyper[at] += propose(rng, state.lengths[length])
        moved = _family_density(prior, state, family)
        gain = log_normal(hyper[at], HYPER_MEANS[at], HYPER_SDS[at]) + moved - density
        gain -= log_normal(before, HYPER_MEANS[at], HYPER_SDS[at])
        if accepts(rng, gain, state.lengths, length, tuning):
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
        elif _has_bend(block):
            for at in range(block[SHAPE], block[SHAPE_END]):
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
        length, before = len(state.lengths) - len(hyper) - N_SHIFTS + number, hyper[family]
        shift = propose(rng, state.lengths[length])
        _shift_family(prior, state, family, shift)
        gain = log_normal(hyper[family], HYPER_MEANS[family], HYPER_SDS[family])
        gain -= log_normal(before, HYPER_MEANS[family], HYPER_SDS[family])
        for row in range(len(prior.blocks)):
            block = prior.blocks[row]
            if not _fill(prior, block, state.params, state.trial):
                gain = -inf
                break
            gain += _likelihood_gain(prior, block, counts, state.trial, probabilities)
            for pair in range(block[ENDS], block[SHAPE], 2):
                if prior.monotone and family == GAP:  # the cut-off at zero does not move along
                    centre = _gap_centre(prior, hyper, pair)
                    gain += log_expit((centre - shift) / scale) - log_expit(centre / scale)
                    gain -= inf if state.params[pair + 1] <= state.params[pair] else 0.0
        if accepts(rng, gain, state.lengths, length, tuning):
            for row in range(len(prior.blocks)):
                block = prior.blocks[row]
                for latent_group in range(block[FIRST], block[END]):
                    probabilities[latent_group] = state.trial[latent_group]
        else:
            _shift_family(prior, state, family, -shift)
