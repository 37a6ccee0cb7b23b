"""A scout's steps of EM, with momentum (Nesterov's, halved whenever the objective falls).

SQUAREM is quicker near a maximum, but a scout spends its time far from one, on an objective that
changes as classes sleep and wake. Its first steps are *smoothed* by imagined answers and
respondents, which fade: they keep it off the bounds, where EM crawls, until it has found its way.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, kernel, routine
from cogdiag.engine.mstep import LEAST_PROPORTION, Items, m_step
from cogdiag.engine.rows import Rows
from cogdiag.engine.scouting.sleep import Awake, expect_awake, list_awake, sleep_and_wake
from cogdiag.engine.squarem import TOWARDS_BOUND
from cogdiag.engine.tiles import LatentGroups

RUNNING, SETTLED, GIVEN_UP, REJOINED, UNDERFLOWED = range(5)
_ROLL_CALL_EVERY = 7
_PLAIN_STEPS = 2  # the first steps are too long to carry on
_OVERSHOOT = 0.5  # of each EM step, beside the momentum
_LEAST_SMOOTHING = 0.01
# A run's pace is its gain over so many steps. It is given up if it would need this many such gains.
_PACE_STEPS, _HOPELESS_PACES = 3, 15
_CONTENDING = 0.3  # a run that stalls this near to the best gets a last roll call

PROGRESS = np.dtype(
    [
        ("smoothing", "f8"),  # imagined answers of each kind, and respondents in each class
        ("fading", "f8"),
        ("newton_steps", "i8"),
        ("reach", "f8"),  # the squared distance from `best_roots` at which it has rejoined that run
        ("least_gain", "f8"),
        ("to_beat", "f8"),
        ("most_steps", "i8"),
        ("steps", "i8"),
        ("streak", "i8"),  # of steps that have built up the momentum
        ("classes_visited", "i8"),
        ("objective", "f8"),
        ("to_exceed", "f8"),  # for the streak to go on
        ("momentum", "f8"),
        ("overshoot", "f8"),
        ("is_last", "?"),
        ("recent", "f8", _PACE_STEPS),
    ]
)
# What follows the plan, from "steps" on, before the first step.
UNBEGUN = 0, 0, 0, -np.inf, -np.inf, 0.0, 0.0, False, -np.inf


class ScoutState(NamedTuple):
    """The state of one run."""

    point: Floats  # where the next E-step is taken
    updated: Floats  # the M-step's feasible start, and its result
    before: Floats  # its last result
    counts: Floats
    best_roots: Floats  # of the best run's counts
    least_sizes: Floats  # per group and class: the size below which it may sleep
    lower: Floats
    upper: Floats
    progress: np.ndarray  # one record


@kernel
def scout(
    rows: Rows,
    latent_groups: LatentGroups,
    items: Items,
    pseudo_counts: Floats,
    state: ScoutState,
    awake: Awake,
    work: Floats,
    int_work: Ints,
    most_classes: int,
) -> int:
    """Advance `state` until it has visited `most_classes` more, and return its status."""
    now, point, counts, n_items = state.progress[0], state.point, state.counts, len(items.lower)
    enough = now["classes_visited"] + most_classes
    while now["classes_visited"] < enough:
        now["steps"] += 1
        is_due = now["is_last"] or now["steps"] % _ROLL_CALL_EVERY == 0
        roll_call = is_due and state.least_sizes[0] > 0.0  # or no class could wake
        n_awake = list_awake(point[n_items:], roll_call, awake.classes)
        now["classes_visited"] += n_awake
        objective = expect_awake(rows, latent_groups, point, awake, n_awake, counts)
        if not np.isfinite(objective):
            return UNDERFLOWED
        n_woken = _adjust_counts(state, n_items, len(awake.classes), roll_call)
        for at, value in enumerate(state.updated):
            state.before[at] = value
        # Once it is under way, each M-step need only improve on the last.
        n_newton = now["newton_steps"] if now["steps"] <= _PLAIN_STEPS else 1
        hasty = Items(*items[:-1], n_newton)
        now["objective"] = objective + m_step(
            hasty, pseudo_counts, rows.n_groups, counts, point, state.updated, work, int_work
        )
        if now["objective"] < now["to_beat"] and _is_near(counts, state.best_roots, now["reach"]):
            return REJOINED
        if (now["is_last"] and not n_woken) or now["steps"] >= now["most_steps"]:
            return SETTLED
        now["is_last"] = _has_stalled(state)
        if now["is_last"] and now["objective"] < now["to_beat"] - _CONTENDING:
            return GIVEN_UP
        _move_on(state, n_items, len(awake.classes))
    return RUNNING


@inlined
def _is_near(counts: Floats, roots: Floats, limit: float) -> bool:
    for at, root in enumerate(roots):
        limit -= (sqrt(counts[at]) - root) ** 2
        if not limit > 0.0:
            return False
    return True


@routine
def _adjust_counts(state: ScoutState, n_items: int, n_classes: int, roll_call: bool) -> int:
    """Smooth them, and let classes sleep and wake; return the number woken."""
    now, counts, n_woken = state.progress[0], state.counts, 0
    proportions, sizes = state.point[n_items:], counts[2 * n_items :]
    if now["smoothing"]:
        for at in range(2 * n_items):
            counts[at] += now["smoothing"]
        for at, proportion in enumerate(proportions):
            sizes[at] += now["smoothing"] * (proportion > LEAST_PROPORTION)
    may_sleep = now["steps"] > _PLAIN_STEPS and not now["is_last"]
    for first in range(0, len(sizes), n_classes):
        own = slice(first, first + n_classes)
        n_woken += sleep_and_wake(
            proportions[own], sizes[own], state.least_sizes[own], may_sleep, roll_call
        )
    return n_woken


@inlined
def _has_stalled(state: ScoutState) -> bool:
    now = state.progress[0]
    objective, slot = now["objective"], now["steps"] % _PACE_STEPS
    pace, now["recent"][slot] = abs(objective - now["recent"][slot]), objective
    # Smoothing costs up to about as much log-likelihood as it adds to the counts.
    behind = now["to_beat"] - objective - now["smoothing"] * len(state.counts)
    worthwhile = max(behind / _HOPELESS_PACES, 0.0 if now["smoothing"] else now["least_gain"])
    return objective >= now["to_exceed"] and now["steps"] > 2 * _PACE_STEPS and pace < worthwhile


@routine
def _move_on(state: ScoutState, n_items: int, n_classes: int) -> None:
    """Choose the next point, beyond the M-step's result."""
    now, point, updated, before = state.progress[0], state.point, state.updated, state.before
    has_fallen = now["objective"] < now["to_exceed"] and not now["smoothing"]
    momentum = overshoot = 0.0
    if has_fallen or now["is_last"]:
        now["streak"], now["to_exceed"] = now["streak"] // 2, -np.inf
    elif now["steps"] > _PLAIN_STEPS:
        momentum, overshoot = now["streak"] / (now["streak"] + 3.0), _OVERSHOOT
        now["streak"], now["to_exceed"] = now["streak"] + 1, now["objective"]
    now["momentum"], now["overshoot"] = momentum, overshoot
    now["smoothing"] *= now["fading"] * (now["smoothing"] > _LEAST_SMOOTHING)
    carry_on(state.progress, point[:n_items], updated, before, state.lower, state.upper)
    for first in range(n_items, len(point), n_classes):
        total = 0.0
        for at in range(first, first + n_classes):
            point[at] = _carried(updated[at], before[at], point[at], momentum, overshoot)
            total += point[at]
        for at in range(first, first + n_classes):
            if point[at] > LEAST_PROPORTION:
                point[at] /= total


@kernel
def carry_on(
    progress: np.ndarray,
    point: Floats,
    updated: Floats,
    before: Floats,
    lower: Floats,
    upper: Floats,
) -> None:
    """Move `point` past its result by this step's momentum, stopping short of the bounds."""
    momentum, overshoot = progress[0]["momentum"], progress[0]["overshoot"]
    for at, here in enumerate(updated[: len(point)]):
        target = here + momentum * (here - before[at]) + overshoot * (here - point[at])
        lowest = here - TOWARDS_BOUND * (here - lower[at])
        point[at] = min(max(target, lowest), here + TOWARDS_BOUND * (upper[at] - here))


@inlined
def _carried(here: float, before: float, point: float, momentum: float, overshoot: float) -> float:
    """A proportion grows by factors, so it moves on its logarithm, to a rational approximation."""
    if min(here, before, point) <= LEAST_PROPORTION:
        return here
    half = momentum * (here - before) / (here + before) + overshoot * (here - point) / (
        here + point
    )
    half = min(max(half, -0.8), 0.8)
    return here * (1.0 + half) / (1.0 - half)
