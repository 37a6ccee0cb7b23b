"""What changed between the occasions of a repeated test, in plain sentences."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from cogdiag.diagnostics.dif import DIF
from cogdiag.diagnostics.growth_differences import GrowthComparison
from cogdiag.interface import option
from cogdiag.results.fit import Fit
from cogdiag.workflows.analysis.rules import LEAST_STEADY_ITEMS, LEVEL
from cogdiag.workflows.analysis.wording import counted, joined, percent

_MOST_GROUPS_LISTED = 4
_MOST_ITEMS_TO_FREE = 12  # a longer list is too long to type


def growth_findings(table: pd.DataFrame) -> Iterator[str]:
    """From the first occasion to the last, in each group."""
    first, last = table["from"].iloc[0], table["to"].iloc[-1]
    whole = table[(table["from"] == first) & (table["to"] == last)]
    period = f"from occasion {first} to {last}"
    if "group" not in whole:
        yield f"Share with mastery {period} (change in points; 95% interval): {_shares(whole)}."
        yield f"{_significance(whole)}."
    elif (count := whole["group"].nunique()) > _MOST_GROUPS_LISTED:
        yield f"The report gives the growth of each of the {count} groups {period}."
    else:
        yield f"Share with mastery {period} (change in points; 95% interval)."
        for group, rows in whole.groupby("group", sort=False):
            if rows["growth"].count():
                yield f"Group {group}: {_shares(rows)}. {_significance(rows)}."
            else:
                yield f"Group {group}: unknown ({rows['reason'].iloc[0]})."
    if len(whole) < len(table):
        yield "The report has each step from one occasion to the next."


def _shares(rows: pd.DataFrame) -> str:
    texts = []
    for row in rows.to_dict("records"):
        if np.isnan(row["growth"]):
            texts.append(f"{row['attribute']} unknown ({row['reason']})")
            continue
        ends = f"{percent(row['before'])} to {percent(row['after'])}"
        texts.append(f"{row['attribute']} {ends} ({_points(row, 'growth')})")
    return joined(texts)


def _points(row: dict, column: str) -> str:
    """A difference of shares and its interval, in percentage points."""
    value, lower, upper = (f"{100 * row[name]:+z.1f}" for name in (column, "lower", "upper"))
    return f"{value}; no interval" if np.isnan(row["lower"]) else f"{value}; {lower} to {upper}"


def _significance(rows: pd.DataFrame) -> str:
    if not rows["p"].count():
        if rows["se"].count():
            return "A model without forgetting can only show growth, so there is no test of it"
        return "No change could be tested"
    sure = rows[rows["adjusted_p"] <= LEVEL]
    if sure.empty:
        which = "tested change" if rows["p"].hasnans else "change"
        return f"No {which} is significant after Holm's adjustment"
    kinds = {"rise": sure["growth"] > 0, "fall": sure["growth"] < 0}
    parts = (
        f"the {kind} in {joined(sure['attribute'][at])}" for kind, at in kinds.items() if any(at)
    )
    return f"Significant after Holm's adjustment: {'; '.join(parts)}"


def difference_findings(result: GrowthComparison) -> Iterator[str]:
    """Where the groups grew differently."""
    tests, pairs = result.tests, result.differences
    differing = tests["attribute"][tests["adjusted_p"] <= LEVEL].unique()
    if len(differing):
        yield f"The groups differ significantly in their growth on {joined(differing)}."
        if len(pairs) == len(tests):
            rows = pairs[pairs["adjusted_p"] <= LEVEL].to_dict("records")
            gaps = joined(
                f"{row['attribute']} from occasion {row['from']} to {row['to']} "
                f"({_points(row, 'difference')})"
                for row in rows
            )
            one, other = pairs[["group", "versus"]].iloc[0]
            yield f"Group {one} less group {other}, in points: {gaps}."
    elif tests["p"].count():
        yield "No test shows that the groups differ in their growth."
    for reason, untested in tests[tests["p"].isna()].groupby("reason"):
        names = joined(untested["attribute"].unique(), word="or")
        yield f"Not all of the growth on {names} could be compared between the groups ({reason})."


def drift_findings(result: DIF) -> Iterator[str]:
    """How many items work differently at different occasions."""
    if tested := int(result.table["p"].count()):
        flagged = len(result.flagged) or "none"
        yield f"Tests of drift between the occasions flag {flagged} of {counted(tested, 'item')}."
    yield from filter(None, [result.untested])


def drift_advice(result: DIF, fit: Fit) -> Iterator[str]:
    """Free the flagged items, unless too few would be left to tie the occasions together."""
    if not (flagged := result.flagged):
        return
    text = f"At equal mastery the occasions differ on {joined(flagged)}"
    if set(flagged) <= set(fit.model.copies):
        yield f"{text}; the figures for growth already allow for it."
        return
    freed = [item for item in fit.model.q.items if item in {*flagged, *fit.model.copies}]
    if loose := _loosely_tied(fit, freed):
        yield (
            f"{text}. Freeing them would leave too few steady items on {joined(loose)}, whose "
            "growth cannot be told from a change in the items. Treat it with caution."
        )
        return
    text += ", which can pass for growth. Review the content, and see what growth remains with"
    if len(freed) <= _MOST_ITEMS_TO_FREE:
        yield f"{text} {option('free_items', freed)}"
    else:
        yield f"{text} {option('free_items')}; the report lists the items."


def _loosely_tied(fit: Fit, freed: Iterable[str]) -> list[str]:
    """The attributes that would lose half of their repeated items, or keep too few of them."""
    q, responses = fit.model.q, fit.responses
    assert responses.occasions
    needs = pd.DataFrame(q.entries > 0).groupby(q.item_of_row).any().to_numpy()
    taken = pd.DataFrame(responses.scores >= 0).groupby(responses.occasions.of_row).any()
    repeated = needs & (taken.sum().to_numpy() > 1)[:, None]
    is_freed = np.isin(q.items, list(freed))
    steady, lost = repeated[~is_freed].sum(axis=0), repeated[is_freed].sum(axis=0)
    is_loose = (lost > 0) & ((steady < LEAST_STEADY_ITEMS) | (steady <= lost))
    return [name for name, loose in zip(q.attributes, is_loose, strict=True) if loose]
