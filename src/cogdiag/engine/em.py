"""EM steps in a row, without returning to Python."""

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import kernel
from cogdiag.engine.estep import expect
from cogdiag.engine.mstep import Items, add_prior, maximize
from cogdiag.engine.rows import Rows
from cogdiag.engine.squarem import RUNNING, Ascent, advance
from cogdiag.engine.tiles import Cells, Tile


@kernel
def take_steps(
    rows: Rows,
    cells: Cells,
    items: Items,
    pseudo_counts: Floats,
    ascent: Ascent,
    tile: Tile,
    counts: Floats,
    work: Floats,
    marks: Ints,
    n_steps: int,
) -> int:
    """Advance `ascent` by at most `n_steps`, and return its status."""
    first_visit = min(n_steps, 0)  # for a literal 0, Numba would compile the E-step again
    for _ in range(n_steps):
        for at in range(len(counts)):
            counts[at] = 0.0
        objective = expect(rows, cells, ascent.point, tile, counts, first_visit, 2 * len(counts))
        objective += add_prior(pseudo_counts, ascent.point, counts)
        maximize(items, rows.n_groups, counts, ascent.updated, work, marks)
        status = advance(ascent, objective)
        if status != RUNNING:
            return status
    return RUNNING
