"""How far an item that is freed across groups differs between them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats
from cogdiag.models.model import Model
from cogdiag.models.steps import Step
from cogdiag.results.fit import Fit


def copies_by_step(model: Model, item: str) -> list[list[Step]]:
    """For each step of an item, its copies."""
    at, by_name = model.q.items.index(item), dict[str, list[Step]]()
    for step in model.steps:
        if step.item == at:
            by_name.setdefault(step.name, []).append(step)
    return list(by_name.values())


def describe_items(fit: Fit, freed: Mapping[str, Fit]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of effects and of probabilities, from a fit per item in which it is freed."""
    groups, sample = fit.model.groups, fit.sample
    answered = (fit.responses.scores >= 0) & sample.counted[:, None]
    took = np.array([answered[sample.groups == group].any(axis=0) for group in range(len(groups))])
    effects, probabilities = [], []
    for item, own in freed.items():
        model, takers = own.model, took[:, fit.model.q.items.index(item)]
        steps = copies_by_step(model, item)
        scores = _expected_scores(own, [copies for copies in steps if not copies[0].option])
        scores[~takers] = np.nan
        gaps, shares = scores[1:] - scores[0], own.group_sizes @ own.estimates.proportions / own.n
        sizes = zip(groups[1:], gaps @ shares, np.abs(gaps) @ shares, strict=True)
        effects += [(item, *each) for each in sizes]
        probabilities += [
            (
                copy.name,
                groups[group],
                key,
                own.estimates.probabilities[latent_group],
            )
            for copies in steps
            for copy in copies
            for key, latent_group in model.patterns(copy).items()
            for group in copy.groups
            if takers[group]
        ]
    return (
        pd.DataFrame(effects, columns=["item", "group", "signed", "unsigned"]),
        pd.DataFrame(probabilities, columns=["item", "group", "pattern", "probability"]),
    )


def _expected_scores(fit: Fit, steps: list[list[Step]]) -> Floats:
    """Groups x classes, for one item."""
    model = fit.model
    passing = np.empty((len(steps), model.n_groups, len(model.classes)))
    for probabilities, copies in zip(passing, steps, strict=True):
        at = next(at for at, step in enumerate(model.steps) if step is copies[0])
        for copy in copies:
            by_latent_group = fit.estimates.probabilities[copy.latent_groups]
            probabilities[list(copy.groups)] = by_latent_group[model.latent_groups.of_class[at]]
    return passing.cumprod(axis=0).sum(axis=0)
