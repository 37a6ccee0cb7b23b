"""Try an adaptive test on simulated respondents, or on responses to the whole bank."""

from collections.abc import Iterator
from dataclasses import fields, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from cogdiag import progress
from cogdiag.arrays import Flags, Ints
from cogdiag.checks import require_count, takes
from cogdiag.data import Responses, as_responses, read_table
from cogdiag.data.cells import label
from cogdiag.data.names import find
from cogdiag.errors import InputError, LimitError
from cogdiag.interface import option
from cogdiag.likelihood.enumeration import best_classes
from cogdiag.models.groups import group_codes
from cogdiag.models.model import Model
from cogdiag.results.fit import Calibration, Fit
from cogdiag.threads import one_blas_thread
from cogdiag.workflows.item_bank.adaptive_test import (
    AdaptiveTest,
    Sittings,
    batches,
)
from cogdiag.workflows.item_bank.answers import NO_ANSWER, Answering, categories_of
from cogdiag.workflows.item_bank.bank import SOURCES, calibration_of, cautions
from cogdiag.workflows.item_bank.blueprint import Requirements
from cogdiag.workflows.item_bank.exposure import held_back
from cogdiag.workflows.item_bank.respondents import simulated
from cogdiag.workflows.item_bank.session import shared
from cogdiag.workflows.item_bank.simulation_result import AdaptiveSimulation, Courses

_RESPONDENTS = 5_000  # an accuracy then has a Monte Carlo error of at most 0.007
MOST_RESPONDENTS_BY_ITEMS = 2**26  # their courses then take 1 GB


@takes(Calibration | Fit, SOURCES, attributewise=True)  # `calibration_of` refuses those
def simulate_adaptive(
    calibration: Calibration | Fit,
    max_items: int | None = None,
    *,
    certainty: float | None = None,
    max_exposure: float | None = None,
    n: int | None = None,
    responses: Any = None,
    profiles: Any = None,
    seed: int = 0,
    **options: Any,
) -> AdaptiveSimulation:
    """Give an adaptive test to many respondents, for its accuracy, length and exposure.

    Parameters
    ----------
    calibration : Calibration or Fit
    max_items, certainty, max_exposure
        As in `cogdiag.adaptive`.
    n : int, optional
        How many respondents to simulate, in groups of equal size; by default 5,000.
    responses : DataFrame, array or path, optional
        Take the answers from these in place of simulating them. Nobody gets an item that they did
        not answer, unless a constraint needs it.
    profiles : DataFrame, array or path, optional
        The true profile of each row of `responses`, without which there is no `accuracy`.
    seed : int
    **options
        The constraints of `cogdiag.adaptive`, and how to read the responses, as in `cogdiag.fit`.

    Returns
    -------
    AdaptiveSimulation
    """
    require_count("seed", seed, 0)
    calibration = calibration_of(calibration)
    model, notes = calibration.model, list(cautions(calibration))
    names = [each.name for each in fields(Requirements) if each.name in options]
    contents = Requirements(**{name: options.pop(name) for name in names}).on(model.q)
    test = shared(AdaptiveTest(calibration, contents, max_items, certainty, max_exposure))
    rng = np.random.default_rng(seed)
    if responses is None:
        if unused := [*options, *["profiles"] * (profiles is not None)]:
            raise InputError(f"`{unused[0]}` is no rule of the test, and there are no responses.")
        require_count("n", n := _RESPONDENTS if n is None else n, 1)
        _require_room(test, n)
        courses, classes = _run(test, np.arange(n) % len(test.banks), None, rng)
        truth = model.classes.profiles[classes]
        return AdaptiveSimulation(test, courses, truth, pd.RangeIndex(n), True, tuple(notes))
    if n is not None:
        raise InputError(f"Give {option('n')} to simulate respondents, or responses; not both.")
    data = replace(as_responses(responses, model.q, subset=True, **options), occasions=None)
    rows = np.flatnonzero(data.answered)
    known = None if profiles is None else _true_profiles(profiles, model, data.n_rows)[rows]
    notes += _notes_on(data)
    data = data.take(rows)
    _require_room(test, data.n_rows)
    groups = group_codes(model, data) // (len(model.occasions) or 1)
    courses, _ = _run(test, groups, categories_of(model.q, data), rng)
    return AdaptiveSimulation(test, courses, known, data.index, False, tuple(notes))


@one_blas_thread()
def _run(
    test: AdaptiveTest, groups: Ints, answers: Ints | None, rng: np.random.Generator
) -> tuple[Courses, Ints]:
    """Everyone's course, and the classes of those who are simulated."""
    reaching, classes = test.calibration.model.classes.reaching(), np.zeros(len(groups), np.intp)
    courses = Courses.empty(len(groups), test.longest, reaching.shape[1])
    with progress.task("Giving the adaptive test", len(groups)) as advance:
        for group, bank in enumerate(test.banks):
            members = np.flatnonzero(groups == group)
            for own in (members[batch] for batch in batches(bank, len(members))):
                absent: Flags | None = None
                if answers is None:
                    courses.draws[own], classes[own], answering = simulated(bank, len(own), rng)
                else:
                    absent, answering = answers[own] == NO_ANSWER, _looking_up(answers[own])
                sittings = Sittings(test, bank, held_back(test, group, len(own), rng), absent)
                for step, (rows, items) in enumerate(sittings.run(answering)):
                    posteriors = sittings.posteriors[rows]
                    courses.items[own[rows], step] = items
                    courses.classes[own[rows], step] = best_classes(posteriors)[0]
                    courses.certainties[own[rows], step] = posteriors.max(axis=1)
                    advance(0)
                courses.mastery[own] = sittings.posteriors @ reaching
                advance(len(own))
    return courses, classes


def _looking_up(answers: Ints) -> Answering:
    return lambda rows, items: answers[rows, items]


def _require_room(test: AdaptiveTest, n: int) -> None:
    if not n:
        raise InputError("No respondent has any response.")
    if n * test.longest > MOST_RESPONDENTS_BY_ITEMS:
        raise LimitError(
            f"{n:,} respondents x up to {test.longest} items is past the limit of "
            f"{MOST_RESPONDENTS_BY_ITEMS:,}. Take fewer, or lower {option('max_items')}."
        )


def _true_profiles(source: Any, model: Model, n_rows: int) -> Ints:
    table = read_table(source) if isinstance(source, str | PathLike) else pd.DataFrame(source)
    attributes = model.q.attributes
    if not isinstance(table.columns, pd.RangeIndex):
        table = table.iloc[:, find(attributes, [*map(label, table.columns)], "column of profiles")]
    if table.shape != (n_rows, len(attributes)):
        raise InputError(
            f"The profiles need a row for each of the {n_rows:,} rows of responses, and a column "
            f"for each of the {len(attributes)} attributes; they have {table.shape[0]:,} and "
            f"{table.shape[1]}."
        )
    values = table.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    valid = (values == values.round()) & (values >= 0) & (values < model.classes.levels)
    if not valid.all():
        row, k = np.argwhere(~valid)[0]
        raise InputError(
            f"Profile {row + 1} has '{table.iloc[row, k]}' for {attributes[k]}, which is no level "
            f"from 0 to {model.classes.levels[k] - 1}."
        )
    return values.astype(np.int8)


def _notes_on(data: Responses) -> Iterator[str]:
    yield from data.notes
    if blank := np.count_nonzero(~data.answered):
        yield f"{blank:,} rows without any response were left out."
    if share := (data.scores[data.answered] < 0).sum() / max(data.scores[data.answered].size, 1):
        yield (
            f"{share:.1%} of the responses are missing, so the test had fewer items to choose from "
            "than it will have live."
        )
    if data.weights is not None:
        yield "Every row counts once: the weights were not used."
