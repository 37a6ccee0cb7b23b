"""The stepwise Wald search for each row's q-vector (Ma and de la Torre, 2020).

A *trial* is a row of the Q-matrix with another vector. Its probabilities come from the fit's
posteriors, and their covariance from its scores in place of the row's own.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.diagnostics.class_counts import ClassCounts, outcomes_of, posteriors_of
from cogdiag.diagnostics.pvaf import Candidates
from cogdiag.diagnostics.wald import wald_test
from cogdiag.errors import UnavailableError
from cogdiag.estimation.covariance import Covariance, invert
from cogdiag.estimation.information import count_clusters, unequal_weights
from cogdiag.estimation.result import Fit
from cogdiag.models.model import LEAST_PROBABILITY

MOST_CELLS = 2_048
_LEVEL = 0.05
_LEAST_RESPONDENTS = 0.01
_COLUMNS_AT_ONCE, _ROWS_AT_ONCE = 512, 512
# Keeps the other items' information invertible where some of their parameters are not identified.
_RIDGE = 1e-10


class _Trial:
    """The groups that a vector forms and that anyone is in, with their success on a row."""

    def __init__(self, row: int, vector: Ints, profiles: Ints, counts: ClassCounts) -> None:
        self.row, self.vector, self.attributes = row, vector, np.flatnonzero(vector)
        held = profiles[:, self.attributes] >= vector[self.attributes]
        self.code_of_class = held @ 2 ** np.arange(len(self.attributes))
        right, answered = (np.bincount(self.code_of_class, each[row]) for each in counts[:2])
        self.codes = np.flatnonzero(answered >= _LEAST_RESPONDENTS)
        chances = right[self.codes] / answered[self.codes]
        self.chances = chances.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)

    def p_value(self, attribute: int, covariance: Covariance) -> float:
        """That the attribute makes no difference; NaN if no two groups differ in it alone."""
        bit = 2 ** int(self.attributes.searchsorted(attribute))
        having = self.codes[self.codes & bit > 0, None]
        contrasts = 1.0 * (self.codes == having) - (self.codes == having - bit)
        contrasts = contrasts[contrasts.sum(axis=1) == 0]
        if not len(contrasts):
            return np.nan
        return wald_test(contrasts @ self.chances, covariance.of(contrasts)).p


def stepwise_wald(fit: Fit, candidates: Candidates, allowed: Flags, cutoff: float) -> Ints:
    """The position among `candidates` of each row's vector."""
    if fit.model.n_cells > MOST_CELLS:
        raise UnavailableError(
            f"The stepwise Wald method handles {MOST_CELLS:,} item probabilities, and this model "
            f'has {fit.model.n_cells:,}. Use method="pvaf".'
        )
    vectors, sizes, profiles = candidates.vectors, candidates.sizes, fit.model.classes.profiles
    fewest = np.where(allowed, sizes, sizes.max()).min(axis=1, keepdims=True)
    chosen, searching = candidates.best(allowed & (sizes == fewest)), list(range(len(allowed)))
    for _ in range(vectors.shape[1] - 1):
        trials = [
            _Trial(row, vectors[at], profiles, candidates.counts)
            for row in searching
            if candidates.pvaf[row, chosen[row]] < cutoff
            for at in _extensions(candidates, row, chosen[row], allowed[row])
        ]
        searching = []
        tested = zip(trials, _covariances(fit, trials), strict=True)
        for row, own in groupby(tested, lambda pair: pair[0].row):
            required = (vectors[allowed[row]] > 0).all(axis=0)
            if (vector := _first_significant(own, vectors[chosen[row]], required)) is not None:
                chosen[row] = candidates.find(vector)
                searching.append(row)
    return chosen


def _extensions(candidates: Candidates, row: int, start: int, allowed: Flags) -> Ints:
    """The allowed candidates that add one attribute, from the highest PVAF down."""
    one_apart = (candidates.vectors != candidates.vectors[start]).sum(axis=1) == 1
    found = np.flatnonzero(allowed & one_apart & (candidates.sizes > candidates.sizes[start]))
    return found[np.argsort(-candidates.pvaf[row, found].round(9), kind="stable")]


def _first_significant(
    tested: Iterator[tuple[_Trial, Covariance]], start: Ints, required: Flags
) -> Ints | None:
    """The first vector whose new attribute matters, less the old ones that then do not."""
    for trial, covariance in tested:
        if trial.p_value(int((trial.vector != start).argmax()), covariance) < _LEVEL:
            vector = trial.vector.copy()
            for k in np.flatnonzero((start > 0) & ~required).tolist():
                if trial.p_value(k, covariance) > _LEVEL:
                    vector[k] = 0
            return vector
    return None


def _covariances(fit: Fit, trials: list[_Trial]) -> Iterator[Covariance]:
    """The covariance of each trial's probabilities, when all other items are estimated too."""
    if not trials:
        return
    model, n_clusters = fit.model, count_clusters(fit)
    n_cells, row_of_cell = model.n_cells, np.full(model.n_cells, -1)
    for block in (block for block in model.blocks if not block.fixed):
        row_of_cell[block.cells] = block.steps[0].row
    size = max(_COLUMNS_AT_ONCE // max(max(len(trial.codes) for trial in trials), 1), 1)
    for batch in (trials[begin : begin + size] for begin in range(0, len(trials), size)):
        bread, meat = _products(fit, batch)
        inverse, end = _ridge_inverse(bread[:n_cells, :n_cells], row_of_cell >= 0), n_cells
        for trial in batch:
            own = np.arange(end, end := end + len(trial.codes))
            replaced = np.flatnonzero(row_of_cell == trial.row)
            # Regress the trial's scores on those of the other items: what is left informs it.
            slopes, tied = inverse @ bread[:n_cells, own], inverse[:, replaced]
            slopes -= tied @ np.linalg.solve(tied[replaced], slopes[replaced])
            left = _left_over(bread, own, slopes)
            yield invert(left, None if meat is None else _left_over(meat, own, slopes), n_clusters)


def _left_over(products: Floats, own: Ints, slopes: Floats) -> Floats:
    n_cells = len(slopes)
    cross = products[own, :n_cells] @ slopes
    explained = slopes.T @ products[:n_cells, :n_cells] @ slopes
    return products[own[:, None], own] - cross - cross.T + explained


def _ridge_inverse(products: Floats, free: Flags) -> Floats:
    scale = free / np.sqrt(products.diagonal().clip(min=1e-12))
    scales = np.outer(scale, scale)
    return np.linalg.inv(products * scales + _RIDGE * np.eye(len(scale))) * scales


def _products(fit: Fit, trials: Sequence[_Trial]) -> tuple[Floats, Floats | None]:
    """The weighted outer product of the scores, and that of the sampling units' totals."""
    width = fit.model.n_cells + sum(len(trial.codes) for trial in trials)
    bread, meat = np.zeros((2, width, width))
    clusters, n_clusters = fit.responses.clusters, count_clusters(fit)
    totals = np.zeros((0 if clusters is None else clusters.max() + 1, width))
    weighted = unequal_weights(fit)
    for rows, scores in _scores(fit, trials):
        roots = np.sqrt(fit.sample.weights[rows, None])
        if weighted:
            scores *= roots
        bread += scores.T @ scores
        if clusters is not None:
            np.add.at(totals, clusters[rows], scores * roots)
        elif weighted:
            scores *= roots
            meat += scores.T @ scores
    if n_clusters:
        return bread, totals.T @ totals * n_clusters / (n_clusters - 1)
    return bread, meat if weighted else None


def _scores(fit: Fit, trials: Sequence[_Trial]) -> Iterator[tuple[Ints, Floats]]:
    """Yield rows with their scores for the model's cells, and then for the trials' groups."""
    model, cells, rows = fit.model, fit.model.cells, np.flatnonzero(fit.sample.counted)
    own = np.zeros((len(model.classes), model.n_cells))
    own[np.arange(len(own)), cells.of_class + cells.first[:-1, None]] = 1
    membership = np.hstack([own, *(each.code_of_class[:, None] == each.codes for each in trials)])
    chances = np.concatenate([fit.calibration.probabilities, *(each.chances for each in trials)])
    counts = [*np.diff(cells.first), *(len(each.codes) for each in trials)]
    for run, posterior in posteriors_of(fit, rows):
        taken = outcomes_of(fit, rows[run])[:, [each.row for each in trials]]
        outcomes = np.hstack([fit.sample.binary[rows[run]], taken])
        for begin in range(0, len(posterior), _ROWS_AT_ONCE):
            part = slice(begin, begin + _ROWS_AT_ONCE)
            passed, scores = outcomes[part].repeat(counts, axis=1), posterior[part] @ membership
            scores /= chances - (passed == 0)
            scores[passed < 0] = 0
            yield rows[run][part], scores
