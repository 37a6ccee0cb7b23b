"""Compare models by how well they predict responses that they were not fitted to."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import ndtr, stdtrit

from cogdiag import progress
from cogdiag.arrays import Floats, Ints
from cogdiag.data import QMatrix, Responses
from cogdiag.data.log import Log
from cogdiag.diagnostics.attributewise import one_ability
from cogdiag.errors import UnavailableError
from cogdiag.estimation.attributewise.sampler import FOR_COMPARING
from cogdiag.estimation.sampler import SampledModel
from cogdiag.estimation.settings import Settings
from cogdiag.likelihood.sample import row_weights
from cogdiag.models.model import Model
from cogdiag.results.attributewise.fit import sampled_fit
from cogdiag.results.fit import Fit
from cogdiag.threads import one_blas_thread

NO_STRUCTURE, ONE_ABILITY = "No structure", "One ability"
N_FOLDS, ENOUGH = 5, 10_000  # as many of the folds are held out as give so many responses
_LEAST_RESPONSES = 20
_LEAST_CLUSTERS = 10  # fewer give no useful standard error, so that it is over respondents


class Fold(NamedTuple):
    """The responses to fit, and the rows and items of those to predict."""

    training: Log
    rows: Ints
    items: Ints


class Rival(NamedTuple):
    """A model to compare, and how to fit it."""

    model: Model
    sampled_model: SampledModel | None
    responses: Responses
    settings: Settings

    @classmethod
    def of(cls, fit: Fit) -> "Rival":
        """That of a fit."""
        return cls(fit.model, fit.sampled_model, fit.responses, fit.settings)


class HeldOut(NamedTuple):
    """For each model, and two baselines: each respondent's weighted sum of held-out log losses."""

    losses: pd.DataFrame  # respondents, or their clusters, x models
    sizes: Floats  # the weighted number of held-out responses behind each row
    aucs: Mapping[str, float]

    def difference(self, name: str, other: str) -> tuple[float, float]:
        """How much greater one model's mean loss is than another's, and its standard error."""
        gaps, total = (self.losses[name] - self.losses[other]).to_numpy(), self.sizes.sum()
        mean = gaps.sum() / total
        correction = np.sqrt(1 + 1 / self._df) if self._df else np.nan
        return mean, float(np.linalg.norm(gaps - mean * self.sizes) / total * correction)

    @property
    def _df(self) -> int:
        return int(np.count_nonzero(self.sizes)) - 1

    def is_better(self, name: str, other: str) -> bool:
        """Whether one model's loss is less by two standard errors; by more with few respondents."""
        gap, error = self.difference(other, name)
        return bool(gap > stdtrit(self._df, ndtr(2)) * error)

    @property
    def table(self) -> pd.DataFrame:
        """Columns log_loss, difference (from the best), se (of that) and auc."""
        losses = self.losses.sum() / self.sizes.sum()
        rows = [
            (loss, *self.difference(name, losses.idxmin()), self.aucs[name])
            for name, loss in losses.items()
        ]
        return pd.DataFrame(
            rows, losses.index.rename("model"), ["log_loss", "difference", "se", "auc"]
        )


@one_blas_thread()
def held_out(rivals: Mapping[str, Rival]) -> HeldOut:
    """Fit each model to four fifths of the responses, and predict full marks on the rest."""
    first = next(iter(rivals.values()))
    responses, log = first.responses, first.responses.log
    q, rows, weights = first.model.q, log.rows(), row_weights(responses)[1]
    if (n_counted := int(np.count_nonzero(weights[rows]))) < _LEAST_RESPONSES:
        raise UnavailableError(
            f"Comparing models on held-out responses takes {_LEAST_RESPONSES} responses or more, "
            f"not {n_counted}."
        )
    predictors: dict[str, Callable[[Fold], Floats]] = {
        name: partial(_by_model, rival) for name, rival in rivals.items()
    }
    predictors |= {
        ONE_ABILITY: partial(_by_ability, q, weights),
        NO_STRUCTURE: partial(_by_item, q, weights),
    }
    folds = np.random.default_rng([first.settings.seed, 3]).integers(
        N_FOLDS, size=len(rows), dtype=np.int8
    )
    n_folds = min(-(-ENOUGH * N_FOLDS // n_counted), N_FOLDS)
    used = folds < n_folds
    found = {name: np.empty(np.count_nonzero(used)) for name in predictors}
    with progress.task("Predicting held-out responses", n_folds * len(predictors)) as advance:
        for number in np.unique(folds[used]):
            out = folds == number
            kept = Log(np.append(0, (~out).cumsum())[log.first], log.items[~out], log.scores[~out])
            fold = Fold(kept, rows[out], log.items[out])
            for name, predict in predictors.items():
                found[name][out[used]] = predict(fold)
                advance(1)
    right, own = log.scores[used] == q.max_scores[log.items[used]], weights[rows[used]]
    units = _units(responses, weights)[rows[used]]
    losses = {
        name: np.bincount(units, -own * np.log(np.where(right, p, 1 - p).clip(min=1e-12)))
        for name, p in found.items()
    }
    return HeldOut(
        pd.DataFrame(losses),
        np.bincount(units, own).astype(float),
        {name: auc(right, p, own) for name, p in found.items()},
    )


def _units(responses: Responses, weights: Floats) -> Ints:
    """Per row: what the standard errors take to be independent."""
    clusters = responses.clusters
    if clusters is None or len(np.unique(clusters[weights > 0])) < _LEAST_CLUSTERS:
        return np.arange(responses.n_rows)
    return clusters


def auc(right: np.ndarray, predicted: Floats, weights: Floats) -> float:
    """How often a right answer was given a higher probability than a wrong one; ties count half."""
    ranks = np.unique(predicted, return_inverse=True)[1]
    rights, wrongs = (np.bincount(ranks, weights * each) for each in (right, ~right))
    return float(rights @ (wrongs.cumsum() - wrongs / 2) / (rights.sum() * wrongs.sum() or np.nan))


def _by_model(rival: Rival, fold: Fold) -> Floats:
    fit = sampled_fit(
        rival.model,
        rival.sampled_model,
        rival.responses.with_scores(fold.training),
        rival.settings,
        FOR_COMPARING,
    )
    return fit.posterior.right_answers(fold.rows, fold.items)


def _answers(q: QMatrix, log: Log) -> csr_array:
    columns = 2 * log.items + (log.scores == q.max_scores[log.items])
    return csr_array((np.ones(len(columns)), columns, log.first), (log.n_rows, 2 * len(q.items)))


def _by_ability(q: QMatrix, weights: Floats, fold: Fold) -> Floats:
    return one_ability.predictions(_answers(q, fold.training), weights, fold.rows, fold.items)


def _by_item(q: QMatrix, weights: Floats, fold: Fold) -> Floats:
    """Each item's share of right answers, drawn towards that of all as far as the items agree."""
    wrong, right = (weights @ _answers(q, fold.training)).reshape(-1, 2).T
    n, mean = wrong + right, (right.sum() + 0.5) / (wrong.sum() + right.sum() + 1)
    excess = ((right - n * mean) ** 2).sum() / (mean * (1 - mean)) - n.sum()
    strength = np.clip((n * (n - 1)).sum() / max(excess, 1e-9) - 1, 1, 1e9)
    return ((right + strength * mean) / (n + strength))[fold.items]
