"""`cogdiag classify`"""

from pathlib import Path
from typing import Annotated

import typer

import cogdiag as cd
from cogdiag.cli.options import (
    Graded,
    HierarchyText,
    QFile,
    ResponsesFile,
    counts,
    csv_name,
    output_option,
    prerequisites,
)
from cogdiag.cli.reading import Reading
from cogdiag.cli.terminal import tell


def classify(
    responses: ResponsesFile,
    q: QFile,
    *,
    output: Annotated[Path, output_option("The CSV file of profiles to write.", csv_name)],
    method: Annotated[
        str,
        typer.Option(
            help="How attributes combine: general, conjunctive (all) or disjunctive (any)."
        ),
    ] = "general",
    hierarchy: HierarchyText = None,
    graded: Graded = None,
    reading: Reading,
) -> None:
    """Classify a small group without a calibration (nonparametric classification)."""
    from cogdiag.data import refuse_overwrite, write_csv

    refuse_overwrite([output], [responses, q, reading.key])
    result = cd.classify_nonparametric(
        responses,
        q,
        method,
        hierarchy=prerequisites(hierarchy),
        graded=counts(graded, "--graded"),
        reading=reading.value,
    )
    write_csv(result.respondents(), output)
    print(result)
    for note in result.responses.notes:
        tell(f"Note: {note}")
