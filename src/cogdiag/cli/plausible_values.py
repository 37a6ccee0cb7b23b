"""`cogdiag plausible-values`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import cogdiag as cd
from cogdiag.checks import require_count
from cogdiag.cli.options import (
    Estimating,
    Modelling,
    ModelName,
    QFile,
    ResponsesFile,
    csv_name,
    model_choice,
    output_option,
)
from cogdiag.cli.reading import Reading
from cogdiag.cli.terminal import show, tell


def plausible_values(
    responses: ResponsesFile,
    q: QFile,
    *,
    output: Annotated[Path, output_option("The CSV file of drawn profiles to write.", csv_name)],
    sets: Annotated[int, typer.Option(help="How many profiles to draw for each respondent.")] = 20,
    model: ModelName = "gdina",
    reading: Reading,
    modelling: Modelling,
    estimating: Estimating,
) -> None:
    """Draw each respondent's profile several times, for analyses in other software."""
    from cogdiag.data import refuse_overwrite, write_csv
    from cogdiag.results.fitting import read_and_fit

    require_count("--sets", sets, 1)
    refuse_overwrite([output], [responses, q, reading.key, modelling.fixed])
    qmatrix = modelling.qmatrix(q, reading.value)
    options = replace(modelling.value, model=model_choice(model, qmatrix))
    fit = read_and_fit(responses, qmatrix, reading.value, options, estimating.value)
    result = cd.plausible_values(fit, sets, estimating.seed)
    write_csv(result.to_frame(), output)
    show(result, as_json=False)
    for note in fit.responses.notes:
        tell(f"Note: {note}")
