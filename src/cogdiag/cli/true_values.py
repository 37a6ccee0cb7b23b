"""The options that set a simulation's true values."""

from dataclasses import dataclass
from typing import Annotated, Any

from cogdiag.cli.options import HIERARCHY_HELP, panel, prerequisites, split
from cogdiag.errors import InputError

_FORMS = "a number, a range such as 0.1:0.3, or NAME=VALUE pairs"
_option = panel(f"True values: {_FORMS}")


@dataclass(frozen=True)
class TrueValues:
    """What the items and the population are like."""

    guess: Annotated[str | None, _option("Success with no needed attribute; by default 0.2.")] = (
        None
    )
    slip: Annotated[str | None, _option("Failure with all of them; by default 0.2.")] = None
    between: Annotated[str | None, _option("Success at partial mastery: random or even steps.")] = (
        None
    )
    effects: Annotated[
        str | None,
        _option("Instead of guess and slip, logits: intercept=-1.1,main=1.3,interaction=0.24,e=3."),
    ] = None
    base_rate: Annotated[str | None, _option("The share of masters; by default 0.5.")] = None
    correlation: Annotated[
        float | None, _option("The attributes' tetrachoric correlation; by default 0.5.")
    ] = None
    higher_order: Annotated[
        str | None,
        _option("Instead of base rate and correlation, a trait: slope=1.5,intercept=-1:1."),
    ] = None
    class_proportions: Annotated[
        str | None, _option("Or each profile's share: 00=0.5,10=0.2,11=0.3.")
    ] = None
    hierarchy: Annotated[str | None, _option(HIERARCHY_HELP)] = None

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
        raise InputError(f"--{option} takes {_FORMS}; not {text}.") from None
