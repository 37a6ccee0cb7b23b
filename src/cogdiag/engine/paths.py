"""Each person's path through the classes over the occasions, by the forward-backward algorithm.

A transition is a matrix between the classes, or has two rates for each level of each attribute.
Rates act on one level at a time, on the corners of a cube with a side for each level, so that they
never form a matrix. Each move turns the cube, so that the next level's is again the lowest bit.
"""

from math import log
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, kernel, routine, summing
from cogdiag.engine.lanes import NARROW, add, load, multiply, narrow, store

# No class is ever ruled out, so that a person's responses are possible under any transition.
_LEAST_LIKELIHOOD = 1e-100


class Initial(NamedTuple):
    """The proportions at the first occasion: a group's, times two factors of the stratum's."""

    proportions: Floats  # groups x classes
    groups: Ints  # per stratum
    early: Floats  # strata x patterns of the first half of the levels
    late: Floats  # the same for the others
    places: Ints  # 2 x classes: their patterns


class Markov(NamedTuple):
    """A Markov chain for each stratum of persons. It has either matrices or rates."""

    initial: Initial
    matrices: Floats  # strata x intervals x classes before x classes after
    transposed: Floats  # the same, with the classes after first
    rates: Floats  # strata x intervals x levels x 2: of having it after, if not before and if so
    corners: Ints  # per class: a bit for each level that it has
    prerequisites: Ints  # per level: the bits that it needs, all of which are lower than its own


class Work(NamedTuple):
    """One thread's working memory."""

    filtered: Floats  # occasions x classes: given the responses up to each occasion
    scales: Floats  # per occasion: the probability of its responses, given the earlier ones
    ahead: Floats  # per class: the scaled likelihood of this occasion and the later ones
    behind: Floats  # per class of the occasion before: the same
    stages: Floats  # (levels + 2) x corners: before each level moves, after the last, and a spare


def allocate_work(chain: Markov, n_occasions: int) -> Work:
    """Allocate working memory."""
    n_classes, n_levels = chain.initial.proportions.shape[1], len(chain.prerequisites)
    filtered, (ahead, behind) = np.empty((n_occasions, n_classes)), np.empty((2, n_classes))
    stages = np.empty((n_levels + 2, 2**n_levels))
    return Work(filtered, np.empty(n_occasions), ahead, behind, stages)


@inlined
def _times(vector: Floats, matrix: Floats, out: Floats) -> None:
    size = len(out)
    for lane in range(0, size - size % NARROW, NARROW):
        sums = narrow(0.0)
        for row in range(size):
            sums = add(sums, multiply(load(matrix, row * size + lane, sums), narrow(vector[row])))
        store(out, lane, sums)
    for column in range(size - size % NARROW, size):
        out[column] = 0.0
        for row in range(size):
            out[column] += vector[row] * matrix[row, column]


@inlined
def _add_outer(first: Floats, second: Floats, weight: float, out: Floats) -> None:
    size = len(first)
    for row in range(size):
        share, begin = narrow(weight * first[row]), row * size
        for lane in range(0, size - size % NARROW, NARROW):
            term = multiply(load(second, lane, share), share)
            store(out, begin + lane, add(load(out, begin + lane, term), term))
        for column in range(size - size % NARROW, size):
            out[begin + column] += weight * first[row] * second[column]


@inlined
def _onto_corners(chain: Markov, by_class: Floats, out: Floats) -> None:
    for corner in range(len(out)):
        out[corner] = 0.0
    for each in range(len(by_class)):
        out[chain.corners[each]] = by_class[each]


@inlined
def _needed(chain: Markov, level: int) -> np.intp:
    """The bits of a level's prerequisites in the number of a pair of corners, as the cube lies."""
    bits = np.intp(chain.prerequisites[level])  # signed and unsigned would be compared as floats
    return bits << (len(chain.prerequisites) - 1 - level)


@routine
def _move_levels(chain: Markov, rates: Floats, before: Floats, stages: Floats) -> None:
    """Fill the stages from the distribution of the classes before."""
    _onto_corners(chain, before, stages[0])
    half = stages.shape[1] // 2
    for level in range(len(rates)):
        needed, gaining, keeping = _needed(chain, level), rates[level, 0], rates[level, 1]
        old, without, within = stages[level], stages[level + 1, :half], stages[level + 1, half:]
        for pair in range(half):
            gain, keep = (gaining, keeping) if pair & needed == needed else (0.0, 0.0)
            lacked, had = old[2 * pair], old[2 * pair + 1]
            without[pair] = lacked * (1.0 - gain) + had * (1.0 - keep)
            within[pair] = lacked * gain + had * keep


@summing
def _move_levels_back(chain: Markov, rates: Floats, work: Work, weight: float, out: Floats) -> None:
    """Fill `work.behind` from `work.ahead`. With a weight, tally against the stages."""
    later, earlier, half = work.stages[-1], work.stages[-2], work.stages.shape[1] // 2
    _onto_corners(chain, work.ahead, later)
    for level in range(len(rates) - 1, -1, -1):
        needed, gaining, keeping = _needed(chain, level), rates[level, 0], rates[level, 1]
        old, upper = work.stages[level], later[half:]
        stays_low, gains, loses, keeps = 0.0, 0.0, 0.0, 0.0
        for pair in range(half):
            allowed = 1.0 if pair & needed == needed else 0.0
            gain, keep = gaining * allowed, keeping * allowed
            lacked, had = old[2 * pair] * allowed, old[2 * pair + 1] * allowed
            without, within = later[pair], upper[pair]
            earlier[2 * pair] = without * (1.0 - gain) + within * gain
            earlier[2 * pair + 1] = without * (1.0 - keep) + within * keep
            stays_low += lacked * without
            gains += lacked * within
            loses += had * without
            keeps += had * within
        later, earlier = earlier, later
        if weight:
            out[4 * level] += weight * stays_low
            out[4 * level + 1] += weight * gains
            out[4 * level + 2] += weight * loses
            out[4 * level + 3] += weight * keeps
    for each in range(len(work.behind)):
        work.behind[each] = later[chain.corners[each]]


@summing
def _weigh(shares: Floats, likelihoods: Floats) -> float:
    """Bayes's rule, in place; return the probability of the responses."""
    scale = 0.0
    for each in range(len(shares)):
        shares[each] *= likelihoods[each] + _LEAST_LIKELIHOOD
        scale += shares[each]
    inverse = 1.0 / scale
    for each in range(len(shares)):
        shares[each] *= inverse
    return scale


@routine
def _filter(chain: Markov, stratum: int, likelihoods: Floats, work: Work) -> None:
    """The forward pass, for one person's occasions x classes."""
    for occasion in range(len(likelihoods)):
        now = work.filtered[occasion]
        if occasion == 0:
            proportions, groups, early, late, places = chain.initial
            for each in range(len(now)):
                tilt = early[stratum, places[0, each]] * late[stratum, places[1, each]]
                now[each] = proportions[groups[stratum], each] * tilt
        elif len(chain.matrices):
            _times(work.filtered[occasion - 1], chain.matrices[stratum, occasion - 1], now)
        else:
            rates = chain.rates[stratum, occasion - 1]
            _move_levels(chain, rates, work.filtered[occasion - 1], work.stages)
            for each in range(len(now)):
                now[each] = work.stages[len(rates), chain.corners[each]]
        work.scales[occasion] = _weigh(now, likelihoods[occasion])


@routine
def _step_back(
    chain: Markov, stratum: int, interval: int, work: Work, weight: float, out: Floats
) -> None:
    """Fill `work.behind` from `work.ahead`. With a weight, add to the interval's tally."""
    before = work.filtered[interval]
    if len(chain.matrices):
        _times(work.ahead, chain.transposed[stratum, interval], work.behind)
        if weight:
            _add_outer(before, work.ahead, weight, out)
        return
    rates = chain.rates[stratum, interval]
    if weight and interval < chain.rates.shape[1] - 1:  # the forward pass has left the last one's
        _move_levels(chain, rates, before, work.stages)
    _move_levels_back(chain, rates, work, weight, out)


@kernel
def smooth(
    chain: Markov,
    strata: Ints,
    weights: Floats,
    likelihoods: Floats,
    tally_rows: Ints,
    tallies: Floats,
    logliks: Floats,
    work: Work,
) -> None:
    """Turn persons x occasions x classes of `likelihoods` into posteriors, and fill `logliks`.

    Each person adds to a row of `tallies` (rows x intervals x moves) the derivative of their
    weighted log-likelihood by the probability of each move. Times that probability, it is the
    move's expected count. A move is a pair of classes, or a level with its state before and after.
    """
    n_persons, n_occasions, n_classes = likelihoods.shape
    for person in range(n_persons):
        own = likelihoods[person]
        _filter(chain, strata[person], own, work)
        logliks[person] = 0.0
        for each in range(n_classes):
            work.behind[each] = 1.0
        for occasion in range(n_occasions - 1, -1, -1):
            logliks[person] += log(work.scales[occasion])
            inverse = 1.0 / work.scales[occasion]
            for each in range(n_classes):
                later = work.behind[each]
                work.ahead[each] = (own[occasion, each] + _LEAST_LIKELIHOOD) * later * inverse
                own[occasion, each] = work.filtered[occasion, each] * later
            if occasion:
                out = tallies[tally_rows[person], occasion - 1]
                _step_back(chain, strata[person], occasion - 1, work, weights[person], out)


@kernel
def draw_paths(
    chain: Markov, strata: Ints, likelihoods: Floats, uniforms: Floats, paths: Ints, work: Work
) -> None:
    """Draw persons x occasions of classes from their posterior, the last occasion first."""
    n_persons, n_occasions, n_classes = likelihoods.shape
    for person in range(n_persons):
        _filter(chain, strata[person], likelihoods[person], work)
        for each in range(n_classes):
            work.behind[each] = 1.0
        for occasion in range(n_occasions - 1, -1, -1):
            mass = 0.0
            for each in range(n_classes):
                mass += work.filtered[occasion, each] * work.behind[each]
                work.ahead[each] = mass
            target, drawn = uniforms[person, occasion] * mass, 0
            for each in range(n_classes - 1):
                drawn += work.ahead[each] <= target
            paths[person, occasion] = drawn
            if occasion:
                for each in range(n_classes):
                    work.ahead[each] = each == drawn
                _step_back(chain, strata[person], occasion - 1, work, 0.0, work.scales)
