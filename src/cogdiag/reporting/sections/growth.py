"""What changed between the occasions: in all, in each group, and in the items."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from cogdiag.diagnostics.growth_differences import GrowthComparison
from cogdiag.reporting.blocks import Block, Missing, Plot, Table, Text, where
from cogdiag.reporting.plots.growth import draw_growth
from cogdiag.reporting.sections.groups import dif_blocks
from cogdiag.workflows.analysis import Absent, Analysis
from cogdiag.workflows.analysis.rules import LEVEL

_LABELS = ("attribute", "group", "versus", "occasion", "from", "to")
_MOVES = {"gain": (0, 1), "loss": (1, 0)}
_HOLM = f"The adjustment is Holm's, over the table; an adjusted p up to {LEVEL} is bold."


def blocks(analysis: Analysis) -> Iterator[Block]:
    parts = {
        "Prevalence at each occasion": (analysis.prevalence_by_occasion, _prevalence),
        "Growth": (analysis.growth, _growth),
        "Transitions": (analysis.transitions, _transitions),
        "Differences in growth": (analysis.growth_differences, _differences),
    }
    for topic, (result, build) in parts.items():
        if isinstance(result, Absent):
            yield Missing(topic, result.reason)
        elif result is not None:
            yield from build(result)
    if analysis.occasions and not analysis.is_noise:
        yield Text(
            "Each person's probability of having learnt and of having lost each attribute is in "
            "learning.csv. Go by that: two verdicts in mastery.csv can differ by chance."
        )
    if isinstance(analysis.drift, Absent):
        yield Missing("Drift", analysis.drift.reason)
    elif analysis.drift:
        yield from dif_blocks(analysis.drift, analysis.general)


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_index([name for name in table if name in _LABELS])


def _prevalence(table: pd.DataFrame) -> Iterator[Block]:
    caption = "Prevalence at each occasion, with 95% intervals."
    if table["prevalence"].count():
        note = (
            "The same people are tested each time, so judge a change by its own interval in the "
            "next table, not by whether these overlap."
        )
        yield Plot(caption, partial(draw_growth, table), note)
    yield Table("prevalence_by_occasion", caption, _labelled(table), shown=False)


def _growth(table: pd.DataFrame) -> Iterator[Block]:
    table = _labelled(table)
    note = "Before and after are the shares with mastery; lower and upper bound the 95% interval. "
    untested = table["se"].count() and not table["p"].count()
    note += "Without forgetting the model can only show growth: no test." if untested else _HOLM
    marked = where(table[["adjusted_p"]] <= LEVEL)
    yield Table("growth", "Growth in the share with mastery.", table, note, marked=marked)


def _transitions(table: pd.DataFrame) -> Iterator[Block]:
    yield Table("transitions", "Transition probabilities.", _labelled(table), shown=False)
    columns = {}
    for name, (before, after) in _MOVES.items():
        rows = _labelled(table[(table["before"] == before) & (table["after"] == after)])
        columns[name] = rows["probability"]
        columns |= {f"{name}, {end}": rows[end] for end in ("lower", "upper")}
    note = (
        "Gain is the probability that someone without the attribute has it the next time, and loss "
        "that someone with it no longer has; the others stay as they were. With 95% intervals."
    )
    if reasons := sorted(set(table["reason"]) - {""}):
        note += f" A dash: {'; '.join(reasons)}."
    yield Table(None, "Transitions between occasions.", pd.DataFrame(columns), note)


def _differences(result: GrowthComparison) -> Iterator[Block]:
    table, tests = _labelled(result.differences), _labelled(result.tests)
    note = (
        f"The growth of “group” less that of “versus”, with Wald tests. {_HOLM} Groups that start "
        "apart have different room to grow, and a difference shows the effect of a treatment "
        "only if people were assigned to it at random."
    )
    marked = where(table[["adjusted_p"]] <= LEVEL)
    yield Table("growth_differences", "Differences in growth.", table, note, marked=marked)
    caption = "Tests that all groups grew equally."
    yield Table("growth_tests", caption, tests, shown=len(table) > len(tests))
