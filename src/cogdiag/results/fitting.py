"""Fit a model to responses."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from cogdiag.checks import require_count
from cogdiag.data import QMatrix, Reading, Responses, as_qmatrix, as_responses
from cogdiag.errors import CogdiagWarning
from cogdiag.estimation.fixing import loaded, with_fixed, with_uncertain_anchors
from cogdiag.estimation.priors import Prior
from cogdiag.estimation.sampler import SampledModel
from cogdiag.estimation.settings import Settings
from cogdiag.estimation.solving import solve
from cogdiag.models.attributewise.choosing import attributewise
from cogdiag.models.groups import groups_with_responses, with_free_items
from cogdiag.models.model import Model
from cogdiag.models.parameters import Parameters
from cogdiag.models.persons.building import for_persons
from cogdiag.models.specify import (
    Bounds,
    Hierarchy,
    ModelChoice,
    ModelOptions,
    TraitChoice,
    with_bounds,
)
from cogdiag.results.attributewise.fit import sampled_fit
from cogdiag.results.fit import Fit


def fit(
    responses: Any,
    q: Any,
    model: ModelChoice = "gdina",
    *,
    monotone: bool = True,
    max_order: int | None = None,
    structure: str | None = None,
    traits: TraitChoice | None = None,
    hierarchy: Hierarchy | None = None,
    levels: int | Mapping[str, int] | None = None,
    graded: int | Mapping[str, int] | None = None,
    free_items: Iterable[str | int] = (),
    fixed: Any = None,
    bounds: Bounds | None = None,
    transitions: Literal["auto", "attribute", "free"] = "auto",
    forgetting: bool = True,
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
        The Q-matrix: a row per item, a column per attribute. With a column ``option`` or
        ``strategy``, a row for each of those.
    model : str, list or mapping
        gdina, lcdm, dina, dino, acdm, llm, crum, rrum, ncrum, nida, nido or gdm; one per item; or
        ``{item: name}``, where items that are left out get gdina. Items with coded options always
        get MC-DINA. For items with several strategies there are msdina, and gms-dina, gms-dino,
        gms-rdina, gms-rdino, gms-acdm, gms-llm and gms-rrum, which the plain names also give.
    monotone : bool
        Mastering one more attribute never lowers a success probability.
    max_order : int, optional
        The highest order of interaction in gdina and lcdm items.
    structure : str, optional
        saturated, independent, loglinear, higher-order, higher-order:1pl or higher-order:2pl. The
        default is saturated up to 4,096 classes (12 attributes), and higher-order:2pl for more or
        for a sparse log. There a higher-order model is sampled one attribute at a time.
    traits : 1 or mapping, optional
        Sample that way however few the attributes are: under one trait, or under several
        correlated ones, given as ``{trait: [attributes]}``.
    hierarchy : list of (prerequisite, attribute), optional
    levels : int or mapping, optional
        The number of levels of all or of named attributes, if more than the Q-matrix shows.
    graded : int or mapping, optional
        The top score of all or of named items, if the Q-matrix has no row per step.
    free_items : list of str
        Items whose parameters may differ between `groups` and occasions.
    fixed : Calibration, path or mapping, optional
        Items to hold at known values: all those that a calibration shares with `q`, or
        ``{item: {pattern: probability}}``.
    bounds : mapping, optional
        ``{item: (lowest, highest)}``, or per item a mapping from a pattern, "guess" or "slip" to
        such a pair. None leaves a side open.
    transitions : {"auto", "attribute", "free"}
        With `occasion`: each attribute is gained or lost by itself, or every pair of profiles has a
        probability of its own. "auto" takes the second if the sample is large enough for it.
    forgetting : bool
        With `occasion`: whether an attribute can be lost.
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
        `occasion` makes it a repeated test, and `covariates` may predict mastery.
        `cogdiag.Reading` has the other options, and can be given whole as `reading`.

    Returns
    -------
    Fit

    Raises
    ------
    CogdiagError
        If the input is not valid, or past a limit.
    """
    options = ModelOptions(
        model=model,
        monotone=monotone,
        max_order=max_order,
        structure=structure,
        traits=traits,
        hierarchy=hierarchy,
        levels=levels,
        graded=graded,
        free_items=free_items,
        fixed=fixed,
        bounds=bounds,
        transitions=transitions,
        forgetting=forgetting,
    )
    settings = Settings(prior, starts, seed, tolerance, max_iterations, threads, estimator, plug_in)
    return read_and_fit(responses, q, Reading.of(**reading), options, settings)


def read_and_fit(
    responses: Any, q: Any, reading: Reading, options: ModelOptions, settings: Settings
) -> Fit:
    """`fit`, with its keywords as values."""
    qmatrix = as_qmatrix(q, graded=options.graded, reading=reading)
    data = as_responses(responses, qmatrix, reading=reading)
    result = fit_of_any_size(data, qmatrix, options, settings)
    for caution in result.cautions:
        warnings.warn(caution, CogdiagWarning, stacklevel=3)
    return result


def fit_of_any_size(data: Responses, q: QMatrix, options: ModelOptions, settings: Settings) -> Fit:
    """Build the model that the options describe for these responses, and fit it as suits it."""
    model = model_for(data, q, options)
    if many := attributewise(model, data, options, settings.plug_in):
        return sampled_fit(*constrained(many, options), data, settings)
    return _maximised(model, data, options, settings)


def fit_checked(data: Responses, q: QMatrix, options: ModelOptions, settings: Settings) -> Fit:
    """The same over a list of the classes, however many they are."""
    return _maximised(model_for(data, q, options), data, options, settings)


def _maximised(model: Model, data: Responses, options: ModelOptions, settings: Settings) -> Fit:
    if settings.starts != "auto":
        require_count("starts", settings.starts, 1)
    model, sampled_model = constrained(model, options)
    return replace(estimate(model, data, settings), sampled_model=sampled_model)


def model_for(data: Responses, q: QMatrix, options: ModelOptions) -> Model:
    """The model of these responses, before any item is fixed or bounded."""
    built = options.specify(q.with_options(data.options), groups_with_responses(data))
    built = for_persons(built, data, options.transitions, options.forgetting)
    if options.free_items:
        built = with_free_items(built, data, q.find_items(options.free_items))
    return built


def constrained(built: Model, options: ModelOptions) -> tuple[Model, SampledModel | None]:
    """The model with its fixed and bounded items; and one to sample, if the first are uncertain."""
    fixed, sampled_model = loaded(options.fixed), None
    if isinstance(fixed, Parameters) and fixed.draws is not None:
        free_model, anchors = with_uncertain_anchors(built, fixed.draws)
        sampled_model = SampledModel(with_bounds(free_model, options.bounds or {}), anchors)
    if fixed is not None:
        built = with_fixed(built, fixed)
    if options.bounds:
        built = with_bounds(built, options.bounds)
    return built, sampled_model


def estimate(
    model: Model,
    responses: Responses,
    settings: Settings = Settings(),  # noqa: B008 (immutable)
    known: Sequence[Parameters] = (),
) -> Fit:
    """Fit a built model to checked responses. Solutions in `known` are further starts."""
    return Fit.of(solve(model, responses, settings, known))
