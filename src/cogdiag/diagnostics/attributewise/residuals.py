"""Which pairs of items go together more, or less, than their attributes explain."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from cogdiag.arrays import Floats, Ints
from cogdiag.checks import require_choice
from cogdiag.diagnostics.attributewise.pivots import LEAST_VARIANCE, LEVEL, Pivot, each_draw
from cogdiag.diagnostics.wald import ADJUSTMENTS
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.errors import UnavailableError
from cogdiag.likelihood.attributewise.posterior import SOME_DRAWS
from cogdiag.results.attributewise.fit import TraitFit
from cogdiag.threads import one_blas_thread

MOST_ITEMS = 1_000  # the most answered
_MOST_WORK = 2**32  # respondents times pairs; past it, those who answered the most are taken


@dataclass(frozen=True, eq=False, repr=False)
class TraitResiduals(Result):
    """The correlations of items' residuals, given each respondent's drawn attributes.

    Attributes
    ----------
    adjust : {"holm", "bonferroni"}
    pairs : DataFrame
        Per pair with enough responses for a test: item_1, item_2, n, correlation, z, p and
        adjusted_p, from the largest z down.
    notes : tuple of str
    """

    adjust: str
    pairs: pd.DataFrame
    notes: tuple[str, ...]
    is_attributewise = True

    @property
    def significant(self) -> pd.DataFrame:
        """The pairs whose adjusted p is below 0.05."""
        return self.pairs[self.pairs["adjusted_p"] < LEVEL]

    def _parts(self) -> Iterator[Part]:
        yield (
            f"Residuals, with {self.adjust.title()}'s adjustment: {len(self.significant):,} of "
            f"{len(self.pairs):,} pairs of items are significant"
        )
        if len(self.significant):
            yield ShownTable(self.significant, number_format="{:.3f}", most_rows=20)
        yield Exported("adjust", "significant", tests=len(self.pairs))
        yield Notes(self.notes)


@one_blas_thread()
def residuals(fit: TraitFit, adjust: str = "holm") -> TraitResiduals:
    """What `cogdiag.residuals` gives for such a fit."""
    require_choice("adjustment", adjust := str(adjust).lower(), ADJUSTMENTS)
    if not fit.n:
        raise UnavailableError("No respondent has any response.")
    sample, posterior, steps = fit.sample, fit.posterior, fit.sample.model.steps
    counted = sample.counted[sample.rows]
    columns = _most_frequent(sample.steps[counted], len(steps), MOST_ITEMS)
    n_columns, on_items = columns.max() + 1, counted & (columns[sample.steps] >= 0)
    rows = _most_frequent(sample.rows[on_items], len(sample.groups), _MOST_WORK // n_columns**2)
    taken = np.flatnonzero(on_items & (rows[sample.rows] >= 0))
    cells = rows[sample.rows[taken]] * n_columns + columns[sample.steps[taken]]
    block = np.zeros((rows.max() + 1, n_columns), np.float32)
    first, second = np.triu_indices(n_columns, 1)

    def products(values: Floats | float) -> Floats:
        block.flat[cells] = values
        return (block.T @ block)[first, second].astype(float)

    pivot, covariances, n = Pivot(), np.zeros(len(first)), products(1.0)
    for draw, patterns in each_draw(posterior, "Residuals"):
        rates = posterior.probabilities_in(draw)[patterns[taken]]
        variances, scores = rates * (1 - rates), products(sample.passed[taken] - rates)
        pivot.add(scores, products(variances))
        covariances += scores / len(SOME_DRAWS)
    third = products(variances * (1 - 2 * rates))
    # A product of two residuals has a quarter of a residual's variance, and is skewed.
    z = _unskewed(pivot.z(LEAST_VARIANCE / 4), third / np.clip(pivot.variance, 1e-12, None) ** 1.5)
    chosen = [steps[at] for at in np.flatnonzero(columns >= 0)]
    labels, items = np.array([s.label for s in chosen], object), np.array([s.item for s in chosen])
    tested = np.flatnonzero(np.isfinite(z) & (items[first] != items[second]))
    tested = tested[np.argsort(-np.abs(z[tested]), kind="stable")]
    p = 2 * ndtr(-np.abs(z[tested]))
    pairs = {
        "item_1": labels[first[tested]],
        "item_2": labels[second[tested]],
        "n": n[tested].astype(int),
        "correlation": (covariances / np.sqrt(n * pivot.variance + 1e-12))[tested],
        "z": z[tested],
        "p": p,
        "adjusted_p": ADJUSTMENTS[adjust](p),
    }
    notes = []
    if len(taken) < np.count_nonzero(counted):
        notes.append(
            f"These are the {n_columns:,} most answered items, among the {len(block):,} "
            "respondents who answered most of them."
        )
    return TraitResiduals(adjust, pd.DataFrame(pairs), tuple(notes))


def _most_frequent(codes: Ints, n_codes: int, most: int) -> Ints:
    """For each code, its position among the `most` frequent ones, or -1."""
    counts, positions = np.bincount(codes, minlength=n_codes), np.full(n_codes, -1)
    kept = np.sort(np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))])
    positions[kept] = np.arange(len(kept))
    return positions


def _unskewed(z: Floats, skewness: Floats) -> Floats:
    """Wilson and Hilferty's cube root, on the side of the longer tail."""
    skewness = np.clip(skewness * np.sign(z), 1e-6, None)
    return np.sign(z) * 6 / skewness * (np.cbrt(1 + skewness * np.abs(z) / 2) - 1)
