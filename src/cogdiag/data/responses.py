"""Checked responses, with what is known about each respondent."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.data.log import MISSING as MISSING
from cogdiag.data.log import Log
from cogdiag.data.names import find, listing
from cogdiag.data.qmatrix import Selection
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.errors import LimitError

MOST_CELLS = 2**29  # of a matrix that is built from a log


class Occasions(NamedTuple):
    """Who took the test when. A person has at most one row for each occasion."""

    of_row: Ints  # each row's position among the names
    names: tuple[str, ...]  # in the order of time
    persons: Ints  # a code for each row's person
    guess: str = ""  # if their order was guessed, the note that says so


class Chosen(NamedTuple):
    """The options that were chosen on one item."""

    codes: Ints  # each row's position among the labels; -1 where its option is not known
    labels: tuple[str, ...]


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
        Respondents by items, in the Q-matrix's item order; -1 is missing. Sparse responses
        build this when it is asked for, up to 2**29 cells.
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
    choices
        For each item whose options are coded: each row's option, if known. Its score is 0 or 1.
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
    choices: Mapping[str, Chosen] = field(default_factory=dict)

    @property
    def is_sparse(self) -> bool:
        """Whether only the `log` is held, as for a long table with few of its cells filled."""
        return False

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.scores)

    @property
    def options(self) -> dict[str, tuple[str, ...]]:
        """The labels in `choices`, by item."""
        return {name: chosen.labels for name, chosen in self.choices.items()}

    @cached_property
    def log(self) -> Log:
        """The responses that were given, row after row."""
        return Log.of_matrix(self.scores)

    @cached_property
    def index(self) -> pd.Index:
        """Row labels for results: the ids, else the frame's own index, else positions."""
        if self.ids is not None:
            return self.ids
        return pd.RangeIndex(self.n_rows) if self.row_index is None else self.row_index

    @cached_property
    def answered(self) -> Flags:
        """Whether each row has any response."""
        answered = self.scores[:, 0] != MISSING
        rest = np.flatnonzero(~answered)
        answered[rest] = (self.scores[rest] != MISSING).any(axis=1)
        return frozen(answered)

    def take(self, rows: Ints | Flags | list[int] | slice) -> "Responses":
        """The rows at these positions, or where this mask is true, with their labels."""
        chosen = np.arange(self.n_rows)[rows]
        occasions, covariates = self.occasions, self.covariates
        if occasions:
            occasions = occasions._replace(
                of_row=occasions.of_row[chosen], persons=occasions.persons[chosen]
            )
        return replace(
            self.with_scores(self._scores_of(chosen)),
            occasions=occasions,
            choices={
                name: Chosen(codes[chosen], labels)
                for name, (codes, labels) in self.choices.items()
            },
            covariates=covariates and Covariates(covariates.matrix[chosen], covariates.terms),
            ids=None if self.ids is None else self.ids[chosen],
            weights=None if self.weights is None else frozen(self.weights[chosen]),
            groups=None if self.groups is None else frozen(self.groups[chosen]),
            clusters=None if self.clusters is None else frozen(self.clusters[chosen]),
            row_index=self.index[chosen] if self.ids is None else None,
        )

    def _scores_of(self, rows: Ints) -> Ints | Log:
        return frozen(self.scores[rows])

    def _scores_on(self, items: list[int]) -> Ints | Log:
        return frozen(self.scores.take(items, axis=1))

    def with_scores(self, scores: Ints | Log) -> "Responses":
        """The same respondents with other scores, as a matrix or as a log."""
        rest = {each.name: getattr(self, each.name) for each in fields(Responses)[1:]}
        return holding(scores, **rest)

    def noting(self, *notes: str) -> "Responses":
        """The same responses with more notes."""
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    def select(self, items: Selection) -> "Responses":
        """Only these items, by name or 0-based position, in the order given."""
        kept = find(items, self.items, "item")
        names = tuple(self.items[item] for item in kept)
        choices = {name: each for name, each in self.choices.items() if name in names}
        return replace(self.with_scores(self._scores_on(kept)), items=names, choices=choices)

    def _parts(self) -> Iterator[Part]:
        named = {
            "groups": self.group_names,
            "occasions": self.occasions.names if self.occasions else (),
            "covariates": self.covariates.terms if self.covariates else (),
        }
        lines = [f"{what.title()}: {listing(names)}" for what, names in named.items() if names]
        title = f"{self.n_rows:,} rows of responses to {len(self.items):,} items"
        yield "\n".join([title, *lines])
        yield self._beginning()
        yield Exported("items", rows=self.n_rows, **named)
        yield Notes(self.notes)

    def _beginning(self) -> ShownTable:
        return ShownTable(self.take(slice(5)).to_frame(), "The first rows", number_format="{:.0f}")

    def to_frame(self) -> pd.DataFrame:
        """The scores, labelled: integers, or floats with NaN if any are missing."""
        absent = self.scores == MISSING
        values = np.where(absent, np.float32("nan"), self.scores) if absent.any() else self.scores
        return pd.DataFrame(values, index=self.index, columns=list(self.items), copy=True)

    def as_table(self) -> pd.DataFrame:
        """The scores or options after the id, occasion, group and covariates, as in a file."""
        columns: dict[str, Any] = {} if self.ids is None else {"id": self.ids}
        if self.occasions:
            columns["occasion"] = np.array(self.occasions.names)[self.occasions.of_row]
        if self.groups is not None:
            columns["group"] = np.array(self.group_names)[self.groups]
        if self.covariates:
            columns |= zip(self.covariates.terms, self.covariates.matrix.T, strict=True)
        scores = self.to_frame().reset_index(drop=True)
        for name, chosen in self.choices.items():
            codes = np.where(scores[name].isna(), -1, chosen.codes)
            options = pd.Series(np.array([*chosen.labels, None], object)[codes])
            are_numbers = all(map(str.isdecimal, chosen.labels))
            scores[name] = pd.to_numeric(options) if are_numbers else options
        return pd.concat([pd.DataFrame(columns, scores.index), scores], axis=1)


def _matrix_of(responses: "SparseResponses") -> Ints:
    n_rows, n_items = responses.n_rows, len(responses.items)
    if n_rows * n_items > MOST_CELLS:
        raise LimitError(
            f"This needs a table of all {n_rows:,} respondents x {n_items:,} items, which is past "
            f"the limit of {MOST_CELLS:,} cells. Use fewer respondents or items."
        )
    return frozen(responses.log.as_matrix(n_items))


@dataclass(frozen=True, eq=False, repr=False)
class SparseResponses(Responses):
    """Responses that hold only their log, until something asks for the matrix."""

    scores: Ints = field(init=False, default=cached_property(_matrix_of))  # type: ignore[arg-type]
    log: Log = field(kw_only=True)

    @property
    def is_sparse(self) -> bool:
        """True: only the log is held."""
        return True

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self.log.n_rows

    @cached_property
    def answered(self) -> Flags:
        """Whether each row has any response."""
        return frozen(np.diff(self.log.first) > 0)

    def _scores_of(self, rows: Ints) -> Log:
        return self.log.take(rows)

    def _scores_on(self, items: list[int]) -> Log:
        return self.log.select(np.array(items, int), len(self.items))

    def _beginning(self) -> ShownTable:
        first, items, scores = self.log
        rows = np.searchsorted(first, np.arange(len(items[:5])), side="right") - 1
        shown = {"item": [self.items[item] for item in items[:5]], "score": scores[:5]}
        title = f"The first of {len(items):,} responses"
        return ShownTable(pd.DataFrame(shown, self.index[rows]), title)


def holding(scores: Ints | Log, **rest: Any) -> Responses:
    """Responses that hold a matrix or only a log; the keywords are their other fields."""
    if isinstance(scores, Log):
        return SparseResponses(log=scores, **rest)
    return Responses(scores, **rest)
