"""How accurate and how consistent the classifications are."""

from collections.abc import Iterator

import pandas as pd

from cogdiag.diagnostics.accuracy import Accuracy
from cogdiag.reporting.blocks import Block, Table, Text, missing, where
from cogdiag.reporting.sections.mastery import MOST_PROFILES
from cogdiag.workflows.analysis import Analysis
from cogdiag.workflows.analysis.absent import present
from cogdiag.workflows.analysis.findings import name_of
from cogdiag.workflows.analysis.rules import LEAST_ACCURACY

_RULE = (
    f"Rule of thumb: accuracy of {LEAST_ACCURACY:.2f} is acceptable, and an attribute below it is "
    "bold. Accuracy for the whole profile falls with the number of attributes."
)


def blocks(analysis: Analysis) -> Iterator[Block]:
    yield from missing("Accuracy", analysis.accuracy)
    if result := analysis.accuracy[analysis.chosen]:
        yield from _of_chosen(result)
    if results := present(analysis.accuracy):
        long = pd.concat(
            {name: each.table for name, each in results.items()}, names=["model", "attribute"]
        )
        yield Table("accuracy", "Accuracy and consistency under each model.", long, shown=False)
    if len(results) > 1:
        wide = pd.DataFrame({name: each.table["accuracy"] for name, each in results.items()})
        note = (
            "Each figure assumes that its model holds: a higher one does not show a better model."
        )
        if analysis.fit.is_sampled:
            note = (
                f"The column of {name_of(analysis.chosen)} is as above. The others tell how often "
                "that model's own estimates would classify rightly, by the same probabilities."
            )
        marked = where(wide[1:] < LEAST_ACCURACY)
        yield Table(
            None, "Accuracy under each model.", wide.rename_axis("attribute"), note, marked=marked
        )


def _of_chosen(result: Accuracy) -> Iterator[Block]:
    table = result.table.rename_axis("attribute")
    note = (
        "Accuracy is the share classified correctly; consistency is Wang's gamma; retest is "
        f"Johnson and Sinharay's agreement with a parallel test. {_RULE}"
    )
    caption = f"Classification by {result.method.upper()}. Relative entropy: {result.entropy:.3f}."
    marked = where(table[["accuracy"]][1:] < LEAST_ACCURACY)
    yield Table(None, caption, table.tail(1) if len(table) == 2 else table, note, marked=marked)
    yield from (Text(note, "note") for note in result.notes)
    profiles, caption = result.profiles, "Accuracy for each true profile"
    yield Table("accuracy_profiles", f"{caption}.", profiles, shown=False)
    if len(profiles) > MOST_PROFILES:
        profiles = profiles.nlargest(MOST_PROFILES, "proportion")
        caption += f": the {MOST_PROFILES} largest"
    note = "“Assigned” is the share of respondents who are given the profile."
    yield Table(None, f"{caption}.", profiles, note)
