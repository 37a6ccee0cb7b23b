"""Tables of respondents and of prevalence, built a run of rows at a time."""

from itertools import compress
from math import nan

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.data import Responses
from cogdiag.likelihood.attributewise.people import N_DRAWS
from cogdiag.likelihood.attributewise.posterior import Attributewise
from cogdiag.likelihood.attributewise.sample import SparseSample
from cogdiag.models.classes import profile_labels
from cogdiag.models.draws import Draws
from cogdiag.models.links import expit, logit
from cogdiag.models.tables import coefficients_under, level_labels
from cogdiag.uncertainty.prevalence_intervals import stretch_from_totals

_MOST_NAMED_IN_FLAG = 12


def mastery_log(posterior: Attributewise, responses: Responses) -> pd.DataFrame:
    """A row for each respondent and attribute that they answered on."""
    sample, (cells, rows) = posterior.sample, posterior.sample.asked()
    columns = np.argsort(sample.model.structure.skill_of_column)[sample.cells.skills[cells]]
    order = (rows * len(sample.model.structure.skill_of_column) + columns).argsort(kind="stable")
    table = {
        "attribute": pd.Categorical.from_codes(columns[order], level_labels(sample.model)),
        "responses": np.diff(sample.cells.first_entry)[cells[order]].astype(np.int32),
        "mastery": posterior.kept.mastery[cells[order]],
    }
    return pd.DataFrame(table, responses.index[rows], copy=False)


def traits(posterior: Attributewise, responses: Responses) -> pd.DataFrame:
    """Each trait's posterior mean, and its standard deviation."""
    means, variances = (
        np.where(responses.answered[:, None], each, nan) for each in posterior.traits
    )
    columns: dict[str, Floats] = {}
    for at, name in enumerate(posterior.model.traits):
        title = "trait" if len(posterior.model.traits) == 1 else f"trait {name}"
        columns |= {title: means[:, at], f"{title}_se": np.sqrt(variances[:, at])}
    return pd.DataFrame(columns, responses.index)


def described(
    sample: SparseSample, responses: Responses, profiles: Ints, undetermined: Flags
) -> pd.DataFrame:
    """The columns of mastery.csv that follow the probabilities and the traits."""
    columns: dict[str, object] = {
        "profile": np.where(responses.answered, profile_labels(profiles), "")
    }
    if sample.model.groups and responses.groups is not None:
        columns["group"] = np.array(responses.group_names, object)[responses.groups]
    columns["responses"] = np.diff(responses.log.first).astype(np.int32)
    flags = np.where(responses.answered, "", "no responses").astype(object)
    counts, names = undetermined.sum(axis=1), sample.model.q.attributes
    for row in np.flatnonzero(counts * responses.answered):
        few = counts[row] <= _MOST_NAMED_IN_FLAG
        which = (
            ", ".join(compress(names, undetermined[row])) if few else f"{counts[row]} attributes"
        )
        flags[row] = f"undetermined: {which}"
    return pd.DataFrame(columns | {"flag": flags}, responses.index)


def prevalence(posterior: Attributewise, clusters: Ints | None) -> pd.DataFrame:
    """Per group of the model and for all: the share with mastery, and an interval for it.

    The interval's variance is that of the share in the sample, over the draws, and that of
    sampling these respondents.
    """
    sample, structure = posterior.sample, posterior.model.structure
    members = sample.groups == np.arange(structure.n_groups)[:, None]
    weights = (
        np.vstack([members, sample.counted] if structure.n_groups > 1 else members) * sample.weights
    )
    shares = weights / weights.sum(axis=1, keepdims=True).clip(min=1e-300)
    means = sum(
        shares[:, run] @ posterior.marginals_of(run)
        for run in posterior.row_runs(structure.n_skills)
    )
    stretch = 1.0 if clusters is None else _cluster_stretch(posterior, clusters)
    sampling = means * (1 - means) * (shares**2).sum(axis=1, keepdims=True)
    variances = sampling + _variance_over_draws(posterior, shares)
    bounded = np.clip(means, 1e-6, 1 - 1e-6)
    reach = 2 * stretch * np.sqrt(variances) / (bounded * (1 - bounded))
    ends = {"lower": expit(logit(bounded) - reach), "upper": expit(logit(bounded) + reach)}
    table = np.where(
        (weights.sum(axis=1) > 0)[:, None, None],
        np.stack([means, *ends.values()], axis=2),
        nan,
    )
    names = [*posterior.model.groups, ""] if structure.n_groups > 1 else [""]
    index = pd.MultiIndex.from_product(
        [names, level_labels(posterior.model)], names=["group", "attribute"]
    )
    return pd.DataFrame(table.reshape(-1, 3), index, ["prevalence", *ends])


def coefficient_errors(draws: Draws, link: str | None) -> Floats:
    """The standard deviation of each of the items' coefficients."""
    maps = coefficients_under(draws.model, link)
    return np.std(
        [np.concatenate([each.at(drawn) for each in maps]) for drawn in draws.probabilities],
        axis=0,
        ddof=1,
    )


def _variance_over_draws(posterior: Attributewise, shares: Floats) -> Floats:
    drawn = np.array([posterior.shares_in(draw, shares) for draw in range(N_DRAWS)])
    return drawn.var(axis=0, ddof=1)


def _cluster_stretch(posterior: Attributewise, clusters: Ints) -> Floats | float:
    """Per attribute: how many times wider its interval is than among unrelated respondents."""
    if len(present := np.unique(clusters[posterior.sample.counted])) < 2:
        return 1.0
    weights, n_skills = posterior.sample.weights, posterior.model.structure.n_skills
    runs = list(posterior.row_runs(n_skills))
    mean = sum(weights[run] @ posterior.marginals_of(run) for run in runs) / weights.sum()
    totals, squares = np.zeros((clusters.max() + 1, n_skills)), np.zeros(n_skills)
    for run in runs:
        deviations = weights[run, None] * (posterior.marginals_of(run) - mean)
        np.add.at(totals, clusters[run], deviations)
        squares += (deviations**2).sum(axis=0)
    return stretch_from_totals(totals[present], squares)
