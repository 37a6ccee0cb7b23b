"""EM steps in a row, without returning to Python."""

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import kernel
from cogdiag.engine.estep import expect
from cogdiag.engine.mstep import Items, m_step
from cogdiag.engine.rows import Rows
from cogdiag.engine.squarem import RUNNING, EMState, advance
from cogdiag.engine.tiles import LatentGroups, Tile


@kernel
def take_steps(
    rows: Rows,
    latent_groups: LatentGroups,
    items: Items,
    pseudo_counts: Floats,
    state: EMState,
    tile: Tile,
    counts: Floats,
    work: Floats,
    int_work: Ints,
    n_steps: int,
) -> int:
    """Advance `state` by at most `n_steps`, and return its status."""
    first_visit = min(n_steps, 0)  # for a literal 0, Numba would compile the E-step again
    for _ in range(n_steps):
        for at in range(len(counts)):
            counts[at] = 0.0
        objective = expect(
            rows, latent_groups, state.point, tile, counts, first_visit, 2 * len(counts)
        )
        objective += m_step(
            items, pseudo_counts, rows.n_groups, counts, state.point, state.updated, work, int_work
        )
        status = advance(state, objective)
        if status != RUNNING:
            return status
    return RUNNING
