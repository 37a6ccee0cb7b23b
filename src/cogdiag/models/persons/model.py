"""A model whose class distribution differs by person."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats
from cogdiag.models.identification import Identification
from cogdiag.models.model import Model
from cogdiag.models.persons.by_attribute import ByAttribute
from cogdiag.models.persons.free import Free
from cogdiag.models.persons.strata import Strata
from cogdiag.models.persons.structure import PersonStructure
from cogdiag.models.structures import build_structure

TRANSITIONS = {kind.name: kind for kind in (ByAttribute, Free)}
# Past this, free transitions make the sampler slow and a saved calibration large.
_MOST_SAMPLED_MOVES = 4096


class Regressors(NamedTuple):
    """The covariates of a model, and those of the sample that it was made for."""

    terms: tuple[str, ...]
    means: Floats
    sds: Floats
    strata: Strata


@dataclass(frozen=True, eq=False)
class PersonModel(Model):
    """A model with occasions, covariates or both. Its `groups` are each cohort at each occasion.

    Attributes
    ----------
    cohorts : tuple of str
        The groups that persons belong to; empty for one population.
    occasions : tuple of str
        In the order of time; empty for a test that is taken once.
    transitions : {"attribute", "free"}
    forgetting : bool
        Whether an attribute can be lost.
    regressors : Regressors or None
    transitions_given : bool
        If not, what is said about respondents allows for not knowing their kind.
    """

    cohorts: tuple[str, ...] = ()
    occasions: tuple[str, ...] = ()
    transitions: str = ByAttribute.name
    forgetting: bool = True
    regressors: Regressors | None = None
    transitions_given: bool = True

    @classmethod
    def of(cls, model: Model, occasions: Sequence[str] = ()) -> "PersonModel":
        """A plain model, whose groups become the cohorts, over these occasions."""
        given = {each.name: getattr(model, each.name) for each in fields(Model)}
        return cls(**given, cohorts=model.groups).over(occasions)

    def over(self, occasions: Sequence[str]) -> "PersonModel":
        """The same model over other occasions."""
        groups = self.cohorts or tuple(occasions)
        if self.cohorts and occasions:
            groups = tuple(f"{cohort}, {when}" for cohort in self.cohorts for when in occasions)
        return replace(self, groups=groups, occasions=tuple(occasions))

    def plain(self, **changes: Any) -> Model:
        """The model of single rows, with these changes."""
        return Model(**{each.name: getattr(self, each.name) for each in fields(Model)} | changes)

    @property
    def n_occasions(self) -> int:
        """One, for a test that is taken once."""
        return len(self.occasions) or 1

    @property
    def n_moves(self) -> int:
        """The number of pairs of classes, in all cohorts and intervals."""
        return (len(self.cohorts) or 1) * (self.n_occasions - 1) * len(self.classes) ** 2

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the covariates' columns."""
        return self.regressors.terms if self.regressors else ()

    @cached_property
    def structure(self) -> PersonStructure:
        """The family of distributions of a person's classes."""
        n_cohorts, n_intervals = len(self.cohorts) or 1, self.n_occasions - 1
        first = build_structure(self.structure_name, self.classes, n_cohorts)
        n_terms = len(self.terms) if n_intervals else 0
        kind = TRANSITIONS[self.transitions]
        transitions = kind(self.classes, n_cohorts, n_intervals, self.forgetting, n_terms)
        if self.regressors:
            return PersonStructure(first, transitions, self.regressors.strata, self.terms)
        none = np.empty((n_cohorts, self.n_occasions, 0))
        strata = Strata(np.arange(n_cohorts), none, np.ones(n_cohorts), n_cohorts)
        return PersonStructure(first, transitions, strata, ())

    def identification_from(self, taken: Flags) -> Identification:
        """What is open is judged occasion by occasion; the parameters are counted as they stand."""
        if self.occasions:
            by_row = self.plain(structure_name="saturated").identification_from(taken)
            return replace(by_row, n_params=self.structure.n_params)
        by_row = self.plain().identification_from(taken)
        n_slopes = self.structure.n_params - self.structure.first.n_params
        return replace(by_row, n_params=by_row.n_params + n_slopes)


def without_covariates(model: Model) -> Model:
    """The model under which equal responses give equal results."""
    if not (isinstance(model, PersonModel) and model.regressors):
        return model
    return replace(model, regressors=None) if model.occasions else model.plain()


def for_respondents(model: Model) -> Model:
    """The model to sample for what is said about respondents.

    The prior of free transitions is centred on a transition per attribute, so it covers both.
    """
    model = without_covariates(model)
    if isinstance(model, PersonModel) and not model.transitions_given:
        return (
            replace(model, transitions=Free.name) if model.n_moves <= _MOST_SAMPLED_MOVES else model
        )
    return model
