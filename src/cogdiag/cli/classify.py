"""`cogdiag classify`"""

from pathlib import Path
from typing import Annotated

import typer

import cogdiag as cd
from cogdiag.cli.options import (
    Graded,
    HierarchyText,
    QFile,
    Reading,
    ResponsesFile,
    counts,
    csv_name,
    prerequisites,
)
from cogdiag.cli.terminal import tell


def classify(
    responses: ResponsesFile,
    q: QFile,
    *,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help="The CSV file of profiles to write.", callback=csv_name
        ),
    ],
    method: Annotated[str, typer.Option(help="general, conjunctive or disjunctive.")] = "general",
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
        **reading.keywords(),
    )
    write_csv(result.respondents(), output)
    print(result)
    for note in result.responses.notes:
        tell(f"Note: {note}")
