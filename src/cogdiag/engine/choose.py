"""A class from each posterior: the most probable one, or one drawn."""

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine.compiling import kernel, summing

_EQUAL = 1 - 1e-9  # probabilities in this ratio differ by rounding alone


@kernel
def most_probable(posterior: Floats, best: Ints, tied: Flags) -> None:
    """Write each row's first class of highest probability, and whether another equals it."""
    n_rows, n_classes = posterior.shape
    for row in range(n_rows):
        highest = 0.0
        for each in range(n_classes):
            highest = max(highest, posterior[row, each])
        first, equals = n_classes, 0
        for each in range(n_classes):
            equal = posterior[row, each] >= highest * _EQUAL
            first, equals = min(first, each if equal else n_classes), equals + equal
        best[row], tied[row] = first, equals > 1


@kernel
def draw_classes(posterior: Floats, uniforms: Floats, drawn: Ints) -> None:
    """Write the first class at which each row's running sum reaches that share of its total."""
    n_rows, n_classes = posterior.shape
    for row in range(n_rows):
        left, each = uniforms[row] * _total(posterior[row]), 0
        while each < n_classes - 1 and left > posterior[row, each]:
            left, each = left - posterior[row, each], each + 1
        drawn[row] = each


@summing
def _total(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value
    return total
