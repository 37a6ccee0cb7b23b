"""`cogdiag adaptive`"""

from pathlib import Path
from typing import Annotated

import typer

import cogdiag as cd
from cogdiag.cli.blueprint import BankFile, Constraints
from cogdiag.cli.options import AsJson, Folder, Seed
from cogdiag.cli.reading import ResponseReading
from cogdiag.cli.terminal import show


def adaptive(
    model: BankFile,
    *,
    max_items: Annotated[int | None, typer.Option(help="End after so many items.")] = None,
    certainty: Annotated[
        float | None, typer.Option(help="End once a whole profile has this probability.")
    ] = None,
    max_exposure: Annotated[
        float | None, typer.Option(help="The largest share of respondents to get any one item.")
    ] = None,
    n: Annotated[
        int | None, typer.Option(help="How many respondents to simulate; by default 5,000.")
    ] = None,
    responses: Annotated[
        Path | None, typer.Option(help="Take the answers from this file, and simulate none.")
    ] = None,
    profiles: Annotated[
        Path | None, typer.Option(help="The true profile of each row of those responses.")
    ] = None,
    output: Folder = Path("cogdiag-adaptive"),
    seed: Seed = 0,
    as_json: AsJson = False,
    constraints: Constraints,
    reading: ResponseReading,
) -> None:
    """Simulate an adaptive test from a bank, for its accuracy, length and exposure."""
    from cogdiag.reporting.item_bank_output import ADAPTIVE_FILES, check_folder

    inputs = [model, constraints.content, responses, profiles, reading.key]
    check_folder(output, ADAPTIVE_FILES, inputs)
    tried = cd.simulate_adaptive(
        cd.load(model),
        max_items,
        certainty=certainty,
        max_exposure=max_exposure,
        n=n,
        responses=responses,
        profiles=profiles,
        seed=seed,
        **constraints.keywords,
        **{name: value for name, value in vars(reading).items() if value},
    )
    show(tried, as_json)
    report = cd.write_adaptive(tried, output)
    if not as_json:
        print(f"\nThe report is {report}")
