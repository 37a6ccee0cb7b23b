"""True values that are fixed, or drawn from a range."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats
from cogdiag.data.names import listing, suggestion
from cogdiag.errors import InputError

Value = float | Sequence[float] | Mapping[str, float | Sequence[float]]


class Ranges(NamedTuple):
    """The ends of uniform distributions; equal ends fix a value."""

    low: Floats
    high: Floats

    @property
    def vary(self) -> bool:
        """Whether two draws can differ."""
        return bool((self.low < self.high).any())

    def draw(self, rng: np.random.Generator) -> Floats:
        """One value from each range."""
        return rng.uniform(self.low, self.high)


def ranges(what: str, given: Any, names: Sequence[str], limits: tuple[float, float]) -> Ranges:
    """A range for each name, from a number, a (low, high) pair, or a mapping of those."""
    if not isinstance(given, Mapping | pd.Series):
        return Ranges(*np.full((len(names), 2), _ends(what, given, limits)).T)
    by_name = {str(name): value for name, value in given.items()}
    if absent := [name for name in names if name not in by_name]:
        raise InputError(f"{what} has no value for {listing(absent)}.")
    ends = [_ends(f"{what} of {name}", by_name[name], limits) for name in names]
    return Ranges(*np.reshape(ends, (-1, 2)).T)


def _ends(what: str, given: Any, limits: tuple[float, float]) -> tuple[float, float]:
    ends = list(given) if isinstance(given, list | tuple) else [given, given]
    numbers = all(isinstance(end, Real) and not isinstance(end, bool) for end in ends)
    if len(ends) == 2 and numbers and limits[0] <= ends[0] <= ends[1] <= limits[1]:
        return float(ends[0]), float(ends[1])
    raise InputError(
        f"{what} must be a number from {limits[0]:g} to {limits[1]:g}, a range (low, high) to "
        f"draw from, or a mapping from names to those; not {given!r}."
    )


def require_keys(what: str, given: Any, known: Sequence[str]) -> None:
    """Refuse anything but a mapping whose keys are among the known."""
    if not isinstance(given, Mapping):
        raise InputError(f"{what} must map {', '.join(known)} to values; not {given!r}.")
    for key in given:
        if key not in known:
            raise InputError(f"{what} has an unknown key {key!r}. {suggestion(str(key), known)}")
