"""`cogdiag analyze`"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import cogdiag as cd
from cogdiag.cli.options import (
    Classifying,
    Estimating,
    Folder,
    Modelling,
    QFile,
    ResponsesFile,
    model_choice,
    panel,
    split,
)
from cogdiag.cli.pages import Teaching, for_teachers
from cogdiag.cli.reading import Reading
from cogdiag.cli.terminal import show
from cogdiag.errors import InputError

if TYPE_CHECKING:
    from cogdiag.models.specify import ModelChoice
    from cogdiag.workflows.analysis.options import AnalysisOptions

_step = panel("The steps")


@dataclass(frozen=True)
class Steps:
    """How to carry out the steps of an analysis."""

    drop: Annotated[str | None, _step("Items to leave out, as in E9,E27.")] = None
    models: Annotated[str, _step("The models to compare.")] = "gdina,dina,dino,acdm,llm,rrum"
    bootstrap: Annotated[
        int, _step("Bootstrap replicates for LR tests, Q suggestions and a hierarchy; 0 for none.")
    ] = 0
    errors: Annotated[str, _step("Standard errors: full, items or bootstrap.")] = "full"
    q_method: Annotated[str, _step("Q-matrix validation: evidence, pvaf, iterative or wald.")] = (
        "evidence"
    )
    q_cutoff: Annotated[str, _step("The PVAF to reach: a proportion, or auto.")] = "0.95"
    lock: Annotated[
        str | None,
        _step("Items or single entries that Q-matrix validation must leave, as in E1,E2=lexical."),
    ] = None
    selection_rule: Annotated[
        str, _step("How to choose each item's model: simpler or largest_p.")
    ] = "simpler"
    selection_test: Annotated[str, _step("The test of each item's model: wald or lr.")] = "wald"
    adjust: Annotated[str, _step("Adjust residuals' p-values by holm or bonferroni.")] = "holm"
    full_report: Annotated[
        bool, _step("Report every statistic even for under 100 respondents.")
    ] = False

    def value(self, model: "ModelChoice | None", classifying: Classifying) -> "AnalysisOptions":
        """The options as the library takes them."""
        from cogdiag.workflows.analysis.options import AnalysisOptions

        try:
            cutoff = "auto" if self.q_cutoff == "auto" else float(self.q_cutoff)
        except ValueError:
            raise InputError(f"--q-cutoff takes a number or auto, not {self.q_cutoff}.") from None
        locked = [each.rsplit("=", 1) if "=" in each else each for each in split(self.lock)]
        given = vars(self) | vars(classifying)
        given |= {"drop": split(self.drop), "models": split(self.models), "q_cutoff": cutoff}
        del given["lock"]
        return AnalysisOptions(**given, model=model, locked=locked or None)


def analyze(
    responses: ResponsesFile,
    q: QFile,
    *,
    output: Folder = Path("cogdiag-results"),
    model: Annotated[
        str | None, typer.Option(help="Classify with this model, not the recommended one.")
    ] = None,
    title: Annotated[str, typer.Option(help="The report's title.")] = "Cognitive diagnosis report",
    manuscript: Annotated[
        bool,
        typer.Option(
            "--manuscript",
            help="Also write the methods and tables for Word and LaTeX, and figures for print.",
        ),
    ] = False,
    pages: Annotated[
        str,
        for_teachers(
            "The class page, with the pupils' pages in one file or a file each: one, each or "
            "none. Under auto: one, for up to 500 pupils."
        ),
    ] = "auto",
    teaching: Teaching,
    steps: Steps,
    reading: Reading,
    modelling: Modelling,
    estimating: Estimating,
    classifying: Classifying,
) -> None:
    """Compare the models, recommend one, classify the respondents, and write a report."""
    from cogdiag.data.descriptions import as_descriptions
    from cogdiag.reporting.analysis_output import check_folder
    from cogdiag.reporting.manuscript.files import LATEX, WORD
    from cogdiag.reporting.page_options import PageOptions
    from cogdiag.reporting.teacher_files import CLASS, chosen_pages, page_files
    from cogdiag.workflows.analysis.steps import run_analysis

    inputs = [responses, q, reading.key, modelling.fixed, teaching.descriptions]
    extras = page_files(chosen_pages(pages)) + ([WORD, LATEX] if manuscript else [])
    check_folder(output, inputs, repeated=reading.occasion is not None, extras=extras)
    PageOptions(certainty=teaching.certainty)  # a mistake should show before the long work
    if teaching.descriptions:
        as_descriptions(teaching.descriptions, modelling.qmatrix(q, reading.value))
    choice = model_choice(model, modelling.qmatrix(q, reading.value)) if model else None
    options = steps.value(choice, classifying)
    analysis = run_analysis(responses, q, reading.value, modelling.value, estimating.value, options)
    show(analysis, as_json=False)
    report = cd.write_analysis(
        analysis, output, title=title, manuscript=manuscript, pages=pages, **vars(teaching)
    )
    print(f"\nThe report is {report}")
    if manuscript:
        print(f"The tables for a manuscript are {report.parent / WORD} and {Path(LATEX).name}.")
    if page_files(chosen_pages(pages, analysis.fit.n)):
        print(f"The class page is {report.with_name(CLASS)}, and the pupils' pages are beside it.")
        if teaching.descriptions:
            print(f"They describe the skills as {teaching.descriptions} does.")
