"""Fit a model to responses."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Literal

import numpy as np

from cogdiag import progress
from cogdiag.checks import require_count
from cogdiag.data import Reading, Responses, as_qmatrix, as_responses
from cogdiag.data.names import listing
from cogdiag.errors import CogdiagWarning, InputError
from cogdiag.estimation import summary
from cogdiag.estimation.calibration import Calibration
from cogdiag.estimation.convergence import Convergence, mixing_of
from cogdiag.estimation.fixing import loaded, with_fixed, with_uncertain_anchors
from cogdiag.estimation.priors import Prior
from cogdiag.estimation.problem import Problem
from cogdiag.estimation.result import Fit
from cogdiag.estimation.sample import Sample, sample_of
from cogdiag.estimation.sampler import FOR_EVERYTHING, Chains, SampledModel
from cogdiag.estimation.settings import Settings
from cogdiag.estimation.shrinkage import learn_prior
from cogdiag.estimation.solving import calibration_of, solve
from cogdiag.models.model import Model
from cogdiag.models.specify import Bounds, Hierarchy, ModelChoice, specify, with_bounds


def fit(
    responses: Any,
    q: Any,
    model: ModelChoice = "gdina",
    *,
    monotone: bool = True,
    max_order: int | None = None,
    structure: str = "saturated",
    hierarchy: Hierarchy | None = None,
    levels: int | Mapping[str, int] | None = None,
    graded: int | Mapping[str, int] | None = None,
    free_items: Iterable[str | int] = (),
    fixed: Any = None,
    bounds: Bounds | None = None,
    prior: Prior | Literal["auto"] | None = None,
    estimator: Literal["ml", "bayes"] = "ml",
    plug_in: bool = False,
    starts: int | Literal["auto"] = "auto",
    seed: int = 0,
    tolerance: float = 1e-6,
    max_iterations: int = 10_000,
    threads: int | None = None,
    **reading: Any,
) -> Fit:
    """Fit a cognitive diagnosis model.

    Parameters
    ----------
    responses : DataFrame, array or path
        A row per respondent. Columns are matched to the Q-matrix by name, where both have names.
    q : DataFrame, array or path
        The Q-matrix: a row per item, a column per attribute.
    model : str, list or mapping
        gdina, lcdm, dina, dino, acdm, llm, crum, rrum, ncrum, nida, nido or gdm; one per item; or
        ``{item: name}``, where items that are left out get gdina.
    monotone : bool
        Mastering one more attribute never lowers a success probability.
    max_order : int, optional
        The highest order of interaction in gdina and lcdm items.
    structure : str
        saturated, independent, loglinear, higher-order, higher-order:1pl or higher-order:2pl.
    hierarchy : list of (prerequisite, attribute), optional
    levels : int or mapping, optional
        The number of levels of all or of named attributes, if more than the Q-matrix shows.
    graded : int or mapping, optional
        The top score of all or of named items, if the Q-matrix has no row per step.
    free_items : list of str
        Items whose parameters may differ between `groups`.
    fixed : Calibration, path or mapping, optional
        Items to hold at known values: all those that a calibration shares with `q`, or
        ``{item: {pattern: probability}}``.
    bounds : mapping, optional
        ``{item: (lowest, highest)}``, or per item a mapping from a pattern, "guess" or "slip" to
        such a pair. None leaves a side open.
    prior : "auto" or Prior, optional
        Bayes-modal estimation, for small samples.
    estimator : {"ml", "bayes"}
        Whether the estimates maximise the likelihood, or are posterior means.
    plug_in : bool
        Take the estimates as true in what is said about respondents, as GDINA and Mplus do. By
        default, that allows for what the data leave unknown about the parameters.
    starts : "auto" or int
        The number of starts; "auto" searches for longer where the starts disagree.
    seed : int
    tolerance : float
        EM ends when a step moves no parameter by this much.
    max_iterations : int
    threads : int, optional
        By default one per core. The result does not depend on it.
    **reading
        `groups`, `weights` and `clusters` (a column's name, or a value per row), `id` (a column's
        name), `missing` (codes that mean no response) and `key` (the right option of each item).
        `cogdiag.Reading` has the other options, and can be given whole as `reading`.

    Returns
    -------
    Fit

    Raises
    ------
    CogdiagError
        If the input is not valid, or past a limit.
    """
    if starts != "auto":
        require_count("starts", starts, 1)
    settings = Settings(prior, starts, seed, tolerance, max_iterations, threads, estimator, plug_in)
    how = Reading.of(**reading)
    qmatrix = as_qmatrix(q, graded=graded, reading=how)
    data = as_responses(responses, qmatrix, reading=how)
    built = specify(
        qmatrix,
        model,
        monotone=monotone,
        max_order=max_order,
        structure=structure,
        hierarchy=hierarchy,
        levels=levels,
        groups=groups_with_responses(data),
    )
    if free := [free_items] if isinstance(free_items, str) else list(free_items):
        built = with_free_items(built, data, qmatrix.find_items(free))
    fixed, sampled_model = loaded(fixed), None
    if isinstance(fixed, Calibration) and fixed.draws is not None:
        free_model, anchors = with_uncertain_anchors(built, fixed.draws)
        sampled_model = SampledModel(with_bounds(free_model, bounds or {}), anchors)
    if fixed is not None:
        built = with_fixed(built, fixed)
    if bounds:
        built = with_bounds(built, bounds)
    result = replace(estimate(built, data, settings), sampled_model=sampled_model)
    for caution in summary.cautions(result):
        warnings.warn(caution, CogdiagWarning, stacklevel=2)
    return result


def groups_with_responses(responses: Responses, rows: Any = None) -> list[str]:
    """The groups that have a response in `rows` (by default, in any row) that carries weight."""
    if responses.groups is None:
        return []
    rows = responses.answered if rows is None else rows
    if responses.weights is not None:
        rows = rows & (responses.weights > 0)
    return [responses.group_names[code] for code in np.unique(responses.groups[rows])]


def with_free_items(model: Model, responses: Responses, items: Iterable[int]) -> Model:
    """Give each group its own copy of these items; a group that never took one shares a copy."""
    if model.n_groups < 2:
        raise InputError("Items can be freed only between two or more groups: give `groups`.")
    copies = {}
    for item in items:
        takers = groups_with_responses(responses, responses.scores[:, item] >= 0)
        if model.item_models[model.q.item_of_row.tolist().index(item)].shared:
            raise InputError(
                f"Item {model.q.items[item]} cannot be freed: under NIDA and NIDO its parameters "
                "belong to the attributes."
            )
        if len(takers) > 1:
            first = tuple(g for g, name in enumerate(model.groups) if name not in takers[1:])
            copies[model.q.items[item]] = (
                first,
                *((model.groups.index(name),) for name in takers[1:]),
            )
    freed = replace(model, copies=copies)
    if clashes := {step.label for step in freed.steps if step.groups} & set(model.q.row_labels):
        raise InputError(f"Rename item {min(clashes)}: a freed item's copy takes that name.")
    return freed


def estimate(
    model: Model,
    responses: Responses,
    settings: Settings = Settings(),  # noqa: B008 (immutable)
    known: Sequence[Calibration] = (),
) -> Fit:
    """Fit a built model to checked responses. Solutions in `known` are further starts."""
    sample = sample_of(model, responses)
    _require_responses(model, sample)
    with progress.task(f"Fitting {model.title}") as advance:
        problem, prior = Problem(model, sample, settings.n_threads, advance), None
        if settings.prior is not None:
            prior = learn_prior(problem) if settings.prior == "auto" else settings.prior.on(model)
            problem = problem.with_prior(prior.answers, prior.sizes)
        search = solve(problem, settings, known)
    best, others = search.best, search.heights[1:]
    convergence = Convergence(
        "converged" if best.converged else "iteration_limit",
        best.steps,
        best.last_change,
        (best.objective, *sorted(others, reverse=True)),
    )
    found = Fit(calibration_of(search), responses, sample, convergence, prior, settings)
    return bayesian(found) if settings.estimator == "bayes" else found


def bayesian(found: Fit) -> Fit:
    """Sample from a maximum until the chains agree, and take their means as the estimates."""
    judge, own = cache(mixing_of), replace(found, sampled_model=None)
    chains = own.run_chains(FOR_EVERYTHING, lambda so_far: judge(so_far).converged)
    settings = replace(found.settings, estimator="bayes")
    return replace(at_posterior_means(found, chains), mixing=judge(chains), settings=settings)


def at_posterior_means(found: Fit, chains: Chains) -> Fit:
    """The same fit, with the means of the draws as its estimates."""
    model, given = found.model, found.settings.prior
    own = given if isinstance(given, Prior) else Prior()
    prior, description = own.on(model), "learnt from the items and attributes together"
    if own is given:
        description += f", with {prior.description}"
    probabilities, params = chains.draws.means()
    return replace(
        found,
        estimates=replace(found.estimates, probabilities=probabilities, structure_params=params),
        prior=replace(prior, description=description),
        uncertainty=chains,
    )


def _require_responses(model: Model, sample: Sample) -> None:
    if not sample.n:
        raise InputError("No respondent has any response.")
    outcomes = np.concatenate([rows.outcome[rows.n_groups + 1 :] for rows in sample.chunks])
    taken = np.bincount(outcomes // 2, minlength=len(model.steps)) > 0
    idle = [model.steps[at] for at in np.flatnonzero(~taken)]
    if labels := [step.label for step in idle if step.row not in model.fixed_rows]:
        raise InputError(
            f"Nobody responded to {listing(labels)}, so there is nothing to estimate there. "
            "Remove it from the Q-matrix."
        )
