"""How often classifications are right, and how often a retest would repeat them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats, Ints, frozen
from cogdiag.checks import takes
from cogdiag.data import Responses
from cogdiag.data.names import listing
from cogdiag.diagnostics.moments import rows_by_group
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.errors import InputError, LimitError, UnavailableError
from cogdiag.likelihood.enumeration import Enumerated, require_enumerated
from cogdiag.models.attributewise.drawing import draw_respondents
from cogdiag.models.classes import Classes
from cogdiag.models.persons.drawing import draw_each_group
from cogdiag.results.attributewise.fit import TraitCalibration, TraitFit
from cogdiag.results.fit import Calibration, Fit
from cogdiag.threads import one_blas_thread

MOST_CLASSES_IN_MATRIX = 256
MOST_CLASSES_FOR_RETEST = 2**16
# The retest estimate pairs respondents within a class; pairs of one person always agree.
_MOST_SELF_PAIRS = 0.1
_SIMULATED = 20_000  # an accuracy then has a Monte Carlo error of at most 0.004
# Where the attributes are sampled, each respondent takes hundreds of passes over their answers.
_SIMULATED_AND_SAMPLED, _MOST_ITEMS_SAMPLED = 2_000, 5_000


class _ClassSums:
    """Weighted sums of posteriors by true class, split by the class that was assigned."""

    def __init__(self, fit: Fit, profiles: Ints) -> None:
        self.classes = classes = fit.model.classes
        self.fit, self._profiles = fit, profiles
        self.sizes, self.hits, self.repeats, self.assigned_sizes = np.zeros((4, len(classes)))
        self.attribute_repeats = np.zeros(len(classes.levels))
        self.squares = self.self_pairs = 0.0
        self.retest = len(classes) <= MOST_CLASSES_FOR_RETEST
        few = len(classes) <= MOST_CLASSES_IN_MATRIX
        self.matrix = np.zeros((len(classes) + 1, len(classes))) if few else None
        for rows in rows_by_group(fit).values():
            self._add_group(rows[np.lexsort(profiles[rows].T)])
        self.retest &= self.self_pairs <= _MOST_SELF_PAIRS * fit.sample.n

    def _add_group(self, rows: Ints) -> None:
        """Add rows that stand sorted by their assigned profile."""
        attributes, levels = np.array(self.fit.model.classes.level_columns).T
        sizes, squared, repeats, unfinished = np.zeros((4, len(self.classes)))
        by_level = np.zeros((len(levels) * self.retest, len(self.classes)))
        profiles = self._profiles.take(rows, axis=0)
        new = np.append(True, np.logical_or.reduce([each[1:] != each[:-1] for each in profiles.T]))
        # A profile of attribute-wise decisions may break the hierarchy: it is class -1.
        classes = self.classes.find(profiles[new])[new.cumsum() - 1]
        for run, posterior in self.fit.posterior.pattern_runs(range(profiles.shape[1]), rows):
            weights, assigned = self.fit.sample.weights[rows[run]], classes[run]
            known = np.flatnonzero(assigned >= 0)
            np.add.at(self.assigned_sizes, assigned[known], weights[known])
            np.add.at(
                self.hits, assigned[known], weights[known] * posterior[known, assigned[known]]
            )
            self.squares += weights @ np.einsum("ic,ic->i", posterior, posterior)
            sizes += weights @ posterior
            if not self.retest:
                continue
            posterior *= weights[:, None]
            squared += np.einsum("ic,ic->c", posterior, posterior)
            begins = np.union1d(0, np.flatnonzero(new[run]))
            joint = np.add.reduceat(posterior, begins)
            by_level += (profiles[run][begins][:, attributes] == levels).T @ joint
            if self.matrix is not None:
                np.add.at(self.matrix, assigned[begins], joint)
            if not new[run][0]:  # the last run's profile goes on
                repeats += 2 * unfinished * joint[0]
            repeats += np.einsum("dc,dc->c", joint, joint)
            unfinished = joint[-1] + unfinished * (not new[run].any())
        self.sizes += sizes
        if self.retest:
            inverse = 1 / sizes.clip(min=1e-300)
            self.repeats += repeats * inverse
            self.self_pairs += squared @ inverse
            for k in range(len(self.attribute_repeats)):
                above = by_level[attributes == k]
                agreeing = (above**2).sum(axis=0) + (sizes - above.sum(axis=0)) ** 2
                self.attribute_repeats[k] += agreeing @ inverse


@dataclass(frozen=True, eq=False, repr=False)
class Accuracy(Result):
    """Classification accuracy and consistency, if the model holds.

    Attributes
    ----------
    method : str
    test : float
        The share of respondents whose whole profile is right (tau).
    attributes : Series
        The same for each attribute.
    consistency, attribute_consistency : float, Series
        Wang's gamma: how often two draws from a respondent's posterior agree.
    retest, attribute_retest : float, Series or None
        Johnson and Sinharay's consistency: how often a parallel test would classify alike. None
        where classes have too few respondents.
    notes : tuple of str
    """

    method: str
    test: float
    attributes: pd.Series
    consistency: float
    attribute_consistency: pd.Series
    retest: float | None
    attribute_retest: pd.Series | None
    notes: tuple[str, ...]
    _fit: Fit = field(repr=False)
    _known_sums: _ClassSums | None = field(repr=False)

    def _parts(self) -> Iterator[Part]:
        yield f"Classification by {self.method.upper()}"
        yield ShownTable(self.table, number_format="{:.3f}")
        yield Exported("method", "test", "attributes", "consistency", "attribute_consistency")
        yield Exported("retest", "attribute_retest")
        yield Notes(self.notes)

    @cached_property
    def entropy(self) -> float:
        """Mplus's relative entropy: 1 if every profile is certain, and 0 if none is likelier."""
        from scipy.special import entr

        fit = self._fit
        runs = require_enumerated(fit.posterior, "Entropy").runs()
        total = sum(fit.sample.weights[run] @ entr(each).sum(axis=1) for run, each in runs)
        return float(1 - total / (fit.sample.n * np.log(len(fit.model.classes))))

    @cached_property
    def table(self) -> pd.DataFrame:
        """Accuracy, consistency and retest, for the whole profile and then each attribute."""
        columns = {
            "accuracy": [self.test, *self.attributes],
            "consistency": [self.consistency, *self.attribute_consistency],
        }
        if self.retest is not None and self.attribute_retest is not None:
            columns["retest"] = [self.retest, *self.attribute_retest]
        return pd.DataFrame(
            columns, pd.Index(["(profile)", *self.attributes.index], name="attribute")
        )

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """Per true profile: its proportion, the share assigned to it, its accuracy and retest.

        A profile that next to nobody has gets no accuracy.
        """
        sums, n = self._sums, self._sums.sizes.sum()
        columns = {
            "proportion": sums.sizes / n,
            "assigned": sums.assigned_sizes / n,
            "accuracy": sums.hits / self._sizes,
        }
        if sums.retest:
            columns["retest"] = sums.repeats / self._sizes
        order = sums.classes.display_order
        return pd.DataFrame(columns, _labels(sums.classes, "profile")).iloc[order]

    @cached_property
    def matrix(self) -> pd.DataFrame | None:
        """For each true profile (row), the share assigned to each; None past 256 profiles."""
        classes, joint = self._sums.classes, self._sums.matrix
        if joint is None:
            return None
        labels, order = (
            (_labels(classes, "true"), _labels(classes, "assigned")),
            classes.display_order,
        )
        return pd.DataFrame((joint[:-1] / self._sizes).T, *labels).iloc[order, order]

    @property
    def _sums(self) -> _ClassSums:
        require_enumerated(self._fit.posterior, "A table by profile")
        assert self._known_sums
        return self._known_sums

    @property
    def _sizes(self) -> Floats:
        return np.where(self._sums.sizes > 1e-6, self._sums.sizes, np.nan)


def _labels(classes: Classes, name: str) -> pd.Index:
    return pd.Index(classes.labels, name=name)


@takes(Fit | Calibration, attributewise=True)
def accuracy(fit: Fit | Calibration, method: str | None = None, cutoff: float = 0.5) -> Accuracy:
    """Estimate how accurate and how consistent classifications are.

    Parameters
    ----------
    fit : Fit or Calibration
        For a calibration, the figures are those of 20,000 simulated respondents from its
        population, in groups of equal size; 2,000 where the attributes are sampled one at a time.
    method : {"map", "eap", "mle"}, optional
        The rule of classification, as in `Fit.classify`. The default is "map", or "eap" where the
        attributes are sampled one at a time.
    cutoff : float
        Under "eap", the probability that mastery must exceed.

    Returns
    -------
    Accuracy
    """
    if isinstance(fit, Calibration):
        fit = fit.evaluate(_new_respondents(fit))
    if not isinstance(fit, Fit):
        raise InputError("Accuracy is that of a Fit or a Calibration.")
    if not fit.n:
        raise UnavailableError("No respondent has any response.")
    method = method or ("eap" if isinstance(fit, TraitFit) else "map")
    return accuracy_of(fit.assigned(method, cutoff), fit, method)


def _new_respondents(calibration: Calibration) -> Responses:
    """Responses from each of the draws in equal shares, or else from the estimates."""
    draws, rng, sources = calibration.draws, np.random.default_rng(0), [calibration]
    if draws is not None:
        values = zip(draws.probabilities, draws.structure_params, strict=True)
        sources = [Calibration(draws.model, *each) for each in values]
    is_sampled = isinstance(calibration, TraitCalibration)
    if is_sampled and len(calibration.model.q.items) > _MOST_ITEMS_SAMPLED:
        raise LimitError(
            "A calibration's accuracy is that of answering all its items, and the limit for that "
            f"is {_MOST_ITEMS_SAMPLED:,}. Take the accuracy of a fit, or of scored responses."
        )
    total = _SIMULATED_AND_SAMPLED if is_sampled else _SIMULATED
    n = -(-total // (calibration.model.n_groups * len(sources)))
    draw = draw_respondents if is_sampled else draw_each_group
    parts = [draw(source, n, rng)[0] for source in sources]
    n_rows = len(parts[0].scores)
    whole = parts[0].take(np.tile(np.arange(n_rows), len(parts)))
    if whole.occasions:
        persons = whole.occasions.persons + np.arange(len(parts)).repeat(n_rows) * n_rows
        whole = replace(whole, occasions=whole.occasions._replace(persons=persons))
    choices = {
        name: chosen._replace(codes=np.concatenate([part.choices[name].codes for part in parts]))
        for name, chosen in whole.choices.items()
    }
    return replace(
        whole, scores=frozen(np.vstack([part.scores for part in parts])), choices=choices
    )


@one_blas_thread()
def accuracy_of(profiles: Ints, fit: Fit, method: str) -> Accuracy:
    """How accurate any assignment of profiles to a fit's rows is, by that fit's posteriors."""
    sums = _ClassSums(fit, profiles) if isinstance(fit.posterior, Enumerated) else None
    hits, squares = (sums.hits.sum(), sums.squares) if sums else fit.posterior.agreements(profiles)
    index = pd.Index(fit.model.q.attributes, name="attribute")
    right, agreeing = np.array(list(_by_attribute(fit, profiles))).T
    retest = attribute_retest = None
    if sums and sums.retest:
        retest = float(sums.repeats.sum() / fit.sample.n)
        attribute_retest = pd.Series(sums.attribute_repeats / fit.sample.n, index, name="retest")
    return Accuracy(
        method.lower(),
        float(hits / fit.sample.n),
        pd.Series(right, index, name="accuracy"),
        float(squares / fit.sample.n),
        pd.Series(agreeing, index, name="consistency"),
        retest,
        attribute_retest,
        tuple(_notes(fit, sums)),
        fit,
        sums,
    )


def _by_attribute(fit: Fit, profiles: Ints) -> Iterator[tuple[float, float]]:
    """Each attribute's accuracy and Wang's consistency."""
    shares, rows = fit.sample.weights / fit.sample.n, np.arange(len(profiles))
    ends = np.cumsum(np.array(fit.model.classes.levels[:-1], int) - 1)
    for assigned, reached in zip(profiles.T, np.hsplit(fit.posterior.marginals, ends), strict=True):
        exactly = -np.diff(reached.T, axis=0, prepend=1, append=0)
        yield shares @ exactly[assigned, rows], shares @ (exactly**2).sum(axis=0)


def _notes(fit: Fit, sums: _ClassSums | None) -> Iterator[str]:
    if names := fit.open_attributes:
        yield (
            f"The figures for whole profiles, and for {listing(names)}, rest on an arbitrary split "
            "of profiles that no answered item tells apart. The data would fit another as well."
        )
    if not sums:
        yield (
            "This fit does not list its classes, so the figures for whole profiles come from "
            "draws, and there is no retest consistency."
        )
    elif not sums.retest:
        yield "No retest consistency: with so few respondents per profile it would be too high."
