"""Which items, and which pairs of items, the model gets wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.checks import takes
from cogdiag.data import QMatrix
from cogdiag.data.names import listing
from cogdiag.diagnostics.attributewise import residuals as by_draws
from cogdiag.diagnostics.effective_sizes import effective_sizes
from cogdiag.diagnostics.moments import PairMoments, pair_moments
from cogdiag.diagnostics.wald import ADJUSTMENTS
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.errors import InputError
from cogdiag.results.by_row import by_row
from cogdiag.results.fit import Fit
from cogdiag.threads import one_blas_thread

_LEVEL = 0.05
_PAIR_STATISTICS = ("correlation", "log_odds")


class _Tests(NamedTuple):
    """One statistic on every item, or on every pair; NaN where it has no value."""

    first: Ints
    second: Ints
    observed: Floats
    expected: Floats
    residual: Floats
    z: Floats

    @property
    def p(self) -> Floats:
        return 2 * ndtr(-np.abs(self.z))


@dataclass(frozen=True, eq=False, repr=False)
class Residuals(Result):
    """Observed less expected proportions correct, correlations and log odds ratios.

    Attributes
    ----------
    adjust : {"holm", "bonferroni"}
        How p values are adjusted, within each of the three statistics.
    drop : tuple of str
        A short list of items without which no adjusted p is below 0.05, at these estimates.
    notes : tuple of str
    """

    adjust: str
    drop: tuple[str, ...]
    notes: tuple[str, ...]
    _names: tuple[str, ...] = field(repr=False)
    _tests: dict[str, _Tests] = field(repr=False)
    _counts: Floats = field(repr=False)
    _zero_cell: Flags = field(repr=False)

    def _parts(self) -> Iterator[Part]:
        yield f"Residuals, with {self.adjust.title()}'s adjustment"
        yield ShownTable(self.summary, key="summary")
        if self.drop:
            yield f"Without {listing(self.drop, 20)} no residual would be significant."
        yield Exported("adjust", "drop", "items", "pairs")
        yield Notes(self.notes)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Per statistic: the size of the residuals, the largest z, and how many are significant."""
        rows = {}
        for name, family in self._tests.items():
            sizes, z, p = (pd.Series(np.abs(x)) for x in (family.residual, family.z, family.p))
            corrected = pd.Series(ADJUSTMENTS[self.adjust](family.p))
            figures = sizes.mean(), sizes.max(), z.max(), p.min(), corrected.min()
            rows[name] = (z.count(), *figures, (corrected < _LEVEL).sum())
        columns = ["tests", "mean", "largest", "z", "p", "adjusted_p", "significant"]
        return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("statistic")

    @cached_property
    def items(self) -> pd.DataFrame:
        """Per item: the test of its mean score, and its largest |z| in a pair.

        The p value of that z is adjusted for the item's own pairs.
        """
        columns = {"n": self._counts.diagonal(), **self._columns("proportion")}
        for name in _PAIR_STATISTICS:
            z = np.abs(self._square(name, self._tests[name].z))
            largest = np.fmax.reduce(z, axis=1)
            columns[f"{name}_z"] = largest
            n_tests = np.isfinite(z).sum(axis=1)
            columns[f"{name}_adjusted_p"] = (2 * ndtr(-largest) * n_tests).clip(max=1)
        return pd.DataFrame(columns, pd.Index(self._names, name="item"))

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Per pair that someone answered: both statistics, and whether a cell was empty."""
        family, names = self._tests["correlation"], np.array(self._names, object)
        columns = {"item_1": names[family.first], "item_2": names[family.second]}
        columns["n"] = self._counts[family.first, family.second]
        for name in _PAIR_STATISTICS:
            columns |= {f"{name}_{key}": value for key, value in self._columns(name).items()}
        return pd.DataFrame({**columns, "zero_cell": self._zero_cell})

    def matrix(self, statistic: str = "correlation", value: str = "z") -> pd.DataFrame:
        """One figure for all pairs as items x items, for a heat map.

        Parameters
        ----------
        statistic : {"correlation", "log_odds"}
        value : {"z", "p", "adjusted_p", "residual", "observed", "expected"}

        Returns
        -------
        DataFrame
        """
        if statistic not in _PAIR_STATISTICS:
            raise InputError(f"Unknown statistic {statistic!r}. Choose correlation or log_odds.")
        if value == "p_adjusted":  # as release 0.1.0 spelt it
            value = "adjusted_p"
        if value not in (columns := self._columns(statistic)):
            raise InputError(f"Unknown value {value!r}. Choose from {', '.join(columns)}.")
        index = pd.Index(self._names, name="item")
        return pd.DataFrame(self._square(statistic, columns[value]), index, index)

    def _columns(self, name: str) -> dict[str, np.ndarray]:
        family = self._tests[name]
        columns = {key: getattr(family, key) for key in ("observed", "expected", "residual", "z")}
        return columns | {"p": family.p, "adjusted_p": ADJUSTMENTS[self.adjust](family.p)}

    def _square(self, name: str, values: Floats) -> Floats:
        family, square = self._tests[name], np.full_like(self._counts, np.nan)
        square[family.first, family.second] = square[family.second, family.first] = values
        return square


@takes(Fit, attributewise=by_draws.residuals)
@one_blas_thread()
def residuals(fit: Fit, adjust: str = "holm") -> Residuals:
    """Compare each item's mean, and each pair's association, with the model's exact values.

    Parameters
    ----------
    fit : Fit
    adjust : {"holm", "bonferroni"}

    Returns
    -------
    Residuals
        A `TraitResiduals` where the attributes are sampled one at a time.
    """
    fit = by_row(fit)
    adjust, q = str(adjust).lower(), fit.model.q
    if adjust not in ADJUSTMENTS:
        raise InputError(f"Unknown adjustment {adjust!r}. Choose holm or bonferroni.")
    counts, observed, expected = pair_moments(fit)
    sizes = effective_sizes(fit, counts, observed)
    first, second = np.nonzero(np.triu(counts, 1))
    binary = (q.max_scores[first] == 1) & (q.max_scores[second] == 1)
    log_odds, zero_cell = _log_odds(first, second, binary, sizes, observed, expected)
    by_statistic = {
        "proportion": _proportions(sizes, observed, expected),
        "correlation": _correlations(first, second, sizes, observed, expected),
        "log_odds": log_odds,
    }
    drop, clears = _items_to_drop(q, list(by_statistic.values()))
    notes = tuple(_notes(q, zero_cell, clears))
    return Residuals(adjust, drop, notes, q.items, by_statistic, counts, zero_cell)


def _proportions(sizes: Floats, observed: PairMoments, expected: PairMoments) -> _Tests:
    items, seen, implied = np.arange(len(sizes)), observed.mean.diagonal(), expected.mean.diagonal()
    z = (seen - implied) * np.sqrt(sizes.diagonal() / expected.variance.diagonal())
    return _Tests(items, items, seen, implied, seen - implied, z)


def _correlations(
    first: Ints, second: Ints, sizes: Floats, observed: PairMoments, expected: PairMoments
) -> _Tests:
    seen, implied = observed.correlation[first, second], expected.correlation[first, second]
    n = np.where(sizes[first, second] > 3, sizes[first, second], np.nan)
    # A perfect correlation has an infinite transform: treat it as half a respondent short.
    residual = np.arctanh(seen.clip(1 / n - 1, 1 - 1 / n)) - np.arctanh(implied)
    return _Tests(first, second, seen, implied, residual, residual * np.sqrt(n - 3))


def _log_odds(
    first: Ints,
    second: Ints,
    binary: Flags,
    sizes: Floats,
    observed: PairMoments,
    expected: PairMoments,
) -> tuple[_Tests, Flags]:
    def cells(moments: PairMoments) -> Floats:
        both, one, other = (
            x[first, second] for x in (moments.product, moments.mean, moments.mean.T)
        )
        return np.array([both, 1 - one - other + both, one - both, other - both]) * n

    n = np.where(binary, sizes[first, second], np.nan)
    seen, implied = cells(observed), cells(expected)
    empty = seen < 1e-10 * n
    ratios = [1, 1, -1, -1] @ np.log([np.where(empty, 0.5, seen), implied])
    residual = ratios[0] - ratios[1]
    z = residual / np.sqrt((1 / implied).sum(axis=0))
    return _Tests(first, second, ratios[0], ratios[1], residual, z), empty.sum(axis=0) > 0


def _items_to_drop(q: QMatrix, by_statistic: list[_Tests]) -> tuple[tuple[str, ...], bool]:
    """Drop the item in most significant tests until none is left, or none can be spared.

    Holm's and Bonferroni's rules agree on whether any test is significant.
    """
    tests = [(family, family.p) for family in by_statistic]

    def misfit(kept: Flags) -> Floats:
        """Per item: its number of significant tests, and their total |z|."""
        totals = np.zeros((2, len(kept)))
        for family, p in tests:
            counted = kept[family.first] & kept[family.second] & np.isfinite(p)
            found = np.flatnonzero(counted & (p * counted.sum() < _LEVEL))
            for items in (family.first[found], family.second[found]):
                totals[0] += np.bincount(items, minlength=len(kept))
                totals[1] += np.bincount(items, np.abs(family.z[found]), len(kept))
        return totals.round(8)

    kept, dropped = np.ones(len(q.items), bool), []
    measures = np.logical_or.reduceat(q.entries > 0, np.flatnonzero(q.step_of_row == 1))
    while (totals := misfit(kept)).any():
        last = (measures & (measures[kept].sum(axis=0) == 1)).any(axis=1)
        if not (spare := np.flatnonzero((totals[0] > 0) & ~last).tolist()):
            return (), False
        dropped.append(min(spare, key=lambda j: (-totals[0, j], -totals[1, j], q.items[j])))
        kept[dropped[-1]] = False
    for item in dropped[::-1]:  # later removals may have made an earlier one needless
        kept[item] = True
        kept[item] = not misfit(kept).any()
    return tuple(q.items[item] for item in dropped if not kept[item]), True


def _notes(q: QMatrix, zero_cell: Flags, clears: bool) -> Iterator[str]:
    if zero_cell.any():
        yield f"Pairs with an empty cell, which counts as half a respondent: {zero_cell.sum():,}."
    if q.graded:
        yield "A graded item's proportion is its mean score, and its pairs have no log odds ratio."
    if not clears:
        yield "Removing items to clear the misfit would leave an attribute unmeasured."
