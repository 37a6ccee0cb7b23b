"""A section for each statistic that is registered with a heading, from what its result prints."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from cogdiag.diagnostics.prerequisites import Prerequisites
from cogdiag.display import Notes, ShownTable
from cogdiag.reporting.blocks import Block, Missing, Plot, Table, Text
from cogdiag.reporting.plots.discovery import hierarchy
from cogdiag.workflows.analysis import Absent, Analysis
from cogdiag.workflows.analysis.statistics import STATISTICS

# The kinds of result that open with a figure: its caption, and what draws it.
_PLOTS: dict[type, tuple[str, Callable[..., Any]]] = {
    Prerequisites: ("Prerequisites, with each prevalence and each share of exceptions.", hierarchy),
}


def sections(analysis: Analysis) -> dict[str, list[Block]]:
    """The blocks under each heading. Statistics may share one."""
    found: dict[str, list[Block]] = {}
    for statistic in STATISTICS:
        if statistic.heading:
            blocks = _blocks(analysis, statistic.name, statistic.heading)
            found.setdefault(statistic.heading, []).extend(blocks)
    return found


def _blocks(analysis: Analysis, name: str, heading: str) -> Iterator[Block]:
    if (result := analysis.statistics.get(name)) is None:
        return
    if isinstance(result, Absent):
        yield Missing(heading, result.reason)
        return
    if type(result) in _PLOTS:
        caption, draw = _PLOTS[type(result)]
        yield Plot(caption, partial(draw, result))
    for part in result._parts():
        if isinstance(part, str):
            yield from map(Text, part.splitlines())
        elif isinstance(part, Notes):
            yield from (Text(sentence, "note") for sentence in part.sentences)
        elif isinstance(part, ShownTable):
            frame = part.frame
            personal = frame.index.equals(analysis.fit.responses.index)
            if not any(frame.index.names):
                counts_rows = frame.index.dtype.kind in "iu" and not personal
                frame = (
                    frame.set_index(frame.columns[0]) if counts_rows else frame.rename_axis("row")
                )
            file = part.key and f"{name}_{part.key}"
            yield Table(file, part.title or heading, frame, shown=not personal, personal=personal)
