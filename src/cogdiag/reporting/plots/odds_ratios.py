"""The covariates' effects on mastery, and on gaining and losing it."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from cogdiag.checks import takes
from cogdiag.errors import UnavailableError
from cogdiag.reporting import canvas
from cogdiag.reporting.canvas import MARKERS, MUTED, PALE, PALETTE
from cogdiag.results.fit import Fit
from cogdiag.workflows.analysis.effects import outcome_names, slopes

MOST_ROWS = 24
_WIDEST = 1000  # an interval that reaches further runs off the plot, and does not squeeze the rest


@takes(Fit)
def odds_ratios(fit: Fit, ax: Axes | None = None, *, most: int = MOST_ROWS) -> Axes:
    """Plot each covariate's odds ratio for each attribute, with its 95% interval.

    A ratio is for one unit of the covariate. One that has no valid interval is left out.

    Parameters
    ----------
    fit : Fit
        A fit with `covariates`.
    ax : Axes, optional
    most : int
        Where there are more pairs of covariate and attribute, only this many with the smallest
        p-values are shown.

    Returns
    -------
    Axes
    """
    regression = fit.regression
    table = slopes(regression).set_index(["term", "attribute"])
    terms, attributes = (table.index.unique(level) for level in (0, 1))
    table = table[table["se"].notna()]
    if table.empty:
        raise UnavailableError("No effect has a valid interval, so there is nothing to plot.")
    strongest = table["p"].groupby(level=[0, 1]).min().nsmallest(most).index
    pairs = pd.MultiIndex.from_product([terms, attributes])
    pairs, outcomes = pairs[pairs.isin(strongest)], table["outcome"].unique()
    ax = canvas.axes(ax, 1.1 + len(pairs) * (0.14 + 0.07 * len(outcomes)))
    ax.axvline(1, color=MUTED, linewidth=0.7)
    rows, handles = np.arange(len(pairs)), []
    for row in rows[::2]:
        ax.axhspan(row - 0.5, row + 0.5, color=PALE, linewidth=0, zorder=0)
    for at, outcome in enumerate(outcomes):
        own = table[table["outcome"] == outcome].reindex(pairs)
        y = rows + 0.8 * ((at + 0.5) / len(outcomes) - 0.5)
        ax.hlines(y, own["odds_ratio_lower"], own["odds_ratio_upper"], PALETTE[at], linewidth=1.1)
        handles += ax.plot(own["odds_ratio"], y, MARKERS[at], color=PALETTE[at], markersize=4)
    _ratio_axis(ax, table[table.index.isin(pairs)])
    names = [dict(zip(each, canvas.labels(each, 24), strict=True)) for each in (terms, attributes)]
    ax.set_yticks(rows, [f"{names[0][term]} on {names[1][name]}" for term, name in pairs])
    ax.set_ylim(len(pairs) - 0.5, -0.5)
    canvas.legend(ax, handles, map(outcome_names(regression).get, outcomes))
    return ax


def _ratio_axis(ax: Axes, shown: pd.DataFrame) -> None:
    ends = shown[["lower", "upper"]].to_numpy().clip(-np.log(_WIDEST), np.log(_WIDEST))
    logs = np.concatenate([ends.ravel(), shown["estimate"].clip(-50, 50), [0]])
    span = np.ptp(logs)
    ax.set(xscale="log", xlim=np.exp([logs.min() - span / 20, logs.max() + span / 20]))
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if 1.5 < span < 9 else (1,)))
    if span <= 1.5:
        ax.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 2.5, 5, 10]))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlabel("Odds ratio for one unit of the covariate, with its 95% interval")
