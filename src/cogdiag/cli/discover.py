"""`cogdiag discover`"""

from pathlib import Path
from typing import Annotated

import typer

import cogdiag as cd
from cogdiag.cli.options import THREADS_HELP, AsJson, Folder, ResponsesFile, Seed, counts
from cogdiag.cli.reading import Reading
from cogdiag.cli.terminal import show


def discover(
    responses: ResponsesFile,
    *,
    output: Folder = Path("cogdiag-discovery"),
    attributes: Annotated[
        int | None, typer.Option(help="The number of attributes; by default the responses decide.")
    ] = None,
    known: Annotated[
        Path | None,
        typer.Option(
            help="A Q-matrix or saved calibration whose entries stay. Empty cells, question marks "
            "and the items that it lacks are learnt."
        ),
    ] = None,
    doubtful: Annotated[
        Path | None, typer.Option(help="The experts' Q-matrix, to improve on and compare with.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="Seek the lowest BIC under this one item model.")
    ] = None,
    graded: Annotated[
        str | None,
        typer.Option(help="Partial credit: the highest score of all, or E1=3,E2=2."),
    ] = None,
    seed: Seed = 0,
    threads: Annotated[int | None, typer.Option(help=THREADS_HELP)] = None,
    as_json: AsJson = False,
    reading: Reading,
) -> None:
    """Learn a Q-matrix and its number of attributes from the responses."""
    from cogdiag.reporting.discovery_output import Q_FILE, check_folder

    check_folder(output, [responses, known, doubtful, reading.key])
    found = cd.discover_q(
        responses,
        attributes,
        known,
        doubtful=doubtful,
        model=model,
        graded=counts(graded, "--graded"),
        seed=seed,
        threads=threads,
        reading=reading.value,
    )
    show(found, as_json)
    report = cd.write_discovery(found, output)
    if as_json:
        return
    if found.held_out:
        print(f"\n{found.held_out.in_words}")
    print(f"\nThe report is {report}")
    if found.verdict != "no structure":
        print(f"The Q-matrix is {output / Q_FILE}")
