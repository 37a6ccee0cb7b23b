"""How well each item discriminates, and how far its responses lie from the model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.checks import takes
from cogdiag.diagnostics.attributewise import item_fit as by_draws
from cogdiag.diagnostics.moments import reaching_scores, rows_by_group
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.likelihood.posterior import PatternCounts
from cogdiag.models.model import Model
from cogdiag.results.fit import Fit
from cogdiag.threads import one_blas_thread

MOST_STEPS_BY_CLASSES = 2**24
_COLUMNS = ["discrimination", "gdi", "rmsd", "md"]


@dataclass(frozen=True, eq=False, repr=False)
class ItemFit(Result):
    """Discrimination and deviation of each item, or of each step of a graded one.

    Attributes
    ----------
    notes : tuple of str
    """

    notes: tuple[str, ...]
    _model: Model = field(repr=False)
    _values: Floats = field(repr=False)  # groups x rows x columns
    _group_sizes: Floats = field(repr=False)

    def _parts(self) -> Iterator[Part]:
        yield ShownTable(self.table, key="items", number_format="{:.3f}")
        yield Exported("by_group")
        yield Notes(self.notes)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Per item; with groups, the average by size over those that took it.

        ``discrimination`` is the gap in success between having all of the item's attributes and
        none, and ``gdi`` the variance of success over classes. ``rmsd`` and ``md`` are the root
        mean square and the mean of observed less expected success over classes.
        """
        weights = np.isfinite(self._values) * self._group_sizes[:, None, None]
        totals = weights.sum(axis=0)
        means = np.nansum(self._values * weights, axis=0) / np.where(totals > 0, totals, np.nan)
        return pd.DataFrame(means, pd.Index(self._model.q.row_labels, name="item"), _COLUMNS)

    @cached_property
    def by_group(self) -> pd.DataFrame | None:
        """The same per item and group, empty where a group never took the item."""
        if not self._model.groups:
            return None
        labels = [self._model.q.row_labels, self._model.groups]
        index = pd.MultiIndex.from_product(labels, names=["item", "group"])
        return pd.DataFrame(self._values.swapaxes(0, 1).reshape(len(index), -1), index, _COLUMNS)


@takes(Fit, attributewise=by_draws.item_fit)
@one_blas_thread()
def item_fit(fit: Fit) -> ItemFit:
    """Compute each item's discrimination, GDI, RMSD and mean deviation.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    ItemFit
        A `TraitItemFit` where the attributes are sampled one at a time.
    """
    model, posterior, notes = fit.model, fit.plug_in.posterior, []
    countable = len(model.q.entries) * len(model.classes) <= MOST_STEPS_BY_CLASSES
    values = np.full((model.n_groups, len(model.q.entries), len(_COLUMNS)), np.nan)
    for group, rows in rows_by_group(fit).items():
        shares = posterior.latent_group_sizes(group) / fit.group_sizes[group]
        values[group, :, :2] = _discrimination(fit, group, shares)
        if countable:
            counts = posterior.pattern_counts(posterior.every_attribute, group)
            values[group, :, 2:] = _deviation(fit, group, counts)
        values[group, ~_taken(fit, group, rows)] = np.nan
    if not countable:
        notes.append(
            f"No RMSD or MD: the limit is {MOST_STEPS_BY_CLASSES:,} for items times classes."
        )
    elif len(model.equivalence_classes) * 20 > fit.sample.n:
        notes.append("Classes average fewer than 20 respondents, so chance alone raises RMSD.")
    if np.isnan(values[:, :, 0]).any():
        notes.append(
            "An item has no figures where nobody took it; averages leave those groups out."
        )
    return ItemFit(tuple(notes), model, values, fit.group_sizes)


def _taken(fit: Fit, group: int, rows: Ints) -> Flags:
    """The rows of the Q-matrix that any of these respondents answered."""
    return fit.sample.binary.take(rows, axis=0).max(axis=0)[fit.model.steps_of(group)] >= 0


def _discrimination(fit: Fit, group: int, shares: Floats) -> Floats:
    """Each row's discrimination and GDI, from the group's share in each latent group."""
    latent_groups, probabilities = fit.model.latent_groups, fit.estimates.probabilities
    begins, ends = latent_groups.first[:-1], latent_groups.first[1:]
    gaps = probabilities - np.add.reduceat(shares * probabilities, begins).repeat(ends - begins)
    figures = (
        probabilities[ends - 1] - probabilities[begins],
        np.add.reduceat(shares * gaps**2, begins),
    )
    return np.column_stack(figures)[fit.model.steps_of(group)]


def _deviation(fit: Fit, group: int, counts: PatternCounts) -> Floats:
    """RMSD and MD, with each class weighted by its share of those who reach the step."""
    calibration, later = fit.estimates, np.flatnonzero(fit.model.q.step_of_row > 1)
    right, answered, _ = counts
    probabilities = calibration.step_probabilities()[fit.model.steps_of(group)]
    gaps = (
        np.divide(right, answered, out=probabilities.copy(), where=answered > 1e-200)
        - probabilities
    )
    shares = np.tile(calibration.proportions[group], (len(probabilities), 1))
    shares[later] *= reaching_scores(calibration, group, slice(None))[later - 1]
    weighted = gaps * shares / shares.sum(axis=1, keepdims=True)
    return np.column_stack([np.sqrt((weighted * gaps).sum(axis=1)), weighted.sum(axis=1)])
