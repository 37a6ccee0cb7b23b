"""What the Q-matrix can measure, and what the data suggest for it."""

from collections.abc import Iterator
from functools import partial

from cogdiag.diagnostics.q_check import QCheck
from cogdiag.diagnostics.q_evidence import LEAST_BAYES_FACTOR
from cogdiag.diagnostics.q_validation import QValidation
from cogdiag.reporting.blocks import Block, Missing, Plot, Table, Text
from cogdiag.reporting.plots.mesa import mesa, panels_of, points_by_item
from cogdiag.reporting.plots.panels import pages
from cogdiag.results.prevalence import profiles_are_identified
from cogdiag.workflows.analysis import Absent, Analysis
from cogdiag.workflows.analysis.findings import name_of
from cogdiag.workflows.analysis.wording import counted

_MOST_MESAS = 20


def blocks(analysis: Analysis) -> Iterator[Block]:
    yield Table("q_matrix", "The Q-matrix in use.", analysis.fit.model.q.as_table(), shown=False)
    if before := analysis.before_dropping:
        whole = before.q.as_table()
        yield Table("q_before_dropping", "The Q-matrix before dropping.", whole, shown=False)
    if isinstance(check := analysis.q_check, Absent):
        yield Missing("Check of the Q-matrix", check.reason)
    else:
        yield Text(" ".join(_findings(check, analysis)))
        table = check.attributes.copy()
        table.insert(0, "number", range(1, len(table) + 1))
        if before and before.q_check:
            table = table.join(before.q_check.attributes.add_suffix(" before dropping"))
        note = (
            "Profiles and q-vectors list the attributes in this order. “Alone” counts the items "
            "that need nothing else. Rule of thumb: at least three items each, one of them alone."
        )
        yield Table("attributes", "Items per attribute.", table, note)
    if isinstance(validation := analysis.q_validation, Absent):
        yield Missing("Q-matrix validation", validation.reason)
    else:
        yield from _validation(validation)


def _findings(check: QCheck, analysis: Analysis) -> tuple[str, ...]:
    """The check knows only the Q-matrix, so its last word gives way to what the responses show."""
    errors = analysis.standard_errors
    singular = errors and errors.rank != errors.n_params
    if check.identifiable in ("yes", "generically") and (
        singular or not profiles_are_identified(analysis.fit)
    ):
        return (
            *check.findings[:-1],
            f"It can identify {analysis.general} where enough respondents answer every item, but "
            f"these responses do not determine every parameter of {name_of(analysis.chosen)}.",
        )
    return check.findings


def _validation(validation: QValidation) -> Iterator[Block]:
    changes, count = validation.changes, len(validation.current)
    if validation.pvaf.shape[1] == 1:
        yield from map(Text, validation.notes)
        return
    rule = f"At a cut-off of {validation.cutoff:.2f}"
    if validation.method == "evidence":
        rule = f"Asking a Bayes factor of {LEAST_BAYES_FACTOR} for each change"
    yield Text(
        f"{rule}, validation suggests another q-vector for "
        f"{len(changes) or 'none'} of the Q-matrix's {counted(count, 'row')}. "
        + " ".join(validation.notes)
    )
    yield Table("q_suggested", "The suggested Q-matrix.", validation.suggested, shown=False)
    yield Table(
        "q_mesa", "The best q-vector of each size.", validation.mesa.set_index("item"), shown=False
    )
    note = (
        "PVAF is the share of the item's variance over profiles that a vector accounts for. No "
        "change was applied; to try them, pass tables/q_suggested.csv as the Q-matrix."
    )
    if "log10_bf" in changes:
        note += " Log10 BF is the Bayes factor as a power of ten: 2 means 100 to 1 for the change."
    if validation.recurrence is not None:
        caption = "Share of bootstrap samples that change each entry."
        yield Table("q_recurrence", caption, validation.recurrence, shown=False)
        note += (
            f" Recurrence is the share of {validation.n_replicates} bootstrap samples that agree."
        )
    if len(changes):
        yield Table("q_changes", "Suggested changes.", changes, note, {"recurrence": ".0%"})
    yield from _mesas(validation)


def _mesas(validation: QValidation) -> Iterator[Plot]:
    changes, which = validation.changes, "the items with a suggested change"
    items = list(changes.index)
    if len(items) > _MOST_MESAS:
        kept = changes["pvaf_current"].nsmallest(_MOST_MESAS).index
        items, which = (
            [item for item in items if item in kept],
            f"the {_MOST_MESAS} changed items of lowest PVAF",
        )
    elif not items:
        items = list(validation.current.index[:_MOST_MESAS])
        which = (
            "all items"
            if len(items) == len(validation.current)
            else f"the first {len(items)} items"
        )
    points = points_by_item(validation, items)
    note = (
        "A sound vector lies at the edge of the plateau; the dashed line is the cut-off. In small "
        "samples chance alone makes PVAF rise with every attribute."
    )
    for at, part in enumerate(pages(panels_of(points)) if points else ()):
        caption = f"Mesa plots of {which}{', continued' if at else ''}."
        yield Plot(caption, partial(mesa, validation, items=list(points)[part]), note)
