"""`cogdiag simulate`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import cogdiag as cd
from cogdiag.cli.options import ModelName, Seed, model_choice, output_option
from cogdiag.cli.reading import QReading
from cogdiag.cli.true_values import GroupOptions, TrueValueOptions
from cogdiag.errors import InputError
from cogdiag.interface import option

if TYPE_CHECKING:  # the library loads only once a command runs
    import pandas as pd

    from cogdiag.results.simulated import Simulation
    from cogdiag.workflows.simulation.true_values import TrueValues

_TRUTH, _TRUE_ITEMS, _TRUE_EFFECTS = "true-model.json", "true-items.csv", "true-effects.csv"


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
    true_values: TrueValueOptions,
    grouped: GroupOptions,
) -> None:
    """Simulate a test: responses.csv, q.csv, true-profiles.csv and true-model.json."""
    from cogdiag.data import as_qmatrix, write_csv
    from cogdiag.reporting.folder import replacing_files
    from cogdiag.workflows.simulation.population import simulate_from

    if q is None and items is not None and attributes is not None:
        qmatrix = as_qmatrix(cd.random_q(items, attributes, seed=seed))
    elif q is not None and items is None and attributes is None:
        qmatrix = reading.qmatrix(q)
    else:
        raise InputError("Give a Q-matrix, or else --items and --attributes for a random one.")
    choice = model_choice(model, qmatrix)
    values, hierarchy = true_values.values, true_values.prerequisites
    data = simulate_from(qmatrix, n, choice, values, grouped.values, hierarchy, missing, seed)
    truth = data.calibration
    record = _TRUTH if truth.model.is_listable else _TRUE_ITEMS
    with replacing_files(output, _earlier_files, inputs=[q] if q else [], record=record) as folder:
        rows = _row_labels(data)
        responses = data.responses.drop(columns=rows.names) if rows.nlevels > 1 else data.responses
        write_csv(responses.set_axis(rows), folder / "responses.csv")
        write_csv(data.profiles.set_axis(rows), folder / "true-profiles.csv")
        if data.true_effects is not None:
            write_csv(data.true_effects, folder / _TRUE_EFFECTS)
        if record == _TRUTH:
            truth.save(folder / record)
        else:
            write_csv(truth.item_probabilities.set_index("item"), folder / record)
        if not (q and q.expanduser().resolve() == (output / "q.csv").expanduser().resolve()):
            write_csv(data.q, folder / "q.csv")
    print(f"Simulated {n:,} respondents on {len(qmatrix.items)} items into {output}")
    if data.true_effects is not None:
        print(f"{_TRUE_EFFECTS} has the true growth and slopes. Fit with {_fit_options(values)}")
    if record != _TRUTH:
        print(
            f"There is no {_TRUTH}, since the latent classes are too many to list. "
            f"{record} has the items' true probabilities."
        )


def _row_labels(data: "Simulation") -> "pd.Index":
    """Each row's id, and its occasion in a repeated test."""
    if data.profiles.index.name == "id":
        return data.responses.set_index(["id", "occasion"]).index
    return (data.responses.index + 1).rename("id")


def _fit_options(values: "TrueValues") -> str:
    options = [option("id", "id")]
    if values.in_force().occasions:
        options.append(option("occasion", "occasion"))
    if values.predictors:
        options.append(option("covariates", list(values.predictors)))
    return " ".join(options)


def _earlier_files(folder: Path) -> list[str]:
    records = [name for name in (_TRUTH, _TRUE_ITEMS) if (folder / name).is_file()]
    others = ["true-profiles.csv", _TRUE_EFFECTS, "responses.csv", "q.csv"]
    return [records[0], *others] if records else []
