"""Covariates and outcomes of respondents whose responses were read before."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.data.names import matches
from cogdiag.data.options import Reading, parts
from cogdiag.data.response_input.covariates import as_variable, with_covariates
from cogdiag.data.response_input.ids import read_ids
from cogdiag.data.response_input.row_values import row_values
from cogdiag.data.response_input.rows import without_skipped
from cogdiag.data.responses import Covariates, Responses
from cogdiag.data.tables.files import as_table
from cogdiag.data.tables.table import RawTable
from cogdiag.errors import InputError
from cogdiag.interface import option

_ABSENT = -1


class DistalOutcome(NamedTuple):
    """Something that mastery may predict, for every input row."""

    name: str
    categories: tuple[str, ...]  # none if it is a number
    values: Floats  # rows x the number, or an indicator of each category; zero where not known
    known: Flags
    n_declared_missing: int


class _Beside(NamedTuple):
    table: RawTable
    id_column: int | None
    rows: Ints  # for each row of the responses, its row in the table
    wanted: Any


def read_covariates(given: Any, data: Any, responses: Responses, reading: Reading) -> Covariates:
    """The terms that a frame gives, or that names or a formula make of the columns of `data`."""
    table, id_column, rows, wanted = _beside("covariates", given, data, responses, reading)
    answered = responses.answered
    if (absent := answered & (rows == _ABSENT)).any():
        raise InputError(
            f"{table.origin} has no row for '{responses.index[absent.argmax()]}', so the "
            "covariates are missing. Add one, or remove that respondent."
        )
    how = replace(reading, covariates=wanted)
    found = with_covariates(
        responses.take(answered), table.take(rows[answered]), id_column, how, subset=False
    ).covariates
    if found is None:
        raise InputError(f"{option('covariates')} names no column.")
    matrix = np.zeros((len(rows), len(found.terms)))
    matrix[answered] = found.matrix
    return Covariates(matrix, found.terms)


def read_outcomes(
    given: Any, data: Any, responses: Responses, reading: Reading
) -> list[DistalOutcome]:
    """The columns of a frame, or the named ones of `data`. Values may be missing."""
    table, id_column, rows, wanted = _beside("outcomes", given, data, responses, reading)
    one_name = isinstance(wanted, str) and matches([wanted], table.names)[0]
    if not (names := [wanted] if one_name else parts(wanted)):
        raise InputError(f"{option('outcomes')} names no column.")
    outcomes = []
    for name in dict.fromkeys(names):
        cells = row_values(table, id_column, "outcome", name)
        blank, declared = cells.absent(reading.missing_codes)
        present = (rows != _ABSENT) & responses.answered & ~blank[rows]
        known = present & ~declared[rows]
        variable = as_variable(name, cells.take(rows[known]), table.decimal_comma, "outcome")
        if len(pd.unique(variable)) < 2:
            raise InputError(f"The outcome '{name}' does not vary among the respondents.")
        if isinstance(variable, pd.Categorical):
            categories = tuple(variable.categories)
            columns = np.eye(len(categories))[variable.codes]
        elif np.isfinite(variable).all():
            categories, columns = (), variable[:, None]
        else:
            row = rows[known][np.isfinite(variable).argmin()]
            raise InputError(f"{cells.place(row)}: the outcome is not a finite number.")
        values = np.zeros((len(rows), columns.shape[1]))
        values[known] = columns
        n_declared = np.count_nonzero(present & ~known)
        outcomes.append(DistalOutcome(name, categories, values, known, int(n_declared)))
    return outcomes


def _beside(what: str, given: Any, data: Any, responses: Responses, reading: Reading) -> _Beside:
    is_whole = isinstance(given, pd.DataFrame | pd.Series)
    if is_whole:
        frame = given if given.ndim == 2 else given.to_frame(given.name or what.removesuffix("s"))
        table = as_table(frame, f"The {what}", Reading().file, list)
    elif data is None or not isinstance(given, str | list | tuple | pd.Index):
        raise InputError(
            f"{option(what)} takes a DataFrame or a Series; or names of columns, together with "
            f"the table that has them, in {option('data')}."
        )
    else:
        table = without_skipped(as_table(data, "The data", reading.file, list), reading)
    own_columns = table.names
    id_name = reading.id or (None if responses.ids is None else str(responses.ids.name))
    id_column = None
    if id_name:
        table = table.with_index_if_named([id_name])
        if reading.id or matches([id_name], table.names)[0]:
            id_column = table.find(id_name, "id")
    if is_whole:
        given = [
            name for name in own_columns if id_column is None or name != table.names[id_column]
        ]
    return _Beside(table, id_column, _matching_rows(table, id_column, responses), given)


def _matching_rows(table: RawTable, id_column: int | None, responses: Responses) -> Ints:
    """By id; else by the labels of a frame that has those of the responses; else in order."""
    ours, theirs = responses.index, table.index
    if id_column is not None:
        ours, theirs = ours.astype(str), read_ids(table, id_column)
    elif theirs is None or not (theirs.is_unique and _are_labels_of(theirs, responses)):
        if table.n_rows != len(ours):
            raise InputError(
                f"{table.origin} has {table.n_rows:,} rows, but the responses have {len(ours):,}. "
                "Give both the same id column, or the same rows in the same order."
            )
        return np.arange(len(ours))
    if theirs.equals(ours):
        return np.arange(len(ours))
    if not theirs.is_unique:
        raise InputError(
            f"{table.origin} has the id '{theirs[theirs.duplicated()][0]}' more than once. "
            "Keep one row for each respondent."
        )
    rows = theirs.get_indexer(ours)
    if (rows == _ABSENT).all():
        raise InputError(f"{table.origin} has none of the respondents' ids, such as '{ours[0]}'.")
    return rows


def _are_labels_of(labels: pd.Index, responses: Responses) -> bool:
    """Responses from a file or an array have no labels, only positions."""
    has_labels = responses.ids is not None or responses.row_index is not None
    return has_labels and bool(responses.index.isin(labels).all())
