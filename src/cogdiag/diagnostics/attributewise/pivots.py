"""Tests that take each draw of the respondents' attributes as the truth.

If the model holds, a draw is distributed as the truth is, so a statistic that is standard normal at
the truth is so at each draw (Johnson, 2007). Its mean over the draws keeps what the responses show,
and varies by one less the variance between the draws.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Floats, Ints
from cogdiag.likelihood.attributewise.posterior import SOME_DRAWS, Attributewise

LEVEL = 0.05
# A test needs this much variance, about 40 responses' worth, for its tails to be normal.
LEAST_VARIANCE = 6.0
# The variance between a few draws is rough, so only this share of it is credited.
_CREDIT = 0.5


@dataclass
class Pivot:
    """Sums over the draws of statistics that are standard normal at each."""

    total: Floats | float = 0.0
    squares: Floats | float = 0.0
    variance: Floats | float = 0.0

    def add(self, score: Floats, variance: Floats) -> None:
        """Count one draw's scores, which have a mean of zero and these variances."""
        z = score / np.sqrt(variance.clip(min=1e-12))
        self.total, self.squares = self.total + z, self.squares + z**2
        self.variance = self.variance + variance / len(SOME_DRAWS)

    def z(self, least_variance: float = LEAST_VARIANCE) -> Floats:
        """The standardised mean; NaN where the responses are too few."""
        mean = self.total / len(SOME_DRAWS)
        between = np.clip(self.squares / len(SOME_DRAWS) - mean**2, 0, 1)
        return np.where(
            self.variance >= least_variance, mean / np.sqrt(1 - _CREDIT * between), np.nan
        )


def each_draw(posterior: Attributewise, title: str) -> Iterator[tuple[int, Ints]]:
    """Some of the draws, each with the pattern of every response."""
    with progress.task(title, len(SOME_DRAWS)) as advance:
        for draw in SOME_DRAWS:
            yield draw, posterior.places_in(draw) >> 1
            advance(1)
