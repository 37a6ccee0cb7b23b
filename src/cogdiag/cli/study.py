"""`cogdiag study`"""

from pathlib import Path
from typing import Annotated

import typer

import cogdiag as cd


def study(
    design: Annotated[str, typer.Argument(help="A TOML file, or the built-in sen-cohen.")],
    *,
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The folder for the results. A run there goes on.")
    ],
    reps: Annotated[int | None, typer.Option(help="Replications, instead of the design's.")] = None,
    workers: Annotated[int | None, typer.Option(help="By default, one per core.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
) -> None:
    """Run a simulation study, and write its tables and report."""
    result = cd.run_study(design, out, reps=reps, workers=workers, scheduler=scheduler)
    cd.write_study_report(result, out / "report.html")
    print(f"{result}\n\nReport: {out / 'report.html'}")
