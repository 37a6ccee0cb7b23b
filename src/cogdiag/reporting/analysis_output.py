"""Write an analysis into a folder: its report, tables, model and respondents' results."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from cogdiag import progress
from cogdiag.checks import takes
from cogdiag.data import write_csv
from cogdiag.errors import InputError
from cogdiag.reporting.analysis_json import earlier_run, write_json
from cogdiag.reporting.blocks import Block, Table
from cogdiag.reporting.folder import replacing_files, require_room
from cogdiag.reporting.page import is_own_page, write_page
from cogdiag.reporting.sections import sections_of
from cogdiag.reporting.workbook import write_workbook
from cogdiag.results.occasions import learning_table
from cogdiag.workflows.analysis import Analysis
from cogdiag.workflows.analysis.wording import counted

REPORT, RESULTS, MODEL = "report.html", "results.json", "model.json"
MASTERY, LEARNING, WORKBOOK = "mastery.csv", "learning.csv", "tables.xlsx"
_ALWAYS = (REPORT, RESULTS, MODEL, MASTERY, WORKBOOK)


@takes(Analysis, "cogdiag.analyze")
def write_analysis(
    analysis: Analysis,
    folder: str | PathLike[str],
    *,
    title: str = "Cognitive diagnosis report",
    description: str = "",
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
    check_folder(folder, analysis.inputs, repeated=bool(analysis.occasions))
    sections = sections_of(analysis)
    blocks = [block for each in sections.values() for block in each]
    with (
        replacing_files(folder, _earlier_files, inputs=analysis.inputs, record=RESULTS) as new,
        progress.task("Writing the report", 3) as advance,
    ):
        analysis.fit.calibration.save(new / MODEL)
        write_json(analysis, blocks, new / RESULTS)
        advance(1)
        _write_tables(analysis, blocks, new)
        advance(1)
        heading = {"title": title, "description": description, "facts": _facts(analysis)}
        write_page(new / REPORT, "analysis.html", analysis=analysis, sections=sections, **heading)
    return folder / REPORT


def check_folder(folder: Path, inputs: Iterable[Path | None], *, repeated: bool = False) -> None:
    """Refuse, before any long work, a folder that `write_analysis` would refuse."""
    names = [*_ALWAYS, _table_file("q_matrix")]
    require_room(folder, [*names, LEARNING] if repeated else names, _earlier_files, inputs)


def _earlier_files(folder: Path) -> list[str]:
    if (folder / "study.json").exists():
        raise InputError(
            f"{folder} holds a study, with a report of its own. Choose another folder."
        )
    tables, repeated = earlier_run(folder / RESULTS)
    if not tables:
        return []
    always = [name for name in _ALWAYS if name != REPORT or is_own_page(folder / REPORT)]
    if repeated:
        always.append(LEARNING)
    return always + [_table_file(name) for name in tables]


def _table_file(name: str) -> str:
    return f"tables/{name}.csv"


def _write_tables(analysis: Analysis, blocks: list[Block], folder: Path) -> None:
    tables = {b.name: (b.caption, b.frame) for b in blocks if isinstance(b, Table) and b.name}
    for name, (_, frame) in tables.items():
        write_csv(frame, folder / _table_file(name))
    write_csv(analysis.respondents, folder / MASTERY)
    when = " at each occasion" if analysis.occasions else ""
    tables["mastery"] = f"Each respondent's result{when}.", analysis.respondents
    if analysis.occasions:
        write_csv(learning := learning_table(analysis.fit), folder / LEARNING)
        tables["learning"] = "Each respondent's probability of each gain and loss.", learning
    write_workbook(tables, folder / WORKBOOK)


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
