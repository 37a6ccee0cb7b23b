"""Move a skill's location and slope with everyone's mastery of it integrated out.

Given who has a skill, its location can hardly move, and the other way round. Where the items say
little of the skill, a chain that only alternates the two would take thousands of sweeps to cross
the posterior.
"""

from math import exp, log
from typing import NamedTuple

from numpy.random import Generator

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.attributewise.person_draws import (
    GRID,
    N_NODES,
    WINDOW,
    Cells,
    People,
    Skills,
    draw_cell,
    evidence_for,
)
from cogdiag.engine.attributewise.trait_draws import TraitState, skill_density
from cogdiag.engine.compiling import inlined, loops_are_short, routine
from cogdiag.engine.metropolis import accepts, expit, propose
from cogdiag.engine.structure_draws import intercept_of

_ROUNDS = 3


class SkillCells(NamedTuple):
    """A run of cells for each skill and, within it, each group. A linked skill has none."""

    first: Ints
    cells: Ints
    rows: Ints  # of each of those cells


class Collapsed(NamedTuple):
    """One chain's step sizes, and its working memory."""

    step_sizes: Floats  # as those of the locations and slopes in `TraitState`
    evidence: Floats  # per cell of one skill: its probability at even odds beforehand
    nodes: Ints
    weights: Floats
    rates: Floats  # per node
    logliks: Floats  # now and on trial x groups


@inlined
def _fill_rates(state: TraitState, group: int, skill: int, rates: Floats) -> None:
    slope = exp(state.log_slopes[skill])
    odds = exp(intercept_of(state.locations[group, skill], slope) + slope * GRID[WINDOW])
    factor = exp(slope * (GRID[1] - GRID[0]))
    for node in range(WINDOW, N_NODES - WINDOW):
        rates[node], odds = odds / (1.0 + odds), odds * factor


@routine
def _try(state: TraitState, first: Ints, work: Collapsed, skill: int, groups: tuple) -> float:
    """The gain in the log-likelihood of a range of groups; `first` has the skill's runs."""
    gain = 0.0
    for group in range(groups[0], groups[1]):
        _fill_rates(state, group, skill, work.rates)
        loglik, product, weight = 0.0, 1.0, 0.0
        for at in range(first[group] - first[0], first[group + 1] - first[0]):
            if work.weights[at] != weight or product < 1e-200:  # logarithms are dear
                loglik, product, weight = loglik + weight * log(product), 1.0, work.weights[at]
            rate, evidence = work.rates[work.nodes[at]], work.evidence[at]
            product *= rate * evidence + (1.0 - rate) * (1.0 - evidence)
        work.logliks[1, group] = loglik + weight * log(product)
        gain += work.logliks[1, group] - work.logliks[0, group]
    return gain


@inlined
def _take(work: Collapsed, groups: tuple) -> None:
    for group in range(groups[0], groups[1]):
        work.logliks[0, group] = work.logliks[1, group]


@inlined
def _move(
    rng: Generator,
    state: TraitState,
    first: Ints,
    work: Collapsed,
    skill: int,
    own_slopes: bool,
    tuning: bool,
) -> None:
    n_groups, n_skills = state.locations.shape
    for group in range(n_groups + own_slopes):
        values = state.locations[group] if group < n_groups else state.log_slopes
        groups = (group, group + 1) if group < n_groups else (0, n_groups)
        step, before = group * n_skills + skill, values[skill]
        gain = -skill_density(state, skill, own_slopes)
        values[skill] += propose(rng, work.step_sizes[step])
        gain += skill_density(state, skill, own_slopes) + _try(state, first, work, skill, groups)
        if accepts(rng, gain, work.step_sizes, step, tuning):
            _take(work, groups)
        else:
            values[skill] = before


@routine
def draw_collapsed(
    rng: Generator,
    cells: Cells,
    skills: Skills,
    by_skill: SkillCells,
    log_likelihoods: Floats,
    people: People,
    state: TraitState,
    work: Collapsed,
    skill: int,
    own_slopes: bool,
    tuning: bool,
) -> None:
    """Move one skill's parameters a few times, and then draw its cells anew."""
    loops_are_short()
    n_groups = len(state.locations)
    first = by_skill.first[skill * n_groups : (skill + 1) * n_groups + 1]
    if first[0] == first[n_groups]:
        return
    for at in range(first[0], first[n_groups]):
        place, row = at - first[0], by_skill.rows[at]
        work.evidence[place] = expit(
            evidence_for(cells, log_likelihoods, people, by_skill.cells[at])
        )
        work.nodes[place], work.weights[place] = (
            people.nodes[row, skills.traits[skill]],
            cells.weights[row],
        )
    _try(state, first, work, skill, (0, n_groups))
    _take(work, (0, n_groups))
    for _ in range(_ROUNDS):
        _move(rng, state, first, work, skill, own_slopes, tuning)
    for group in range(n_groups):
        _fill_rates(state, group, skill, work.rates)
        for at in range(first[group], first[group + 1]):
            rate, evidence = work.rates[work.nodes[at - first[0]]], work.evidence[at - first[0]]
            probability = rate * evidence / (rate * evidence + (1.0 - rate) * (1.0 - evidence))
            draw_cell(cells, people, by_skill.rows[at], by_skill.cells[at], probability)
