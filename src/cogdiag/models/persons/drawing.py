"""Draw new persons from a model of persons."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats, Ints
from cogdiag.data import Responses
from cogdiag.data.responses import Covariates, Occasions
from cogdiag.models.parameters import Parameters
from cogdiag.models.persons.model import PersonModel
from cogdiag.models.persons.strata import Strata


def draw_paths(values: Parameters, strata: Strata, stratum: Ints, rng: np.random.Generator) -> Ints:
    """Persons x occasions: the classes of persons of these strata."""
    assert isinstance(values.model, PersonModel)
    structure = values.model.structure
    chain = structure.markov(structure.parts(values.structure_params), strata)
    flat = np.ones((len(stratum), structure.n_occasions, len(structure.classes)))
    return structure.draw_paths(chain, stratum, flat, rng)


def draw_each_group(values: Parameters, n: int, rng: np.random.Generator) -> tuple[Responses, Ints]:
    """So many respondents of each group, under any model, and each row's true class."""
    if isinstance(model := values.model, PersonModel):
        return draw_persons(values, np.arange(len(model.cohorts) or 1).repeat(n), rng)
    return values.draw(np.arange(model.n_groups).repeat(n), rng)


def draw_persons(
    values: Parameters, cohorts: Ints, rng: np.random.Generator
) -> tuple[Responses, Ints]:
    """Responses with a row for each person and occasion in turn, and each row's true class.

    Covariates are drawn from those of the model's sample.
    """
    model = values.model
    assert isinstance(model, PersonModel)
    strata, stratum = model.structure.strata, cohorts.copy()
    covariates = None
    if regressors := model.regressors:
        for cohort, own in enumerate(strata.membership * strata.shares):
            stratum[cohorts == cohort] = rng.choice(len(own), np.sum(cohorts == cohort), p=own)
        covariates = strata.covariates[stratum] * regressors.sds + regressors.means
    classes = draw_paths(values, strata, stratum, rng).ravel()
    return respond_at_each_occasion(values, classes, cohorts, covariates, rng), classes


def respond_at_each_occasion(
    values: Parameters,
    classes: Ints,
    cohorts: Ints,
    covariates: Floats | None,
    rng: np.random.Generator,
) -> Responses:
    """The responses of persons whose classes and covariates are known, for each occasion."""
    model = values.model
    assert isinstance(model, PersonModel)
    n_occasions = model.n_occasions
    persons, occasions = np.divmod(np.arange(len(classes)), n_occasions)
    return replace(
        values.responses_of(classes, cohorts[persons] * n_occasions + occasions, rng),
        ids=pd.Index((persons + 1).astype(str), name="id") if model.occasions else None,
        groups=cohorts[persons] if model.cohorts else None,
        group_names=model.cohorts,
        occasions=Occasions(occasions, model.occasions, persons) if model.occasions else None,
        covariates=None
        if covariates is None
        else Covariates(covariates.reshape(len(classes), -1), model.terms),
    )
