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
# What a right method gives, by a word in the measure's name.
_NOMINAL = {"coverage": 1 - LEVEL, "excess": 0} | dict.fromkeys(
    ("positives", "rejected", "familywise"), LEVEL
)
_MOST_RELIABILITY_PANELS = 8
_WORDS = {"rmse": "RMSE", "robust": "robust error", "brier": "Brier score", "p": "mean p"}
_WORDS |= {word: word.upper() for word in ("dif", "lr", "q", "aic", "bic", "rmsea2", "srmsr")}


def measure_title(measure: str) -> str:
    """A column of a study's summary, in words."""
    words = measure.replace("proportion_rmse", "class_proportion_rmse").split("_")
    title = " ".join(_WORDS.get(word, word) for word in words).strip()
    return title if title.startswith("e ") else title[:1].upper() + title[1:]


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

    def style(self, levels: Mapping[str, Any], **otherwise: str) -> dict[str, Any]:
        """The look of the line with these levels."""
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
            style = self.style(line.iloc[0].to_dict(), color=BLUE, marker="o")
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
            f"{factor} {level}": Line2D([], [], **self.style({factor: level}, color=MUTED))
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
        if measure.endswith(("_rmse", "_robust", "_bias", "_bound")) and rows[measure].min() >= 0:
            ax.set_ylim(bottom=0)
        if measure.endswith("_power"):
            ax.set_ylim(0, 1.03)
        for word in _NOMINAL.keys() & measure.split("_"):
            ax.axhline(_NOMINAL[word], color=MUTED, linewidth=0.8, linestyle="--")
        if at <= len(shown) - columns:
            ax.set_xlabel("")
    return _with_key(figure, lines)


def reliability_panels(study: Study) -> Figure:
    """The share of masters against the probability, in a panel per level of the main factor."""
    bins, labels = study.reliability, study.design.conditions.astype(object)
    lines = Lines(study, main_factor(study)) if study.factors else None
    along = labels[lines.x] if lines else pd.Series("", labels.index)
    parts = list(bins.groupby(along[bins.index.get_level_values(0)].to_numpy(), sort=False))
    parts = parts[:_MOST_RELIABILITY_PANELS]
    columns = 4 if len(parts) > 4 else 2
    n_rows = -(-len(parts) // columns)
    figure = canvas.new_figure(min(2.9, 8 / columns) * n_rows + 0.5)
    for at, (level, rows) in enumerate(parts, 1):
        ax = canvas.axes(figure.add_subplot(n_rows, columns, at))
        ax.plot([0, 1], [0, 1], color=MUTED, linewidth=0.6)
        for condition, line in rows.groupby("condition"):
            levels = labels.loc[condition].to_dict()
            style = lines.style(levels, color=BLUE, marker="o") if lines else {"marker": "o"}
            ax.plot(line["claimed"], line["actual"], **style)
        if lines:
            ax.set_title(plain(f"{lines.x} = {level}"), loc="left", fontsize=FONT_SIZE + 0.5)
        ax.set_xlabel("Probability of mastery" if at > len(parts) - columns else "")
        ax.set_ylabel("Share of masters" if (at - 1) % columns == 0 else "")
    return _with_key(figure, lines) if lines else figure


def _with_key(figure: Figure, lines: Lines) -> Figure:
    if key := lines.key():
        labels = canvas.labels(key)
        widths = [len(label) + 5 for label in labels]
        across = len(labels) if sum(widths) <= 125 else max(1, 120 // max(widths))
        look = {"frameon": False, "fontsize": FONT_SIZE - 0.5, "columnspacing": 1.0}
        figure.legend(key.values(), labels, loc="outside upper left", ncols=across, **look)
    return figure
