"""A fit's chains as ArviZ takes them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.data import Responses
from cogdiag.errors import LimitError
from cogdiag.estimation.sampler import Chains
from cogdiag.likelihood.persons import persons_of
from cogdiag.likelihood.pointwise import log_likelihoods_at_each, person_log_likelihoods, points_of
from cogdiag.likelihood.sample import sample_of
from cogdiag.models import tables
from cogdiag.models.persons.model import PersonModel
from cogdiag.models.tables import level_labels

MOST_LOG_LIKELIHOODS = 2**27
_RESPONDENTS_AT_ONCE = 2_048
_HYPERPARAMETERS = (
    "easiness",
    "log scale of easiness",
    "gap",
    "log scale of gap",
    "gap by size",
    "bend",
    "log scale of bend",
    "pull",
    "log scale of options",
    "lure",
)


def to_arviz(chains: Chains, responses: Responses, n: int) -> Any:
    """The draws, and the log-likelihood of each respondent under each, as a DataTree."""
    from arviz_base import from_dict  # slow to import

    model, order = chains.draws.model, chains.draws.model.classes.display_order
    if n * len(chains.draws) > MOST_LOG_LIKELIHOODS:
        raise LimitError(
            f"{n:,} respondents x {len(chains.draws):,} draws are past the limit of "
            f"{MOST_LOG_LIKELIHOODS:,} log-likelihoods. The draws themselves are in fit.chains."
        )
    parts = list(log_likelihoods(chains, responses))
    rows = np.concatenate([part.rows for part in parts])
    pointwise = np.hstack([part.distinct[:, part.columns] for part in parts])[:, rows.argsort()]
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
        "hyperparameter_name": list(_HYPERPARAMETERS[: chains.hyperparameters.shape[1]]),
        "respondent": responses.index[np.sort(rows)].to_numpy(),
    }
    if model.structure.terms():
        drawn["structure"] = chains.draws.structure_params, ["structure_parameter"]
        coords["structure_parameter"] = tables.structure_names(model)
    groups = {
        "posterior": {name: chains.by_chain(values) for name, (values, _) in drawn.items()},
        "log_likelihood": {"responses": chains.by_chain(pointwise)},
    }
    dims = {name: names for name, (_, names) in drawn.items()} | {"responses": ["respondent"]}
    return from_dict(groups, coords=coords, dims=dims)


class Pointwise(NamedTuple):
    """The log-likelihoods of some respondents."""

    distinct: Floats  # draws x the distinct ones
    columns: Ints  # per respondent, in `distinct`
    rows: Ints  # each one's first input row
    weights: Floats


def log_likelihoods(chains: Chains, responses: Responses, every: int = 1) -> Iterator[Pointwise]:
    """Those of all who count, over all classes and occasions, for one in `every` draws."""
    draws, model = chains.draws[::every], chains.draws.model
    sample = sample_of(model, responses)
    if isinstance(model, PersonModel):
        persons = persons_of(model, responses, sample)
        counted = np.flatnonzero(persons.weights)
        for begin in range(0, len(counted), _RESPONDENTS_AT_ONCE):
            some = persons.take(counted[begin : begin + _RESPONDENTS_AT_ONCE])
            found = person_log_likelihoods(draws, some)
            yield Pointwise(found, np.arange(len(some)), some.first_rows, some.weights)
        return
    examples, patterns = sample.equal_rows.examples, sample.equal_rows.patterns_in_order
    for begin in range(0, len(examples), _RESPONDENTS_AT_ONCE):
        end, points = (
            begin + _RESPONDENTS_AT_ONCE,
            points_of(draws.probabilities, chains.proportions[::every]),
        )
        found = log_likelihoods_at_each(model, points, sample.take(examples[begin:end]))
        places = slice(*patterns.searchsorted([begin, end]))
        rows = sample.canonical_rows[places]
        yield Pointwise(found, patterns[places] - begin, rows, sample.weights[rows])
