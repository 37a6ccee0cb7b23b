"""Results per respondent as labelled tables."""

from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats, Ints
from cogdiag.checks import require_fraction
from cogdiag.data import Responses
from cogdiag.estimation.posterior import level_columns
from cogdiag.estimation.tables import higher_order
from cogdiag.models.classes import profile_labels
from cogdiag.models.model import Model

if TYPE_CHECKING:
    from cogdiag.estimation.result import Fit

# Equal shares of inseparable classes give exactly one half, give or take rounding.
_ROUNDING = 1e-9


def level_labels(model: Model) -> pd.Index:
    """The attributes' names; ``A1>=2`` for a level of one that has several."""
    names, levels = model.q.attributes, model.classes.levels
    labels = [names[k] + f">={level}" * (levels[k] > 2) for k, level in level_columns(model)]
    return pd.Index(labels, name="attribute")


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


def trait(fit: "Fit") -> pd.DataFrame:
    """The posterior mean and standard deviation of the higher-order trait."""
    structure, draws = higher_order(fit.model), fit.calibration.draws
    drawn = fit.estimates.structure_params[None]
    if draws is not None and draws.model.structure_name == fit.model.structure_name:
        drawn = draws.structure_params
    mass, *sums = (np.sum([structure.moments(each, k) for each in drawn], axis=0) for k in range(3))
    by_class = [each / mass for each in sums]
    moments = np.empty((2, len(fit.sample.groups)))
    for run, posterior in fit.posteriors():
        rows, groups = np.arange(len(posterior)), fit.sample.groups[run]
        moments[:, run] = [(posterior @ means.T)[rows, groups] for means in by_class]
    moments[:, ~fit.responses.answered] = np.nan
    columns = {"trait": moments[0], "trait_se": np.sqrt(moments[1] - moments[0] ** 2)}
    return pd.DataFrame(columns, fit.responses.index)


def table(fit: "Fit", method: str, cutoff: float) -> pd.DataFrame:
    """Probabilities, profile and flags, as in mastery.csv."""
    responses = fit.responses
    profiles, codes = _distinct_rows(fit.assigned(method, cutoff))
    labels = np.array(["", *profile_labels(profiles)], object)
    more = {"profile": labels[(codes + 1) * responses.answered]}
    if fit.model.groups and responses.groups is not None:
        more["group"] = np.array(responses.group_names, object)[responses.groups]
    more["responses"] = (responses.scores >= 0).sum(axis=1, dtype=np.int32)
    more["flag"] = _flags(fit, method)
    parts = [fit.mastery, pd.DataFrame(more, responses.index)]
    if fit.model.structure_name.startswith("higher-order"):
        parts.insert(1, fit.trait)
    return side_by_side(*parts)


def side_by_side(by_attribute: pd.DataFrame, *others: pd.DataFrame) -> pd.DataFrame:
    """Join tables of respondents; an attribute named like another column gets a suffix."""
    taken = {name for other in others for name in other.columns} | {by_attribute.index.name}
    names = [name + " (attribute)" * (name in taken) for name in by_attribute.columns]
    return pd.concat([by_attribute.set_axis(names, axis=1), *others], axis=1)


def _flags(fit: "Fit", method: str) -> np.ndarray:
    undetermined = fit.undetermined.to_numpy()
    tied = np.zeros(len(undetermined), bool) if method.lower() == "eap" else fit.tied(method)
    kinds, codes = _distinct_rows(np.column_stack([fit.responses.answered, tied, undetermined]))
    texts = []
    for answered, is_tied, *unknown in kinds.tolist():
        names = ", ".join(compress(fit.model.q.attributes, unknown))
        parts = [f"undetermined: {names}"] * any(unknown) + ["tied profiles"] * is_tied
        texts.append("; ".join(parts) if answered else "no responses")
    return np.array(texts, object)[codes]


def _distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The distinct rows of small numbers, and which one each row is; by hashing, not sorting."""
    codes = np.zeros(len(rows), np.int64)
    for begin in range(0, rows.shape[1], 8):
        digits = rows[:, begin : begin + 8]
        codes, _ = pd.factorize(codes * 10**8 + digits @ 10 ** np.arange(digits.shape[1]))
    example = np.empty(codes.max(initial=-1) + 1, np.intp)
    example[codes] = np.arange(len(rows))
    return rows[example], codes
