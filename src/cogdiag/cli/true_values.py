"""The options that set a simulation's true values."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cogdiag.cli.options import HIERARCHY_HELP, panel, prerequisites, split
from cogdiag.errors import InputError

if TYPE_CHECKING:  # the library loads only once a command runs
    from cogdiag.workflows.simulation.true_values import TrueValues

_FORMS = "a number, a range such as 0.1:0.3, or NAME=VALUE pairs"
_option = panel(f"True values: {_FORMS}")
_of_persons = panel("Occasions and covariates")
_AS_TYPED = ("between", "correlation", "occasions", "change_correlation")


@dataclass(frozen=True)
class TrueValueOptions:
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
    occasions: Annotated[int | None, _of_persons("How often each respondent takes the test.")] = (
        None
    )
    gain: Annotated[
        str | None,
        _of_persons("The share of non-masters who gain an attribute each time; by default 0.3."),
    ] = None
    loss: Annotated[
        str | None, _of_persons("The share of masters who lose it; by default 0.1.")
    ] = None
    change_correlation: Annotated[
        float | None, _of_persons("The correlation of the attributes' changes; by default 0.")
    ] = None
    covariate: Annotated[
        str | None,
        _of_persons("A standard normal covariate's effects in log odds: mastery=1,gain=0.5."),
    ] = None
    treatment: Annotated[
        str | None,
        _of_persons(
            "The same for a treatment of half the sample: gain=0.7, or gain.A1=0.7,gain.A2=0."
        ),
    ] = None

    @property
    def values(self) -> "TrueValues":
        """The true values, apart from the hierarchy."""
        from cogdiag.workflows.simulation.true_values import PREDICTORS, TRUE_VALUES, TrueValues

        given = {name: getattr(self, name) for name in TRUE_VALUES}
        for name in given.keys() - _AS_TYPED:
            given[name] = read_value(given[name], name.replace("_", "-"))
        for name in PREDICTORS:
            given[name] = _by_outcome(given[name], name)
        return TrueValues(**given)

    @property
    def prerequisites(self) -> list[tuple[str, str]] | None:
        """The hierarchy, as pairs."""
        return prerequisites(self.hierarchy) or None


def _by_outcome(pairs: Any, option: str) -> Any:
    """Gather gain.A1 and gain.A2 under gain."""
    if not isinstance(pairs, dict):
        return pairs
    effects: dict[str, Any] = {key: value for key, value in pairs.items() if "." not in key}
    for key in (key for key in pairs if "." in key):
        outcome, _, attribute = key.partition(".")
        if outcome in pairs:
            raise InputError(f"--{option} takes {outcome} or {key}, not both.")
        effects.setdefault(outcome, {})[attribute] = pairs[key]
    return effects


def read_value(text: str | None, option: str) -> Any:
    """A number, a range, or a mapping of those."""

    def numbers(part: str) -> float | list[float]:
        return [float(end) for end in part.split(":")] if ":" in part else float(part)

    if text is None:
        return None
    try:
        if "=" not in text:
            return numbers(text)
        pairs = (part.rpartition("=") for part in split(text))
        return {name.strip(): numbers(value) for name, _, value in pairs}
    except ValueError:
        raise InputError(f"--{option} takes {_FORMS}; not {text}.") from None
