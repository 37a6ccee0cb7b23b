"""Checks on the arguments that users give."""

from collections.abc import Collection
from numbers import Integral, Real

from cogdiag.errors import InputError

CLASSIFICATIONS = ("eap", "map", "mle")


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse anything but one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {name} {value!r}. Choose from {', '.join(choices)}.")


def require_fraction(name: str, value: object) -> None:
    """Refuse anything but a number strictly between 0 and 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name} must lie between 0 and 1, not {value!r}.")


def require_count(name: str, value: object, least: int) -> None:
    """Refuse anything but a whole number from `least` up."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")
