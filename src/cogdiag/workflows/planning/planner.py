"""Find the smallest sample that meets a target."""

from numbers import Real
from typing import Any

import pandas as pd

from cogdiag.checks import require_count
from cogdiag.errors import InputError
from cogdiag.estimation.sampler import FOR_CLASSIFYING
from cogdiag.models.specify import Hierarchy, ModelChoice
from cogdiag.threads import count_threads, one_blas_thread
from cogdiag.workflows.planning.assumptions import assumed, from_pilot
from cogdiag.workflows.planning.ceiling import Lengthening, ceiling, lengthen
from cogdiag.workflows.planning.curve import LEAST_N, Curve, Targets, Z, search, sketch
from cogdiag.workflows.planning.result import Plan
from cogdiag.workflows.simulation.estimators import ESTIMATORS, PARAMETRIC, Estimator
from cogdiag.workflows.simulation.population import TRUE_VALUES
from cogdiag.workflows.simulation.ranges import require_keys

_DEFAULT_RMSE = 0.05
_SKETCHED_TO = 1600  # a curve that never meets its target is shown this far
_LARGE_SAMPLE = 6400  # stands for endless data, where a ceiling can only be simulated


def plan(
    q: Any = None,
    model: ModelChoice | None = None,
    *,
    accuracy: float | None = None,
    rmse: float | None = None,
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
        Replications on each side of the answer; by default 8 to 120, fewer for large samples.
    seed : int
    threads : int, optional
        By default one per core. The result does not depend on it.
    **true_values
        Without a pilot: `guess`, `slip`, `between` (here "even" by default), `effects`,
        `base_rate`, `correlation`, `higher_order` or `class_proportions`, as in
        `cogdiag.simulate`. Ranges are drawn anew for each simulated sample. Equal items would
        flatter a prior that learns from them. So unless the plan is for plug-in maximum
        likelihood, guess and slip default to (0.1, 0.3); under "auto" and "bayes", `between` also
        defaults to "random".

    Returns
    -------
    Plan
    """
    targets = _targets(accuracy, rmse)
    _check_options(method, max_n, reps, seed, threads)
    require_keys("plan()", true_values, TRUE_VALUES)
    stated = [k for k, v in (true_values | {"hierarchy": hierarchy}).items() if v is not None]
    plug_in = bool(plug_in) or accuracy is None or estimator not in PARAMETRIC
    if pilot is None:
        shrinks = estimator in ("auto", "bayes")
        population, lines = assumed(
            q, model, hierarchy, true_values, shrinks_items=shrinks, samples=not plug_in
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
    if accuracy is None and rmse is None:
        lines.append(f"Target: an RMSE of {_DEFAULT_RMSE} for the item probabilities (default).")
    with one_blas_thread():
        known = ceiling(population, method, seed)
        curve = Curve(population, chosen, known, seed, count_threads(threads))
        return _conclude(curve, targets, int(max_n), reps, _described(chosen, lines))


def _targets(accuracy: float | None, rmse: float | None) -> Targets:
    for name, value, example in (("accuracy", accuracy, 0.8), ("rmse", rmse, 0.05)):
        if value is not None and not (isinstance(value, Real) and 0 < value < 1):
            raise InputError(f"{name} lies between 0 and 1, such as {example}; not {value!r}.")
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


def _described(estimator: Estimator, lines: list[str]) -> tuple[str, ...]:
    model = estimator.model
    classified = ""
    if estimator.parametric:
        way = "plug-in" if estimator.plug_in else "posterior"
        classified = f", and {way} {estimator.method.upper()} classification"
    assumptions = [
        f"Model: {model.title}, {len(model.q.items)} items, {len(model.q.attributes)} attributes. "
        "It and the Q-matrix are right, and no response is missing.",
        *lines,
        f"Analysis: {ESTIMATORS[estimator.name]}{classified} of the same N respondents.",
    ]
    if model.leaves_attributes_open:
        assumptions.append(
            f"The items tell apart only {len(model.equivalence_classes)} of the "
            f"{len(model.classes)} profiles, which no sample size mends."
        )
    return tuple(assumptions)


def _conclude(
    curve: Curve, targets: Targets, max_n: int, reps: int | None, assumptions: tuple[str, ...]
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
    fitted = curve.fitted().loc[:max_n]
    lowest, highest = (targets.smallest_n(fitted, z) for z in (-Z, Z))
    attributes = pd.Index(curve.population.model.q.attributes, name="attribute")
    return Plan(
        n,
        (lowest, highest) if n and lowest else None,
        targets,
        float(top),
        float(top_se),
        pd.Series(curve.known.attributes, attributes, name="ceiling"),
        curve.points(),
        fitted,
        None if n else _lengthening(curve, targets.accuracy),
        assumptions,
    )


def _lengthening(curve: Curve, accuracy: float | None) -> Lengthening | None:
    if accuracy is None:
        return None
    goal = accuracy + min(0.01, (1 - accuracy) / 4)  # room for the loss in a finite sample
    if goal <= curve.known.profile or not curve.estimator.parametric:
        return None
    return lengthen(curve.population, curve.estimator.method, goal, curve.seed)
