"""`cogdiag score`"""

from pathlib import Path
from typing import Annotated

import typer

import cogdiag as cd
from cogdiag.cli.options import Classifying, LearningFile, ResponsesFile, csv_name, output_option
from cogdiag.cli.pages import PANEL, Teaching, for_teachers
from cogdiag.cli.reading import ResponseReading
from cogdiag.errors import InputError


def score(
    model: Annotated[Path, typer.Argument(help="A saved calibration, such as model.json.")],
    responses: ResponsesFile,
    *,
    output: Annotated[Path, output_option("The CSV file of results to write.", csv_name)] = Path(
        "mastery.csv"
    ),
    learning: LearningFile = None,
    class_page: Annotated[
        Path | None, for_teachers("Also write the teacher's page on each class, as HTML.")
    ] = None,
    feedback: Annotated[
        Path | None, for_teachers("Also write a printable page per respondent, as HTML.")
    ] = None,
    per_pupil: Annotated[
        bool,
        typer.Option(
            "--per-pupil",
            help="Take --feedback as a folder, and write a file for each pupil.",
            rich_help_panel=PANEL,
        ),
    ] = False,
    title: Annotated[str, for_teachers("The test's name, on each page.")] = "Skills report",
    teaching: Teaching,
    reading: ResponseReading,
    classifying: Classifying,
) -> None:
    """Score new respondents with a saved calibration, on any subset of its items."""
    from cogdiag.data import refuse_overwrite
    from cogdiag.reporting.page_options import PageOptions
    from cogdiag.reporting.scoring import Pages, write_scores

    if per_pupil and not feedback:
        raise InputError("--per-pupil needs a folder for the pages: give it as --feedback.")
    outputs = [output, learning, class_page, None if per_pupil else feedback]
    refuse_overwrite(outputs, [model, responses, reading.key, teaching.descriptions])
    options = PageOptions(title=title, **vars(teaching), **vars(classifying))
    pages = Pages(options, class_page, feedback, per_pupil)
    tally = write_scores(
        cd.load(model), responses, output, pages, learning=learning, reading=reading.value
    )
    print(f"Scored {tally.rows:,} rows into {output}.")
    if class_page:
        print(f"Wrote the class page into {class_page}.")
    if feedback:
        print(f"Wrote a page for each into {feedback}.")
    if learning:
        print(f"Wrote who learnt and lost what into {learning}.")
    for flag, count in sorted(tally.flags.items()):
        print(f'Note: {count:,} flagged "{flag}".')
    for note in tally.notes:
        print(f"Note: {note}")
