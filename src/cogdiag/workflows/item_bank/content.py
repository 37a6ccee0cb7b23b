"""What the items are about: the labels to which quotas refer."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import pandas as pd

from cogdiag.data import read_table
from cogdiag.data.cells import label
from cogdiag.data.names import listing, matches, plain, suggestion
from cogdiag.errors import InputError


class Content:
    """The items that carry each label, from a table with a row per item."""

    def __init__(self, source: Any, items: Sequence[str]) -> None:
        columns = _columns(source)
        hits = [matches(cells, items) for _, cells in columns]
        naming = max(range(len(hits)), key=lambda at: len({*map(tuple, hits[at])} - {()}))
        _require_matched(columns.pop(naming)[1], hits[naming], items)
        self._items: dict[tuple[str, str], set[int]] = {}  # by heading and label
        spelling: dict[str, str] = {}
        for heading, cells in columns:
            for cell, found in zip(cells, hits[naming], strict=True):
                if cell and found:
                    key = heading, spelling.setdefault(plain(cell), cell)
                    self._items.setdefault(key, set()).add(found[0])

    def items_with(self, wanted: object) -> set[int]:
        """The positions of the items with a label, which may be given as ``column:label``."""
        name, keys = label(wanted), list(self._items)
        bare, full = [text for _, text in keys], [":".join(key) for key in keys]
        found = matches([name], bare)[0] or matches([name], full)[0]
        if not found:
            raise InputError(f"No item has the label '{name}'. {suggestion(name, bare)}")
        if len(found) > 1:
            raise InputError(
                f"The label '{name}' is in several columns of the content table. "
                f"Write one of {listing(full[at] for at in found)}."
            )
        return self._items[keys[found[0]]]


def _columns(source: Any) -> list[tuple[str, list[str]]]:
    if isinstance(source, str | PathLike):
        source = read_table(source)
    elif isinstance(source, Mapping | pd.Series):
        source = pd.Series(source).to_frame()
    if not isinstance(source, pd.DataFrame):
        raise InputError("The content is a table with a row per item, or {item: label}.")
    columns = list(source.items())
    if not isinstance(source.index, pd.RangeIndex):
        columns.insert(0, (source.index.name, source.index))
    if len(columns) < 2:
        raise InputError("The content table needs a column of item names, and one of labels.")
    return [(label(heading), [*map(label, cells.tolist())]) for heading, cells in columns]


def _require_matched(names: list[str], hits: list[list[int]], items: Sequence[str]) -> None:
    """A table may cover more than the bank, or less. If it does both, names are misspelt."""
    covered = {found[0] for found in hits if found}
    if not covered:
        raise InputError(f"No column of the content table names the items, {listing(items, 3)}.")
    strangers = [name for name, found in zip(names, hits, strict=True) if name and not found]
    if strangers and len(covered) < len(items):
        lacking = (name for at, name in enumerate(items) if at not in covered)
        raise InputError(
            f"The content table has {listing(strangers)}, which the bank lacks, and lacks the "
            f"bank's {listing(lacking)}. Spell the items as the calibration does."
        )
