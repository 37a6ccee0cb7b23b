"""Weights, frequencies, groups and clusters: one checked value per row."""

from dataclasses import replace
from typing import Any

import numpy as np

from cogdiag.arrays import Floats, Ints, frozen
from cogdiag.data.cells import distinct, is_numeric, label, number, numbers
from cogdiag.data.names import plain
from cogdiag.data.options import Reading
from cogdiag.data.response_input.matching import Match
from cogdiag.data.response_input.row_values import THOUSANDS, RowValues, row_values
from cogdiag.data.responses import Responses
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import COUNT_HEADING, is_heading
from cogdiag.errors import InputError, LimitError
from cogdiag.interface import option

_MANY_GROUPS = 10  # grades and age bands are fewer; a measurement has more values
_MOST_RESPONSES = 500_000_000  # a byte each


def with_sampling(
    data: Responses, table: RawTable, id_column: int | None, reading: Reading
) -> Responses:
    """Add ``weights``, ``groups`` and ``clusters``, each a column's name or a value per row."""

    def of_persons(what: str, given: Any) -> RowValues:
        values = row_values(table, id_column, f"{what}s", given)
        if data.occasions is None:
            return values
        return values.per_person(data.occasions.persons, what, numeric=what == "weight")

    codes = reading.missing_codes
    if reading.weights is not None:
        values = of_persons("weight", reading.weights)
        data = replace(data, weights=_weights(values, table.decimal_comma))
    if reading.groups is not None:
        values = of_persons("group", reading.groups)
        data = _with_groups(data, *_codes(values, "group", codes))
    if reading.clusters is not None:
        values = of_persons("cluster", reading.clusters)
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
    if data.occasions is not None:
        raise InputError(
            f"{option('frequencies')} does not go with occasions, which follow single people. "
            "Give each person their own rows."
        )
    values = row_values(table, id_column, "frequencies", reading.frequencies)
    counts = numbers(values.cells)[0]
    valid = np.isfinite(counts) & (counts >= 0) & (counts == np.floor(counts))
    if not is_numeric(values.cells):  # 1,000 and 1.000 would pass for 1
        codes, labels = distinct(values.cells)
        valid &= np.array([not THOUSANDS.fullmatch(x.replace(".", ",")) for x in labels])[codes]
    if not valid.all():
        row = int(valid.argmin())
        raise InputError(
            f"{values.place(row)}: '{label(values.cells[row])}' is not a frequency. Write whole "
            f"numbers without separators; sampling weights go in {option('weights')}."
        )
    sizes = np.diff(data.log.first) + 1 if data.is_sparse else len(data.items)
    if (counts * sizes).sum() > _MOST_RESPONSES:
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


def group_caution(data: Responses, reading: Reading) -> str | None:
    """What to say of groups that seem to be the values of a measurement."""
    names = data.group_names
    if len(names) <= _MANY_GROUPS or any(number(name) is None for name in names):
        return None
    pointer = option("covariates", reading.named_columns.get("groups"))
    return (
        f"The groups are {len(names)} different numbers, and each gets a distribution of its own. "
        f"If they measure something, such as age or income, give {pointer} instead."
    )


def _weights(values: RowValues, decimal_comma: bool) -> Floats:
    values.require_clear_marks("weight", decimal_comma)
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
    values: RowValues, what: str, missing: frozenset[str | float]
) -> tuple[Ints, tuple[str, ...]]:
    values.require_present(what, missing)
    codes, labels = distinct(values.cells)
    names = sorted({*labels, *values.declared})
    position = {name: code for code, name in enumerate(names)}
    return frozen(np.array([position[text] for text in labels])[codes]), tuple(names)
