"""Write an analysis into a folder: its report, tables, model and respondents' results."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from cogdiag import progress
from cogdiag.checks import takes
from cogdiag.data import write_csv
from cogdiag.data.descriptions import as_descriptions
from cogdiag.errors import InputError
from cogdiag.reporting.analysis_json import earlier_run, write_json
from cogdiag.reporting.blocks import Block, Table
from cogdiag.reporting.feedback import own_pages
from cogdiag.reporting.folder import replacing_files, require_room
from cogdiag.reporting.manuscript.files import LATEX, WORD, write_manuscript
from cogdiag.reporting.page import is_own_page, write_page
from cogdiag.reporting.page_options import TITLE, PageOptions
from cogdiag.reporting.sections import class_sized, sections_of
from cogdiag.reporting.teacher_files import APART, chosen_pages, page_files, write_pages
from cogdiag.reporting.verdicts import CERTAINTY
from cogdiag.reporting.workbook import Tables, writing_workbook
from cogdiag.results.occasions import learning_table
from cogdiag.workflows.analysis import Analysis
from cogdiag.workflows.analysis.wording import counted

REPORT, RESULTS, MODEL = "report.html", "results.json", "model.json"
MASTERY, LEARNING, WORKBOOK = "mastery.csv", "learning.csv", "tables.xlsx"
REPORT_TITLE = "Cognitive diagnosis report"
_ALWAYS = (REPORT, RESULTS, MODEL, MASTERY, WORKBOOK)


@takes(Analysis, "cogdiag.analyze")
def write_analysis(
    analysis: Analysis,
    folder: str | PathLike[str],
    *,
    title: str = REPORT_TITLE,
    description: str = "",
    manuscript: bool = False,
    pages: str = "auto",
    descriptions: Any = None,
    certainty: float = CERTAINTY,
) -> Path:
    """Write report.html, results.json, model.json, mastery.csv, tables.xlsx and tables/*.csv.

    A repeated test also gets learning.csv. The files appear together or not at all. Those of an
    earlier analysis are replaced or removed; other files in the folder stay.

    Parameters
    ----------
    analysis : Analysis
        From `cogdiag.analyze`.
    folder : path
        It is made if need be.
    title, description : str
        The report's heading, and a paragraph under it.
    manuscript : bool
        Also write the folder manuscript/, which takes seconds: the methods, references, tables and
        figures in APA style, for Word and for LaTeX, and each figure as PDF and PNG.
    pages : {"auto", "one", "each", "none"}
        The teacher's class.html, with the pupils' pages in one file (pupils.html) or in a file
        each (pupils/). "auto" is "one" for up to 500 respondents, and "none" for more.
    descriptions, certainty
        For those pages, as in `cogdiag.write_feedback`.

    Returns
    -------
    Path
        The report.

    Raises
    ------
    CogdiagError
        If a file cannot be written, or would replace an input or a file that no analysis wrote;
        or if the folder holds a study.
    """
    folder = Path(folder).expanduser()
    settled, inputs = chosen_pages(pages, analysis.fit.n), list(analysis.inputs)
    if isinstance(descriptions, str | PathLike):
        inputs.append(Path(descriptions).expanduser())
    for_pages = PageOptions(
        title=TITLE if title == REPORT_TITLE else title,
        descriptions=as_descriptions(descriptions, analysis.fit.model.q),
        certainty=certainty,
        method=analysis.options.method,
        cutoff=analysis.options.cutoff,
    )
    extras = page_files(settled)
    check_folder(
        folder,
        inputs,
        repeated=bool(analysis.occasions),
        extras=extras + ([WORD, LATEX] if manuscript else []),
    )
    sections = sections_of(analysis)
    blocks = [block for each in sections.values() for block in each]
    tables = _tables(analysis, blocks)
    with (
        replacing_files(folder, _earlier_files, inputs=inputs, record=RESULTS) as new,
        progress.task("Writing the report", 3) as advance,
        writing_workbook(tables, new / WORKBOOK, analysis.fit.settings.n_threads),
    ):
        analysis.fit.calibration.save(new / MODEL)
        write_pages(analysis.fit, new, settled, for_pages)
        if manuscript:
            extras = extras + write_manuscript(analysis, sections, title, new)
        write_json(analysis, blocks, new / RESULTS, extras, settled)
        advance(1)
        for name, (_, frame) in tables.items():
            write_csv(frame, new / _table_file(name))
        advance(1)
        if analysis.is_class_sized:
            sections = class_sized.sections(analysis, sections)
        heading = {"title": title, "description": description, "facts": _facts(analysis)}
        write_page(new / REPORT, "analysis.html", analysis=analysis, sections=sections, **heading)
    return folder / REPORT


def check_folder(
    folder: Path,
    inputs: Iterable[Path | None],
    *,
    repeated: bool = False,
    extras: Iterable[str] = (),
) -> None:
    """Refuse, before any long work, a folder that `write_analysis` would refuse."""
    names = [*_ALWAYS, _table_file("q_matrix"), *extras]
    require_room(folder, [*names, LEARNING] if repeated else names, _earlier_files, inputs)


def _earlier_files(folder: Path) -> list[str]:
    if (folder / "study.json").exists():
        raise InputError(
            f"{folder} holds a study, with a report of its own. Choose another folder."
        )
    run = earlier_run(folder / RESULTS)
    if not run.tables:
        return []
    names = [name for name in _ALWAYS if name != REPORT or is_own_page(folder / REPORT)]
    if run.is_repeated:
        names.append(LEARNING)
    if run.has_pupil_files:
        names += [f"{APART}/{name}" for name in own_pages(folder / APART)]
    return [*names, *run.extras, *map(_table_file, run.tables)]


def _table_file(name: str) -> str:
    return {"mastery": MASTERY, "learning": LEARNING}.get(name, f"tables/{name}.csv")


def _tables(analysis: Analysis, blocks: list[Block]) -> Tables:
    tables = {b.name: (b.caption, b.frame) for b in blocks if isinstance(b, Table) and b.name}
    when = " at each occasion" if analysis.occasions else ""
    tables["mastery"] = f"Each respondent's result{when}.", analysis.respondents
    if analysis.occasions:
        caption = "Each respondent's probability of each gain and loss."
        tables["learning"] = caption, learning_table(analysis.fit)
    return tables


def _facts(analysis: Analysis) -> list[str]:
    fit = analysis.fit
    q, groups = fit.model.q, analysis.cohorts
    facts = [
        counted(fit.n, "respondent"),
        counted(len(q.items), "item"),
        counted(len(q.attributes), "attribute"),
    ]
    if analysis.occasions:
        facts.insert(1, f"{len(analysis.occasions)} occasions")
        facts.insert(2, f"{fit.sample.n:,} sittings (one respondent at one occasion)")
    if groups:
        facts.append(counted(len(groups), "group"))
    if fit.responses.weights is not None:
        facts.append("weighted")
    if missing := analysis.share_missing:
        facts.append(f"{missing:.1%} of responses missing")
    return facts
