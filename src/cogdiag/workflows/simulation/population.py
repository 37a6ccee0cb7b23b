"""A simulated population, and samples from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cogdiag.arrays import Ints, frozen
from cogdiag.checks import require_count
from cogdiag.data import QMatrix, Responses, as_qmatrix
from cogdiag.data.responses import MISSING
from cogdiag.errors import InputError, LimitError
from cogdiag.likelihood.sample import sample_of
from cogdiag.models.model import Model
from cogdiag.models.specify import Hierarchy, ModelChoice, specify
from cogdiag.models.values import are_monotone
from cogdiag.results.fit import Calibration, Fit
from cogdiag.threads import one_blas_thread
from cogdiag.workflows.simulation.attributes import Given, HigherOrder, Tetrachoric
from cogdiag.workflows.simulation.items import FromEffects, FromGuessAndSlip
from cogdiag.workflows.simulation.ranges import Value

MOST_RESPONSES = 10**9
DEFAULTS = {"guess": 0.2, "slip": 0.2, "between": "random", "base_rate": 0.5, "correlation": 0.5}
# Each row lists ways to say the same thing, of which only one can be used; the last is the default.
_WAYS = (
    (("effects",), ("guess", "slip", "between")),
    (("class_proportions",), ("higher_order",), ("base_rate", "correlation")),
)
TRUE_VALUES = tuple(name for ways in _WAYS for way in ways for name in way)


@dataclass(frozen=True, eq=False)
class Simulation:
    """Simulated data, and the truth behind them.

    Attributes
    ----------
    responses : DataFrame
        Respondents x items.
    profiles : DataFrame
        Respondents x attributes: the true profiles.
    calibration : Calibration
        The true values.
    """

    responses: pd.DataFrame
    profiles: pd.DataFrame
    calibration: Calibration

    @property
    def q(self) -> pd.DataFrame:
        """The Q-matrix."""
        return self.calibration.model.q.to_frame()


class Draw(NamedTuple):
    """A sample as plain arrays."""

    truth: Calibration
    responses: Responses
    classes: Ints

    @property
    def profiles(self) -> Ints:
        """Each respondent's true profile."""
        return self.truth.model.classes.profiles.T.take(self.classes, axis=1).T

    def scored_with_truth(self) -> Fit:
        """The responses under the true values, without the checks that a user's responses need."""
        return Fit(self.truth, self.responses, sample_of(self.truth.model, self.responses))

    def labelled(self) -> Simulation:
        """The same as tables."""
        model, truth = self.truth.model, self.truth
        if not are_monotone(model, truth.probabilities):
            truth = replace(truth, model=replace(model, monotone=False))
        profiles = pd.DataFrame(self.profiles, columns=list(model.q.attributes), copy=False)
        return Simulation(self.responses.to_frame(), profiles, truth)


@dataclass(frozen=True, eq=False)
class Population:
    """A model, its true values for each seed, and the share of responses that go missing."""

    model: Model
    truth: Callable[[int], Calibration]
    missing: float = 0.0

    def __post_init__(self) -> None:
        if not (isinstance(self.missing, Real) and 0 <= self.missing < 1):
            raise InputError(f"missing is a share from 0 to below 1, not {self.missing!r}.")

    def require_size(self, n: int) -> None:
        """Refuse a sample size that is not valid, or past the limit."""
        require_count("n", n, 1)
        if n * len(self.model.q.items) > MOST_RESPONSES:
            raise LimitError(
                f"{n:,} respondents x {len(self.model.q.items)} items is past the limit of "
                f"{MOST_RESPONSES:,} responses."
            )

    def draw(self, n: int, seed: int) -> Draw:
        """Draw a sample. One seed gives the same true values at every `n`, with other people."""
        truth, rng = self.truth(seed), np.random.default_rng([seed, n])
        responses, classes = truth.draw(np.zeros(n, np.intp), rng)
        if self.missing:
            scores = responses.scores.copy()
            for item in np.argsort(responses.items):
                scores[rng.random(n) < self.missing, item] = MISSING
            responses = replace(responses, scores=frozen(scores))
        return Draw(truth, responses, classes)


def in_force(given: Mapping[str, Any]) -> dict[str, Any]:
    """The true values that were given, with the defaults that they leave room for."""
    chosen = {name: value for name, value in given.items() if value is not None}
    for ways in _WAYS:
        used = [way for way in ways if chosen.keys() & set(way)] or [ways[-1]]
        if len(used) > 1:
            first, second = (next(name for name in way if name in chosen) for way in used[:2])
            raise InputError(f"Give {first} or {second}, not both.")
        chosen = {name: DEFAULTS[name] for name in used[0] if name in DEFAULTS} | chosen
    return chosen


def population(model: Model, given: Mapping[str, Any], missing: float = 0.0) -> Population:
    """Check the keywords of `simulate` that set true values, and lay them over a model."""
    chosen = in_force(given)
    items = (
        FromEffects(model, chosen["effects"])
        if "effects" in chosen
        else FromGuessAndSlip(model, chosen["guess"], chosen["slip"], chosen["between"])
    )
    attributes: Given | HigherOrder | Tetrachoric
    if "class_proportions" in chosen:
        attributes = Given(model, chosen["class_proportions"])
    elif "higher_order" in chosen:
        attributes = HigherOrder(model.classes, chosen["higher_order"])
    else:
        attributes = Tetrachoric(model.classes, chosen["base_rate"], chosen["correlation"])
    fixed = cache(lambda part: part.draw(np.random.default_rng(0)))

    def truth(seed: int) -> Calibration:
        rng = np.random.default_rng(seed)
        parts = items, attributes
        probabilities, params = (part.draw(rng) if part.vary else fixed(part) for part in parts)
        return Calibration(model, probabilities, params)

    return Population(model, truth, missing)


def cycled(model: ModelChoice, q: QMatrix) -> ModelChoice:
    """Repeat a short list of models over the items."""
    if isinstance(model, list | tuple) and 0 < len(model) < len(q.items):
        return [model[at % len(model)] for at in range(len(q.items))]
    return model


@one_blas_thread()
def simulate(
    q: Any,
    n: int,
    model: ModelChoice = "gdina",
    *,
    guess: Value | None = None,
    slip: Value | None = None,
    between: str | None = None,
    effects: Mapping[str, Value] | None = None,
    base_rate: Value | None = None,
    correlation: Any = None,
    higher_order: Mapping[str, Value] | None = None,
    class_proportions: Mapping[str, float] | pd.Series | None = None,
    hierarchy: Hierarchy | None = None,
    missing: float = 0.0,
    seed: int = 0,
) -> Simulation:
    """Simulate responses to a test.

    A true value is a number, a pair ``(low, high)`` to draw from for each item or attribute, or a
    mapping from each name to one of those.

    Parameters
    ----------
    q : DataFrame, array or path
        The Q-matrix; `random_q` makes one.
    n : int
        The number of respondents.
    model : str, list or mapping
        As in `cogdiag.fit`. A list shorter than the test is repeated.
    guess, slip : optional
        Success with none of an item's attributes, and failure with all; 0.2 by default. Under
        NIDA and NIDO they belong to the attributes.
    between : {"random", "even"}, optional
        Where partial mastery lies between those two: at random (the default), or in equal steps
        on the model's scale. Either way mastery never lowers success.
    effects : mapping, optional
        Instead of guess and slip, logit values of "intercept", "main" and "interaction", and of
        "e" for DINA and DINO.
    base_rate : optional
        The share who have mastered each attribute; 0.5 by default.
    correlation : float or matrix, optional
        The tetrachoric correlations of the attributes; 0.5 by default.
    higher_order : mapping, optional
        Instead of those two, each attribute's "slope" and "intercept" on a standard normal trait.
    class_proportions : mapping or Series, optional
        Or ``{profile: proportion}``.
    hierarchy : list of (prerequisite, attribute), optional
        Profiles that break it are left out, and the others scaled up; base rates shift with that.
    missing : float
        The chance that a response is missing, completely at random.
    seed : int

    Returns
    -------
    Simulation
        With `responses`, `profiles`, `calibration` and `q`.
    """
    require_count("seed", seed, 0)
    qmatrix = as_qmatrix(q)
    items = {"guess": guess, "slip": slip, "between": between, "effects": effects}
    attributes = {
        "base_rate": base_rate,
        "correlation": correlation,
        "higher_order": higher_order,
        "class_proportions": class_proportions,
    }
    built = specify(qmatrix, cycled(model, qmatrix), hierarchy=hierarchy)
    source = population(built, items | attributes, missing)
    source.require_size(n)
    return source.draw(n, seed).labelled()
