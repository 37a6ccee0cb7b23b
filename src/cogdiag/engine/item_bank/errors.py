"""How often the most probable class is wrong, over weighted response patterns.

A row of `joint` is a pattern: the probability of each class and that pattern together.
"""

from math import sqrt

from cogdiag.arrays import Floats
from cogdiag.engine.compiling import inlined, kernel

# One more answer all but never lifts a class from this far behind the runner-up into the lead.
_HOPELESS = 0.01


@inlined
def _runner_up(row: Floats) -> float:
    first = second = 0.0
    for value in row:
        second = max(second, min(first, value))
        first = max(first, value)
    return second


@kernel
def doubts(joint: Floats, chances: Floats, out: Floats) -> None:
    """Write patterns x the next item's categories: the geometric mean of mass and error."""
    for pattern in range(len(joint)):
        for category in range(len(chances)):
            highest = others = 0.0
            for each in range(joint.shape[1]):
                value = joint[pattern, each] * chances[category, each]
                others += min(highest, value)
                highest = max(highest, value)
            out[pattern, category] = sqrt(others * (others + highest))


@kernel
def add_hits(joint: Floats, chances: Floats, highest: Floats, hits: Floats) -> None:
    """Add the probability of each next outcome together with a right classification.

    `chances` is classes x outcomes, and `highest` is working memory.
    """
    for pattern in range(len(joint)):
        row = joint[pattern]
        least = _HOPELESS * _runner_up(row)
        highest[:] = 0
        for each in range(len(row)):
            weight = row[each]
            if weight > least:
                for outcome in range(len(hits)):
                    highest[outcome] = max(highest[outcome], weight * chances[each, outcome])
        for outcome in range(len(hits)):
            hits[outcome] += highest[outcome]
