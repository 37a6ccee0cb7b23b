"""Respondents whose answers are unlikely in the class that they were given."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cogdiag import progress
from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.checks import require_count, takes
from cogdiag.diagnostics.moments import reaching_scores, runs
from cogdiag.display import Exported, Part, Result, ShownTable
from cogdiag.engine.equal_rows import distinct_patterns
from cogdiag.errors import UnavailableError
from cogdiag.likelihood.sample import sample_of
from cogdiag.results.by_row import by_row
from cogdiag.results.fit import Calibration, Fit
from cogdiag.threads import one_blas_thread

MOST_DRAWS_BY_CLASSES = 2**32
# With 2,000 draws, a p of 0.05 has a Monte Carlo error of 0.005.
_DRAWS_PER_RESPONDENT, _LEAST_DRAWS, _MOST_DRAWS = 4, 2_000, 20_000
_MANY_CLASSES = 2**12  # from here on, draws are slow
_LEAST_RESPONDENTS_PER_BOOKLET = 30  # rarer sets of items share their draws, to save time
_LEVEL = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class PersonFit(Result):
    """Each respondent's standardised log-likelihood, and its p value.

    Attributes
    ----------
    table : DataFrame
        A row per input row: the number of ``responses``, ``lz`` and ``p``. A low ``lz`` means an
        unusual pattern. A row with no responses has neither.
    share_flagged : float
        The share of respondents with p below 0.05; about 0.05 if all is well.
    seed : int
    """

    table: pd.DataFrame
    share_flagged: float
    seed: int

    def _parts(self) -> Iterator[Part]:
        yield (
            f"{self.share_flagged:.1%} of respondents have p < {_LEVEL}; chance gives up to "
            f"{_LEVEL:.0%}."
        )
        worst = self.table.dropna().sort_values(["p", "lz"]).head()
        yield ShownTable(worst.rename_axis("respondent"), "The most unusual")
        yield Exported("share_flagged", "seed")


@takes(Fit)
@one_blas_thread()
def person_fit(fit: Fit, seed: int = 0) -> PersonFit:
    """Compute l_z in each respondent's most probable class, with p values by simulation.

    Simulated respondents miss the same items as the real ones, and are classified in the same way.

    Parameters
    ----------
    fit : Fit
    seed : int

    Returns
    -------
    PersonFit
    """
    require_count("seed", seed, 0)
    if not fit.n:
        raise UnavailableError("No respondent has any response.")
    fit = by_row(fit)
    strata, scores = list(_strata(fit)), fit.responses.scores
    n_draws = sum(_count_draws(fit, rows) for _, rows, _ in strata)
    if n_draws * len(fit.model.classes) > MOST_DRAWS_BY_CLASSES:
        raise UnavailableError(
            f"Person fit would classify {n_draws:,} simulated respondents into "
            f"{len(fit.model.classes):,} classes; the limit on that product is "
            f"{MOST_DRAWS_BY_CLASSES:,}."
        )
    rng, (lz, p) = np.random.default_rng(seed), np.full((2, len(scores)), np.nan)
    classes = _modal_classes(fit.plug_in)
    for group, rows, seen in progress.each("Person fit", strata):
        lz[rows] = _lz(fit.estimates, group, scores[rows], classes[rows])
        null = _simulated_lz(fit.estimates, group, seen, _count_draws(fit, rows), rng)
        p[rows] = (1 + null.searchsorted(lz[rows] + 1e-9)) / (1 + len(null))
    columns = {"responses": (scores >= 0).sum(axis=1), "lz": lz, "p": p}
    flagged = float(fit.sample.weights @ (p < _LEVEL) / fit.n)
    return PersonFit(pd.DataFrame(columns, fit.responses.index), flagged, seed)


def _count_draws(fit: Fit, rows: Ints) -> int:
    if len(fit.model.classes) >= _MANY_CLASSES:
        return _LEAST_DRAWS
    return min(max(_DRAWS_PER_RESPONDENT * len(rows), _LEAST_DRAWS), _MOST_DRAWS)


def _strata(fit: Fit) -> Iterator[tuple[int, Ints, Flags]]:
    """Respondents of one group who took one booklet, or else equally many items.

    With them come the items that each saw, in an order that does not depend on that of the input.
    """
    by_name = np.argsort(fit.model.q.items)
    for group in range(fit.model.n_groups):
        rows = np.flatnonzero(fit.responses.answered & (fit.sample.groups == group))
        patterns, codes = distinct_patterns(fit.responses.scores[rows][:, by_name] >= 0)
        common = np.bincount(codes) >= _LEAST_RESPONDENTS_PER_BOOKLET
        stratum = np.where(common, np.arange(len(patterns)), -patterns.sum(axis=1))[codes]
        patterns = patterns[:, by_name.argsort()]
        for key in np.unique(stratum):
            members = np.flatnonzero(stratum == key)
            yield group, rows[members], patterns[np.sort(codes[members])]


def _simulated_lz(
    calibration: Calibration, group: int, seen: Flags, count: int, rng: np.random.Generator
) -> Floats:
    drawn, _ = calibration.draw(np.full(count, group), rng)
    scores = np.where(seen[np.arange(count) * len(seen) // count], drawn.scores, np.int8(-1))
    responses = replace(drawn, scores=scores)
    scored = Fit(calibration, responses, sample_of(calibration.model, responses))
    return np.sort(_lz(calibration, group, scores, _modal_classes(scored)))


def _modal_classes(fit: Fit) -> Ints:
    return fit.model.classes.find(fit.posterior.modal_profiles)


def _lz(calibration: Calibration, group: int, scores: Ints, classes: Ints) -> Floats:
    lz = np.empty(len(scores))
    for run in runs(len(scores), scores.shape[1]):
        distinct, codes = np.unique(classes[run], return_inverse=True)
        gaps, variances = _log_terms(calibration, group, distinct)
        n_items, width = gaps.shape[1:]
        places = (codes * n_items * width + 1)[:, None] + np.arange(n_items) * width + scores[run]
        sd = np.sqrt(variances.take(places).sum(axis=1))
        lz[run] = gaps.take(places).sum(axis=1) / sd.clip(min=1e-6)
    return lz


def _log_terms(calibration: Calibration, group: int, classes: Ints) -> tuple[Floats, Floats]:
    """Classes x items x (missing, 0, 1, ...): centred log probabilities, and their variance."""
    q = calibration.model.q
    reaching = np.zeros((len(classes), len(q.items), q.max_scores.max() + 3))
    reaching[:, :, :2] = 1
    reaching[:, q.item_of_row, q.step_of_row + 1] = reaching_scores(calibration, group, classes).T
    probabilities = reaching[:, :, :-1] - reaching[:, :, 1:]
    logs = np.log(probabilities.clip(min=1e-300))
    gaps = np.where(probabilities > 0, logs - (probabilities * logs).sum(axis=2, keepdims=True), 0)
    return gaps, (probabilities > 0) * (probabilities * gaps**2).sum(axis=2, keepdims=True)
