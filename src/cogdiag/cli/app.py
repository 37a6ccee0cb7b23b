"""The `cogdiag` command."""

import io
import sys
from typing import Annotated

import typer

from cogdiag import __version__
from cogdiag.cli.analyze import analyze
from cogdiag.cli.classify import classify
from cogdiag.cli.demo import demo
from cogdiag.cli.dif import dif
from cogdiag.cli.fit import fit
from cogdiag.cli.options import with_option_groups
from cogdiag.cli.plan import plan
from cogdiag.cli.score import score
from cogdiag.cli.simulate import simulate
from cogdiag.cli.study import study
from cogdiag.cli.terminal import attended

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

for command in (demo, analyze, fit, score, classify, dif, simulate, study, plan):
    app.command()(attended(with_option_groups(command)))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cogdiag {__version__}")
        raise typer.Exit


@app.callback()
def _cogdiag(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Cognitive diagnosis models: who has mastered which skill, and how far to trust that."""


def main() -> None:
    """Run the command that the arguments name."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # item names in any locale
    app(prog_name="cogdiag")
