"""What was read from where, so that notes stay true when one file holds several inputs."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from cogdiag.data.names import listing


@dataclass(frozen=True)
class Source:
    """Where a table was found. Two inputs from the same table have equal sources."""

    header: tuple[str, ...] | None
    path: Path | None = None  # resolved; None for data in memory
    sheets: tuple[str, ...] = ()
    other_sheets: tuple[str, ...] = ()
    name: str = field(default="", compare=False)  # the workbook's, as the user gave it
    # Of a Q-matrix: the headings of its attributes, and its note on the other columns.
    used_columns: tuple[str, ...] = field(default=(), compare=False)
    column_notes: tuple[str, ...] = field(default=(), compare=False)

    @property
    def sheet_notes(self) -> tuple[str, ...]:
        """A note on the sheets that were not read, if there are any."""
        if not self.other_sheets:
            return ()
        read, left = (listing(names, len(names)) for names in (self.sheets, self.other_sheets))
        noun = "sheet" if len(self.sheets) == 1 else "sheets"
        # Not "left out": the pages may yet take the skills' descriptions from one of them.
        return (f"{self.name}: read the {noun} {read}, and no responses or items from {left}.",)


def reconciled(
    notes: Iterable[str], responses: Source | None, *others: Source | None
) -> tuple[str, ...]:
    """The notes of all inputs, each once, and none that leaves out what another input read."""
    sources = [source for source in (*others, responses) if source]
    revised: dict[str, tuple[str, ...]] = {}
    for source in sources:
        together = _together([each for each in sources if each.path == source.path])
        revised |= dict.fromkeys(source.sheet_notes, together.sheet_notes)
        if source == responses:  # whose own note names the columns that neither reads
            revised |= dict.fromkeys(source.column_notes, ())
    return tuple(dict.fromkeys(new for note in notes for new in revised.get(note, (note,))))


def _together(sources: list[Source]) -> Source:
    read = tuple(dict.fromkeys(sheet for source in sources for sheet in source.sheets))
    left = tuple(sheet for sheet in sources[0].other_sheets if sheet not in read)
    return replace(sources[0], sheets=read, other_sheets=left)
