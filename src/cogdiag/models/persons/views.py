"""The values of a model of persons, as those of a simpler or a longer one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from cogdiag.arrays import Floats, frozen
from cogdiag.data import Responses
from cogdiag.data.cells import meaning
from cogdiag.data.names import listing
from cogdiag.data.response_input.time_order import by_value, by_wording
from cogdiag.errors import InputError
from cogdiag.interface import option
from cogdiag.models.draws import Draws
from cogdiag.models.parameters import Parameters
from cogdiag.models.persons.by_attribute import ByAttribute
from cogdiag.models.persons.model import PersonModel, without_covariates

_UPDATES_TO_FIT = 100
_Values = TypeVar("_Values", bound=Parameters)


def over_covariates(values: _Values) -> _Values:
    """The values that hold for the sample as a whole, whatever a person's covariates."""
    model, simpler = values.model, without_covariates(values.model)
    if simpler is model:
        return values
    assert isinstance(model, PersonModel)
    structure = model.structure
    parts = structure.parts(values.structure_params)
    course = structure.course(parts)
    params = structure.first.approximate(course.proportions[:, 0], _UPDATES_TO_FIT)
    if model.occasions:
        assert isinstance(structure.transitions, ByAttribute)
        rates = structure.transitions.mean_rates(parts.moves, course.tallies, structure.strata)
        params = np.append(params, rates)
    return replace(values, model=simpler, structure_params=params, draws=None)


def for_scoring(values: _Values, responses: Responses) -> tuple[_Values, Responses]:
    """The values and the responses on the same occasions, with notes on what scoring assumes.

    The values must be those of `over_covariates`.
    """
    if responses.covariates:
        responses = responses.noting("Covariates never enter scoring: equal answers score equally.")
    if not isinstance(model := values.model, PersonModel):
        if responses.occasions:
            responses = responses.noting(
                "The calibration is of a single test, so each row was scored by itself. That tells "
                "nothing of change: a person's results can differ by chance. To measure change, "
                f"fit these responses with the calibration as {option('fixed')}."
            )
        return values, responses
    last = model.occasions[-1]
    if responses.occasions is None:
        return values, responses.noting(f"Each row was scored by itself, as of occasion {last}.")
    responses, later = _in_order_of(model.occasions, responses)
    if not later:
        return values, responses
    note = (
        f"The calibration ends at occasion {last}, so {listing(later)} was scored as if people "
        "went on changing at the rates of its last interval. To measure that change, fit these "
        f"responses with the calibration as {option('fixed')}."
    )
    return _continued(values, later), responses.noting(note)


def _in_order_of(known: tuple[str, ...], responses: Responses) -> tuple[Responses, list[str]]:
    """The responses with a calibration's occasions, spelt as it has them, and then later ones."""
    assert responses.occasions
    spelling = {meaning(name): name for name in known}
    names = [spelling.get(meaning(name), name) for name in responses.occasions.names]
    guess = responses.occasions.guess
    notes = tuple(note for note in responses.notes if note != guess)  # the order is settled here
    later = _later(known, names, is_guess=bool(guess))
    order = (*known, *later)
    of_row = np.array([order.index(name) for name in names])[responses.occasions.of_row]
    occasions = responses.occasions._replace(of_row=frozen(of_row), names=order, guess="")
    return replace(responses, occasions=occasions, notes=notes), later


def _later(known: tuple[str, ...], names: list[str], *, is_guess: bool) -> list[str]:
    """The new occasions in order, if something shows that they follow the known ones."""
    if not (new := [name for name in names if name not in known]):
        return []
    knows = f"The calibration knows the occasions {', '.join(known)}. It can score later ones"
    order = names
    if is_guess or known[-1] not in names:
        order = by_value([*known, *new]) or by_wording([*known, *new]) or []
        if tuple(name for name in order if name in known) != known:
            raise InputError(
                f"{knows}, but nothing puts {listing(new)} after them. Use its names, or list "
                f"them and then the new ones in {option('occasion_order')} (in "
                f"{option('occasion')}, if the items' names carry the occasions)."
            )
    if early := [name for name in order[: -len(new)] if name in new]:
        last = next(name for name in reversed(order) if name in known)
        raise InputError(f"{knows}, but {early[0]} comes before {last}.")
    return order[-len(new) :]


def _continued(values: _Values, later: Sequence[str]) -> _Values:
    """The values with further occasions, each reached as the last one was."""
    draws = values.draws
    model, (params,) = _longer(values.model, values.structure_params[None], later)
    if draws is not None:
        drawn, drawn_params = _longer(draws.model, draws.structure_params, later)
        draws = Draws(drawn, draws.probabilities, drawn_params)
    return replace(values, model=model, structure_params=params, draws=draws)


def _longer(model: object, rows: Floats, later: Sequence[str]) -> tuple[PersonModel, Floats]:
    assert isinstance(model, PersonModel)
    n_before, n_after = model.n_occasions, model.n_occasions + len(later)
    n_cohorts, n_first = model.n_groups // n_before, len(model.structure.first.neutral())
    like = np.arange(n_after).clip(max=n_before - 1)
    moves = rows[:, n_first:].reshape(len(rows), n_cohorts, n_before - 1, -1)[:, :, like[1:] - 1]
    # A freed item has the values of the last occasion.
    was = (np.arange(n_cohorts)[:, None] * n_before + like).ravel()
    copies = {
        item: tuple(tuple(np.flatnonzero(np.isin(was, copy)).tolist()) for copy in sets)
        for item, sets in model.copies.items()
    }
    longer = replace(model.over([*model.occasions, *later]), copies=copies)
    return longer, np.hstack([rows[:, :n_first], moves.reshape(len(rows), -1)])
