"""`cogdiag fit`"""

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
    ResponsesFile,
    csv_name,
    model_choice,
)
from cogdiag.cli.reading import Reading
from cogdiag.cli.terminal import show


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
    reading: Reading,
    modelling: Modelling,
    classifying: Classifying,
) -> None:
    """Fit one model and print its estimates."""
    from cogdiag.data import as_qmatrix, refuse_overwrite, write_csv

    refuse_overwrite([save, mastery], [responses, q, reading.key, modelling.fixed])
    keywords = modelling.keywords()
    qmatrix = as_qmatrix(q, graded=keywords.pop("graded"), **reading.keywords())
    result = cd.fit(
        responses, qmatrix, model_choice(model, qmatrix), **keywords, **reading.keywords()
    )
    if mastery:
        write_csv(result.respondents(classifying.method, classifying.cutoff), mastery)
    if save:
        result.calibration.save(save)
    if not result.mixing:
        show(result, as_json)
        return
    more = {"posterior": cd.posterior_summary, "loo": cd.loo, "checks": cd.predictive_checks}
    show(result, as_json, **{name: statistic(result) for name, statistic in more.items()})
