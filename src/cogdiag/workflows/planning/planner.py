"""Find the smallest sample that meets a target."""

from dataclasses import replace
from numbers import Real
from typing import Any

import pandas as pd

from cogdiag.checks import require_count
from cogdiag.errors import InputError
from cogdiag.estimation.sampler import FOR_CLASSIFYING
from cogdiag.interface import option
from cogdiag.models.specify import Hierarchy, ModelChoice
from cogdiag.threads import count_threads, one_blas_thread
from cogdiag.workflows.planning.assumptions import assumed, from_pilot, in_words
from cogdiag.workflows.planning.ceiling import Ceiling, Lengthening, ceiling, lengthen
from cogdiag.workflows.planning.curve import (
    LEAST_N,
    AccuracyCurve,
    Curve,
    Targets,
    Z,
    search,
    sketch,
)
from cogdiag.workflows.planning.effect import Effect, Size, WithEffect, stated_effect
from cogdiag.workflows.planning.power import PowerCurve
from cogdiag.workflows.planning.result import Detection, Plan
from cogdiag.workflows.simulation.effects import DIFFERENCE, GROWTH, LEVEL
from cogdiag.workflows.simulation.estimators import ESTIMATORS, PARAMETRIC, Estimator
from cogdiag.workflows.simulation.population import Population
from cogdiag.workflows.simulation.true_values import OF_PERSONS, TrueValues

_DEFAULT_RMSE, _DEFAULT_POWER = 0.05, 0.8
_BY_LIKELIHOOD = ("monotone", "unconstrained", "auto")
# Of EM in a plan for power. In small samples, a slope on loss can creep to its bound for ever.
_MOST_STEPS = 300
_SKETCHED_TO = 1600  # a curve that never meets its target is shown this far
_LARGE_SAMPLE = 6400  # stands for endless data, where a ceiling can only be simulated


def plan(
    q: Any = None,
    model: ModelChoice | None = None,
    *,
    accuracy: float | None = None,
    rmse: float | None = None,
    growth: Size | None = None,
    growth_difference: Size | None = None,
    odds_ratio: Size | None = None,
    predictor: str | None = None,
    power: float | None = None,
    pilot: Any = None,
    hierarchy: Hierarchy | None = None,
    estimator: str = "monotone",
    plug_in: bool = False,
    method: str = "eap",
    max_n: int = 25_600,
    reps: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    **true_values: Any,
) -> Plan:
    """Find by simulation how many respondents a test needs.

    Parameters
    ----------
    q : DataFrame, array or path
        The Q-matrix; by default the pilot's.
    model : str, list or mapping, optional
        As in `cogdiag.simulate`; by default the pilot's, or else gdina.
    accuracy : float, optional
        The share of the sample whose whole profile is to be right.
    rmse : float, optional
        The root mean square error of the item probabilities. Without any target it is 0.05; with
        two, both must be met.
    growth, growth_difference, odds_ratio : float or mapping, optional
        Instead of those targets, one effect to detect, in every attribute or in those named: the
        change in the share of masters from the first occasion to the last; the difference in that
        between two equal arms; or the odds ratio of `predictor`. That is on mastery or, if there
        are several `occasions`, on gain.
    predictor : {"covariate", "treatment"}, optional
        A standard normal covariate (the default), or two equal arms.
    power : float, optional
        The probability that each attribute's own two-sided 5% test detects it; 0.8 by default.
    pilot : Fit, Calibration or path, optional
        Estimates to take as the true values.
    hierarchy : list of (prerequisite, attribute), optional
    estimator : str
        "monotone" or "unconstrained" maximum likelihood; "auto" for ``prior="auto"``; "bayes" for
        posterior means; or the nonparametric "conjunctive", "disjunctive" or "general".
    plug_in : bool
        Plan for classifications that take the estimates as true, as in `cogdiag.fit`. Without a
        target for accuracy they always do, which is much quicker.
    method : {"eap", "map"}
        How respondents are classified, as in `Fit.classify`.
    max_n : int
        The largest sample to try.
    reps : int, optional
        Replications on each side of the answer; by default 8 to 120, fewer for large samples,
        and 16 to 300 for power.
    seed : int
    threads : int, optional
        By default one per core. The result does not depend on it.
    **true_values
        Without a pilot: `guess`, `slip`, `between` (here "even" by default), `effects`,
        `base_rate`, `correlation`, `higher_order` or `class_proportions`, as in
        `cogdiag.simulate`. Ranges are drawn anew for each simulated sample. Equal items would
        flatter a prior that learns from them. So unless the plan is for plug-in maximum
        likelihood, guess and slip default to (0.1, 0.3); under "auto" and "bayes", `between` also
        defaults to "random". With an effect to detect, with or without a pilot: `occasions`,
        `gain`, `loss`, `change_correlation`, `covariate` and `treatment`.

    Returns
    -------
    Plan
    """
    values, of_persons = TrueValues.of(**true_values).split()
    sizes = {GROWTH: growth, DIFFERENCE: growth_difference, "odds_ratio": odds_ratio}
    effect = stated_effect(sizes, predictor, of_persons)
    targets = _targets(accuracy, rmse, power, effect)
    _check_options(method, max_n, reps, seed, threads)
    if effect is None and of_persons.stated:
        raise InputError(f"{next(iter(of_persons.stated))} needs {_an_effect()}.")
    stated = [*values.stated, *([] if hierarchy is None else ["hierarchy"])]
    plug_in = bool(plug_in) or accuracy is None or estimator not in PARAMETRIC
    if pilot is None:
        shrinks = estimator in ("auto", "bayes")
        population, lines = assumed(
            q, model, hierarchy, values, shrinks_items=shrinks, samples=not plug_in
        )
    elif stated:
        raise InputError(f"Give {stated[0]} or a pilot, not both: the pilot has the true values.")
    else:
        population, lines = from_pilot(pilot, q, model)
    population.require_size(max_n)
    chosen = Estimator(population.model, estimator, method, "auto", plug_in, FOR_CLASSIFYING)
    if targets.rmse and not chosen.parametric:
        raise InputError(
            "A nonparametric classifier estimates no item probabilities: give accuracy."
        )
    if accuracy is None and rmse is None and effect is None:
        lines.append(f"Target: an RMSE of {_DEFAULT_RMSE} for the item probabilities (default).")
    if effect and estimator not in _BY_LIKELIHOOD:
        raise InputError(f"A plan for power takes the estimator {', '.join(_BY_LIKELIHOOD)}.")
    with one_blas_thread():
        known, n_threads = ceiling(population, method, seed), count_threads(threads)
        if effect is None:
            curve = AccuracyCurve(population, chosen, seed, n_threads, known)
            return _conclude(curve, targets, int(max_n), reps, _described(chosen, lines))
        population, more = _with_effect(population, of_persons, effect)
        population.require_size(max_n)
        transitions = "attribute" if effect.needs(of_persons).in_force().occasions else "auto"
        chosen = replace(chosen, starts=1, transitions=transitions, max_iterations=_MOST_STEPS)
        powers = PowerCurve(population, chosen, seed, n_threads, effect.kind)
        assumptions = _described(chosen, lines + more, effect)
        powers.require_identified()
        least = powers.first_size(power or _DEFAULT_POWER, max_n)
        n = search(powers, targets, int(max_n), reps, least)
        detection = Detection(effect, powers.weakest)
        return replace(_plan(powers, known, targets, n, max_n, assumptions), detection=detection)


def _an_effect() -> str:
    return f"an effect to detect: {option(GROWTH)}, {option(DIFFERENCE)} or {option('odds_ratio')}"


def _with_effect(
    population: Population, given: TrueValues, effect: Effect
) -> tuple[Population, list[str]]:
    """The population with occasions and covariates that give the effect, and those in words."""
    values = effect.needs(given).in_force()
    shown = {name: value for name, value in values.stated.items() if name in OF_PERSONS}
    if effect.kind == GROWTH:
        del shown["gain"]  # it follows from the growth
    persons = WithEffect(population.model, values, effect)
    return replace(population, persons=persons), in_words(shown, given)


def _targets(
    accuracy: float | None, rmse: float | None, power: float | None, effect: Effect | None
) -> Targets:
    examples = ("accuracy", accuracy, 0.8), ("rmse", rmse, 0.05), ("power", power, 0.8)
    for name, value, example in examples:
        if value is not None and not (isinstance(value, Real) and 0 < value < 1):
            raise InputError(f"{name} lies between 0 and 1, such as {example}; not {value!r}.")
    if effect and (accuracy or rmse):
        raise InputError("Plan for an effect and for accuracy or RMSE in turn; take the larger N.")
    if effect:
        return Targets(None, None, float(power or _DEFAULT_POWER))
    if power:
        raise InputError(f"power needs {_an_effect()}.")
    if accuracy is None and rmse is None:
        return Targets(None, _DEFAULT_RMSE)
    return Targets(accuracy and float(accuracy), rmse and float(rmse))


def _check_options(
    method: str, max_n: int, reps: int | None, seed: int, threads: int | None
) -> None:
    if method not in ("eap", "map"):
        raise InputError(f"A plan classifies by eap or map, not {method!r}.")
    require_count("max_n", max_n, 2 * LEAST_N)
    require_count("seed", seed, 0)
    if reps is not None:
        require_count("reps", reps, 3)
    if threads is not None:
        require_count("threads", threads, 1)


def _described(
    estimator: Estimator, lines: list[str], effect: Effect | None = None
) -> tuple[str, ...]:
    model = estimator.model
    assumptions = [
        f"Model: {model.title}, {len(model.q.items)} items, {len(model.q.attributes)} attributes. "
        "It and the Q-matrix are right, and no response is missing.",
        *lines,
        *(_testing(estimator, effect) if effect else [_classifying(estimator)]),
    ]
    if model.leaves_attributes_open:
        assumptions.append(
            f"The items tell apart only {len(model.equivalence_classes)} of the "
            f"{len(model.classes)} profiles, which no sample size mends."
        )
    return tuple(assumptions)


def _classifying(estimator: Estimator) -> str:
    classified = ""
    if estimator.parametric:
        way = "plug-in" if estimator.plug_in else "posterior"
        classified = f", and {way} {estimator.method.upper()} classification"
    return f"Analysis: {ESTIMATORS[estimator.name]}{classified} of the same N respondents."


def _testing(estimator: Estimator, effect: Effect) -> list[str]:
    ways = [ESTIMATORS[estimator.name], "plug-in standard errors"]
    if estimator.transitions == "attribute":
        ways.append("a transition per attribute")
    if effect.kind == DIFFERENCE:
        ways.append("the arms as groups")
    return [
        f"Analysis: {', '.join(ways)}. Each attribute has a two-sided test at {LEVEL:.0%}, not "
        "adjusted for the others.",
        "N counts all respondents. Nobody drops out, and they are independent: whole classes or "
        "schools need more.",
    ]


def _conclude(
    curve: AccuracyCurve,
    targets: Targets,
    max_n: int,
    reps: int | None,
    assumptions: tuple[str, ...],
) -> Plan:
    top, top_se = curve.known.profile, curve.known.standard_error
    if not curve.estimator.parametric:  # which stays short of the true values at any size
        sketch(curve, _LARGE_SAMPLE)
        curve.simulate({_LARGE_SAMPLE: 8})
        top, top_se = curve.points().loc[_LARGE_SAMPLE, ["accuracy", "accuracy_se"]]
    if (targets.accuracy or 0) < top:
        n = search(curve, targets, max_n, reps)
    else:
        n = None
        sketch(curve, min(_SKETCHED_TO, max_n))
    known = curve.known._replace(profile=float(top), standard_error=float(top_se))
    found = _plan(curve, known, targets, n, max_n, assumptions)
    return found if n else replace(found, lengthening=_lengthening(curve, targets.accuracy))


def _plan(
    curve: Curve,
    known: Ceiling,
    targets: Targets,
    n: int | None,
    max_n: int,
    assumptions: tuple[str, ...],
) -> Plan:
    fitted = curve.fitted().loc[:max_n]
    lowest, highest = (targets.smallest_n(fitted, z) for z in (-Z, Z))
    attributes = pd.Index(curve.population.model.q.attributes, name="attribute")
    return Plan(
        n,
        (lowest, highest) if n and lowest else None,
        targets,
        known.profile,
        known.standard_error,
        pd.Series(known.attributes, attributes, name="ceiling"),
        curve.points(),
        fitted,
        None,
        assumptions,
    )


def _lengthening(curve: AccuracyCurve, accuracy: float | None) -> Lengthening | None:
    if accuracy is None:
        return None
    goal = accuracy + min(0.01, (1 - accuracy) / 4)  # room for the loss in a finite sample
    if goal <= curve.known.profile or not curve.estimator.parametric:
        return None
    return lengthen(curve.population, curve.estimator.method, goal, curve.seed)
