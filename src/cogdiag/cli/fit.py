"""`cogdiag fit`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import cogdiag as cd
from cogdiag.cli.options import (
    AsJson,
    Classifying,
    Estimating,
    LearningFile,
    Modelling,
    ModelName,
    QFile,
    ResponsesFile,
    csv_name,
    model_choice,
)
from cogdiag.cli.reading import Reading
from cogdiag.cli.terminal import show
from cogdiag.errors import InputError


def fit(
    responses: ResponsesFile,
    q: QFile,
    *,
    model: ModelName = "gdina",
    as_json: AsJson = False,
    save: Annotated[Path | None, typer.Option(help="Save the calibration here, as JSON.")] = None,
    mastery: Annotated[
        Path | None,
        typer.Option(help="Write each respondent's result here, as CSV.", callback=csv_name),
    ] = None,
    learning: LearningFile = None,
    reading: Reading,
    modelling: Modelling,
    estimating: Estimating,
    classifying: Classifying,
) -> None:
    """Fit one model and print its estimates."""
    from cogdiag.data import refuse_overwrite, write_csv
    from cogdiag.results.attributewise.fit import mastery_table
    from cogdiag.results.fitting import read_and_fit
    from cogdiag.results.occasions import learning_table

    if learning and reading.occasion is None:
        raise InputError("--learning takes a repeated test: give --occasion.")
    refuse_overwrite([save, mastery, learning], [responses, q, reading.key, modelling.fixed])
    qmatrix = modelling.qmatrix(q, reading.value)
    options = replace(modelling.value, model=model_choice(model, qmatrix))
    result = read_and_fit(responses, qmatrix, reading.value, options, estimating.value)
    if mastery:
        write_csv(mastery_table(result, classifying.method, classifying.cutoff), mastery)
    if learning:
        write_csv(learning_table(result), learning)
    if save:
        result.calibration.save(save)
    if not result.mixing:
        show(result, as_json)
        return
    more = {"posterior": cd.posterior_summary, "loo": cd.loo, "checks": cd.predictive_checks}
    show(result, as_json, **{name: statistic(result) for name, statistic in more.items()})
