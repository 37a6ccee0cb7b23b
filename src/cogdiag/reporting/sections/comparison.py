"""Relative and absolute fit of the models, and the tests between them."""

from collections.abc import Iterator, Mapping

import pandas as pd

from cogdiag.diagnostics.likelihood_ratio import LRTest
from cogdiag.reporting.blocks import Block, Missing, Table, Text, missing, where
from cogdiag.workflows.analysis import Absent, Analysis
from cogdiag.workflows.analysis.absent import present
from cogdiag.workflows.analysis.candidates import MIX
from cogdiag.workflows.analysis.rules import LEVEL, MOST_RMSEA2, MOST_SRMSR

_CRITERIA = ["AIC", "AICc", "BIC", "CAIC", "SABIC"]
INDEX_FORMATS = {"M2": ",.1f"} | dict.fromkeys(["RMSEA2", "lower", "upper", "SRMSR"], ".4f")


def blocks(analysis: Analysis) -> Iterator[Block]:
    for name, absent in analysis.not_fitted.items():
        yield Missing(name, absent.reason)
    yield _criteria(analysis)
    yield from _absolute_fit(analysis)
    yield from missing("LR tests", analysis.lr_tests)
    if tests := present(analysis.lr_tests):
        note = "A small p means that the simpler model fits worse."
        note += " The same data chose the mix, so its p is too high." * (MIX in tests)
        yield _tests("lr_tests", f"Likelihood-ratio tests against {analysis.general}.", tests, note)
    if isinstance(test := analysis.hierarchy_test, Absent):
        yield Missing("Test of the hierarchy", test.reason)
    elif test:
        caption = "Test of the hierarchy against the model without one."
        yield _tests("hierarchy_test", caption, {analysis.general: test}, test.note)


def _criteria(analysis: Analysis) -> Table:
    table, formats = analysis.comparison, dict.fromkeys(["-2LL", *_CRITERIA], ",.1f")
    criteria, several = table[_CRITERIA], len(table) > 1
    note = (
        "Lower is better, and the lowest is bold. A gap of 10 in BIC is strong evidence. " * several
    )
    note += "The criteria use the nominal number of parameters; “identified” leaves out the "
    note += "proportions of profiles that no item tells apart."
    note += " Mixed was chosen item by item on these data, which flatters it." * (
        MIX in table.index
    )
    marked = where(criteria < criteria.min() + 0.01) if several else ()
    return Table("model_comparison", "Relative fit.", table, note, formats, marked)


def _absolute_fit(analysis: Analysis) -> Iterator[Block]:
    results = present(analysis.absolute_fit)
    note = (
        f"Rules of thumb: RMSEA2 up to {MOST_RMSEA2} and SRMSR up to {MOST_SRMSR} are acceptable, "
        f"and SRMSR below 0.05 is good. A p below {LEVEL} rejects exact fit, as it often does in "
        "large samples; small samples raise SRMSR. Lower and upper bound RMSEA2's 90% interval."
    )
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
    columns += ["replicates"] * any(test.replicates for test in tests.values())
    rows = [[getattr(test, column) for column in columns] for test in tests.values()]
    frame = pd.DataFrame(rows, pd.Index(tests, name="model"), columns)
    return Table(name, caption, frame, note, marked=where(frame[["p"]] <= LEVEL))
