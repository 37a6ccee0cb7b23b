"""Each item's success probabilities, with their intervals."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cogdiag.checks import takes
from cogdiag.diagnostics.standard_errors import StandardErrors, standard_errors
from cogdiag.errors import InputError, LimitError, UnavailableError
from cogdiag.models.model import Model
from cogdiag.models.specify import find_rows
from cogdiag.models.steps import Step
from cogdiag.reporting.canvas import INK
from cogdiag.reporting.plots.panels import Panel, Sheet
from cogdiag.results.fit import Fit

_BAR, _BAR_WITHOUT_INTERVAL = "#6f9fc8", "#b4bec8"


@takes(Fit, attributewise=True)
def item_probabilities(
    fit: Fit,
    ax: Axes | None = None,
    *,
    items: str | Iterable[str | int] | None = None,
    errors: StandardErrors | bool = True,
) -> Axes:
    """Plot each item's success probability for each pattern of its attributes.

    Under an item's name stand the numbers of its attributes, by their column in the Q-matrix. A
    grey bar has no valid interval.

    Parameters
    ----------
    fit : Fit
    ax : Axes, optional
    items : list of str, optional
        By default, all.
    errors : StandardErrors or bool
        Whose 95% intervals to draw: by default those of `cogdiag.standard_errors`, if it has any.

    Returns
    -------
    Axes
    """
    model, table = fit.model, fit.item_probabilities
    steps = model.scored_steps
    if items is not None:
        names = [items] if isinstance(items, str | int) else items
        rows = {row for name in names for row in find_rows(model.q, name)}
        steps = [step for step in steps if step.row in rows]
    if not steps:
        raise InputError("Name at least one item to plot.")
    if isinstance(errors, StandardErrors):
        table = errors.items
    elif errors:
        with suppress(UnavailableError, LimitError):
            table = standard_errors(fit).items
    return draw_steps(model, steps, table, ax)


def panel_of(model: Model, step: Step) -> Panel:
    """A step's empty panel."""
    numbers = ", ".join(str(k + 1) for k in sorted(step.attributes))
    return Panel(step.label, numbers, list(model.patterns(step)))


def draw_steps(
    model: Model, steps: Sequence[Step], table: pd.DataFrame, ax: Axes | None = None
) -> Axes:
    """Draw these steps' rows of a table of probabilities, which may have intervals."""
    table = table[table["item"].isin([step.label for step in steps])]
    titles = [step.label for step in model.scored_steps]
    sheet = Sheet([panel_of(model, step) for step in steps], titles, ax)
    colours = [_BAR] * len(table)
    if "se" in table:
        colours = np.where(table["se"].isna(), _BAR_WITHOUT_INTERVAL, _BAR).tolist()
        ends = sheet.y(table["lower"]), sheet.y(table["upper"])
        sheet.ax.vlines(sheet.x, *ends, color=INK, linewidth=0.9, zorder=3)
    sheet.bars(table["probability"].to_numpy(), colours)
    sheet.ax.set_ylabel("Probability of success")
    return sheet.ax
