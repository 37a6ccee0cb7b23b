"""Simulated groups: their sizes, their differences in mastery, and items with DIF."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.checks import require_count
from cogdiag.errors import InputError, LimitError
from cogdiag.interface import option
from cogdiag.models.model import LEAST_PROBABILITY, Model
from cogdiag.models.steps import Step
from cogdiag.results.fit import Calibration
from cogdiag.workflows.simulation.ranges import Ranges, ranges, require_keys
from cogdiag.workflows.simulation.true_values import TrueValues

MOST_GROUPS = 9  # their names are digits, which sort as text as they do as numbers
_BY_RATES = ("base_rate", "correlation")
_OF_ATTRIBUTES = (*_BY_RATES, "higher_order", "class_proportions")


@dataclass(frozen=True, eq=False)
class GroupValues:
    """The keywords of `cogdiag.simulate` that make groups. The first group is the reference."""

    groups: int | Sequence[float] | None = None
    impact: Mapping[str, Any] | None = None
    dif: Mapping[str, Any] | None = None

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> "GroupValues":
        """Those that a study's settings hold."""
        return cls(**{name: settings.get(name) for name in GROUP_VALUES})

    @property
    def stated(self) -> dict[str, Any]:
        """Those that have a value, by name."""
        given = vars(self).items()
        return {name: each for name, each in given if not (each is None or _is_empty(each))}

    def of_others(self, reference: TrueValues) -> TrueValues:
        """The true values of the groups after the first, apart from DIF."""
        impact = {} if self.impact is None else self.impact
        require_keys("impact", impact, _OF_ATTRIBUTES)
        if not impact:
            return reference
        kept = _BY_RATES if impact.keys() <= set(_BY_RATES) else ()
        cleared: dict[str, Any] = {name: None for name in _OF_ATTRIBUTES if name not in kept}
        return replace(reference, **{**cleared, **impact})


GROUP_VALUES = tuple(each.name for each in fields(GroupValues))


class Groups:
    """Lays groups over the true values of one population."""

    def __init__(self, model: Model, given: GroupValues) -> None:
        if given.groups is None:
            raise InputError(f"{min(given.stated)} needs groups: give {option('groups', 2)}.")
        self._edges = _shares(given.groups).cumsum()
        self._shifts = _shifts(model, {} if given.dif is None else given.dif)
        names = tuple(str(at + 1) for at in range(len(self._edges)))
        if "group" in model.q.items:
            raise InputError("The simulated data have a column group: rename that item.")
        copies = dict.fromkeys(self._shifts, ((0,), tuple(range(1, len(names)))))
        self.model = replace(model, groups=names, copies=copies)

    def codes(self, n: int) -> Ints:
        """The group of each of `n` respondents."""
        codes = self._edges.searchsorted((np.arange(n) + 0.5) / n)
        if not np.bincount(codes, minlength=len(self._edges)).all():
            raise InputError(f"With n = {n}, a group would be empty.")
        return codes

    def truth(
        self, reference: Calibration, others: Calibration, rng: np.random.Generator
    ) -> Calibration:
        """The calibration of all groups; of `others`, it takes only the class distribution."""
        shifts = {item: self._shifts[item].draw(rng) for item in sorted(self._shifts)}
        by_name = {step.name: step.latent_groups for step in reference.model.steps}
        parts = []
        for step in self.model.steps:
            own = reference.probabilities[by_name[step.name]]
            is_shifted = 1 in step.groups and not step.option
            parts.append(
                _shifted(step, own, *shifts[self.model.q.items[step.item]]) if is_shifted else own
            )
        params = [reference.structure_params] + [others.structure_params] * (len(self._edges) - 1)
        return Calibration(self.model, np.concatenate(parts), np.concatenate(params))


def _is_empty(value: object) -> bool:
    return isinstance(value, Mapping) and not value


def _shares(groups: Any) -> Floats:
    are_shares = isinstance(groups, list | tuple)
    if not are_shares:
        require_count("groups", groups, 2)
    elif len(groups) < 2 or not all(isinstance(x, Real) and 0 < float(x) < np.inf for x in groups):
        raise InputError(f"groups is their number, or two or more shares; not {groups!r}.")
    if (count := len(groups) if are_shares else groups) > MOST_GROUPS:
        raise LimitError(f"{count:,} groups are past the limit of {MOST_GROUPS}.")
    sizes = np.array(groups, float) if are_shares else np.ones(count)
    return sizes / sizes.sum()


def _shifts(model: Model, dif: Mapping[str, Any]) -> dict[str, Ranges]:
    """For each item that has DIF, what is added to its success with no attribute and with all."""
    if not isinstance(dif, Mapping):
        raise InputError(f"dif must map items to changes in their success; not {dif!r}.")
    q, shifts = model.q, {}
    for name, given in dif.items():
        at = q.find_items([name])[0]
        what = f"dif of {q.items[at]}"
        if isinstance(given, Mapping):
            require_keys(what, given, ("guess", "slip"))
            shift = ranges(what, {"guess": 0, "slip": 0, **given}, ("guess", "slip"), (-1, 1))
        else:
            shift = ranges(what, given, ["both"], (-1, 1))
        if (own := model.item_models[q.item_of_row.tolist().index(at)]).shared:
            raise InputError(
                f"Item {q.items[at]} cannot have DIF: under {own.title} it has parameters that "
                f"belong to {own.shared_by}."
            )
        if np.any(shift):
            shifts[q.items[at]] = shift
    return shifts


def _shifted(step: Step, probabilities: Floats, guess: float, slip: float | None = None) -> Floats:
    """Move both ends, and stretch what lies between on the model's scale, which keeps its form.

    Without a change in the slip of its own, success with all attributes moves as the guess does.
    """
    ends = probabilities[[0, -1]] + [guess, guess if slip is None else -slip]
    link = step.design.model.link
    low, high = link.of(ends.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
    old = link.of(probabilities)
    rise = step.design.even_rise if old[0] == old[-1] else (old - old[0]) / (old[-1] - old[0])
    moved = link.inverse(low + (high - low) * rise).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    mix = step.design.mix  # it keeps its form only by the nearest coefficients
    return mix.probabilities(mix.coefficients(moved)) if mix else moved
