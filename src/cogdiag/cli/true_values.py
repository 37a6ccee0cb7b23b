"""The options that set a simulation's true values."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from cogdiag.cli.options import prerequisites, split
from cogdiag.errors import InputError


def _option(text: str) -> Any:
    panel = "True values: a number, a range such as 0.1:0.3, or NAME=VALUE pairs"
    return typer.Option(help=text, rich_help_panel=panel)


@dataclass(frozen=True)
class TrueValues:
    """What the items and the population are like."""

    guess: Annotated[str | None, _option("Success with no needed attribute; by default 0.2.")] = (
        None
    )
    slip: Annotated[str | None, _option("Failure with all of them; by default 0.2.")] = None
    between: Annotated[str | None, _option("Steps between those two: random or even.")] = None
    effects: Annotated[
        str | None, _option("Or logits: intercept=-1.1,main=1.3,interaction=0.24,e=3.")
    ] = None
    base_rate: Annotated[str | None, _option("The share of masters; by default 0.5.")] = None
    correlation: Annotated[float | None, _option("Tetrachoric; by default 0.5.")] = None
    higher_order: Annotated[str | None, _option("Or a trait: slope=1.5,intercept=-1:1.")] = None
    class_proportions: Annotated[str | None, _option("Or by profile: 00=0.5,10=0.2,11=0.3.")] = None
    hierarchy: Annotated[str | None, _option('Prerequisites, as in "A1>A2>A3,A1>A4".')] = None

    def keywords(self) -> dict[str, Any]:
        """The keywords of `cogdiag.simulate` and `cogdiag.plan`."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        for name in given.keys() - {"between", "correlation", "hierarchy"}:
            given[name] = _value(given[name], name.replace("_", "-"))
        return given | {"hierarchy": prerequisites(self.hierarchy) or None}


def _value(text: str, option: str) -> Any:
    def numbers(part: str) -> float | list[float]:
        return [float(end) for end in part.split(":")] if ":" in part else float(part)

    try:
        if "=" not in text:
            return numbers(text)
        pairs = (part.rpartition("=") for part in split(text))
        return {name.strip(): numbers(value) for name, _, value in pairs}
    except ValueError:
        raise InputError(
            f"--{option} takes a number, a range such as 0.1:0.3, or NAME=VALUE pairs; not {text}."
        ) from None
