"""The last of the three steps: regressions and means from corrected mastery, with errors."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from cogdiag.arrays import Flags, Floats
from cogdiag.data.response_input.beside import DistalOutcome
from cogdiag.data.responses import Covariates
from cogdiag.diagnostics.classification_error import Correction, error_rates, joint_correction
from cogdiag.diagnostics.corrected_logistic import logistic, standardised
from cogdiag.diagnostics.wald import holm
from cogdiag.errors import LimitError, UnavailableError
from cogdiag.likelihood.undetermined import open_in_groups
from cogdiag.models.tables import level_labels
from cogdiag.results.fit import Fit
from cogdiag.results.regression import log_odds_columns
from cogdiag.uncertainty.sampling_design import count_clusters

MOST_ENTRIES = 2**27  # rows x variables x attributes: a gigabyte
_OPEN = "the items leave it open"
_INFINITE = "no finite estimate"
_ONE_SIDED = "nearly all or none have mastered it"


class ThirdStep:
    """Estimates from corrected mastery. Their errors add up each row's influence on them."""

    def __init__(
        self, fit: Fit, covariates: Covariates | None, distal: list[DistalOutcome], method: str
    ) -> None:
        self.fit, self._covariates, self._distal = fit, covariates, distal
        self._weights, self._names = fit.sample.weights, level_labels(fit.model)
        self._settled = _settled_columns(fit)
        blocks = [np.column_stack([each.known, each.values]) for each in distal]
        self._design, self._to_own_scale = standardised(covariates, self._weights)
        variables = np.hstack([self._design, *blocks])
        edges = np.cumsum([self._design.shape[1], *(block.shape[1] for block in blocks)])
        self._blocks = list(zip(blocks, map(slice, edges[:-1], edges[1:]), strict=True))
        if variables.size * len(self._names) > MOST_ENTRIES:
            raise LimitError(
                f"Respondents x terms x attributes are past the limit of {MOST_ENTRIES:,}. "
                "Take the outcomes a few at a time, or fewer covariates."
            )
        n_settled = np.count_nonzero(self._settled)
        if method == "joint":
            self._correction = joint_correction(fit, self._settled, variables)
            self._observed = self._correction.mastery
            self._false: Floats = np.zeros(n_settled)
            self._true: Floats = np.ones(n_settled)
        else:
            self._observed, self._false, self._true = error_rates(fit, self._settled)
            mastery = (self._observed - self._false) / (self._true - self._false).clip(min=1e-12)
            nothing = np.zeros((n_settled, 1, variables.shape[1]))
            self._correction = Correction(mastery, nothing, nothing)
        self._df = (count_clusters(fit) or fit.n) - 1
        self._critical_value = stdtrit(self._df, 0.975)

    def regression(self) -> pd.DataFrame | None:
        """The table of `ThreeStep.regression`."""
        if not self._covariates:
            return None
        terms = ["intercept", *self._covariates.terms]
        figures = np.full((2, len(self._names), len(terms)), np.nan)
        reasons = np.full(len(self._names), _OPEN, object)
        for k, column in enumerate(np.flatnonzero(self._settled).tolist()):
            found = logistic(
                self._design, self._weights, self._observed[:, k], self._false[k], self._true[k]
            )
            reasons[column] = "" if found else _INFINITE
            if found:
                coefficients, gradients, curvature = found
                slopes = np.linalg.solve(curvature, self._to_own_scale.T)
                errors = self._errors(k, gradients @ slopes, slice(len(terms)), slopes)
                figures[:, column] = self._to_own_scale @ coefficients, errors
        estimate, se = figures.reshape(2, -1)
        columns: dict[str, Any] = {"attribute": np.repeat(self._names, len(terms))}
        columns["term"] = np.tile(terms, len(self._names))
        columns |= log_odds_columns(estimate, se, self._critical_value * se, self._p(estimate, se))
        return pd.DataFrame(columns | {"reason": reasons.repeat(len(terms))})

    def outcomes(self) -> pd.DataFrame | None:
        """The table of `ThreeStep.outcomes`."""
        if not self._distal:
            return None
        labels, figures, reasons = [], [], []
        for outcome, (block, place) in zip(self._distal, self._blocks, strict=True):
            categories = outcome.categories or ("",)
            for column, name in enumerate(self._names):
                found, reason = None, _OPEN
                if self._settled[column]:
                    found = self._means(int(self._settled[:column].sum()), block, place)
                    reason = _ONE_SIDED if found is None else ""
                labels += [(outcome.name, category, name) for category in categories]
                figures.append(np.full((3, len(categories)), np.nan) if found is None else found)
                reasons += [reason] * len(categories)
        non_masters, masters, se = np.hstack(figures)
        difference, margin = masters - non_masters, self._critical_value * se
        p = self._p(difference, se)
        keys = ("outcome", "category", "attribute")
        columns: dict[str, Any] = dict(zip(keys, zip(*labels, strict=True), strict=True))
        columns |= {"non_masters": non_masters, "masters": masters, "difference": difference}
        columns |= {"se": se, "lower": difference - margin, "upper": difference + margin}
        return pd.DataFrame(columns | {"p": p, "adjusted_p": holm(p), "reason": reasons})

    def _means(self, k: int, block: Floats, place: slice) -> Floats | None:
        """The means of non-masters and of masters, and the standard error of their difference.

        The block's first column says who has a value.
        """
        mastery, known, values = self._correction.mastery[:, k], block[:, :1], block[:, 1:]
        means, own, slopes = [], np.zeros_like(values), np.zeros((block.shape[1], values.shape[1]))
        for sign, member in ((-1, 1 - mastery), (1, mastery)):
            totals = (self._weights * member) @ block
            if (size := totals[0]) < 1:
                return None
            means.append(mean := totals[1:] / size)
            own += sign * member[:, None] * (values - known * mean) / size
            # What the masters' totals gain, the others' lose: both widen the difference.
            slopes += np.vstack([-mean, np.eye(len(mean))]) / size
        return np.array([*means, self._errors(k, own, place, slopes)])

    def _errors(self, k: int, own: Floats, place: slice, slopes: Floats) -> Floats:
        """Standard errors, from each row's own influence and the estimates' slopes on totals."""
        counted, clusters = self.fit.sample.counted, self.fit.responses.clusters
        influence = (own + self._correction.influence[k, :, place] @ slopes)[counted]
        weights = self._weights[counted]
        units = (influence - weights @ influence / self.fit.n) * weights[:, None]
        if clusters is not None:
            units = np.column_stack([np.bincount(clusters[counted], each) for each in units.T])
        calibration = self._correction.calibration_error[k, :, place] @ slopes
        sampling = (units**2).sum(axis=0) * (self._df + 1) / self._df
        return np.sqrt(sampling + (calibration**2).sum(axis=0))

    def _p(self, estimates: Floats, errors: Floats) -> Floats:
        return 2 * stdtr(self._df, -np.abs(estimates) / errors.clip(min=1e-300))


def _settled_columns(fit: Fit) -> Flags:
    """The level columns that the responses of every group settle."""
    settled = ~open_in_groups(fit.model, fit.identification, fit.class_sizes).any(axis=0)
    if not settled.any():
        raise UnavailableError("The items leave every attribute open, so none can be related.")
    return np.asarray(settled)
