"""Assemble the most accurate forms of a length, or the shortest that reach an accuracy."""

from collections.abc import Iterable, Mapping
from math import ceil
from typing import Any

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Flags
from cogdiag.checks import require_count, require_fraction, takes
from cogdiag.errors import InputError
from cogdiag.interface import option
from cogdiag.results.fit import Calibration, Fit
from cogdiag.threads import one_blas_thread
from cogdiag.workflows.item_bank.assembly_result import Assembly
from cogdiag.workflows.item_bank.bank import SOURCES, banks_of, calibration_of
from cogdiag.workflows.item_bank.blueprint import (
    Blueprint,
    Count,
    Items,
    Requirements,
)
from cogdiag.workflows.item_bank.exchange import Search
from cogdiag.workflows.item_bank.programme import cheapest_forms, require_forms

_FIRST_LENGTH = 8


@takes(Calibration | Fit, SOURCES, attributewise=True)  # `calibration_of` refuses those
@one_blas_thread()
def assemble(
    calibration: Calibration | Fit,
    length: int | None = None,
    *,
    accuracy: float | None = None,
    forms: int = 1,
    per_attribute: Count | Mapping[str, Count] | None = None,
    content: Any = None,
    quotas: Mapping[Any, Count] | None = None,
    include: Items = (),
    exclude: Items = (),
    enemies: Iterable[Items] = (),
    seed: int = 0,
) -> Assembly:
    """Choose the items of a calibrated bank that get most whole profiles right.

    Parameters
    ----------
    calibration : Calibration or Fit
        The bank.
    length : int, optional
        The number of items in a form.
    accuracy : float, optional
        In place of a length: find the shortest form that reaches this accuracy.
    forms : int
        So many parallel forms, which share only the items to `include`. Each meets the constraints.
    per_attribute : int, pair or mapping, optional
        The least number of items on every attribute, or (least, most); or either by attribute.
    content : DataFrame, path or mapping, optional
        A table with a row per item and columns of labels, such as topic and format; or
        ``{item: label}``.
    quotas : mapping, optional
        For labels of `content`: the least number of items, or (least, most). A label that is in
        several columns is written ``column:label``.
    include, exclude : list of str
        Items that every form has, and that none has. Patterns such as ``geo_*`` and ranges such as
        ``i1:i20`` work too.
    enemies : list of lists of str
        Sets of items, of which a form has at most one each.
    seed : int

    Returns
    -------
    Assembly

    Raises
    ------
    CogdiagError
        If constraints are in conflict, which it names, or the accuracy is out of reach.
    """
    if (length is None) == (accuracy is None):
        raise InputError(f"Give either {option('length')} or {option('accuracy')}.")
    if accuracy is None:
        require_count("The length", length, 1)
    else:
        require_fraction("The accuracy", accuracy)
    require_count("The number of forms", forms, 1)
    require_count("seed", seed, 0)
    calibration = calibration_of(calibration)
    requirements = Requirements(per_attribute, content, quotas, include, exclude, enemies)
    contents = requirements.on(calibration.model.q)
    if forms > contents.n_items:
        raise InputError(f"A bank of {contents.n_items} items cannot give {forms} forms.")
    assembler = _Assembler(calibration, contents, forms, seed)
    if length is not None:
        return assembler.of_length(length)
    assert accuracy is not None
    return assembler.shortest(accuracy)


class _Assembler:
    """Searches at one length after another, each time from near the forms before."""

    def __init__(
        self, calibration: Calibration, contents: Blueprint, n_forms: int, seed: int
    ) -> None:
        self._calibration, self._contents = calibration, contents
        self._search = Search(banks_of(calibration), n_forms, seed)
        self._ones = np.ones((n_forms, contents.n_items))
        self._latest: Flags | None = None

    def of_length(self, length: int, *, thorough: bool = True) -> Assembly:
        blueprint = self._contents.of_length(length, length)
        self._latest = self._search.good_forms(blueprint, self._latest)
        if thorough:
            self._latest = self._search.best_forms(blueprint, self._latest)
        return Assembly(self._calibration, self._contents, self._latest)

    def shortest(self, target: float) -> Assembly:
        """Bracket the length by quick searches, and then shorten it by thorough ones."""
        any_length = self._contents.of_length(1, self._contents.n_items)
        fewest, most = (int(require_forms(any_length, s * self._ones)[0].sum()) for s in (1, -1))
        if (ceiling := 1 - self._search.error(usable := self._contents.usable)) < target:
            raise _out_of_reach(target, f"all {len(usable)} items together", ceiling)
        with progress.task("Looking for the shortest form"):
            failed, found = self._long_enough(target, fewest, most)
            while found.length - failed > 1:
                length = (found.length + failed) // 2
                shorter = self._reaching(target, length, thorough=False)
                found, failed = (shorter, failed) if shorter else (found, length)
            for length in range(found.length, 0, -1):
                if better := self._reaching(target, length, thorough=True):
                    found = better
                elif length < found.length:
                    break
        return found

    def _long_enough(self, target: float, fewest: int, most: int) -> tuple[int, Assembly]:
        """A length that fell short, and longer forms that do not."""
        failed, length = fewest - 1, max(fewest, _FIRST_LENGTH)
        while length < most:
            if found := self._reaching(target, length, thorough=False):
                return failed, found
            failed, length = length, ceil(1.5 * length)
        if (longest := self.of_length(most)).accuracy < target:
            raise _out_of_reach(target, f"the longest forms, of {most} items,", longest.accuracy)
        return failed, longest

    def _reaching(self, target: float, length: int, *, thorough: bool) -> Assembly | None:
        if cheapest_forms(self._contents.of_length(length, length), 0 * self._ones) is None:
            return None
        found = self.of_length(length, thorough=thorough)
        return found if found.accuracy >= target else None


def _out_of_reach(target: float, forms: str, accuracy: float) -> InputError:
    return InputError(f"An accuracy of {target:g} is out of reach: {forms} give {accuracy:.3f}.")
