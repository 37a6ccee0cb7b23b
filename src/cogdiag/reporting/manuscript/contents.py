"""What a manuscript holds, whichever format it is written in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cogdiag import progress
from cogdiag.reporting.blocks import Block, Plot, Table, Text
from cogdiag.reporting.canvas import save_for_print
from cogdiag.reporting.manuscript.prose import Line, Prose, printable
from cogdiag.reporting.manuscript.references import Work, with_citations
from cogdiag.reporting.manuscript.tables import PORTRAIT, ApaTable, apa_tables
from cogdiag.workflows.analysis import Analysis

FIGURES = "figures"
_APPENDIX = ("q_before_dropping", "q_matrix", "coefficients")  # tables that the page leaves out
_TALLEST = 7.2  # inches, which leaves room for a title and a note


class ApaFigure(NamedTuple):
    """A numbered figure, whose files are `stem` with .pdf and with .png."""

    number: str
    title: Line
    note: Line
    stem: str
    width: float  # inches


@dataclass(frozen=True)
class Manuscript:
    """The parts, in APA's order."""

    title: str
    method: list[Line]
    references: list[Work]
    tables: list[ApaTable]
    figures: list[ApaFigure]
    appendix: list[ApaTable]


def manuscript_of(
    analysis: Analysis, sections: Mapping[str, list[Block]], title: str, folder: Path
) -> Manuscript:
    """Set the report's blocks in APA style, and draw its figures into `folder`."""
    prose, blocks = Prose(_names(analysis)), [each for part in sections.values() for each in part]
    paragraphs = [b.text for b in sections["Methods"] if isinstance(b, Text) and b.kind != "note"]
    if analysis.is_noise:
        paragraphs.insert(0, analysis.findings[0])
    paragraphs, works = with_citations(paragraphs, prose)
    tables = [each for each in blocks if isinstance(each, Table)]
    extra = [each for name in _APPENDIX for each in tables if each.name == name]
    return Manuscript(
        printable(title),
        [prose.line(text) for text in paragraphs],
        works,
        _numbered((each for each in tables if each.shown), "", prose),
        _drawn([each for each in blocks if isinstance(each, Plot)], folder, prose),
        _numbered(extra, "A", prose),
    )


def _names(analysis: Analysis) -> set[str]:
    q, responses = analysis.fit.model.q, analysis.fit.responses
    terms = responses.covariates.terms if responses.covariates else ()
    people = *analysis.cohorts, *analysis.occasions, *terms
    return {*q.items, *q.attributes, *analysis.dropped, *people}


def _numbered(tables: Iterable[Table], prefix: str, prose: Prose) -> list[ApaTable]:
    return [
        part
        for number, table in enumerate(tables, 1)
        for part in apa_tables(table, f"{prefix}{number}", prose)
    ]


def _drawn(plots: list[Plot], folder: Path, prose: Prose) -> list[ApaFigure]:
    (folder / FIGURES).mkdir(parents=True)
    figures = []
    with progress.task("Figures for print", len(plots)) as advance:
        for number, plot in enumerate(plots, 1):
            stem = f"{FIGURES}/figure-{number}"
            width, height = save_for_print(plot.draw, folder / stem)
            title, more = prose.title_and_rest(plot.caption)
            note = prose.note(f"{more} {plot.note}")
            fitted = min(width, PORTRAIT, width * _TALLEST / height)
            figures.append(ApaFigure(str(number), title, note, stem, fitted))
            advance(1)
    return figures
