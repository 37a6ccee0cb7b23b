"""A table of the report, rounded in APA style and laid out to fit a page."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from cogdiag.reporting.blocks import Table
from cogdiag.reporting.manuscript.prose import Line, Prose, Span, printable
from cogdiag.reporting.page import ABSENT, cell

PORTRAIT, LANDSCAPE = 6.5, 9.0  # inches of text on letter paper
FONT_SIZE, PADDING = 10, 0.06  # points; inches on either side of a cell
_MOST_STRETCH = 1.5
_WIDEST = 1.9  # a column of longer text wraps
_NARROW, _USUAL = " .,:-fijlrtI\xa0", re.compile("[0-9a-ln-vx-z]")
# Only a number that cannot exceed 1 drops its leading zero.
_EFFECT = re.compile("estimate|slope|intercept|log odds|odds ratio")
_UNBOUNDED = re.compile(rf"{_EFFECT.pattern}|(.+ )?z|statistic|log10 BF|(un)?signed")
_OF_AN_EFFECT = ("SE", "lower", "upper")


class Column(NamedTuple):
    """A heading, the cells under it, and the inches that they need."""

    heading: Line
    cells: list[Span]
    is_numeric: bool
    width: float


@dataclass(frozen=True)
class ApaTable:
    """A numbered table, or as many of its columns as fit on a page."""

    number: str
    title: Line
    note: Line
    columns: list[Column]
    is_continued: bool = False

    @property
    def is_landscape(self) -> bool:
        """Whether it needs the page turned."""
        return _width(self.columns) > PORTRAIT

    @property
    def shares(self) -> list[float]:
        """Each column's share of the page's text. A narrow table does not fill it."""
        needed = _width(self.columns)
        whole = max(needed, (LANDSCAPE if self.is_landscape else PORTRAIT) / _MOST_STRETCH)
        return [each.width / whole for each in self.columns]

    @property
    def rows(self) -> Iterator[tuple[Span, ...]]:
        """The cells, row by row."""
        return zip(*(each.cells for each in self.columns), strict=True)


def apa_tables(table: Table, number: str, prose: Prose) -> list[ApaTable]:
    """The table; in several parts, each with the rows' labels, if it is too wide for one."""
    table = table.as_shown()
    title, more = prose.title_and_rest(table.caption)
    labels, values = _label_columns(table.frame, prose), list(_value_columns(table, prose))
    whole = ApaTable(number, title, prose.note(f"{more} {table.note}"), labels + values)
    parts: list[list[Column]] = [[]]
    for column in values:
        if parts[-1] and _width([*labels, *parts[-1], column]) > LANDSCAPE:
            parts.append([])
        parts[-1].append(column)
    return [
        replace(
            whole,
            columns=labels + part,
            note=whole.note if part is parts[-1] else [],
            is_continued=part is not parts[0],
        )
        for part in parts
    ]


def _label_columns(frame: pd.DataFrame, prose: Prose) -> list[Column]:
    """The index. An outer label stands only where it changes."""
    labels, columns = frame.index.to_frame(index=False), []
    for at, name in enumerate(frame.index.names):
        outer = labels.iloc[:, : at + 1]
        repeats = outer.eq(outer.shift()).all(axis=1) & (at < frame.index.nlevels - 1)
        texts = labels.iloc[:, at].map(str).mask(repeats, "")
        cells = [Span(printable(text)) for text in texts]
        columns.append(_column(prose.heading(str(name or "")), cells, is_numeric=False))
    return columns


def _value_columns(table: Table, prose: Prose) -> Iterator[Column]:
    frame, marked = table.frame, set(table.marked)
    own = [str(name) for name in frame.columns if name not in prose.names]
    has_effect = any(map(_EFFECT.fullmatch, own))
    for name, values in frame.items():
        is_numeric, spec, is_share = values.dtype.kind in "iuf", table.formats.get(name, ""), False
        if values.dtype.kind == "f":
            unbounded = _UNBOUNDED.fullmatch(str(name)) or (has_effect and name in _OF_AN_EFFECT)
            is_share = not (unbounded and name in own) and not (values.abs() > 1).any()
            spec = spec.replace(".4f", ".3f") or ("z,.3f" if is_share or has_effect else "z,.2f")
        cells = [
            Span(_text(value, spec, is_share), "bold" if (label, name) in marked else "")
            for label, value in values.items()
        ]
        yield _column(prose.heading(str(name)), cells, is_numeric=is_numeric)


def _text(value: object, spec: str, is_share: bool) -> str:
    if (text := cell(value, spec)) == ABSENT:
        return "\N{EM DASH}"
    if is_share and spec == "p" and text == "1.000":
        return ">\N{NO-BREAK SPACE}.999"
    if is_share and not spec.endswith("%"):
        text = text.replace("0.", ".").replace("<", "<\N{NO-BREAK SPACE}")
    return printable(text)


def _column(heading: Line, cells: list[Span], *, is_numeric: bool) -> Column:
    words = "".join(each.text for each in heading).split()
    widest = max(map(_inches, [*words, *(each.text for each in cells)]), default=0)
    return Column(heading, cells, is_numeric, min(widest, _WIDEST) + 2 * PADDING)


def _inches(text: str) -> float:
    """A little more than the text's width in Times or in LaTeX's own font."""
    ems = (0.33 if c in _NARROW else 0.55 if _USUAL.fullmatch(c) else 0.85 for c in text)
    return (sum(ems) + 0.1) * FONT_SIZE / 72


def _width(columns: list[Column]) -> float:
    return sum(each.width for each in columns)
