"""Which attributes are prerequisites of which.

An *exception* to a link is a respondent who has the attribute without its prerequisite. Few have a
hard attribute without an easy one even where the two merely correlate. So it is not enough that the
responses allow for no exceptions: they must also reject as many as a correlation would leave.
One pair can seldom reject a strong correlation, so that is asked of all the links together.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd

from cogdiag import progress
from cogdiag.arrays import Flags, Floats
from cogdiag.checks import takes
from cogdiag.diagnostics.attribute_overlap import identified_pairs, tetrachoric
from cogdiag.diagnostics.inseparable import MOST_CLASSES, loglik_with_share, with_free_proportions
from cogdiag.diagnostics.wald import chi_square
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.errors import UnavailableError
from cogdiag.results.by_row import by_row
from cogdiag.results.fit import Fit
from cogdiag.threads import one_blas_thread

# The levels at which "no exceptions" and "only correlated" are rejected, and the correlation that
# stands against a link: a little above that of the unlinked pairs. All were set by simulation.
_LEVEL_OF_NONE, _LEVEL_OF_CORRELATED = 0.01, 0.05
_LEVEL_TOGETHER = 0.01  # strict, as the same responses chose the links
_MARGIN, _CORRELATIONS, _MOST_FOR_ONE_PAIR = 0.05, (0.1, 0.95), 0.7
# A full chain has no unlinked pair, and is itself the limit of ever stronger correlations. Against
# 0.85, 1,000 respondents too often fail to confirm a true chain of three.
_CORRELATION_IF_ALL_LINKED = 0.8
_TRAIT = np.linspace(-6, 6, 241)
_NOBODY = 1e-9
_TITLE = "Exceptions: the share who have the attribute without the prerequisite."

Link = tuple[str, str]


class _Row(NamedTuple):
    prerequisite: str
    attribute: str
    exceptions: float
    if_correlated: float
    p_none: float
    p_correlated: float = nan
    evidence: float = nan
    link: str = "none"


@dataclass(frozen=True, eq=False, repr=False)
class Prerequisites(Result):
    """The prerequisites that the responses support.

    Attributes
    ----------
    hierarchy : list of (prerequisite, attribute)
        As `cogdiag.fit` takes it, without the links that follow from others.
    possible : list of (prerequisite, attribute)
        The links, if they cannot be told from a strong correlation. `hierarchy` is then empty.
    table : DataFrame
        A row per pair, with the more common attribute as the ``prerequisite``. ``exceptions`` is
        the estimated share who have the ``attribute`` without it, and ``if_correlated`` the share
        that `correlation`, or 0.7 if that is less, would leave. ``p_none`` tests that there are no
        exceptions, and ``p_correlated`` that there are that many. ``evidence`` is how much lower
        -2LL is with none than with that many, plus 1 for each parameter that the link saves.
        ``link`` is "direct", "implied" by others, "possible" or "none".
    prevalence : Series
        The share who have each attribute.
    correlation : float
        The tetrachoric correlation that the links together were tested against.
    p : float or None
        Tests that as many are an exception to some link as that correlation would leave.
    notes : tuple of str
    """

    hierarchy: list[Link]
    possible: list[Link]
    table: pd.DataFrame
    prevalence: pd.Series
    correlation: float
    p: float | None
    notes: tuple[str, ...]

    @property
    def in_words(self) -> str:
        """The links, as a reader takes them."""
        links = self.hierarchy or self.possible
        return ", ".join(f"{first} before {second}" for first, second in links)

    @property
    def headline(self) -> str:
        """What was found, and how far it is shown."""
        if self.hierarchy:
            return (
                f"The responses support a hierarchy: {self.in_words}. It has fewer exceptions than "
                f"a correlation of {self.correlation:.2f} would leave."
            )
        if self.possible:
            return (
                f"A hierarchy is possible, but not shown: {self.in_words}. Attributes that merely "
                f"correlate at {self.correlation:.2f} could look the same."
            )
        return "The responses support no prerequisite."

    def _parts(self) -> Iterator[Part]:
        yield self.headline
        yield ShownTable(self.table, _TITLE, key="pairs", number_format="{:.3f}")
        yield Notes(self.notes)
        yield Exported("hierarchy", "possible", "prevalence", "correlation", "p")


@takes(Fit)
@one_blas_thread()
def discover_hierarchy(fit: Fit) -> Prerequisites:
    """Find the attributes that nobody has without another.

    A link is possible if no exceptions cannot be rejected (at 1%), while the reverse link can; if
    the exceptions are significantly fewer (at 5%) than a correlation would leave; and if having
    none fits better than having that many. That correlation is 0.05 above the mean of the pairs
    that are clearly unlinked, up to 0.95, or 0.8 if there are none; for a single link it is at most
    0.7. The links are supported if together they also have significantly fewer exceptions (at 1%)
    than the full correlation would leave.

    Parameters
    ----------
    fit : Fit
        Without a hierarchy. Its groups are pooled, and a saturated structure is taken.

    Returns
    -------
    Prerequisites

    Raises
    ------
    UnavailableError
        If the fit has a hierarchy, a single attribute, attributes with levels or more than ten.
    """
    free = _free_fit(by_row(fit))
    names, prevalence = free.model.q.attributes, _prevalence(free)
    by_name = free.model.classes.canonical_attributes
    order, identified = sorted(by_name, key=lambda k: -prevalence[k]), identified_pairs(free)
    testable = [(a, b) for a, b in combinations(order, 2) if identified[a, b]]
    pairs = [_Pair(free, a, b) for a, b in progress.each("Testing prerequisites", testable)]
    correlation = _correlation_of([pair for pair in pairs if pair.p_none <= _LEVEL_OF_NONE])
    for_one_pair = min(correlation, _MOST_FOR_ONE_PAIR)
    if_correlated = _shares_if_correlated(free, for_one_pair)
    weighed = progress.each("Weighing prerequisites against correlations", pairs)
    rows = _with_implied([pair.against(if_correlated) for pair in weighed])
    links = [(row.prerequisite, row.attribute) for row in rows if row.link == "direct"]
    linked = [pair for pair, row in zip(pairs, rows, strict=True) if row.link != "none"]
    p = _p_together(free, linked, correlation) if linked else None
    possible: list[Link] = []
    if p is not None and p >= _LEVEL_TOGETHER:
        links, possible = [], links
        rows = [row if row.link == "none" else row._replace(link="possible") for row in rows]
    notes = [
        f"p_none tests that there are no exceptions, and p_correlated that there are as many as a "
        f"correlation of {for_one_pair:.2f} leaves (if_correlated). Evidence above 0 favours none."
    ]
    if linked:
        notes.append("A link says who has which attribute, not in what order to teach them.")
    if len(pairs) < len(names) * (len(names) - 1) // 2:
        notes.append("Pairs that the responses do not identify were not tested.")
    if free.responses.clusters is not None:
        notes.append("The tests do not allow for clusters.")
    table = pd.DataFrame(rows, columns=_Row._fields)
    shares = pd.Series(prevalence, pd.Index(names, name="attribute"), name="prevalence")
    return Prerequisites(links, possible, table, shares, correlation, p, tuple(notes))


def _free_fit(fit: Fit) -> Fit:
    classes = fit.model.classes
    if classes.hierarchy:
        raise UnavailableError("The fit has a hierarchy already. To look for one, fit without it.")
    if len(classes.levels) < 2 or max(classes.levels) > 2:
        raise UnavailableError("Prerequisites are sought among two or more binary attributes.")
    if not (free := with_free_proportions(fit)):
        raise UnavailableError(
            f"Finding prerequisites takes responses to every item, and at most {MOST_CLASSES:,} "
            "profiles."
        )
    return free


def _prevalence(free: Fit) -> list[float]:
    return list(free.estimates.proportions[0] @ free.model.classes.profiles)


class _Pair:
    """The link from attribute `a` to attribute `b`."""

    def __init__(self, free: Fit, a: int, b: int) -> None:
        self._free, self._a, self._b, model = free, a, b, free.model
        has_a, has_b = model.classes.profiles[:, [a, b]].T > 0
        shares, self.exceptional = free.estimates.proportions[0], has_b & ~has_a
        first, second = float(shares[has_a].sum()), float(shares[has_b].sum())
        self._exceptions = float(shares[self.exceptional].sum())
        self.correlation = tetrachoric(first, second, second - self._exceptions)
        linked = replace(model, classes=replace(model.classes, hierarchy=((a, b),)))
        self._n_saved = model.n_params - linked.n_params
        self._loss_with_none = _loss_with(free, self.exceptional, _NOBODY)
        self.p_none = chi_square(self._loss_with_none, self._n_saved).p

    def against(self, if_correlated: Floats) -> _Row:
        """The link's evidence against the profiles' shares under a mere correlation."""
        names = self._free.model.q.attributes
        expected = float(if_correlated[self.exceptional].sum())
        row = _Row(names[self._a], names[self._b], self._exceptions, expected, self.p_none)
        if self._exceptions >= expected:
            return row
        loss = _loss_with(self._free, self.exceptional, expected)
        p, evidence = chi_square(loss, 1).p / 2, loss - self._loss_with_none + self._n_saved
        supported = (
            self.p_none > _LEVEL_OF_NONE
            and p < _LEVEL_OF_CORRELATED
            and evidence > 0
            # If nobody has either without the other, they are one attribute.
            and _Pair(self._free, self._b, self._a).p_none <= _LEVEL_OF_NONE
        )
        return row._replace(
            p_correlated=p, evidence=evidence, link="direct" if supported else "none"
        )


def _correlation_of(unlinked: list[_Pair]) -> float:
    known = [pair.correlation for pair in unlinked if not np.isnan(pair.correlation)]
    if not known:
        return _CORRELATION_IF_ALL_LINKED
    return float(np.clip(np.mean(known) + _MARGIN, *_CORRELATIONS))


def _p_together(free: Fit, linked: list[_Pair], correlation: float) -> float:
    """A one-sided test that as many break some link as the correlation would leave."""
    exceptional = np.logical_or.reduce([pair.exceptional for pair in linked])
    expected = float(_shares_if_correlated(free, correlation)[exceptional].sum())
    half = chi_square(_loss_with(free, exceptional, max(expected, _NOBODY)), 1).p / 2
    return half if free.estimates.proportions[0, exceptional].sum() < expected else 1 - half


def _loss_with(free: Fit, exceptional: Flags, share: float) -> float:
    """The rise in -2LL if so many are exceptions, less what unequal weights add to it."""
    drop = max(free.loglik - loglik_with_share(free, exceptional, share), 0)
    return 2 * drop * free.sample.n / float(np.sum(free.sample.weights**2))


def _shares_if_correlated(free: Fit, correlation: float) -> Floats:
    """The profiles' shares, if the attributes are cut from equally correlated normal traits."""
    from scipy.special import ndtr, ndtri

    cuts = ndtri(np.clip(_prevalence(free), _NOBODY, 1 - _NOBODY))
    has = ndtr((cuts + np.sqrt(correlation) * _TRAIT[:, None]) / np.sqrt(1 - correlation))
    by_trait = np.where(free.model.classes.profiles[:, None], has, 1 - has).prod(axis=2)
    return np.average(by_trait, axis=1, weights=np.exp(-(_TRAIT**2) / 2))


def _with_implied(rows: list[_Row]) -> list[_Row]:
    """Mark the links that a chain of others implies. The rows are in the order of prevalence."""
    later: dict[str, set[str]] = defaultdict(set)
    for row in reversed(rows):
        if row.link == "direct":
            later[row.prerequisite] |= {row.attribute, *later[row.attribute]}
    return [
        row._replace(link="implied")
        if any(row.attribute in later[each] for each in later[row.prerequisite])
        else row
        for row in rows
    ]
