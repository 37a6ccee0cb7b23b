"""Respondents' ids: kept as text, and counted so that repeats are said aloud."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cogdiag.data.cells import is_numeric, label, texts
from cogdiag.data.options import Reading
from cogdiag.data.tables.table import RawTable
from cogdiag.interface import option

_R_ROUNDED = r"\d(\.\d+)?e\+(0[5-9]|1[0-4])"  # R writes 100000 as 1e+05


def read_ids(table: RawTable, column: int) -> pd.Index:
    """A column of ids as text, under its heading."""
    heading = table.header[column] if table.header else ""
    ids = texts(table.columns[column], heading.removeprefix("Unnamed: 0") or "id")
    if is_numeric(table.columns[column]) or not ids.str.contains("e+", regex=False).any():
        return ids
    rounded = ids.str.fullmatch(_R_ROUNDED)
    spelt = ids.to_numpy(object, copy=True)
    spelt[rounded] = [label(float(text)) for text in spelt[rounded]]
    return pd.Index(spelt, dtype=ids.dtype, name=ids.name)


def labels_respondents(index: pd.Index | None) -> bool:
    """Whether a frame's index holds ids, and not just the row numbers that pandas made."""
    if index is None or isinstance(index, pd.RangeIndex | pd.MultiIndex):
        return False
    return index.name is not None or index.dtype.kind not in "iu"


@dataclass
class IdCount:
    """The ids of a table that is read in pieces. Of earlier pieces only hashes are kept."""

    latest: pd.Index | None = None
    earlier: list[np.ndarray] = field(default_factory=list)
    blank: int = 0

    def add(self, ids: pd.Index) -> None:
        """Count the next piece."""
        if self.latest is not None:
            self.earlier.append(_hashes(self.latest))
        blank = np.asarray(ids == "")
        self.latest = ids[~blank] if blank.any() else ids
        self.blank += int(blank.sum())

    def notes(self, reading: Reading) -> tuple[list[str], str | None]:
        """Notes on rows without an id, and a caution if ids repeat and there are no clusters."""
        notes = [f"{self.blank:,} of the rows have no id."] if self.blank else []
        if (repeats := self._repeats()) is None:
            return notes, None
        if reading.clusters is not None:
            return [*notes, repeats], None
        return notes, (
            f"{repeats} If they are occasions or attempts, name the column that tells them apart "
            f"in {option('occasion')}, keep one per person, or name the id column in "
            f"{option('clusters')} so that standard errors allow for them."
        )

    def _repeats(self) -> str | None:
        if self.latest is None:
            return None
        own = _hashes(self.latest) if self.earlier else pd.factorize(self.latest)[0]
        codes = np.concatenate([*self.earlier, own])
        codes.sort()
        if not len(again := codes[1:][codes[1:] == codes[:-1]]):
            return None
        repeated = self.latest[np.isin(own, again)]
        example = f" ('{repeated[0]}' is one that repeats)" if len(repeated) else ""
        return (
            f"Ids repeat: {len(codes):,} rows have only {len(codes) - len(again):,} different "
            f"ids{example}, and each row counts as a respondent."
        )


def _hashes(ids: pd.Index) -> np.ndarray:
    return pd.util.hash_pandas_object(ids, categorize=False).to_numpy()
