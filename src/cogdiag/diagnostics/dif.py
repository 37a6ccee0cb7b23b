"""Differential item functioning: items that work differently for equal profiles across groups."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from cogdiag.checks import require_choice, require_fraction
from cogdiag.data import Reading
from cogdiag.data.names import listing
from cogdiag.diagnostics.dif_effects import describe_items
from cogdiag.diagnostics.dif_procedures import (
    ItemTest,
    by_scores,
    confirmed,
    purified,
    why_no_score,
)
from cogdiag.diagnostics.wald import (
    holm,
    require_maximum_likelihood,
    untestable,
)
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.errors import InputError, UnavailableError
from cogdiag.interface import option
from cogdiag.models.specify import ModelChoice
from cogdiag.results import fitting
from cogdiag.results.by_row import by_row
from cogdiag.results.fit import Fit
from cogdiag.threads import one_blas_thread
from cogdiag.uncertainty.methods import describe

METHODS = ("auto", "wald", "lr", "score")
# Past these limits, Wald tests flag fair items too often.
_MOST_GROUPS_FOR_WALD, _LEAST_RESPONDENTS_FOR_WALD = 4, 500
ANCHOR = "anchor"
_TAKEN_ONCE = {"group": "taken in one group only", "occasion": "taken at one occasion only"}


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
        clusters. "score" lets the groups share all items but the suspected ones, and allows no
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
        freed, tests, shared, settled = by_scores(fit, copies, alpha)
    else:
        first = "lr" if test == "lr" else "wald"
        freed, tests, shared, settled = purified(fit, copies, first, alpha if purify else None)
    if test == "confirmed":
        tests = confirmed(fit, copies, tests, alpha)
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


def _default_test(fit: Fit) -> str:
    if why_no_score(fit):
        return "wald"
    sizes = np.bincount(fit.sample.groups[fit.sample.counted])
    suits_wald = len(sizes) <= _MOST_GROUPS_FOR_WALD and sizes.min() >= _LEAST_RESPONDENTS_FOR_WALD
    return "confirmed" if suits_wald else "score"


def _table(
    items: tuple[str, ...],
    tests: dict[str, ItemTest],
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
