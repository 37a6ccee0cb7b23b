"""Replicates of a fit's responses: drawn from its model, or from its own rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Ints, frozen
from cogdiag.checks import require_count
from cogdiag.data import Responses
from cogdiag.data.responses import MISSING
from cogdiag.errors import CogdiagError, UnavailableError
from cogdiag.estimation.solution import Solution
from cogdiag.likelihood.persons import persons_of
from cogdiag.models.persons.drawing import draw_paths
from cogdiag.models.persons.model import PersonModel
from cogdiag.threads import map_in_threads

Draw = Callable[[Solution, np.random.Generator], Responses]
_Result = TypeVar("_Result")


def simulated(fit: Solution, rng: np.random.Generator) -> Responses:
    """New scores from the fitted model, with the same gaps, groups, weights and clusters."""
    rows = _ordered_rows(fit)
    original = fit.responses.take(rows)
    groups, values = fit.sample.groups[rows], fit.estimates
    if isinstance(fit.model, PersonModel):
        persons = persons_of(fit.model, fit.responses, fit.sample)
        paths = draw_paths(values, persons.strata, persons.stratum, rng)
        classes = persons.by_row(paths)[rows]
        drawn = values.responses_of(classes, groups, rng)
    else:
        drawn = values.draw(groups, rng)[0]
    scores = np.where(original.scores == MISSING, original.scores, drawn.scores)
    return replace(original.with_scores(frozen(scores)), choices=drawn.choices)


def resampled(fit: Solution, rng: np.random.Generator) -> Responses:
    """Rows drawn with replacement within each group; or whole clusters or persons, if any."""
    rows, responses = fit.sample.canonical_rows, fit.responses
    occasions, units = responses.occasions, responses.clusters
    if units is None and occasions:
        units = occasions.persons
    if units is None:
        groups = _split(rows, fit.sample.groups[rows])
        return responses.take(np.concatenate([rng.choice(each, len(each)) for each in groups]))
    whole = _split(rows, units[rows])
    drawn = [whole[at] for at in rng.integers(len(whole), size=len(whole))]
    codes = np.arange(len(drawn)).repeat([len(each) for each in drawn])
    chosen = np.concatenate(drawn)
    if len(np.unique(fit.sample.groups[chosen])) < fit.model.n_groups:
        raise UnavailableError("No cluster of one of the groups was drawn.")
    replica = responses.take(chosen)
    if replica.occasions:  # a person who is drawn twice is two persons
        persons = codes * (replica.occasions.persons.max() + 1) + replica.occasions.persons
        replica = replace(replica, occasions=replica.occasions._replace(persons=persons))
    return replica if responses.clusters is None else replace(replica, clusters=frozen(codes))


def replicate(
    fit: Solution,
    draw: Draw,
    statistic: Callable[[Responses], _Result],
    count: int,
    seed: int,
    description: str = "Bootstrap",
) -> list[_Result]:
    """Compute `statistic` on `count` replicates that `draw` makes, each from its own seed.

    A replicate that cannot be fitted, as when nobody in it took some item, is left out and not
    drawn again, so the list may be shorter than `count`. Losing over half of them is an error.
    """
    require_count("The number of bootstrap replicates", count, 1)
    require_count("seed", seed, 0)
    with progress.task(description, count) as advance:

        def run(number: int) -> _Result | CogdiagError:
            try:
                return statistic(draw(fit, np.random.default_rng([seed, number])))
            except CogdiagError as error:
                return error
            finally:
                advance(1)

        outcomes = map_in_threads(run, range(count), fit.settings.n_threads)
    failures = [each for each in outcomes if isinstance(each, CogdiagError)]
    if 2 * len(failures) > count:
        raise UnavailableError(
            f"{len(failures)} of {count} bootstrap replicates failed. The first: {failures[0]}"
        )
    return [each for each in outcomes if not isinstance(each, CogdiagError)]


def _ordered_rows(fit: Solution) -> Ints:
    """The canonical rows; equal ones are ordered by any labels that the model does not see."""
    rows = fit.sample.canonical_rows
    for codes in (fit.responses.clusters, fit.responses.groups):
        if codes is not None:
            rows = rows[codes[rows].argsort(kind="stable")]
    return rows


def _split(rows: Ints, codes: Ints) -> list[Ints]:
    order = codes.argsort(kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(codes[order])) + 1)
