"""Plots of a simulated adaptive test."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cogdiag.checks import takes
from cogdiag.reporting import canvas
from cogdiag.reporting.canvas import BLUE, MUTED, PALETTE, RED
from cogdiag.workflows.item_bank.simulation_result import AdaptiveSimulation

_SOURCE = "cogdiag.simulate_adaptive"
_CURVES: dict[str, tuple[str, dict[str, Any]]] = {
    "accuracy": ("profiles right", {"color": BLUE, "marker": "o", "markersize": 3}),
    "certainty": ("mean certainty", {"color": PALETTE[1], "linestyle": "--"}),
    "finished": ("finished", {"color": MUTED, "linestyle": ":", "drawstyle": "steps-post"}),
}


@takes(AdaptiveSimulation, _SOURCE)
def accuracy_by_length(simulation: AdaptiveSimulation, ax: Axes | None = None) -> Axes:
    """Plot an adaptive test's accuracy and certainty after each item, and who has finished.

    Parameters
    ----------
    simulation : AdaptiveSimulation
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    ax, table, key = canvas.axes(ax), simulation.by_length, {}
    if not table["finished"].iloc[:-1].any():
        table = table.drop(columns="finished")
    for column in table:
        name, style = _CURVES[column]
        (key[name],) = ax.plot(table[column], linewidth=1.3, clip_on=False, **style)
    ax.set(xlabel="Items", ylabel="Respondents", ylim=(0, 1), xlim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y", color=canvas.RULE, linewidth=0.5)
    canvas.legend(ax, key.values(), key)
    return ax


@takes(AdaptiveSimulation, _SOURCE)
def exposure(simulation: AdaptiveSimulation, ax: Axes | None = None) -> Axes:
    """Plot the share of respondents who got each item, from the most exposed to the least.

    Parameters
    ----------
    simulation : AdaptiveSimulation
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    ax, shares = canvas.axes(ax), simulation.exposure.sort_values(ascending=False)
    ax.stairs(shares, color=BLUE, fill=True)
    if limit := simulation.max_exposure:
        canvas.legend(ax, [ax.axhline(limit, color=RED, linewidth=1)], [f"limit {limit:.0%}"])
    ax.set(xlabel="Items, from the most exposed", ylabel="Respondents", xlim=(0, len(shares)))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax
