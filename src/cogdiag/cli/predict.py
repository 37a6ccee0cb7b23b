"""`cogdiag predict`"""

from pathlib import Path
from typing import Annotated

import typer

import cogdiag as cd
from cogdiag.cli.options import ResponsesFile, csv_name, output_option
from cogdiag.cli.reading import ResponseReading
from cogdiag.errors import InputError


def predict(
    model: Annotated[Path, typer.Argument(help="A saved calibration, such as model.json.")],
    responses: ResponsesFile,
    wanted: Annotated[
        Path | None,
        typer.Argument(help="A table with an id and an item in each row. By default, all pairs."),
    ] = None,
    *,
    output: Annotated[Path, output_option("The CSV file to write.", csv_name)] = Path(
        "predictions.csv"
    ),
    reading: ResponseReading,
) -> None:
    """Give the probability of a right answer, from a calibration and the responses so far."""
    from cogdiag.data import Reading, refuse_overwrite, write_csv
    from cogdiag.data.response_input.reading import response_table
    from cogdiag.data.response_input.wanted import read_wanted
    from cogdiag.results.prediction import for_wanted

    refuse_overwrite([output], [model, responses, wanted, reading.key])
    calibration, how = cd.load(model), Reading(id=reading.id)
    q = calibration.model.q
    rows = read_wanted(response_table(wanted, q, how), q, how) if wanted else None
    if wanted and rows is None:
        raise InputError(f"{wanted.name} needs a column of ids and a column called 'item'.")
    fit = calibration.evaluate(responses, reading=reading.value)
    if rows is None:
        table = fit.predict().rename_axis(fit.responses.index.name or "row")
    else:
        table = rows.as_table(q).assign(
            probability=for_wanted(fit, calibration.evaluate, rows).array
        )
    write_csv(table, output)
    print(f"Wrote {len(table):,} rows of probabilities into {output}.")
    for note in fit.responses.notes:
        print(f"Note: {note}")
