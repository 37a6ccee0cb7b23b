"""How far two fits of the same respondents agree."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats, Ints
from cogdiag.data.names import listing
from cogdiag.display import Exported, Part, Result, ShownTable
from cogdiag.errors import InputError, UnavailableError
from cogdiag.models.classes import profile_labels, profile_order
from cogdiag.results.fit import Fit
from cogdiag.threads import one_blas_thread


@dataclass(frozen=True, eq=False, repr=False)
class Agreement(Result):
    """The agreement of two fits' class proportions and classifications.

    Attributes
    ----------
    names : (str, str)
        The two models.
    method : str
    rmspd : float
        The root mean square difference of the class proportions.
    profile : float
        The share of respondents who get the same profile from both.
    attributes : Series
        The same for each attribute.
    kappa : Series
        Cohen's kappa for each attribute; NaN where both fits put everyone on one same level.
    """

    names: tuple[str, str]
    method: str
    rmspd: float
    profile: float
    attributes: pd.Series
    kappa: pd.Series
    _profiles: Ints = field(repr=False)
    _proportions: Floats = field(repr=False)

    def _parts(self) -> Iterator[Part]:
        yield (
            f"{' against '.join(self.names)}: RMSPD {self.rmspd:.4f}; the same "
            f"{self.method.upper()} profile for {self.profile:.1%}"
        )
        yield ShownTable(pd.concat([self.attributes, self.kappa], axis=1), number_format="{:.3f}")
        yield Exported("names", "method", "rmspd", "profile", "attributes", "kappa")

    @cached_property
    def proportions(self) -> pd.DataFrame:
        """Each profile's proportion under both fits; zero where a hierarchy rules it out."""
        order = profile_order(self._profiles)
        index = pd.Index(profile_labels(self._profiles[order]), name="profile")
        return pd.DataFrame(self._proportions[order], index, list(self.names))


@one_blas_thread()
def agreement(a: Fit, b: Fit, method: str = "eap", cutoff: float = 0.5) -> Agreement:
    """Compare the class proportions and the classifications of two fits.

    Parameters
    ----------
    a, b : Fit
        Of the same respondents in the same order, on the same attributes. Items may differ.
    method : {"eap", "map", "mle"}
        The rule of classification, as in `Fit.classify`.
    cutoff : float
        Under "eap", the probability that mastery must exceed.

    Returns
    -------
    Agreement
    """
    if not (isinstance(a, Fit) and isinstance(b, Fit)):
        raise InputError("Agreement takes two fits: agreement(a, b).")
    columns = _matching_attributes(a, b)
    _require_same_respondents(a, b)
    weights = np.sqrt(a.sample.weights * b.sample.weights)
    if not weights.any():
        raise UnavailableError("No respondent has responses in both fits.")
    shares = weights / weights.sum()
    first, second = a.assigned(method, cutoff), b.assigned(method, cutoff)[:, columns]
    same, n_levels = shares @ (first == second), max(a.model.classes.levels)
    chance = sum((shares @ (first == at)) * (shares @ (second == at)) for at in range(n_levels))
    kappa = (same - chance) / np.where(chance < 1 - 1e-12, 1 - chance, np.nan)
    profiles, proportions = _side_by_side(a, b, columns)
    titles, index = (a.model.title, b.model.title), pd.Index(a.model.q.attributes, name="attribute")
    return Agreement(
        titles if titles[0] != titles[1] else (f"{titles[0]} (1)", f"{titles[1]} (2)"),
        method.lower(),
        float(np.sqrt(np.mean(np.diff(proportions) ** 2))),
        float(shares @ (first == second).all(axis=1)),
        pd.Series(same, index, name="agreement"),
        pd.Series(kappa, index, name="kappa"),
        profiles,
        proportions,
    )


def _matching_attributes(a: Fit, b: Fit) -> list[int]:
    """The position in `b` of each attribute of `a`."""
    ours, theirs = (
        dict(zip(fit.model.q.attributes, fit.model.classes.levels, strict=True)) for fit in (a, b)
    )
    if odd := {name for name, _ in ours.items() ^ theirs.items()}:
        raise InputError(
            f"The fits need the same attributes and levels, but differ in {listing(sorted(odd))}."
        )
    return [b.model.q.attributes.index(name) for name in ours]


def _require_same_respondents(a: Fit, b: Fit) -> None:
    first, second = a.responses, b.responses
    same = first.n_rows == second.n_rows
    if same and first.items == second.items:
        same = np.array_equal(first.scores, second.scores)
    elif same and (shared := sorted(set(first.items) & set(second.items))):
        same = np.array_equal(first.select(shared).scores, second.select(shared).scores)
    elif same:
        same = first.index.equals(second.index)
    if not same:
        raise InputError("The fits must be of the same respondents, in the same order.")


def _side_by_side(a: Fit, b: Fit, columns: list[int]) -> tuple[Ints, Floats]:
    """Every profile of either fit, and its proportion in each."""
    ours, theirs = a.model.classes, b.model.classes
    first, second = (fit.group_sizes @ fit.estimates.proportions / fit.sample.n for fit in (a, b))
    if ours == theirs:
        return ours.profiles, np.column_stack([first, second])
    found = ours.find(theirs.profiles[:, columns])
    profiles = np.vstack([ours.profiles, theirs.profiles[found < 0][:, columns]])
    found[found < 0] = np.arange(len(ours), len(profiles))
    proportions = np.zeros((len(profiles), 2))
    proportions[: len(ours), 0], proportions[found, 1] = first, second
    return profiles, proportions
