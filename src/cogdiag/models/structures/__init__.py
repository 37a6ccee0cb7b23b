"""Distributions over the classes. To add one, write its class and list it in `FAMILIES`."""

from cogdiag.errors import InputError
from cogdiag.models.classes import Classes
from cogdiag.models.structures.base import Structure
from cogdiag.models.structures.higher_order import HigherOrder
from cogdiag.models.structures.independent import Independent
from cogdiag.models.structures.loglinear import LogLinear
from cogdiag.models.structures.saturated import Saturated

FAMILIES: list[type[Structure]] = [
    Saturated,
    Independent,
    LogLinear,
    HigherOrder,
]


def structure_name(name: str) -> str:
    """The standard spelling of a structure's name."""
    return _look_up(name)[1]


def build_structure(name: str, classes: Classes, n_groups: int) -> Structure:
    """Build the structure that a name stands for."""
    family, standard = _look_up(name)
    return family(standard, classes, n_groups)


def _look_up(name: str) -> tuple[type[Structure], str]:
    key = str(name).lower().translate(str.maketrans("", "", "-_ "))
    for family in FAMILIES:
        if key in family.spellings:
            return family, family.spellings[key]
    choices = ", ".join(family.usage for family in FAMILIES)
    raise InputError(f"Unknown structure {name!r}. Choose from {choices}.")
