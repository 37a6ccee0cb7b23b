"""`cogdiag simulate`"""

from pathlib import Path
from typing import Annotated

import typer

import cogdiag as cd
from cogdiag.cli.options import ModelName, Seed, model_choice, output_option
from cogdiag.cli.reading import QReading
from cogdiag.cli.true_values import TrueValues
from cogdiag.errors import InputError

_TRUTH, _TRUE_ITEMS = "true-model.json", "true-items.csv"


def simulate(
    q: Annotated[Path | None, typer.Argument(help="The Q-matrix; by default a random one.")] = None,
    *,
    output: Annotated[Path, output_option("The folder to write into.")],
    n: Annotated[int, typer.Option("--n", "-n", help="The number of respondents.")] = 1000,
    model: ModelName = "gdina",
    items: Annotated[int | None, typer.Option(help="Items of a random Q-matrix.")] = None,
    attributes: Annotated[int | None, typer.Option(help="Attributes of a random Q-matrix.")] = None,
    missing: Annotated[
        float, typer.Option(help="The probability that a response is missing.")
    ] = 0.0,
    seed: Seed = 0,
    reading: QReading,
    true_values: TrueValues,
) -> None:
    """Simulate a test: responses.csv, q.csv, true-profiles.csv and true-model.json."""
    from cogdiag.data import as_qmatrix, write_csv
    from cogdiag.reporting.folder import replacing_files

    if q is None and items is not None and attributes is not None:
        qmatrix = as_qmatrix(cd.random_q(items, attributes, seed=seed))
    elif q is not None and items is None and attributes is None:
        qmatrix = reading.qmatrix(q)
    else:
        raise InputError("Give a Q-matrix, or else --items and --attributes for a random one.")
    choice = model_choice(model, qmatrix)
    data = cd.simulate(qmatrix, n, choice, missing=missing, seed=seed, **true_values.keywords())
    truth = data.calibration
    record = _TRUTH if truth.model.is_listable else _TRUE_ITEMS
    with replacing_files(output, _earlier_files, inputs=[q] if q else [], record=record) as folder:
        for name, table in (("responses", data.responses), ("true-profiles", data.profiles)):
            write_csv(table.set_axis(table.index + 1).rename_axis("id"), folder / f"{name}.csv")
        if record == _TRUTH:
            truth.save(folder / record)
        else:
            write_csv(truth.item_probabilities.set_index("item"), folder / record)
        if not (q and q.expanduser().resolve() == (output / "q.csv").expanduser().resolve()):
            write_csv(data.q, folder / "q.csv")
    print(f"Simulated {n:,} respondents on {len(qmatrix.items)} items into {output}")
    if record != _TRUTH:
        print(
            f"There is no {_TRUTH}, since the latent classes are too many to list. "
            f"{record} has the items' true probabilities."
        )


def _earlier_files(folder: Path) -> list[str]:
    records = [name for name in (_TRUTH, _TRUE_ITEMS) if (folder / name).is_file()]
    return [records[0], "true-profiles.csv", "responses.csv", "q.csv"] if records else []
