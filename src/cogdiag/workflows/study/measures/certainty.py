"""Whether intervals and probabilities are as sure as they say."""

from typing import Any

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.diagnostics.accuracy import accuracy
from cogdiag.diagnostics.standard_errors import standard_errors
from cogdiag.models.model import Model
from cogdiag.models.tables import pattern_labels
from cogdiag.results.fit import Calibration
from cogdiag.workflows.study.measures.values import Values, covered
from cogdiag.workflows.study.outcome import Outcome

N_BINS = 10


def coverage(outcome: Outcome, **options: Any) -> Values:
    """Each latent group counts once, however many patterns it has."""
    fit, truth = outcome.comparable_fit(), outcome.draw.truth
    errors = standard_errors(fit, seed=outcome.seed, **options)
    items = errors.items.iloc[np.unique(pattern_labels(fit.model)[1], return_index=True)[1]]
    values: Values = {
        "items": covered(_true_probabilities(fit.model, truth), items["lower"], items["upper"]),
        "untested": items["lower"].isna(),
    }
    if fit.model.groups != truth.model.groups or truth.model.structure.differs_by_person:
        return values
    shares, classes = truth.proportions[:, truth.model.classes.display_order], errors.classes
    values["classes"] = covered(shares.ravel(), classes["lower"], classes["upper"])
    if fit.is_sampled:
        pooled = fit.group_sizes @ truth.proportions @ truth.model.classes.reaching() / fit.n
        ends = fit.prevalence_interval
        values["prevalence"] = covered(pooled, ends["lower"], ends["upper"])
    return values


def _true_probabilities(model: Model, truth: Calibration) -> Floats:
    """For each of a model's latent groups, the true mean success of the people in it."""
    by_class, parts = truth.step_probabilities(), []
    for step, of_class in zip(model.steps, model.latent_groups.of_class, strict=True):
        group = min(step.groups[0] if step.groups else 0, truth.model.n_groups - 1)
        alike = (s.name == step.name and s.serves(group) for s in truth.model.steps)
        true, shares = by_class[[*alike].index(True)], truth.proportions[group]
        parts.append(np.bincount(of_class, shares * true) / np.bincount(of_class, shares))
    return np.concatenate(parts)


def calibration(outcome: Outcome) -> Values:
    """Nothing for an estimator that only classifies."""
    if outcome.probabilities is None:
        return {}
    rows, classes = outcome.draw.responses.answered, outcome.true_model.classes
    true, assigned = outcome.draw.profiles[rows], outcome.assigned[rows]
    p, has, said = outcome.probabilities[rows], classes.reaching(true), classes.reaching(assigned)
    claimed = np.where(said, p, 1 - p)
    values: Values = {"attribute_claimed": claimed, "attribute_excess": claimed - (said == has)}
    if outcome.fit is not None:
        whole = accuracy(outcome.fit, outcome.estimator.method).test
        right = (assigned == true).all(axis=1).mean()
        values |= {"profile_claimed": whole, "profile_excess": whole - right}
    values["brier"] = (p - has) ** 2
    bins = np.minimum(p * N_BINS, N_BINS - 1).astype(int)
    for at in range(N_BINS):
        within = bins == at
        figures = {"share": within, "claimed": p[within], "actual": has[within]}
        values |= {f"bin{at}_{name}": each for name, each in figures.items()}
    return values
