"""What a simulated test and its population are like, as the user states it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import pandas as pd

from cogdiag.checks import require_count
from cogdiag.errors import InputError, LimitError
from cogdiag.interface import option
from cogdiag.workflows.simulation.ranges import Value, require_keys

MOST_OCCASIONS = 100
_DEFAULTS = {"guess": 0.2, "slip": 0.2, "between": "random", "base_rate": 0.5, "correlation": 0.5}
_OF_CHANGE = {"gain": 0.3, "loss": 0.1, "change_correlation": 0.0}
# Each row lists ways to say the same thing, of which only one can be used; the last is the default.
_WAYS = (
    (("effects",), ("guess", "slip", "between")),
    (("class_proportions",), ("higher_order",), ("base_rate", "correlation")),
)
PREDICTORS = ("covariate", "treatment")
OF_PERSONS = ("occasions", *_OF_CHANGE, *PREDICTORS)


@dataclass(frozen=True, eq=False)
class TrueValues:
    """The keywords of `cogdiag.simulate` that set true values. None leaves one to its default."""

    effects: Mapping[str, Value] | None = None
    guess: Value | None = None
    slip: Value | None = None
    between: str | None = None
    class_proportions: Mapping[str, float] | pd.Series | None = None
    higher_order: Mapping[str, Value] | None = None
    base_rate: Value | None = None
    correlation: Any = None
    occasions: int | None = None
    gain: Value | None = None
    loss: Value | None = None
    change_correlation: float | None = None
    covariate: Mapping[str, Value] | None = None
    treatment: Mapping[str, Value] | None = None

    @classmethod
    def of(cls, true_values: "TrueValues | None" = None, **keywords: Any) -> "TrueValues":
        """The value for a function's keywords; single keywords override `true_values`."""
        require_keys("plan()", keywords, TRUE_VALUES)
        if not isinstance(true_values, cls | None):
            raise InputError(f"Give the true values as keywords, such as {option('guess', 0.2)}.")
        return replace(true_values or cls(), **keywords)

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> "TrueValues":
        """Those that a study's settings hold."""
        return cls(**{name: settings.get(name) for name in TRUE_VALUES})

    @property
    def stated(self) -> dict[str, Any]:
        """Those that have a value, by name."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def in_force(self) -> "TrueValues":
        """The same, with the defaults that they leave room for."""
        chosen = self.stated
        for ways in _WAYS:
            used = [way for way in ways if chosen.keys() & set(way)] or [ways[-1]]
            if len(used) > 1:
                first, second = (next(name for name in way if name in chosen) for way in used[:2])
                raise InputError(f"Give {first} or {second}, not both.")
            chosen = {name: _DEFAULTS[name] for name in used[0] if name in _DEFAULTS} | chosen
        occasions = chosen.pop("occasions", 1)
        require_count("occasions", occasions, 1)
        if occasions > MOST_OCCASIONS:
            raise LimitError(f"{occasions:,} occasions are past the limit of {MOST_OCCASIONS}.")
        if occasions > 1:
            chosen = _OF_CHANGE | chosen | {"occasions": int(occasions)}
        elif idle := [name for name in _OF_CHANGE if name in chosen]:
            raise InputError(f"{idle[0]} needs a repeated test: give {option('occasions', 2)}.")
        return TrueValues(**chosen)

    def split(self) -> tuple["TrueValues", "TrueValues"]:
        """Those of a test that is taken once, and those of occasions and covariates."""
        of_persons = {name: getattr(self, name) for name in OF_PERSONS}
        return replace(self, **dict.fromkeys(OF_PERSONS)), TrueValues(**of_persons)

    @property
    def predictors(self) -> tuple[str, ...]:
        """The covariates that respondents have."""
        return tuple(name for name in PREDICTORS if name in self.stated)

    @property
    def has_persons(self) -> bool:
        """Whether respondents have several occasions, or covariates."""
        return self.occasions not in (None, 1) or bool(self.predictors)


TRUE_VALUES = tuple(each.name for each in fields(TrueValues))
