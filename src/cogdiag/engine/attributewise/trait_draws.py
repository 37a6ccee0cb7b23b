"""Draw how the skills depend on the traits, given the tallies of who has which.

A skill's *location* is about the log odds of its prevalence. The skills resemble each other in
location and slope, and the groups in each skill's location; by how much is drawn too.
docs/many-attributes.md has the whole prior.
"""

from math import exp, log, tanh
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from cogdiag.arrays import Floats
from cogdiag.engine.attributewise.person_draws import GRID, N_NODES, WINDOW, Tables
from cogdiag.engine.compiling import inlined, loops_are_short, routine
from cogdiag.engine.metropolis import accepts, log_expit, log_normal, propose
from cogdiag.engine.structure_draws import FIXED_SLOPES, OWN_SLOPES, intercept_of

# The logarithms of the slopes' centre and of three spreads, with the normal prior of each.
SLOPE, SLOPE_SPREAD, SKILL_SPREAD, GROUP_SPREAD = range(4)
HYPER_MEANS = np.array([log(1.3), log(0.3), log(0.7), log(0.25)])
HYPER_SDS = np.array([0.8, 0.6, 0.6, 0.8])
_CENTRE_SD = 1.0
# A loading is tanh of a normal value. Near one, the traits' grid would be too coarse.
LOADING_MEAN, _LOADING_SD, HIGHEST_LOADING = 1.0, 0.7, 0.99


class TraitState(NamedTuple):
    """Where a chain's structure is."""

    locations: Floats  # groups x skills
    log_slopes: Floats
    centres: Floats  # of each group's locations
    hyper: Floats
    raw_loadings: Floats
    step_sizes: Floats  # per location, slope, centre (twice), hyperparameter, loading, and one more
    logliks: Floats  # working memory: now and on trial x groups x skills


@routine
def fill_log_priors(state: TraitState, tables: Tables) -> None:
    """Write what the parameters give."""
    n_groups, n_skills = state.locations.shape
    for group in range(n_groups):
        for skill in range(n_skills):
            slope, row = exp(state.log_slopes[skill]), 2 * N_NODES * (group * n_skills + skill)
            intercept = intercept_of(state.locations[group, skill], slope)
            for node in range(WINDOW, N_NODES - WINDOW):
                log_odds = intercept + slope * GRID[node]
                tables.log_priors[row + node] = lacking = log_expit(-log_odds)
                tables.log_priors[row + N_NODES + node] = lacking + log_odds
    for trait in range(len(tables.loadings)):
        tables.loadings[trait] = HIGHEST_LOADING * tanh(state.raw_loadings[trait])


@routine
def _try(state: TraitState, tallies: Floats, groups: tuple, skills: tuple) -> float:
    """The gain in log-likelihood of these ranges of groups and skills since `_take`."""
    gain = 0.0
    for group in range(groups[0], groups[1]):
        for skill in range(skills[0], skills[1]):
            slope = exp(state.log_slopes[skill])
            intercept, loglik = intercept_of(state.locations[group, skill], slope), 0.0
            row = 2 * N_NODES * (group * len(state.log_slopes) + skill)
            for node in range(WINDOW, N_NODES - WINDOW):
                having = tallies[row + N_NODES + node]
                both = having + tallies[row + node]
                if both > 0.0:
                    log_odds = intercept + slope * GRID[node]
                    loglik += both * log_expit(-log_odds) + having * log_odds
            state.logliks[1, group, skill] = loglik
            gain += loglik - state.logliks[0, group, skill]
    return gain


@routine
def _take(state: TraitState, groups: tuple, skills: tuple) -> None:
    for group in range(groups[0], groups[1]):
        for skill in range(skills[0], skills[1]):
            state.logliks[0, group, skill] = state.logliks[1, group, skill]


@routine
def skill_density(state: TraitState, skill: int, own_slopes: bool) -> float:
    """The log prior of one skill's locations and slope."""
    hyper, n_groups, total, squares = state.hyper, len(state.centres), 0.0, 0.0
    for group in range(n_groups):
        deviation = state.locations[group, skill] - state.centres[group]
        total, squares = total + deviation, squares + deviation**2
    density = log_normal(total / n_groups, 0.0, exp(hyper[SKILL_SPREAD])) - hyper[SKILL_SPREAD]
    density -= 0.5 * (squares - total**2 / n_groups) * exp(-2.0 * hyper[GROUP_SPREAD])
    density -= (n_groups - 1) * hyper[GROUP_SPREAD]
    if own_slopes:
        density += log_normal(state.log_slopes[skill], hyper[SLOPE], exp(hyper[SLOPE_SPREAD]))
        density -= hyper[SLOPE_SPREAD]
    return density


@routine
def _whole_density(state: TraitState, own_slopes: bool) -> float:
    density = 0.0
    for skill in range(len(state.log_slopes)):
        density += skill_density(state, skill, own_slopes)
    for at in range(len(state.hyper)):
        density += log_normal(state.hyper[at], HYPER_MEANS[at], HYPER_SDS[at])
    for group in range(len(state.centres)):
        density += log_normal(state.centres[group], 0.0, _CENTRE_SD)
    return density


@routine
def _loading_density(state: TraitState, products: Floats, n: float) -> float:
    """Of `n` respondents' traits, which correlate as the products of their loadings."""
    raw, density, precision, shared = state.raw_loadings, 0.0, 1.0, 0.0
    for trait in range(len(raw)):
        loading = HIGHEST_LOADING * tanh(raw[trait])
        unique = 1.0 - loading**2
        precision += loading**2 / unique
        density -= 0.5 * (n * log(unique) + products[trait, trait] / unique)
        density += log_normal(raw[trait], LOADING_MEAN, _LOADING_SD)
        for other in range(len(raw)):
            others = HIGHEST_LOADING * tanh(raw[other])
            shared += loading / unique * others / (1.0 - others**2) * products[trait, other]
    return density + 0.5 * (shared / precision - n * log(precision))


@inlined
def _add(values: Floats, shift: float) -> None:
    for at in range(len(values)):
        values[at] += shift


@inlined
def _draw_skill(
    rng: Generator, state: TraitState, tallies: Floats, skill: int, own_slopes: bool, tuning: bool
) -> None:
    """Move the skill's location in each group, and then its slope."""
    n_groups, n_skills = state.locations.shape
    for group in range(n_groups + own_slopes):
        values = state.locations[group] if group < n_groups else state.log_slopes
        groups = (group, group + 1) if group < n_groups else (0, n_groups)
        step, before = group * n_skills + skill, values[skill]
        gain = -skill_density(state, skill, own_slopes)
        values[skill] += propose(rng, state.step_sizes[step])
        gain += skill_density(state, skill, own_slopes)
        gain += _try(state, tallies, groups, (skill, skill + 1))
        if accepts(rng, gain, state.step_sizes, step, tuning):
            _take(state, groups, (skill, skill + 1))
        else:
            values[skill] = before


@inlined
def _draw_shifts(
    rng: Generator, state: TraitState, tallies: Floats, slopes: int, tuning: bool
) -> None:
    """Move each centre together with all its skills, which in a small sample hold it in place."""
    n_groups, n_skills = state.locations.shape
    for group in range(n_groups + (slopes != FIXED_SLOPES)):
        values = state.locations[group] if group < n_groups else state.log_slopes
        centre = state.centres[group : group + 1] if group < n_groups else state.hyper[:1]
        groups = (group, group + 1) if group < n_groups else (0, n_groups)
        mean, sd = (0.0, _CENTRE_SD) if group < n_groups else (HYPER_MEANS[SLOPE], HYPER_SDS[SLOPE])
        step = (n_groups + 1) * n_skills + group
        shift = propose(rng, state.step_sizes[step])
        gain = log_normal(centre[0] + shift, mean, sd) - log_normal(centre[0], mean, sd)
        _add(values, shift)
        gain += _try(state, tallies, groups, (0, n_skills))
        if accepts(rng, gain, state.step_sizes, step, tuning):
            centre[0] += shift
            _take(state, groups, (0, n_skills))
        else:
            _add(values, -shift)


@routine
def draw_traits_structure(
    rng: Generator, state: TraitState, tables: Tables, n: float, slopes: int, tuning: bool
) -> None:
    """Move every parameter, given the tallies of `n` respondents."""
    loops_are_short()
    (n_groups, n_skills), own_slopes = state.locations.shape, slopes == OWN_SLOPES
    _try(state, tables.tallies, (0, n_groups), (0, n_skills))
    _take(state, (0, n_groups), (0, n_skills))
    for skill in range(n_skills):
        _draw_skill(rng, state, tables.tallies, skill, own_slopes, tuning)
    _draw_shifts(rng, state, tables.tallies, slopes, tuning)
    step, density = (n_groups + 1) * (n_skills + 1), _whole_density(state, own_slopes)
    for values in (state.centres, state.hyper[SLOPE if own_slopes else SLOPE_SPREAD :]):
        for at in range(len(values)):
            before = values[at]
            values[at] += propose(rng, state.step_sizes[step])
            moved = _whole_density(state, own_slopes)
            if accepts(rng, moved - density, state.step_sizes, step, tuning):
                density = moved
            else:
                values[at] = before
            step += 1
    for trait in range(len(state.raw_loadings) if len(state.raw_loadings) > 1 else 0):
        before, gain = state.raw_loadings[trait], -_loading_density(state, tables.products, n)
        state.raw_loadings[trait] += propose(rng, state.step_sizes[step + trait])
        gain += _loading_density(state, tables.products, n)
        if not accepts(rng, gain, state.step_sizes, step + trait, tuning):
            state.raw_loadings[trait] = before
