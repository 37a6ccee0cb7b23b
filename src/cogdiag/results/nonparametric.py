"""Classification without a calibration: each respondent gets the nearest ideal responses.

The conjunctive and disjunctive forms are Chiu and Douglas's (2013); the general one, which learns
a weighted mean of the two for each item and pattern, is Chiu, Sun and Bian's (2018).
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cogdiag import progress
from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.checks import require_choice
from cogdiag.data import Reading, Responses, as_qmatrix, as_responses
from cogdiag.display import Exported, Part, Result, ShownTable
from cogdiag.engine.nearest.distances import Nearest, come_nearer, count_answers
from cogdiag.likelihood.sample import Sample, sample_of
from cogdiag.models.classes import profile_labels
from cogdiag.models.model import Model
from cogdiag.models.specify import Hierarchy, specify
from cogdiag.results import respondents
from cogdiag.threads import one_blas_thread, stop_if_cancelled

METHODS = ("conjunctive", "disjunctive", "general")
_MOST_ROUNDS = 100
_CLASSES_AT_ONCE = 256  # whose costs stay in the processor's cache


@dataclass(frozen=True, eq=False, repr=False)
class NonparametricClassification(Result):
    """Each respondent's nearest profile.

    Attributes
    ----------
    method : str
    assigned : ndarray
        Every input row's profile; of equally near ones, that with the fewest attributes.
    distance : ndarray
        The squared distance of the responses from that profile's ideal ones.
    n_nearest : ndarray
        How many profiles are that near.
    """

    method: str
    model: Model
    responses: Responses
    assigned: Ints
    distance: Floats
    n_nearest: Ints

    @property
    def profiles(self) -> pd.DataFrame:
        """Respondents x attributes, 0 or 1. A row with no responses has none."""
        return respondents.by_attribute(self.model, self.responses, self.assigned)

    @property
    def tied(self) -> pd.Series:
        """Whether another profile is as near."""
        return pd.Series(self.n_nearest > 1, self.responses.index, name="tied")

    def respondents(self) -> pd.DataFrame:
        """One row per respondent: attributes, profile, distance, and a flag on ties."""
        answered = self.responses.answered
        ties = np.where(
            self.n_nearest > 1, np.char.add(self.n_nearest.astype(str), " tied profiles"), ""
        )
        more = {
            "profile": np.where(answered, profile_labels(self.assigned), ""),
            "distance": np.where(answered, self.distance, np.nan),
            "flag": np.where(answered, ties, "no responses"),
        }
        return respondents.side_by_side(self.profiles, pd.DataFrame(more, self.responses.index))

    def _parts(self) -> Iterator[Part]:
        answered = self.responses.answered
        n, n_tied = answered.sum(), self.tied[answered].sum()
        yield (
            f"Nonparametric classification ({self.method}) of {n:,} respondents; "
            f"{n_tied:,} are equally near to several profiles."
        )
        shares = (self.profiles > 0).mean().astype(float).rename_axis("attribute")
        title = "Share classified as masters"
        yield ShownTable(shares.to_frame("share"), title, number_format="{:.3f}")
        yield Exported("method", n=n, n_tied=n_tied, shares=shares)


@one_blas_thread()
def classify_nonparametric(
    responses: Any,
    q: Any,
    method: str = "general",
    *,
    hierarchy: Hierarchy | None = None,
    graded: int | Mapping[str, int] | None = None,
    **reading: Any,
) -> NonparametricClassification:
    """Classify respondents without estimating a model; one respondent is enough.

    Parameters
    ----------
    responses, q, hierarchy, graded, **reading
        As in `cogdiag.fit`.
    method : {"general", "conjunctive", "disjunctive"}
        An ideal respondent passes an item with all its attributes (conjunctive), with any of them
        (disjunctive), or as often as respondents of that pattern do (general).

    Returns
    -------
    NonparametricClassification
    """
    require_choice("method", method := str(method).lower(), METHODS)
    how = Reading.of(**reading)
    qmatrix = as_qmatrix(q, graded=graded, reading=how)
    data = as_responses(responses, qmatrix, reading=how)
    qmatrix = qmatrix.with_options(data.options)
    any_strategy = dict.fromkeys(qmatrix.strategies if method == "conjunctive" else (), "msdina")
    model = specify(qmatrix, any_strategy, hierarchy=hierarchy)
    sample = sample_of(model, data)
    share = model.mastered_share
    ideals = {"conjunctive": np.floor(share), "disjunctive": np.ceil(share)}
    if method == "general":
        between = ideals["conjunctive"] != ideals["disjunctive"]
        starts = progress.each("Learning the ideal responses", [*ideals.values(), share])
        found = (_learn_ideals(model, sample, ideal, between) for ideal in starts)
        nearest = min(found, key=lambda each: round(float(each.distance @ sample.weights), 6))
    else:
        nearest = _nearest(model, sample, ideals[method])
    classes, distance, n_nearest = nearest
    assigned = frozen(model.classes.profiles[classes])
    return NonparametricClassification(
        method, model, data, assigned, frozen(distance), frozen(n_nearest)
    )


def _nearest(model: Model, sample: Sample, ideal: Floats) -> Nearest:
    equivalence, latent_groups = model.equivalence_classes, model.latent_groups
    n, sizes = len(sample.binary), np.bincount(equivalence.of_class)
    nearest = Nearest(np.zeros(n, np.intp), np.full(n, np.inf), np.zeros(n, np.intp))
    for start in progress.each("Classifying", range(0, len(sizes), _CLASSES_AT_ONCE)):
        tile = slice(start, start + _CLASSES_AT_ONCE)
        classes = equivalence.firsts[tile]
        expected = ideal[latent_groups.of_class.take(classes, 1) + latent_groups.first[:-1, None]]
        costs, room = np.stack([expected**2, (1 - expected) ** 2], axis=1), np.empty(len(classes))
        for rows in sample.runs():
            stop_if_cancelled()
            own = Nearest(nearest.classes[rows], nearest.distance[rows], nearest.n_nearest[rows])
            come_nearer(sample.binary[rows], costs, classes, sizes[tile], own, room)
    return nearest


def _learn_ideals(model: Model, sample: Sample, ideal: Floats, between: Flags) -> Nearest:
    """Alternate between classifying and taking each pattern's mean response as its ideal."""
    ideal, nearest = ideal.copy(), _nearest(model, sample, ideal)
    for _ in range(_MOST_ROUNDS):
        answers = np.zeros((len(ideal), 2))
        count_answers(sample.binary, sample.weights, nearest.classes, model.latent_groups, answers)
        answered = answers.sum(axis=1)
        np.divide(answers[:, 1], answered, out=ideal, where=between & (answered > 0))
        before, nearest = nearest, _nearest(model, sample, ideal)
        if np.array_equal(before.classes, nearest.classes):
            break
    return nearest
