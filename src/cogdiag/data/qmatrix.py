"""The Q-matrix: which attributes each item needs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cogdiag.arrays import Ints, frozen
from cogdiag.data.names import find, listing
from cogdiag.data.source import Source
from cogdiag.data.vectors import KEY_MARK, Vectors
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.errors import InputError

MAX_LEVEL = 9  # a profile is written with one digit per attribute
MANY_ATTRIBUTES = 13  # from here on, a Q-matrix is taken for a bank's and not a test's
UNKNOWN = -1  # only in what `as_partial_qmatrix` gives
TRANSPOSED = "Is it transposed? It needs a row per item and a column per attribute."

Selection: TypeAlias = str | int | Iterable[str | int]


@dataclass(frozen=True, eq=False, repr=False)
class QMatrix(Result):
    """A checked Q-matrix, in the user's order. Build one with `as_qmatrix`.

    Attributes
    ----------
    entries
        The level of each attribute (column) that each row needs. A binary item has one row;
        a graded item has one per step, adjacent and ascending.
    items, attributes
        The distinct names.
    item_of_row
        Each row's position in ``items``.
    named
        Whether the user named the items.
    notes
        What was assumed or left out in reading it.
    source
        Where it was read from, as the responses may be in the same place.
    options, strategies
        By item: the q-vector of each. Such an item's one row needs all that any of them does.
    """

    entries: Ints
    items: tuple[str, ...]
    attributes: tuple[str, ...]
    item_of_row: Ints
    named: bool
    notes: tuple[str, ...] = ()
    source: Source | None = field(default=None, repr=False)
    options: Mapping[str, Vectors] = field(default_factory=dict)
    strategies: Mapping[str, Vectors] = field(default_factory=dict)

    @cached_property
    def max_scores(self) -> Ints:
        """The top score of each item."""
        return frozen(np.bincount(self.item_of_row, minlength=len(self.items)))

    @cached_property
    def step_of_row(self) -> Ints:
        """Each row's step within its item, from 1."""
        first_row = np.searchsorted(self.item_of_row, self.item_of_row)
        return frozen(np.arange(1, len(first_row) + 1) - first_row)

    @cached_property
    def graded(self) -> bool:
        """Whether any item has a score above 1."""
        return len(self.entries) > len(self.items)

    @cached_property
    def row_labels(self) -> tuple[str, ...]:
        """The item's name for each row, as ``i1:2`` for a step of a graded item."""
        if not self.graded:
            return self.items
        return tuple(
            f"{self.items[item]}:{step}" if self.max_scores[item] > 1 else self.items[item]
            for item, step in zip(self.item_of_row, self.step_of_row, strict=True)
        )

    def to_frame(self) -> pd.DataFrame:
        """The entries, labelled. Options and strategies are only in `as_table`."""
        index = pd.Index(self.row_labels, name="item")
        return pd.DataFrame(self.entries.astype(int), index=index, columns=list(self.attributes))

    def as_table(self) -> pd.DataFrame:
        """The same with a row for each option and strategy; `as_qmatrix` reads this back."""
        table = self.to_frame()
        for kind, given in (("strategy", self.strategies), ("option", self.options)):
            if given:
                table = _with_rows_for(table, kind, given, self.attributes)
        return table

    def with_options(self, labels: Mapping[str, Iterable[str]]) -> "QMatrix":
        """With these further options of the items that have coded ones."""
        options = {
            name: own.with_uncoded([*own.labels, *labels.get(name, ())], name)
            for name, own in self.options.items()
        }
        return self if options == self.options else replace(self, options=options)

    def _parts(self) -> Iterator[Part]:
        yield f"Q-matrix of {len(self.items):,} items and {len(self.attributes):,} attributes"
        yield ShownTable(self.as_table(), most_rows=60)
        yield Exported("items", "attributes", "row_labels", "entries")
        yield Notes(self.notes)

    def with_entries(self, entries: ArrayLike) -> "QMatrix":
        """The same items and attributes with other entries, checked."""
        values = np.asarray(entries)
        if values.shape != self.entries.shape:
            raise InputError(f"Expected entries of shape {self.entries.shape}, got {values.shape}.")
        if not np.isin(values, range(MAX_LEVEL + 1)).all():
            raise InputError(f"Q-matrix entries are whole numbers from 0 to {MAX_LEVEL}.")
        changed = np.compress((values != self.entries).any(axis=1), self.row_labels)
        if several := [name for name in changed if name in self.options or name in self.strategies]:
            raise InputError(
                f"The entries of {listing(several)} follow from options or strategies, so they "
                "cannot be changed by themselves."
            )
        return require_usable(replace(self, entries=frozen(values.astype(np.int8, order="C"))))

    def select(self, items: Selection) -> "QMatrix":
        """Only these items, in the Q-matrix's order. Attributes may be left unmeasured."""
        kept = sorted(set(self.find_items(items)))
        if not kept:
            raise InputError("No item is left in the Q-matrix.")
        rows, names = np.isin(self.item_of_row, kept), {self.items[item] for item in kept}
        return replace(
            self,
            entries=frozen(self.entries[rows]),
            items=tuple(self.items[item] for item in kept),
            item_of_row=frozen(np.searchsorted(kept, self.item_of_row[rows])),
            options={name: own for name, own in self.options.items() if name in names},
            strategies={name: own for name, own in self.strategies.items() if name in names},
        )

    def drop(self, items: Selection) -> "QMatrix":
        """All but these items. Every attribute must still be measured."""
        kept = set(range(len(self.items))) - set(self.find_items(items))
        return require_usable(self.select(kept))

    def find_items(self, items: Selection, what: str = "item") -> list[int]:
        """Positions of items given by name or 0-based position; errors call them ``what``."""
        return find(items, self.items, what)

    def find_attributes(self, attributes: Selection, what: str = "attribute") -> list[int]:
        """Positions of attributes given by name or 0-based position."""
        return find(attributes, self.attributes, what)


def _with_rows_for(
    table: pd.DataFrame, kind: str, given: Mapping[str, Vectors], attributes: tuple[str, ...]
) -> pd.DataFrame:
    counts = [len(given[name].labels) if name in given else 1 for name in table.index]
    table = table.iloc[np.arange(len(table)).repeat(counts)].copy()
    table.insert(0, kind, "", allow_duplicates=True)
    for name, (labels, entries) in given.items():
        marked = [labels[0] + KEY_MARK * (kind == "option"), *labels[1:]]
        rows = np.flatnonzero(table.index == name)
        table.iloc[rows, 0], table.iloc[rows, -len(attributes) :] = marked, np.array(entries)
    return table


def require_usable(q: QMatrix, origin: str = "Q-matrix") -> QMatrix:
    """Refuse an item that measures nothing and an attribute that nothing measures."""
    if not (used := q.entries.any(axis=1)).all():
        rows = listing(q.row_labels[row] for row in np.flatnonzero(~used))
        raise InputError(
            f"{origin}: the row of {rows} is all zeros. Give each item an attribute, or remove it."
        )
    if not (used := q.entries.any(axis=0)).all():
        attributes = listing(q.attributes[column] for column in np.flatnonzero(~used))
        raise InputError(
            f"{origin}: no item measures {attributes}. Remove the attribute, or give it an item."
        )
    return q
