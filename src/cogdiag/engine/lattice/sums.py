"""The fast zeta transform. A set of attributes is a position, with a bit for each attribute."""

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import kernel


@kernel
def sum_over_supersets(values: Floats, sets: Ints, out: Floats) -> None:
    """Write, for every set, the sum of the `values` of those `sets` that contain it."""
    for at in range(len(out)):
        out[at] = 0.0
    for at, each in enumerate(sets):
        out[each] += values[at]
    bit = 1
    while bit < len(out):
        for first in range(0, len(out), 2 * bit):
            without, within = out[first : first + bit], out[first + bit :]
            for at in range(len(without)):
                without[at] += within[at]
        bit *= 2
