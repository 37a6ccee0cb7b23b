"""Would the responses be better explained by another Q-matrix?"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.checks import require_choice, require_count, takes
from cogdiag.data import QMatrix, Responses
from cogdiag.data.names import listing
from cogdiag.diagnostics.attributewise import q_validation as by_draws
from cogdiag.diagnostics.pvaf import Candidates, candidates_of, require_feasible
from cogdiag.diagnostics.q_suggestions import METHODS, Constraints, refitted
from cogdiag.diagnostics.wald import require_maximum_likelihood
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.errors import InputError, UnavailableError
from cogdiag.likelihood.sample import sample_of
from cogdiag.likelihood.undetermined import in_each_group
from cogdiag.models.classes import profile_labels, profile_order
from cogdiag.models.items import ITEM_MODELS
from cogdiag.models.model import Model
from cogdiag.models.specify import find_rows
from cogdiag.results.attributewise.fit import TraitFit
from cogdiag.results.by_row import by_row
from cogdiag.results.fit import Fit
from cogdiag.threads import one_blas_thread
from cogdiag.uncertainty.bootstrap import replicate, resampled

_FEW_PER_CLASS = 20
_FEW_FOR_EVIDENCE = 500


@dataclass(frozen=True, eq=False, repr=False)
class QValidation(Result):
    """The Q-matrix that the data suggest. Nothing is applied: pass `suggested` to a new fit.

    Attributes
    ----------
    method : {"evidence", "pvaf", "iterative", "wald"}
    cutoff : float
    n_replicates : int
        The bootstrap samples that could be fitted.
    notes : tuple of str
    """

    method: str
    cutoff: float
    n_replicates: int
    notes: tuple[str, ...]
    _q: QMatrix = field(repr=False)
    _entries: Ints = field(repr=False)
    _candidates: Candidates = field(repr=False)
    _replicates: Ints | None = field(repr=False)
    _log_bayes_factors: Floats | None = field(repr=False)

    def _parts(self) -> Iterator[Part]:
        count = f"{len(self.changes) or 'none'} of {len(self._entries)}"
        yield f"Q-matrix validation ({self.method}, cut-off {self.cutoff:.3f}): {count} to change"
        if len(self.changes):
            yield ShownTable(self.changes, number_format="{:.3f}")
        yield Exported("method", "cutoff", "n_replicates", "changes")
        yield Exported(suggested=lambda: self.suggested.to_dict("index"))
        yield Notes(self.notes)

    @property
    def current(self) -> pd.DataFrame:
        """The Q-matrix of the fit."""
        return self._q.to_frame()

    @property
    def suggested(self) -> pd.DataFrame:
        """The suggested Q-matrix, laid out as the current one."""
        return replace(self._q, entries=self._entries).to_frame()

    @cached_property
    def pvaf(self) -> pd.DataFrame:
        """Items x q-vectors: the PVAF of every candidate, before any change."""
        vectors = self._candidates.vectors
        order = profile_order(vectors)[1:]
        labels = pd.Index(profile_labels(vectors[order]), name="vector")
        return pd.DataFrame(self._candidates.pvaf[:, order], self._index, labels)

    @cached_property
    def changes(self) -> pd.DataFrame:
        """The items to change: both vectors, and their PVAF.

        Under "evidence", ``log10_bf`` is the Bayes factor of the change, as a power of ten.
        After a bootstrap, ``recurrence`` is the share of samples that suggest the same vector.
        """
        current, suggested, names = self._q.entries, self._entries, np.array(self._q.attributes)
        columns = {
            "current": profile_labels(current),
            "suggested": profile_labels(suggested),
            "add": [", ".join(names[flags]) for flags in suggested > current],
            "remove": [", ".join(names[flags]) for flags in suggested < current],
            "pvaf_current": self._candidates.of(current),
            "pvaf_suggested": self._candidates.of(suggested),
        }
        if self._log_bayes_factors is not None:
            columns["log10_bf"] = self._log_bayes_factors / np.log(10)
        if self._replicates is not None:
            columns["recurrence"] = (self._replicates == suggested).all(axis=2).mean(axis=0)
        return pd.DataFrame(columns, self._index)[(current != suggested).any(axis=1)]

    @cached_property
    def mesa(self) -> pd.DataFrame:
        """Each item's best vector of every size from zero, for mesa plots.

        Columns item, size, vector, pvaf, and whether it is the current and the suggested one.
        """
        candidates, n_sizes = self._candidates, len(self._q.attributes) + 1
        best = np.column_stack([candidates.best(candidates.sizes == n) for n in range(n_sizes)])
        rows, best = np.arange(len(best)).repeat(n_sizes), best.ravel()
        vectors = candidates.vectors[best]
        columns = {
            "item": self._index[rows],
            "size": candidates.sizes[best],
            "vector": profile_labels(vectors),
            "pvaf": candidates.pvaf[rows, best].round(12),
            "current": (vectors == self._q.entries[rows]).all(axis=1),
            "suggested": (vectors == self._entries[rows]).all(axis=1),
        }
        return pd.DataFrame(columns).dropna().reset_index(drop=True)

    @cached_property
    def recurrence(self) -> pd.DataFrame | None:
        """For each entry, the share of bootstrap samples that change it; None without any."""
        if self._replicates is None:
            return None
        shares = (self._replicates != self._q.entries).mean(axis=0)
        return pd.DataFrame(shares, self._index, list(self._q.attributes))

    @property
    def _index(self) -> pd.Index:
        return pd.Index(self._q.row_labels, name="item")


def _by_draws(
    fit: TraitFit,
    method: str = "evidence",
    cutoff: float | Literal["auto"] = 0.95,
    locked: Any = None,
    bootstrap: int = 0,
    seed: int = 0,
) -> by_draws.TraitQValidation:
    _check_options(method := str(method).lower(), cutoff, bootstrap, seed)
    if method != "evidence" or bootstrap:
        fit.model.require_listable("A bootstrap" if bootstrap else f"The method {method}")
    if fit.model.q.strategies:
        raise UnavailableError("The method weighs one q-vector for each item, not strategies.")
    return by_draws.validate_q(fit, _locks(fit.model, locked))


@takes(Fit, attributewise=_by_draws)
@one_blas_thread()
def validate_q(
    fit: Fit,
    method: str = "evidence",
    cutoff: float | Literal["auto"] = 0.95,
    locked: Any = None,
    bootstrap: int = 0,
    seed: int = 0,
) -> QValidation:
    """Suggest, for each item, the attributes that its responses depend on.

    Parameters
    ----------
    fit : Fit
        Best a G-DINA fit.
    method : {"evidence", "pvaf", "iterative", "wald"}
        "evidence" changes an entry only where a Bayes factor above 3 speaks for that. The
        others are the published rules, which change many right rows in small samples: the simplest
        vector that passes the cut-off; the same with a refit after each change; and a search by
        Wald tests, on an unconstrained G-DINA fit.
    cutoff : float or "auto"
        The proportion of variance that a vector must account for; under "evidence", one that does
        so gains no attribute. "auto" predicts the best cut-off for "pvaf" from the sample size,
        the test's length and the items' quality.
    locked : list, mapping or DataFrame, optional
        Entries that must stay: items, ``(item, attribute)`` pairs, ``{item: attributes}``, or a
        table of true and false like the Q-matrix. Fixed and bounded items are always locked,
        and so are the entries of attributes that the fit does not identify.
    bootstrap : int
        The number of resamples on which to repeat the validation.
    seed : int

    Returns
    -------
    QValidation
        A `TraitQValidation` where the attributes are sampled one at a time.

    Raises
    ------
    UnavailableError
        Past 12 attributes, for GDM items with levels, and for "wald" under a prior.
    """
    method = str(method).lower()
    _check_options(method, cutoff, bootstrap, seed)
    if fit.model.q.options or fit.model.q.strategies:
        raise UnavailableError(
            "The methods weigh one q-vector for each item, and so do not cover coded options or "
            "strategies. Coded wrong options have a test of their own, among the distractors."
        )
    constraints = Constraints(cutoff, _locks(fit.model, locked))
    require_feasible(fit.model)
    if not fit.n:
        raise UnavailableError("No respondent has any response.")
    fit = by_row(fit)
    if method == "wald":
        fit = _saturated(fit)
    unidentified = _unidentified_entries(fit)
    constraints = replace(constraints, locked=constraints.locked | unidentified)
    candidates = candidates_of(fit)
    entries, notes, log_bayes_factors = METHODS[method](fit, candidates, constraints)

    def repeat(responses: Responses) -> Ints:
        again = (
            fit.refit(responses=responses)
            if fit.convergence
            else Fit(fit.estimates, responses, sample_of(fit.model, responses))
        )
        return METHODS[method](again, candidates_of(again), constraints).entries

    repeats = replicate(fit, resampled, repeat, bootstrap, seed) if bootstrap else []
    return QValidation(
        method,
        constraints.cutoff_for(fit),
        len(repeats),
        (*notes, *_notes(fit, candidates, method, unidentified)),
        fit.model.q,
        entries,
        candidates,
        np.array(repeats) if repeats else None,
        log_bayes_factors,
    )


def _check_options(method: str, cutoff: object, bootstrap: int, seed: int) -> None:
    require_choice("method", method, METHODS)
    if not (0 < float(cutoff) < 1 if isinstance(cutoff, Real) else str(cutoff) == "auto"):
        raise InputError(f'The cut-off is "auto" or lies between 0 and 1, not {cutoff!r}.')
    require_count("bootstrap", bootstrap, 0)
    require_count("seed", seed, 0)


def _saturated(fit: Fit) -> Fit:
    require_maximum_likelihood(fit, "The stepwise Wald method")
    designs = (block.steps[0].design for block in fit.model.blocks if not block.fixed)
    if all(
        design.is_saturated and design.n_latent_groups == len(design.patterns) for design in designs
    ):
        return fit.unconstrained
    return refitted(fit, replace(fit.model.with_item_model(ITEM_MODELS["gdina"]), monotone=False))


def _locks(model: Model, given: Any) -> Flags:
    q = model.q
    locked = np.zeros(q.entries.shape, bool)
    locked[[label in model.limits for label in q.row_labels]] = True
    for item, attributes in locked_entries(q, given):
        locked[np.ix_(find_rows(q, item), q.find_attributes(attributes))] = True
    return locked


def _unidentified_entries(fit: Fit) -> Flags:
    """Rows x attributes: where the attribute is open in a group that answered the item.

    Who has such an attribute is an accident of the fit, and so is any evidence on its entries.
    """
    flags, is_open = np.zeros(fit.model.q.entries.shape, bool), fit.identification.open
    if is_open.any():
        taken = in_each_group(fit.sample, fit.sample.binary >= 0)
        np.logical_or.at(flags, [step.row for step in fit.model.steps], taken.T @ is_open)
    return flags


def locked_entries(q: QMatrix, given: Any) -> Iterator[tuple[Any, Any]]:
    """Each item with its locked attribute or attributes."""
    if isinstance(given, np.ndarray) and given.shape == q.entries.shape:
        given = pd.DataFrame(given, list(q.row_labels), list(q.attributes))
    if isinstance(given, pd.DataFrame):
        if not given.isin([0, 1]).all(axis=None):
            raise InputError("A table of locks holds only true and false, with items as its index.")
        yield from ((item, list(row.index[row == 1])) for item, row in given.iterrows())
    elif isinstance(given, Mapping):
        yield from given.items()
    elif given is not None:
        for entry in given if _is_list(given) else [given]:
            if _is_list(entry) and len(entry := tuple(entry)) != 2:
                raise InputError(f"Lock an item or an (item, attribute) pair, not {entry!r}.")
            yield entry if _is_list(entry) else (entry, range(len(q.attributes)))


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _notes(fit: Fit, candidates: Candidates, method: str, unidentified: Flags) -> Iterator[str]:
    q, n_classes = fit.model.q, len(fit.model.classes)
    if n_classes == 2:
        yield "With one attribute there is only one q-vector, so there is nothing to validate."
    if flat := [q.row_labels[row] for row in np.flatnonzero(np.isnan(candidates.pvaf[:, -1]))]:
        yield f"Left as they are, since success on them does not vary: {listing(flat)}."
    if names := [q.attributes[k] for k in np.flatnonzero(unidentified.any(axis=0))]:
        if (unidentified == unidentified[0]).all():
            yield f"Not identified, so their entries were not checked: {listing(names)}."
        else:
            yield (
                "Not identified in some groups, so their entries were not checked on the items "
                f"that those groups answered: {listing(names)}."
            )
    n_responses = np.median(candidates.counts.answered.sum(axis=1))
    if method != "evidence" and n_responses < _FEW_PER_CLASS * n_classes:
        yield (
            f"Items have fewer than {_FEW_PER_CLASS} responses per class, so chance favours "
            "vectors with more attributes. A bootstrap shows which suggestions recur."
        )
    elif method == "evidence" and n_classes > 2 and n_responses < _FEW_FOR_EVIDENCE:
        yield (
            f"With under {_FEW_FOR_EVIDENCE} responses per item, a wrong entry often leaves too "
            "little evidence: an item without a suggestion is not thereby confirmed."
        )
