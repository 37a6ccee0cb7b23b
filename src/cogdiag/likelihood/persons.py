"""A sample's rows, arranged by person and occasion."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.data import Responses
from cogdiag.engine.equal_rows import distinct_patterns
from cogdiag.likelihood.sample import Sample
from cogdiag.models.persons.building import ABSENT, covariates_by_person, rows_by_person
from cogdiag.models.persons.model import PersonModel
from cogdiag.models.persons.strata import Strata


@dataclass(frozen=True, eq=False)
class Persons:
    """Everyone, by stratum and then by their responses, so that the file's order affects nothing.

    Attributes
    ----------
    rows : ndarray
        Persons x occasions: the input row, or -1 where there is none.
    weights : ndarray
        Zero for those who do not count; they sum to the number who do.
    strata : Strata
    stratum : ndarray
        Each person's.
    by_occasion : Sample
        A row for each person at each occasion in turn, which is empty where they were absent.
    """

    rows: Ints
    weights: Floats
    strata: Strata
    stratum: Ints
    by_occasion: Sample

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def first_rows(self) -> Ints:
        """Each person's first input row."""
        return np.where(self.rows == ABSENT, self.rows.max() + 1, self.rows).min(axis=1)

    @cached_property
    def design(self) -> Floats:
        """The groups and then the terms at the first occasion x persons, times their weights."""
        by_stratum = self.strata.membership, self.strata.covariates[:, 0].T
        return np.vstack([each[:, self.stratum] for each in by_stratum]) * self.weights

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Everyone's `values`, persons x occasions x anything, in the order of the input rows."""
        is_present = self.rows != ABSENT
        ordered = np.empty((is_present.sum(), *values.shape[2:]), values.dtype)
        ordered[self.rows[is_present]] = values[is_present]
        return ordered

    def take(self, which: Ints | slice) -> "Persons":
        """These persons alone, with the strata and the weights that they have in the whole."""
        places = np.arange(self.rows.size).reshape(self.rows.shape)[which].ravel()
        rows, weights, stratum = self.rows[which], self.weights[which], self.stratum[which]
        return Persons(rows, weights, self.strata, stratum, self.by_occasion.take(places))

    def each_apart(self) -> Strata:
        """A stratum for each person."""
        groups, covariates = self.strata.groups[self.stratum], self.strata.covariates[self.stratum]
        return Strata(groups, covariates, self.weights, self.strata.n_groups)


def persons_of(model: PersonModel, responses: Responses, sample: Sample) -> Persons:
    """Arrange the rows of `sample`, which is `responses` as the model's steps."""
    rows = rows_by_person(model, responses)
    is_absent, n_cohorts = rows == ABSENT, len(model.cohorts) or 1
    binary = np.where(is_absent[..., None], np.int8(-1), sample.binary[rows])
    weights = np.where(is_absent, 0, sample.weights[rows]).max(axis=1)
    weights *= np.count_nonzero(weights) / (weights.sum() or 1)
    cohorts = np.where(is_absent, 0, sample.groups[rows] // model.n_occasions).max(axis=1)
    covariates = covariates_by_person(model.terms, responses, rows)
    if model.regressors:
        covariates = (covariates - model.regressors.means) / model.regressors.sds
    strata, stratum = Strata.of(cohorts, covariates, weights, n_cohorts)
    order = np.lexsort((weights, distinct_patterns(binary.reshape(len(rows), -1))[1], stratum))
    by_row = weights[order].repeat(model.n_occasions)
    by_occasion = replace(
        sample,
        binary=binary[order].reshape(len(by_row), -1),
        groups=np.zeros(len(by_row), np.intp),
        counted=by_row > 0,
        weights=by_row,
        n_groups=1,
    )
    return Persons(rows[order], weights[order], strata, stratum[order], by_occasion)
