"""Differences between groups: in mastery, and in how the items work."""

from collections.abc import Iterator
from functools import partial

from cogdiag.diagnostics.dif import DIF
from cogdiag.diagnostics.group_prevalence import GroupComparison
from cogdiag.interface import option
from cogdiag.reporting.blocks import Block, Missing, Plot, Table, Text, where
from cogdiag.reporting.canvas import PALETTE
from cogdiag.reporting.plots.dif import dif
from cogdiag.workflows.analysis import Absent, Analysis
from cogdiag.workflows.analysis.rules import LEVEL

_MOST_ITEMS = 40
CONFIRMATION = "Each item also had a score test, and the test with the larger p counts."
_SUBJECTS = {
    "group": ("dif", "DIF", "Differential item functioning (DIF)"),
    "occasion": ("drift", "drift", "Drift, a change in how an item works,"),
}


def blocks(analysis: Analysis) -> Iterator[Block]:
    if isinstance(analysis.groups, Absent):
        yield Missing("Comparison of prevalence", analysis.groups.reason)
    elif analysis.groups:
        yield from _prevalence(analysis.groups)
    if isinstance(analysis.dif, Absent):
        yield Missing("DIF", analysis.dif.reason)
    elif analysis.dif:
        yield from dif_blocks(analysis.dif, analysis.general)


def _prevalence(result: GroupComparison) -> Iterator[Table]:
    note = f"Estimates of the model, with 95% intervals. Standard errors: {result.description}."
    yield Table(
        "group_prevalence",
        "Prevalence by group.",
        result.prevalence.set_index(["attribute", "group"]),
        note,
    )
    table = result.differences.set_index(["attribute", "group", "versus"])
    note = f"Wald tests, with Holm's adjustment; an adjusted p up to {LEVEL} is bold."
    marked = where(table[["adjusted_p"]] <= LEVEL)
    yield Table("group_differences", "Differences in prevalence.", table, note, marked=marked)
    tests = result.tests.set_index("attribute")
    yield Table(
        "group_tests", "Tests that all groups are equal.", tests, shown=len(table) > len(tests)
    )


def dif_blocks(result: DIF, name: str) -> Iterator[Block]:
    """Tests of items between groups or between occasions, under the model of this name."""
    (key, short, long), unit = _SUBJECTS[result.unit], result.unit
    table, effects = result.table.set_index("item"), result.effects.set_index("item")
    yield Table(key, f"Tests of {short} under {name}.", table, shown=False)
    effects = effects.rename(columns={"group": unit})
    yield Table(f"{key}_effects", f"Effect sizes of {short}.", effects, shown=False)
    how = (
        "Wald tests, or by likelihood ratios where an estimate is on a bound, with every item"
        if result.method != "score"
        else "score tests, with only the flagged items"
    )
    sentences = [
        f"{long} was tested under {name} by {how} free to differ between "
        f"the {unit}s. {len(result.flagged) or 'None'} of the {table['p'].count()} tested items "
        "are flagged after Holm's adjustment.",
        CONFIRMATION if result.method == "confirmed" else "",
        result.untested,
        "Without anchors, a shift that most items share may be a difference in mastery: "
        f"run on its own, the test takes {option('anchors')} and {option('purify', True)}.",
    ]
    yield Text(" ".join(filter(None, sentences)))
    which = "each item that was freed" if result.untested else "each item"
    if result.effects["item"].nunique() > _MOST_ITEMS:
        which = f"the {_MOST_ITEMS} items of smallest p"
    note = (
        "A marker is the mean difference at equal profiles, and a tick its mean absolute value; "
        "they part where the direction changes with the profile. Flagged items are named in red."
    )
    if len(result.groups) > len(PALETTE) + 1:
        note = "A dot is a mean difference at equal profiles. Flagged items are named in red."
    yield Plot(f"Size of {short} for {which}.", partial(dif, result, most=_MOST_ITEMS), note)
    if result.flagged:
        flagged = table[table["flagged"]].drop(columns="flagged").sort_values("p")
        note = (
            f"Signed and unsigned are differences in expected score from {unit} {result.groups[0]}."
        )
        yield Table(None, f"Items flagged for {short}.", flagged, note)
