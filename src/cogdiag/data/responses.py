"""Checked responses, with what is known about each respondent."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.data.names import find, listing
from cogdiag.data.qmatrix import Selection
from cogdiag.display import Exported, Notes, Part, Result, ShownTable

MISSING = -1


class Occasions(NamedTuple):
    """Who took the test when. A person has at most one row for each occasion."""

    of_row: Ints  # each row's position among the names
    names: tuple[str, ...]  # in the order of time
    persons: Ints  # a code for each row's person


class Covariates(NamedTuple):
    """The columns of a regression's design, without the intercept."""

    matrix: Floats  # rows x terms
    terms: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Responses(Result):
    """Scores with a row per input row. Build them with `as_responses`.

    Attributes
    ----------
    scores
        Respondents by items, in the Q-matrix's item order; -1 is missing.
    items
        The items' names.
    ids
        The id column as text, if there was one. Ids may repeat.
    weights
        Sampling weights, as given.
    groups, group_names
        Each row's position among the sorted names of the groups.
    clusters
        A code for each row's cluster.
    notes
        What was assumed or left out in reading the data.
    row_index
        What labels the rows where there are no ids, such as a frame's own index.
    occasions
        For a repeated test.
    covariates
        What may predict mastery.
    """

    scores: Ints
    items: tuple[str, ...]
    ids: pd.Index | None = None
    weights: Floats | None = None
    groups: Ints | None = None
    group_names: tuple[str, ...] = ()
    clusters: Ints | None = None
    notes: tuple[str, ...] = ()
    row_index: pd.Index | None = None
    occasions: Occasions | None = None
    covariates: Covariates | None = None

    @cached_property
    def index(self) -> pd.Index:
        """Row labels for results: the ids, else the frame's own index, else positions."""
        if self.ids is not None:
            return self.ids
        return pd.RangeIndex(len(self.scores)) if self.row_index is None else self.row_index

    @cached_property
    def answered(self) -> Flags:
        """Whether each row has any response."""
        answered = self.scores[:, 0] != MISSING
        rest = np.flatnonzero(~answered)
        answered[rest] = (self.scores[rest] != MISSING).any(axis=1)
        return frozen(answered)

    def take(self, rows: Ints | Flags | list[int] | slice) -> "Responses":
        """The rows at these positions, or where this mask is true, with their labels."""
        chosen = np.arange(len(self.scores))[rows]
        occasions, covariates = self.occasions, self.covariates
        if occasions:
            occasions = Occasions(
                occasions.of_row[chosen], occasions.names, occasions.persons[chosen]
            )
        return replace(
            self,
            occasions=occasions,
            covariates=covariates and Covariates(covariates.matrix[chosen], covariates.terms),
            scores=frozen(self.scores[chosen]),
            ids=None if self.ids is None else self.ids[chosen],
            weights=None if self.weights is None else frozen(self.weights[chosen]),
            groups=None if self.groups is None else frozen(self.groups[chosen]),
            clusters=None if self.clusters is None else frozen(self.clusters[chosen]),
            row_index=self.index[chosen] if self.ids is None else None,
        )

    def noting(self, *notes: str) -> "Responses":
        """The same responses with more notes."""
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    def select(self, items: Selection) -> "Responses":
        """Only these items, by name or 0-based position, in the order given."""
        kept = find(items, self.items, "item")
        scores = frozen(self.scores.take(kept, axis=1))
        return replace(self, scores=scores, items=tuple(self.items[item] for item in kept))

    def _parts(self) -> Iterator[Part]:
        named = {
            "groups": self.group_names,
            "occasions": self.occasions.names if self.occasions else (),
            "covariates": self.covariates.terms if self.covariates else (),
        }
        lines = [f"{what.title()}: {listing(names)}" for what, names in named.items() if names]
        title = f"{len(self.scores):,} rows of responses to {len(self.items):,} items"
        yield "\n".join([title, *lines])
        yield ShownTable(self.take(slice(5)).to_frame(), "The first rows", number_format="{:.0f}")
        yield Exported("items", rows=len(self.scores), **named)
        yield Notes(self.notes)

    def to_frame(self) -> pd.DataFrame:
        """The scores, labelled: integers, or floats with NaN if any are missing."""
        absent = self.scores == MISSING
        values = np.where(absent, np.float32("nan"), self.scores) if absent.any() else self.scores
        return pd.DataFrame(values, index=self.index, columns=list(self.items), copy=True)

    def as_table(self) -> pd.DataFrame:
        """The scores after columns id, occasion and group and the covariates, as in a file."""
        columns: dict[str, Any] = {} if self.ids is None else {"id": self.ids}
        if self.occasions:
            columns["occasion"] = np.array(self.occasions.names)[self.occasions.of_row]
        if self.groups is not None:
            columns["group"] = np.array(self.group_names)[self.groups]
        if self.covariates:
            columns |= zip(self.covariates.terms, self.covariates.matrix.T, strict=True)
        scores = self.to_frame().reset_index(drop=True)
        return pd.concat([pd.DataFrame(columns, scores.index), scores], axis=1)
