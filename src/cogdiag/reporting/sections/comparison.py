"""Relative and absolute fit of the models, and the tests between them."""

from collections.abc import Iterator, Mapping

import pandas as pd

from cogdiag.diagnostics.likelihood_ratio import LRTest
from cogdiag.reporting.blocks import Block, Missing, Table, Text, missing, where
from cogdiag.workflows.analysis import Absent, Analysis
from cogdiag.workflows.analysis.absent import present
from cogdiag.workflows.analysis.candidates import MIX, TIE
from cogdiag.workflows.analysis.findings import left_out_by_row, name_of
from cogdiag.workflows.analysis.rules import LEVEL, MOST_RMSEA2, MOST_SRMSR
from cogdiag.workflows.analysis.wording import joined

_CRITERIA = ["AIC", "AICc", "BIC", "CAIC", "SABIC"]
INDEX_FORMATS = {"M2": ",.1f"} | dict.fromkeys(["RMSEA2", "lower", "upper", "SRMSR"], ".4f")


def blocks(analysis: Analysis) -> Iterator[Block]:
    for name, absent in analysis.not_fitted.items():
        yield Missing(name, absent.reason)
    yield from _criteria(analysis)
    yield from _higher_order(analysis)
    yield from _absolute_fit(analysis)
    yield from missing("LR tests", analysis.lr_tests)
    if tests := present(analysis.lr_tests):
        caption = f"Likelihood-ratio tests against {analysis.general}."
        yield _tests("lr_tests", caption, tests, " ".join(_on_tests(analysis, tests)))
    if isinstance(test := analysis.hierarchy_test, Absent):
        yield Missing("Test of the hierarchy", test.reason)
    elif test:
        caption = "Test of the hierarchy against the model without one."
        yield _tests("hierarchy_test", caption, {analysis.general: test}, test.note)


def _criteria(analysis: Analysis) -> Iterator[Table]:
    table, notes, marked = analysis.comparison, [], []
    yield Table("model_comparison", "Relative fit.", table, shown=False)
    shown = table.drop(columns="note")
    if len(table) > 1:
        notes.append(
            "The lowest value is the best, and bold. A gap of 10 in BIC is strong evidence."
        )
        marked = where(table[_CRITERIA] < table[_CRITERIA].min() + TIE)
    if table["search"].any():
        notes.append(
            "The mix was chosen item by item on these data, so each of its criteria includes a "
            "charge for that search: ln N for each item that had a choice."
        )
    else:
        shown = shown.drop(columns="search")
    if (table["identified"] == table["parameters"]).all():
        shown = shown.drop(columns="identified")
    else:
        notes.append(
            "The criteria use the nominal number of parameters; “identified” leaves out the "
            "proportions of profiles that no item tells apart."
        )
    for note, rows in table[table["note"] != ""].groupby("note"):
        notes.append(f"{joined(rows.index) if len(rows) < len(table) else 'Note'}: {note}.")
    formats = dict.fromkeys(["-2LL", "search", *_CRITERIA], ",.1f")
    yield Table(None, "Relative fit.", shown, " ".join(notes), formats, marked)


def _higher_order(analysis: Analysis) -> Iterator[Block]:
    if isinstance(trial := analysis.higher_order, Absent):
        yield Missing("A higher-order structure", trial.reason)
    elif trial:
        text = (
            f"A higher-order structure was tried too. Its best model, {name_of(trial.title)}, "
            f"reached a BIC of {trial.bic:,.1f}"
        )
        if trial.title in analysis.fits:
            others = analysis.fits[analysis.general].model.structure_name
            text += f"; the other models have the {others} structure"
        elif trial.bic < analysis.comparison["BIC"].min() and not trial.fit.converged:
            text += ", but did not converge"
        yield Text(f"{text}.", "note")


def _on_tests(analysis: Analysis, tests: Mapping[str, LRTest]) -> Iterator[str]:
    yield f"The statistic is the model's -2LL less that of {analysis.general}."
    yield "A small p means that the simpler model fits worse."
    if analysis.fit.model.monotone and not analysis.options.bootstrap:
        yield "It is too high for DINA and DINO, and can be too low if attributes have few items."
    if any(name.endswith(MIX) for name in tests):
        yield "The same data chose the mix, so its p is too high."
    yield from dict.fromkeys(test.note for test in tests.values() if test.note)


def _absolute_fit(analysis: Analysis) -> Iterator[Block]:
    results = present(analysis.absolute_fit)
    note = (
        f"Rules of thumb: RMSEA2 up to {MOST_RMSEA2} and SRMSR up to {MOST_SRMSR} are acceptable, "
        f"and SRMSR below 0.05 is good. A p below {LEVEL} rejects exact fit, as it often does in "
        "large samples; small samples raise SRMSR. Lower and upper bound RMSEA2's 90% interval."
    )
    if analysis.is_by_person:
        note += f" These figures judge the items, and leave out {left_out_by_row(analysis)}."
    if analysis.occasions:
        note += " Each occasion has free class proportions, and a person counts as a cluster."
    if results:
        yield Table("absolute_fit", "Absolute fit.", analysis.fit_indices, note, INDEX_FORMATS)
    for note in dict.fromkeys(note for each in results.values() for note in each.notes):
        yield Text(note, "note")
    yield from missing("Absolute fit", analysis.absolute_fit)
    yield from missing(
        "M2", {name: each.reason and Absent(each.reason) for name, each in results.items()}
    )


def _tests(name: str, caption: str, tests: Mapping[str, LRTest], note: str) -> Table:
    columns = ["statistic", "df", "p", "method"]
    if any(test.replicates for test in tests.values()):
        columns.append("replicates")
    rows = [[getattr(test, column) for column in columns] for test in tests.values()]
    frame = pd.DataFrame(rows, pd.Index(tests, name="model"), columns)
    return Table(name, caption, frame, note, marked=where(frame[["p"]] <= LEVEL))
