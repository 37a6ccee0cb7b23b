"""Weights, groups and clusters: one checked value per respondent."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats, Ints, frozen
from cogdiag.data.cells import Column, distinct, is_blank, is_numeric, label, numbers
from cogdiag.data.names import plain
from cogdiag.data.responses import Responses
from cogdiag.data.table import Table
from cogdiag.errors import InputError

_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class _Values:
    cells: Column
    place: Callable[[int], str]
    declared: tuple[str, ...] = ()


def with_sampling(
    data: Responses, table: Table, id_column: int | None, options: dict[str, Any]
) -> Responses:
    """Add ``weights``, ``groups`` and ``clusters``, each a column's name or a value per row."""
    values = {what: _values(table, id_column, what, given) for what, given in options.items()}
    if "weights" in values:
        data = replace(data, weights=_weights(values["weights"], table.decimal_comma))
    if "groups" in values:
        data = _with_groups(data, *_codes(values["groups"], "group"))
    if "clusters" in values:
        data = replace(data, clusters=_codes(values["clusters"], "cluster")[0])
    return data


def _values(table: Table, id_column: int | None, what: str, given: Any) -> _Values:
    column = table.find(given, what) if isinstance(given, str) else None
    cells = _per_row(table, what, given) if column is None else table.columns[column]
    declares = isinstance(cells, pd.Categorical) and (column is None or not table.from_text)
    declared = tuple(map(label, cells.categories)) if declares else ()
    return _Values(cells, lambda row: table.place(row, column, id_column), declared)


def _per_row(table: Table, what: str, given: Any) -> Column:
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


def _codes(values: _Values, what: str) -> tuple[Ints, tuple[str, ...]]:
    codes, labels = distinct(values.cells)
    if any(blank := [is_blank(text) for text in labels]):
        row = int(np.array(blank)[codes].argmax())
        raise InputError(
            f"{values.place(row)}: the {what} is missing. Give one, or remove the row."
        )
    names = sorted({*labels, *values.declared})
    position = {name: code for code, name in enumerate(names)}
    return frozen(np.array([position[text] for text in labels])[codes]), tuple(names)
