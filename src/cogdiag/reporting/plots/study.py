"""Plots of simulation studies."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cogdiag.checks import takes
from cogdiag.data.names import suggestion
from cogdiag.errors import InputError
from cogdiag.reporting import canvas
from cogdiag.reporting.canvas import BLUE, FONT_SIZE, MARKERS, MUTED, PALE, PALETTE, plain
from cogdiag.workflows.simulation.effects import LEVEL
from cogdiag.workflows.study import Study

_DASHES = ("-", "--", ":", "-.")
_NOMINAL = {"_coverage": 1 - LEVEL, "_false_positives": LEVEL}
_WORDS = {"rmse": "RMSE", "robust": "robust error", "proportion": "class proportion"}


def measure_title(measure: str) -> str:
    """A column of a study's summary, in words."""
    title = " ".join(_WORDS.get(word, word) for word in measure.split("_"))
    return title if title.startswith("e ") else title[0].upper() + title[1:]


def main_factor(study: Study) -> str:
    """The factor for the horizontal axis: the sample size if it varies, or else the first."""
    if not study.factors:
        raise InputError("This study has no factor to plot against.")
    return study.design.factor_of("n") or study.factors[0]


@takes(Study, "cogdiag.run_study")
def study_curves(
    study: Study,
    measure: str = "profile_accuracy",
    ax: Axes | None = None,
    *,
    x: str | None = None,
    where: Mapping[str, Any] | None = None,
) -> Axes:
    """Plot a measure against one factor, with a line for each combination of the others.

    Parameters
    ----------
    study : Study
    measure : str
        A column of `study.summary`.
    ax : Axes, optional
    x : str, optional
        The factor on the horizontal axis; by default the sample size.
    where : mapping, optional
        ``{factor: level}``: show only these conditions.

    Returns
    -------
    Axes
    """
    x, where, rows = x or main_factor(study), where or {}, study.summary
    measures = list(rows.columns.drop(study.factors))
    for name, known in ((measure, measures), *((each, study.factors) for each in (x, *where))):
        if name not in known:
            raise InputError(f"The study has no {name!r}. {suggestion(name, known)}")
    for factor, level in where.items():
        if (rows := rows[rows[factor] == level]).empty:
            raise InputError(f"No condition has {factor} = {level!r}.")
    lines = Lines(study, x, exclude=where)
    ax = lines.draw(rows, measure, canvas.axes(ax))
    ax.set_ylabel(measure_title(measure))
    if key := lines.key():
        canvas.legend(ax, key.values(), key)
    return ax


class Lines:
    """Lines against factor `x`; the other factors set their colour, dash and marker."""

    def __init__(self, study: Study, x: str, exclude: Iterable[str] = ()) -> None:
        levels = {name: list(each.unique()) for name, each in study.design.conditions.items()}
        self.x, self.ticks = x, levels[x]
        varying = [name for name in levels if name not in (x, *exclude) and len(levels[name]) > 1]
        self.factors = sorted(varying, key=lambda name: -len(levels[name]))
        self._levels = levels

    def _style(self, levels: Mapping[str, Any], **otherwise: str) -> dict[str, Any]:
        style: dict[str, Any] = {"linewidth": 1.1, "markersize": 3.2, **otherwise}
        channels = (("color", PALETTE), ("linestyle", _DASHES), ("marker", MARKERS))
        for factor, (name, options) in zip(self.factors, channels, strict=False):
            if factor in levels:
                style[name] = options[self._levels[factor].index(levels[factor]) % len(options)]
        return style

    def draw(self, rows: pd.DataFrame, measure: str, ax: Axes) -> Axes:
        """Draw these conditions."""
        numeric = pd.api.types.is_numeric_dtype(rows[self.x]) and min(self.ticks) > 0
        places = dict(
            zip(self.ticks, self.ticks if numeric else range(len(self.ticks)), strict=True)
        )
        for _, line in rows.groupby(self.factors or np.zeros(len(rows)), sort=False):
            along = line[self.x].map(places).sort_values()
            style = self._style(line.to_dict("records")[0], color=BLUE, marker="o")
            ax.plot(along, line.loc[along.index, measure], **style)
        if numeric and max(self.ticks) >= 8 * min(self.ticks):
            canvas.log_ticks(ax, self.ticks)
        else:
            ax.set_xticks(list(places.values()), canvas.labels(places, 14))
        ax.set_xlabel("Respondents" if self.x == "n" else plain(self.x))
        ax.grid(axis="y", color=PALE)
        return ax

    def key(self) -> dict[str, Line2D]:
        """A legend's labels and handles."""
        return {
            f"{factor} {level}": Line2D([], [], **self._style({factor: level}, color=MUTED))
            for factor in self.factors[:3]
            for level in self._levels[factor]
        }


def panels(lines: Lines, shown: Sequence[tuple[str, pd.DataFrame, str]], columns: int) -> Figure:
    """A grid under one legend; each panel is a title, its conditions and its measure."""
    n_rows = -(-len(shown) // columns)
    figure = canvas.new_figure(2.15 * n_rows + 0.5)
    titles = canvas.labels([title for title, _, _ in shown], 100 // columns)
    for at, (_, rows, measure) in enumerate(shown, 1):
        ax = lines.draw(rows, measure, canvas.axes(figure.add_subplot(n_rows, columns, at)))
        ax.set_title(titles[at - 1], loc="left", fontsize=FONT_SIZE + 0.5)
        if measure.endswith(("_rmse", "_robust", "_bias", "_bound")):
            ax.set_ylim(bottom=0)
        if measure.endswith("_power"):
            ax.set_ylim(0, 1.03)
        for ending, nominal in _NOMINAL.items():
            if measure.endswith(ending):
                ax.axhline(nominal, color=MUTED, linewidth=0.8, linestyle="--")
        if at <= len(shown) - columns:
            ax.set_xlabel("")
    if key := lines.key():
        labels = canvas.labels(key)
        widths = [len(label) + 5 for label in labels]
        across = len(labels) if sum(widths) <= 125 else max(1, 120 // max(widths))
        look = {"frameon": False, "fontsize": FONT_SIZE - 0.5, "columnspacing": 1.0}
        figure.legend(key.values(), labels, loc="outside upper left", ncols=across, **look)
    return figure
