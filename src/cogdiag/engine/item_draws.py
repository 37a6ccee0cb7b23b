"""Draw the items' parameters given the counts, and the prior's own parameters given those.

An item has two *ends*: the log odds of success with none and with all of its attributes. Their
mean is its *easiness*, and their difference its *gap*. Further parameters place the other latent
groups between the ends. Easiness, gap and *bend* (whether the item leans to DINA, below zero, or to
DINO) each follow a logistic distribution over the items, whose centre and scale are drawn too.
docs/uncertainty.md has the whole prior.

Where items have tied terms, an attribute's intercept and main effect are a pair of ends. Any other
intercept counts as an easiness, and any other effect as a gap. A *group* is here a latent group.

On a multiple-choice item, each group's log odds lie near those of the first group, to whom no coded
option speaks. On the key they differ by about the *lure*, and on a wrong option by what follows if
each group's own option has the *pull* in log weight.
"""

from math import exp, inf, log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from cogdiag.arrays import Floats, Ints
from cogdiag.engine import strategies
from cogdiag.engine.compiling import inlined, loops_are_short, routine
from cogdiag.engine.metropolis import accepts, expit, log_expit, log_logistic, log_normal, propose
from cogdiag.engine.newton import from_link_scale, on_link_scale

# A block gives each group a parameter, adds up one item's effects, or adds up terms across items.
# Or it mixes an item's strategies, or is the step of a multiple-choice item's key or wrong option.
FREE, ADDITIVE, TIED, STRATEGIES, KEY, DISTRACTOR = range(6)
# What a parameter of a tied block is: one of a pair of ends, or a term that stands alone.
PAIRED, INTERCEPT, EFFECT, INTERACTION = range(4)
# A block's kind and link; where its groups, design and edges are; where its pairs of ends and its
# other parameters begin, and where those end; and a tied parameter's role.
KIND, LINK, FIRST, END, DESIGN, EDGES, EDGES_END, ENDS, SHAPE, SHAPE_END, ROLE = range(11)

# The hyperparameters, with the mean and standard deviation of each one's normal prior.
# Scales are logarithms. GAP_BY_SIZE is the change of the gap per log of the item's attributes.
EASINESS, EASINESS_SCALE, GAP, GAP_SCALE, GAP_BY_SIZE, BEND, BEND_SCALE = range(7)
PULL, OPTION_SCALE, LURE = range(7, 10)  # only a test with coded options has these
HYPER_MEANS = np.array([0.0, log(0.3), 2.3, log(0.35), 0.0, 0.0, log(0.9), 1.0, log(0.3), 0.0])
HYPER_SDS = np.array([1.0, 0.6, 1.5, 0.6, 0.6, 1.5, 0.6, 1.2, 0.6, 1.0])

N_SHIFTS = 3  # of easiness, gap and bend
# The prior's standard deviation of an effect, where a main effect is about one.
_EFFECT_SD = 0.6
# Of the log odds of a wrong option in the first group, around those of a blind choice.
_POPULARITY_SCALE = 0.4

# Of an item with more parameters than this, a sweep updates only so many, picked at random: each
# move recomputes all of its groups, so that the cost would grow with the square of their number.
_MOST_MOVES = 32


class ItemPrior(NamedTuple):
    """The blocks to draw. A row of `blocks` has the columns from KIND to ROLE."""

    blocks: Ints
    reach: Ints  # per parameter: its block's row, cut down to the groups that the parameter moves
    designs: Floats  # groups x parameters, row by row; if tied, each parameter's column in turn
    edges: Ints  # pairs of groups whose probability may not fall
    lower: Floats  # per latent group
    upper: Floats
    pseudo_counts: Floats  # laid out as the counts of answers
    centres: Floats  # per parameter; for a pair of ends, the log of its number of attributes
    monotone: bool

    @property
    def first_hyper(self) -> Floats:
        """The hyperparameters that these blocks have, at the means of their prior."""
        return HYPER_MEANS[: None if (self.blocks[:, KIND] >= KEY).any() else PULL].copy()


class ItemState(NamedTuple):
    """Where a chain's items are."""

    params: Floats
    hyper: Floats
    step_sizes: Floats  # per parameter, block's bend, shift and hyperparameter
    trial: Floats  # working memory, per latent group
    offsets: Floats  # per pair of ends: what is added to the centres of its easiness and its gap


@inlined
def _coefficient(prior: ItemPrior, params: Floats, at: int) -> float:
    """A tied parameter on its link's scale. An effect is as large as on an average item."""
    link, role = prior.reach[at, LINK], prior.reach[at, ROLE]
    if role <= INTERCEPT:
        return on_link_scale(link, expit(params[at] + prior.centres[at]))
    high = expit(params[at] / 2.0)
    return on_link_scale(link, high) - on_link_scale(link, 1.0 - high)


@routine
def _fill_tied(prior: ItemPrior, block: Ints, params: Floats, out: Floats) -> None:
    loops_are_short()
    for group in range(block[FIRST], block[END]):
        out[group] = 0.0
    for at in range(block[ENDS], block[SHAPE_END]):
        own = prior.reach[at]
        first, end = max(own[FIRST], block[FIRST]), min(own[END], block[END])
        if first < end:
            value, column = _coefficient(prior, params, at), own[DESIGN] - own[FIRST]
            for group in range(first, end):
                out[group] += value * prior.designs[column + group]
    for group in range(block[FIRST], block[END]):
        out[group] = from_link_scale(block[LINK], out[group])


@inlined
def _effects(prior: ItemPrior, block: Ints, params: Floats, group: int) -> float:
    width = block[SHAPE_END] - block[SHAPE]
    row, total = block[DESIGN] + (group - block[FIRST]) * width, 0.0
    for term in range(width):
        total += prior.designs[row + term] * params[block[SHAPE] + term]
    return total


@routine
def _fill_strategies(prior: ItemPrior, block: Ints, params: Floats, out: Floats) -> bool:
    """The ends are those of the best strategy, and the effects place every other between them."""
    loops_are_short()
    design, link, n_groups = prior.designs[block[DESIGN] :], block[LINK], block[END] - block[FIRST]
    n_strategies, power = int(design[strategies.N_STRATEGIES]), int(design[strategies.SELECTION])
    low = on_link_scale(link, expit(params[block[ENDS]]))
    high = on_link_scale(link, expit(params[block[ENDS] + 1]))
    effects, whole = params[block[SHAPE] : block[SHAPE_END]], 0.0
    for effect in effects:
        if effect <= 0.0 or high < low:
            return False
    for strategy in range(n_strategies):
        whole = max(whole, strategies.summed_effects(design, n_groups - 1, strategy, effects))
    for group in range(n_groups):
        successes = weights = 0.0
        for strategy in range(n_strategies):
            share = strategies.summed_effects(design, group, strategy, effects) / whole
            p = from_link_scale(link, low + (high - low) * share)
            p = min(max(p, prior.lower[block[FIRST]]), prior.upper[block[FIRST]])
            successes, weights = successes + p ** (power + 1), weights + p**power
        out[block[FIRST] + group] = successes / weights
    return True


@inlined
def _fill(prior: ItemPrior, block: Ints, params: Floats, out: Floats) -> bool:
    """Write the block's probabilities, and say whether the model allows them."""
    first, last, link = block[FIRST], block[END] - 1, block[LINK]
    lower, upper = prior.lower, prior.upper
    if block[KIND] == TIED:
        _fill_tied(prior, block, params, out)
    elif block[KIND] == STRATEGIES:
        return _fill_strategies(prior, block, params, out)
    elif block[KIND] == DISTRACTOR:
        for group in range(first, last + 1):
            out[group] = expit(params[block[SHAPE] + group - first])
    else:
        low = out[first] = min(max(expit(params[block[ENDS]]), lower[first]), upper[first])
        high = out[last] = min(max(expit(params[block[ENDS] + 1]), lower[last]), upper[last])
        if block[KIND] == FREE:
            for group in range(first + 1, last):
                place = params[block[SHAPE] + group - first - 1]
                # Without monotonicity, a far place carries a latent group past the ends.
                beyond = 0.0 if prior.monotone else place**3 / 1000.0
                out[group] = low + (high - low) * (expit(place) + beyond)
        elif block[KIND] == KEY:
            for group in range(first + 1, last):
                out[group] = expit(params[block[SHAPE] + group - first - 1])
        else:
            whole = _effects(prior, block, params, last)
            if whole <= 0.0:
                return False
            low, high = on_link_scale(link, low), on_link_scale(link, high)
            for group in range(first + 1, last):
                share = _effects(prior, block, params, group) / whole
                out[group] = from_link_scale(link, low + (high - low) * share)
    for group in range(first, last + 1):
        out[group] = min(max(out[group], lower[group]), upper[group])
    ordered = True
    for edge in range(block[EDGES], block[EDGES_END]):
        ordered &= out[prior.edges[edge, 0]] <= out[prior.edges[edge, 1]]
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
def _gap_centre(prior: ItemPrior, state: ItemState, pair: int) -> float:
    by_size = state.hyper[GAP_BY_SIZE] * prior.centres[pair]
    return state.hyper[GAP] + by_size + state.offsets[pair + 1]


@inlined
def pair_density(prior: ItemPrior, state: ItemState, pair: int, family: int, scale: float) -> float:
    """The log density of the easiness, or of the gap, of a pair of ends."""
    low, high = state.params[pair], state.params[pair + 1]
    if family == EASINESS:
        return log_logistic((low + high) / 2.0, state.hyper[EASINESS] + state.offsets[pair], scale)
    centre = _gap_centre(prior, state, pair)
    # Under monotonicity, the distribution is cut off at a gap of zero.
    kept = log_expit(centre / scale) if prior.monotone else 0.0
    return log_logistic(high - low, centre, scale) - kept


@inlined
def _ends_density(prior: ItemPrior, state: ItemState, pair: int, scales: tuple) -> float:
    low, high = state.params[pair], state.params[pair + 1]
    if prior.monotone and high <= low:
        return -inf
    easiness = pair_density(prior, state, pair, EASINESS, scales[0])
    return easiness + log_logistic(high - low, _gap_centre(prior, state, pair), scales[1])


@inlined
def _shape_density(prior: ItemPrior, block: Ints, state: ItemState, scales: tuple) -> float:
    params, density = state.params, 0.0
    if block[KIND] in (ADDITIVE, STRATEGIES):
        for at in range(block[SHAPE], block[SHAPE_END]):
            density += log_normal(params[at], prior.centres[at], _EFFECT_SD)
    elif _has_bend(block):
        bend = _bend(prior, block, params)
        for at in range(block[SHAPE], block[SHAPE_END]):
            density -= sqrt(1.0 + 2.0 * (params[at] - prior.centres[at] - bend) ** 2)
        density += log_logistic(bend, state.hyper[BEND], scales[2])
    return density


@routine
def _option_density(prior: ItemPrior, block: Ints, state: ItemState) -> float:
    """Of a step of a multiple-choice item, but for the key's ends.

    For each group, a wrong option's design says whether it is the group's own, and how many of the
    options after it are and are not.
    """
    loops_are_short()
    params, hyper = state.params, state.hyper
    first, scale, density = params[block[ENDS]], exp(hyper[OPTION_SCALE]), 0.0
    if block[KIND] == KEY:
        for at in range(block[SHAPE], block[SHAPE_END]):
            density += log_logistic(params[at] - first, hyper[LURE], scale)
        return density
    design, weight = prior.designs[block[DESIGN] :], exp(hyper[PULL])
    blind = -log(design[2])
    for group in range(1, block[END] - block[FIRST]):
        own, own_later, others_later = (
            design[3 * group],
            design[3 * group + 1],
            design[3 * group + 2],
        )
        centre = own * hyper[PULL] - log(own_later * weight + others_later) - blind
        density += log_logistic(params[block[SHAPE] + group] - first, centre, scale)
    return density + log_logistic(first, blind, _POPULARITY_SCALE)


@inlined
def _family_of(prior: ItemPrior, at: int) -> int:
    """The hyperparameter at the centre of a term that stands alone; -1 if it has none."""
    role = prior.reach[at, ROLE]
    return EASINESS if role == INTERCEPT else GAP if role == EFFECT else -1


@inlined
def _term_density(prior: ItemPrior, state: ItemState, at: int, scales: tuple) -> float:
    family = _family_of(prior, at)
    if family < 0:
        return log_normal(state.params[at], 0.0, _EFFECT_SD)
    scale = scales[0] if family == EASINESS else scales[1]
    return log_logistic(state.params[at], state.hyper[family], scale)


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
                density, known_for = _density(prior, block, state, part, scales), part
            shift = propose(rng, state.step_sizes[step])
            for at in range(begin, end):
                params[at] += shift
            moved, gain = _density(prior, block, state, part, scales), -inf
            if moved > -inf and _fill(prior, reach, params, state.trial):
                gain = _likelihood_gain(prior, reach, counts, state.trial, probabilities)
            if accepts(rng, gain + moved - density, state.step_sizes, step, tuning):
                density = moved
                for group in range(reach[FIRST], reach[END]):
                    probabilities[group] = state.trial[group]
            else:
                for at in range(begin, end):
                    params[at] -= shift


@inlined
def _density(prior: ItemPrior, block: Ints, state: ItemState, part: int, scales: tuple) -> float:
    of_options = _option_density(prior, block, state) if block[KIND] >= KEY else 0.0
    if part < block[SHAPE]:
        return _ends_density(prior, state, part, scales) + of_options
    if block[KIND] == TIED:
        return _term_density(prior, state, part, scales)
    return _shape_density(prior, block, state, scales) + of_options


@inlined
def _family_density(prior: ItemPrior, state: ItemState, family: int) -> float:
    """The log density of all items' easiness, gap, bend or options; `family` is a centre."""
    params, hyper, scale, density = state.params, state.hyper, exp(state.hyper[family + 1]), 0.0
    for row in range(len(prior.blocks)):
        block = prior.blocks[row]
        if family == PULL:
            density += _option_density(prior, block, state) if block[KIND] >= KEY else 0.0
            continue
        if family == BEND:
            if _has_bend(block):
                density += log_logistic(_bend(prior, block, params), hyper[BEND], scale)
            continue
        for pair in range(block[ENDS], block[SHAPE], 2):
            density += pair_density(prior, state, pair, family, scale)
        if block[KIND] == TIED:
            for at in range(block[SHAPE], block[SHAPE_END]):
                if _family_of(prior, at) == family:
                    density += log_logistic(params[at], hyper[family], scale)
    return density


@routine
def draw_hyperparameters(rng: Generator, prior: ItemPrior, state: ItemState, tuning: bool) -> None:
    """Move each hyperparameter once."""
    loops_are_short()
    hyper, density, family = state.hyper, 0.0, EASINESS
    for at in range(len(hyper)):
        if at in (EASINESS, GAP, BEND, PULL):
            density, family = _family_density(prior, state, at), at
        before, step = hyper[at], len(state.step_sizes) - len(hyper) + at
        hyper[at] += propose(rng, state.step_sizes[step])
        moved = _family_density(prior, state, family)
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
        elif _has_bend(block):
            for at in range(block[SHAPE], block[SHAPE_END]):
                state.params[at] += shift
        if block[KIND] == TIED:
            for at in range(block[SHAPE], block[SHAPE_END]):
                if _family_of(prior, at) == family:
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
            if not _fill(prior, block, state.params, state.trial):
                gain = -inf
                break
            gain += _likelihood_gain(prior, block, counts, state.trial, probabilities)
            for pair in range(block[ENDS], block[SHAPE], 2):
                if prior.monotone and family == GAP:  # the cut-off at zero does not move along
                    centre = _gap_centre(prior, state, pair)
                    gain += log_expit((centre - shift) / scale) - log_expit(centre / scale)
                    gain -= inf if state.params[pair + 1] <= state.params[pair] else 0.0
        if accepts(rng, gain, state.step_sizes, step, tuning):
            for row in range(len(prior.blocks)):
                block = prior.blocks[row]
                for group in range(block[FIRST], block[END]):
                    probabilities[group] = state.trial[group]
        else:
            _shift_family(prior, state, family, -shift)
