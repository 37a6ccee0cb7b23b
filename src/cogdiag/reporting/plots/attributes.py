"""Plots that stay legible with hundreds of attributes or thousands of items."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from cogdiag.reporting.canvas import BLUE, RULE, axes, labels

_MOST_NAMED = 40
_MOST_DRAWN_APART = 2_000


def ranked_prevalence(table: pd.DataFrame) -> Axes:
    """Each attribute's prevalence and interval, from the least mastered down."""
    table, places = table.sort_values("prevalence"), np.arange(1, len(table) + 1)
    named = len(table) <= _MOST_NAMED
    ax = axes(height=1 + 0.18 * len(table) if named else 4.5)
    ax.hlines(places, table["lower"], table["upper"], color=RULE, linewidth=2 if named else 1)
    ax.plot(table["prevalence"], places, "o", color=BLUE, markersize=4 if named else 2)
    ax.set(xlim=(0, 1), ylim=(len(table) + 0.7, 0.3), xlabel="Share who have mastered it")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    if named:
        ax.set_yticks(places, labels(table.index))
    else:
        ax.set_ylabel("Attributes, from the least mastered")
    return ax


def item_ends(guess_slip: pd.DataFrame) -> Axes:
    """Each item's success with none of its attributes, against that with all."""
    ax, many = axes(height=4.2, width=4.6), len(guess_slip) > _MOST_DRAWN_APART
    ax.plot([0, 1], [0, 1], color=RULE, linewidth=1)
    style = {"s": 3, "alpha": 0.25, "rasterized": True} if many else {"s": 14, "alpha": 0.7}
    ax.scatter(guess_slip["guess"], 1 - guess_slip["slip"], color=BLUE, linewidths=0, **style)  # type: ignore[arg-type]
    ax.set(
        xlim=(0, 1),
        ylim=(0, 1),
        xlabel="Success with none of its attributes",
        ylabel="Success with all of them",
    )
    return ax
