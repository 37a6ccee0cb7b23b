"""A simulated population, and samples from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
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
from cogdiag.models.persons.views import over_covariates
from cogdiag.models.specify import Hierarchy, ModelChoice, specify
from cogdiag.models.values import are_monotone
from cogdiag.results.fit import Calibration, Fit
from cogdiag.results.simulated import Simulation
from cogdiag.threads import one_blas_thread
from cogdiag.workflows.simulation.attributes import Given, HigherOrder, Tetrachoric
from cogdiag.workflows.simulation.effects import true_effects
from cogdiag.workflows.simulation.groups import Groups, GroupValues
from cogdiag.workflows.simulation.items import FromEffects, FromGuessAndSlip
from cogdiag.workflows.simulation.persons import Persons
from cogdiag.workflows.simulation.ranges import Value
from cogdiag.workflows.simulation.true_values import TrueValues

MOST_RESPONSES = 10**9
_NO_GROUPS = GroupValues()


class Draw(NamedTuple):
    """A sample as plain arrays."""

    truth: Calibration
    responses: Responses
    classes: Ints
    effects: pd.DataFrame | None = None

    @property
    def profiles(self) -> Ints:
        """Each respondent's true profile."""
        return self.truth.model.classes.profiles.T.take(self.classes, axis=1).T

    def scored_with_truth(self) -> Fit:
        """The responses under the true values, without the checks that a user's responses need."""
        return Fit(self.truth, self.responses, sample_of(self.truth.model, self.responses))

    def labelled(self) -> Simulation[Calibration]:
        """The same as tables."""
        data = _labelled(over_covariates(self.truth), self.responses, self.profiles, self.effects)
        if "treatment" in data.responses.columns.difference(self.responses.items):
            data.responses["treatment"] = data.responses["treatment"].astype(int)
        return data


def _labelled(
    truth: Calibration, responses: Responses, profiles: Ints, effects: pd.DataFrame | None = None
) -> Simulation[Calibration]:
    if not are_monotone(truth.model, truth.probabilities):
        truth = replace(truth, model=replace(truth.model, monotone=False))
    return Simulation.of(truth, responses, profiles, effects)


def _require_missing(missing: float) -> None:
    if not (isinstance(missing, Real) and 0 <= missing < 1):
        raise InputError(f"missing is a share from 0 to below 1, not {missing!r}.")


def _require_size(model: Model, n: int) -> None:
    require_count("n", n, 1)
    if n * len(model.q.items) > MOST_RESPONSES:
        raise LimitError(
            f"{n:,} respondents x {len(model.q.items)} items is past the limit of "
            f"{MOST_RESPONSES:,} responses."
        )


def _with_gaps(responses: Responses, missing: float, rng: np.random.Generator) -> Responses:
    if not missing:
        return responses
    scores = responses.scores.copy()
    for item in np.argsort(responses.items):
        scores[rng.random(len(scores)) < missing, item] = MISSING
    return replace(responses, scores=frozen(scores))


@dataclass(frozen=True, eq=False)
class Population:
    """A model, its true values for each seed, and the share of responses that go missing.

    With `persons`, the model and its values are those of the first occasion, at zero covariates.
    With `groups`, they are those of the first group, and `others` gives the rest their classes.
    """

    model: Model
    truth: Callable[[int], Calibration]
    missing: float = 0.0
    persons: Persons | None = None
    groups: Groups | None = None
    others: Callable[[int], Calibration] | None = None

    def __post_init__(self) -> None:
        _require_missing(self.missing)

    def require_size(self, n: int) -> None:
        """Refuse a sample size that is not valid, or past the limit."""
        _require_size(self.model, n)
        if self.persons:
            _require_size(self.model, n * self.persons.n_occasions)
        if self.groups:
            self.groups.codes(n)

    def draw(self, n: int, seed: int) -> Draw:
        """Draw a sample. One seed gives the same true values at every `n`, with other people."""
        truth, rng = self.truth(seed), np.random.default_rng([seed, n])
        if self.persons:
            change = self.persons.change(truth, np.random.default_rng([seed, 0, 2]))
            truth = self.persons.truth(truth, change)
            responses, classes = self.persons.draw(truth, change, n, rng)
            effects = true_effects(truth, change)
        elif self.groups:
            others = self.others(seed) if self.others else truth
            truth = self.groups.truth(truth, others, np.random.default_rng([seed, 0, 3]))
            (responses, classes), effects = truth.draw(self.groups.codes(n), rng), None
        else:
            (responses, classes), effects = truth.draw(np.zeros(n, np.intp), rng), None
        return Draw(truth, _with_gaps(responses, self.missing, rng), classes, effects)


def _sources(
    model: Model, given: TrueValues
) -> tuple[FromEffects | FromGuessAndSlip, Given | HigherOrder | Tetrachoric]:
    """What draws the items' true values, and what draws the attributes'."""
    chosen = given.in_force()
    items = (
        FromGuessAndSlip(model, chosen.guess, chosen.slip, chosen.between)
        if chosen.effects is None
        else FromEffects(model, chosen.effects)
    )
    if chosen.class_proportions is not None:
        return items, Given(model, chosen.class_proportions)
    if chosen.higher_order is not None:
        return items, HigherOrder(model.classes, chosen.higher_order)
    return items, Tetrachoric(model.classes, chosen.base_rate, chosen.correlation)


def population(
    model: Model, given: TrueValues, missing: float = 0.0, grouped: GroupValues = _NO_GROUPS
) -> Population:
    """Check true values, and lay them over a model."""
    model.require_listable()
    parts = _sources(model, given)
    fixed = {part: part.draw(np.random.default_rng(0)) for part in parts if not part.vary}

    def truth(seed: int) -> Calibration:
        rng = np.random.default_rng(seed)
        probabilities, params = (part.draw(rng) if part.vary else fixed[part] for part in parts)
        return Calibration(model, probabilities, params)

    if not grouped.stated:
        persons = Persons(model, given.in_force()) if given.has_persons else None
        return Population(model, truth, missing, persons)
    groups = Groups(model, grouped)
    if given.has_persons:
        raise InputError("groups cannot go with occasions or covariates; a treatment can.")
    others = population(model, grouped.of_others(given)).truth
    return Population(model, truth, missing, groups=groups, others=others)


def _without_classes(
    model: Model, given: TrueValues, missing: float, n: int, seed: int
) -> Simulation[Calibration]:
    """Simulate from the same distribution as a `Population` would, without listing the classes."""
    _require_missing(missing)
    items, attributes = _sources(model, given)
    rng, people = np.random.default_rng(seed), np.random.default_rng([seed, n])
    truth = Calibration(model, items.draw(rng), np.empty(0))
    profiles = attributes.draw_profiles(rng, n, people)
    drawn = truth.responses_with(profiles, np.zeros(n, np.intp), people)
    responses = _with_gaps(drawn, missing, people)
    return _labelled(truth, responses, profiles)


def with_every_option(q: QMatrix) -> QMatrix:
    """Give each multiple-choice item that lists no uncoded option those that any item lists."""
    labels = [label for options in q.options.values() for label in options.labels]
    alike = {
        name: [label for label in labels if label.isdecimal() == own.labels[0].isdecimal()]
        for name, own in q.options.items()
        if len(own.coded) == len(own.labels)
    }
    whole = q.with_options(alike)
    if lone := [name for name, options in whole.options.items() if len(options.labels) < 2]:
        raise InputError(
            f"Item {lone[0]} has no wrong option. Give each a row, of zeros if need be."
        )
    return whole


def cycled(model: ModelChoice, q: QMatrix) -> ModelChoice:
    """Repeat a short list of models over the items."""
    if isinstance(model, list | tuple) and 0 < len(model) < len(q.items):
        return [model[at % len(model)] for at in range(len(q.items))]
    return model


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
    occasions: int | None = None,
    gain: Value | None = None,
    loss: Value | None = None,
    change_correlation: float | None = None,
    covariate: Mapping[str, Value] | None = None,
    treatment: Mapping[str, Value] | None = None,
    groups: int | Sequence[float] | None = None,
    impact: Mapping[str, Any] | None = None,
    dif: Mapping[str, Value] | None = None,
    hierarchy: Hierarchy | None = None,
    missing: float = 0.0,
    seed: int = 0,
) -> Simulation[Calibration]:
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
    occasions : int, optional
        How often each respondent takes the test.
    gain, loss : optional
        From one occasion to the next, the share of those without an attribute who gain it (0.3 by
        default), and of those with it who lose it (0.1).
    change_correlation : float, optional
        The tetrachoric correlation, from 0 (the default) to 1, between gaining or keeping one
        attribute and another.
    covariate, treatment : mapping, optional
        A standard normal covariate, and a treatment that every second person gets. Each maps
        "mastery" (at the first occasion) and "gain" to its effect, in the log odds that
        `Fit.regression` reports; ``{}`` has no effect. Base rates, correlations and gains then
        hold for an untreated person whose covariate is zero.
    groups : int or list of float, optional
        The number of equal groups, or each one's share of `n`. They are named "1", "2" and so on.
    impact : mapping, optional
        The `base_rate`, `correlation`, `higher_order` or `class_proportions` of the groups after
        the first, where it differs.
    dif : mapping, optional
        For some items, what is added in the groups after the first: a number, to every success
        probability, or ``{"guess": a, "slip": b}``.
    hierarchy : list of (prerequisite, attribute), optional
        Profiles that break it are left out, and the others scaled up; base rates shift with that.
    missing : float
        The chance that a response is missing, completely at random.
    seed : int

    Returns
    -------
    Simulation
        With `responses`, `profiles`, `calibration`, `q` and `true_effects`. It unpacks as the
        first two.
    """
    values = TrueValues(
        effects=effects,
        guess=guess,
        slip=slip,
        between=between,
        class_proportions=class_proportions,
        higher_order=higher_order,
        base_rate=base_rate,
        correlation=correlation,
        occasions=occasions,
        gain=gain,
        loss=loss,
        change_correlation=change_correlation,
        covariate=covariate,
        treatment=treatment,
    )
    grouped = GroupValues(groups, impact, dif)
    return simulate_from(as_qmatrix(q), n, model, values, grouped, hierarchy, missing, seed)


@one_blas_thread()
def simulate_from(
    q: QMatrix,
    n: int,
    model: ModelChoice,
    values: TrueValues,
    grouped: GroupValues,
    hierarchy: Hierarchy | None,
    missing: float,
    seed: int,
) -> Simulation[Calibration]:
    """`simulate`, with its true values as one value."""
    require_count("seed", seed, 0)
    built = specify(with_every_option(q), cycled(model, q), hierarchy=hierarchy)
    _require_size(built, n)
    if not (built.is_listable or values.has_persons or grouped.stated):
        return _without_classes(built, values, missing, n, seed)
    source = population(built, values, missing, grouped)
    source.require_size(n)
    return source.draw(n, seed).labelled()
