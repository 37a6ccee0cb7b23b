"""The items under the chosen model."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from cogdiag.models.tables import group_labels
from cogdiag.reporting.blocks import Block, Missing, Plot, Table, Text, where
from cogdiag.reporting.plots.items import draw_steps, panel_of
from cogdiag.reporting.plots.panels import pages
from cogdiag.results.occasions import with_occasion_column
from cogdiag.uncertainty.methods import Method
from cogdiag.workflows.analysis import Absent, Analysis
from cogdiag.workflows.analysis.findings import name_of
from cogdiag.workflows.analysis.rules import LEAST_DISCRIMINATION, MOST_RMSD


def blocks(analysis: Analysis) -> Iterator[Block]:
    fit, errors, name = analysis.fit, analysis.standard_errors, name_of(analysis.chosen)
    table = errors.items if errors else fit.item_probabilities
    yield from _plots(analysis, table)
    if isinstance(errors, Absent):
        yield Missing("Standard errors", errors.reason)
    else:
        yield from (Text(note, "note") for note in errors.notes)
    yield from _overview(analysis)
    caption = f"Success probabilities under {name}."
    yield Table("item_probabilities", caption, table.set_index("item"), shown=False)
    method: Method = "items" if analysis.options.errors == "items" else "full"
    caption = f"Coefficients under {name}, with standard errors by the method “{method}”."
    yield Table("coefficients", caption, fit.coefficients(se=method).set_index("item"), shown=False)


def _plots(analysis: Analysis, table: pd.DataFrame) -> Iterator[Plot]:
    model = analysis.fit.model
    steps = model.scored_steps
    key = ", ".join(f"{number} {name}" for number, name in enumerate(model.q.attributes, 1))
    note = (
        f"Under each name are the item's attributes ({key}), and under each bar which are mastered."
    )
    if "se" in table:
        note += " Lines are 95% intervals."
        if reasons := sorted(set(table["reason"]) - {""}):
            note += f" A grey bar has none: it is {' or '.join(reasons)}."
    for at, part in enumerate(pages([panel_of(model, step) for step in steps])):
        caption = (
            f"Success probabilities under {name_of(analysis.chosen)}{', continued' if at else ''}."
        )
        yield Plot(caption, partial(draw_steps, model, steps[part], table), note)


def _overview(analysis: Analysis) -> Iterator[Block]:
    fit, result = analysis.fit, analysis.item_fit
    model, table = fit.model, fit.guess_slip
    rows = [step.row for step in model.scored_steps]
    table.insert(0, "q-vector", ["".join(map(str, entries)) for entries in model.q.entries[rows]])
    note, marked = (
        "Guess is success with none of the item's attributes, and slip failure with all.",
        [],
    )
    if isinstance(result, Absent):
        yield Missing("Item fit", result.reason)
    else:
        table[result.table.columns] = result.table.to_numpy()[rows]
        marked += where(table[["discrimination"]] < LEAST_DISCRIMINATION)
        marked += where(table[["rmsd"]] > MOST_RMSD)
        note += (
            " GDI is the variance of success over profiles; RMSD and MD compare observed with "
            f"expected success. Rules of thumb: discrimination below {LEAST_DISCRIMINATION} is "
            f"weak, and RMSD above {MOST_RMSD} shows misfit; both are bold. "
        ) + " ".join(result.notes)
        if result.by_group is not None:
            parts = with_occasion_column(result.by_group.reset_index(), model)
            labels = list(group_labels(model))
            parts = parts.set_index(["item", *labels])
            yield Table(
                "items_by_group", f"Item fit by {' and '.join(labels)}.", parts, shown=False
            )
    yield Table("items", f"The items under {name_of(analysis.chosen)}.", table, note, marked=marked)
