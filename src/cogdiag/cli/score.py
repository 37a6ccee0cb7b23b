"""`cogdiag score`"""

from pathlib import Path
from typing import Annotated

import typer

import cogdiag as cd
from cogdiag.cli.options import Classifying, LearningFile, ResponsesFile, csv_name, output_option
from cogdiag.cli.reading import ResponseReading


def score(
    model: Annotated[Path, typer.Argument(help="A saved calibration, such as model.json.")],
    responses: ResponsesFile,
    *,
    output: Annotated[Path, output_option("The CSV file of results to write.", csv_name)] = Path(
        "mastery.csv"
    ),
    feedback: Annotated[
        Path | None, typer.Option(help="Also write a printable page per respondent, as HTML.")
    ] = None,
    learning: LearningFile = None,
    certainty: Annotated[
        float, typer.Option(help='How sure feedback must be to say "mastered" or "not yet".')
    ] = 0.8,
    reading: ResponseReading,
    classifying: Classifying,
) -> None:
    """Score new respondents with a saved calibration, on any subset of its items."""
    from cogdiag.data import refuse_overwrite
    from cogdiag.reporting.scoring import write_scores

    refuse_overwrite([output, feedback, learning], [model, responses, reading.key])
    tally = write_scores(
        cd.load(model),
        responses,
        output,
        feedback,
        learning=learning,
        reading=reading.value,
        certainty=certainty,
        method=classifying.method,
        cutoff=classifying.cutoff,
    )
    print(f"Scored {tally.rows:,} rows into {output}.")
    if feedback:
        print(f"Wrote a page for each into {feedback}.")
    if learning:
        print(f"Wrote who learnt and lost what into {learning}.")
    for flag, count in sorted(tally.flags.items()):
        print(f'Note: {count:,} flagged "{flag}".')
    for note in tally.notes:
        print(f"Note: {note}")
