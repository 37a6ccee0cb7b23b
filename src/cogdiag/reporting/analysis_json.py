"""An analysis as JSON, with nothing on single respondents."""

import json
from collections.abc import Iterable, Mapping
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.reporting.blocks import Block, Missing, Table
from cogdiag.reporting.sections.methods import versions
from cogdiag.workflows.analysis import Analysis

FORMAT = "cogdiag-analysis"
_MOST_ROWS = 5_000


def write_json(analysis: Analysis, blocks: Iterable[Block], path: Path) -> None:
    """Write the findings, every fit, and the tables among `blocks`."""
    blocks, settings = list(blocks), analysis.fits[analysis.general].settings
    tables = [each for each in blocks if isinstance(each, Table) and each.name]
    options = {key: value for key, value in vars(analysis.options).items() if key != "locked"}
    content = {
        "format": FORMAT,
        "versions": versions(),
        "settings": options
        | {
            key: getattr(settings, key) for key in ("starts", "seed", "tolerance", "max_iterations")
        },
        "n": analysis.fit.n,
        "dropped": analysis.dropped,
        "recommended": analysis.recommended,
        "chosen": analysis.chosen,
        "findings": analysis.findings,
        "advice": analysis.advice,
        "baselines": analysis.baselines.to_dict() if analysis.baselines else None,
        "unavailable": {each.topic: each.reason for each in blocks if isinstance(each, Missing)},
        "fits": {name: fit.to_dict() for name, fit in analysis.as_reported.items()},
        "tables": {
            each.name: None if each.personal or len(each.frame) > _MOST_ROWS else each.frame
            for each in tables
        },
    }
    text = json.dumps(_plain(content), indent=1, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", "utf-8")


def table_names(path: Path) -> list[str]:
    """The tables that the run behind this results.json wrote; none if it is no such file."""
    try:
        content = json.loads(path.read_text("utf-8"))
        names = list(content["tables"]) if content["format"] == FORMAT else []
        return [name for name in names if str.isidentifier(name)]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _plain(value: Any) -> Any:
    """Frames as lists of records, and null for whatever is not a finite number."""
    if isinstance(value, pd.DataFrame):
        flat = value.reset_index(allow_duplicates=True)
        rows = flat.itertuples(index=False, name=None)
        return [dict(zip(flat.columns, map(_plain, row), strict=True)) for row in rows]
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not isfinite(value) else value
