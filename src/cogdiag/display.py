"""One kind of result: it prints, shows in a notebook and gives plain values for JSON."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from html import escape
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class ShownTable:
    """A table that is printed, with its index unless that only counts the rows.

    Attributes
    ----------
    frame : DataFrame
    title : str
    key : str or None
        If given, `to_dict` has the whole table under it, as a list of rows.
    number_format : str
    most_rows : int or None
        Past this many, only the first and the last rows are shown.
    """

    frame: pd.DataFrame
    title: str = ""
    _: KW_ONLY
    key: str | None = None
    number_format: str = "{:.4f}"
    most_rows: int | None = None

    def as_text(self) -> str:
        """The title and the table, for a terminal."""
        text = self._shown.to_string(**self._style)
        return f"{self.title}\n{text}" if self.title else text

    def as_html(self) -> str:
        """The same for a page."""
        html = self._shown.to_html(**self._style)
        return f"<h4>{escape(self.title)}</h4>{html}" if self.title else html

    @property
    def _shown(self) -> pd.DataFrame:
        if "reason" in self.frame and self.frame["reason"].eq("").all():
            return self.frame.drop(columns="reason")
        return self.frame

    @property
    def _style(self) -> dict[str, Any]:
        return {
            "index": _has_row_labels(self.frame),
            "index_names": False,
            "float_format": self.number_format.format,
            "na_rep": "-",
            "max_rows": self.most_rows,
        }


@dataclass(frozen=True)
class Notes:
    """Sentences that are each shown as a note, and that `to_dict` lists under "notes"."""

    sentences: Sequence[str]


class Exported:
    """What only `to_dict` has: attributes of the result by name, and other values by keyword.

    A value that takes time can be a function, which printing does not call.
    """

    def __init__(self, *names: str, **values: Any) -> None:
        self._names, self._values = names, values

    def of(self, result: object) -> dict[str, Any]:
        """The values by their keys."""
        given = {key: value() if callable(value) else value for key, value in self._values.items()}
        return {name: getattr(result, name) for name in self._names} | given


Part = str | ShownTable | Notes | Exported


class Result(ABC):
    """The base of every result. A dataclass that derives from it needs ``repr=False``."""

    @abstractmethod
    def _parts(self) -> Iterable[Part]:
        """Paragraphs, tables, notes and exported values, in order; the first line is the title."""

    def __str__(self) -> str:
        shown = self._shown_parts()
        return "\n\n".join(part if isinstance(part, str) else part.as_text() for part in shown)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        pieces = []
        for at, part in enumerate(self._shown_parts()):
            if isinstance(part, ShownTable):
                pieces.append(part.as_html())
                continue
            first, *rest = escape(part).split("\n")
            lines = [f"<strong>{first}</strong>" if at == 0 else first, *rest]
            pieces.append(f"<p>{'<br>'.join(lines)}</p>")
        # These classes keep Jupyter from reading an item named $x$ as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(pieces)}</div>'

    def to_dict(self) -> dict[str, Any]:
        """The figures and tables as plain values, ready for JSON; None is a missing number."""
        values: dict[str, Any] = {}
        for part in self._parts():
            if isinstance(part, Exported):
                values |= part.of(self)
            elif isinstance(part, Notes):
                values["notes"] = part.sentences
            elif isinstance(part, ShownTable) and part.key:
                values[part.key] = part.frame
        return as_plain(values)

    def _shown_parts(self) -> list[str | ShownTable]:
        shown: list[str | ShownTable] = []
        for part in self._parts():
            if isinstance(part, Notes):
                shown += [f"Note: {sentence}" for sentence in part.sentences]
            elif not isinstance(part, Exported):
                shown.append(part)
        return shown


def as_plain(value: Any) -> Any:
    """A value for JSON: a table becomes a list of rows, a series a mapping, and NaN None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if isfinite(value) else None
    if isinstance(value, str | int):
        return value
    if value is None or value is pd.NA:
        return None
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, pd.DataFrame):
        rows = value.reset_index() if _has_row_labels(value) else value
        return as_plain(rows.to_dict("records"))
    if hasattr(value, "_asdict"):
        return as_plain(value._asdict())
    if isinstance(value, Mapping | pd.Series):
        return {str(key): as_plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(each) for each in value]
    return str(value)


def _has_row_labels(table: pd.DataFrame) -> bool:
    return table.index.name is not None or not pd.api.types.is_integer_dtype(table.index)
