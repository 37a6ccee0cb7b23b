"""How often the library chooses the true model, or finds the true Q-matrix."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.checks import require_choice
from cogdiag.diagnostics import item_selection, q_validation
from cogdiag.models.items import ItemModel, item_model
from cogdiag.models.items.base import products
from cogdiag.models.model import Model
from cogdiag.results.summary import CRITERIA
from cogdiag.workflows import discovery
from cogdiag.workflows.study.measures.values import Values, q_recovery, rejections
from cogdiag.workflows.study.outcome import Outcome

CANDIDATES = ("gdina", "dina", "dino", "acdm", "llm", "rrum")
_EXACT = 1e-6


def compare(
    outcome: Outcome,
    models: Sequence[str] = CANDIDATES,
    criteria: Sequence[str] = ("aic", "bic"),
) -> Values:
    """Fit each model by maximum likelihood, with the fitted Q-matrix and structure."""
    names = [criteria] if isinstance(criteria, str) else criteria
    for name in names:
        require_choice("criterion", name, [each for each in CRITERIA if each != "deviance"])
    candidates = [item_model(name) for name in ([models] if isinstance(models, str) else models)]
    given = outcome.estimator
    way = "unconstrained" if given.name == "unconstrained" else "monotone"
    plain = replace(given, name=way, plug_in=True, prior=None)
    fits = [
        replace(plain, model=given.model.with_item_model(each)).fit(outcome.draw.responses)
        for each in candidates
    ]
    are_true = [
        {_form(each)} == {*map(_form, outcome.true_model.item_models)} for each in candidates
    ]
    values: Values = {}
    for name in names:
        best = np.nanargmin([getattr(fit, name) for fit in fits])
        values[f"{name}_right"] = are_true[best] if any(are_true) else None
        values |= {f"{name}_{each.name}": at == best for at, each in enumerate(candidates)}
    return values


def _form(model: ItemModel) -> tuple[Any, ...]:
    """What is the same for one model under two names, such as G-DINA and the LCDM."""
    link = None if model.terms is products else model.link.name
    return model.terms, link, model.shared, model.sees_levels


def select_item_models(outcome: Outcome, **options: Any) -> Values:
    """A choice is right if its model holds; keeping the saturated one, if no reduced one does."""
    fit = outcome.comparable_fit()
    table = item_selection.select_item_models(fit, **options).table
    truth, (items, item_of_test) = outcome.draw.truth, np.unique(table["item"], return_inverse=True)
    true = truth.step_probabilities()[truth.model.steps_of(0)]
    rows = [fit.model.q.row_labels.index(item) for item in items]
    holding = {
        name: _hold(fit.model.with_item_model(item_model(name)), true, rows)
        for name in set(table["model"])
    }
    pairs = zip(table["model"], item_of_test, strict=True)
    holds, chosen = np.array([holding[name][at] for name, at in pairs], bool), table["chosen"]
    hits, either = (np.bincount(item_of_test, each) for each in (holds & chosen, holds | chosen))
    return rejections(table["p"], ~holds) | {"right": (hits > 0) | (either == 0)}


def _hold(model: Model, true: Floats, rows: list[int]) -> list[bool]:
    """Whether the model can give these rows' true probabilities, whatever generated them."""
    found = []
    for at in model.steps_of(0)[rows]:
        step, of_class = model.steps[at], model.latent_groups.of_class[at]
        design, wanted = step.design.matrix[of_class], step.design.model.link.of(true[step.row])
        found.append(np.abs(design @ np.linalg.lstsq(design, wanted)[0] - wanted).max() < _EXACT)
    return found


def validate_q(outcome: Outcome, **options: Any) -> Values:
    """The suggested Q-matrix."""
    fit = outcome.comparable_fit()
    suggested = q_validation.validate_q(fit, seed=outcome.seed, **options).suggested
    return q_recovery(suggested.to_numpy(), outcome.true_model.q.entries, fit.model.q.entries)


def discover_q(outcome: Outcome, **options: Any) -> Values:
    """Learnt attributes are matched to the true ones; a lacking one has no items."""
    from scipy.optimize import linear_sum_assignment

    q = outcome.true_model.q
    graded = dict(zip(q.items, q.max_scores.tolist(), strict=True)) if q.graded else None
    responses = outcome.draw.responses.to_frame().reset_index(drop=True)
    found = discovery.discover_q(responses, graded=graded, seed=outcome.seed, **options).q
    size, width = len(q.attributes), max(len(q.attributes), found.shape[1])
    true, learnt = (
        np.pad(each, ((0, 0), (0, width - each.shape[1])))
        for each in (q.entries, found.reindex(list(q.row_labels), fill_value=0).to_numpy())
    )
    _, order = linear_sum_assignment((true[:, :, None] != learnt[:, None]).sum(axis=0))
    return q_recovery(learnt[:, order], true) | {"attributes": found.shape[1] == size}
