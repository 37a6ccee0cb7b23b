"""Weights, frequencies, groups and clusters: one checked value per row."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats, Ints, frozen
from cogdiag.data.cells import Column, distinct, is_blank, is_numeric, label, meaning, numbers
from cogdiag.data.names import plain
from cogdiag.data.options import Reading, option
from cogdiag.data.response_input.matching import Match
from cogdiag.data.responses import Responses
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import COUNT_HEADING, is_heading
from cogdiag.errors import InputError, LimitError

_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_MOST_RESPONSES = 500_000_000


@dataclass(frozen=True)
class _Values:
    cells: Column
    place: Callable[[int], str]
    declared: tuple[str, ...] = ()


def with_sampling(
    data: Responses, table: RawTable, id_column: int | None, reading: Reading
) -> Responses:
    """Add ``weights``, ``groups`` and ``clusters``, each a column's name or a value per row."""
    codes = reading.missing_codes
    if reading.weights is not None:
        values = _values(table, id_column, "weights", reading.weights)
        data = replace(data, weights=_weights(values, table.decimal_comma))
    if reading.groups is not None:
        values = _values(table, id_column, "groups", reading.groups)
        data = _with_groups(data, *_codes(values, "group", codes))
    if reading.clusters is not None:
        values = _values(table, id_column, "clusters", reading.clusters)
        # Clusters are numbered on and on, so there is bound to be a 9 and a 99.
        codes = frozenset(code for code in codes if isinstance(code, str) or code < 0)
        data = replace(data, clusters=_codes(values, "cluster", codes)[0])
    return data


def with_frequencies(
    data: Responses, table: RawTable, id_column: int | None, reading: Reading
) -> Responses:
    """Repeat each row as often as its frequency says, so that all that follows counts people."""
    if reading.frequencies is None:
        return data
    values = _values(table, id_column, "frequencies", reading.frequencies)
    counts = numbers(values.cells)[0]
    valid = np.isfinite(counts) & (counts >= 0) & (counts == np.floor(counts))
    if not is_numeric(values.cells):  # 1,000 and 1.000 would pass for 1
        codes, labels = distinct(values.cells)
        valid &= np.array([not _THOUSANDS.fullmatch(x.replace(".", ",")) for x in labels])[codes]
    if not valid.all():
        row = int(valid.argmin())
        raise InputError(
            f"{values.place(row)}: '{label(values.cells[row])}' is not a frequency. Write whole "
            f"numbers without separators; sampling weights go in {option('weights')}."
        )
    if counts.sum() * len(data.items) > _MOST_RESPONSES:
        raise LimitError(
            f"The frequencies add up to {counts.sum():,.0f} respondents; the limit is "
            f"{_MOST_RESPONSES:,} responses. Sampling weights go in {option('weights')}."
        )
    notes = ["Each row was repeated as often as its frequency says."]
    if len(none := table.row_numbers[counts == 0]):
        notes.append(f"Left out for a frequency of 0: row {', '.join(map(str, none))}.")
    return data.take(np.arange(len(counts)).repeat(counts.astype(int))).noting(*notes)


def frequency_caution(
    data: Responses, table: RawTable, match: Match, reading: Reading
) -> str | None:
    """What to say of a column that seems to count respondents, but is not used for that."""
    if reading.frequencies is not None:
        return None
    if data.weights is None:
        counting = [c for c in match.ignored if is_heading(table.names[c], COUNT_HEADING)]
        if not counting or match.id is not None:
            return None
        name = table.names[counting[0]]
        return (
            f"Each row counts as one respondent. If '{name}' says how many gave its responses, "
            f"give {option('frequencies', name)}."
        )
    if data.weights.max() < 2 or (data.weights % 1).any() or "weights" not in reading.named_columns:
        return None
    advice = (
        f"The weights in '{reading.weights}' look like frequencies, but sampling weights leave N "
        f"at the number of rows. If they count respondents, give "
        f"{option('frequencies', reading.weights)} instead."
    )
    if is_heading(reading.weights, COUNT_HEADING):
        raise InputError(f"{advice} If they are sampling weights, rename the column.")
    return advice if match.id is None else None


def _values(table: RawTable, id_column: int | None, what: str, given: Any) -> _Values:
    column = table.find(given, what) if isinstance(given, str) else None
    cells = _per_row(table, what, given) if column is None else table.columns[column]
    declares = isinstance(cells, pd.Categorical) and (column is None or not table.from_text)
    declared = tuple(map(label, cells.categories)) if declares else ()
    return _Values(cells, lambda row: table.place(row, column, id_column), declared)


def _per_row(table: RawTable, what: str, given: Any) -> Column:
    shape = getattr(given, "shape", None) or np.array(given, dtype=object).shape
    if shape != (table.n_rows,):
        raise InputError(
            f"{what} must be a column's name or one value for each of the {table.n_rows} rows; "
            f"got {type(given).__name__} of shape {shape}."
        )
    values = pd.Series(given)
    index = table.index
    # A Series with the frame's labels in another order means those rows.
    reordered = isinstance(given, pd.Series) and index is not None and not index.equals(given.index)
    if reordered and values.index.is_unique and values.index.isin(index).all():
        values = values.reindex(index)
    return values.values


def _weights(values: _Values, decimal_comma: bool) -> Floats:
    if not is_numeric(values.cells):
        _require_clear_marks(values, decimal_comma)
    weights = numbers(values.cells)[0]
    if not (valid := np.isfinite(weights) & (weights >= 0)).all():
        row = int(valid.argmin())
        cell = label(values.cells[row])
        fault = f"'{cell}' is not a weight" if cell else "the weight is missing"
        raise InputError(
            f"{values.place(row)}: {fault}. Weights are numbers of 0 or more, "
            "without thousands separators."
        )
    return frozen(weights)


def _require_clear_marks(values: _Values, decimal_comma: bool) -> None:
    """Refuse weights in which a comma or a point might separate thousands."""
    codes, labels = distinct(values.cells)
    commas = [text for text in labels if "," in text]
    mixed = any("." in text for text in labels)
    if commas and (mixed or (not decimal_comma and all(map(_THOUSANDS.fullmatch, commas)))):
        row = int((codes == labels.index(commas[0])).argmax())
        raise InputError(
            f"{values.place(row)}: the weight '{commas[0]}' is ambiguous. Write all weights "
            "with a decimal point and without thousands separators."
        )


def _with_groups(data: Responses, codes: Ints, labels: tuple[str, ...]) -> Responses:
    """Labels that differ only in case or spaces are one group, under its commonest spelling."""
    usual: dict[str, str] = {}
    for code in np.argsort(-np.bincount(codes, minlength=len(labels)), kind="stable"):
        usual.setdefault(plain(labels[code]), labels[code])
    names = sorted(usual.values())
    notes = [
        f"Group '{text}' was read as '{usual[plain(text)]}'."
        for text in labels
        if text != usual[plain(text)]
    ]
    if notes:
        codes = frozen(np.array([names.index(usual[plain(text)]) for text in labels])[codes])
    return replace(data, groups=codes, group_names=tuple(names), notes=(*data.notes, *notes))


def _codes(
    values: _Values, what: str, missing: frozenset[str | float]
) -> tuple[Ints, tuple[str, ...]]:
    codes, labels = distinct(values.cells)
    if any(blank := [is_blank(text) for text in labels]):
        row = int(np.array(blank)[codes].argmax())
        raise InputError(
            f"{values.place(row)}: the {what} is missing. Give one, or remove the row."
        )
    if missing and any(declared := [meaning(text) in missing for text in labels]):
        row = int(np.array(declared)[codes].argmax())
        code = labels[codes[row]]
        raise InputError(
            f"{values.place(row)}: the {what} is '{code}', which is declared missing. Give the row "
            f"a {what}, or remove it. If '{code}' is a real {what}, declare it missing for the "
            f"items alone, with {option('recode', f'{code}=NA')}."
        )
    names = sorted({*labels, *values.declared})
    position = {name: code for code, name in enumerate(names)}
    return frozen(np.array([position[text] for text in labels])[codes]), tuple(names)
