"""An analysis as JSON, with nothing on single respondents."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cogdiag.display import as_plain
from cogdiag.reporting.blocks import Block, Missing, Table
from cogdiag.reporting.sections.methods import versions
from cogdiag.workflows.analysis import Analysis

FORMAT = "cogdiag-analysis"
_MOST_ROWS = 5_000  # a longer table is only in its CSV file


def write_json(analysis: Analysis, blocks: Iterable[Block], path: Path) -> None:
    """Write the findings, every fit, and the tables among `blocks`."""
    blocks = list(blocks)
    tables = [each for each in blocks if isinstance(each, Table) and each.name]
    content = {
        "format": FORMAT,
        "versions": versions(),
        **analysis.to_dict(),
        "unavailable": {each.topic: each.reason for each in blocks if isinstance(each, Missing)},
        "tables": {each.name: _rows(each) for each in tables},
    }
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", "utf-8")


def earlier_run(path: Path) -> tuple[list[str], bool]:
    """The tables of the run that wrote this results.json, if any, and whether it had occasions."""
    try:
        content = json.loads(path.read_text("utf-8"))
        names = list(content["tables"]) if content["format"] == FORMAT else []
        return [name for name in names if str.isidentifier(name)], bool(content.get("occasions"))
    except (OSError, ValueError, KeyError, TypeError):
        return [], False


def _rows(table: Table) -> list[dict[str, Any]] | None:
    if table.personal or len(table.frame) > _MOST_ROWS:
        return None
    flat = table.frame.reset_index(allow_duplicates=True)
    rows = flat.itertuples(index=False, name=None)
    return as_plain([dict(zip(flat.columns, row, strict=True)) for row in rows])
