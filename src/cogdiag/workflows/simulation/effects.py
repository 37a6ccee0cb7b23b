"""Growth and slopes: their true values, and what a user's analysis of a sample makes of them.

An effect is named by its kind and its attribute. Growth runs from the first occasion to the last.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats
from cogdiag.data import Responses
from cogdiag.data.responses import Covariates
from cogdiag.diagnostics.growth_differences import compare_growth
from cogdiag.models.persons.model import PersonModel
from cogdiag.models.persons.structure import PersonStructure
from cogdiag.models.tables import level_labels
from cogdiag.results.fit import Calibration, Fit
from cogdiag.workflows.simulation.persons import Change
from cogdiag.workflows.simulation.true_values import PREDICTORS

GROWTH, DIFFERENCE = "growth", "growth_difference"
SLOPES = {f"{term}_on_{on}": (term, on) for term, on in product(PREDICTORS, ("mastery", "gain"))}
EFFECT_KINDS = (GROWTH, DIFFERENCE, *SLOPES)
LEVEL = 0.05  # of every test
_ROUNDING = 7  # decimals: rates are kept just inside 0 and 1, and no effect must come out as 0


def true_growth(truth: Calibration) -> dict[str, Floats]:
    """Overall, and the treated arm's less the other's; for each of `Transitions.levels`."""
    model = truth.model
    assert isinstance(model, PersonModel)
    structure = model.structure
    parts, strata = structure.parts(truth.structure_params), structure.strata

    def among(weights: Floats) -> Floats:
        some = PersonStructure(
            structure.first, structure.transitions, replace(strata, weights=weights), model.terms
        )
        shares = some.course(parts).proportions[0] @ structure.transitions.has
        return shares[-1] - shares[0]

    if "treatment" not in model.terms:
        return {GROWTH: among(strata.weights)}
    treated = strata.covariates[:, 0, model.terms.index("treatment")]
    with_it, without = among(strata.weights * treated), among(strata.weights * (1 - treated))
    return {GROWTH: (with_it + without) / 2, DIFFERENCE: with_it - without}


def true_effects(truth: Calibration, change: Change) -> pd.DataFrame:
    """Attributes x the kinds of effect that the population has."""
    model = truth.model
    assert isinstance(model, PersonModel)
    columns = true_growth(truth) if model.occasions else {}
    for kind, (term, on) in SLOPES.items():
        if term in model.terms and (on == "mastery" or model.occasions):
            slopes = change.on_mastery if on == "mastery" else change.on_gain
            columns[kind] = slopes[:, model.terms.index(term)]
    values = np.column_stack(list(columns.values()))[model.structure.transitions.display_order]
    return pd.DataFrame(values.round(_ROUNDING) + 0.0, level_labels(model), list(columns))


def by_arm(responses: Responses) -> Responses:
    """The treatment as groups instead of a covariate, as a comparison of growth needs it."""
    assert responses.covariates
    matrix, terms = responses.covariates
    at = terms.index("treatment")
    others = Covariates(np.delete(matrix, at, axis=1), terms[:at] + terms[at + 1 :])
    return replace(
        responses,
        groups=matrix[:, at].astype(np.intp),
        group_names=("0", "1"),
        covariates=others if others.terms else None,
    )


def estimated(fit: Fit, kind: str) -> pd.DataFrame:
    """Attributes x estimate, se, lower, upper and p. A difference needs a fit `by_arm`."""
    model = fit.model
    assert isinstance(model, PersonModel)
    if kind in SLOPES:
        term, on = SLOPES[kind]
        table = fit.regression
        table = table[(table["term"] == term) & (table["outcome"] == on)]
    else:
        table = fit.growth if kind == GROWTH else compare_growth(fit).differences
        table = table[(table["from"] == model.occasions[0]) & (table["to"] == model.occasions[-1])]
        table = table.rename(columns={"growth": "estimate", "difference": "estimate"})
    return table.set_index("attribute")[["estimate", "se", "lower", "upper", "p"]]
