"""How accurate and how consistent the classifications are."""

from collections.abc import Iterator

import pandas as pd

from cogdiag.diagnostics.accuracy import Accuracy
from cogdiag.reporting.blocks import Block, Table, Text, missing, where
from cogdiag.reporting.sections.mastery import MOST_PROFILES
from cogdiag.results.fit import Fit
from cogdiag.results.prevalence import profiles_are_identified
from cogdiag.workflows.analysis import Analysis
from cogdiag.workflows.analysis.absent import present
from cogdiag.workflows.analysis.rules import LEAST_ACCURACY

_RULE = (
    f"Rule of thumb: accuracy of {LEAST_ACCURACY:.2f} is acceptable, and an attribute below it is "
    "bold. Accuracy for the whole profile falls with the number of attributes."
)


def blocks(analysis: Analysis) -> Iterator[Block]:
    yield from missing("Accuracy", analysis.accuracy)
    if analysis.occasions:
        yield Text(
            "These figures are over the sittings of all occasions. Each is classified by all of "
            "that person's responses, earlier and later ones too."
        )
    # Every model is judged by the chosen one's probabilities.
    tables = {
        name: _identified(each.table, analysis.fit, analysis.fits[name])
        for name, each in present(analysis.accuracy).items()
    }
    if result := analysis.accuracy[analysis.chosen]:
        yield from _of_chosen(
            result, tables[analysis.chosen], profiles_are_identified(analysis.fit), analysis.rows
        )
    if tables:
        long = pd.concat(tables, names=["model", "attribute"])
        yield Table("accuracy", "Accuracy and consistency under each model.", long, shown=False)
    wide = pd.DataFrame({name: table["accuracy"] for name, table in tables.items()})
    if len(tables) > 1 and wide.notna().any(axis=None):
        note = (
            "Each figure assumes that its model holds: a higher one does not show a better model."
        )
        if analysis.fit.is_sampled:
            wide = wide.rename(columns={analysis.chosen: "Reported"})
            note = (
                "A model's column tells how often its estimates, taken as true, would classify "
                "rightly. All are judged by the reported probabilities."
            )
        marked = where(wide[1:] < LEAST_ACCURACY)
        yield Table(
            None, "Accuracy under each model.", wide.rename_axis("attribute"), note, marked=marked
        )


def _identified(table: pd.DataFrame, *fits: Fit) -> pd.DataFrame:
    """`Accuracy.table`, without the figures that the responses leave open in any of the fits."""
    unknown = {name for fit in fits for name in fit.open_attributes}
    kept = [all(map(profiles_are_identified, fits)), *~table.index[1:].isin(unknown)]
    return table.where(pd.Series(kept, table.index), axis=0)


def _of_chosen(
    result: Accuracy, table: pd.DataFrame, has_profiles: bool, rows: str
) -> Iterator[Block]:
    table = table.rename_axis("attribute")
    note = (
        "Accuracy is the share classified correctly; consistency is Wang's gamma; retest is "
        f"Johnson and Sinharay's agreement with a parallel test. {_RULE}"
    )
    caption = f"Classification by {result.method.upper()}."
    if has_profiles:
        caption += f" Relative entropy: {result.entropy:.3f}."
    marked = where(table[["accuracy"]][1:] < LEAST_ACCURACY)
    yield Table(None, caption, table.tail(1) if len(table) == 2 else table, note, marked=marked)
    yield from (Text(note, "note") for note in result.notes)
    if not has_profiles:
        yield Text(
            "What the responses leave open has no figure here, whole profiles included.", "note"
        )
        return
    profiles, caption = result.profiles, "Accuracy for each true profile"
    yield Table("accuracy_profiles", f"{caption}.", profiles, shown=False)
    if len(profiles) > MOST_PROFILES:
        profiles = profiles.nlargest(MOST_PROFILES, "proportion")
        caption += f": the {MOST_PROFILES} largest"
    note = f"“Assigned” is the share of {rows} given the profile."
    yield Table(None, f"{caption}.", profiles, note)
