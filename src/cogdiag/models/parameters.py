"""A model with its values, and no data."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cogdiag.arrays import Floats, Ints, frozen
from cogdiag.data import Responses
from cogdiag.models.choices import draw_choices
from cogdiag.models.draws import Draws
from cogdiag.models.model import Model

_ROWS_DRAWN_AT_ONCE = 16_384  # few enough to stay in the cache; another number changes seeded draws


@dataclass(frozen=True, eq=False, repr=False)
class Parameters:
    """A model and its values.

    Attributes
    ----------
    model : Model
    probabilities : ndarray
        The success probability of each of the model's latent groups.
    structure_params : ndarray
        The parameters of the class distribution.
    draws : Draws or None
        What the values may be, given the data behind them. Scoring averages over these. Without
        them, it takes the values as true.
    is_noise : bool
        Whether `cogdiag.analyze` found no structure in the responses behind it. Every attribute of
        every respondent is then flagged as undetermined.
    """

    model: Model
    probabilities: Floats
    structure_params: Floats
    draws: Draws | None = None
    is_noise: bool = False

    def __post_init__(self) -> None:
        frozen(self.probabilities)
        frozen(self.structure_params)

    @property
    def plug_in(self) -> Self:
        """The same values, taken as true."""
        return self if self.draws is None else replace(self, draws=None)

    @cached_property
    def proportions(self) -> Floats:
        """Groups x classes, in the model's own order."""
        self.model.require_listable()
        return frozen(self.model.structure.proportions(self.structure_params))

    def step_probabilities(self, classes: slice | Ints = slice(None)) -> Floats:
        """Steps x classes, in the model's own order: the probability of passing each step."""
        of_class, first = self.model.latent_groups
        return self.probabilities.take(of_class[:, classes] + first[:-1, None])

    def draw(self, groups: Ints, rng: np.random.Generator) -> tuple[Responses, Ints]:
        """Draw one respondent for each group code; return the responses and the true classes."""
        model, uniforms = self.model, rng.random(len(groups))
        classes = np.empty(len(groups), np.intp)
        for group, proportions in enumerate(self.proportions):
            members, edges = groups == group, proportions.cumsum()
            classes[members] = edges.searchsorted(uniforms[members] * edges[-1], "right")
        drawn = self.responses_of(classes, groups, rng)
        if model.groups:
            drawn = replace(drawn, groups=groups, group_names=model.groups)
        return drawn, classes

    def respond(self, classes: Ints, groups: Ints, rng: np.random.Generator) -> Ints:
        """Draw the item scores of respondents whose classes and groups are known."""
        of_class = self.model.latent_groups.of_class
        return self._respond(
            lambda rows: (each.take(classes[rows]) for each in of_class), groups, rng
        )

    def responses_of(self, classes: Ints, groups: Ints, rng: np.random.Generator) -> Responses:
        """Those scores, with the chosen option on each item whose options are coded."""
        drawn = Responses(frozen(self.respond(classes, groups, rng)), self.model.q.items)
        if not self.model.q.options:
            return drawn
        return self._with_choices(drawn, self.model.classes.profiles[classes], groups, rng)

    def responses_with(self, profiles: Ints, groups: Ints, rng: np.random.Generator) -> Responses:
        """The same from their profiles, which needs no list of the classes."""
        model = self.model
        scores = self._respond(lambda rows: model.latent_groups_of(profiles[rows]), groups, rng)
        return self._with_choices(Responses(frozen(scores), model.q.items), profiles, groups, rng)

    def _with_choices(
        self, drawn: Responses, profiles: Ints, groups: Ints, rng: np.random.Generator
    ) -> Responses:
        choices = draw_choices(self.model, self.probabilities, drawn.scores, profiles, groups, rng)
        return replace(drawn, choices=choices)

    def _respond(
        self,
        latent_groups_of: Callable[[slice], Iterable[Ints]],
        groups: Ints,
        rng: np.random.Generator,
    ) -> Ints:
        model = self.model
        scores = np.zeros((len(model.q.items), len(groups)), np.int8)
        for begin in range(0, len(groups), _ROWS_DRAWN_AT_ONCE):
            rows = slice(begin, begin + _ROWS_DRAWN_AT_ONCE)
            for step, latent_groups in zip(model.steps, latent_groups_of(rows), strict=True):
                if step.option:
                    continue
                probabilities = self.probabilities[step.latent_groups].take(latent_groups)
                passing = rng.random(len(probabilities)) < probabilities
                if step.groups:
                    passing &= np.isin(groups[rows], step.groups)
                if step.score > 1:
                    passing &= scores[step.item, rows] == step.score - 1
                scores[step.item, rows] += passing.view(np.int8)
        return np.ascontiguousarray(scores.T)

    def select(self, items: Sequence[str]) -> Self:
        """The calibration of some of the items, such as those to fix in a later fit.

        Parameters
        ----------
        items : sequence of str

        Returns
        -------
        Calibration
        """
        part, places = self.model.select(items)
        draws = self.draws
        if draws is not None:
            drawn, drawn_places = draws.model.select(items)
            draws = Draws(drawn, draws.probabilities[:, drawn_places], draws.structure_params)
        return replace(self, model=part, probabilities=self.probabilities[places], draws=draws)
