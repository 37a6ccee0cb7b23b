"""Plots of a plan: accuracy, error or power against the sample size."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cogdiag.checks import takes
from cogdiag.errors import InputError
from cogdiag.reporting import canvas
from cogdiag.reporting.canvas import BLUE, MUTED, RED
from cogdiag.workflows.planning import Plan
from cogdiag.workflows.planning.curve import Z

_TITLES = {"accuracy": "Profile accuracy", "rmse": "RMSE of item probabilities", "power": "Power"}


def _measures(plan: Plan) -> list[str]:
    return [name for name, target in vars(plan.targets).items() if target]


@takes(Plan, "cogdiag.plan")
def plan_curve(plan: Plan, ax: Axes | None = None, *, measure: str | None = None) -> Axes:
    """Plot a plan's curve with its 95% Monte Carlo band, the target and the sample size.

    Parameters
    ----------
    plan : Plan
    ax : Axes, optional
    measure : {"accuracy", "rmse", "power"}, optional
        By default the one that has a target.

    Returns
    -------
    Axes
    """
    measure = measure or _measures(plan)[0]
    if measure not in _TITLES or measure not in plan.curve or plan.curve[measure].isna().all():
        raise InputError(f"This plan has no curve of {measure!r}.")
    ax, fitted, points = canvas.axes(ax), plan.fitted, plan.curve
    middle, margin = fitted[measure], Z * fitted[f"{measure}_se"]
    ax.fill_between(fitted.index, middle - margin, middle + margin, color=BLUE, alpha=0.15, lw=0)
    ax.plot(fitted.index, middle, color=BLUE, linewidth=1.3)
    simulated = points.loc[points["replications"] > 0, measure]
    key: dict[str, Any] = {"simulated": ax.plot(simulated, "o", color=BLUE, ms=3.5)[0]}
    if target := getattr(plan.targets, measure):
        key[f"target {target:g}"] = ax.axhline(target, color=RED, linewidth=1)
    if measure == "accuracy":
        key[f"ceiling {plan.ceiling:.3f}"] = ax.axhline(plan.ceiling, color=MUTED, lw=1, ls="--")
    elif measure == "power":
        (key["asymptotic"],) = ax.plot(fitted["asymptotic"], color=MUTED, lw=1, ls="--")
        ax.set_ylim(0, 1)
    else:
        ax.set_ylim(bottom=0)
    if plan.n:
        key[f"N = {plan.n:,}"] = ax.axvline(plan.n, color=RED, linewidth=1, linestyle=":")
    canvas.log_ticks(ax, list(points.index))
    ax.set_xlabel("Respondents")
    ax.set_ylabel(_TITLES[measure])
    canvas.legend(ax, key.values(), key)
    return ax


def plan_figure(plan: Plan) -> Figure:
    """A plan's curve for each of its targets."""
    measures = _measures(plan)
    figure = canvas.new_figure(3.4 * len(measures))
    for ax, measure in zip(
        figure.subplots(len(measures), squeeze=False).flat, measures, strict=True
    ):
        plan_curve(plan, ax, measure=measure)
    return figure
