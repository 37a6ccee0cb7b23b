"""Results per respondent as labelled tables."""

from itertools import compress

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.checks import CLASSIFICATIONS, require_choice, require_fraction
from cogdiag.data import Responses
from cogdiag.engine.equal_rows import distinct_patterns
from cogdiag.estimation.solution import Solution
from cogdiag.likelihood.enumeration import Enumerated
from cogdiag.likelihood.undetermined import undetermined
from cogdiag.models.classes import profile_labels
from cogdiag.models.model import Model
from cogdiag.models.tables import level_labels
from cogdiag.threads import one_blas_thread

# Equal shares of inseparable classes give exactly one half, give or take rounding.
_ROUNDING = 1e-9


def mastery(model: Model, responses: Responses, reached: Floats) -> pd.DataFrame:
    """Label the marginal probabilities."""
    values = reached.copy()
    values[~responses.answered] = np.nan
    return pd.DataFrame(values, responses.index, list(level_labels(model)), copy=False)


def likeliest_levels(model: Model, reached: Floats, cutoff: float) -> Ints:
    """The highest level reached with more than `cutoff`; at one half, the most probable level."""
    require_fraction("The cut-off", cutoff)
    if max(model.classes.levels) == 2:
        return (reached > cutoff + _ROUNDING).view(np.int8)
    levels = []
    for part in np.hsplit(reached, np.cumsum(np.array(model.classes.levels[:-1]) - 1)):
        exactly = -np.diff(part, prepend=1, append=0).round(9)
        levels.append(exactly.argmax(1) if cutoff == 0.5 else (part > cutoff + _ROUNDING).sum(1))
    return np.column_stack(levels).astype(np.int8)


def by_attribute(model: Model, responses: Responses, profiles: Ints) -> pd.DataFrame:
    """Label classifications, leaving out those of rows with no responses."""
    frame = pd.DataFrame(
        profiles.astype(int), responses.index, list(model.q.attributes), copy=False
    )
    if not responses.answered.all():
        frame = frame.astype("Int64")
        frame.loc[~responses.answered] = pd.NA
    return frame


def posterior_for(fit: Solution, method: str) -> Enumerated:
    """The posterior that a method of classifying goes by."""
    require_choice("method", str(method).lower(), CLASSIFICATIONS)
    return fit.flat_posterior if method.lower() == "mle" else fit.posterior


def assigned(fit: Solution, method: str, cutoff: float) -> Ints:
    """Rows x attributes: the profile that a method gives."""
    if str(method).lower() == "eap":
        return likeliest_levels(fit.model, fit.posterior.marginals, cutoff)
    return posterior_for(fit, method).modal_profiles


def undetermined_flags(fit: Solution) -> Flags:
    """Rows x attributes: true where no answered item could show mastery or its lack."""
    # In scoring, a respondent's flags must not depend on who else is in the file.
    known = fit.identification if fit.convergence else fit.model.identification
    return undetermined(fit.estimates, fit.sample, known)


@one_blas_thread()
def trait(fit: Solution) -> pd.DataFrame:
    """The posterior mean and standard deviation of the higher-order trait."""
    structure, draws = fit.model.structure, fit.draws
    drawn = fit.estimates.structure_params[None]
    if draws is not None and draws.model.structure_name == fit.model.structure_name:
        drawn = draws.structure_params
    mass, *sums = (
        np.sum([structure.trait_moments(each, k) for each in drawn], axis=0) for k in range(3)
    )
    by_class = [each / mass for each in sums]
    moments = np.empty((2, len(fit.sample.groups)))
    for run, posterior in fit.posterior.runs():
        rows, groups = np.arange(len(posterior)), fit.sample.groups[run]
        moments[:, run] = [(posterior @ means.T)[rows, groups] for means in by_class]
    moments[:, ~fit.responses.answered] = np.nan
    columns = {"trait": moments[0], "trait_se": np.sqrt(moments[1] - moments[0] ** 2)}
    return pd.DataFrame(columns, fit.responses.index)


def table(fit: Solution, method: str, cutoff: float) -> pd.DataFrame:
    """Probabilities, profile and flags, as in mastery.csv."""
    responses = fit.responses
    profiles, codes = distinct_patterns(assigned(fit, method, cutoff))
    labels = np.array(["", *profile_labels(profiles)], object)
    more = {"profile": labels[(codes + 1) * responses.answered]}
    if responses.occasions:
        more["occasion"] = np.array(responses.occasions.names, object)[responses.occasions.of_row]
    if fit.model.groups and responses.groups is not None:
        more["group"] = np.array(responses.group_names, object)[responses.groups]
    more["responses"] = (responses.scores >= 0).sum(axis=1, dtype=np.int32)
    more["flag"] = _flags(fit, method)
    parts = [
        mastery(fit.model, responses, fit.posterior.marginals),
        pd.DataFrame(more, responses.index),
    ]
    if fit.model.structure.has_trait:
        parts.insert(1, trait(fit))
    return side_by_side(*parts)


def side_by_side(by_attribute: pd.DataFrame, *others: pd.DataFrame) -> pd.DataFrame:
    """Join tables of respondents; an attribute named like another column gets a suffix."""
    taken = {name for other in others for name in other.columns} | {by_attribute.index.name}
    names = [f"{name} (attribute)" if name in taken else name for name in by_attribute.columns]
    return pd.concat([by_attribute.set_axis(names, axis=1), *others], axis=1)


def _flags(fit: Solution, method: str) -> np.ndarray:
    flags = undetermined_flags(fit)
    tied = (
        np.zeros(len(flags), bool) if method.lower() == "eap" else posterior_for(fit, method).tied
    )
    kinds, codes = distinct_patterns(np.column_stack([fit.responses.answered, tied, flags]))
    texts = []
    for answered, is_tied, *unknown in kinds.tolist():
        names = ", ".join(compress(fit.model.q.attributes, unknown))
        parts = [f"undetermined: {names}"] if names else []
        if is_tied:
            parts.append("tied profiles")
        texts.append("; ".join(parts) if answered else "no responses")
    return np.array(texts, object)[codes]
