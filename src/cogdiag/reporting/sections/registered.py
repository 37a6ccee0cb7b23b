"""A section for each statistic that is registered with a heading, from what its result prints."""

from collections.abc import Iterator

from cogdiag.display import Notes, ShownTable
from cogdiag.reporting.blocks import Block, Missing, Table, Text
from cogdiag.workflows.analysis import Absent, Analysis
from cogdiag.workflows.analysis.statistics import STATISTICS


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
