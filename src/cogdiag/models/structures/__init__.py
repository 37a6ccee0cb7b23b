"""Distributions over the classes. Each is a vector of parameters and an M-step for it."""

from cogdiag.errors import InputError
from cogdiag.models.classes import Classes
from cogdiag.models.structures.base import Structure
from cogdiag.models.structures.loglinear import LogLinear
from cogdiag.models.structures.saturated import Saturated
from cogdiag.models.structures.stepwise import HigherOrder, Independent

__all__ = ["HigherOrder", "LogLinear", "Structure", "build_structure", "structure_name"]

_SPELLINGS = {
    "saturated": "saturated",
    "independent": "independent",
    "loglinear": "loglinear:2",
    "higherorder": "higher-order:rasch",
    **{f"loglinear:{order}": f"loglinear:{order}" for order in range(1, 10)},
    **{
        prefix + slopes: f"higher-order:{slopes}"
        for slopes in ("rasch", "1pl", "2pl")
        for prefix in ("", "higherorder:")
    },
}


def structure_name(name: str) -> str:
    """The standard spelling of a structure's name."""
    key = str(name).lower().translate(str.maketrans("", "", "-_ "))
    if key not in _SPELLINGS:
        raise InputError(
            f"Unknown structure {name!r}. Choose from saturated, independent, loglinear (or "
            "loglinear:3 for third-order terms), higher-order (Rasch), higher-order:1pl, "
            "higher-order:2pl."
        )
    return _SPELLINGS[key]


def build_structure(name: str, classes: Classes, n_groups: int) -> Structure:
    """Build the structure that a standard name stands for."""
    family, _, detail = name.partition(":")
    if family == "loglinear":
        return LogLinear(classes, n_groups, int(detail))
    if family == "higher-order":
        return HigherOrder(classes, n_groups, detail)
    return (Saturated if family == "saturated" else Independent)(classes, n_groups)
