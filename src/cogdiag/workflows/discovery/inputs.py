"""Reading the responses, and what the experts say about their items."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cogdiag.data import (
    QMatrix,
    Reading,
    Responses,
    as_partial_qmatrix,
    as_qmatrix,
    as_responses,
    items_of,
)
from cogdiag.data.names import listing, matches
from cogdiag.errors import InputError, LimitError
from cogdiag.results.fit import Calibration, Fit
from cogdiag.results.loading import load

_TRUST_IN_DOUBTFUL = 0.9
_MOST_KNOWN_PER_ITEM = 8


class Inputs(NamedTuple):
    """The checked input."""

    items: QMatrix  # with one attribute, which every item needs
    responses: Responses
    believed: pd.DataFrame  # its rows x the experts' attributes, as `Beliefs` has them


def read_inputs(
    responses: Any, known: Any, doubtful: Any, graded: int | Mapping[str, int] | None, how: Reading
) -> Inputs:
    """The items are those of `doubtful`, or else all columns that hold scores."""
    if how.covariates is not None:
        raise InputError("A Q-matrix is learnt without covariates. Leave them out.")
    known = None if known is None else _experts_q(known, how)
    doubtful = None if doubtful is None else _experts_q(doubtful, how)
    if doubtful:
        ones = np.ones_like(doubtful.entries[:, :1])
        items = as_qmatrix(replace(doubtful, entries=ones, attributes=("A1",)), graded=graded)
    else:
        if graded is None and known and known.graded:
            graded = int(known.max_scores.max())
        items = items_of(responses, graded, how)
    data = _by_row(as_responses(responses, items, reading=how))
    if not doubtful:
        notes = (note.replace("are not in the Q-matrix", "are no items") for note in data.notes)
        data = replace(data, notes=tuple(notes))
    believed = pd.DataFrame(index=range(len(items.entries)))
    for q, trust in ((doubtful, _TRUST_IN_DOUBTFUL), (known, 1.0)):
        if q:
            entries, notes_on_q = _on_rows(q, items)
            data = data.noting(*(note for note in notes_on_q if note not in data.notes))
            given = (entries * trust + (1 - entries) * (1 - trust)).where(entries >= 0)
            order = list(dict.fromkeys([*believed.columns, *given.columns]))
            believed = given.combine_first(believed)[order]
    believed = believed.fillna(0.5).set_axis(items.row_labels)
    if len(believed.columns) and (believed == 0).all(axis=1).any():
        # An item that needs none of the experts' attributes needs another.
        believed[next(new_names(believed.columns))] = 0.5
    _require_possible(believed)
    return Inputs(items, data, believed)


def _by_row(data: Responses) -> Responses:
    """A repeated test as single rows, with a group for each occasion of each group."""
    if data.occasions is None:
        return data
    names, codes = data.occasions.names, data.occasions.of_row
    if data.groups is not None:
        codes = data.groups * len(names) + codes
        names = tuple(f"{group}, {name}" for group in data.group_names for name in names)
    clusters = data.occasions.persons if data.clusters is None else data.clusters
    by_row = replace(data, occasions=None, groups=codes, group_names=names, clusters=clusters)
    return by_row.noting(
        "Each sitting counts as a respondent, and each occasion has its own class distribution."
    )


def new_names(taken: Collection[str]) -> Iterator[str]:
    """Names for attributes besides the experts', if they have any."""
    names = (f"{'new' if len(taken) else 'A'}{number}" for number in count(1))
    return (name for name in names if name not in taken)


def _experts_q(source: Any, how: Reading) -> QMatrix:
    if isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".json":
        source = load(source)
    q = source.model.q if isinstance(source, Calibration | Fit) else as_partial_qmatrix(source, how)
    if q.entries.max() > 1:
        raise InputError("Only attributes with two levels can be learnt: write 0, 1 or ?.")
    return q


def _on_rows(q: QMatrix, items: QMatrix) -> tuple[pd.DataFrame, list[str]]:
    """The entries for each row of `items`, NaN for an item that `q` lacks, and notes."""
    hits = matches(items.items, q.items)
    if not (q.named and any(hits)):
        if len(q.items) != len(items.items) or (q.named and items.named):
            raise InputError(
                f"The Q-matrix has {len(q.items)} items ({listing(q.items, 3)}), and the responses "
                f"have {len(items.items)} ({listing(items.items, 3)}). Use the same names in both."
            )
        hits = [[item] for item in range(len(q.items))]
    entries = np.full((len(items.entries), len(q.attributes)), np.nan)
    for row, (item, step) in enumerate(zip(items.item_of_row, items.step_of_row, strict=True)):
        for hit in hits[item][:1]:
            own = q.entries[q.item_of_row == hit]
            entries[row] = own[min(step, len(own)) - 1]
    notes = list(q.notes)
    if absent := [name for at, name in enumerate(q.items) if [at] not in hits]:
        notes.append(f"Known items without responses were left out: {listing(absent)}.")
    if new := [name for name, found in zip(items.items, hits, strict=True) if not found]:
        notes.append(f"Items without known entries: {listing(new)}.")
    return pd.DataFrame(entries, columns=list(q.attributes)), notes


def _require_possible(believed: pd.DataFrame) -> None:
    if believed.empty:
        return
    if (empty := (believed == 0).all(axis=0)).any():
        raise InputError(
            f"The known entries of {listing(empty.index[empty])} are all 0. Write ? where an "
            "entry is to be learnt."
        )
    if (crowded := (believed == 1).sum(axis=1) > _MOST_KNOWN_PER_ITEM).any():
        raise LimitError(
            f"{listing(believed.index[crowded])} needs more than {_MOST_KNOWN_PER_ITEM} known "
            "attributes, which is the limit."
        )
