"""The options that set a simulation's true values."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cogdiag.cli.options import HIERARCHY_HELP, panel, prerequisites, split
from cogdiag.errors import InputError

if TYPE_CHECKING:  # the library loads only once a command runs
    from cogdiag.workflows.simulation.groups import GroupValues
    from cogdiag.workflows.simulation.true_values import TrueValues

_FORMS = "a number, a range such as 0.1:0.3, or NAME=VALUE pairs"
_option = panel(f"True values: {_FORMS}")
_of_persons = panel("Occasions and covariates")
_of_groups = panel("Groups")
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


@dataclass(frozen=True)
class GroupOptions:
    """How groups differ from the first."""

    groups: Annotated[
        str | None, _of_groups("The number of equal groups, or their shares: 0.7,0.3.")
    ] = None
    impact: Annotated[
        str | None,
        _of_groups("The groups after the first have these instead: base_rate=0.4,correlation=0.3."),
    ] = None
    dif: Annotated[
        str | None,
        _of_groups("And this is added to their success: item1=-0.1, or item2.guess=0.1."),
    ] = None

    @property
    def values(self) -> "GroupValues":
        """The same as the library takes them."""
        from cogdiag.workflows.simulation.groups import GroupValues

        groups: Any = self.groups
        if groups is not None:
            shares = [read_value(each, "groups") for each in split(groups)]
            groups = int(groups) if groups.isdecimal() else shares
        impact = _by_outcome(read_value(self.impact, "impact"), "impact")
        return GroupValues(groups, impact, _by_item(read_value(self.dif, "dif")))


def _by_item(pairs: Any) -> Any:
    """Gather item1.guess and item1.slip under item1, whose name may have dots too."""
    if not isinstance(pairs, dict):
        return pairs
    shifts: dict[str, Any] = {}
    for key, value in pairs.items():
        item, _, end = key.rpartition(".")
        if end not in ("guess", "slip") or not item:
            shifts[key] = value
        elif item in pairs:
            raise InputError(f"--dif takes {item} or {key}, not both.")
        else:
            shifts.setdefault(item, {})[end] = value
    return shifts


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
