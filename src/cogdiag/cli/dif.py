"""`cogdiag dif`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cogdiag as cd
from cogdiag.checks import require_choice, require_fraction
from cogdiag.cli.options import (
    AsJson,
    Estimating,
    Modelling,
    ModelName,
    QFile,
    ResponsesFile,
    model_choice,
    output_option,
    split,
)
from cogdiag.cli.reading import Reading
from cogdiag.cli.terminal import show
from cogdiag.errors import InputError

if TYPE_CHECKING:
    from cogdiag.diagnostics.dif import DIF

_FILES = ("dif.csv", "dif_effects.csv", "dif_probabilities.csv", "dif.png")


def dif(
    responses: ResponsesFile,
    q: QFile,
    *,
    model: ModelName = "gdina",
    drift: Annotated[
        bool,
        typer.Option(
            "--drift", help="Compare the occasions, not the groups. The default without --groups."
        ),
    ] = False,
    method: Annotated[
        str,
        typer.Option(
            help="The test: wald, lr or score; auto confirms wald by score in a few large groups."
        ),
    ] = "auto",
    anchors: Annotated[
        str | None, typer.Option(help="Items known to be free of DIF, as in E1,E2.")
    ] = None,
    purify: Annotated[
        bool, typer.Option("--purify", help="Find further anchors by testing repeatedly.")
    ] = False,
    alpha: Annotated[float, typer.Option(help="The significance level.")] = 0.05,
    as_json: AsJson = False,
    output: Annotated[Path | None, output_option("A folder for the tables and the plot.")] = None,
    reading: Reading,
    modelling: Modelling,
    estimating: Estimating,
) -> None:
    """Test each item for differential functioning between --groups, or for drift over time."""
    from cogdiag.diagnostics.dif import METHODS
    from cogdiag.reporting.folder import if_all_present, require_room
    from cogdiag.results.fitting import read_and_fit

    # Checked here too, so that a mistake shows before a long fit and not after it.
    test: Any = method.lower()
    require_choice("method", test, METHODS)
    require_fraction("alpha", alpha)
    if drift and reading.occasion is None:
        raise InputError("--drift takes a repeated test: give --occasion.")
    if reading.groups is None and reading.occasion is None:
        raise InputError(
            "DIF needs each respondent's group: name its column in --groups. To test for drift "
            "in a repeated test, give --occasion."
        )
    if reading.occasion is not None and test in ("lr", "score"):
        raise InputError("A person's rows are not independent, so --occasion takes --method wald.")
    if output:
        inputs = [responses, q, reading.key, modelling.fixed]
        require_room(output, _FILES, if_all_present(*_FILES), inputs)
    qmatrix = modelling.qmatrix(q, reading.value)
    options = replace(modelling.value, model=model_choice(model, qmatrix)).listed
    fit = read_and_fit(responses, qmatrix, reading.value, options, estimating.value)
    if drift or reading.groups is None:
        result = cd.drift(fit, split(anchors), purify, alpha=alpha)
    else:
        result = cd.dif(fit, method=test, anchors=split(anchors), purify=purify, alpha=alpha)
        if reading.occasion is not None:
            note = "The groups were compared over all occasions. To compare those, add --drift."
            result = replace(result, notes=(*result.notes, note))
    if output:
        _write(result, output)
    show(result, as_json)


def _write(result: "DIF", folder: Path) -> None:
    from cogdiag.data import write_csv
    from cogdiag.reporting.canvas import save_picture
    from cogdiag.reporting.folder import if_all_present, replacing_files

    *names, picture = _FILES
    tables = result.table, result.effects, result.probabilities
    with replacing_files(folder, if_all_present(*_FILES)) as new:
        for table, name in zip(tables, names, strict=True):
            write_csv(table.set_index("item").rename(columns={"group": result.unit}), new / name)
        save_picture(lambda: cd.plot.dif(result), new / picture)
