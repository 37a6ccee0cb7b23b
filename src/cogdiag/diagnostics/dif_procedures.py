"""Which models the tests of DIF are made in: what the groups share, and what is freed."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cogdiag import progress
from cogdiag.diagnostics.dif_design import rao_scott
from cogdiag.diagnostics.dif_effects import copies_by_step
from cogdiag.diagnostics.dif_score import score_tests
from cogdiag.diagnostics.likelihood_ratio import deviance_gap, require_likelihood
from cogdiag.diagnostics.wald import (
    ChiSquare,
    chi_square,
    holm,
    refit_for,
    require_maximum_likelihood,
    wald_test,
)
from cogdiag.errors import UnavailableError
from cogdiag.interface import option
from cogdiag.models.links import IDENTITY
from cogdiag.models.model import Model
from cogdiag.results.fit import Fit
from cogdiag.threads import map_in_threads
from cogdiag.uncertainty.information import information
from cogdiag.uncertainty.sampling_design import has_design

MOST_ROUNDS = 10
_NEAR_BOUND = 1e-3


class ItemTest(NamedTuple):
    """One item's test."""

    outcome: ChiSquare
    fit: Fit  # in which the item is freed


class Tests(NamedTuple):
    """Those of all items."""

    freed: Fit
    tests: dict[str, ItemTest]
    shared: set[str]  # the anchors that were found
    settled: bool


def _freeing(fit: Fit, copies: dict[str, Any], items: Iterable[str]) -> Model:
    return replace(fit.model, monotone=False, copies={item: copies[item] for item in items})


def why_no_score(fit: Fit) -> str:
    """What the score test does not allow for; empty if it can be made."""
    if fit.responses.clusters is not None:
        return "clusters"
    return "chosen options" if any(step.option for step in fit.model.steps) else ""


def by_scores(fit: Fit, copies: dict[str, Any], alpha: float) -> Tests:
    """Once any item is flagged, test each in a model where the other suspects are freed.

    An item with DIF that the groups share makes fair ones look biased the other way. So every item
    with p up to `alpha` is a suspect, though it may be far from being flagged.
    """
    if obstacle := why_no_score(fit):
        raise UnavailableError(
            f"The score test does not allow for {obstacle}. Use {option('method', 'wald')}."
        )
    current = refit_for("The model with shared items", fit, _freeing(fit, copies, ()))
    outcomes, suspects = score_tests(current, current, copies), set[str]()
    new = _below(outcomes, alpha) if _flagged(outcomes, alpha) else set()
    for _ in range(MOST_ROUNDS):
        if not new:
            break
        suspects |= new
        current = current.refit(_freeing(fit, copies, suspects))
        others = score_tests(current, current, [item for item in copies if item not in suspects])
        outcomes, new = outcomes | others, _below(others, alpha)
    with progress.task("DIF tests of the suspected items", len(suspects)) as advance:

        def test(item: str) -> dict[str, ChiSquare]:
            sharing = current.refit(_freeing(fit, copies, suspects - {item}))
            advance(1)
            return score_tests(sharing, sharing, [item])

        for found in map_in_threads(test, sorted(suspects), fit.settings.n_threads):
            outcomes |= found
    freed = refit_for("The model with freed items", fit, _freeing(fit, copies, copies))
    tests = {item: ItemTest(outcome, freed) for item, outcome in outcomes.items()}
    return Tests(freed, tests, set(copies) - suspects, not new)


def confirmed(
    fit: Fit, copies: dict[str, Any], tests: dict[str, ItemTest], alpha: float
) -> dict[str, ItemTest]:
    """Give each item its score test instead, where that has the larger p.

    Wald tests flag fair items if a group's own answers barely determine its classes, and score
    tests do if shared items have DIF. The larger p holds the level wherever either test does.
    """
    suspects = _flagged({item: each.outcome for item, each in tests.items()}, alpha)
    shared = refit_for("The model with shared items", fit, _freeing(fit, copies, ()))
    current = shared.refit(_freeing(fit, copies, suspects)) if suspects else shared
    scores = score_tests(shared, current, copies)
    return {
        item: each._replace(outcome=scores[item]) if scores[item].p > each.outcome.p else each
        for item, each in tests.items()
    }


def _below(outcomes: dict[str, ChiSquare], alpha: float) -> set[str]:
    return {item for item, each in outcomes.items() if each.p <= alpha}


def _flagged(outcomes: dict[str, ChiSquare], alpha: float) -> set[str]:
    adjusted = holm(np.array([each.p for each in outcomes.values()]))
    return {item for item, p in zip(outcomes, adjusted, strict=True) if p <= alpha}


def purified(fit: Fit, copies: dict[str, Any], method: str, alpha: float | None) -> Tests:
    """Test again with the items that pass at `alpha` as anchors; without `alpha`, just once."""
    shared: set[str] = set()
    tried = [shared]
    while True:
        freed, tests = _test_items(fit, copies, shared, method)
        passing = {item for item, each in tests.items() if alpha and each.outcome.p > alpha}
        if passing in tried or len(tried) > MOST_ROUNDS:
            return Tests(freed, tests, shared, passing == shared)
        tried.append(shared := passing)


def _test_items(
    fit: Fit, copies: dict[str, Any], shared: set[str], method: str
) -> tuple[Fit, dict[str, ItemTest]]:
    """Test every item in `copies`, while the groups share the others of `shared`."""
    freeing = partial(_freeing, fit, copies)
    others = set(copies) - shared
    freed = refit_for("The model with freed items", fit, freeing(others))
    require_maximum_likelihood(freed, "A DIF test")
    if method == "lr":
        require_likelihood(freed)
    elif not all(_has_estimate_on_bound(freed, item) for item in others):
        information(freed)  # once, before the threads ask for it
    with progress.task("DIF tests", len(copies)) as advance:

        def test(item: str) -> ItemTest:
            advance(1)
            large = freed.refit(freeing(others | {item})) if item in shared else freed
            if method == "wald" and not _has_estimate_on_bound(large, item):
                return ItemTest(_wald(large, item), large)
            small = freed if item in shared else freed.refit(freeing(others - {item}))
            df = large.model.n_item_params - small.model.n_item_params
            gap = deviance_gap(small, large)
            if has_design(large):
                return ItemTest(rao_scott(gap, df, small, item, copies[item]), large)
            return ItemTest(chi_square(gap, df), large)

        refits = method == "lr" or shared or any(_has_estimate_on_bound(freed, i) for i in others)
        n_threads = fit.settings.n_threads if refits else 1
        return freed, dict(zip(copies, map_in_threads(test, list(copies), n_threads), strict=True))


def _has_estimate_on_bound(fit: Fit, item: str) -> bool:
    """Such an estimate has next to no variance, so a Wald test would flag a fair item."""
    on_bound = fit.model.on_bound(fit.estimates.probabilities, within=_NEAR_BOUND)
    return any(
        on_bound[s.latent_groups].any() for steps in copies_by_step(fit.model, item) for s in steps
    )


def _wald(fit: Fit, item: str) -> ChiSquare:
    probabilities, rows = fit.estimates.probabilities, copies_by_step(fit.model, item)
    latent_groups = slice(rows[0][0].latent_groups.start, rows[-1][-1].latent_groups.stop)
    differences, gradients = [], []
    for steps in rows:
        design, own = (
            steps[0].design,
            slice(steps[0].latent_groups.start, steps[-1].latent_groups.stop),
        )
        link, weights = design.model.link, np.linalg.pinv(design.matrix)
        if design.is_saturated:
            link, weights = IDENTITY, np.eye(design.n_latent_groups)
        elif design.mix:  # near the copies' mean, their coefficients are linear in them
            mean = probabilities[own].reshape(len(steps), -1).mean(axis=0)
            link, weights = IDENTITY, np.linalg.pinv(design.jacobian(mean))
        contrasts = np.kron(np.diff(np.eye(len(steps)), axis=0), weights)
        differences.append(contrasts @ link.of(probabilities[own]))
        margins = own.start - latent_groups.start, latent_groups.stop - own.stop
        gradients.append(np.pad(contrasts / link.slope(probabilities[own]), ((0, 0), margins)))
    covariance = information(fit).latent_groups[latent_groups].of(np.vstack(gradients))
    return wald_test(np.concatenate(differences), covariance)
