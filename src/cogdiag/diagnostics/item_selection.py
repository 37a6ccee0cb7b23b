"""The simplest model that each item of a saturated fit can do with."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from math import log
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cogdiag import progress
from cogdiag.arrays import Floats
from cogdiag.checks import require_choice, require_fraction, takes
from cogdiag.data.names import listing
from cogdiag.diagnostics.likelihood_ratio import LRTest, deviance_gap, lr_test, require_likelihood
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
from cogdiag.models.design import ItemDesign
from cogdiag.models.items import ITEM_MODELS, ItemModel
from cogdiag.models.model import Model
from cogdiag.models.steps import Step
from cogdiag.results.fit import Fit
from cogdiag.threads import map_in_threads, one_blas_thread
from cogdiag.uncertainty.information import information

REDUCED = ("dina", "dino", "acdm", "llm", "rrum")
_SIMPLEST = ("dina", "dino")


@dataclass(frozen=True, eq=False, repr=False)
class ItemSelection(Result):
    """Tests of reduced models, item by item, and the mix that they lead to.

    Attributes
    ----------
    table : DataFrame
        A row per item with several attributes and per reduced model. Columns item, model,
        statistic, df, p, adjusted_p (Holm, over the table), chosen, and the reason where there is
        no test.
    models : dict
        ``{row label: model name}`` for every row of the Q-matrix, as `cogdiag.fit` takes it.
    fit : Fit
        The mix, fitted.
    lr : LRTest or None
        The mix against the saturated model. The same data chose the mix, so its p-value is high.
    lr_reason : str
        Why `lr` is None, if it is.
    rule, test : str
    alpha : float
    notes : tuple of str
    """

    table: pd.DataFrame
    models: dict[str, str]
    fit: Fit
    lr: LRTest | None
    lr_reason: str
    rule: str
    test: str
    alpha: float
    notes: tuple[str, ...] = ()

    @property
    def charge(self) -> float:
        """What to add to the mix's criteria for the search: ln N for each item that had a choice.

        BIC thus counts the choice of an item's model as one more parameter.
        """
        return self.table.dropna(subset="p")["item"].nunique() * log(self.fit.n)

    def _parts(self) -> Iterator[Part]:
        yield Exported("rule", "test", "alpha", "models", "lr", "lr_reason", tests=self.table)
        yield Exported("charge")
        test = {"wald": "Wald", "lr": "LR"}[self.test]
        title = f'Item models by {test} test (rule "{self.rule}", level {self.alpha:g})'
        if self.table.empty:
            yield title
            yield "No item needs several attributes, so there is nothing to choose."
        else:
            yield f"{title}: p-values"
            yield from self._choices()
        yield Notes(self.notes)

    def _choices(self) -> Iterator[Part]:
        items = self.table["item"].unique()
        wide = self.table.pivot(index="item", columns="model", values="p")
        wide = wide.loc[items, self.table["model"].unique()].rename_axis(columns=None)
        wide["chosen"] = [self.models[item] for item in items]
        yield ShownTable(wide.reset_index())
        if reasons := sorted(set(self.table["reason"]) - {""}):
            yield f"No test (-): {'; '.join(reasons)}."
        yield str(self.lr or f"No test of the mix. {self.lr_reason}")
        yield (
            f"BIC of the mix: {self.fit.bic + self.charge:,.1f}, with {self.charge:,.1f} for the "
            "search."
        )


class _Candidate(NamedTuple):
    row: int
    steps: list[Step]  # several if the item is freed across groups
    reduced: ItemDesign


@takes(Fit)
@one_blas_thread()
def select_item_models(
    fit: Fit,
    rule: Literal["simpler", "largest_p"] = "simpler",
    test: Literal["wald", "lr"] = "wald",
    *,
    models: str | tuple[str, ...] = REDUCED,
    alpha: float = 0.05,
) -> ItemSelection:
    """Test reduced models on each item of a G-DINA or LCDM fit, choose one, and fit the mix.

    A model is retained if its unadjusted p-value exceeds `alpha`. An item that retains none stays
    as it is.

    Parameters
    ----------
    fit : Fit
    rule : {"simpler", "largest_p"}
        Of the retained models take that with the largest p-value; "simpler" first looks only at
        DINA and DINO.
    test : {"wald", "lr"}
        "lr" refits the model for every item and reduced model.
    models : str or tuple of str
        The reduced models to try, of dina, dino, acdm, llm and rrum.
    alpha : float

    Returns
    -------
    ItemSelection

    Raises
    ------
    UnavailableError
        If the items are already reduced, or the test is not valid for this fit.
    """
    tried = _checked(rule, test, models, alpha)
    require_maximum_likelihood(fit, "A test of item models")
    candidates = list(_candidates(fit.model, tried))
    outcomes = (_wald_tests if test == "wald" else _lr_tests)(fit.unconstrained, candidates)
    chosen = _choose(candidates, outcomes, rule, alpha)
    mixed = _with_models(fit.model, chosen)
    labels = fit.model.q.row_labels
    names = {label: each.name for label, each in zip(labels, mixed.item_models, strict=True)}
    mix = refit_for("The mix of item models", fit, mixed) if chosen else fit
    table = _table(labels, candidates, outcomes, chosen)
    notes = _cautions(fit.unconstrained, candidates) if test == "wald" else ()
    return ItemSelection(table, names, mix, *_test_of_mix(mix, fit), rule, test, alpha, notes)


def _checked(rule: str, test: str, models: str | tuple[str, ...], alpha: float) -> list[ItemModel]:
    require_choice("rule", rule, ("simpler", "largest_p"))
    require_choice("test", test, ("wald", "lr"))
    require_fraction("alpha", alpha)
    names = {str(name).lower() for name in ([models] if isinstance(models, str) else models)}
    if not names or not names <= set(REDUCED):
        raise InputError(f"Choose reduced models from {', '.join(REDUCED)}; not {models!r}.")
    return [ITEM_MODELS[name] for name in REDUCED if name in names]


def _candidates(model: Model, tried: list[ItemModel]) -> Iterator[_Candidate]:
    by_row: dict[int, list[Step]] = {}
    for step in model.scored_steps:
        if len(step.attributes) > 1 and step.name not in model.q.options:
            by_row.setdefault(step.row, []).append(step)
    if by_row and not any(_saturated(steps[0].design) for steps in by_row.values()):
        raise UnavailableError(
            f"Item models are tested against saturated items, and {model.title} has none that "
            "needs several attributes. Fit gdina or lcdm."
        )
    rows = range(len(model.item_models))
    reduced = [_with_models(model, dict.fromkeys(rows, each)).steps for each in tried]
    designs = [{step.row: step.design for step in steps} for steps in reduced]
    for row, steps in by_row.items():
        yield from (_Candidate(row, steps, each[row]) for each in designs)


def _saturated(design: ItemDesign) -> bool:
    return design.is_saturated and design.n_latent_groups == len(design.patterns)


def _with_models(model: Model, chosen: dict[int, ItemModel]) -> Model:
    item_models = tuple(chosen.get(row, old) for row, old in enumerate(model.item_models))
    return replace(model, item_models=item_models)


def _obstacle(model: Model, candidate: _Candidate) -> str:
    """Why there is no test of this candidate; empty if there is one."""
    step, (lower, upper) = candidate.steps[0], model.bounds
    if model.limits and (lower[step.latent_groups] == upper[step.latent_groups]).any():
        return "fixed"
    if not _saturated(step.design) or step.design.patterns.max() > 1:
        return "not saturated in this fit"
    if candidate.reduced.model.vectors:
        return "it has several strategies"
    if _saturated(candidate.reduced):
        return "the same as the saturated model under the hierarchy"
    return ""


@lru_cache(maxsize=256)
def _restrictions(reduced: ItemDesign) -> Floats:
    """Rows that are orthogonal to all that the model can give, over its patterns."""
    basis, _, _ = np.linalg.svd(reduced.matrix[reduced.latent_group_of_pattern])
    return basis[:, len(reduced.terms) :].T


def _wald_tests(fit: Fit, candidates: list[_Candidate]) -> list[ChiSquare]:
    def test(candidate: _Candidate) -> ChiSquare:
        if obstacle := _obstacle(fit.model, candidate):
            return untestable(obstacle)
        link, rows = candidate.reduced.model.link, _restrictions(candidate.reduced)
        latent_groups = slice(
            candidate.steps[0].latent_groups.start, candidate.steps[-1].latent_groups.stop
        )
        if len(candidate.steps) > 1:
            rows = np.kron(np.eye(len(candidate.steps)), rows)
        probabilities = fit.estimates.probabilities[latent_groups]
        covariance = information(fit, items_only=True).latent_groups[latent_groups]
        return wald_test(
            rows @ link.of(probabilities), covariance.of(rows / link.slope(probabilities))
        )

    return [test(candidate) for candidate in candidates]


def _lr_tests(fit: Fit, candidates: list[_Candidate]) -> list[ChiSquare]:
    require_likelihood(fit)
    with progress.task("LR tests of item models", len(candidates)) as advance:

        def test(candidate: _Candidate) -> ChiSquare:
            advance(1)
            if obstacle := _obstacle(fit.model, candidate):
                return untestable(obstacle)
            try:
                small = fit.refit(_with_models(fit.model, {candidate.row: candidate.reduced.model}))
            except InputError:
                return untestable("cannot meet the item's bounds")
            df = fit.n_identified_params - small.n_identified_params
            return chi_square(deviance_gap(small, fit), df)

        return map_in_threads(test, candidates, fit.settings.n_threads)


def _choose(
    candidates: list[_Candidate], outcomes: list[ChiSquare], rule: str, alpha: float
) -> dict[int, ItemModel]:
    best: dict[int, tuple[tuple[bool, float], ItemModel]] = {}
    for (row, _, reduced), outcome in zip(candidates, outcomes, strict=True):
        merit = rule == "simpler" and reduced.model.name in _SIMPLEST, outcome.p
        if outcome.p > alpha and (row not in best or merit > best[row][0]):
            best[row] = merit, reduced.model
    return {row: model for row, (_, model) in best.items()}


def _table(
    labels: tuple[str, ...],
    candidates: list[_Candidate],
    outcomes: list[ChiSquare],
    chosen: dict[int, ItemModel],
) -> pd.DataFrame:
    p = np.array([outcome.p for outcome in outcomes])
    columns = {
        "item": [labels[each.row] for each in candidates],
        "model": [each.reduced.model.name for each in candidates],
        "statistic": np.array([outcome.statistic for outcome in outcomes]),
        "df": np.array([outcome.df for outcome in outcomes], int),
        "p": p,
        "adjusted_p": holm(p),
        "chosen": np.array(
            [chosen.get(each.row) is each.reduced.model for each in candidates], bool
        ),
        "reason": [outcome.reason for outcome in outcomes],
    }
    return pd.DataFrame(columns)


def _cautions(fit: Fit, candidates: list[_Candidate]) -> tuple[str, ...]:
    """Near 0 and 1 the logit and the log are so steep that a Wald test loses its power."""
    bound, labels = fit.model.on_bound(fit.estimates.probabilities), fit.model.q.row_labels
    rows = {
        each.row for each in candidates for step in each.steps if bound[step.latent_groups].any()
    }
    note = (
        f"A probability sits on a bound in {listing(labels[row] for row in sorted(rows))}, where "
        f"Wald tests favour LLM and RRUM whatever the truth. Check with {option('test', 'lr')}."
    )
    return (note,) if rows else ()


def _test_of_mix(mix: Fit, saturated: Fit) -> tuple[LRTest | None, str]:
    if mix is saturated:
        return None, "No item was reduced."
    try:
        return lr_test(mix, saturated), ""
    except UnavailableError as error:
        return None, str(error)
