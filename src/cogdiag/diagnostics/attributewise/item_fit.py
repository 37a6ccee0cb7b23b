"""How well each item discriminates, and whether the trait predicts it beyond its attributes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from cogdiag.diagnostics.attributewise.pivots import Pivot, each_draw
from cogdiag.diagnostics.wald import holm
from cogdiag.display import Notes, Part, Result, ShownTable
from cogdiag.engine.attributewise.person_draws import GRID
from cogdiag.results.attributewise.fit import TraitFit

_FIFTHS = np.searchsorted([-0.84, -0.25, 0.25, 0.84], GRID)  # of a normal trait, for each node


@dataclass(frozen=True, eq=False, repr=False)
class TraitItemFit(Result):
    """Discrimination and deviation of each item, where the classes are not listed.

    Attributes
    ----------
    table : DataFrame
        ``n`` is the number of responses, and ``discrimination`` and ``gdi`` are as in `ItemFit`.
        ``rmsd`` and ``md`` are over fifths of the trait. ``z`` is above zero where abler
        respondents do better than the item's attributes explain; ``adjusted_p`` is Holm's.
    notes : tuple of str
    """

    table: pd.DataFrame
    notes: tuple[str, ...]

    def _parts(self) -> Iterator[Part]:
        yield ShownTable(self.table, key="items", number_format="{:.3f}", most_rows=60)
        yield Notes(self.notes)


def item_fit(fit: TraitFit) -> TraitItemFit:
    """What `cogdiag.item_fit` gives for such a fit."""
    posterior, sample, model = fit.posterior, fit.sample, fit.sample.model
    table, steps, n_steps = model.step_table, sample.steps, len(model.steps)
    first_pattern, n_patterns = table.first_pattern[:-1], len(table.latent_groups)
    weights, counted = sample.weights[sample.rows], sample.counted[sample.rows]
    traits = model.structure.trait_of_skill[table.skills[table.first_need[:-1]]]
    places, pivot = sample.rows * np.int64(len(model.traits)) + traits[steps], Pivot()
    gaps, sizes, masses = np.zeros((n_steps, 5)), np.zeros((n_steps, 5)), np.zeros(n_patterns)
    for draw, patterns in each_draw(posterior, "Item fit"):
        rates, nodes = (
            posterior.probabilities_in(draw),
            posterior.kept.nodes[..., draw].ravel()[places],
        )
        residuals, bands, trait = (
            sample.passed - rates[patterns],
            5 * steps + _FIFTHS[nodes],
            GRID[nodes] * counted,
        )
        gaps += np.bincount(bands, weights * residuals, gaps.size).reshape(-1, 5)
        sizes += np.bincount(bands, weights, gaps.size).reshape(-1, 5)
        masses += np.bincount(patterns, weights, n_patterns)
        n, total, squares, surplus, product = (
            np.bincount(patterns, each, n_patterns)
            for each in (counted, trait, trait**2, residuals * counted, residuals * trait)
        )
        means = total / n.clip(min=1)
        parts = product - means * surplus, rates * (1 - rates) * (squares - means * total)
        pivot.add(*(np.add.reduceat(each, first_pattern) for each in parts))
    rates = fit.estimates.probabilities
    totals = np.where(sizes.any(axis=1), sizes.sum(axis=1), np.nan)
    mean, square = (
        np.add.reduceat(masses * rates[table.latent_groups] ** k, first_pattern) / totals
        for k in (1, 2)
    )
    ends, z = model.first_latent_groups, pivot.z()
    columns = {
        "n": np.bincount(steps[counted], minlength=n_steps),
        "discrimination": rates[ends[1:] - 1] - rates[ends[:-1]],
        "gdi": (square - mean**2).clip(min=0),
        "rmsd": np.sqrt((gaps**2 / sizes.clip(min=1e-300)).sum(axis=1) / totals),
        "md": gaps.sum(axis=1) / totals,
        "z": z,
        "adjusted_p": holm(2 * ndtr(-np.abs(z))),
    }
    labels = pd.Index([step.label for step in model.steps], name="item")
    notes = []
    if untested := np.count_nonzero(np.isnan(z)):
        notes.append(
            f"Items whose responses say too little for a test: {untested:,}. Chance raises RMSD "
            "there."
        )
    return TraitItemFit(pd.DataFrame(columns, labels).iloc[model.display_order], tuple(notes))
