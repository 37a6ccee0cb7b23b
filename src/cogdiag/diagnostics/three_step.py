"""What predicts mastery, and what mastery predicts, corrected for classification error."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import expit, stdtr, stdtrit

from cogdiag.arrays import Flags, Floats
from cogdiag.checks import require_choice, takes
from cogdiag.data import Reading, Responses
from cogdiag.data.response_input.beside import DistalOutcome, read_covariates, read_outcomes
from cogdiag.data.responses import Covariates
from cogdiag.diagnostics.classification_error import Correction, error_rates, joint_correction
from cogdiag.diagnostics.scored_sample import with_own_class_proportions
from cogdiag.diagnostics.wald import holm, refit_for
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.errors import InputError, LimitError, UnavailableError
from cogdiag.interface import option
from cogdiag.likelihood.undetermined import open_in_groups
from cogdiag.models.persons.model import without_covariates
from cogdiag.models.tables import level_labels
from cogdiag.results.fit import Fit
from cogdiag.results.regression import log_odds_columns
from cogdiag.threads import one_blas_thread
from cogdiag.uncertainty.sampling_design import count_clusters

METHODS = ("joint", "separate")
MOST_ENTRIES = 2**27  # rows x variables x attributes: a gigabyte
_FEW_RESPONDENTS = 100  # the smallest sample that benchmarks/three_step.py checks
_FEW_CLUSTERS = 30
_MOST_STEPS, _TOLERANCE = 50, 1e-8  # Newton's method needs about six steps where it converges
_OPEN = "the items leave it open"
_INFINITE = "no finite estimate"
_ONE_SIDED = "nearly all or none have mastered it"


@dataclass(frozen=True, eq=False, repr=False)
class ThreeStep(Result):
    """Each attribute's relations with other variables. Where a figure is NaN, `reason` says why.

    Attributes
    ----------
    regression : DataFrame or None
        The logistic regression of each attribute on the covariates. Columns attribute, term,
        estimate (in log odds), se, lower and upper (95%), p, odds_ratio, odds_ratio_lower,
        odds_ratio_upper and reason.
    outcomes : DataFrame or None
        Columns outcome, category (empty for a number), attribute, non_masters and masters (their
        means, or their shares in the category), difference, its se, lower, upper and p,
        adjusted_p (Holm, over the table), and reason. Other attributes are not held constant.
    method : {"joint", "separate"}
    n : int
    notes : tuple of str
    """

    regression: pd.DataFrame | None
    outcomes: pd.DataFrame | None
    method: str
    n: int
    notes: tuple[str, ...]

    def _parts(self) -> Iterator[Part]:
        yield f"Three-step analysis of {self.n:,} respondents ({self.method} correction)"
        if self.regression is not None:
            shown = self.regression.drop(columns=["odds_ratio_lower", "odds_ratio_upper"])
            yield ShownTable(shown, "Mastery by covariates: log odds with 95% intervals")
        if (table := self.outcomes) is not None:
            shown = table if table["category"].ne("").any() else table.drop(columns="category")
            yield ShownTable(shown, "Outcomes by mastery: differences with 95% intervals")
        yield Exported("method", "n", "regression", "outcomes")
        yield Notes(self.notes)


@takes(Fit)
def three_step(
    fit: Fit,
    covariates: Any = None,
    outcomes: Any = None,
    *,
    data: Any = None,
    method: Literal["joint", "separate"] = "joint",
    **reading: Any,
) -> ThreeStep:
    """Relate the attributes to covariates and to outcomes, without letting those define them.

    The standard errors allow for the classification, the estimated model, weights and clusters.

    Parameters
    ----------
    fit : Fit
        Estimated, or scored by a calibration, whose items then stay fixed.
    covariates : DataFrame, Series, list of str or formula, optional
        What may predict mastery. By default, those that were read with the responses.
    outcomes : DataFrame, Series or list of str, optional
        What mastery may predict: numbers, or categories. Values may be missing.
    data : DataFrame or path, optional
        The table that has the named columns. Rows are matched by id, or else by a frame's labels,
        or else in order.
    method : {"joint", "separate"}
        "joint" corrects all attributes together. "separate" corrects each by its own error rates,
        as GDINA for R does; it credits an attribute with a part of the others' relations.
    **reading
        How to read `data`, as in `cogdiag.Reading`: `id`, `missing`, `sheet` and so on.

    Returns
    -------
    ThreeStep

    Raises
    ------
    UnavailableError
        For a repeated test, or if the responses settle no attribute.
    """
    require_choice("method", method, METHODS)
    if extra := [name for name in ("weights", "clusters", "groups") if name in reading]:
        raise InputError(f"Give {option(extra[0])} to the fit; the three-step method follows it.")
    variables = read_variables(fit.responses, covariates, outcomes, data, Reading.of(**reading))
    return relate(fit, *variables, method)


def read_variables(
    responses: Responses, covariates: Any, outcomes: Any, data: Any, how: Reading
) -> tuple[Covariates | None, list[DistalOutcome]]:
    """The covariates and outcomes of `three_step`, which need no fit yet."""
    if responses.occasions is not None:
        raise UnavailableError(
            "The three-step method takes one occasion. For a repeated test, give "
            f"{option('covariates')} to the fit itself and read its `regression`."
        )
    if not responses.answered.any():
        raise UnavailableError("No respondent has any response.")
    design = responses.covariates
    if covariates is not None:
        design = read_covariates(covariates, data, responses, how)
    distal = [] if outcomes is None else read_outcomes(outcomes, data, responses, how)
    if not (design or distal):
        raise InputError(f"Give {option('covariates')}, {option('outcomes')} or both.")
    return design, distal


@one_blas_thread()
def relate(
    fit: Fit, design: Covariates | None, distal: list[DistalOutcome], method: str
) -> ThreeStep:
    """`three_step`, on variables that are read already."""
    step = _ThirdStep(_first_step(fit, method), design, distal, method)
    notes = tuple(_notes(fit, step.fit, distal, method))
    return ThreeStep(step.regression(), step.outcomes(), method, fit.n, notes)


def _first_step(fit: Fit, method: str) -> Fit:
    """The measurement model, estimated on the responses alone.

    The joint correction needs the association of each pair of attributes. Taking those from a
    simpler structure biases it: by up to 0.5 in simulations, if that is independence.
    """
    if fit.responses.covariates:
        fit = replace(fit, responses=replace(fit.responses, covariates=None))
    fit = with_own_class_proportions(fit)
    model = without_covariates(fit.model)
    if method == "joint" and model.structure.terms():
        # Log-linear terms are linear in the levels, so they cannot fit every pair of those.
        name = "loglinear:2" if max(model.classes.levels) == 2 else "saturated"
        pairwise = replace(model, structure_name=name)
        if name != model.structure_name and pairwise.n_params >= model.n_params:
            model = pairwise
    if model is fit.model:
        return fit
    by_likelihood = replace(fit, settings=replace(fit.settings, estimator="ml"))
    found = refit_for("The model of the first step", by_likelihood, model)
    return replace(found, sampled_model=fit.sampled_model)


class _ThirdStep:
    """Estimates from corrected mastery. Their errors add up each row's influence on them."""

    def __init__(
        self, fit: Fit, covariates: Covariates | None, distal: list[DistalOutcome], method: str
    ) -> None:
        self.fit, self._covariates, self._distal = fit, covariates, distal
        self._weights, self._names = fit.sample.weights, level_labels(fit.model)
        self._settled = _settled_columns(fit)
        blocks = [np.column_stack([each.known, each.values]) for each in distal]
        self._design, self._to_own_scale = _standardised(covariates, self._weights)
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
            found = _logistic(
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


def _standardised(covariates: Covariates | None, weights: Floats) -> tuple[Floats, Floats]:
    """A constant and the standardised terms, and the matrix that takes coefficients back."""
    if not covariates:
        return np.empty((len(weights), 0)), np.empty((0, 0))
    matrix = covariates.matrix
    means, sds = matrix[weights > 0].mean(axis=0), matrix[weights > 0].std(axis=0)
    design = np.column_stack([np.ones(len(matrix)), (matrix - means) / np.where(sds > 0, sds, 1)])
    triangle = np.asarray(np.linalg.qr(design[weights > 0], mode="r"))
    lengths = np.zeros(design.shape[1])
    lengths[: len(triangle)] = np.abs(triangle.diagonal())
    if (explained := lengths[1:] < 1e-7 * lengths[0]).any():
        raise InputError(
            f"The covariate '{covariates.terms[explained.argmax()]}' is constant, or collinear "
            "with others, among the respondents who count. Leave it out."
        )
    back = np.diag(np.append(1, 1 / sds))
    back[0, 1:] = -means / sds
    return design, back


def _logistic(
    design: Floats, weights: Floats, observed: Floats, false: float, true: float
) -> tuple[Floats, Floats, Floats] | None:
    """Coefficients, the rows' gradients and the information; None if there is no solution.

    `observed` has the mean `false` among non-masters and `true` among masters. With 0 and 1 this
    is an ordinary logistic regression, and otherwise Vermunt's (2010) corrected one.
    """
    coefficients = np.zeros(design.shape[1])
    for _ in range(_MOST_STEPS):
        mastered = expit(design @ coefficients).clip(1e-15, 1 - 1e-15)
        expected = false + (true - false) * mastered
        slope = (true - false) * mastered * (1 - mastered)
        ratio = slope / (expected * (1 - expected)).clip(min=1e-300)
        gradients = design * (ratio * (observed - expected))[:, None]
        curvature = (design.T * (weights * ratio * slope)) @ design
        try:
            step = np.linalg.solve(curvature, weights @ gradients)
        except np.linalg.LinAlgError:
            return None
        if np.abs(step).max() < _TOLERANCE:
            return coefficients, gradients, curvature
        coefficients += step / max(np.abs(step).max(), 1)
    return None


def _notes(given: Fit, fit: Fit, distal: list[DistalOutcome], method: str) -> Iterator[str]:
    counted = fit.sample.counted
    if method == "separate":
        yield (
            "The separate correction takes the error rates as known, and credits an attribute "
            "with a part of the others' relations, so its p-values can be far too small."
        )
    if given.convergence is None:
        yield "The items are the calibration's; the class proportions are estimated anew."
    if fit.model.fixed_rows and not (fit.sampled_model and fit.sampled_model.anchors.items):
        yield "The standard errors take the fixed items as exactly known."
    if not fit.converged:
        yield "The fit did not converge, so these results are rough."
    if fit.model.structure_name != given.model.structure_name:
        yield (
            f"In place of the {given.model.structure_name} structure, the correction lets each "
            "pair of attributes have an association of its own."
        )
    if fit.n < _FEW_RESPONDENTS:
        yield f"With under {_FEW_RESPONDENTS} respondents, intervals and p-values are rough."
    if (count_clusters(fit) or _FEW_CLUSTERS) < _FEW_CLUSTERS:
        yield f"With fewer than {_FEW_CLUSTERS} clusters, errors tend to be too small."
    if (fit.responses.scores[counted] < 0).any():
        yield (
            "The correction assumes that, within a group, which items were answered has nothing "
            "to do with the covariates or outcomes."
        )
    for outcome in distal:
        if n_missing := np.count_nonzero(counted & ~outcome.known):
            declared = outcome.n_declared_missing
            by_code = f" ({declared:,} by a declared missing code)" if declared else ""
            yield f"'{outcome.name}' is missing for {n_missing:,} respondents{by_code}."
