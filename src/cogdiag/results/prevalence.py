"""How common mastery and each profile are among a solution's respondents, as tables."""

from math import nan

import numpy as np
import pandas as pd

from cogdiag.errors import UnavailableError
from cogdiag.estimation.solution import Solution
from cogdiag.interface import option
from cogdiag.likelihood import undetermined
from cogdiag.models import tables
from cogdiag.threads import one_blas_thread
from cogdiag.uncertainty.prevalence_intervals import cluster_stretch, covering, pooled_limits


def class_proportions(fit: Solution) -> pd.Series:
    """The model's proportion of each profile, over all groups together."""
    pooled = fit.group_sizes @ fit.estimates.proportions / (fit.sample.n or nan)
    return tables.class_proportions(fit.model, pooled[None])


@one_blas_thread()
def shares(fit: Solution) -> pd.Series:
    """The share of the respondents who have mastered each attribute."""
    means = fit.sample.weights @ fit.posterior.marginals / (fit.sample.n or nan)
    return pd.Series(means, tables.level_labels(fit.model), name="prevalence")


@one_blas_thread()
def shares_by_group(fit: Solution) -> pd.DataFrame:
    """The same for each group and occasion, as rows."""
    model, sample = fit.model, fit.sample
    members = (sample.groups == np.arange(model.n_groups)[:, None]) * sample.weights
    means = (
        members @ fit.posterior.marginals / np.where(fit.group_sizes, fit.group_sizes, nan)[:, None]
    )
    labels = tables.level_labels(model).to_frame(index=False)
    return labels.merge(tables.group_labels(model), how="cross").assign(prevalence=means.T.ravel())


@one_blas_thread()
def intervals(fit: Solution) -> pd.DataFrame:
    """Columns prevalence, lower and upper."""
    if not (fit.is_sampled or fit.mixing):
        raise UnavailableError(
            "An interval for prevalence needs a model estimated on these respondents, "
            f"without {option('plug_in', True)}."
        )
    limits = pooled_limits(fit.mastery_chains, fit.group_sizes, fit.identification)
    stretch = None
    if (clusters := fit.responses.clusters) is not None:
        stretch = cluster_stretch(fit.posterior.marginals, fit.sample, clusters)
    lower, upper = covering(limits, stretch, ranges(fit)[["lowest", "highest"]].to_numpy())
    return shares(fit).to_frame().assign(lower=lower, upper=upper)


def ranges(fit: Solution) -> pd.DataFrame:
    """Columns prevalence, lowest and highest."""
    table = pd.DataFrame(dict.fromkeys(["prevalence", "lowest", "highest"], shares(fit)))
    if fit.identification.open.any():
        limits = undetermined.mastery_limits(fit.model, fit.identification, fit.class_sizes)
        ends = np.sum(limits, axis=1).T / fit.sample.n
        is_open = ends[:, 1] > ends[:, 0]
        table.loc[is_open, ["lowest", "highest"]] = ends[is_open]
    return table


def open_attributes(fit: Solution) -> list[str]:
    """The attributes whose prevalence, in some group, is known only within a range."""
    if not fit.identification.open.any():
        return []
    return undetermined.open_attributes(fit.model, fit.identification, fit.class_sizes)


def identified_prevalence(fit: Solution) -> pd.Series:
    """Prevalence, without the values that are known only within a range."""
    is_open = undetermined.open_in_groups(fit.model, fit.identification, fit.class_sizes)
    return shares(fit).mask(is_open.any(axis=0))


def profiles_are_identified(fit: Solution) -> bool:
    """Whether the responses settle how common each whole profile is."""
    return not open_attributes(fit) and undetermined.whole_profiles_seen(fit.model, fit.sample)


def prevalence_with_interval(fit: Solution) -> pd.DataFrame:
    """The same, with the columns lower and upper where the fit has an interval."""
    known = identified_prevalence(fit)
    try:
        return intervals(fit).where(known.notna(), axis=0)
    except UnavailableError:
        return known.to_frame()
