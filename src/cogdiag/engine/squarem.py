"""SQUAREM (Varadhan and Roland 2008), told of one EM step at a time.

Two EM steps give a direction to leap in, and a third from the leap brings the parameters back
into the model. The result stands only if the objective has not fallen.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.engine.compiling import kernel, routine

RUNNING, CONVERGED, ITERATION_LIMIT, CUT_SHORT = range(4)
START, FIRST, SECOND, LEAP, LANDED = range(5)
# A leap covers at most this share of the way to a bound, from which EM would be slow to return.
TOWARDS_BOUND = 0.9
# A run that would need this many more cycles like its last one to catch up is given up.
_HOPELESS_CYCLES = 60
# The limit on a leap's length grows by this factor whenever it binds, as in the authors' scheme,
# and shrinks by its square after a leap that failed.
_GROWTH = 4.0

_PROGRESS = np.dtype(
    [
        ("tolerance", "f8"),
        ("most_steps", "i8"),
        ("least_gain", "f8"),
        ("to_beat", "f8"),
        ("longest_leap", "f8"),
        ("objective", "f8"),
        ("cycle_objective", "f8"),
        ("change", "f8"),
        ("steps", "i8"),
        ("phase", "i8"),
    ]
)


class EMState(NamedTuple):
    """The state of one run of EM."""

    point: Floats  # where the next E-step is taken
    updated: Floats  # the M-step's feasible start, and its result
    best: Floats  # the last accepted point, whose objective is in `progress`
    spare: Floats
    lower: Floats
    upper: Floats
    progress: np.ndarray  # one record


class Stopping(NamedTuple):
    """When a run ends.

    It converges when an EM step moves no parameter by `tolerance`. It is cut short when a whole
    cycle gains less than `least_gain`, or so little that it will not reach `to_beat`.
    """

    tolerance: float
    most_steps: int
    least_gain: float = -np.inf
    to_beat: float = -np.inf


def begin(
    start: Floats, feasible: Floats, bounds: tuple[Floats, Floats], stop: Stopping
) -> EMState:
    """Set up a run from `start`, which need not obey the model as `feasible` does."""
    progress = np.array([(*stop, _GROWTH, -np.inf, -np.inf, np.inf, 0, START)], _PROGRESS)
    best, spare = np.empty_like(start), np.empty_like(start)
    return EMState(start.copy(), feasible.copy(), best, spare, *bounds, progress)


@routine
def _copy(source: Floats, target: Floats) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@kernel
def aim(state: EMState, target: Floats) -> None:
    """Leap from the last EM step's result towards `target`, stopping short of the bounds."""
    for at, here in enumerate(state.updated):
        lowest = here - TOWARDS_BOUND * (here - state.lower[at])
        highest = here + TOWARDS_BOUND * (state.upper[at] - here)
        state.point[at] = min(max(target[at], lowest), highest)


@routine
def _leap(state: EMState, longest: float) -> float:
    """Extrapolate from `spare` through `best` and `updated`; return the step length."""
    first, second, third = state.spare, state.best, state.updated
    speed = acceleration = 0.0
    for at in range(len(first)):
        speed += (second[at] - first[at]) ** 2
        acceleration += (third[at] - 2.0 * second[at] + first[at]) ** 2
    length = min(max(sqrt(speed / (acceleration + 1e-300)), 1.0), longest)
    for at in range(len(first)):
        r, v = second[at] - first[at], third[at] - 2.0 * second[at] + first[at]
        state.point[at] = first[at] + length * (2.0 * r + length * v)
        state.spare[at] = third[at]
    aim(state, state.point)
    return length


@kernel
def advance(state: EMState, objective: float) -> int:
    """Take in the EM step from `point` to `updated`, choose the next point, and give the status."""
    now = state.progress[0]
    now["steps"] += 1
    if now["phase"] == START or now["phase"] == LEAP:
        now["phase"] = FIRST if now["phase"] == START else LANDED
    elif now["phase"] == LANDED and not objective >= now["objective"]:
        _copy(state.spare, state.updated)
        now["phase"], now["longest_leap"] = FIRST, max(now["longest_leap"] / _GROWTH**2, 2.0)
    else:
        _copy(state.point, state.best)
        now["objective"], now["change"] = objective, 0.0
        for at in range(len(state.point)):
            now["change"] = max(now["change"], abs(state.updated[at] - state.point[at]))
        if now["change"] < now["tolerance"]:
            return CONVERGED
        if now["steps"] >= now["most_steps"]:
            return ITERATION_LIMIT
        if now["phase"] == SECOND:
            if _leap(state, now["longest_leap"]) == now["longest_leap"]:
                now["longest_leap"] *= _GROWTH
            now["phase"] = LEAP
            return RUNNING
        worthwhile = max(now["least_gain"], (now["to_beat"] - objective) / _HOPELESS_CYCLES)
        if now["phase"] == LANDED and objective - now["cycle_objective"] < worthwhile:
            return CUT_SHORT
        _copy(state.point, state.spare)
        now["phase"], now["cycle_objective"] = SECOND, objective
    _copy(state.updated, state.point)
    return RUNNING
