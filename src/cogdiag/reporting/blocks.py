"""What a section of the report is made of: text, tables, plots, and reasons for their absence."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
from markupsafe import Markup

from cogdiag.reporting import page
from cogdiag.workflows.analysis.absent import by_reason
from cogdiag.workflows.analysis.wording import joined

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS_SHOWN = 600
_HEADINGS = {
    "se": "SE",
    "gdi": "GDI",
    "rmsd": "RMSD",
    "md": "MD",
    "adjusted_p": "adjusted p",
    "log10_bf": "log10 BF",
    "pvaf_current": "current PVAF",
    "pvaf_suggested": "suggested PVAF",
}
_FORMATS = dict.fromkeys(["p", "adjusted p", "p_none", "p_correlated"], "p") | {
    "df": ",.0f",
    "statistic": ",.2f",
    "z": "z.2f",
}


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str
    kind: Literal["", "note"] = ""

    def __html__(self) -> str:
        return Markup('<p class="{}">{}</p>').format(self.kind, self.text)


@dataclass(frozen=True)
class Missing:
    """A statistic that has no valid value, and why."""

    topic: str
    reason: str

    def __html__(self) -> str:
        return Markup('<p class="absent">{}: not available. {}</p>').format(self.topic, self.reason)


@dataclass(frozen=True, eq=False)
class Table:
    """A table for the page, for the exported files, or for both.

    Attributes
    ----------
    name : str or None
        Of its CSV file and its sheet; None keeps it to the page.
    caption, note, formats, marked
        As in `page.table`.
    frame : DataFrame
        Its index must be named.
    shown : bool
        False keeps it to the files.
    personal : bool
        Whether it has a row per respondent, which keeps it out of results.json.
    """

    name: str | None
    caption: str
    frame: pd.DataFrame
    note: str = ""
    formats: Mapping[Any, str] = field(default_factory=dict)
    marked: Collection[tuple[Hashable, Hashable]] = ()
    shown: bool = True
    personal: bool = False

    def as_shown(self) -> "Table":
        """The table for readers: not too long, with plain headings and every known format."""
        frame, note = self.frame.head(_MOST_ROWS_SHOWN), self.note
        if len(frame) < len(self.frame):
            note += f" Only the first {len(frame):,} of {len(self.frame):,} rows are shown."
        idle = ["reason"] if "reason" in frame and (frame["reason"] == "").all() else []
        frame = frame.drop(columns=idle).rename(columns=_HEADINGS)
        marked = [(row, _HEADINGS.get(str(column), column)) for row, column in self.marked]
        formats = {**_FORMATS, **self.formats}
        return replace(self, frame=frame, note=note, formats=formats, marked=marked)

    def __html__(self) -> str:
        if not self.shown:
            return ""
        it = self.as_shown()
        return page.table(it.frame, it.caption, note=it.note, formats=it.formats, marked=it.marked)


@dataclass(frozen=True)
class Plot:
    """A figure, drawn only when the page is written."""

    caption: str
    draw: Callable[[], "Axes"]
    note: str = ""

    def __html__(self) -> str:
        return page.figure(self.draw, self.caption, note=self.note)


Block = Text | Missing | Table | Plot


def missing(topic: str, results: Mapping[str, object]) -> Iterator[Missing]:
    """Say once for each reason which models have no result."""
    for reason, names in by_reason(results).items():
        of_all = len(names) == len(results)
        yield Missing(topic if of_all else f"{topic} for {joined(names)}", reason)


def where(flags: pd.DataFrame) -> list[tuple[Hashable, Hashable]]:
    """The row and column labels of the cells that are true, to mark them."""
    return [
        (flags.index[row], flags.columns[at])
        for row, at in zip(*flags.to_numpy(bool).nonzero(), strict=True)
    ]
