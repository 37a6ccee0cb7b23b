"""The `cogdiag` command."""

import atexit
import gc
import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from cogdiag import __version__
from cogdiag.cli.adaptive import adaptive
from cogdiag.cli.analyze import analyze
from cogdiag.cli.assemble import assemble
from cogdiag.cli.classify import classify
from cogdiag.cli.demo import demo
from cogdiag.cli.dif import dif
from cogdiag.cli.discover import discover
from cogdiag.cli.fit import fit
from cogdiag.cli.options import with_option_groups
from cogdiag.cli.plan import plan
from cogdiag.cli.plausible_values import plausible_values
from cogdiag.cli.predict import predict
from cogdiag.cli.score import score
from cogdiag.cli.serve import serve
from cogdiag.cli.simulate import simulate
from cogdiag.cli.study import study
from cogdiag.cli.terminal import attended
from cogdiag.cli.three_step import three_step


class _Command(TyperCommand):
    """A command that tells a user without a Q-matrix where to get one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except typer.BadParameter as error:
            if error.param and error.param.name == "q" and not error.message:  # it is missing
                error.message = "If you have no Q-matrix, learn one: cogdiag discover RESPONSES"
            raise


app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

app.command("app")(attended(serve))
for command in (
    demo,
    analyze,
    discover,
    fit,
    score,
    predict,
    classify,
    dif,
    three_step,
    plausible_values,
    simulate,
    study,
    plan,
    assemble,
    adaptive,
):
    app.command(cls=_Command)(attended(with_option_groups(command)))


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
    # The libraries' modules are countless objects that never die. Searching them for garbage, while
    # they load and again on leaving, would take a fifth of a short command's time.
    gc.set_threshold(200_000, 3)
    atexit.register(gc.freeze)
    app(prog_name="cogdiag")
