"""The prior density of the items' parameters. docs/uncertainty.md has the whole prior.

Easiness, gap and bend each follow a logistic distribution over the items, whose centre and scale
are drawn too.

On a multiple-choice item, each group's log odds lie near those of the first group, to whom no coded
option speaks. On the key they differ by about the *lure*, and on a wrong option by what follows if
each group's own option has the *pull* in log weight.
"""

from math import exp, inf, log, sqrt

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, loops_are_short, routine
from cogdiag.engine.item_blocks import (
    ADDITIVE,
    BEND,
    DESIGN,
    EASINESS,
    EFFECT,
    END,
    ENDS,
    FIRST,
    FREE,
    GAP,
    GAP_BY_SIZE,
    INTERCEPT,
    KEY,
    KIND,
    LURE,
    OPTION_SCALE,
    PULL,
    ROLE,
    SHAPE,
    SHAPE_END,
    STRATEGIES,
    TIED,
    ItemPrior,
    ItemState,
)
from cogdiag.engine.metropolis import log_expit, log_logistic, log_normal

# The prior's standard deviation of an effect, where a main effect is about one.
_EFFECT_SD = 0.6
# Of the log odds of a wrong option in the first group, around those of a blind choice.
_POPULARITY_SCALE = 0.4


@inlined
def _bend(prior: ItemPrior, block: Ints, params: Floats) -> float:
    total = 0.0
    for at in range(block[SHAPE], block[SHAPE_END]):
        total += params[at] - prior.centres[at]
    return total / (block[SHAPE_END] - block[SHAPE])


@inlined
def has_bend(block: Ints) -> bool:
    """Whether the block has free latent groups between its ends."""
    return bool(block[KIND] == FREE and block[SHAPE_END] > block[SHAPE])


@inlined
def gap_centre(prior: ItemPrior, state: ItemState, pair: int) -> float:
    """The centre of the prior of a pair's gap."""
    by_size = state.hyper[GAP_BY_SIZE] * prior.centres[pair]
    return state.hyper[GAP] + by_size + state.offsets[pair + 1]


@inlined
def pair_density(prior: ItemPrior, state: ItemState, pair: int, family: int, scale: float) -> float:
    """The log density of the easiness, or of the gap, of a pair of ends."""
    low, high = state.params[pair], state.params[pair + 1]
    if family == EASINESS:
        return log_logistic((low + high) / 2.0, state.hyper[EASINESS] + state.offsets[pair], scale)
    centre = gap_centre(prior, state, pair)
    # Under monotonicity, the distribution is cut off at a gap of zero.
    kept = log_expit(centre / scale) if prior.monotone else 0.0
    return log_logistic(high - low, centre, scale) - kept


@inlined
def _ends_density(prior: ItemPrior, state: ItemState, pair: int, scales: tuple) -> float:
    low, high = state.params[pair], state.params[pair + 1]
    if prior.monotone and high <= low:
        return -inf
    easiness = pair_density(prior, state, pair, EASINESS, scales[0])
    return easiness + log_logistic(high - low, gap_centre(prior, state, pair), scales[1])


@inlined
def _shape_density(prior: ItemPrior, block: Ints, state: ItemState, scales: tuple) -> float:
    params, density = state.params, 0.0
    if block[KIND] in (ADDITIVE, STRATEGIES):
        for at in range(block[SHAPE], block[SHAPE_END]):
            density += log_normal(params[at], prior.centres[at], _EFFECT_SD)
    elif has_bend(block):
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
def family_of(prior: ItemPrior, at: int) -> int:
    """The hyperparameter at the centre of a term that stands alone; -1 if it has none."""
    role = prior.reach[at, ROLE]
    return EASINESS if role == INTERCEPT else GAP if role == EFFECT else -1


@inlined
def _term_density(prior: ItemPrior, state: ItemState, at: int, scales: tuple) -> float:
    family = family_of(prior, at)
    if family < 0:
        return log_normal(state.params[at], 0.0, _EFFECT_SD)
    scale = scales[0] if family == EASINESS else scales[1]
    return log_logistic(state.params[at], state.hyper[family], scale)


@inlined
def part_density(
    prior: ItemPrior, block: Ints, state: ItemState, part: int, scales: tuple
) -> float:
    """The terms that a pair of ends, a shape or a tied term enters; it begins at `part`."""
    of_options = _option_density(prior, block, state) if block[KIND] >= KEY else 0.0
    if part < block[SHAPE]:
        return _ends_density(prior, state, part, scales) + of_options
    if block[KIND] == TIED:
        return _term_density(prior, state, part, scales)
    return _shape_density(prior, block, state, scales) + of_options


@inlined
def family_density(prior: ItemPrior, state: ItemState, family: int) -> float:
    """The log density of all items' easiness, gap, bend or options; `family` is a centre."""
    params, hyper, scale, density = state.params, state.hyper, exp(state.hyper[family + 1]), 0.0
    for row in range(len(prior.blocks)):
        block = prior.blocks[row]
        if family == PULL:
            density += _option_density(prior, block, state) if block[KIND] >= KEY else 0.0
            continue
        if family == BEND:
            if has_bend(block):
                density += log_logistic(_bend(prior, block, params), hyper[BEND], scale)
            continue
        for pair in range(block[ENDS], block[SHAPE], 2):
            density += pair_density(prior, state, pair, family, scale)
        if block[KIND] == TIED:
            for at in range(block[SHAPE], block[SHAPE_END]):
                if family_of(prior, at) == family:
                    density += log_logistic(params[at], hyper[family], scale)
    return density
