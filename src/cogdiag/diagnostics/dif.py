"""Differential item functioning: items that work differently for equal profiles across groups."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from cogdiag import progress
from cogdiag.checks import require_choice, require_fraction
from cogdiag.data import Reading
from cogdiag.data.names import listing
from cogdiag.diagnostics.dif_design import rao_scott
from cogdiag.diagnostics.dif_effects import copies_by_step, describe_items
from cogdiag.diagnostics.dif_score import score_tests
from cogdiag.diagnostics.likelihood_ratio import deviance_gap, require_likelihood
from cogdiag.diagnostics.wald import (
    ChiSquare,
    chi_square,
    holm,
    refit_for,
    require_maximum_likelihood,
    untestable,
    wald_test,
)
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.errors import InputError, UnavailableError
from cogdiag.interface import option
from cogdiag.models.links import IDENTITY
from cogdiag.models.model import Model
from cogdiag.models.specify import ModelChoice
from cogdiag.results import fitting
from cogdiag.results.by_row import by_row
from cogdiag.results.fit import Fit
from cogdiag.threads import map_in_threads, one_blas_thread
from cogdiag.uncertainty.information import information
from cogdiag.uncertainty.methods import describe
from cogdiag.uncertainty.sampling_design import has_design

METHODS = ("auto", "wald", "lr", "score")
MOST_ROUNDS = 10
# Past these limits, Wald tests flag fair items too often.
_MOST_GROUPS_FOR_WALD, _LEAST_RESPONDENTS_FOR_WALD = 4, 500
ANCHOR = "anchor"
_TAKEN_ONCE = {"group": "taken in one group only", "occasion": "taken at one occasion only"}
_NEAR_BOUND = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class DIF(Result):
    """Tests of differential item functioning.

    Attributes
    ----------
    table : DataFrame
        A row per item. Columns item, statistic, df, p, adjusted_p (Holm), flagged, signed and
        unsigned (of the group that differs most), and the reason where there is no test.
    effects : DataFrame
        Columns item, group, signed and unsigned: that group's expected score minus the first
        group's at the same profile, and its absolute value, averaged over all respondents'
        profiles. NaN where one of the two did not take the item.
    probabilities : DataFrame
        Columns item, group, pattern and probability, for the items that were tested. A graded
        item has each of its steps as an item here.
    groups : tuple of str
        The first is the reference of the effects.
    anchors : tuple of str
        The items that the groups shared while the others were tested.
    method : {"confirmed", "wald", "lr", "score"}
        Under "confirmed", each item has the Wald or the score test, whichever has the larger p.
    alpha : float
    fit : Fit
        The model behind the effects, without monotonicity. Only the anchors are shared in it;
        after score tests, only those that were given.
    notes : tuple of str
    unit : {"group", "occasion"}
        What the `groups` are.
    """

    table: pd.DataFrame
    effects: pd.DataFrame
    probabilities: pd.DataFrame
    groups: tuple[str, ...]
    anchors: tuple[str, ...]
    method: str
    alpha: float
    fit: Fit
    notes: tuple[str, ...]
    unit: Literal["group", "occasion"] = "group"

    @property
    def flagged(self) -> list[str]:
        """The items whose adjusted p-value is at most `alpha`."""
        return self.table["item"][self.table["flagged"]].tolist()

    @property
    def untested(self) -> str:
        """How many items, anchors aside, have no test, and why; empty if all have one."""
        reasons = self.table["reason"][self.table["p"].isna() & (self.table["reason"] != ANCHOR)]
        if reasons.empty:
            return ""
        counts = "; ".join(
            f"{reason}: {n}" for reason, n in reasons.groupby(reasons).size().items()
        )
        return f"{len(reasons)} of the {len(self.table)} items could not be tested ({counts})."

    def as_drift(self) -> "DIF":
        """The same tests, worded for `groups` that are occasions."""
        reasons = self.table["reason"].replace(_TAKEN_ONCE["group"], _TAKEN_ONCE["occasion"])
        return replace(self, table=self.table.assign(reason=reasons), unit="occasion")

    def _parts(self) -> Iterator[Part]:
        others = {"lr": "LR tests", "score": "score tests"}
        wald = "Wald tests confirmed by scores" if self.method == "confirmed" else "Wald tests"
        test = others.get(self.method) or f"{wald}; {describe(self.fit)}"
        subject = "DIF" if self.unit == "group" else "Drift"
        lines = [
            f"{subject} under {self.fit.model.title} between {listing(self.groups)} ({test})",
            f"Anchors: {listing(self.anchors) if self.anchors else 'none'}",
            f"Flagged (Holm, level {self.alpha:g}): {', '.join(self.flagged) or 'none'}",
            self.untested,
            f"Effects are differences in expected score from {self.unit} {self.groups[0]}.",
        ]
        yield "\n".join(line for line in lines if line)
        yield ShownTable(self.table.assign(flagged=np.where(self.table["flagged"], "*", "")))
        yield Exported("method", "alpha", "flagged", "untested", "groups", "unit", "anchors")
        yield Notes(self.notes)
        yield Exported("effects", "probabilities", items=self.table)


class _ItemTest(NamedTuple):
    outcome: ChiSquare
    fit: Fit  # in which the item is freed


class _Tests(NamedTuple):
    freed: Fit
    tests: dict[str, _ItemTest]
    shared: set[str]  # the anchors that were found
    settled: bool


@one_blas_thread()
def dif(
    responses: Any,
    q: Any = None,
    groups: Any = None,
    model: ModelChoice = "gdina",
    method: Literal["auto", "wald", "lr", "score"] = "auto",
    anchors: Iterable[str | int] | None = None,
    purify: bool = False,
    *,
    alpha: float = 0.05,
    **options: Any,
) -> DIF:
    """Test each item for differential functioning between two or more groups.

    Every group has its own class distribution, so a difference in mastery is not taken for DIF.

    Parameters
    ----------
    responses : DataFrame, array, path or Fit
        A Fit with groups stands for all of `q`, `groups`, `model` and `options`.
    q, groups, model
        As in `cogdiag.fit`.
    method : {"auto", "wald", "lr", "score"}
        "lr" takes a refit per item, and allows neither clusters nor unequal weights. Under
        "wald", an item with an estimate on a bound gets the LR test, corrected for any weights or
        clusters. "score" lets the groups share all items but the flagged ones, and allows no
        clusters. "auto" takes it where it can, and "wald" otherwise; but for at most four groups
        of 500 or more respondents each it makes both tests, and gives the one with the larger p.
    anchors : list of str or int, optional
        Items known to be free of DIF, by name or 0-based position. They are shared, not tested.
    purify : bool
        Take the items with p above `alpha` as further anchors and test again, until they repeat.
        The score test always does the like.
    alpha : float
    **options
        Further keywords of `cogdiag.fit`.

    Returns
    -------
    DIF

    Raises
    ------
    UnavailableError
        If the tests are not valid for this model or sample.
    """
    require_choice("method", method, METHODS)
    require_fraction("alpha", alpha)
    fit = _grouped_fit(responses, q, groups, model, options)
    require_maximum_likelihood(fit, "A DIF test")
    items = fit.model.q.items
    given = {items[at] for at in fit.model.q.find_items([] if anchors is None else anchors)}
    copies, obstacles = _copies(fit, given)
    test = _default_test(fit) if method == "auto" else method
    if test == "score":
        freed, tests, shared, settled = _by_scores(fit, copies, alpha)
    else:
        first = "lr" if test == "lr" else "wald"
        freed, tests, shared, settled = _purified(fit, copies, first, alpha if purify else None)
    if test == "confirmed":
        tests = _confirmed(fit, copies, tests, alpha)
    effects, probabilities = describe_items(fit, {item: each.fit for item, each in tests.items()})
    return DIF(
        _table(items, tests, obstacles, effects, alpha),
        effects,
        probabilities,
        fit.model.groups,
        tuple(item for item in items if item in given | shared),
        test,
        alpha,
        freed,
        _notes(fit, test, settled=settled),
    )


def _notes(fit: Fit, method: str, *, settled: bool) -> tuple[str, ...]:
    notes = list(fit.responses.notes)
    if empty := sorted(set(fit.responses.group_names) - set(fit.model.groups)):
        notes.append(f"Left out for having no respondents: group {listing(empty)}.")
    small = [name for name, n in zip(fit.model.groups, fit.group_sizes, strict=True) if n < 200]
    if small and method == "score":
        notes.append(f"With under 200 respondents in {listing(small)}, effects are rough.")
    elif small:
        notes.append(f"With under 200 respondents in {listing(small)}, p-values are rough.")
    if not settled:
        notes.append("Purification did not settle on one set of anchors; this is its last round.")
    return tuple(notes)


def _grouped_fit(
    responses: Any, q: Any, groups: Any, model: ModelChoice, options: dict[str, Any]
) -> Fit:
    if isinstance(responses, Fit):
        if q is not None or groups is not None or options or model != "gdina":
            raise InputError("A Fit brings its own Q-matrix, groups, model and options.")
        fit = responses
    elif q is None or Reading.of(options.get("reading"), groups=groups).groups is None:
        raise InputError(
            f"DIF needs a Q-matrix, and each respondent's group in {option('groups')}."
        )
    else:
        if options.get("structure") is None and options.get("traits") is None:
            options = options | {"structure": "saturated"}  # the tests need the classes
        fit = fitting.fit(responses, q, model, groups=groups, **options)
    fit = by_row(fit, "cohorts")
    if np.count_nonzero(fit.group_sizes) < max(fit.model.n_groups, 2):
        raise UnavailableError("DIF needs two or more groups, with responses from each.")
    return fit


def _copies(fit: Fit, anchors: set[str]) -> tuple[dict[str, Any], dict[str, str]]:
    """The sets of groups that get a copy of each item to test, and why the others get none."""
    model, items = fit.model, fit.model.q.items
    obstacles = dict.fromkeys(anchors, ANCHOR)
    for block in model.blocks:
        if block.fixed or block.item_model.shared:
            tied = f"it has parameters that belong to {block.item_model.shared_by}"
            reason = "fixed" if block.fixed else tied
            obstacles = {items[step.item]: reason for step in block.steps} | obstacles
    # A group needs someone who tried an item's last step.
    scores = fit.responses.scores
    tried = fit.responses.with_scores(np.where(scores < model.q.max_scores - 1, -1, scores))
    wanted = [at for at, item in enumerate(items) if item not in obstacles]
    copies = dict(fitting.with_free_items(model, tried, wanted).copies)
    obstacles |= {items[at]: _TAKEN_ONCE["group"] for at in wanted if items[at] not in copies}
    if not copies:
        reasons = "; ".join(sorted(set(obstacles.values())))
        raise UnavailableError(f"No item can be tested for DIF ({reasons}).")
    return copies, obstacles


def _freeing(fit: Fit, copies: dict[str, Any], items: Iterable[str]) -> Model:
    return replace(fit.model, monotone=False, copies={item: copies[item] for item in items})


def _default_test(fit: Fit) -> str:
    if _why_no_score(fit):
        return "wald"
    sizes = np.bincount(fit.sample.groups[fit.sample.counted])
    suits_wald = len(sizes) <= _MOST_GROUPS_FOR_WALD and sizes.min() >= _LEAST_RESPONDENTS_FOR_WALD
    return "confirmed" if suits_wald else "score"


def _why_no_score(fit: Fit) -> str:
    if fit.responses.clusters is not None:
        return "clusters"
    return "chosen options" if any(step.option for step in fit.model.steps) else ""


def _by_scores(fit: Fit, copies: dict[str, Any], alpha: float) -> _Tests:
    """Free the flagged items, whose DIF would distort the others' tests, until no more are."""
    if obstacle := _why_no_score(fit):
        raise UnavailableError(
            f"The score test does not allow for {obstacle}. Use {option('method', 'wald')}."
        )
    current = shared = refit_for("The model with shared items", fit, _freeing(fit, copies, ()))
    suspects: set[str] = set()
    for _ in range(MOST_ROUNDS):
        outcomes = score_tests(shared, current, copies)
        flagged = _flagged(outcomes, alpha)
        if settled := flagged <= suspects:
            break
        suspects |= flagged
        current = current.refit(_freeing(fit, copies, suspects))
    freed = refit_for("The model with freed items", fit, _freeing(fit, copies, copies))
    tests = {item: _ItemTest(outcome, freed) for item, outcome in outcomes.items()}
    return _Tests(freed, tests, set(copies) - suspects, settled)


def _confirmed(
    fit: Fit, copies: dict[str, Any], tests: dict[str, _ItemTest], alpha: float
) -> dict[str, _ItemTest]:
    """Give each item its score test instead, where that has the larger p.

    Wald tests flag fair items if a group's own answers barely determine its classes, and score
    tests do if shared items have DIF. The larger p holds the level wherever either test does.
    """
    suspects = _flagged({item: each.outcome for item, each in tests.items()}, alpha)
    shared = refit_for("The model with shared items", fit, _freeing(fit, copies, ()))
    current = shared.refit(_freeing(fit, copies, suspects)) if suspects else shared
    scores = score_tests(shared, current, copies)
    return {
        item: each._replace(outcome=scores[item]) if scores[item].p > each.outcome.p else each
        for item, each in tests.items()
    }


def _flagged(outcomes: dict[str, ChiSquare], alpha: float) -> set[str]:
    adjusted = holm(np.array([each.p for each in outcomes.values()]))
    return {item for item, p in zip(outcomes, adjusted, strict=True) if p <= alpha}


def _purified(fit: Fit, copies: dict[str, Any], method: str, alpha: float | None) -> _Tests:
    """Test again with the items that pass at `alpha` as anchors; without `alpha`, just once."""
    shared: set[str] = set()
    tried = [shared]
    while True:
        freed, tests = _test_items(fit, copies, shared, method)
        passing = {item for item, each in tests.items() if alpha and each.outcome.p > alpha}
        if passing in tried or len(tried) > MOST_ROUNDS:
            return _Tests(freed, tests, shared, passing == shared)
        tried.append(shared := passing)


def _test_items(
    fit: Fit, copies: dict[str, Any], shared: set[str], method: str
) -> tuple[Fit, dict[str, _ItemTest]]:
    """Test every item in `copies`, while the groups share the others of `shared`."""
    freeing = partial(_freeing, fit, copies)
    others = set(copies) - shared
    freed = refit_for("The model with freed items", fit, freeing(others))
    require_maximum_likelihood(freed, "A DIF test")
    if method == "lr":
        require_likelihood(freed)
    elif not all(_has_estimate_on_bound(freed, item) for item in others):
        information(freed)  # once, before the threads ask for it
    with progress.task("DIF tests", len(copies)) as advance:

        def test(item: str) -> _ItemTest:
            advance(1)
            large = freed.refit(freeing(others | {item})) if item in shared else freed
            if method == "wald" and not _has_estimate_on_bound(large, item):
                return _ItemTest(_wald(large, item), large)
            small = freed if item in shared else freed.refit(freeing(others - {item}))
            df = large.model.n_item_params - small.model.n_item_params
            gap = deviance_gap(small, large)
            if has_design(large):
                return _ItemTest(rao_scott(gap, df, small, item, copies[item]), large)
            return _ItemTest(chi_square(gap, df), large)

        refits = method == "lr" or shared or any(_has_estimate_on_bound(freed, i) for i in others)
        n_threads = fit.settings.n_threads if refits else 1
        return freed, dict(zip(copies, map_in_threads(test, list(copies), n_threads), strict=True))


def _has_estimate_on_bound(fit: Fit, item: str) -> bool:
    """Such an estimate has next to no variance, so a Wald test would flag a fair item."""
    on_bound = fit.model.on_bound(fit.estimates.probabilities, within=_NEAR_BOUND)
    return any(
        on_bound[s.latent_groups].any() for steps in copies_by_step(fit.model, item) for s in steps
    )


def _wald(fit: Fit, item: str) -> ChiSquare:
    probabilities, rows = fit.estimates.probabilities, copies_by_step(fit.model, item)
    latent_groups = slice(rows[0][0].latent_groups.start, rows[-1][-1].latent_groups.stop)
    differences, gradients = [], []
    for steps in rows:
        design, own = (
            steps[0].design,
            slice(steps[0].latent_groups.start, steps[-1].latent_groups.stop),
        )
        link, weights = design.model.link, np.linalg.pinv(design.matrix)
        if design.is_saturated:
            link, weights = IDENTITY, np.eye(design.n_latent_groups)
        elif design.mix:  # near the copies' mean, their coefficients are linear in them
            mean = probabilities[own].reshape(len(steps), -1).mean(axis=0)
            link, weights = IDENTITY, np.linalg.pinv(design.jacobian(mean))
        contrasts = np.kron(np.diff(np.eye(len(steps)), axis=0), weights)
        differences.append(contrasts @ link.of(probabilities[own]))
        margins = own.start - latent_groups.start, latent_groups.stop - own.stop
        gradients.append(np.pad(contrasts / link.slope(probabilities[own]), ((0, 0), margins)))
    covariance = information(fit).latent_groups[latent_groups].of(np.vstack(gradients))
    return wald_test(np.concatenate(differences), covariance)


def _table(
    items: tuple[str, ...],
    tests: dict[str, _ItemTest],
    obstacles: dict[str, str],
    effects: pd.DataFrame,
    alpha: float,
) -> pd.DataFrame:
    table = pd.DataFrame(
        tests[item].outcome if item in tests else untestable(obstacles[item]) for item in items
    )
    largest = effects.sort_values("unsigned", ascending=False, kind="stable")
    largest = largest.drop_duplicates("item").set_index("item").reindex(items)
    adjusted = holm(table["p"].to_numpy())
    table.insert(0, "item", items)
    return table.assign(
        adjusted_p=adjusted,
        flagged=adjusted <= alpha,
        signed=largest["signed"].to_numpy(),
        unsigned=largest["unsigned"].to_numpy(),
        reason=table.pop("reason"),
    )
