"""The options of an analysis as plain values, with nothing on single respondents."""

from collections.abc import Mapping
from dataclasses import fields
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from cogdiag.workflows.analysis.step_results import StepResults

_NOT_SHOWN = "(given)"
_FILES = ("key", "fixed")
# These may hold a value per respondent, or the right answers.
_PRIVATE = ("groups", "weights", "clusters", "frequencies", "occasion", "key")
# The results show what came of the first four, and threads change nothing.
_LEFT_OUT = ("drop", "models", "model", "locked", "threads")


def recorded_options(analysis: StepResults) -> dict[str, Any]:
    """Each keyword of `cogdiag.analyze` with its value. Files go by their names alone."""
    values = analysis.options, analysis.settings, analysis.model_options, analysis.reading
    return {
        field.name: _recorded(field.name, getattr(value, field.name))
        for value in values
        for field in fields(value)
        if field.name not in _LEFT_OUT
    }


def _recorded(name: str, given: Any) -> Any:
    if name in _FILES and isinstance(given, str | PathLike):
        return Path(given).name
    if name in _PRIVATE and not isinstance(given, str | None):
        return _NOT_SHOWN
    return given if _is_plain(given) else _NOT_SHOWN


def _is_plain(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(map(_is_plain, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, str | Real | None)
