"""The item models among which the search chooses."""

from functools import cache

import numpy as np

from cogdiag.data import as_qmatrix
from cogdiag.engine.mstep import allocate_work
from cogdiag.engine.q_vectors import Forms, Scratch
from cogdiag.models.constraints import item_constraints
from cogdiag.models.specify import specify
from cogdiag.workflows.discovery.masks import all_profiles

USUAL_MODELS = ("dina", "dino", "llm", "gdina")


@cache
def forms_of(models: tuple[str, ...], largest: int) -> Forms:
    """These models for items of up to `largest` attributes; with one attribute they are alike."""
    pairs = [(1, "gdina"), *((size, name) for size in range(2, largest + 1) for name in models)]
    sizes, names = zip(*pairs, strict=True)
    q = as_qmatrix((np.arange(largest) < np.array(sizes)[:, None]).astype(int))
    model = specify(q, list(names))
    items, feasible = item_constraints(model)
    order, (of_class, first) = model.display_order, model.latent_groups
    of_pattern = of_class[:, model.classes.find(all_profiles(largest))] + first[:-1, None]
    return Forms(
        items._replace(blocks=items.blocks[order]),
        np.searchsorted(sizes, np.arange(largest + 2)),
        np.array([len(model.steps[at].design.terms) for at in order]),
        np.ascontiguousarray(of_pattern[order]),
        np.array(feasible),
    )


def allocate_scratch(forms: Forms) -> Scratch:
    """Working memory for `choose_vectors`."""
    n_patterns, n_latent_groups = forms.group_of_pattern.shape[1], len(forms.feasible)
    return Scratch(
        np.empty(n_patterns, np.int64),
        np.empty(2 * n_patterns),
        np.empty(2 * n_latent_groups),
        np.empty(n_latent_groups),
        np.empty(n_patterns),
        *allocate_work(forms.items),
    )
