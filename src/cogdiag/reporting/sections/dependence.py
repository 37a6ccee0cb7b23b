"""Residuals of items and of pairs, and the fit before and after dropping items."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from cogdiag.diagnostics.residuals import Residuals
from cogdiag.reporting.blocks import Block, Missing, Plot, Table, Text, missing, where
from cogdiag.reporting.plots.residuals import residual_heatmap
from cogdiag.reporting.sections.comparison import INDEX_FORMATS
from cogdiag.workflows.analysis import Absent, Analysis
from cogdiag.workflows.analysis.absent import present
from cogdiag.workflows.analysis.rules import LEVEL
from cogdiag.workflows.analysis.step_results import BeforeDropping, fit_indices
from cogdiag.workflows.analysis.wording import joined

_MOST_PAIRS = 15
_STATISTICS = {"proportion": "proportion", "correlation": "correlation", "log_odds": "log odds"}


def blocks(analysis: Analysis) -> Iterator[Block]:
    if analysis.before_dropping:
        yield from _before_and_after(analysis, analysis.before_dropping)
    yield from missing("Residuals", analysis.residuals)
    if results := present(analysis.residuals):
        yield from _summaries(results, analysis.options.adjust)
    if result := analysis.residuals[analysis.general]:
        yield from _pairs(result, analysis.general)


def _before_and_after(analysis: Analysis, before: BeforeDropping) -> Iterator[Block]:
    name, count = analysis.general, len(analysis.fit.model.q.items)
    labels = f"all {count + len(analysis.dropped)}", f"the {count} kept"

    def both(old: Any, new: Mapping[str, Any]) -> dict[str, Any]:
        return dict(zip(labels, (old, new[name]), strict=True))

    fits, residuals = both(before.fit, analysis.fits), both(before.residuals, analysis.residuals)
    criteria = {
        label: (each.n_params, each.deviance, each.aic, each.bic)
        for label, each in present(fits).items()
    }
    table = pd.DataFrame(criteria, ["parameters", "-2LL", "AIC", "BIC"]).T.reindex(labels)
    table = table.join(fit_indices(both(before.absolute_fit, analysis.absolute_fit)))
    table["significant residuals"] = [
        each.summary["significant"].sum() if each else float("nan") for each in residuals.values()
    ]
    note = (
        f"Dropped: {joined(analysis.dropped, 100)}. Fewer items always lower -2LL, AIC and BIC, so "
        "only the other columns can show a better fit."
    )
    formats = INDEX_FORMATS | dict.fromkeys(["-2LL", "AIC", "BIC"], ",.1f")
    formats |= dict.fromkeys(["parameters", "significant residuals"], ",.0f")
    caption = f"Fit of {name} before and after dropping items."
    yield Table("dropping", caption, table.rename_axis("items"), note, formats)
    if isinstance(before.absolute_fit, Absent):
        yield Missing("Fit on all items", before.absolute_fit.reason)
    caption = f"The largest residuals of {name} before and after dropping items."
    if results := present(residuals):
        long = pd.concat({label: each.summary for label, each in results.items()}, names=["items"])
        yield Table("dropping_residuals", caption, long, shown=False)
        yield _largest(long, caption, analysis.options.adjust)
    if before.residuals:
        yield from _heat_map(before.residuals, f"{name}, before dropping items")


def _summaries(results: dict[str, Residuals], adjust: str) -> Iterator[Table]:
    long = pd.concat({name: each.summary for name, each in results.items()}, names=["model"])
    yield Table("residual_summary", "Residuals of each model.", long, shown=False)
    yield _largest(long, "The largest residuals.", adjust)


def _largest(long: pd.DataFrame, caption: str, adjust: str) -> Table:
    columns, formats, marked = dict[str, pd.Series](), dict[str, str](), []
    for key, title in _STATISTICS.items():
        part, z, p = long.xs(key, level=1), f"{title} z", f"{title} p"
        columns |= {z: part["z"], p: part["adjusted_p"]}
        formats |= {z: ".2f", p: "p"}
        marked += [(name, p) for name in part.index[part["adjusted_p"] < LEVEL]]
    note = (
        "The largest |z| among the items' proportions correct, and among the pairs' transformed "
        f"correlations and log odds ratios, with {adjust.title()}-adjusted p. A p below {LEVEL} "
        "(bold) shows misfit."
    )
    return Table(None, caption, pd.DataFrame(columns), note, formats, marked)


def _heat_map(result: Residuals, under: str) -> Iterator[Plot]:
    if count := result.pairs["correlation_z"].count():
        note = (
            "Red pairs go together more than the model expects, blue ones less. A dot marks an "
            f"adjusted p below {LEVEL}."
        )
        if count < len(result.items) * (len(result.items) - 1) / 2:
            note += " Pairs without a correlation are white."
        caption = f"Residuals of item pairs under {under}."
        yield Plot(caption, partial(residual_heatmap, result), note)


def _pairs(result: Residuals, name: str) -> Iterator[Block]:
    pairs = result.pairs.set_index(["item_1", "item_2"])
    yield Table("residual_items", f"Residuals of items under {name}.", result.items, shown=False)
    yield Table("residual_pairs", f"Residuals of pairs under {name}.", pairs, shown=False)
    yield from _heat_map(result, name)
    headings = {
        "correlation_observed": "observed r",
        "correlation_expected": "expected r",
        "correlation_z": "z",
        "correlation_adjusted_p": "adjusted p",
        "log_odds_z": "log odds z",
        "log_odds_adjusted_p": "log odds p",
    }
    table = pairs[list(headings)].rename(columns=headings).rename_axis(["item", "with"])
    table = table[table[["adjusted p", "log odds p"]].min(axis=1) < LEVEL]
    if len(table):
        worst = table.sort_values("z", key=abs, ascending=False).head(_MOST_PAIRS)
        caption = f"Dependent pairs under {name}"
        caption += (
            f": the {len(worst)} strongest of {len(table):,}." if len(worst) < len(table) else "."
        )
        note = "Look for a shared passage or format, or for an attribute that the Q-matrix lacks."
        formats = {"log odds z": ".2f", "log odds p": "p"}
        yield Table(
            None, caption, worst, note, formats, where(worst[["adjusted p", "log odds p"]] < LEVEL)
        )
    if result.drop:
        yield Text(
            f"Without {joined(result.drop, 40)}, no residual is significant at these estimates."
        )
    yield from (Text(note, "note") for note in result.notes)
