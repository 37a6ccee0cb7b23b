"""`cogdiag three-step`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import cogdiag as cd
from cogdiag.checks import require_choice
from cogdiag.cli.options import (
    AsJson,
    Estimating,
    Modelling,
    ModelName,
    QFile,
    ResponsesFile,
    csv_name,
    model_choice,
)
from cogdiag.cli.reading import Reading
from cogdiag.cli.terminal import show, tell
from cogdiag.errors import InputError


def three_step(
    responses: ResponsesFile,
    q: QFile,
    *,
    outcomes: Annotated[
        str | None, typer.Option(help="What mastery may predict: columns, as in grade,track.")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(help="Another file that has the covariates and outcomes, matched by id."),
    ] = None,
    model: ModelName = "gdina",
    method: Annotated[
        str, typer.Option(help="joint, or separate to correct each attribute as GDINA does.")
    ] = "joint",
    as_json: AsJson = False,
    save_regression: Annotated[
        Path | None, typer.Option(help="Write the regression here, as CSV.", callback=csv_name)
    ] = None,
    save_outcomes: Annotated[
        Path | None, typer.Option(help="Write the outcomes' table here, as CSV.", callback=csv_name)
    ] = None,
    reading: Reading,
    modelling: Modelling,
    estimating: Estimating,
) -> None:
    """Relate mastery to --covariates and --outcomes, corrected for classification error."""
    from cogdiag.data import as_responses, refuse_overwrite, write_csv
    from cogdiag.diagnostics.three_step import METHODS, read_variables, relate
    from cogdiag.results.fitting import read_and_fit

    correction: Any = method.lower()
    require_choice("method", correction, METHODS)
    if (save_regression and not reading.covariates) or (save_outcomes and not outcomes):
        raise InputError("--save-regression needs --covariates, and --save-outcomes --outcomes.")
    inputs = [responses, q, data, reading.key, modelling.fixed]
    refuse_overwrite([save_regression, save_outcomes], inputs)
    qmatrix, how = modelling.qmatrix(q, reading.value), reading.value
    # The variables are read first, so that a mistake shows before a long fit and not after it.
    if data:
        read = as_responses(responses, qmatrix, reading=replace(how, covariates=None))
        beside = cd.Reading(id=how.id, missing=how.missing)
        variables = read_variables(read, how.covariates, outcomes, data, beside)
    else:
        read = as_responses(responses, qmatrix, reading=how)
        variables = read_variables(read, None, outcomes, responses, how)
    options = replace(modelling.value, model=model_choice(model, qmatrix)).listed
    alone = replace(read, covariates=None)
    fit = read_and_fit(alone, qmatrix, cd.Reading(), options, estimating.value)
    result = relate(fit, *variables, correction)
    for table, path in ((result.regression, save_regression), (result.outcomes, save_outcomes)):
        if path and table is not None:
            write_csv(table.set_index(table.columns[0]), path)
    show(result, as_json)
    for note in read.notes:
        tell(f"Note: {note}")
