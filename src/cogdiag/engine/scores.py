"""The derivatives of rows' log-likelihoods by the cells' probabilities."""

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import kernel
from cogdiag.engine.tiles import Cells


@kernel
def cell_scores(
    posterior: Floats, responses: Ints, cells: Cells, chances: Floats, scores: Floats
) -> None:
    """Write cells x rows, from classes x rows and steps x rows: the long loops run along rows."""
    n_classes, n_rows = posterior.shape
    for step in range(len(responses)):
        first, end = cells.first[step], cells.first[step + 1]
        for cell in range(first, end):
            for row in range(n_rows):
                scores[cell, row] = 0.0
        for each in range(n_classes):
            cell = first + cells.of_class[step, each]
            for row in range(n_rows):
                scores[cell, row] += posterior[each, row]
        for cell in range(first, end):
            right, wrong = 1.0 / chances[cell], 1.0 / (chances[cell] - 1.0)
            for row in range(n_rows):
                response = responses[step, row]
                scores[cell, row] *= right if response > 0 else wrong if response == 0 else 0.0
