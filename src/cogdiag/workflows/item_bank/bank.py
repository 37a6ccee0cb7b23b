"""A calibration as test design needs it: the probability of every answer in every class."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.errors import LimitError, UnavailableError
from cogdiag.models.choices import option_probabilities
from cogdiag.models.classes import count_in_words
from cogdiag.models.draws import Draws
from cogdiag.models.model import Model
from cogdiag.models.persons.views import over_covariates
from cogdiag.results.fit import Calibration, Fit
from cogdiag.workflows.item_bank.answers import NO_ANSWER, WRONG

MOST_CLASSES = 2**12
MOST_ANSWERS_BY_CLASSES = 2**24  # a table of them then takes 128 MB
SOURCES = "cogdiag.load or cogdiag.fit"
_NEVER, _ALWAYS = 0, 1  # rows of `Bank.drawn_chances`


@dataclass(frozen=True, eq=False)
class Bank:
    """The items as one group of respondents meets them, in the order of the Q-matrix.

    Attributes
    ----------
    drawn_chances : ndarray
        The distinct probabilities of answers x the calibration's draws.
    places : ndarray
        Categories x items x classes: the row of `drawn_chances`. An item never gives a category
        that it lacks. The last two are `WRONG` and `NO_ANSWER`.
    n_categories : ndarray
        Per item.
    drawn_proportions : ndarray
        Classes x draws.
    """

    drawn_chances: Floats
    places: Ints
    n_categories: Ints
    drawn_proportions: Floats

    @cached_property
    def chances(self) -> Floats:
        """Categories x items x classes, averaged over the draws."""
        return self.drawn_chances.mean(axis=1)[self.places[:WRONG]]

    @cached_property
    def proportions(self) -> Floats:
        """Of the classes, averaged over the draws."""
        return self.drawn_proportions.mean(axis=1)

    def at_means(self) -> "Bank":
        """With the mean of the draws in their place."""
        chances = self.drawn_chances.mean(axis=1, keepdims=True)
        return replace(self, drawn_chances=chances, drawn_proportions=self.proportions[:, None])

    def merits(self, posteriors: Floats, order: float) -> Floats:
        """Rows x items: higher where the answer is expected to leave less doubt about the class.

        This ranks the items by Arimoto's conditional entropy. Order 1/2 heeds every class that is
        still possible, orders near 1 give Shannon's entropy, and high ones the chance of an error.
        """
        if order not in self._powers:
            self._powers[order] = np.ascontiguousarray((self.chances**order).swapaxes(1, 2))
        norms = (posteriors**order @ self._powers[order]) ** (1 / order)
        return norms.sum(axis=0) if order > 1 else -norms.sum(axis=0)

    @cached_property
    def _powers(self) -> dict[float, Floats]:
        return {}


def calibration_of(source: Calibration | Fit) -> Calibration:
    """The calibration, if tests can be designed from it."""
    classes = source.model.classes
    if classes.count > MOST_CLASSES:
        raise LimitError(
            f"Test design weighs every profile, and {len(classes.levels)} attributes give "
            f"{count_in_words(classes.count)}; the limit is {MOST_CLASSES:,} (12 binary "
            "attributes). Calibrate parts of the bank apart, or with a hierarchy."
        )
    source.model.require_listable()
    calibration = source.calibration if isinstance(source, Fit) else over_covariates(source)
    if calibration.is_noise:
        raise UnavailableError(
            "The responses behind this calibration showed no structure, so no test made from it "
            "can tell who has mastered what."
        )
    return calibration


def banks_of(calibration: Calibration) -> list[Bank]:
    """One for each group. Of a repeated test they are the last occasion's, as in scoring."""
    draws = calibration.draws or Draws(
        calibration.model, calibration.probabilities[None], calibration.structure_params[None]
    )
    n_occasions = len(draws.model.occasions) or 1
    groups = range(n_occasions - 1, draws.model.n_groups, n_occasions)
    return [_bank(draws, group) for group in groups]


def cautions(calibration: Calibration) -> Iterator[str]:
    """What every figure computed from this calibration takes for granted."""
    if calibration.draws is None:
        yield (
            "This calibration takes its values as true. If they were estimated, the figures are "
            "too high, since the items that look best are partly those with lucky estimates."
        )
    if calibration.model.leaves_attributes_open:
        yield (
            "No item of the bank tells certain profiles apart, so the figures for whole profiles "
            "rest on a split between them that the data do not settle."
        )
    if occasions := calibration.model.occasions:
        yield f"The respondents are taken to be like those of occasion {occasions[-1]}."


def _bank(draws: Draws, group: int) -> Bank:
    model, steps_by_item = draws.model, [list[int]() for _ in draws.model.q.items]
    for at in model.display_order:
        if model.steps[at].serves(group):
            steps_by_item[model.steps[at].item].append(at)
    n_categories = np.array([len(steps) + 1 for steps in steps_by_item])
    most, n_items, n_classes = int(n_categories.max()), len(n_categories), len(model.classes)
    if (size := most * n_items * n_classes) > MOST_ANSWERS_BY_CLASSES:
        raise LimitError(
            f"Test design holds every answer's probability for every profile: {size:,} values "
            f"here, and the limit is {MOST_ANSWERS_BY_CLASSES:,}. Select part of the bank."
        )
    places = np.full((most - WRONG, n_items, n_classes), _NEVER, np.int32)
    places[NO_ANSWER] = _ALWAYS
    parts, end = [np.array([[0.0], [1.0]]).repeat(len(draws), axis=1)], 2
    for item, steps in enumerate(steps_by_item):
        by_category, cell_of_class = _answers(model, steps, draws.probabilities.T)
        for category, chances in by_category.items():
            places[category, item] = cell_of_class
            places[category, item] += end
            parts.append(chances)
            end += len(chances)
    drawn_chances = np.ascontiguousarray(np.concatenate(parts))
    proportions = np.ascontiguousarray(draws.proportions[:, group].T, float)
    return Bank(drawn_chances, places, n_categories, proportions)


def _answers(model: Model, steps: list[int], values: Floats) -> tuple[dict[int, Floats], Ints]:
    """Each of an item's categories as cells x draws, and the cell of each class.

    A cell is a set of classes that none of the item's steps tells apart.
    """
    of_class = model.latent_groups.of_class
    passing = [values[model.steps[at].latent_groups] for at in steps]
    cell_of_class = of_class[steps[0]]
    if model.q.items[model.steps[steps[0]].item] in model.q.options:
        by_option = dict(enumerate(option_probabilities(np.stack(passing))))
        return by_option | {WRONG: 1 - passing[0]}, cell_of_class
    if len(steps) > 1:
        cells, cell_of_class = np.unique(of_class[steps], axis=1, return_inverse=True)
        passing = [each[own] for each, own in zip(passing, cells, strict=True)]
    by_score, reaching = {}, np.ones_like(passing[0])
    for score, each in enumerate(passing):
        by_score[score], reaching = reaching * (1 - each), reaching * each
    return by_score | {len(passing): reaching}, cell_of_class.ravel()
