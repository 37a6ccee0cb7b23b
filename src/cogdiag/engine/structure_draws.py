"""Draw the distribution of the classes, given their sizes.

The *base* distribution is log-linear, or has the attributes' levels depend on one trait. Under a
saturated structure the proportions are Dirichlet around it, with a *concentration* that is drawn
too. docs/uncertainty.md has the whole prior.
"""

from math import exp, inf, lgamma, log, sqrt
from typing import NamedTuple

from numpy.random import Generator

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, loops_are_short, routine
from cogdiag.engine.lanes import WIDE, load, multiply, store, total, wide
from cogdiag.engine.metropolis import accepts, expit, log_expit, log_normal, propose
from cogdiag.engine.mstep import LEAST_PROPORTION

# What a class did at one level of one attribute.
FAILED, PASSED, NOT_REACHED = range(3)
FIXED_SLOPES, COMMON_SLOPE, OWN_SLOPES = range(3)

# Normal priors: the mean, the standard deviation of what all levels share, and that of each one's
# own part. A location is about the log odds of mastery in the whole group.
LOCATION_PRIOR = (0.0, 1.0, 0.8)
SLOPE_PRIOR = (1.5, 1.0, 0.6)
CONCENTRATION_SD = 1.5
# A further group's trait is Dirichlet around the normal, as if so many respondents had shown that.
TRAIT_CONCENTRATION = 25.0
# Averaging over a normal trait divides log odds by about the root of 1 + this * slope ** 2.
ATTENUATION = 0.346


class ClassPrior(NamedTuple):
    """A family of distributions. It is log-linear if it has a `basis`, and else has a trait."""

    basis: Floats  # terms x classes, scaled so that each term's effect is standard normal
    outcomes: Ints  # classes x levels of attributes
    nodes: Floats  # the trait's values, padded to `WIDE`
    node_weights: Floats
    slopes: int  # FIXED_SLOPES, COMMON_SLOPE or OWN_SLOPES
    least_slope: float
    log_concentration: float  # the mean of its prior; infinite if the base is the distribution


class StructureParameters(NamedTuple):
    """A distribution's parameters. Groups differ in their locations, or else in their trait."""

    locations: Floats  # groups or 1 x levels; or groups x log-linear terms
    slopes: Floats
    node_weights: Floats  # groups x WIDE
    log_concentration: Floats  # one value


class StructureState(NamedTuple):
    """Where a chain's distribution is."""

    params: StructureParameters
    base: Floats  # groups x classes, padded to whole vectors
    step_sizes: Floats  # per location and slope, all slopes, and the concentration
    conditionals: Floats  # working memory: rows of locations x levels x outcomes x WIDE
    tallies: Floats  # the same
    work: Floats  # two vectors, and at least the number of classes


@inlined
def weight_per_member(state: StructureState) -> float:
    """What each member adds to a class's weight, as in a Polya urn: one over the concentration."""
    return exp(-state.params.log_concentration[0])


@inlined
def intercept_of(location: float, slope: float) -> float:
    """That at which the log odds of the prevalence are about `location`."""
    return location * sqrt(1.0 + ATTENUATION * slope * slope)


@inlined
def _at(state: StructureState, group: int, level: int, outcome: int) -> int:
    """Where a vector over the nodes begins in the conditionals or the tallies."""
    own = min(group, len(state.params.locations) - 1)
    return ((own * len(state.params.slopes) + level) * 3 + outcome) * WIDE


@inlined
def _joint_with_nodes(prior: ClassPrior, state: StructureState, group: int, each: int) -> float:
    """Put the probability of a class and each node in `state.work`, and return their sum."""
    joint = load(state.params.node_weights, group * WIDE, wide(1.0))
    for level in range(len(state.params.slopes)):
        at = _at(state, group, level, prior.outcomes[each, level])
        joint = multiply(joint, load(state.conditionals, at, joint))
    store(state.work, 0, joint)
    return total(joint)


@routine
def fill_base(prior: ClassPrior, state: StructureState) -> None:
    """Compute the base distribution from the parameters of the trait."""
    conditionals = state.conditionals
    for group in range(len(state.params.locations)):
        for level, slope in enumerate(state.params.slopes):
            first = _at(state, group, level, FAILED)
            intercept = intercept_of(state.params.locations[group, level], slope)
            for node in range(WIDE):
                passing = expit(intercept + slope * prior.nodes[node])
                conditionals[first + FAILED * WIDE + node] = 1.0 - passing
                conditionals[first + PASSED * WIDE + node] = passing
                conditionals[first + NOT_REACHED * WIDE + node] = 1.0
    for group in range(len(state.base)):
        for each in range(len(prior.outcomes)):
            share = _joint_with_nodes(prior, state, group, each)
            state.base[group, each] = max(share, LEAST_PROPORTION)


@routine
def _draw_traits(rng: Generator, prior: ClassPrior, state: StructureState, sizes: Floats) -> None:
    """Draw a trait for those who came from the base, tally their outcomes, and draw free weights.

    The others followed someone into a class, and say nothing about the base.
    """
    tallies, per_member, cumulative = state.tallies, weight_per_member(state), state.work
    at_node = state.work[WIDE : 2 * WIDE]
    for at in range(len(tallies)):
        tallies[at] = 0.0
    for group in range(len(sizes)):
        for node in range(WIDE):
            at_node[node] = 0.0
        for each in range(len(prior.outcomes)):
            size, base, placed = sizes[group, each], state.base[group, each], 0.0
            if size < 1e-9:
                continue
            mass = _joint_with_nodes(prior, state, group, each)
            for node in range(1, WIDE):
                cumulative[node] += cumulative[node - 1]
            while placed < size:
                uniform = rng.random() * (base + per_member * placed) / base
                if uniform < 1.0:  # it is uniform again, and picks the node too
                    node, weight = 0, min(size - placed, 1.0)
                    for below in range(WIDE - 1):
                        node += cumulative[below] < uniform * mass
                    at_node[node] += weight
                    for level in range(len(state.params.slopes)):
                        at = _at(state, group, level, prior.outcomes[each, level])
                        tallies[at + node] += weight
                placed += 1.0
        if group >= len(state.params.locations):
            _draw_node_weights(rng, prior, at_node, state.params.node_weights[group])


@inlined
def _draw_node_weights(rng: Generator, prior: ClassPrior, at_node: Floats, out: Floats) -> None:
    mass = 0.0
    for node in range(WIDE):
        shape = TRAIT_CONCENTRATION * prior.node_weights[node] + at_node[node]
        out[node] = max(rng.standard_gamma(shape), 1e-12) if shape > 0.0 else 0.0
        mass += out[node]
    for node in range(WIDE):
        out[node] /= mass


@inlined
def _exchangeable(values: Floats, prior: tuple[float, float, float]) -> float:
    """The log density of normal values that share a part."""
    mean, shared_sd, own_sd = prior
    average, density = 0.0, 0.0
    for value in values:
        average += value / len(values)
    for value in values:
        density += log_normal(value, average, own_sd)
    return density + log_normal(average, mean, sqrt(shared_sd**2 + own_sd**2 / len(values)))


@routine
def _log_posterior(
    prior: ClassPrior, state: StructureState, groups: tuple[int, int], levels: tuple[int, int]
) -> float:
    """The terms that the parameters of these runs of groups and levels enter."""
    loops_are_short()
    tallies = state.tallies
    own_sd = SLOPE_PRIOR[2] if prior.slopes == OWN_SLOPES else 0.0
    slopes = state.params.slopes if own_sd else state.params.slopes[:1]
    density = _exchangeable(slopes, (SLOPE_PRIOR[0], SLOPE_PRIOR[1], own_sd or 1e-3))
    for group in range(groups[0], groups[1]):
        density += _exchangeable(state.params.locations[group], LOCATION_PRIOR)
        for level in range(levels[0], levels[1]):
            slope, first = state.params.slopes[level], _at(state, group, level, FAILED)
            if slope < prior.least_slope:
                return -inf
            intercept = intercept_of(state.params.locations[group, level], slope)
            for node in range(WIDE):
                failed, passed = tallies[first + node], tallies[first + PASSED * WIDE + node]
                if failed + passed > 0.0:
                    logit = intercept + slope * prior.nodes[node]
                    density += (failed + passed) * log_expit(logit) - failed * logit
    return density


@routine
def _draw_effects(rng: Generator, prior: ClassPrior, state: StructureState, tuning: bool) -> None:
    """Move each location, each slope of its own, and then all slopes together."""
    n_groups, n_levels = state.params.locations.shape
    n_locations = n_groups * n_levels
    for move in range(n_locations + n_levels + 1):
        group, level = move // n_levels, move % n_levels
        groups, levels, values = (0, n_groups), (level, level + 1), state.params.slopes
        if move < n_locations:
            groups, values = (group, group + 1), state.params.locations[group]
        elif move == n_locations + n_levels and prior.slopes != FIXED_SLOPES:
            levels = (0, n_levels)
        elif prior.slopes != OWN_SLOPES:
            continue
        before = _log_posterior(prior, state, groups, levels)
        shift = propose(rng, state.step_sizes[move])
        for at in range(levels[0], levels[1]):
            values[at] += shift
        gain = _log_posterior(prior, state, groups, levels) - before
        if not accepts(rng, gain, state.step_sizes, move, tuning):
            for at in range(levels[0], levels[1]):
                values[at] -= shift


@routine
def _concentration_density(prior: ClassPrior, state: StructureState, sizes: Floats) -> float:
    concentration = exp(state.params.log_concentration[0])
    density = log_normal(
        state.params.log_concentration[0], prior.log_concentration, CONCENTRATION_SD
    )
    for group in range(len(sizes)):
        whole = 0.0
        for each in range(len(prior.outcomes)):
            if sizes[group, each] >= 1e-9:
                shape = concentration * state.base[group, each]
                density += lgamma(shape + sizes[group, each]) - lgamma(shape)
                whole += sizes[group, each]
        density += lgamma(concentration) - lgamma(concentration + whole)
    return density


@routine
def _draw_log_linear(
    rng: Generator, prior: ClassPrior, state: StructureState, sizes: Floats, tuning: bool
) -> None:
    n_terms, n_classes = prior.basis.shape
    for group in range(len(sizes)):
        for term in range(n_terms):
            move, effect = group * n_terms + term, state.params.locations[group, term]
            shift, observed, whole, mass = propose(rng, state.step_sizes[move]), 0.0, 0.0, 0.0
            for each in range(n_classes):
                observed += sizes[group, each] * prior.basis[term, each]
                whole += sizes[group, each]
                state.work[each] = state.base[group, each] * exp(shift * prior.basis[term, each])
                mass += state.work[each]
            gain = shift * observed - whole * log(mass)
            gain += log_normal(effect + shift, 0.0, 1.0) - log_normal(effect, 0.0, 1.0)
            if accepts(rng, gain, state.step_sizes, move, tuning):
                state.params.locations[group, term] += shift
                for each in range(n_classes):
                    state.base[group, each] = state.work[each] / mass


@routine
def draw_structure(
    rng: Generator, prior: ClassPrior, state: StructureState, sizes: Floats, tuning: bool
) -> None:
    """Move each parameter once; `state.base` follows."""
    if len(prior.basis):
        _draw_log_linear(rng, prior, state, sizes, tuning)
        return
    _draw_traits(rng, prior, state, sizes)
    _draw_effects(rng, prior, state, tuning)
    fill_base(prior, state)
    if prior.log_concentration < inf:
        before, last = _concentration_density(prior, state, sizes), len(state.step_sizes) - 1
        shift = propose(rng, state.step_sizes[last])
        state.params.log_concentration[0] += shift
        gain = _concentration_density(prior, state, sizes) - before
        if not accepts(rng, gain, state.step_sizes, last, tuning):
            state.params.log_concentration[0] -= shift
