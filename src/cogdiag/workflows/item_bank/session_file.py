"""Resume a saved adaptive test. `Session.state` writes what this reads."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from cogdiag.arrays import Flags
from cogdiag.errors import InputError
from cogdiag.models.file.format import Probability, Strict
from cogdiag.results.fit import Calibration, Fit
from cogdiag.workflows.item_bank.adaptive_test import AdaptiveTest
from cogdiag.workflows.item_bank.bank import SOURCES, calibration_of
from cogdiag.workflows.item_bank.blueprint import Blueprint, Constraint
from cogdiag.workflows.item_bank.session import VERSION, Session, group_code, shared

_Count = Annotated[int, Field(ge=0, lt=2**31)]
_ROUNDING = 1e-5


class _Header(BaseModel):
    format: Literal["cogdiag adaptive session"]
    version: int


class _Constraint(Strict):
    name: str
    items: list[str]
    least: _Count
    most: _Count


class _Answer(Strict):
    item: str
    score: int | str | None


class _State(Strict, _Header):
    max_items: int | None
    certainty: float | None
    constraints: list[_Constraint]
    group: str | None
    held_back: list[str]
    reserved: list[str]
    answers: list[_Answer]
    mastery: dict[str, Probability]  # computed again, which shows another calibration


def resume(
    saved: str | PathLike[str] | Mapping[str, Any], calibration: Calibration | Fit
) -> Session:
    """Continue an adaptive test where it was saved.

    Parameters
    ----------
    saved : path or mapping
        The file of `Session.save`, or a `Session.state`.
    calibration : Calibration or Fit
        The one with which it began.

    Returns
    -------
    Session

    Raises
    ------
    CogdiagError
        If it is no valid session, comes from a newer release, or began with another calibration.
    """
    if not isinstance(calibration, Calibration | Fit):
        raise InputError(f"Give the saved session first, and then the calibration from {SOURCES}.")
    calibration, name = calibration_of(calibration), "the session"
    try:
        if isinstance(saved, str | PathLike):
            name = str(saved)
            saved = TypeAdapter(dict).validate_json(Path(saved).expanduser().read_text("utf-8-sig"))
        if (version := _Header.model_validate(saved).version) != VERSION:
            raise InputError(f"it has format version {version}; upgrade cogdiag to read it.")
        return _session(_State.model_validate(saved), calibration)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'])) or 'content'}: {first['msg']}."
    except (OSError, UnicodeError, InputError) as error:
        problem = getattr(error, "strerror", None) or str(error)
    raise InputError(f"Cannot resume {name}: {problem}")


def _session(state: _State, calibration: Calibration) -> Session:
    q = calibration.model.q

    def flags(items: Iterable[str]) -> Flags:
        return np.isin(np.arange(len(q.items)), q.find_items(items))

    constraints = tuple(
        Constraint(each.name, tuple(q.find_items(each.items)), each.least, each.most)
        for each in state.constraints
    )
    contents = Blueprint(len(q.items), constraints)
    session = Session.restored(
        shared(AdaptiveTest(calibration, contents, state.max_items, state.certainty, None)),
        group_code(calibration, state.group),
        flags(state.held_back),
        flags(state.reserved),
        [(each.item, each.score) for each in state.answers],
    )
    mastery = session.mastery.to_dict()
    if set(mastery) != set(state.mastery) or any(
        abs(mastery[name] - value) > _ROUNDING for name, value in state.mastery.items()
    ):
        raise InputError("it began with another calibration, or its answers have been changed.")
    return session
