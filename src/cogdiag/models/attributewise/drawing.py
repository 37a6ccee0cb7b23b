"""Draw new respondents from a model whose classes are not listed."""

from dataclasses import replace

import numpy as np

from cogdiag.arrays import Ints
from cogdiag.data import Responses
from cogdiag.models.attributewise.model import TraitModel
from cogdiag.models.parameters import Parameters


def draw_respondents(
    values: Parameters, n: int, rng: np.random.Generator
) -> tuple[Responses, Ints]:
    """So many respondents of each group, and their true profiles."""
    model = values.model
    assert isinstance(model, TraitModel)
    groups = np.arange(model.n_groups).repeat(n)
    profiles = model.structure.draw_profiles(values.structure_params, groups, rng)
    drawn = values.responses_with(profiles, groups, rng)
    return (
        replace(drawn, groups=groups, group_names=model.groups) if model.groups else drawn
    ), profiles
