"""Whether a regression can tell its terms apart."""

from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints

_COLLINEAR = 1e-7  # of a term's spread, what others leave unexplained; R's lm has the same
_ROUNDING = 1e-13  # of its size: all that centring leaves of a constant


class Explained(NamedTuple):
    """A term, and the earlier ones that explain it; none, if the intercepts do."""

    term: int
    by: list[int]


def first_explained(matrix: Floats, intercepts: Ints | None = None) -> Explained | None:
    """The first column that says nothing new; `intercepts` codes the rows that share one."""
    centred = matrix - matrix.mean(axis=0)
    spread = np.linalg.norm(centred, axis=0)
    least = _COLLINEAR * spread + _ROUNDING * np.linalg.norm(matrix, axis=0)
    for code in () if intercepts is None else np.unique(intercepts):
        centred[intercepts == code] -= centred[intercepts == code].mean(axis=0)
    triangle = np.zeros((matrix.shape[1],) * 2)
    triangle[: len(matrix)] = np.linalg.qr(centred, mode="r")
    if not (explained := np.abs(triangle.diagonal()) <= least).any():
        return None
    term = int(explained.argmax())
    slopes = np.linalg.solve(triangle[:term, :term], triangle[:term, term])
    matter = np.abs(slopes) * spread[:term] > 10 * least[term]
    return Explained(term, np.flatnonzero(matter).tolist())
