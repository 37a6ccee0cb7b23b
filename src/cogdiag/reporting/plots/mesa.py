"""Mesa plots: how much of an item's variance the best q-vector of each size accounts for."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from cogdiag.checks import takes
from cogdiag.data.names import find
from cogdiag.diagnostics.q_validation import QValidation
from cogdiag.errors import UnavailableError
from cogdiag.models.classes import profile_labels
from cogdiag.reporting import canvas
from cogdiag.reporting.canvas import BLUE, MUTED, RED
from cogdiag.reporting.plots.panels import Panel, Sheet

_MARKS = {
    "best": {"color": MUTED, "marker": "o", "markersize": 2.5},
    "current": {"color": BLUE, "marker": "o", "markersize": 5},
    "suggested": {"color": RED, "marker": "o", "markersize": 8.5, "fillstyle": "none"},
}


@takes(QValidation, "cogdiag.validate_q")
def mesa(
    validation: QValidation,
    ax: Axes | None = None,
    *,
    items: str | Iterable[str | int] | None = None,
) -> Axes:
    """Plot the PVAF of each item's best q-vector of every size, and of its current vector.

    The vector to choose lies at the edge of the plateau. A ring marks a suggested change.

    Parameters
    ----------
    validation : QValidation
        From `cogdiag.validate_q`.
    ax : Axes, optional
    items : list of str, optional
        By default those with a suggested change, or all if there is none.

    Returns
    -------
    Axes
    """
    labels = list(validation.current.index)
    if items is None:
        items = list(validation.changes.index) or labels
    points = points_by_item(validation, [labels[at] for at in find(items, labels, "item")])
    if not points:
        raise UnavailableError("There is no item to plot whose success varies over the profiles.")
    sheet = Sheet(panels_of(points), labels, ax, extra_height=0.3)
    table = pd.concat(points.values())
    x, y, best = sheet.x, sheet.y(table["pvaf"]), table["best"].to_numpy()
    sheet.rule(validation.cutoff, color=MUTED, linewidth=0.6, linestyle=(0, (3, 2)))
    breaks = np.flatnonzero(np.diff(sheet.panel[best])) + 1
    sheet.ax.plot(
        *np.insert([x[best], y[best]], breaks, np.nan, axis=1), color=MUTED, linewidth=0.9
    )
    handles: list[Line2D] = []
    kinds = [kind for kind in _MARKS if table[kind].any()]
    for kind in kinds:
        handles += sheet.ax.plot(x[table[kind]], y[table[kind]], linestyle="none", **_MARKS[kind])  # type: ignore[arg-type]
    canvas.legend(sheet.ax, handles, ["best of its size" if k == "best" else k for k in kinds])
    sheet.ax.set_ylabel("PVAF")
    return sheet.ax


def panels_of(points: dict[str, pd.DataFrame]) -> list[Panel]:
    """The items' empty panels."""
    return [Panel(item, "", list(table["vector"]), 1.6) for item, table in points.items()]


def points_by_item(validation: QValidation, items: Iterable[str]) -> dict[str, pd.DataFrame]:
    """The best vectors, with the current and the suggested one where they are not among them."""
    marked = {"current": validation.current, "suggested": validation.suggested}
    best, points = dict(iter(validation.mesa.groupby("item")["vector"])), {}
    for item in (each for each in items if each in best):
        own = {kind: profile_labels(q.loc[[item]].to_numpy())[0] for kind, q in marked.items()}
        vectors = pd.Series(list(dict.fromkeys([*best[item], *own.values()])))
        table = pd.DataFrame(
            {
                "vector": vectors,
                "size": vectors.str.count("[1-9]"),
                "pvaf": validation.pvaf.loc[item].reindex(vectors, fill_value=0).to_numpy(),
                "best": vectors.isin(best[item]),
                "current": vectors == own["current"],
                "suggested": (vectors == own["suggested"]) & (vectors != own["current"]),
            }
        )
        points[item] = table.sort_values(["size", "pvaf"])
    return points
