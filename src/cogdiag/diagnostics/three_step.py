"""What predicts mastery, and what mastery predicts, corrected for classification error."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from cogdiag.checks import require_choice, takes
from cogdiag.data import Reading, Responses
from cogdiag.data.response_input.beside import DistalOutcome, read_covariates, read_outcomes
from cogdiag.data.responses import Covariates
from cogdiag.diagnostics.scored_sample import with_own_class_proportions
from cogdiag.diagnostics.third_step import ThirdStep
from cogdiag.diagnostics.wald import refit_for
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.errors import InputError, UnavailableError
from cogdiag.interface import option
from cogdiag.models.persons.model import without_covariates
from cogdiag.results.fit import Fit
from cogdiag.threads import one_blas_thread
from cogdiag.uncertainty.sampling_design import count_clusters

METHODS = ("joint", "separate")
_FEW_RESPONDENTS = 100  # the smallest sample that benchmarks/three_step.py checks
_FEW_CLUSTERS = 30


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
    step = ThirdStep(_first_step(fit, method), design, distal, method)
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
