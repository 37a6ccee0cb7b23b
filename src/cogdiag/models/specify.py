"""From the keywords that users give to a checked Model."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from cogdiag.data import QMatrix
from cogdiag.errors import InputError
from cogdiag.models.classes import Classes
from cogdiag.models.items import ItemModel, item_model
from cogdiag.models.model import LEAST_PROBABILITY, Model
from cogdiag.models.structures import structure_name

ModelChoice = str | Mapping[str, str] | Sequence[str]
Hierarchy = Iterable[Sequence[str | int]]
TraitChoice = int | Mapping[str, Sequence[str | int]]
Interval = tuple[float | None, float | None]
Bounds = Mapping[str, Interval | Mapping[str, Interval]]


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelOptions:
    """What to fit: the keywords of `cogdiag.fit` that describe the model.

    A `structure` of None is saturated, unless the classes are very many. It leaves an analysis free
    to try another.
    """

    model: ModelChoice = "gdina"
    monotone: bool = True
    max_order: int | None = None
    structure: str | None = None
    traits: TraitChoice | None = None
    hierarchy: Hierarchy | None = None
    levels: int | Mapping[str, int] | None = None
    graded: int | Mapping[str, int] | None = None
    free_items: Iterable[str | int] = ()
    fixed: Any = None
    bounds: Bounds | None = None
    transitions: str = "auto"
    forgetting: bool = True

    def __post_init__(self) -> None:
        for field in fields(self):  # an analysis reads each option once per model
            if isinstance(given := getattr(self, field.name), Iterator | list):
                object.__setattr__(self, field.name, tuple(given))
        free = [self.free_items] if isinstance(self.free_items, str) else self.free_items
        object.__setattr__(self, "free_items", tuple(free))

    @property
    def listed(self) -> "ModelOptions":
        """The same for a statistic that needs the classes, however many they are."""
        return self if self.structure or self.traits else replace(self, structure="saturated")

    def specify(self, q: QMatrix, groups: Sequence[str] = ()) -> Model:
        """The model, before any item is freed, fixed or bounded."""
        return specify(
            q,
            self.model,
            monotone=self.monotone,
            max_order=self.max_order,
            structure="saturated" if self.structure is None else self.structure,
            hierarchy=self.hierarchy,
            levels=self.levels,
            groups=groups,
        )

    def without(self, q: QMatrix, items: Collection[str]) -> "ModelOptions":
        """The options for `q` less these items. Positions in them refer to the whole of `q`."""
        free = [q.items[at] for at in q.find_items(self.free_items)]
        return replace(
            self,
            model=for_kept_items(self.model, q, items),
            free_items=[item for item in free if item not in items],
            fixed=for_kept_items(self.fixed, q, items),
            bounds=for_kept_items(self.bounds, q, items),
        )


def for_kept_items(given: Any, q: QMatrix, dropped: Collection[str]) -> Any:
    """A mapping from items, or a list with an entry for each, less some; else what was given."""
    if isinstance(given, list | tuple) and len(given) == len(q.items):
        given = dict(enumerate(given))
    return dict(kept_rows(given.items(), q, dropped)) if isinstance(given, Mapping) else given


def kept_rows(
    pairs: Iterable[tuple[Any, Any]], q: QMatrix, dropped: Collection[str]
) -> list[tuple[str, Any]]:
    """Pairs of an item and a value, by the labels of the rows of `q` that are not dropped."""
    return [
        (q.row_labels[row], value)
        for name, value in pairs
        for row in find_rows(q, name)
        if q.items[q.item_of_row[row]] not in dropped
    ]


def specify(
    q: QMatrix,
    model: ModelChoice = "gdina",
    *,
    monotone: bool = True,
    max_order: int | None = None,
    structure: str = "saturated",
    hierarchy: Hierarchy | None = None,
    levels: int | Mapping[str, int] | None = None,
    groups: Sequence[str] = (),
) -> Model:
    """Build a model; the arguments are those of `cogdiag.fit`."""
    classes = Classes(q.attributes, _levels(q, levels), _prerequisites(q, hierarchy))
    models = _item_models(q, model, max_order)
    return Model(q, models, classes, bool(monotone), structure_name(structure), tuple(groups))


def find_rows(q: QMatrix, name: str | int) -> list[int]:
    """The rows of `q` that an item's name, or a step's label, stands for."""
    if name in q.row_labels:
        return [q.row_labels.index(str(name))]
    return np.flatnonzero(q.item_of_row == q.find_items([name], what="item")[0]).tolist()


def find_steps(model: Model, name: str | int) -> list[str]:
    """The names of those rows' steps, or that of the wrong option's step which is named."""
    if model.q.options and any(step.option and step.name == name for step in model.steps):
        return [str(name)]
    return [model.q.row_labels[row] for row in find_rows(model.q, name)]


def _item_models(q: QMatrix, choice: ModelChoice, max_order: int | None) -> tuple[ItemModel, ...]:
    if isinstance(choice, str):
        return (item_model(choice, max_order),) * len(q.entries)
    if hasattr(choice, "items"):
        chosen = {row: name for item, name in choice.items() for row in find_rows(q, item)}
        names = [chosen.get(row, "gdina") for row in range(len(q.entries))]
    elif not isinstance(choice, Iterable):
        raise InputError(f"A model is a name, a list of names or {{item: name}}, not {choice!r}.")
    elif len(names := list(choice)) == len(q.items):
        names = [names[item] for item in q.item_of_row]
    elif len(names) != len(q.entries):
        raise InputError(f"{len(names)} models were given for {len(q.items)} items.")
    return tuple(item_model(name, max_order) for name in names)


def _levels(q: QMatrix, declared: int | Mapping[str, int] | None) -> tuple[int, ...]:
    levels = [max(highest + 1, 2) for highest in q.entries.max(axis=0).tolist()]
    if declared is not None and not isinstance(declared, Mapping):
        declared = dict.fromkeys(q.attributes, declared)
    given = dict(declared or {})
    for k, (name, count) in zip(q.find_attributes(given), given.items(), strict=True):
        if count not in range(levels[k], 11):
            raise InputError(f"{name} can have from {levels[k]} to 10 levels, not {count!r}.")
        levels[k] = int(count)
    return tuple(levels)


def _prerequisites(q: QMatrix, hierarchy: Hierarchy | None) -> tuple[tuple[int, int], ...]:
    pairs = set()
    given = () if hierarchy is None else hierarchy
    for pair in given if isinstance(given, Iterable) else [given]:
        if isinstance(pair, str) or not isinstance(pair, Iterable) or len(pair) != 2:
            raise InputError(f"A hierarchy lists (prerequisite, attribute) pairs, not {pair!r}.")
        needed, needing = (q.find_attributes([name], what="attribute")[0] for name in pair)
        pairs.add((needed, needing))
    return tuple(sorted(pairs))


def with_bounds(model: Model, bounds: Bounds) -> Model:
    """Bound items' probabilities: all of an item's, or by pattern, ``"guess"`` or ``"slip"``."""
    limits = {label: dict(by_pattern) for label, by_pattern in model.limits.items()}
    steps = {step.name: step for step in model.steps}
    for name, given in bounds.items():
        for label in find_steps(model, name):
            patterns = list(model.patterns(steps[label]))
            aliases = {"guess": patterns[0], "slip": patterns[-1]}
            by_key = given if isinstance(given, Mapping) else dict.fromkeys(patterns, given)
            for key, interval in by_key.items():
                if aliases.get(key, key) not in patterns:
                    raise InputError(
                        f"Item {label} has no pattern {key!r}. "
                        f"Choose from guess, slip, {', '.join(patterns)}."
                    )
                lowest, highest = _interval(interval, label)
                if key == "slip":
                    lowest, highest = 1 - highest, 1 - lowest
                own, pattern = limits.setdefault(label, {}), aliases.get(key, key)
                floor, ceiling = own.get(pattern, (0.0, 1.0))  # a fixed item stays fixed
                own[pattern] = _within_range(max(lowest, floor), min(highest, ceiling))
            if steps[label].design.mix and any(low < high for low, high in limits[label].values()):
                raise InputError(
                    f"Item {label} mixes strategies, so it can be fixed but not bounded. "
                    "Give it msdina or gdina."
                )
    return replace(model, limits=limits)


def _interval(given: Any, label: str) -> tuple[float, float]:
    if isinstance(given, Sequence) and len(given) == 2:
        lowest, highest = (
            0.0 if given[0] is None else given[0],
            1.0 if given[1] is None else given[1],
        )
        if all(isinstance(end, Real) for end in (lowest, highest)) and 0 <= lowest <= highest <= 1:
            return float(lowest), float(highest)
    raise InputError(f"A bound on {label} must be (lowest, highest) within 0 and 1, not {given!r}.")


def _within_range(lowest: float, highest: float) -> tuple[float, float]:
    return min(lowest, 1 - LEAST_PROBABILITY), max(highest, LEAST_PROBABILITY)
