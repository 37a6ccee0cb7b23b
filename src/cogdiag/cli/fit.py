"""`cogdiag fit`"""

import json
from pathlib import Path
from typing import Annotated

import typer

import cogdiag as cd
from cogdiag.cli.options import (
    AsJson,
    Classifying,
    Modelling,
    ModelName,
    QFile,
    Reading,
    ResponsesFile,
    csv_name,
    model_choice,
)
from cogdiag.errors import InputError


def fit(
    responses: ResponsesFile,
    q: QFile,
    *,
    model: ModelName = "gdina",
    as_json: AsJson = False,
    save: Annotated[Path | None, typer.Option(help="Save the calibration here, as JSON.")] = None,
    mastery: Annotated[
        Path | None, typer.Option(help="Write each respondent's result here.", callback=csv_name)
    ] = None,
    reading: Reading,
    modelling: Modelling,
    classifying: Classifying,
) -> None:
    """Fit one model and print its estimates."""
    from cogdiag.data import as_qmatrix, refuse_overwrite, write_csv

    inputs = [path for path in (responses, q, reading.key, modelling.fixed) if path]
    refuse_overwrite([path for path in (save, mastery) if path], inputs)
    if save and mastery and save.resolve() == mastery.resolve():
        raise InputError("--save and --mastery name the same file.")
    keywords = modelling.keywords()
    qmatrix = as_qmatrix(q, graded=keywords.pop("graded"))
    result = cd.fit(
        responses, qmatrix, model_choice(model, qmatrix), **keywords, **reading.keywords()
    )
    if mastery:
        write_csv(result.respondents(classifying.method, classifying.cutoff), mastery)
    if save:
        result.calibration.save(save)
    print(json.dumps(result.to_dict(), indent=1) if as_json else result)
