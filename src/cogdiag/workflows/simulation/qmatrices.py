"""Q-matrices for simulations: random ones, and ones with errors."""

import numpy as np
import pandas as pd

from cogdiag.checks import require_choice, require_count
from cogdiag.data import QMatrix, as_qmatrix
from cogdiag.errors import InputError, LimitError

MOST_ITEMS = 10_000
_CHANGED = {"flip": (0, 1), "add": (0,), "remove": (1,)}  # the entries that each kind can change


def random_q(items: int, attributes: int, *, most_per_item: int = 3, seed: int = 0) -> pd.DataFrame:
    """Draw a Q-matrix that identifies the model.

    Each attribute is measured alone by two items and by at least one more item, which is enough
    for DINA and DINO, and for the general models where every needed attribute has an effect.

    Parameters
    ----------
    items, attributes : int
        How many.
    most_per_item : int
        The further items need from one attribute up to this many, each count equally often.
    seed : int

    Returns
    -------
    DataFrame
        Items x attributes.
    """
    counts = {"items": items, "attributes": attributes, "most_per_item": most_per_item}
    for name, count in counts.items():
        require_count(name, count, 1)
    require_count("seed", seed, 0)
    if items > MOST_ITEMS:
        raise LimitError(f"{items:,} items are past the limit of {MOST_ITEMS:,}.")
    most, n_further = min(most_per_item, attributes), items - 2 * attributes
    if n_further * most < attributes:
        least = 2 * attributes - (-attributes // most)
        raise InputError(f"{attributes} attributes need at least {least} items, not {items}.")
    rng = np.random.default_rng(seed)
    priority = rng.random((n_further, attributes))
    # Deal the attributes out first, so that each has a third item.
    priority[rng.permutation(attributes) % n_further, np.arange(attributes)] = -1
    sizes = np.maximum(rng.integers(1, most + 1, n_further), (priority < 0).sum(axis=1))
    further = priority.argsort(axis=1).argsort(axis=1) < sizes[:, None]
    alone = np.eye(attributes, dtype=int)
    return as_qmatrix(np.vstack([alone, alone, rng.permutation(further)])).to_frame()


def with_errors(q: QMatrix, share: float, rng: np.random.Generator, kind: str = "flip") -> QMatrix:
    """Change this share of all entries, leaving no item and no attribute unmeasured."""
    require_choice("q_error_kind", kind, _CHANGED)
    if q.entries.max() > 1:
        raise InputError("q_errors flips zeros and ones; with levels, give fit_q instead.")
    entries, left = q.entries.copy(), round(share * q.entries.size)
    rows, columns = np.argsort(q.row_labels), np.argsort(q.attributes)
    for at in rng.permutation(entries.size):
        if not left:
            break
        row, column = rows[at // len(columns)], columns[at % len(columns)]
        if entries[row, column] not in _CHANGED[kind]:
            continue
        if not entries[row, column] or min(entries[row].sum(), entries[:, column].sum()) > 1:
            entries[row, column] ^= 1
            left -= 1
    if left and kind != "flip":
        changed = int((entries != q.entries).sum())
        raise InputError(
            f"q_errors = {share:g} asks to {kind} {changed + left} of the {entries.size} entries, "
            f"but this Q-matrix allows {changed}."
        )
    return q.with_entries(entries)
