"""The model that each item can do with."""

from collections.abc import Iterator

from cogdiag.models.items import item_model
from cogdiag.reporting.blocks import Block, Missing, Table, where
from cogdiag.workflows.analysis import Absent, Analysis
from cogdiag.workflows.analysis.rules import MOST_SHARE_ON_BOUND

_RULES = {
    "simpler": "DINA or DINO is chosen if retained; else the retained model with the largest p.",
    "largest_p": "The retained model with the largest p is chosen.",
}


def blocks(analysis: Analysis) -> Iterator[Block]:
    if isinstance(selection := analysis.item_selection, Absent):
        yield Missing("Tests of item models", selection.reason)
        return
    if (tests := selection.table).empty:
        return
    yield Table(
        "item_model_tests", "Tests of reduced models.", tests.set_index("item"), shown=False
    )
    wide = tests.pivot(index="item", columns="model", values="p")
    wide = wide.loc[tests["item"].unique(), tests["model"].unique()].rename(columns=_title)
    note = (
        f"A model is retained (bold) if p exceeds {selection.alpha}. {_RULES[selection.rule]} "
        "Items that need one attribute are the same under every model."
    )
    if reasons := sorted(set(tests["reason"]) - {""}):
        note += f" No test (dash): {'; '.join(reasons)}."
    general = analysis.fits[analysis.general]
    if general.model.on_bound(general.estimates.probabilities).mean() > MOST_SHARE_ON_BOUND:
        note += " Many estimates sit on a bound, where these p-values are only rough."
    test = {"wald": "Wald", "lr": "Likelihood-ratio"}[selection.test]
    yield Table(
        "item_models",
        f"{test} tests of reduced models against {analysis.general}: p-values.",
        wide.assign(chosen=[_title(selection.models[item]) for item in wide.index]),
        note,
        dict.fromkeys(wide.columns, "p"),
        where(wide > selection.alpha),
    )


def _title(name: str) -> str:
    return item_model(name).title
