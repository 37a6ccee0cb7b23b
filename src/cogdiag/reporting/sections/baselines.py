"""The chosen model beside no structure and one continuous ability."""

from collections.abc import Iterator

import pandas as pd

from cogdiag.diagnostics import inseparable
from cogdiag.diagnostics.baselines import LEAST_GAP, LEVEL, Baselines
from cogdiag.reporting.blocks import Block, Missing, Table, Text, where
from cogdiag.workflows.analysis import Absent, Analysis
from cogdiag.workflows.analysis.findings import left_out_by_row, name_of
from cogdiag.workflows.analysis.wording import p_value


def blocks(analysis: Analysis) -> Iterator[Block]:
    if isinstance(result := analysis.baselines, Absent):
        yield Missing("Baselines", result.reason)
        return
    name, criteria = name_of(analysis.chosen), result.table[["AIC", "BIC"]]
    note = (
        f"The lowest value is bold. Whether there is any structure is judged by a test of "
        f"independent items ({p_value(result.p)}; level {LEVEL}), since BIC often misses it in a "
        f"small sample. Between one ability and {name}, a gap of {LEAST_GAP} in BIC decides, "
        "with one check. BIC charges heavily for parameters, which favours the smaller model in a "
        f"small sample. So the winner must still lead by {LEAST_GAP} when each parameter costs "
        "only 1 point."
    )
    if analysis.is_by_person:
        note += (
            f" All three leave out {left_out_by_row(analysis)}, so these figures cannot be "
            "compared with those of the next section."
        )
    if analysis.occasions:
        note += " Here the diagnosis model has free class proportions at each occasion."
    yield Table(
        "baselines",
        f"Independent items, one continuous ability, and {name}.",
        result.table,
        note,
        dict.fromkeys(["-2LL", *criteria], ",.1f"),
        where(criteria == criteria.min()),
    )
    yield from _attributes(result, analysis)
    yield from (Text(note, "note") for note in result.notes)


def caution(analysis: Analysis) -> Iterator[Block]:
    """What opens a section on respondents, if the responses look like noise."""
    if analysis.is_noise:
        yield Text("These responses support no diagnosis. Do not rely on the figures below.")


def _attributes(result: Baselines, analysis: Analysis) -> Iterator[Block]:
    if (table := result.correlations) is not None:
        caption = "Tetrachoric correlations of the attributes."
        note = "Of the attributes themselves, not of the verdicts; rough in a small sample."
        if analysis.occasions:
            note += " They are over all occasions together."
        yield Table("attribute_correlations", caption, table, note, dict.fromkeys(table, "z.2f"))
    if shares := result.total_score:
        note = (
            "Each attribute has its own best cut-off, and a verdict is a probability of mastery "
            "above or below a half. The nearer to 100%, the less the profile adds."
        )
        if shares.profile is None:
            note += " What the responses leave open has no figure."
        caption = (
            f"{analysis.rows.title()} that the total score alone classifies as this report does."
        )
        yield Table("total_score", caption, shares.to_frame(), note, {"share": ".1%"})
    if result.inseparable:
        pairs = pd.DataFrame(result.inseparable).set_index(["first", "second"]).astype(float)
        note = (
            "“Differing” is the share with one attribute but not the other; p tests whether it is "
            f"as high as the limit, where their kappa would be {inseparable.KAPPA}. Dashes: every "
            "item that needs one needs the other."
        )
        formats = dict.fromkeys(["differing", "limit"], ".1%")
        yield Table(
            "inseparable", "Attributes that the data cannot tell apart.", pairs, note, formats
        )
