"""`cogdiag study`"""

from pathlib import Path
from typing import Annotated

import typer

import cogdiag as cd
from cogdiag.cli.options import output_option


def study(
    design: Annotated[str, typer.Argument(help="A TOML file, or the built-in sen-cohen.")],
    *,
    output: Annotated[
        Path, output_option("The folder for the results. An unfinished study there resumes.")
    ],
    reps: Annotated[
        int | None, typer.Option(help="Replications per condition; by default the design's.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Local processes; by default one per core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="Run on the Dask scheduler at this address.")
    ] = None,
) -> None:
    """Run a simulation study, and write its tables and report."""
    from cogdiag.reporting.folder import require_room
    from cogdiag.reporting.page import is_own_page

    report = "report.html"
    require_room(output, [report], lambda folder: [report] if is_own_page(folder / report) else [])
    result = cd.run_study(design, output, reps=reps, workers=workers, scheduler=scheduler)
    cd.write_study_report(result, output / report)
    print(f"{result}\n\nReport: {output / report}")
