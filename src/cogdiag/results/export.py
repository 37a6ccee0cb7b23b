"""A fit's chains as ArviZ takes them."""

from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats
from cogdiag.errors import LimitError
from cogdiag.estimation.sampler import Chains
from cogdiag.likelihood.pointwise import log_likelihoods_at_each, points_of
from cogdiag.likelihood.sample import Sample
from cogdiag.models import tables
from cogdiag.models.tables import level_labels

MOST_LOG_LIKELIHOODS = 2**27
_HYPERPARAMETERS = (
    "easiness",
    "log scale of easiness",
    "gap",
    "log scale of gap",
    "gap by size",
    "bend",
    "log scale of bend",
)


def to_arviz(chains: Chains, sample: Sample, index: pd.Index) -> Any:
    """The draws, and the log-likelihood of each respondent under each, as a DataTree."""
    from arviz_base import from_dict  # slow to import

    model, order = chains.draws.model, chains.draws.model.classes.display_order
    if sample.n * len(chains.draws) > MOST_LOG_LIKELIHOODS:
        raise LimitError(
            f"{sample.n:,} respondents x {len(chains.draws):,} draws are past the limit of "
            f"{MOST_LOG_LIKELIHOODS:,} log-likelihoods. The draws themselves are in fit.chains."
        )
    labels, latent_groups = tables.pattern_labels(model)
    drawn = {
        "item_probability": (chains.draws.probabilities[:, latent_groups], ["item_pattern"]),
        "class_proportion": (chains.proportions[:, :, order], ["group", "profile"]),
        "prevalence": (chains.prevalences, ["group", "attribute"]),
        "hyperparameter": (chains.hyperparameters, ["hyperparameter_name"]),
    }
    coords = {
        "item_pattern": [" ".join(pair) for pair in zip(*labels.values(), strict=True)],
        "group": list(model.groups or ["all"]),
        "profile": [model.classes.labels[at] for at in order],
        "attribute": list(level_labels(model)),
        "hyperparameter_name": list(_HYPERPARAMETERS),
        "respondent": index[sample.counted].to_numpy(),
    }
    if model.structure.terms():
        drawn["structure"] = chains.draws.structure_params, ["structure_parameter"]
        coords["structure_parameter"] = tables.structure_names(model)
    pointwise = log_likelihoods(chains, sample.take(np.flatnonzero(sample.counted)))
    groups = {
        "posterior": {name: chains.by_chain(values) for name, (values, _) in drawn.items()},
        "log_likelihood": {"responses": chains.by_chain(pointwise)},
    }
    dims = {name: names for name, (_, names) in drawn.items()} | {"responses": ["respondent"]}
    return from_dict(groups, coords=coords, dims=dims)


def log_likelihoods(chains: Chains, sample: Sample, every: int = 1) -> Floats:
    """Draws x rows: each row's log-likelihood over all classes, for one in `every` draws."""
    draws = chains.draws
    points = points_of(draws.probabilities[::every], chains.proportions[::every])
    return log_likelihoods_at_each(draws.model, points, sample)
