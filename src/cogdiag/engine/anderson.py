"""Better leaps for SQUAREM, where EM steps are dear and parameters few.

SQUAREM extrapolates along one direction. Each weakly measured attribute adds a slow direction of
its own, so with many attributes it needs hundreds of steps. Anderson mixing extrapolates along all
that the recent steps have shown.
"""

from collections import deque

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.engine import squarem

_STEPS_REMEMBERED = 12  # four cycles; older steps lie too far off for a linear model of EM


class Anderson:
    """Remembers the recent EM steps of one run, and aims its leaps by them."""

    def __init__(self) -> None:
        self._steps: deque[tuple[Floats, Floats]] = deque(maxlen=_STEPS_REMEMBERED)
        self._aiming = True

    def advance(self, state: squarem.EMState, objective: float) -> int:
        """As `squarem.advance`. After a leap of ours that failed, the next is SQUAREM's own."""
        self._steps.append((state.updated.copy(), state.updated - state.point))
        now = state.progress[0]
        if now["phase"] == squarem.LANDED:
            self._aiming = objective >= now["objective"] or not self._aiming
        status = squarem.advance(state, objective)
        if status == squarem.RUNNING and now["phase"] == squarem.LEAP and self._aiming:
            results, moves = np.array(self._steps).transpose(1, 2, 0)
            mix = np.linalg.lstsq(np.diff(moves), moves[:, -1], rcond=1e-8)[0]
            squarem.aim(state, results[:, -1] - np.diff(results) @ mix)
        return status
