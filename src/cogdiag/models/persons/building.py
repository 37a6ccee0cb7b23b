"""From a plain model and the responses' occasions and covariates to a model of persons."""

from dataclasses import replace

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.checks import require_choice
from cogdiag.data import Responses
from cogdiag.data.collinearity import first_explained
from cogdiag.errors import InputError, LimitError
from cogdiag.interface import option
from cogdiag.models.model import Model
from cogdiag.models.persons.by_attribute import ByAttribute
from cogdiag.models.persons.free import Free
from cogdiag.models.persons.model import TRANSITIONS, PersonModel, Regressors
from cogdiag.models.persons.strata import Strata

ABSENT = -1
MOST_ENTRIES = 2**28
# By default transitions are free only if there are so many persons for each of their parameters.
_PERSONS_PER_FREE_MOVE = 2


def for_persons(model: Model, responses: Responses, transitions: str, forgetting: bool) -> Model:
    """The model with the responses' occasions and covariates; as it is, if they have neither."""
    require_choice("transitions", transitions, ("auto", *TRANSITIONS))
    occasions = _occasions_with_responses(responses)
    if not occasions and (transitions != "auto" or not forgetting):
        raise InputError(
            f"Transitions and forgetting need a repeated test: give {option('occasion')}."
        )
    if not (occasions or responses.covariates):
        return model
    built = replace(
        PersonModel.of(model, occasions),
        forgetting=bool(forgetting),
        transitions_given=transitions != "auto",
    )
    rows = rows_by_person(built, responses)
    cohorts = np.zeros(len(rows), np.intp)
    if model.groups and responses.groups is not None:
        known = {name: code for code, name in enumerate(model.groups)}
        codes = np.array([known.get(name, 0) for name in responses.group_names])
        cohorts = codes[responses.groups[rows.max(axis=1)]]
    weights = responses.answered * (1.0 if responses.weights is None else responses.weights)
    weights = np.where(rows == ABSENT, 0, weights[rows]).max(axis=1)
    if responses.covariates:
        if transitions == Free.name:
            raise InputError(
                "Covariates act on each attribute's own transition, so they cannot go with free "
                "transitions between profiles."
            )
        regressors = _regressors(built, responses, rows, cohorts, weights)
        return replace(built, regressors=regressors)
    if transitions == "auto":
        is_large = np.count_nonzero(weights) >= _PERSONS_PER_FREE_MOVE * built.n_moves
        transitions = Free.name if is_large else ByAttribute.name
    return replace(built, transitions=transitions)


def _occasions_with_responses(responses: Responses) -> list[str]:
    if responses.occasions is None:
        return []
    of_row, names, *_ = responses.occasions
    return [names[at] for at in np.unique(of_row[responses.answered])]


def _regressors(
    model: PersonModel, responses: Responses, rows: Ints, cohorts: Ints, weights: Floats
) -> Regressors:
    assert responses.covariates
    terms, n_cohorts = responses.covariates.terms, len(model.cohorts) or 1
    values = covariates_by_person(terms, responses, rows)
    counted = values[weights > 0]
    _require_apart_from_groups(counted, cohorts[weights > 0], terms)
    means, sds = counted.mean(axis=(0, 1)), counted.std(axis=(0, 1))
    strata, _ = Strata.of(cohorts, (values - means) / sds, weights, n_cohorts)
    return Regressors(terms, means, sds, strata)


def _require_apart_from_groups(values: Floats, cohorts: Ints, terms: tuple[str, ...]) -> None:
    """Each group has intercepts of its own at each occasion, so a term must vary within those."""
    n_occasions = values.shape[1]
    intercepts = cohorts[:, None] * n_occasions + np.arange(n_occasions)
    for part in (slice(1), slice(1, None))[:n_occasions]:  # for mastery, and for its changes
        matrix = values[:, part].reshape(-1, len(terms))
        if found := first_explained(matrix, intercepts[:, part].ravel()):
            raise InputError(
                f"The covariate {terms[found.term]} says nothing that the groups, the occasions "
                "and the other covariates do not, among those who responded. Leave it out."
            )


def occasion_codes(model: PersonModel, responses: Responses) -> Ints:
    """Each row's position among the model's occasions; without any given, the last."""
    if not model.occasions or responses.occasions is None:
        return np.full(len(responses.scores), model.n_occasions - 1)
    known = {name: code for code, name in enumerate(model.occasions)}
    of_row, names, *_ = responses.occasions
    codes = np.array([known.get(name, ABSENT) for name in names])[of_row]
    if (strangers := np.flatnonzero((codes == ABSENT) & responses.answered)).size:
        raise InputError(
            f"The model knows the occasions {', '.join(model.occasions)}, "
            f"but not {names[of_row[strangers[0]]]}."
        )
    return codes


def rows_by_person(model: PersonModel, responses: Responses) -> Ints:
    """Persons x the model's occasions: the input row, or `ABSENT`."""
    n_rows, occasions = len(responses.scores), occasion_codes(model, responses)
    persons = np.arange(n_rows)
    if model.occasions and responses.occasions:
        # An empty row of an occasion that the model lacks stands alone.
        own = np.where(occasions == ABSENT, -1 - persons, responses.occasions.persons)
        _, persons = np.unique(own, return_inverse=True)
    rows = np.full((persons.max(initial=-1) + 1, model.n_occasions), ABSENT)
    rows[persons, occasions] = np.arange(n_rows)
    if rows.size * model.classes.count > MOST_ENTRIES:
        raise LimitError(
            f"{len(rows):,} persons x {model.n_occasions} occasions x {model.classes.count:,} "
            f"classes are past the limit of {MOST_ENTRIES:,} for occasions and covariates."
        )
    return rows


def covariates_by_person(terms: tuple[str, ...], responses: Responses, rows: Ints) -> Floats:
    """Persons x occasions x terms. A missed occasion has the values of the one before, or after."""
    if not terms:
        return np.empty((*rows.shape, 0))
    given = responses.covariates
    if given is None or not set(terms) <= set(given.terms):
        raise InputError(f"The model needs the covariates {', '.join(terms)}.")
    occasions = np.where(rows == ABSENT, -1, np.arange(rows.shape[1]))
    latest = np.maximum.accumulate(occasions, axis=1)
    nearest = np.where(latest < 0, (rows != ABSENT).argmax(axis=1)[:, None], latest)
    columns = [given.terms.index(term) for term in terms]
    return given.matrix[:, columns][np.take_along_axis(rows, nearest, axis=1)]
