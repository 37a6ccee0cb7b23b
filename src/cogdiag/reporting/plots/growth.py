"""How common each attribute is from occasion to occasion."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from cogdiag.checks import takes
from cogdiag.errors import UnavailableError
from cogdiag.reporting import canvas
from cogdiag.reporting.canvas import FONT_SIZE, INK, MARKERS, PALE, PALETTE
from cogdiag.results.fit import Fit
from cogdiag.results.growth import prevalence_by_occasion

_CHARACTERS_ACROSS = 100  # of the Axes, at the labels' size
_MOST_TICKS = 48
_PANEL = 0.92  # of the room that each attribute has


@takes(Fit)
def growth(fit: Fit, ax: Axes | None = None) -> Axes:
    """Plot the share who have mastered each attribute at each occasion, with 95% intervals.

    Each group has a line. A share that the responses leave open is left out.

    Parameters
    ----------
    fit : Fit
        A fit with `occasion`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    return draw_growth(prevalence_by_occasion(fit), ax)


def draw_growth(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw a table of `prevalence_by_occasion`, with the attributes side by side."""
    if not table["prevalence"].count():
        raise UnavailableError("The responses leave every share open, so there is nothing to plot.")
    attributes, occasions = table["attribute"].unique(), table["occasion"].unique()
    groups = table["group"].unique() if "group" in table else [""]
    shape = len(attributes), len(groups), len(occasions)
    shares, lower, upper = (
        table[name].to_numpy().reshape(shape) for name in ("prevalence", "lower", "upper")
    )
    ax = canvas.axes(ax, 3.3, min(canvas.WIDTH, 2 + 2 * len(attributes)))
    lefts, slot = np.arange(len(attributes)), _PANEL / len(occasions)
    places = lefts[:, None] + (np.arange(len(occasions)) + 0.5) * slot
    room = _CHARACTERS_ACROSS // len(attributes)
    for left, name in enumerate(canvas.labels(attributes, min(max(room - 2, 5), 24))):
        ax.axvspan(left, left + _PANEL, color=PALE, linewidth=0, zorder=0)
        ax.text(left + _PANEL / 2, 1.035, name, ha="center", size=FONT_SIZE, color=INK)
    handles = []
    for at in range(len(groups)):
        x = places + slot * min(0.12, 0.6 / len(groups)) * (at - (len(groups) - 1) / 2)
        colour, marker = PALETTE[at % len(PALETTE)], MARKERS[at % len(MARKERS)]
        ax.vlines(x.ravel(), lower[:, at].ravel(), upper[:, at].ravel(), colour, linewidth=1)
        lines = ax.plot(x.T, shares[:, at].T, color=colour, marker=marker, ms=3.5, linewidth=1.2)
        handles.append(lines[0])
    _label_occasions(ax, places, canvas.labels(occasions, 16))
    ax.set(xlim=(-0.04, len(attributes) - 0.04), ylim=(0, 1.1), yticks=np.linspace(0, 1, 6))
    ax.set(xlabel="Occasion", ylabel="Share who have mastered it")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y", color="white")
    if len(groups) > 1:
        canvas.legend(ax, handles, [f"group {name}" for name in groups])
    return ax


def _label_occasions(ax: Axes, places: np.ndarray, names: list[str]) -> None:
    """Where there are very many, only the first and the last of each attribute."""
    shown = list(range(len(names))) if places.size <= _MOST_TICKS else [0, len(names) - 1]
    ticks = places[:, shown].ravel()
    fits = (max(map(len, names)) + 2) * len(ticks) <= _CHARACTERS_ACROSS * _PANEL
    ax.set_xticks(ticks, [names[at] for at in shown] * len(places), rotation=0 if fits else 90)
