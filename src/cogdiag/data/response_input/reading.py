"""From a user's table to checked responses, whole or in pieces."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Ints
from cogdiag.data.key import key_notes, read_key
from cogdiag.data.names import numbered
from cogdiag.data.options import FileOptions, Reading
from cogdiag.data.qmatrix import MANY_ATTRIBUTES, QMatrix
from cogdiag.data.response_input.checked_scores import checked_scores
from cogdiag.data.response_input.choices import read_choices
from cogdiag.data.response_input.covariates import with_covariates
from cogdiag.data.response_input.ids import IdCount, labels_respondents, read_ids
from cogdiag.data.response_input.long import is_long, widen
from cogdiag.data.response_input.matching import (
    EVIDENCE_ROWS,
    Match,
    count_named,
    match_columns,
    match_occasions,
    role_columns,
    unpacked,
)
from cogdiag.data.response_input.occasions import (
    occasion_cautions,
    occasions_in_names,
    stack_occasions,
    with_occasions,
)
from cogdiag.data.response_input.rows import empty_row_notes, respondents, without_skipped
from cogdiag.data.response_input.sampling import (
    frequency_caution,
    group_caution,
    with_frequencies,
    with_sampling,
)
from cogdiag.data.response_input.scores import Coding
from cogdiag.data.response_input.widened import Widened, is_sparse
from cogdiag.data.responses import MISSING, Responses, holding
from cogdiag.data.source import reconciled
from cogdiag.data.tables.files import PathLike, as_table, read_pieces
from cogdiag.data.tables.table import RawTable
from cogdiag.errors import CogdiagWarning, InputError
from cogdiag.interface import option

_READ_BEFORE = Coding(Reading(missing=MISSING))


def as_responses(source: Any, q: QMatrix, *, subset: bool = False, **reading: Any) -> Responses:
    """Read responses and check them against a Q-matrix.

    Parameters
    ----------
    source
        A path, DataFrame, array or `Responses`, with a row per respondent, or a table with a
        row per response. Items are matched by name, or by position where names are absent.
    q
        The Q-matrix, which gives the items, their order and their top scores.
    subset
        Count items that have no column as not answered, instead of refusing them.
    **reading
        The options of `Reading`, one by one or as ``reading=``.

    Returns
    -------
    Responses

    Raises
    ------
    InputError
        If the data are not valid; the message names the place and the fix.
    """
    options = Reading.of(**reading)
    if isinstance(source, Responses):
        data = _realigned(source, q, options, subset)
        _require_weight(data.weights is None or data.weights.any())
        return data
    (data,) = _read([response_table(source, q, options)], q, options, subset)
    return data


def response_table(source: Any, q: QMatrix, reading: Reading) -> RawTable:
    """The cells that `as_responses` reads, before it makes anything of them."""
    return as_table(source, "Responses", _file(reading, q), partial(_likely_sheets, q))


def stream_responses(
    path: PathLike, q: QMatrix, *, rows: int = 100_000, subset: bool = False, **reading: Any
) -> Iterator[Responses]:
    """Read a file of responses in pieces, with the options of `as_responses`.

    Of wide delimited text and Parquet files only a hash of each id stays in memory; other files
    are read whole, and so are those with occasions or covariates. Each piece has its own
    codes for groups and clusters.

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
        Consecutive rows. Without ids, the index counts on from piece to piece. Notes on the
        file as a whole come with the last piece.
    """
    if rows < 1:
        raise InputError(f"rows must be at least 1, not {rows}.")
    options = Reading.of(**reading)
    pieces = partial(read_pieces, path, _file(options, q), partial(_likely_sheets, q))
    tables = pieces(max(rows, 2 * EVIDENCE_ROWS))
    first = next(tables)
    related_rows = options.occasion is not None or options.covariates is not None
    per_row = not options.sampling.keys() <= options.named_columns.keys()
    if related_rows or per_row or is_long(first, q):
        tables = pieces(None)
        first = next(tables)
    for data in _read(chain([first], tables), q, options, subset):
        if data.n_rows <= rows or data.occasions:  # a person's rows stay together
            yield data
            continue
        for start in range(0, data.n_rows, rows):
            yield data.take(slice(start, start + rows))


def _file(reading: Reading, q: QMatrix) -> FileOptions:
    return replace(reading.file, expected=q.items) if q.named else reading.file


def _likely_sheets(q: QMatrix, sheets: Mapping[str, RawTable]) -> list[str]:
    """The sheets that name the items or have no header; else those that are wide enough."""
    named = [name for name, t in sheets.items() if count_named(t, q) or is_long(t, q, with_id=True)]
    wide = [name for name, table in sheets.items() if len(table.columns) >= len(q.items)]
    return named + [name for name in wide if sheets[name].header is None] or wide


def _read(
    tables: Iterable[RawTable], q: QMatrix, reading: Reading, subset: bool
) -> Iterator[Responses]:
    """The pieces of one table. Each waits for the next, so that the last can sum up."""
    data: Responses | None = None
    ids, best = IdCount(), np.full(len(q.items), MISSING)
    weighted, start = False, 0
    for table, match, coding in _respondent_tables(tables, q, reading, subset):
        if data is not None and not table.n_rows:  # it held only totals or footnotes
            data = replace(data, notes=tuple(dict.fromkeys([*table.notes, *data.notes])))
            continue
        piece = _convert(table, match, q, coding, subset=subset, first=data is None)
        if data is None:
            cautions = [frequency_caution(piece, table, match, reading)]
            if not subset:
                cautions += [group_caution(piece, reading), *occasion_cautions(piece, reading)]
        else:
            yield data
        if piece.occasions is None and (
            piece.ids is not None or labels_respondents(piece.row_index)
        ):
            ids.add(piece.index)
        elif piece.row_index is None and start:
            piece = replace(piece, row_index=pd.RangeIndex(start, start + table.n_rows))
        start += table.n_rows
        weighted = weighted or piece.weights is None or bool(piece.weights.any())
        if coding.key:
            best = np.maximum(best, _best_scores(piece))
        data = with_frequencies(piece, table, match.id, reading)
    assert data is not None
    _require_weight(weighted)
    notes, repeats = ids.notes(reading)
    data = data.noting(*notes)
    for caution in filter(None, [*cautions, repeats]):
        data = data.noting(caution)
        if not subset:  # scoring takes each row by itself
            warnings.warn(caution, CogdiagWarning, stacklevel=4)
    yield data.noting(*key_notes(q, coding.key, best))


def _respondent_tables(
    tables: Iterable[RawTable], q: QMatrix, reading: Reading, subset: bool
) -> Iterator[tuple[RawTable, Match, Coding]]:
    """Each piece with a row per respondent, and all notes so far. The first settles the columns."""
    key, notes, key_source = read_key(reading.key, q)
    sources = [key_source]
    if not subset:  # in scoring, the Q-matrix is a calibration's, and was read long ago
        notes, sources = (*q.notes, *notes), [q.source, key_source]
    if reading.blanks == "wrong":
        notes = (*notes, "Empty cells were scored as wrong.")
    coding, match, found = Coding(reading, key), None, False
    for table, following in pairwise(chain(tables, [None])):
        assert table is not None
        table = without_skipped(table.with_index_if_named(reading.named_columns.values()), reading)
        origin = table.origin
        if match is None:
            if not table.n_rows:
                continue
            if occasions := occasions_in_names(table, q, reading):
                reading = _without_occasions(reading)
            if is_long(table, q):
                table, reading = widen(table, q, reading)
                subset = subset or _may_lack_items(table, q)
            elif reading.attempts:
                raise InputError(
                    f"{option('attempts')} applies to a table with a row per response, and "
                    f"{origin} has a row per respondent. Keep one row for each."
                )
            if occasions:
                match = match_occasions(table, q, reading, occasions, subset=subset)
                reading = replace(reading, occasion=occasions, occasion_order=occasions)
            else:
                match = match_columns(table, q, reading, subset=subset)
            coding = replace(coding, reading=reading)
        if table.n_rows:
            table = unpacked(table, match, q)
            table, coding = respondents(
                table, match, q, coding, first=not found, last=not following
            )
        empty = empty_row_notes(table, match, reading)
        notes = reconciled([*notes, *table.notes, *empty, *match.notes], table.source, *sources)
        if found := found or table.n_rows > 0:
            yield replace(table, notes=notes), match, coding
    if not found:
        raise InputError(f"{origin} has no respondents.")


def _may_lack_items(table: RawTable, q: QMatrix) -> bool:
    """Whether a long table is the log of a bank of items, some of which nobody need have met."""
    assert isinstance(table.columns, Widened)
    sparse = is_sparse(len(table.columns.rows), table.n_rows, len(q.items))
    return sparse or len(q.attributes) >= MANY_ATTRIBUTES


def _best_scores(data: Responses) -> Ints:
    if not data.is_sparse:
        return data.scores.max(axis=0)
    best = np.full(len(data.items), MISSING, np.int8)
    np.maximum.at(best, data.log.items, data.log.scores)
    return best


def _convert(
    table: RawTable, match: Match, q: QMatrix, coding: Coding, *, subset: bool, first: bool
) -> Responses:
    reading = coding.reading
    table.require_values([match.id, *role_columns(table, reading)])
    scores: list[Any] = [
        checked_scores(table, replace(match, items=items), q, coding, first=first and not at)
        for at, items in enumerate(match.by_occasion.values() or [match.items])
    ]
    ids = None if match.id is None else read_ids(table, match.id)
    data = holding(scores[0], items=q.items, ids=ids, notes=table.notes, row_index=table.index)
    choices = read_choices(table, list(match.by_occasion.values()) or [match.items], q, coding)
    if not match.by_occasion:
        return _described(replace(data, choices=choices), table, match.id, reading, subset)
    data = _described(data, table, match.id, _without_occasions(reading), subset)
    by_occasion = dict(zip(match.by_occasion, scores, strict=True))
    stacked = stack_occasions(data, table, by_occasion, reading, subset=subset)
    return replace(stacked, choices=choices)


def _described(
    data: Responses, table: RawTable, id_column: int | None, reading: Reading, subset: bool
) -> Responses:
    """The responses with what the options say about their rows."""
    data = with_occasions(data, table, id_column, reading, subset=subset)
    data = with_sampling(data, table, id_column, reading)
    return with_covariates(data, table, id_column, reading, subset=subset)


def _without_occasions(reading: Reading) -> Reading:
    return replace(reading, occasion=None, occasion_order=None)


def _realigned(data: Responses, q: QMatrix, reading: Reading, subset: bool) -> Responses:
    """Responses that were checked before, perhaps against another Q-matrix."""
    if not data.n_rows:
        raise InputError("There are no respondents.")
    recoding = reading.key is not None or reading.recoded or reading.blanks == "wrong"
    if recoding or reading.named_columns.keys() - {"id"} or reading.items or reading.skipped:
        raise InputError(
            "These responses are already read, so they have no other columns and take no key or "
            "recoding. Give weights, groups and clusters as one value per row."
        )
    table = _as_table(data)
    if data.items != q.items or _exceeds(data, q.max_scores):
        if data.items == numbered("item", len(data.items)) and {*q.items}.isdisjoint(data.items):
            table = replace(table, header=None)
        how = Reading(by_position=reading.by_position)
        match = match_columns(table, q, how, subset=subset or data.is_sparse, ids=False)
        scores = checked_scores(table, match, q, _READ_BEFORE, first=False)
        sources = [None if column is None else data.items[column] for column in match.items]
        pairs = zip(q.items, sources, strict=True)
        choices = {name: data.choices[old] for name, old in pairs if old and old in data.choices}
        data = replace(data.with_scores(scores), items=q.items, choices=choices).noting(
            *match.notes
        )
    return with_frequencies(_described(data, table, None, reading, subset), table, None, reading)


def _exceeds(data: Responses, tops: Ints) -> bool:
    scores = data.log.scores if data.is_sparse else data.scores
    return bool(scores.max(initial=0) > 1 and (_best_scores(data) > tops).any())


def _as_table(data: Responses) -> RawTable:
    columns = Widened.of_log(data.log, len(data.items)) if data.is_sparse else data.scores.T
    return RawTable(columns, data.items, data.n_rows, "Responses", data.row_index)


def _require_weight(weighted: bool | np.bool_) -> None:
    if not weighted:
        raise InputError("All weights are 0; at least one must be above 0.")
