"""A learnt Q-matrix as a heat map, and a hierarchy as a graph."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from cogdiag.checks import takes
from cogdiag.data.names import find
from cogdiag.diagnostics.prerequisites import Prerequisites
from cogdiag.reporting import canvas
from cogdiag.reporting.canvas import BLUE, FONT_SIZE, INK, MUTED, PALE, RED, RULE
from cogdiag.workflows.discovery.result import SURE, Discovery

_DARKEST = 0.8  # the effect from which colours stop changing


@takes(Discovery, "cogdiag.discover_q")
def q_heatmap(
    discovery: Discovery, ax: Axes | None = None, *, items: Sequence[str] | None = None
) -> Axes:
    """Plot by how many points each attribute raises success on the items that need it.

    A question mark is on each entry, filled or empty, that is less than 90% certain.

    Parameters
    ----------
    discovery : Discovery
        From `cogdiag.discover_q`.
    ax : Axes, optional
    items : list of str, optional
        The rows to show. By default all, grouped by their main attribute.

    Returns
    -------
    Axes
    """
    q = discovery.q
    rows = find(discovery.items_by_attribute if items is None else items, list(q.index), "item")
    needs, effects = q.to_numpy()[rows] > 0, discovery.effects.to_numpy()[rows]
    unsure = discovery.certainty.to_numpy()[rows] < SURE
    names, attributes = np.array(canvas.labels(q.index))[rows], canvas.labels(q.columns)
    longest = max(map(len, attributes))
    is_flat = longest <= 6
    height = 0.19 * len(rows) + 0.5 + (0 if is_flat else 0.05 * longest)
    width = 0.5 * len(attributes) + 0.07 * max(map(len, names)) + 0.6 + (0 if is_flat else 1.2)
    ax = canvas.axes(ax, height, min(width, canvas.WIDTH))
    colours = LinearSegmentedColormap.from_list("", ["#d5e4f0", BLUE]).with_extremes(bad=PALE)
    shown = np.where(needs, effects, np.nan)
    ax.pcolormesh(shown, cmap=colours, vmin=0, vmax=_DARKEST, edgecolors="white", linewidth=1)
    for row, column in np.argwhere(needs | unsure):
        effect, mark = effects[row, column], "?" if unsure[row, column] else ""
        colour = "white" if effect > 0.55 * _DARKEST else RED if mark else INK
        text = f"{100 * effect:.0f}{mark}" if needs[row, column] else mark
        ax.text(column + 0.5, row + 0.55, text, ha="center", va="center", color=colour, size=7.5)
    ax.xaxis.tick_top()
    ax.set_xticks(np.arange(len(attributes)) + 0.5, attributes)
    for label in () if is_flat else ax.get_xticklabels():
        label.set(rotation=40, ha="left", rotation_mode="anchor")
    ax.set_yticks(np.arange(len(rows)) + 0.5, names)
    ax.set_ylim(len(rows), 0)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


@takes(Prerequisites, "cogdiag.discover_hierarchy")
def hierarchy(result: Prerequisites, ax: Axes | None = None) -> Axes:
    """Draw the attributes, with an arrow from each prerequisite down to what needs it.

    A box gives the attribute's prevalence, and an arrow the estimated share of exceptions. Links
    that are only possible are dashed.

    Parameters
    ----------
    result : Prerequisites
        From `cogdiag.discover_hierarchy`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    shares, places = result.prevalence, _places(result)
    depth = 1 - min(y for _, y in places.values())
    breadth = max(sum(y == -level for _, y in places.values()) for level in range(int(depth)))
    ax = canvas.axes(ax, 0.95 * depth, min(2.2 * breadth + 0.8, canvas.WIDTH))
    frame = {"boxstyle": "round,pad=0.5", "facecolor": PALE, "edgecolor": RULE}
    style = {"ha": "center", "va": "center", "size": FONT_SIZE, "color": INK, "bbox": frame}
    labels = canvas.labels(shares.index, min(32, 90 // breadth))
    boxes = {
        name: ax.text(*places[name], f"{label}\n{shares[name]:.0%}", style)
        for name, label in zip(shares.index, labels, strict=True)
    }
    exceptions = result.table.set_index(["prerequisite", "attribute"])["exceptions"]
    line = {"color": BLUE, "linewidth": 1.2, "linestyle": "--" if result.possible else "-"}
    for first, second in result.hierarchy or result.possible:
        ends = {"patchA": boxes[first].get_bbox_patch(), "patchB": boxes[second].get_bbox_patch()}
        arrow = {"arrowstyle": "-|>"} | line | ends
        ax.annotate("", places[second], places[first], arrowprops=arrow, zorder=4)
        x, y = np.mean([places[first], places[second]], axis=0)
        share, clear = f"{exceptions[first, second]:.1%}", {"color": "white", "pad": 1}
        ax.text(x, y, share, style, size=FONT_SIZE - 1, color=MUTED, bbox=clear, zorder=5)
    ax.set(xlim=(0, 1), ylim=(0.6 - depth, 0.4))
    ax.set_axis_off()
    return ax


def _places(result: Prerequisites) -> dict[str, tuple[float, float]]:
    """Each attribute a level below its deepest prerequisite, and near its prerequisites."""
    names, links = list(result.prevalence.index), result.hierarchy or result.possible
    levels = dict.fromkeys(names, 0)
    for first, second in links:  # a prerequisite's own links come before those from it
        levels[second] = max(levels[second], levels[first] + 1)
    places: dict[str, tuple[float, float]] = {}
    for level in range(max(levels.values()) + 1):
        row = [name for name in names if levels[name] == level]
        row.sort(key=lambda name: np.mean([places[a][0] for a, b in links if b == name] or [1]))
        places |= {name: ((at + 0.5) / len(row), -level) for at, name in enumerate(row)}
    return places
