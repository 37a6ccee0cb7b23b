"""The binary steps of a multiple-choice item, and the options that they stand for."""

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.data import QMatrix, Responses
from cogdiag.models.items.options import own_options
from cogdiag.models.model import Model
from cogdiag.models.steps import Step


def chains_of(model: Model) -> list[list[Step]]:
    """The steps of each item with coded options, or of each group's copy of it, in Q's order."""
    chains: dict[tuple[int, tuple[int, ...]], list[Step]] = {}
    for step in (model.steps[at] for at in model.display_order):
        if model.q.items[step.item] in model.q.options:
            chains.setdefault((step.item, step.groups), []).append(step)
    return list(chains.values())


def options_of_groups(q: QMatrix, step: Step) -> Flags:
    """The step's latent groups x its item's options: those that speak to the group."""
    own = own_options(step.design.model.vectors, step.design.examples)
    return np.pad(own, [(0, 0), (0, len(q.options[q.items[step.item]].labels) - own.shape[1])])


def recode_choices(model: Model, responses: Responses, binary: Ints) -> None:
    """Write the responses to the wrong options' steps, which those take who chose no earlier one.

    A wrong answer whose option is not known, or not one of the model's, takes none.
    """
    chosen: dict[int, Ints] = {}
    for name, options in model.q.options.items():
        item = model.q.items.index(name)
        if (choices := responses.choices.get(name)) is None:
            chosen[item] = np.zeros(len(binary), np.int8)
            continue
        places = np.array([*map(options.find, choices.categories), -1], np.int8)
        chosen[item] = places[choices.codes] * (responses.scores[:, item] == 0)
    for at, step in enumerate(model.steps):
        if step.option:
            binary[:, at] = np.where(
                chosen[step.item] < step.option, -1, chosen[step.item] == step.option
            )


def draw_choices(
    model: Model,
    probabilities: Floats,
    scores: Ints,
    profiles: Ints,
    groups: Ints,
    rng: np.random.Generator,
) -> dict[str, pd.Categorical]:
    """The options that respondents with these scores, profiles and groups choose, by item."""
    q = model.q
    if not q.options:
        return {}
    # Whoever is wrong, and passes no step, chooses the last option.
    last = {name: len(options.labels) - 1 or -1 for name, options in q.options.items()}
    codes = {name: np.where(scores[:, q.items.index(name)], 0, last[name]) for name in last}
    for step, latent_groups in zip(model.steps, model.latent_groups_of(profiles), strict=True):
        if step.option:
            chosen = codes[q.items[step.item]]
            passing = rng.random(len(chosen)) < probabilities[step.latent_groups].take(
                latent_groups
            )
            if step.groups:
                passing &= np.isin(groups, step.groups)
            chosen[passing & (chosen > step.option)] = step.option
    return {
        name: pd.Categorical.from_codes(chosen, pd.Index(q.options[name].labels))
        for name, chosen in codes.items()
    }


def option_probabilities(passing: Floats) -> Floats:
    """Options x ..., from an item's steps x ...: the last option is what the steps leave."""
    left = np.cumprod(1 - passing, axis=0)
    return np.concatenate([passing[:1], passing[1:] * left[:-1], left[-1:]])


def step_probabilities(options: Floats) -> Floats:
    """The other way round."""
    return (options / np.cumsum(options[::-1], axis=0)[::-1])[:-1]
