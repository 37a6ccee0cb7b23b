"""A fit of persons as one of single rows, for the statistics that judge the items alone.

Each row then stands by itself, with a free class distribution for each group and occasion, which
the model of persons implies. A person's rows form a cluster.
"""

from dataclasses import replace
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from cogdiag.data import Responses
from cogdiag.engine.mstep import LEAST_PROPORTION
from cogdiag.estimation.solving import solve
from cogdiag.likelihood.sample import sample_of
from cogdiag.models.persons.model import PersonModel
from cogdiag.models.persons.views import over_covariates
from cogdiag.results.fit import Calibration, Fit

Grouping = Literal["both", "occasions", "cohorts"]
_known: WeakKeyDictionary[Fit, dict[str, Fit]] = WeakKeyDictionary()


def by_row(fit: Fit, grouping: Grouping = "both") -> Fit:
    """The fit continued on single rows, grouped by these; itself, if it is one of rows already."""
    if not isinstance(fit.model, PersonModel):
        return fit
    known = _known.setdefault(fit, {})
    if grouping not in known:
        known[grouping] = _continued(fit, fit.model, grouping)
    return known[grouping]


def _continued(fit: Fit, model: PersonModel, grouping: Grouping) -> Fit:
    values = over_covariates(fit.estimates)
    responses = replace(fit.responses, occasions=None, covariates=None)
    if model.occasions:
        if responses.clusters is None and fit.responses.occasions:
            responses = replace(responses, clusters=fit.responses.occasions.persons)
        responses = _grouped(responses, fit, model, grouping)
        plain = model.plain(structure_name="saturated")
        values = Calibration(
            plain, values.probabilities, values.proportions.ravel().clip(min=LEAST_PROPORTION)
        )
    if fit.convergence is None:
        return Fit(values, responses, sample_of(values.model, responses), settings=fit.settings)
    plain = values.model
    if model.occasions:
        groups = responses.group_names if len(responses.group_names) > 1 else ()
        plain = replace(plain, groups=groups, copies=plain.copies if groups == plain.groups else {})
    return Fit.of(solve(plain, responses, replace(fit.settings, starts=0), [values]))


def _grouped(responses: Responses, fit: Fit, model: PersonModel, grouping: Grouping) -> Responses:
    """Where a cohort missed an occasion altogether, the cohorts are pooled."""
    cohorts, occasions = np.divmod(fit.sample.groups, model.n_occasions)
    if fit.convergence is None or (grouping == "both" and (model.copies or fit.group_sizes.all())):
        codes, names = fit.sample.groups, model.groups
    elif grouping == "cohorts":
        codes, names = cohorts, model.cohorts or ("all",)
    else:
        codes, names = occasions, model.occasions
    return replace(responses, groups=codes, group_names=names)
