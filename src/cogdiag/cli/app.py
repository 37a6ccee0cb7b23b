"""The `cogdiag` command."""

import io
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import typer

from cogdiag import __version__
from cogdiag.cli.options import with_option_groups
from cogdiag.cli.terminal import attended

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

for name in ("demo", "analyze", "fit", "score", "classify", "dif", "simulate", "study", "plan"):
    if find_spec(f"cogdiag.cli.{name}"):
        command = getattr(import_module(f"cogdiag.cli.{name}"), name)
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
