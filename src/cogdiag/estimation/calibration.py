"""A model with its values, and no data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats, Ints, frozen
from cogdiag.checks import require_count
from cogdiag.data import Responses, as_qmatrix, as_responses
from cogdiag.estimation import tables, values
from cogdiag.estimation.draws import Draws
from cogdiag.estimation.sample import sample_of
from cogdiag.models.model import Model
from cogdiag.models.specify import ModelChoice, specify
from cogdiag.threads import one_blas_thread

if TYPE_CHECKING:
    from cogdiag.estimation.result import Fit

_ROWS_DRAWN_AT_ONCE = 16_384


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """A model and its values: all that scoring, simulating and planning need.

    Attributes
    ----------
    model : Model
    probabilities : ndarray
        The success probability of each of the model's cells.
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

    def __repr__(self) -> str:
        model, q = self.model, self.model.q
        return f"<Calibration: {model.title}, {len(q.items)} items, K = {len(q.attributes)}>"

    @classmethod
    def from_probabilities(
        cls,
        q: Any,
        item_probabilities: Mapping[str, Mapping[str, float]] | pd.DataFrame,
        class_proportions: Mapping[str, float] | pd.Series | pd.DataFrame,
        model: ModelChoice = "gdina",
        **options: Any,
    ) -> "Calibration":
        """Build a calibration from known values.

        Parameters
        ----------
        q : DataFrame, array or path
            The Q-matrix.
        item_probabilities : mapping or DataFrame
            ``{item: {pattern: probability}}``, or a table like `Fit.item_probabilities`. A pattern
            lists the item's own attributes in Q-column order. Values are kept within
            [1e-4, 1 - 1e-4], and must be ones that `model` can give.
        class_proportions : mapping, Series or DataFrame
            ``{profile: proportion}``, or a column per group. Where profiles are left out and no
            `hierarchy` is given, the hierarchy that leaves exactly these is taken; if there is
            none, the others have proportion zero.
        model : str, list or mapping
            The item models, as in `cogdiag.fit`.
        **options
            `max_order`, `structure`, `hierarchy`, `levels` and `monotone` (by default, whether the
            values are), as in `cogdiag.fit`.

        Returns
        -------
        Calibration
        """
        qmatrix, shares = as_qmatrix(q), values.proportion_table(class_proportions)
        if options.get("hierarchy") is None:
            options["hierarchy"] = values.implied_hierarchy(qmatrix, list(shares.index))
        groups = list(shares.columns) if shares.shape[1] > 1 else []
        built = specify(qmatrix, model, groups=groups, **options)
        probabilities = values.cell_probabilities(built, item_probabilities)
        if "monotone" not in options:
            built = replace(built, monotone=values.are_monotone(built, probabilities))
        return cls(built, probabilities, values.structure_params(built, shares))

    @property
    def plug_in(self) -> "Calibration":
        """The same values, taken as true."""
        return self if self.draws is None else replace(self, draws=None)

    @cached_property
    def proportions(self) -> Floats:
        """Groups x classes, in the model's own order."""
        return frozen(self.model.structure.proportions(self.structure_params))

    def step_probabilities(self, classes: slice | Ints = slice(None)) -> Floats:
        """Steps x classes, in the model's own order: the chance of passing each step."""
        cells = self.model.cells
        return self.probabilities.take(cells.of_class[:, classes] + cells.first[:-1, None])

    @property
    def item_probabilities(self) -> pd.DataFrame:
        """The success probability of each item and pattern of its attributes."""
        return tables.item_probabilities(self.model, self.probabilities)

    def probabilities_by_item(self) -> dict[str, dict[str, float]]:
        """The same as ``{item: {pattern: probability}}``, which `from_probabilities` takes."""
        return tables.by_item(self.model, self.probabilities)

    @property
    def guess_slip(self) -> pd.DataFrame:
        """Per item: success with none of its attributes, and failure with all of them."""
        return tables.guess_slip(self.model, self.probabilities)

    @property
    def class_proportions(self) -> pd.Series | pd.DataFrame:
        """The proportion of each profile; with groups, a column for each."""
        return tables.class_proportions(self.model, self.proportions)

    @property
    def structure_coefficients(self) -> pd.DataFrame:
        """A higher-order structure's slopes and intercepts, or a log-linear one's effects."""
        return tables.structure_coefficients(self.model, self.structure_params)

    @one_blas_thread()
    def coefficients(self, link: str | None = None) -> pd.DataFrame:
        """Each item's intercept, main effects and interactions (`e` for DINA and DINO).

        Parameters
        ----------
        link : {"identity", "logit", "log"}, optional
            The scale; by default each item's own.

        Returns
        -------
        DataFrame
            Columns item, term, kind, link and estimate.
        """
        return tables.coefficients(tables.coefficients_under(self.model, link), self.probabilities)

    def evaluate(self, responses: Any, **reading: Any) -> "Fit":
        """Score responses at these values, estimating nothing.

        Parameters
        ----------
        responses : DataFrame, array or path
            Named columns may be any subset of the items.
        **reading
            `groups`, `weights`, `clusters`, `id`, `missing` and `key`, as in `cogdiag.fit`.

        Returns
        -------
        Fit
        """
        from cogdiag.estimation.result import Fit  # which holds a Calibration

        data = as_responses(responses, self.model.q, subset=True, **reading)
        return Fit(self.plug_in, data, sample_of(self.model, data), uncertainty=self.draws)

    def simulate(self, n: int, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Draw respondents from the model.

        Parameters
        ----------
        n : int
            How many; with groups, how many of each, and the responses get a column "group".
        seed : int

        Returns
        -------
        responses, profiles : DataFrame
        """
        require_count("n", n, 1)
        require_count("seed", seed, 0)
        model = self.model
        groups = np.arange(model.n_groups).repeat(n)
        drawn, classes = self.draw(groups, np.random.default_rng(seed))
        responses = pd.DataFrame(drawn.scores.copy(), columns=list(model.q.items))
        if model.groups:
            responses.insert(0, "group", np.array(model.groups)[groups])
        profiles = pd.DataFrame(model.classes.profiles[classes], columns=list(model.q.attributes))
        return responses, profiles

    def draw(self, groups: Ints, rng: np.random.Generator) -> tuple[Responses, Ints]:
        """Draw one respondent for each group code; return the responses and the true classes."""
        model, chances = self.model, rng.random(len(groups))
        classes = np.empty(len(groups), np.intp)
        for group, proportions in enumerate(self.proportions):
            members, edges = groups == group, proportions.cumsum()
            classes[members] = edges.searchsorted(chances[members] * edges[-1], "right")
        drawn = Responses(frozen(self.respond(classes, groups, rng)), model.q.items)
        if model.groups:
            drawn = replace(drawn, groups=groups, group_names=model.groups)
        return drawn, classes

    def respond(self, classes: Ints, groups: Ints, rng: np.random.Generator) -> Ints:
        """Draw the item scores of respondents whose classes and groups are known."""
        model = self.model
        scores = np.zeros((len(model.q.items), len(classes)), np.int8)
        for begin in range(0, len(classes), _ROWS_DRAWN_AT_ONCE):
            rows = slice(begin, begin + _ROWS_DRAWN_AT_ONCE)
            for step, cell_of_class in zip(model.steps, model.cells.of_class, strict=True):
                chances = self.probabilities[step.cells].take(cell_of_class.take(classes[rows]))
                passing = rng.random(len(chances)) < chances
                if step.groups:
                    passing &= np.isin(groups[rows], step.groups)
                if step.score > 1:
                    passing &= scores[step.item, rows] == step.score - 1
                scores[step.item, rows] += passing.view(np.int8)
        return np.ascontiguousarray(scores.T)

    def select(self, items: Sequence[str]) -> "Calibration":
        """The calibration of some of the items, such as those to fix in a later fit.

        Parameters
        ----------
        items : sequence of str

        Returns
        -------
        Calibration
        """
        part, cells = self.model.select(items)
        draws = self.draws
        if draws is not None:
            drawn, drawn_cells = draws.model.select(items)
            draws = Draws(drawn, draws.probabilities[:, drawn_cells], draws.structure_params)
        return replace(self, model=part, probabilities=self.probabilities[cells], draws=draws)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the calibration as versioned JSON, which `cogdiag.load` reads.

        Parameters
        ----------
        path : path
        """
        from cogdiag.estimation.storage import save  # pydantic is slow to import

        save(self, path)
