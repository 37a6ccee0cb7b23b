"""From the figures that measures gave to columns of a study's tables."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cogdiag.workflows.study.summaries import is_reserved, pooled_mean

_BIN = re.compile(r"bin(\d+)_(share|claimed|actual)")
_ENDINGS = ("_se", "_failed", "_failure")
_RELIABILITY = ["condition", "bin", "share", "claimed", "actual", "actual_se"]


class Pool:
    """Gathers the measures of one condition after another.

    Attributes
    ----------
    columns : dict
        For each measure, the column of each of its figures.
    """

    def __init__(self, factors: Collection[str]) -> None:
        self.columns: dict[str, dict[str, str]] = defaultdict(dict)
        self._taken = set(factors)
        self._bins: list[dict[str, float]] = []

    def _column(self, measure: str, name: str) -> str:
        """Underscores set it apart from a column that has its name, or that would mislead."""
        if name not in self.columns[measure]:
            column = f"{measure}_{name}" if name else measure
            while column in self._taken or is_reserved(column) or column.endswith(_ENDINGS):
                column += "_"
            self._taken.add(column)
            self.columns[measure][name] = column
        return self.columns[measure][name]

    def add(self, condition: int, table: pa.Table) -> tuple[dict[str, float], dict[str, pa.Array]]:
        """A condition's entries in the summary, and its columns in the results."""
        row: dict[str, float] = {}
        results: dict[str, Any] = {}
        if "figures" not in table.column_names:
            return row, results
        figures, bins = _entries(table, "figures"), defaultdict[int, dict[str, float]](dict)
        for (measure, name), own in figures.groupby(["measure", "name"], sort=False):
            totals, counts = own["total"].to_numpy(), own["count"].to_numpy()
            mean, se = pooled_mean(totals, counts) if counts.any() else (np.nan, np.nan)
            if measure == "calibration" and (match := _BIN.fullmatch(name)):
                bins[int(match[1])] |= {match[2]: mean, f"{match[2]}_se": se}
                continue
            column = self._column(measure, name)
            row |= {column: mean, f"{column}_se": se}
            results[column] = np.full(len(table), np.nan)
            results[column][own["row"]] = totals / np.where(counts, counts, np.nan)
        if filled := [{"bin": at, **each} for at, each in bins.items() if each["share"]]:
            self._bins += [{"condition": condition, **each} for each in filled]
            gaps = (each["share"] * abs(each["claimed"] - each["actual"]) for each in filled)
            row[self._column("calibration", "error")] = sum(gaps)
        for measure, own in _entries(table, "measures").groupby("measure", sort=False):
            self.columns.setdefault(measure, {})
            row[f"{measure}_failed"] = own["failure"].notna().mean()
            texts = own.set_index("row")["failure"].reindex(range(len(table)))
            results[f"{measure}_failure"] = pa.array(
                texts.astype(object), pa.string(), from_pandas=True
            )
        return row, results

    def in_order(self, present: Collection[str]) -> list[str]:
        """The measures' columns of the summary."""
        names = []
        for measure, columns in self.columns.items():
            names += [each + end for each in columns.values() for end in ("", "_se")]
            names.append(f"{measure}_failed")
        return [name for name in names if name in present]

    @property
    def reliability(self) -> pd.DataFrame:
        """The bins of the measure "calibration" that hold any probability."""
        table = pd.DataFrame(self._bins, columns=_RELIABILITY)
        return table.set_index(["condition", "bin"]).sort_index()


def _entries(table: pa.Table, field: str) -> pd.DataFrame:
    """Those of a column of lists, each with its row."""
    lists = table[field].combine_chunks()
    entries = pa.Table.from_struct_array(lists.flatten()).to_pandas()
    return entries.assign(row=lists.value_parent_indices().to_numpy())
