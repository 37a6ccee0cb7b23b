"""Is there a diagnosis at all? A fit beside no structure, and beside one continuous ability."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import log
from typing import Literal

import numpy as np
import pandas as pd

from cogdiag.diagnostics.attribute_overlap import (
    TotalScore,
    attribute_correlations,
    identified_pairs,
    total_score,
)
from cogdiag.diagnostics.inseparable import (
    MOST_CLASSES,
    Inseparable,
    inseparable,
    with_free_proportions,
)
from cogdiag.diagnostics.no_structure import association_p, no_structure
from cogdiag.diagnostics.one_ability import BaselineFit, one_ability
from cogdiag.diagnostics.wald import p_in_words
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.errors import InputError, UnavailableError
from cogdiag.results.by_row import by_row
from cogdiag.results.fit import Fit
from cogdiag.results.fitting import estimate
from cogdiag.uncertainty.sampling_design import has_design

NO_STRUCTURE, ONE_ABILITY = "No structure", "One ability (2PL)"
LEVEL = 0.01
LEAST_GAP = 10  # in BIC: what Raftery (1995) calls very strong evidence
Verdict = Literal["no structure", "one ability", "diagnosis", "undecided"]

_VERDICTS = {
    "no structure": "The responses show no evidence of structure, so they support no diagnosis.",
    "one ability": "One continuous ability fits better than the diagnosis model.",
    "diagnosis": "The diagnosis model fits better than one continuous ability.",
    "undecided": "The responses do not decide between the diagnosis model and one ability.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Baselines(Result):
    """A diagnosis model beside two simpler accounts of the same responses.

    Attributes
    ----------
    verdict : {"no structure", "one ability", "diagnosis", "undecided"}
    table : DataFrame
        Columns -2LL, parameters, AIC and BIC, for no structure, one ability, and the fit. Only
        parameters that can be identified are counted.
    p : float
        Of the test that the items are independent.
    """

    verdict: Verdict
    table: pd.DataFrame
    p: float
    _fit: Fit = field(repr=False)  # of single rows
    _classifying: Fit = field(repr=False)

    def _parts(self) -> Iterator[Part]:
        yield f"{_VERDICTS[self.verdict]} Test of independent items: {p_in_words(self.p)}."
        yield Exported("verdict", "p", models=self.table.to_dict("index"))
        yield ShownTable(self.table, "Relative fit", number_format="{:.1f}")
        if (correlations := self.correlations) is not None:
            yield ShownTable(correlations, "Tetrachoric correlations", number_format="{:.2f}")
        if shares := self.total_score:
            title = "Classified alike by the total score alone"
            yield ShownTable(shares.to_frame(), title, number_format="{:.1%}")
        for pair in self.inseparable:
            yield f"The data cannot tell {pair.first} from {pair.second}: {pair.evidence}."
        yield Exported(correlations=None if correlations is None else correlations.to_dict())
        yield Exported("total_score", "inseparable")
        yield Notes(self.notes)

    @property
    def lead(self) -> float:
        """One ability's BIC less the fit's: above zero where the diagnosis model is better."""
        return float(self.table["BIC"].iloc[1] - self.table["BIC"].iloc[2])

    @cached_property
    def correlations(self) -> pd.DataFrame | None:
        """The attributes' tetrachoric correlations; None without structure, or of one attribute.

        A pair whose correlation is not identified has NaN.
        """
        if self.verdict == "no structure" or len(self._fit.model.q.attributes) == 1:
            return None
        return attribute_correlations(self._identified_free or self._fit)

    @cached_property
    def total_score(self) -> TotalScore | None:
        """The shares whom the total score alone classifies alike.

        None without structure, or if the responses leave every attribute open.
        """
        return None if self.verdict == "no structure" else total_score(self._classifying)

    @cached_property
    def inseparable(self) -> tuple[Inseparable, ...]:
        """The pairs of attributes that the data cannot tell apart; none without structure."""
        if self.verdict == "no structure":
            return ()
        return tuple(inseparable(self._fit.model.q, self._free))

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader of these results should know."""
        return tuple(self._notes())

    @cached_property
    def _free(self) -> Fit | None:
        return with_free_proportions(self._fit)

    @property
    def _identified_free(self) -> Fit | None:
        """Where items leave profiles open, a structure says more than an equal split would."""
        return None if not self._free or self._free.model.leaves_attributes_open else self._free

    def _notes(self) -> Iterator[str]:
        fit, model = self._fit, self._fit.model
        if has_design(self._classifying):
            yield "With weights or clusters the criteria are only a rough guide."
        if fit.prior or not fit.convergence or not fit.converged:
            yield "The diagnosis model is not at its highest likelihood, which favours the others."
        if fit.n_identified_params < fit.n_params:
            yield (
                f"The diagnosis model is charged for the {fit.n_identified_params:,} of its "
                f"{fit.n_params:,} parameters that are identified, so its AIC and BIC are lower "
                "here than elsewhere."
            )
        if self.correlations is None:
            return
        if not identified_pairs(self._identified_free or fit).all():
            yield (
                "No correlation is given for an attribute that the responses leave open, or for "
                "two on which nobody answered together."
            )
        if model.structure.terms() and not self._identified_free:
            yield f"The correlations rest on the {model.structure_name} structure."
        if not self._free:
            yield (
                "No pair of attributes was tested for being one: that takes responses to every "
                f"item, and at most {MOST_CLASSES:,} profiles."
            )


def baselines(fit: Fit) -> Baselines:
    """Compare a fit with no structure (independent items) and with one continuous ability (2PL).

    The verdict is "no structure" if a test at the 1% level finds no association among the items,
    and neither other model beats it by 10 in BIC. Otherwise a model wins if it leads by 10 in BIC,
    and still leads by 10 when each parameter costs only 1 point instead of BIC's log N. Failing
    that, the verdict is "undecided". Each model is charged only for what can be identified.

    Parameters
    ----------
    fit : Fit
        Both baselines use its responses, weights and groups. A graded item is a series of steps.

    Returns
    -------
    Baselines

    Raises
    ------
    UnavailableError
        If nobody responded to two or more items.
    """
    if not isinstance(fit, Fit):
        raise InputError("baselines takes a fit: baselines(cd.fit(responses, q)).")
    fit.model.require_listable()
    if fit.mixing:  # the baselines are at their maxima, so the fit must be too
        settings = replace(fit.settings, estimator="ml")
        fit = estimate(fit.model, fit.responses, settings, [fit.estimates])
    return baselines_of(fit, fit.model.title)


def baselines_of(fit: Fit, title: str, charge: float = 0.0) -> Baselines:
    """`baselines` of a fit with this title, whose criteria are charged so much for a search."""
    if not (np.count_nonzero(fit.responses.scores >= 0, axis=1)[fit.sample.counted] > 1).any():
        raise UnavailableError("Structure shows only where respondents answered several items.")
    classifying, fit = fit, by_row(fit)
    compared = no_structure(fit), one_ability(fit), BaselineFit(fit.loglik, fit.n_identified_params)
    deviances = np.array([-2 * each.loglik for each in compared])
    counts, charges = np.array([each.n_params for each in compared]), np.array([0, 0, charge])
    columns = {
        "-2LL": deviances,
        "parameters": counts,
        "AIC": deviances + 2 * counts + charges,
        "BIC": deviances + log(fit.n) * counts + charges,
    }
    table = pd.DataFrame(columns, pd.Index([NO_STRUCTURE, ONE_ABILITY, title], name="model"))
    p = association_p(fit)
    return Baselines(_verdict(table, p, has_design(fit)), table, p, fit, classifying)


def _verdict(table: pd.DataFrame, p: float, rough: bool) -> Verdict:
    none, ability, diagnosis = (row for _, row in table.iterrows())
    # The test misses items that go against each other; BIC sees them, but weights can fool it.
    if p > LEVEL and (rough or none["BIC"] <= min(ability["BIC"], diagnosis["BIC"]) + LEAST_GAP):
        return "no structure"
    lead = ability - diagnosis
    # Each parameter lowers -2LL by about 1 by chance. Charging no more than that asks which model
    # is nearer the truth, where BIC would pick the smaller one in any small sample.
    leads = lead["BIC"], lead["AIC"] - lead["parameters"]
    if min(leads) >= LEAST_GAP:
        return "diagnosis"
    return "one ability" if max(leads) <= -LEAST_GAP else "undecided"
