"""The binary steps of a multiple-choice item, and the options that they stand for."""

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.data import QMatrix, Responses
from cogdiag.data.responses import Chosen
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
    q, places = model.q, dict[int, list[int]]()
    for at, step in enumerate(model.steps):
        if step.option:
            places.setdefault(step.item, []).append(at)
    for item, steps in places.items():
        columns, options = slice(steps[0], steps[-1] + 1), q.options[q.items[item]]
        if (chosen := responses.choices.get(q.items[item])) is None:
            binary[:, columns] = -1
            continue
        own = [model.steps[at].option for at in steps]
        found = [-1, *map(options.find, chosen.labels)]
        by_code = np.array(
            [[-1 if at < each else at == each for each in own] for at in found], np.int8
        )
        is_wrong = responses.scores[:, item] == 0
        binary[:, columns] = by_code.take((chosen.codes + 1) * is_wrong, axis=0)


def draw_choices(
    model: Model,
    probabilities: Floats,
    scores: Ints,
    profiles: Ints,
    groups: Ints,
    rng: np.random.Generator,
) -> dict[str, Chosen]:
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
    return {name: Chosen(chosen, q.options[name].labels) for name, chosen in codes.items()}


def option_probabilities(passing: Floats) -> Floats:
    """Options x ..., from an item's steps x ...: the last option is what the steps leave."""
    left = np.cumprod(1 - passing, axis=0)
    return np.concatenate([passing[:1], passing[1:] * left[:-1], left[-1:]])


def step_probabilities(options: Floats) -> Floats:
    """The other way round."""
    return (options / np.cumsum(options[::-1], axis=0)[::-1])[:-1]
