"""An analysis as JSON, with nothing on single respondents."""

import json
import re
from collections.abc import Iterable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_json

from cogdiag.display import as_plain
from cogdiag.reporting.blocks import Block, Missing, Table
from cogdiag.reporting.sections.methods import versions
from cogdiag.workflows.analysis import Analysis

FORMAT = "cogdiag-analysis"
_MOST_ROWS = 5_000  # a longer table is only in its CSV file
_EXTRA = re.compile(r"(\w+/)*[\w-]+\.\w+")  # a file within the folder


def write_json(
    analysis: Analysis, blocks: Iterable[Block], path: Path, extras: Iterable[str], pages: str
) -> None:
    """Write the findings, every fit, the tables among `blocks`, and the digests of the `extras`."""
    blocks = list(blocks)
    tables = [each for each in blocks if isinstance(each, Table) and each.name]
    content = {
        "format": FORMAT,
        "versions": versions(),
        **analysis.to_dict(),
        "unavailable": {each.topic: each.reason for each in blocks if isinstance(each, Missing)},
        "tables": {each.name: _rows(each) for each in tables},
        "pages": pages,
        "files": {name: _digest(path.parent / name) for name in extras},
    }
    path.write_bytes(to_json(content, indent=1) + b"\n")  # `json` indents ten times as slowly


class EarlierRun(NamedTuple):
    """What the run that wrote a results.json left beside it."""

    tables: Sequence[str] = ()
    is_repeated: bool = False
    extras: Sequence[str] = ()  # those that nobody has changed since
    has_pupil_files: bool = False


def earlier_run(path: Path) -> EarlierRun:
    """Read a results.json; one that no analysis wrote names no files."""
    try:
        content = json.loads(path.read_text("utf-8"))
        if content["format"] != FORMAT:
            return EarlierRun()
        return EarlierRun(
            [name for name in content["tables"] if str.isidentifier(name)],
            bool(content.get("occasions")),
            [
                name
                for name, digest in content.get("files", {}).items()
                if _EXTRA.fullmatch(name) and digest == _digest(path.parent / name)
            ],
            content.get("pages") == "each",
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return EarlierRun()


def _digest(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest() if path.is_file() else "absent"


def _rows(table: Table) -> list[dict[str, Any]] | None:
    if table.personal or len(table.frame) > _MOST_ROWS:
        return None
    flat = table.frame.reset_index(allow_duplicates=True)
    names, columns = list(map(str, flat)), (as_plain(each.tolist()) for _, each in flat.items())
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
