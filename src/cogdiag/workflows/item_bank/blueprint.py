"""What a test must contain. Every constraint bounds how many of a set of items it has."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Ints
from cogdiag.checks import require_count
from cogdiag.data import QMatrix
from cogdiag.data.names import listing, pick
from cogdiag.errors import InputError
from cogdiag.interface import option
from cogdiag.workflows.item_bank.content import Content

Count: TypeAlias = int | tuple[int | None, int | None]
Items: TypeAlias = str | Iterable[str]


class Constraint(NamedTuple):
    """From `least` to `most` of these items."""

    name: str
    items: tuple[int, ...]
    least: int
    most: int


@dataclass(frozen=True)
class Blueprint:
    """The constraints on one form. The `common` items are in every form, and no others twice."""

    n_items: int
    constraints: tuple[Constraint, ...]
    common: tuple[int, ...] = ()

    @cached_property
    def counted(self) -> Ints:
        """Items x constraints: 1 where the item counts."""
        counted = np.zeros((self.n_items, len(self.constraints)), np.int32)
        for at, constraint in enumerate(self.constraints):
            counted[list(constraint.items), at] = 1
        return counted

    @cached_property
    def limits(self) -> Ints:
        """Constraints x the least and the most."""
        return np.array([each[2:] for each in self.constraints], np.int32).reshape(-1, 2)

    @property
    def usable(self) -> Ints:
        """The items that no constraint bars outright."""
        return np.flatnonzero((self.counted <= self.limits[:, 1]).all(axis=1))

    def permits(self, counts: Ints) -> Flags:
        """Whether counts, with the constraints on the last axis, are all within their limits."""
        least, most = self.limits.T
        return ((least <= counts) & (counts <= most)).all(axis=-1)

    def of_length(self, least: int, most: int) -> "Blueprint":
        """With a constraint on the number of items."""
        length = _bounded("items in the bank", range(self.n_items), least, most)
        return replace(self, constraints=(length, *self.constraints))


@dataclass(frozen=True, eq=False)
class Requirements:
    """The constraints as users give them; see `cogdiag.assemble`."""

    per_attribute: Count | Mapping[str, Count] | None = None
    content: Any = None
    quotas: Mapping[Any, Count] | None = None
    include: Items = ()
    exclude: Items = ()
    enemies: Iterable[Items] = ()

    def on(self, q: QMatrix) -> Blueprint:
        """Find the items that they are about."""
        common = _find(self.include, q)
        constraints = [*self._on_attributes(q), *self._on_content(q), *self._on_enemies(q)]
        constraints += [Constraint(f"include '{q.items[at]}'", (at,), 1, 1) for at in common]
        if barred := _find(self.exclude, q):
            name = f"exclude {listing(q.items[at] for at in barred)}"
            constraints.append(Constraint(name, barred, 0, 0))
        return Blueprint(len(q.items), tuple(constraints), common)

    def _on_attributes(self, q: QMatrix) -> Iterator[Constraint]:
        if (given := self.per_attribute) is None:
            return
        by_name = given if isinstance(given, Mapping) else dict.fromkeys(q.attributes, given)
        for k, count in zip(q.find_attributes(map(str, by_name)), by_name.values(), strict=True):
            items = np.flatnonzero(needs_by_item(q)[:, k]).tolist()
            yield _bounded(f"items on '{q.attributes[k]}'", items, *_ends(count))

    def _on_content(self, q: QMatrix) -> Iterator[Constraint]:
        if self.content is None and not self.quotas:
            return
        if self.content is None or not self.quotas or not isinstance(self.quotas, Mapping):
            raise InputError(
                f"Give both {option('content')}, a table of the items' labels, and "
                f"{option('quotas')}, a number of items for each label."
            )
        content = Content(self.content, q.items)
        for name, count in self.quotas.items():
            yield _bounded(f"items labelled '{name}'", content.items_with(name), *_ends(count))

    def _on_enemies(self, q: QMatrix) -> Iterator[Constraint]:
        for names in [self.enemies] if isinstance(self.enemies, str) else self.enemies or ():
            if len(items := _find(names, q)) < 2:
                raise InputError(
                    f"Each set of enemies needs two or more items, and one has only {names!r}."
                )
            yield Constraint(f"at most one of {listing(q.items[at] for at in items)}", items, 0, 1)


def needs_by_item(q: QMatrix) -> Flags:
    """Items x attributes: whether any of the item's rows needs the attribute."""
    firsts = np.searchsorted(q.item_of_row, range(len(q.items)))
    return np.maximum.reduceat(q.entries, firsts) > 0


def _find(names: Items | None, q: QMatrix) -> tuple[int, ...]:
    if names is None:
        return ()
    if isinstance(names, pd.DataFrame | Mapping) or not isinstance(names, Iterable):
        raise InputError(f"Give items as a list of names, not as {type(names).__name__}.")
    return tuple(sorted(pick(names, q.items, "item")))


def _ends(count: Any) -> tuple[int, int | None]:
    ends: Sequence[Any] = count if isinstance(count, tuple | list) else (count, None)
    if len(ends) != 2:
        raise InputError(f"A number of items is a least number, or (least, most); not {count!r}.")
    least, most = 0 if ends[0] is None else ends[0], ends[1]
    require_count("The least number of items", least, 0)
    if most is not None:
        require_count("The most items", most, least)
    return least, most


def _bounded(what: str, items: Iterable[int], least: int, most: int | None) -> Constraint:
    items = tuple(sorted(items))
    if most is None:
        amount, most = f"at least {least}", max(len(items), least)
    else:
        amount = f"exactly {most}" if least == most else f"{least} to {most}"
        amount = f"at most {most}" if least == 0 < most else amount
    # Past the number of items every bound means the same, and a huge one would overflow.
    least, most = (min(int(each), len(items) + 1) for each in (least, most))
    return Constraint(f"{amount} of the {len(items)} {what}", items, least, most)
