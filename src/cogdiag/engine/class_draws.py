"""Draw each respondent's class, given the items and everyone else's class.

The class proportions are integrated out. A respondent then joins a class with a weight of
``base + per_member * size``: what the structure gives it, and a share for each other member.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, routine
from cogdiag.engine.estep import fill_joint
from cogdiag.engine.lanes import NARROW, add, load, multiply, narrow, store, total
from cogdiag.engine.rows import Rows
from cogdiag.engine.tiles import LatentGroups, Tile, fill_tile, fold_tile


class Respondents(NamedTuple):
    """The rows that count, one for each respondent."""

    binary: Ints  # respondents x steps
    groups: Ints
    weights: Floats


class Membership(NamedTuple):
    """Who is in which class, and the counts that follow from that."""

    classes: Ints  # per respondent
    sizes: Floats  # groups x classes, padded to whole vectors
    counts: Floats  # as the E-step's; only the answers are used
    running: Floats  # working memory: a number for each vector of classes


class Neighbours(NamedTuple):
    """What it takes to change one attribute of a class."""

    profiles: Ints  # classes x attributes
    levels: Ints  # per attribute
    multipliers: Ints  # per attribute: a class's key is the sum of these times its levels
    keys: Ints  # per class
    by_key: Ints  # the classes, in the order of their keys
    sorted_keys: Ints  # none, if the keys are 0, 1, 2 and so on
    first_step: Ints  # per attribute, and one past the end: its place in `steps`
    steps: Ints  # those that need each attribute


class Equivalents(NamedTuple):
    """The classes that no item tells apart."""

    members: Ints  # the classes, set by set
    begins: Ints  # per class: where its set begins in `members`
    ends: Ints


@routine
def count_all(people: Respondents, latent_groups: LatentGroups, membership: Membership) -> None:
    """Fill the empty sizes and counts from the respondents' classes."""
    for row, joined in enumerate(membership.classes):
        membership.sizes[people.groups[row], joined] += people.weights[row]
        for step, answer in enumerate(people.binary[row]):
            if answer >= 0:
                at = latent_groups.first[step] + latent_groups.of_class[step, joined]
                membership.counts[2 * at + answer] += people.weights[row]


@inlined
def _leave(people: Respondents, membership: Membership, row: int) -> None:
    group, old = np.uint32(people.groups[row]), np.uint32(membership.classes[row])
    membership.sizes[group, old] = max(membership.sizes[group, old] - people.weights[row], 0.0)


@inlined
def _join(people: Respondents, membership: Membership, row: int, new: int) -> None:
    membership.classes[row] = new
    membership.sizes[np.uint32(people.groups[row]), np.uint32(new)] += people.weights[row]


@inlined
def _move_answers(
    people: Respondents, latent_groups: LatentGroups, counts: Floats, row: int, old: int, new: int
) -> None:
    for step, answer in enumerate(people.binary[row]):
        if answer >= 0:
            first = 2 * latent_groups.first[step] + answer
            counts[first + 2 * latent_groups.of_class[step, old]] -= people.weights[row]
            counts[first + 2 * latent_groups.of_class[step, new]] += people.weights[row]


@routine
def draw_among_all(
    rng: Generator,
    people: Respondents,
    rows: Rows,
    latent_groups: LatentGroups,
    point: Floats,
    tile: Tile,
    base: Floats,
    per_member: float,
    membership: Membership,
) -> None:
    """Draw from the E-step's likelihoods, and count as it does, in one tile.

    The class proportions in `point` are ones.
    """
    fill_tile(rows, latent_groups, point, tile, 0)
    joint, running, scale = tile.joint, membership.running, narrow(per_member)
    n_classes, n_vectors = latent_groups.of_class.shape[1], tile.width // NARROW
    for at in range(len(tile.sums)):
        tile.sums[at] = 0.0
    for row in range(len(people.weights)):
        uniform = rng.random()
        fill_joint(rows, row, tile)
        _leave(people, membership, row)
        first, mass = people.groups[row] * base.shape[1], 0.0
        for vector in range(n_vectors):
            lane = vector * NARROW
            sizes = multiply(load(membership.sizes, first + lane, scale), scale)
            weights = add(load(base, first + lane, scale), sizes)
            masses = multiply(load(joint, lane, scale), weights)
            store(joint, lane, masses)
            running[vector] = mass
            mass += total(masses)
        # Counting, where a search would stop early, spares the processor its wrong guesses.
        target, vector = uniform * mass, 0
        for each in range(1, n_vectors):
            vector += running[each] < target
        new = lane = vector * NARROW
        target -= running[np.uint32(vector)]
        for offset in range(NARROW - 1):
            target -= joint[np.uint32(lane + offset)]
            new += target > 0.0
        new = min(new, n_classes - 1)
        _join(people, membership, row, new)
        for at in range(rows.first_leaf[row], rows.first_leaf[row + 1]):
            leaf = rows.leaves[np.uint32(at)]
            tile.sums[np.uint64(leaf * tile.width + new)] += people.weights[row]
    for at in range(len(membership.counts)):
        membership.counts[at] = 0.0
    fold_tile(rows, latent_groups, tile, 0, membership.counts)


@inlined
def _class_with_key(near: Neighbours, key: int) -> int:
    """The class, or -1 where the hierarchy rules the profile out."""
    at, span = 0, len(near.sorted_keys)
    if not span:
        return near.by_key[key]
    while span > 1:
        half = span // 2
        at += half if near.sorted_keys[at + half] <= key else 0
        span -= half
    return near.by_key[at] if near.sorted_keys[at] == key else -1


@routine
def draw_by_attribute(
    rng: Generator,
    people: Respondents,
    near: Neighbours,
    latent_groups: LatentGroups,
    point: Floats,
    base: Floats,
    per_member: float,
    membership: Membership,
) -> None:
    """Try another level of each attribute in turn, at a cost that does not grow with classes."""
    for row in range(len(people.weights)):
        _leave(people, membership, row)
        now, group = membership.classes[row], people.groups[row]
        for k in range(len(near.levels)):
            level = near.profiles[now, k]
            other = 1 - level
            if near.levels[k] > 2:
                other = (level + 1 + int(rng.random() * (near.levels[k] - 1))) % near.levels[k]
            new = _class_with_key(near, near.keys[now] + (other - level) * near.multipliers[k])
            if new < 0:
                continue
            odds = base[group, new] + per_member * membership.sizes[group, new]
            odds /= base[group, now] + per_member * membership.sizes[group, now]
            for step in near.steps[near.first_step[k] : near.first_step[k + 1]]:
                answer, first = people.binary[row, step], latent_groups.first[step]
                if answer >= 0:
                    after = point[first + latent_groups.of_class[step, new]] + answer - 1
                    odds *= after / (point[first + latent_groups.of_class[step, now]] + answer - 1)
            # Barker's rule: Metropolis's would flip an attribute that nothing bears on every time.
            if rng.random() * (1.0 + 1.0 / odds) < 1.0:
                now = new
        if now != membership.classes[row]:
            _move_answers(
                people, latent_groups, membership.counts, row, membership.classes[row], now
            )
        _join(people, membership, row, now)


@routine
def redraw_equivalents(
    rng: Generator,
    people: Respondents,
    equal: Equivalents,
    base: Floats,
    per_member: float,
    membership: Membership,
) -> None:
    """Split each set of equivalent classes afresh. Row by row, the split would only creep."""
    for row in range(len(people.weights)):
        _leave(people, membership, row)
    for row in range(len(people.weights)):
        now, group = membership.classes[row], people.groups[row]
        members, mass = equal.members[equal.begins[now] : equal.ends[now]], 0.0
        for each in members:
            mass += base[group, each] + per_member * membership.sizes[group, each]
        mass *= rng.random()
        for each in members:
            now = each
            mass -= base[group, each] + per_member * membership.sizes[group, each]
            if mass <= 0.0:
                break
        _join(people, membership, row, now)
