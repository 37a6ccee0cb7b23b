"""The size of each item's differential functioning."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cogdiag.checks import takes
from cogdiag.diagnostics.dif import DIF
from cogdiag.reporting import canvas
from cogdiag.reporting.canvas import FONT_SIZE, MARKERS, MUTED, PALE, PALETTE, RED
from cogdiag.reporting.plots.strips import strips


@takes(DIF, "cogdiag.dif")
def dif(result: DIF, ax: Axes | None = None, *, most: int = 40) -> Axes:
    """Plot how each item's expected score differs from the first group's, at equal mastery.

    A marker is the signed difference, and a grey tick the unsigned one: a gap between them means
    that the direction changes with the profile. Flagged items have filled markers and red names.
    Of ten or more groups, only the signed differences are shown, as dots.

    Parameters
    ----------
    result : DIF
        From `cogdiag.dif` or `cogdiag.drift`.
    ax : Axes, optional
    most : int
        Where there are more items, only this many with the smallest p-values are shown.

    Returns
    -------
    Axes
    """
    tested = result.table[result.table["item"].isin(result.effects["item"])]
    shown = tested.sort_values(["p", "item"]).head(most).sort_values(["signed", "item"])
    rows, flagged, others = np.arange(len(shown)), shown["flagged"].to_numpy(), result.groups[1:]
    is_crowded = len(others) > len(PALETTE)
    ax = canvas.axes(ax, 1 + len(shown) * (0.2 if is_crowded else 0.12 + 0.03 * len(others)))
    ax.axvline(0, color=MUTED, linewidth=0.7)
    ax.grid(axis="y", color=PALE)
    if is_crowded:
        signed = result.effects.pivot_table("signed", "item", "group").reindex(shown["item"])
        strips(ax, signed.to_numpy(), f"other {result.unit}s")
    else:
        _each_group(ax, result, shown)
    items = result.table["item"].unique()
    names = dict(zip(items, canvas.labels(items), strict=True))
    ax.set_yticks(rows, [names[item] for item in shown["item"]], size=FONT_SIZE - 1)
    for label in np.array(ax.get_yticklabels())[flagged]:
        label.set(color=RED, weight="bold")
    ax.set_ylim(-0.7, len(shown) - 0.3)
    ax.set_xlabel(f"Expected score minus that of {result.unit} {canvas.labels(result.groups)[0]}")
    return ax


def _each_group(ax: Axes, result: DIF, shown: pd.DataFrame) -> None:
    rows, flagged, others = np.arange(len(shown)), shown["flagged"].to_numpy(), result.groups[1:]
    handles = []
    for at, group in enumerate(others):
        effects = (
            result.effects[result.effects["group"] == group].set_index("item").loc[shown["item"]]
        )
        y = rows + 0.7 * ((at + 0.5) / len(others) - 0.5)
        colour, marker = PALETTE[at % len(PALETTE)], MARKERS[at % len(MARKERS)]
        ax.hlines(y, 0, effects["signed"], color=colour, linewidth=0.8)
        ticks = ax.plot(
            np.copysign(effects["unsigned"], effects["signed"]), y, "|", color=MUTED, markersize=8
        )
        fills = np.where(flagged, colour, "white")
        ax.scatter(effects["signed"], y, 22, fills, marker=marker, edgecolors=colour, zorder=3)
        handles += ax.plot([], [], marker, color=colour, markersize=5)
    compared = [f"{result.unit} {name}" for name in others]
    canvas.legend(ax, handles + ticks, [*compared, "unsigned size"])
