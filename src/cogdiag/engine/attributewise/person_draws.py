"""Draw each respondent's attributes one at a time, and then their traits.

A *skill* is one level of one attribute, which a respondent has reached or not. A *cell* is a
respondent's skill that one of their responses depends on, or that has a link in the hierarchy.
Their other skills are integrated out. So is an *idle* cell, on which no response bears even through
the hierarchy: it is drawn from what it needs, and nothing is drawn from it.

Linked skills are drawn a *path* at a time, on which each needs the one before. One by one, a skill
whose items went wrong by chance would bar the way to all that need it. Where paths cross, one
still bars the others, so a skill also moves in a *cascade*, with all that depend on it.
"""

from math import exp
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine import lanes
from cogdiag.engine.compiling import inlined, loops_are_short, routine
from cogdiag.engine.lanes import NARROW

# A trait is on a grid, and moves within a window of it. The grid's margins are never entered.
WINDOW, SPACING = 2 * NARROW, 0.125
N_NODES = 64 + 2 * WINDOW
GRID = (np.arange(N_NODES) - (N_NODES - 1) / 2) * SPACING


class Cells(NamedTuple):
    """The responses, and for each cell an *entry* per response that depends on it.

    Each ``first_`` array says where each owner's run begins, and where the last one ends.
    """

    first_response: Ints  # per respondent
    places: Ints  # per response: its place in the table of likelihoods, without any skill
    first_cell: Ints  # per respondent
    skills: Ints  # per cell, each after those that it needs
    idle: Flags  # per cell
    first_entry: Ints  # per cell
    responses: Ints  # per entry
    strides: Ints  # per entry: how far having the skill moves the response's place
    groups: Ints
    weights: Floats


class Skills(NamedTuple):
    """The trait of each skill, the skills that it needs, those that need it, and the paths."""

    traits: Ints
    first_needed: Ints
    needed: Ints
    first_needing: Ints
    needing: Ints
    first_on_path: Ints
    on_paths: Ints  # each linked skill, once


class Tables(NamedTuple):
    """What the parameters give, and the weighted counts that they are drawn from."""

    log_likelihoods: Floats  # steps x patterns x wrong and right
    log_priors: Floats  # groups x skills x lacking and having x nodes
    loadings: Floats  # of each trait on what the traits share
    answers: Floats  # as `log_likelihoods`
    tallies: Floats  # as `log_priors`
    products: Floats  # traits x traits


class People(NamedTuple):
    """Where the respondents are, and sums over the sweeps."""

    streams: Ints  # each one's own random numbers
    held: Ints  # per cell
    places: Ints  # per response
    nodes: Ints  # respondents x traits
    mastery_sums: Floats  # per cell
    trait_sums: Floats  # respondents x traits x the first two powers
    cell_of: Ints  # working memory, per skill that has a link
    windows: Floats  # working memory, traits x `WINDOW`
    window_begins: Ints  # working memory, per trait
    stops: Floats  # working memory, per place on a path
    cascade: Ints  # working memory, per skill


@inlined
def _uniform(streams: Ints, person: int) -> float:
    """SplitMix64 (Steele, Lea and Flood, 2014)."""
    streams[person] += np.uint64(0x9E3779B97F4A7C15)
    mixed = streams[person]
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inlined
def _is_open(skills: Skills, people: People, skill: int, given: int) -> bool:
    """Whether all that a skill needs is held, or is `given`."""
    for at in range(skills.first_needed[skill], skills.first_needed[skill + 1]):
        if not people.held[people.cell_of[skills.needed[at]]] and skills.needed[at] != given:
            return False
    return True


@inlined
def _is_tried(cells: Cells, skills: Skills, people: People, cell: int) -> bool:
    """Whether a cell tells of its trait."""
    if not len(skills.needed):
        return True
    return not cells.idle[cell] and _is_open(skills, people, cells.skills[cell], -1)


@inlined
def _row(skills: Skills, group: int, skill: int) -> int:
    """Where the log probabilities of lacking a skill begin; those of having it follow."""
    return 2 * N_NODES * (group * len(skills.traits) + skill)


@routine
def _hierarchy_term(
    cells: Cells, skills: Skills, log_priors: Floats, people: People, person: int, skill: int
) -> float:
    """What those that need a skill add to its log odds."""
    term, group, nodes = 0.0, cells.groups[person], people.nodes[person]
    for at in range(skills.first_needing[skill], skills.first_needing[skill + 1]):
        later = skills.needing[at]
        if cells.idle[people.cell_of[later]]:
            continue
        if people.held[people.cell_of[later]]:
            return np.inf
        if _is_open(skills, people, later, skill):
            term += log_priors[_row(skills, group, later) + nodes[skills.traits[later]]]
    return term


@inlined
def evidence_for(cells: Cells, log_likelihoods: Floats, people: People, cell: int) -> float:
    """The log likelihood ratio of having a cell's skill, given the respondent's other skills."""
    sign, gain = 1 - 2 * people.held[cell], 0.0
    for entry in range(cells.first_entry[cell], cells.first_entry[cell + 1]):
        place = people.places[cells.responses[np.uint32(entry)]]
        moved = np.uint32(place + sign * cells.strides[np.uint32(entry)])
        gain += log_likelihoods[moved] - log_likelihoods[place]
    return sign * gain


@inlined
def _flip(cells: Cells, people: People, cell: int) -> None:
    """Change whether a cell is held; the places of its responses follow."""
    held = people.held[cell]
    people.held[cell], sign = 1 - held, 1 - 2 * held
    for entry in range(cells.first_entry[cell], cells.first_entry[cell + 1]):
        people.places[cells.responses[np.uint32(entry)]] += sign * cells.strides[np.uint32(entry)]


@inlined
def draw_cell(cells: Cells, people: People, person: int, cell: int, probability: float) -> None:
    """Draw whether a cell is held."""
    if (_uniform(people.streams, person) < probability) != people.held[cell]:
        _flip(cells, people, cell)


@inlined
def _log_odds(
    cells: Cells, skills: Skills, tables: Tables, people: People, person: int, cell: int
) -> float:
    """Of a cell, given the trait, the responses and the other skills, if it had no link."""
    skill = cells.skills[cell]
    node = people.nodes[person, skills.traits[skill]]
    lacking = np.uint64(_row(skills, cells.groups[person], skill) + node)
    prior = tables.log_priors[lacking + np.uint64(N_NODES)] - tables.log_priors[lacking]
    return prior + evidence_for(cells, tables.log_likelihoods, people, cell)


@routine
def _draw_path(
    cells: Cells, skills: Skills, tables: Tables, people: People, person: int, path: int
) -> None:
    """Draw how far along a path someone is, among the stops that their other skills allow."""
    on_path, stops, cell_of = skills.on_paths, people.stops, people.cell_of
    first, end = skills.first_on_path[path], skills.first_on_path[path + 1]
    while end > first and cells.idle[cell_of[on_path[end - 1]]]:
        end -= 1
    low = end
    while low > first:
        skill = on_path[low - 1]
        if people.held[cell_of[skill]]:
            if _hierarchy_term(cells, skills, tables.log_priors, people, person, skill) == np.inf:
                break
            _flip(cells, people, cell_of[skill])
        low -= 1
    high, highest, stops[low] = low, 0.0, 0.0
    while high < end and _is_open(skills, people, on_path[high], -1):
        skill = on_path[high]
        gain = _hierarchy_term(cells, skills, tables.log_priors, people, person, skill)
        gain += _log_odds(cells, skills, tables, people, person, cell_of[skill])
        _flip(cells, people, cell_of[skill])
        high += 1
        stops[high] = stops[high - 1] + gain
        highest = max(highest, stops[high])
    total = 0.0
    for at in range(high, low - 1, -1):
        total += exp(stops[at] - highest)
        stops[at] = total  # now the weight of getting at least so far
    threshold = total * _uniform(people.streams, person)
    for at in range(first, high):
        beyond = stops[max(at + 1, low)]
        people.mastery_sums[cell_of[on_path[at]]] += beyond / total
        if beyond <= threshold:
            _flip(cells, people, cell_of[on_path[at]])


@inlined
def _passes(
    cells: Cells, skills: Skills, tables: Tables, people: People, person: int, skill: int
) -> bool:
    """Draw whether someone reaches a skill once it is open to them, whatever they answered."""
    node = people.nodes[person, skills.traits[skill]]
    having = tables.log_priors[_row(skills, cells.groups[person], skill) + N_NODES + node]
    return _uniform(people.streams, person) < exp(having)


@routine
def _try_cascade(
    cells: Cells, skills: Skills, tables: Tables, people: People, person: int, skill: int
) -> None:
    """Try the loss of a skill with all that need it, or its gain with those that then follow.

    The proposal comes from the prior, so only the responses decide on it.
    """
    queue, cell_of, was_held = people.cascade, people.cell_of, people.held[people.cell_of[skill]]
    queue[0], n_done, n_listed, evidence = skill, 0, 1, 0.0
    while n_done < n_listed:
        own, n_done = queue[n_done], n_done + 1
        evidence += evidence_for(cells, tables.log_likelihoods, people, cell_of[own])
        _flip(cells, people, cell_of[own])
        for at in range(skills.first_needing[own], skills.first_needing[own + 1]):
            later = skills.needing[at]
            if cells.idle[cell_of[later]] or not _is_open(skills, people, later, own):
                continue
            follows = people.held[cell_of[later]] > 0
            if not was_held:
                follows = _passes(cells, skills, tables, people, person, later)
            if follows:
                queue[n_listed], n_listed = later, n_listed + 1
    if _uniform(people.streams, person) >= exp(-evidence if was_held else evidence):
        for at in range(n_done):
            _flip(cells, people, cell_of[queue[at]])


@inlined
def _draw_cascades(
    cells: Cells, skills: Skills, tables: Tables, people: People, person: int
) -> None:
    for skill in skills.on_paths:
        cell = people.cell_of[skill]
        is_needed = skills.first_needing[skill] < skills.first_needing[skill + 1]
        if (
            is_needed
            and _is_tried(cells, skills, people, cell)
            and _passes(cells, skills, tables, people, person, skill) != people.held[cell]
        ):
            _try_cascade(cells, skills, tables, people, person, skill)


@inlined
def _is_linked(skills: Skills, skill: int) -> bool:
    needs = skills.first_needed[skill] < skills.first_needed[skill + 1]
    return needs or skills.first_needing[skill] < skills.first_needing[skill + 1]


@inlined
def _draw_skills(cells: Cells, skills: Skills, tables: Tables, people: People, person: int) -> None:
    n_paths = len(skills.first_on_path) - 1
    if len(skills.needed) > len(skills.on_paths) - n_paths:  # some links lie between the paths
        _draw_cascades(cells, skills, tables, people, person)
    for path in range(n_paths):
        _draw_path(cells, skills, tables, people, person, path)
    has_links = len(skills.needed) > 0
    for cell in range(cells.first_cell[person], cells.first_cell[person + 1]):
        if has_links and not cells.idle[cell] and _is_linked(skills, cells.skills[cell]):
            continue
        probability = 1.0 / (1.0 + exp(-_log_odds(cells, skills, tables, people, person, cell)))
        if has_links and not _is_open(skills, people, cells.skills[cell], -1):
            probability = 0.0
        people.mastery_sums[cell] += probability
        draw_cell(cells, people, person, cell, probability)


@inlined
def _given_other_traits(loadings: Floats, nodes: Ints, trait: int) -> tuple[float, float]:
    """The mean and the variance of one trait."""
    precision, weighted = 1.0, 0.0
    for other in range(len(nodes)):
        if other != trait:
            weight = loadings[other] / (1.0 - loadings[other] ** 2)
            precision += weight * loadings[other]
            weighted += weight * GRID[nodes[other]]
    own = loadings[trait]
    return own * weighted / precision, 1.0 - own**2 + own**2 / precision


@inlined
def _draw_traits(cells: Cells, skills: Skills, tables: Tables, people: People, person: int) -> None:
    """Each trait from its exact distribution within a window that is placed at random."""
    nodes, windows, like = people.nodes[person], people.windows, lanes.narrow(0.0)
    for trait in range(len(nodes)):
        people.window_begins[trait] = nodes[trait] - int(WINDOW * _uniform(people.streams, person))
        for half in (0, NARROW):
            lanes.store(windows, trait * WINDOW + half, like)
    for cell in range(cells.first_cell[person], cells.first_cell[person + 1]):
        skill = cells.skills[cell]
        if _is_tried(cells, skills, people, cell):
            trait = skills.traits[skill]
            begin = _row(skills, cells.groups[person], skill) + N_NODES * people.held[cell]
            begin += people.window_begins[trait]
            for half in (0, NARROW):
                at, more = trait * WINDOW + half, lanes.load(tables.log_priors, begin + half, like)
                lanes.store(windows, at, lanes.add(lanes.load(windows, at, like), more))
    for trait in range(len(nodes)):
        window, begin = windows[trait * WINDOW :], people.window_begins[trait]
        mean, variance = _given_other_traits(tables.loadings, nodes, trait)
        first, end = max(WINDOW - begin, 0), min(N_NODES - WINDOW - begin, WINDOW)
        highest, total = -np.inf, 0.0
        for at in range(first, end):
            window[at] -= (GRID[begin + at] - mean) ** 2 * (0.5 / variance)
            highest = max(highest, window[at])
        for at in range(first, end):
            total += exp(window[at] - highest)
            window[at] = total
        threshold, node = total * _uniform(people.streams, person), begin + first
        for at in range(first, end - 1):
            node += window[at] < threshold
        nodes[trait] = node
        people.trait_sums[person, trait, 0] += GRID[node]
        people.trait_sums[person, trait, 1] += GRID[node] ** 2


@inlined
def _count(cells: Cells, skills: Skills, tables: Tables, people: People, person: int) -> None:
    weight, nodes = cells.weights[person], people.nodes[person]
    begin, end = cells.first_response[person], cells.first_response[person + 1]
    for response in range(np.uint64(begin), np.uint64(end)):
        tables.answers[people.places[response]] += weight
    for cell in range(cells.first_cell[person], cells.first_cell[person + 1]):
        skill = cells.skills[cell]
        if _is_tried(cells, skills, people, cell):
            at = _row(skills, cells.groups[person], skill) + N_NODES * people.held[cell]
            tables.tallies[np.uint64(at + nodes[skills.traits[skill]])] += weight
    for trait in range(len(nodes)):
        for other in range(len(nodes)):
            tables.products[trait, other] += weight * GRID[nodes[trait]] * GRID[nodes[other]]


@routine
def visit_people(
    cells: Cells, skills: Skills, tables: Tables, people: People, drawing: bool, counting: bool
) -> None:
    """Draw everyone's skills and traits, or count everyone into the tables, or both."""
    loops_are_short()
    for person in range(len(cells.groups)):
        if len(skills.needed):
            for cell in range(cells.first_cell[person], cells.first_cell[person + 1]):
                people.cell_of[cells.skills[cell]] = cell
        if drawing:
            _draw_skills(cells, skills, tables, people, person)
            _draw_traits(cells, skills, tables, people, person)
        if counting:
            _count(cells, skills, tables, people, person)
