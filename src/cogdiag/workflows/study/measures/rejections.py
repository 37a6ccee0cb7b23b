"""How often the library's tests reject."""

from typing import Any

import numpy as np

from cogdiag.diagnostics import group_prevalence, likelihood_ratio
from cogdiag.diagnostics.absolute_fit import absolute_fit as test_absolute_fit
from cogdiag.diagnostics.dif import ANCHOR
from cogdiag.diagnostics.dif import dif as test_dif
from cogdiag.diagnostics.person_fit import person_fit as test_person_fit
from cogdiag.diagnostics.residuals import residuals as test_residuals
from cogdiag.models.items import item_model
from cogdiag.models.tables import level_labels
from cogdiag.results.fitting import estimate
from cogdiag.workflows.study.measures.values import Values, covered, rejections
from cogdiag.workflows.study.outcome import Outcome

_NO_DIFFERENCE = 1e-7


def absolute_fit(outcome: Outcome) -> Values:
    """M2, and the two indices."""
    found = test_absolute_fit(outcome.fitted)
    return rejections(found.p) | {"p": found.p, "rmsea2": found.rmsea2, "srmsr": found.srmsr}


def residuals(outcome: Outcome, **options: Any) -> Values:
    """The largest residual of each kind."""
    least = test_residuals(outcome.fitted, **options).summary["adjusted_p"]
    return {f"{kind}_rejected": rejections(p)["rejected"] for kind, p in least.items()}


def person_fit(outcome: Outcome) -> Values:
    """Every respondent's l_z."""
    table = test_person_fit(outcome.fitted, outcome.seed).table
    return {"rejected": rejections(table["p"])["rejected"]}


def lr_test(outcome: Outcome, against: str = "gdina", **options: Any) -> Values:
    """The fitted model against one that contains it."""
    fit = outcome.fitted
    large = estimate(fit.model.with_item_model(item_model(against)), fit.responses, fit.settings)
    p = likelihood_ratio.lr_test(fit, large, seed=outcome.seed, **options).p
    return {"rejected": rejections(p)["rejected"], "p": p}


def dif(outcome: Outcome, **options: Any) -> Values:
    """Every item but the given anchors."""
    table = test_dif(outcome.fitted, **options).table
    table = table[table["reason"] != ANCHOR]
    unfair = table["item"].isin(list(outcome.true_model.copies)).to_numpy()
    flagged = table["flagged"].to_numpy()
    return rejections(table["p"], unfair) | {
        "familywise": flagged[~unfair].any(),
        "flagged": flagged[unfair],
    }


def compare_groups(outcome: Outcome) -> Values:
    """Every attribute, between every pair of groups."""
    table = group_prevalence.compare_groups(outcome.fitted).differences
    truth, model = outcome.draw.truth, outcome.true_model
    shares = truth.proportions @ model.classes.reaching()
    attributes = level_labels(model).get_indexer(table["attribute"])
    group, versus = ([*map(model.groups.index, table[name])] for name in ("group", "versus"))
    true = shares[group, attributes] - shares[versus, attributes]
    return rejections(table["p"], np.abs(true) > _NO_DIFFERENCE) | {
        "bias": true - table["difference"],
        "coverage": covered(true, table["lower"], table["upper"]),
    }
