"""From a user's table to checked responses, whole or in pieces."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.data.cells import texts
from cogdiag.data.files import PathLike, as_table, read_pieces
from cogdiag.data.key import key_notes, read_key
from cogdiag.data.long import long_columns, widen
from cogdiag.data.matching import EVIDENCE_ROWS, Match, match_columns
from cogdiag.data.names import numbered
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.responses import MISSING, Responses
from cogdiag.data.sampling import with_sampling
from cogdiag.data.scores import Coding, missing_codes, read_scores
from cogdiag.data.table import Table
from cogdiag.errors import InputError

READING_KEYWORDS = ("groups", "weights", "clusters", "id", "missing", "key")


def as_responses(
    source: Any,
    q: QMatrix,
    *,
    weights: Any = None,
    groups: Any = None,
    clusters: Any = None,
    id: str | None = None,
    missing: Any = (),
    key: Any = None,
    subset: bool = False,
    **unknown: Any,
) -> Responses:
    """Read responses and check them against a Q-matrix.

    Parameters
    ----------
    source
        A path, DataFrame, array or `Responses`, with a row per respondent, or a table with a
        row per response. Items are matched by name, or by position where names are absent.
    q
        The Q-matrix, which gives the items, their order and their top scores.
    weights, groups, clusters
        A column's name, or one value per respondent.
    id
        The name of the id column, if it is not recognised.
    missing
        Codes that mean no response, besides empty cells, ``NA``, ``.`` and ``*``.
    key
        Each item's right option, as a mapping, Series, frame or path.
    subset
        Count items that have no column as not answered, instead of refusing them.

    Returns
    -------
    Responses

    Raises
    ------
    InputError
        If the data are not valid; the message names the place and the fix.
    """
    if unknown:  # public functions pass on the keywords that are not their own
        raise InputError(f"Unknown keyword {min(unknown)!r}.")
    reading = _Reading.of(
        q, id, missing, key, subset, weights=weights, groups=groups, clusters=clusters
    )
    if isinstance(source, Responses):
        data = _realigned(source, reading)
    else:
        data = _read_whole(as_table(source, "Responses"), reading)
    if data.weights is not None and not data.weights.any():
        raise _no_weight()
    return data


def stream_responses(
    path: PathLike,
    q: QMatrix,
    *,
    rows: int = 100_000,
    weights: Any = None,
    groups: Any = None,
    clusters: Any = None,
    id: str | None = None,
    missing: Any = (),
    key: Any = None,
    subset: bool = False,
) -> Iterator[Responses]:
    """Read a file of responses in pieces, with the options of `as_responses`.

    Wide text and Parquet files take bounded memory; other files are read whole. Each piece has
    its own codes for groups and clusters.

    Parameters
    ----------
    path
        The file.
    q
        The Q-matrix.
    rows
        The most respondents in a piece.

    Yields
    ------
    Responses
        Consecutive rows. Without ids, the index counts on from piece to piece.
    """
    if rows < 1:
        raise InputError(f"rows must be at least 1, not {rows}.")
    reading = _Reading.of(
        q, id, missing, key, subset, weights=weights, groups=groups, clusters=clusters
    )
    weighted = weights is None
    for data in _read_pieces(path, max(rows, 2 * EVIDENCE_ROWS), reading):
        weighted = weighted or bool(np.any(data.weights))
        for start in range(0, len(data.scores), rows):
            yield data if len(data.scores) <= rows else data.take(slice(start, start + rows))
    if not weighted:
        raise _no_weight()


@dataclass(frozen=True)
class _Reading:
    """The options of one call."""

    q: QMatrix
    sampling: dict[str, Any]
    id: str | None
    coding: Coding
    subset: bool

    @classmethod
    def of(
        cls, q: QMatrix, id: str | None, missing: Any, key: Any, subset: bool, **given: Any
    ) -> "_Reading":
        sampling = {what: value for what, value in given.items() if value is not None}
        coding = Coding(missing_codes(missing), {} if key is None else read_key(key, q))
        return cls(q, sampling, id, coding, subset)

    def taken(self, table: Table) -> list[int]:
        """The columns that options name as weights, groups or clusters."""
        named = [(what, name) for what, name in self.sampling.items() if isinstance(name, str)]
        return [table.find(name, what) for what, name in named]

    def match(self, table: Table) -> Match:
        return match_columns(table, self.q, id=self.id, taken=self.taken(table), subset=self.subset)

    def convert(self, table: Table, match: Match) -> Responses:
        scores = read_scores(table, match, self.q, self.coding)
        ids = None
        if match.id is not None:
            name = table.header[match.id] if table.header else ""
            ids = texts(table.columns[match.id], name.removeprefix("Unnamed: 0") or "id")
        data = Responses(scores, self.q.items, ids, notes=match.notes, row_index=table.index)
        return with_sampling(data, table, match.id, self.sampling)


def _read_whole(table: Table, reading: _Reading) -> Responses:
    if not table.n_rows:
        raise InputError(f"{table.origin} has no respondents.")
    table = table.with_index_if_named([reading.id, *reading.sampling.values()])
    if long := long_columns(table, reading.q, reading.id, keyed=bool(reading.coding.key)):
        table, reading = (
            widen(table, long, reading.taken(table)),
            replace(reading, id=table.names[long.id]),
        )
    data = reading.convert(table, reading.match(table))
    if reading.coding.key:
        data = replace(data, notes=(*data.notes, *key_notes(data, reading.coding.key)))
    return data


def _read_pieces(path: PathLike, rows: int, reading: _Reading) -> Iterator[Responses]:
    tables = (table for table in read_pieces(path, rows) if table.n_rows)
    first = next(tables, None)
    if (
        first is None
        or not all(isinstance(given, str) for given in reading.sampling.values())
        or long_columns(first, reading.q, reading.id, keyed=bool(reading.coding.key))
    ):
        yield _read_whole(as_table(path, "Responses"), reading)
        return
    options = [reading.id, *reading.sampling.values()]
    match, start = reading.match(first.with_index_if_named(options)), 0
    for table in chain([first], tables):
        data = reading.convert(table.with_index_if_named(options), match)
        if data.row_index is None:
            data = replace(data, row_index=pd.RangeIndex(start, start + table.n_rows))
        start += table.n_rows
        yield data


def _realigned(data: Responses, reading: _Reading) -> Responses:
    """Responses that were checked before, perhaps against another Q-matrix."""
    q = reading.q
    if not len(data.scores):
        raise InputError("There are no respondents.")
    if reading.coding.key or any(isinstance(given, str) for given in reading.sampling.values()):
        raise InputError(
            "These responses are already read, so they have no other columns and take no key. "
            "Give weights, groups and clusters as one value per row."
        )
    table = Table(data.scores.T, data.items, len(data.scores), "Responses", data.row_index)
    if data.items != q.items:
        unnamed = data.items == numbered("item", len(data.items)) and {*q.items}.isdisjoint(
            data.items
        )
        table = replace(table, header=None) if unnamed else table
        match = match_columns(table, q, id=None, taken=(), subset=reading.subset, ids=False)
        scores = read_scores(table, match, q, Coding(frozenset({float(MISSING)}), {}))
        data = replace(data, scores=scores, items=q.items, notes=(*data.notes, *match.notes))
    elif data.scores.max() > 1 and (data.scores > q.max_scores).any():
        match = Match([*range(len(q.items))], None, ())
        read_scores(table, match, q, Coding(frozenset({float(MISSING)}), {}))  # names the cell
    return with_sampling(data, table, None, reading.sampling)


def _no_weight() -> InputError:
    return InputError("All weights are 0; at least one must be above 0.")
