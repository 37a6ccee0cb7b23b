"""The sampler's parameters of the items, and the probabilities that they give.

An item has two *ends*: the log odds of success with none and with all of its attributes. Their
mean is its *easiness*, and their difference its *gap*. Further parameters place the other latent
groups between the ends; their mean is the *bend*, below zero if the item leans to DINA.

Where items have tied terms, an attribute's intercept and main effect are a pair of ends. Any other
intercept counts as an easiness, and any other effect as a gap. A *group* is here a latent group.
"""

from math import log
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine import strategies
from cogdiag.engine.compiling import inlined, loops_are_short, routine
from cogdiag.engine.metropolis import expit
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
def fill_block(prior: ItemPrior, block: Ints, params: Floats, out: Floats) -> bool:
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


@routine
def fill_probabilities(prior: ItemPrior, state: ItemState, probabilities: Floats) -> None:
    """Write the probabilities that the parameters give."""
    for row in range(len(prior.blocks)):
        block = prior.blocks[row]
        fill_block(prior, block, state.params, probabilities)
