"""Plots of who has mastered what: profiles, attributes, and one respondent."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from cogdiag.checks import takes
from cogdiag.data.names import listing
from cogdiag.errors import InputError, UnavailableError
from cogdiag.likelihood.undetermined import mastery_limits, open_in_groups
from cogdiag.models.tables import group_labels
from cogdiag.reporting import canvas
from cogdiag.reporting.canvas import BLUE, FONT_SIZE, INK, MUTED, PALE, PALETTE, RED, RULE, plain
from cogdiag.reporting.plots.strips import strips
from cogdiag.reporting.verdicts import CERTAINTY, Verdict, skill_names, verdicts
from cogdiag.results.fit import Fit
from cogdiag.results.occasions import profiles_by_occasion


@takes(Fit)
def class_proportions(fit: Fit, ax: Axes | None = None, *, most: int = 16) -> Axes:
    """Plot the proportion of each profile; with groups or occasions, a bar for each.

    In a repeated test these are the respondents' mean probabilities, not the model's parameters.

    Parameters
    ----------
    fit : Fit
    ax : Axes, optional
    most : int
        Where there are more profiles, only this many of the largest are shown.

    Returns
    -------
    Axes
    """
    _require_respondents(fit)
    shares, pooled = pd.DataFrame(fit.estimates.class_proportions), fit.class_proportions
    if fit.model.occasions:
        shares = profiles_by_occasion(fit)
        pooled = shares.mean(axis=1)
    if len(shares) > most:
        shares = shares.loc[pooled.nlargest(most).index]
    ax = _bars(_in_words(shares, fit), ax)
    ax.set_xlabel("Share of respondents")
    ax.set_ylabel("Profile")
    return ax


@takes(Fit, attributewise=True)
def prevalence(fit: Fit, ax: Axes | None = None) -> Axes:
    """Plot the share who have mastered each attribute; with groups or occasions, a bar for each.

    Where the responses leave a prevalence open, a line spans its range in place of the bar.

    Parameters
    ----------
    fit : Fit
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    _require_respondents(fit)
    model = fit.model
    present, sample = fit.group_sizes > 0, fit.sample
    masters = [
        np.bincount(sample.groups, sample.weights * each, model.n_groups)
        for each in fit.posterior.marginals.T
    ]
    counts = pd.DataFrame(masters, skill_names(fit), list(model.groups) or None)
    shares = counts.loc[:, present] / fit.group_sizes[present]
    ranges = None
    if model.is_listable:
        is_open = open_in_groups(model, fit.identification, fit.class_sizes)[present].T
        limits = np.array(mastery_limits(model, fit.identification, fit.class_sizes))[:, present]
        shares, ranges = shares.mask(is_open), limits.T / fit.group_sizes[present, None]
    ax = _bars(_in_words(shares, fit), ax, ranges)
    ax.set(xlim=(0, 1.06), xlabel="Share who have mastered it")
    return ax


@takes(Fit, attributewise=True)
def profile(
    fit: Fit,
    respondent: Hashable,
    ax: Axes | None = None,
    *,
    certainty: float = CERTAINTY,
    occasion: Hashable = None,
) -> Axes:
    """Plot one respondent's probability of mastering each attribute.

    Parameters
    ----------
    fit : Fit
    respondent : str or int
        An id, as text; or a row's position from 0, which also tells repeated ids apart.
    ax : Axes, optional
    certainty : float
        The probability that "mastered" or "not yet" must have.
    occasion : str, optional
        With an id in a repeated test; by default the last at which the person responded.

    Returns
    -------
    Axes
    """
    chosen, occasions = _row_of(fit, respondent, occasion), fit.responses.occasions
    own_rows, title = [chosen], f"Respondent {plain(fit.responses.index[chosen])}"
    if occasions:  # each result rests on all of the person's responses
        own_rows = np.flatnonzero(occasions.persons == occasions.persons[chosen]).tolist()
        title += f", occasion {plain(occasions.names[occasions.of_row[chosen]])}"
    own, at = fit.calibration.evaluate(fit.responses.take(own_rows)), own_rows.index(chosen)
    found, probabilities = verdicts(own, certainty)[at], own.posterior.marginals[at]
    colours = {Verdict.MASTERED: BLUE, Verdict.NOT_YET: RED}
    ax, rows = canvas.axes(ax, 1 + 0.3 * len(found)), np.arange(len(found))
    ax.axvspan(1 - certainty, certainty, color=PALE, zorder=0)
    lengths = probabilities * [verdict.has_evidence for verdict in found]
    ax.barh(rows, lengths, 0.6, color=[colours.get(verdict, RULE) for verdict in found])
    for row, verdict in enumerate(found):
        ax.text(1.02, row, verdict.word, va="center", size=FONT_SIZE, color=INK)
    ax.set_yticks(rows, canvas.labels(skill_names(fit)))
    ax.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xlabel="Probability of mastery")
    ax.set_title(title, loc="left", size=FONT_SIZE + 1.5)
    return ax


def _in_words(shares: pd.DataFrame, fit: Fit) -> pd.DataFrame:
    """With the model's groups as columns in words, such as "group A, occasion 2"."""
    labels = group_labels(fit.model)
    names = {
        group: ", ".join(f"{kind} {name}" for kind, name in row.items())
        for group, row in labels.iterrows()
    }
    kinds = " at ".join(f"{kind}s" for kind in labels)
    return shares.rename(columns=names).rename_axis(columns=kinds)


def _require_respondents(fit: Fit) -> None:
    if not fit.n:
        raise UnavailableError("No respondent has any response, so there is nothing to plot.")


def _row_of(fit: Fit, respondent: Hashable, occasion: Hashable) -> int:
    labels, is_position = fit.responses.index, isinstance(respondent, int | np.integer)
    if occasion is not None and (is_position or not fit.responses.occasions):
        raise InputError("An occasion goes with an id, as text, in a repeated test.")
    if isinstance(respondent, int | np.integer):
        if not 0 <= respondent < len(labels):
            raise InputError(
                f"There is no row {respondent}: positions run from 0 to {len(labels) - 1}. "
                "Give an id as text."
            )
        return int(respondent)
    rows = np.flatnonzero(labels.map(str) == str(respondent)).tolist()
    if not rows:
        raise InputError(f"No respondent has the id {respondent!r}.")
    if occasions := fit.responses.occasions:
        rows.sort(key=lambda row: (fit.responses.answered[row], occasions.of_row[row]))
        by_name = {occasions.names[occasions.of_row[row]]: row for row in rows}
        if occasion is not None and str(occasion) not in by_name:
            raise InputError(
                f"Respondent {respondent!r} has the occasions {listing(by_name)}, not {occasion!r}."
            )
        return rows[-1] if occasion is None else by_name[str(occasion)]
    if len(rows) > 1:
        raise InputError(f"The id {respondent!r} is in rows {rows[:8]}: give one of those numbers.")
    return rows[0]


def _bars(shares: pd.DataFrame, ax: Axes | None, ranges: np.ndarray | None = None) -> Axes:
    """Horizontal bars with their values: a cluster per row, a colour per column.

    A missing value is drawn as its range, from `ranges` (rows x columns x the two ends). More
    columns than there are colours get a dot each.
    """
    n_rows, n_columns = shares.shape
    if n_columns > len(PALETTE):
        ax = canvas.axes(ax, 0.95 + 0.3 * n_rows)
        strips(ax, shares.to_numpy(), str(shares.columns.name))
    else:
        ax = canvas.axes(ax, 0.7 + 0.25 * (n_columns > 1) + n_rows * (0.09 + 0.14 * n_columns))
        _clusters(ax, shares, ranges)
    ax.set_yticks(range(n_rows), canvas.labels(shares.index))
    ax.set(xlim=(0, 1.1 * shares.fillna(1).to_numpy().max()), ylim=(n_rows - 0.5, -0.5))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    return ax


def _clusters(ax: Axes, shares: pd.DataFrame, ranges: np.ndarray | None) -> None:
    n_rows, n_columns = shares.shape
    thickness, bars = 0.74 / n_columns, []
    for at, values in enumerate(shares.to_numpy().T):
        rows = np.arange(n_rows) + (at - (n_columns - 1) / 2) * thickness
        colour = PALETTE[at % len(PALETTE)]
        bars.append(ax.barh(rows, np.nan_to_num(values), thickness, color=colour))
        for place, (row, end) in enumerate(zip(rows, values, strict=True)):
            label = f"{end:.1%}"
            if ranges is not None and np.isnan(end):
                start, end = ranges[place, at]
                ax.hlines(row, start, end, color=colour, linewidth=1.2)
                label = f"{start:.0%} to {end:.0%}"
            ax.text(
                end,
                row,
                f"\N{NO-BREAK SPACE}{label}",
                va="center",
                size=FONT_SIZE - 1,
                color=MUTED,
            )
    if n_columns > 1:
        canvas.legend(ax, bars, shares.columns)
