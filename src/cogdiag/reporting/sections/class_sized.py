"""The report on a class: what is known of mastery, and what was observed."""

from collections.abc import Iterator, Mapping
from itertools import compress

import numpy as np
import pandas as pd

from cogdiag.reporting.blocks import Block, Plot, Table, Text
from cogdiag.workflows.analysis import Analysis

# Of the full report's sections, whether their first figure stays, and which of their tables.
_KEPT = {
    "Mastery": (True, {"prevalence_interval"}),
    "Change between occasions": (True, {"growth", "growth_differences"}),
    "Q-matrix": (False, {"attributes", "q_changes"}),
}


def sections(analysis: Analysis, full: Mapping[str, list[Block]]) -> dict[str, list[Block]]:
    """The parts of the `full` report that a class-sized sample supports."""
    found: dict[str, list[Block]] = {}
    for heading, (has_plot, names) in _KEPT.items():
        blocks = full.get(heading, [])
        tables = [each for each in blocks if isinstance(each, Table) and each.name in names]
        plots = [each for each in blocks if isinstance(each, Plot)][: has_plot and bool(tables)]
        found[heading] = [*plots, *tables] if heading == "Q-matrix" or not analysis.is_noise else []
    found["Covariates"] = full.get("Covariates", [])
    found["Items"] = list(_items(analysis))
    found["Methods"] = list(_methods(analysis))
    return {heading: blocks for heading, blocks in found.items() if blocks}


def _items(analysis: Analysis) -> Iterator[Table]:
    responses, q = analysis.fit.responses, analysis.fit.model.q
    needs = pd.DataFrame(q.entries > 0).groupby(q.item_of_row).any().to_numpy()
    table = pd.DataFrame(
        {"needs": [", ".join(compress(q.attributes, row)) for row in needs]},
        pd.Index(q.items, name="item"),
    )
    shares = pd.DataFrame(np.where(responses.scores < 0, np.nan, responses.scores / q.max_scores))
    if occasions := responses.occasions:
        for at, means in shares.groupby(occasions.of_row).mean().iterrows():
            table[f"right: {occasions.names[at]}"] = means.to_numpy()
    else:
        table["answered"], table["right"] = shares.count().to_numpy(), shares.mean().to_numpy()
    formats = {name: ".0%" for name in table if name.startswith("right")}
    caption = "The share of each item's points that was earned, among those who answered it."
    yield Table(None, caption if q.graded else "How many answers were right.", table, "", formats)


def _methods(analysis: Analysis) -> Iterator[Text]:
    text = (
        "A cognitive diagnosis model gives each respondent's probability of mastery from all of "
        "their answers, and from what the Q-matrix says that each item needs."
    )
    if analysis.fit.is_sampled:
        text += " It allows for how little so few respondents show about the items."
    yield Text(f"{text} The statistics that this page leaves out are in tables.xlsx.")
    yield from (Text(note, "note") for note in analysis.fit.responses.notes)
