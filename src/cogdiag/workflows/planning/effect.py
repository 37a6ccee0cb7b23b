"""The effect that a study is to detect, and a population that has it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import exp, log
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats
from cogdiag.checks import require_choice
from cogdiag.errors import InputError
from cogdiag.interface import option
from cogdiag.models.links import expit, logit
from cogdiag.models.model import Model
from cogdiag.results.fit import Calibration
from cogdiag.workflows.simulation.effects import DIFFERENCE, GROWTH, SLOPES, true_growth
from cogdiag.workflows.simulation.persons import MOST_LOG_ODDS, Change, Persons, solved
from cogdiag.workflows.simulation.ranges import require_keys
from cogdiag.workflows.simulation.true_values import PREDICTORS, TrueValues

Size = float | Mapping[str, float]
_MOST_ODDS_RATIO = int(exp(MOST_LOG_ODDS))


@dataclass(frozen=True)
class Effect:
    """One of `EFFECT_KINDS`, and its size as stated: a share, or an odds ratio."""

    kind: str
    size: Size

    def __str__(self) -> str:
        size = self.size
        if isinstance(size, Mapping):
            amount = " and ".join(f"{value:g} for {name}" for name, value in size.items())
        else:
            amount = f"{size:g}"
        if self.kind == GROWTH:
            return f"a growth of {amount}"
        if self.kind == DIFFERENCE:
            return f"a difference in growth of {amount} between two equal arms"
        term, on = SLOPES[self.kind]
        per = "between two equal arms" if term == "treatment" else "per SD of a covariate"
        return f"an odds ratio of {amount} on {on}, {per}"

    def by_attribute(self, names: tuple[str, ...]) -> dict[str, float]:
        """On the scale of the estimates; zero for an attribute that is not named."""
        sizes = self.size if isinstance(self.size, Mapping) else dict.fromkeys(names, self.size)
        require_keys("The effect", sizes, names)
        if self.kind in SLOPES:
            sizes = {name: log(size) for name, size in sizes.items()}
        if not any(sizes.values()):
            raise InputError(f"There is nothing to detect in {self}.")
        return {name: sizes.get(name, 0.0) for name in names}

    def needs(self, values: TrueValues) -> TrueValues:
        """The true values with the occasions and the predictor that this effect takes."""
        if self.kind not in SLOPES:
            if values.occasions == 1:
                raise InputError("Growth needs two or more occasions.")
            values = replace(values, occasions=values.stated.get("occasions", 2))
        if self.kind == GROWTH:
            if values.gain is not None:
                raise InputError("Give growth or gain, not both: the gain follows from the growth.")
            return values
        term, on = SLOPES.get(self.kind, ("treatment", "gain"))
        others = values.stated.get(term, {})
        if isinstance(others, Mapping) and on in others:
            raise InputError(f"The effect to detect sets the {term}'s effect on {on}; give one.")
        return replace(values, **{term: others})


def stated_effect(
    sizes: Mapping[str, Any], predictor: str | None, values: TrueValues
) -> Effect | None:
    """The effect among the keywords growth, growth_difference and odds_ratio, if there is one."""
    given = {name: size for name, size in sizes.items() if size is not None}
    if len(given) > 1:
        raise InputError(f"Give {' or '.join(map(option, given))}, and plan for each in turn.")
    if predictor is not None and "odds_ratio" not in given:
        raise InputError(
            f"{option('predictor')} says whose {option('odds_ratio')} it is: give one."
        )
    if not given:
        return None
    ((name, size),) = given.items()
    if isinstance(size, Mapping | pd.Series):
        size = {str(attribute): _checked(name, each) for attribute, each in size.items()}
    else:
        size = _checked(name, size)
    if name != "odds_ratio":
        return Effect(name, size)
    require_choice("predictor", predictor := predictor or PREDICTORS[0], PREDICTORS)
    return Effect(f"{predictor}_on_{'mastery' if values.occasions in (None, 1) else 'gain'}", size)


def _checked(name: str, size: Any) -> float:
    low, high = (1 / _MOST_ODDS_RATIO, _MOST_ODDS_RATIO) if name == "odds_ratio" else (-1, 1)
    if isinstance(size, bool) or not (isinstance(size, Real) and low <= float(size) <= high):
        raise InputError(
            f"{name} is a number from {low:g} to {high:g}, or one for each of some attributes; "
            f"not {size!r}."
        )
    return float(size)


class WithEffect(Persons):
    """Persons whose gains or slopes are those that give the effect."""

    def __init__(self, model: Model, values: TrueValues, effect: Effect) -> None:
        super().__init__(model, values)
        names, self._effect = model.q.attributes, effect
        sizes = effect.by_attribute(names)
        self._sizes = np.array([sizes[names[k]] for k, _ in self._transitions.levels])

    def change(self, once: Calibration, rng: np.random.Generator) -> Change:
        drawn, kind = super().change(once, rng), self._effect.kind
        if kind in SLOPES:
            return self._with(drawn, self._sizes)

        def gaps(log_odds: Floats) -> Floats:
            return true_growth(self.truth(once, self._with(drawn, log_odds)))[kind] - self._sizes

        start = logit(drawn.gain) if kind == GROWTH else np.zeros(len(self._sizes))
        if (found := solved(gaps, start)) is None:
            raise InputError(
                f"No rate of gain gives {self._effect}: too few or too many are left to gain. "
                f"State another base rate, or {option('loss' if kind == GROWTH else 'gain')}."
            )
        return self._with(drawn, found)

    def _with(self, change: Change, log_odds: Floats) -> Change:
        """The same change, with these in the place that makes the effect."""
        if self._effect.kind == GROWTH:
            return change._replace(gain=expit(log_odds.clip(-30, 30)))
        term, on = SLOPES.get(self._effect.kind, ("treatment", "gain"))
        on_mastery, on_gain = change.on_mastery.copy(), change.on_gain.copy()
        (on_mastery if on == "mastery" else on_gain)[:, self.terms.index(term)] = log_odds
        return change._replace(on_mastery=on_mastery, on_gain=on_gain)
