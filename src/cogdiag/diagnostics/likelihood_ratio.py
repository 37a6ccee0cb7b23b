"""The likelihood-ratio test of a model against one that contains it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cogdiag.checks import require_count
from cogdiag.data import Responses
from cogdiag.diagnostics.comparison import labels, require_same_responses
from cogdiag.diagnostics.wald import chi_square, p_in_words, require_maximum_likelihood
from cogdiag.display import Exported, Notes, Part, Result
from cogdiag.errors import InputError, UnavailableError
from cogdiag.interface import option
from cogdiag.models.model import Model
from cogdiag.models.nesting import why_not_nested
from cogdiag.results.attributewise.fit import TraitFit
from cogdiag.results.fit import Fit
from cogdiag.results.fitting import estimate
from cogdiag.uncertainty.bootstrap import replicate, simulated
from cogdiag.uncertainty.sampling_design import has_design

BOUNDARY_REPLICATES = 199
_MOST_CLASSES_SEARCHED = 64  # beyond, a search for each replicate would take hours
# Deviances closer than this differ only by where EM stopped.
_TIE = 0.01


@dataclass(frozen=True, repr=False)
class LRTest(Result):
    """A likelihood-ratio test.

    Attributes
    ----------
    statistic : float
        The smaller model's deviance (-2LL) less the larger one's.
    df : int
        The difference of the numbers of identified parameters.
    p : float
    small, large : str
        The models' names.
    method : {"chi-square", "bootstrap"}
        Where `p` comes from.
    replicates : int
        The number of bootstrap replicates behind `p`.
    note : str
        Why chi-square does not hold, or why the larger fit had to be continued.
    """

    statistic: float
    df: int
    p: float
    small: str
    large: str
    method: str = "chi-square"
    replicates: int = 0
    note: str = ""

    def _parts(self) -> Iterator[Part]:
        count = f", {self.replicates:,} replicates" if self.replicates else ""
        yield (
            f"{self.small} against {self.large}: LR = {self.statistic:.2f}, df = {self.df}, "
            f"{p_in_words(self.p)} ({self.method}{count})"
        )
        yield Exported("statistic", "df", "p", "small", "large", "method", "replicates")
        yield Notes([self.note] if self.note else [])


def lr_test(small: Fit, large: Fit, bootstrap: int = 0, seed: int = 0) -> LRTest:
    """Test a model against a larger one that contains it.

    The statistic is the difference of the two fits' -2LL. Its chi-square p-value is too high for
    DINA and DINO under monotonicity, and can be too low where attributes have few items. Where the
    smaller model lies on the boundary of the larger one, as a hierarchy does, the p-value always
    comes from a bootstrap.

    Parameters
    ----------
    small, large : Fit
        Maximum-likelihood fits to the same responses, without clusters or unequal weights.
    bootstrap : int
        The number of replicates. With 0, chi-square is used where it holds, and 199 elsewhere.
    seed : int

    Returns
    -------
    LRTest

    Raises
    ------
    UnavailableError
        If the test is not valid for these fits, or the larger one stays below the smaller.
    """
    if not (isinstance(small, Fit) and isinstance(large, Fit)):
        raise InputError("An LR test takes two fits: lr_test(small, large).")
    require_count("bootstrap", bootstrap, 0)
    require_same_responses(small, large, by_group=bool(small.model.groups and large.model.groups))
    for fit in (small, large):
        require_likelihood(fit)
    first, second = labels([small, large])
    _require_nested(small.model, large.model, first, second)
    df = large.n_identified_params - small.n_identified_params
    boundary = _boundary(small.model, large.model)
    if df <= 0 and not boundary:
        raise UnavailableError(f"{second} has no more identified parameters than {first}.")
    if not (bootstrap or boundary) and large.n_identified_params >= large.n:
        raise UnavailableError(
            f"{second} has at least as many parameters as there are respondents, so chi-square "
            f"does not hold. Ask for a bootstrap with {option('bootstrap', 199)}."
        )
    statistic, notes = small.deviance - large.deviance, []
    if not large.model.structure.limit_at(small.model.structure):
        shortfall, statistic = -statistic, deviance_gap(small, large)
        if statistic < 0:
            raise UnavailableError(
                f"{second} fits worse than {first}, by {-statistic:,.2f} in -2LL, even when it "
                "starts from that solution. So it does not contain it. Compare them by AIC or BIC."
            )
        if shortfall > _TIE:
            notes.append(
                f"{second} had stopped at a lower maximum, {shortfall:,.2f} above {first} in -2LL. "
                f"The test continued it to {small.deviance - statistic:,.2f}."
            )
    if not (bootstrap or boundary):
        p = chi_square(statistic, df).p
        return LRTest(statistic, df, p, first, second, note=" ".join(notes))
    gaps = _null_gaps(small, large, bootstrap or BOUNDARY_REPLICATES, seed)
    p = (1 + sum(gap >= statistic - _TIE for gap in gaps)) / (1 + len(gaps))
    if boundary:
        notes.append(f"Chi-square does not hold here: {boundary}.")
    return LRTest(statistic, df, p, first, second, "bootstrap", len(gaps), " ".join(notes))


def require_likelihood(fit: Fit) -> None:
    """Refuse a fit whose deviance is not the minimum of a true likelihood's."""
    if isinstance(fit, TraitFit):
        fit.model.require_listable("An LR test")
    if fit.convergence is None:
        raise UnavailableError("An LR test needs estimates, and this fit only scored responses.")
    require_maximum_likelihood(fit, "An LR test")
    if has_design(fit):
        raise UnavailableError(
            "An LR test is not valid with unequal weights or with clusters. Wald tests are."
        )


def deviance_gap(small: Fit, large: Fit) -> float:
    """The LR statistic. If `large` is at a lower maximum, it goes on from the other's solution.

    The result is negative if `large` stays lower by more than EM's precision.
    """
    if large.deviance > small.deviance + _TIE:
        settings = replace(large.settings, starts=0)
        large = estimate(large.model, large.responses, settings, [small.estimates, large.estimates])
    gap = small.deviance - large.deviance
    return 0.0 if -_TIE <= gap < 0 else gap


def _null_gaps(small: Fit, large: Fit, count: int, seed: int) -> list[float]:
    # A small sample has many maxima. Replicates that stopped at the first would make p too low.
    many_maxima = large.n <= large.n_identified_params
    searched = many_maxima and len(large.model.classes) <= _MOST_CLASSES_SEARCHED
    settings = large.settings if searched else replace(large.settings, starts=0)
    if large.model.groups and not small.model.groups:  # replicates must keep the groups
        small = small.refit(None, large.responses.select(small.responses.items))

    def gap(responses: Responses) -> float:
        null = small.refit(None, responses)
        known = [null.estimates, large.estimates]
        full = estimate(large.model, responses.select(large.responses.items), settings, known)
        return null.deviance - full.deviance

    return replicate(small, simulated, gap, count, seed, "Bootstrap LR test")


def _require_nested(small: Model, large: Model, first: str, second: str) -> None:
    if large.structure.limit_at(small.structure):
        small = replace(small, structure_name=large.structure_name)
    if reason := why_not_nested(small, large):
        swapped = why_not_nested(large, small) is None
        advice = "Give the smaller model first." if swapped else "Compare them by AIC or BIC."
        raise UnavailableError(f"{first} is not nested in {second}: {reason}. {advice}")


def _boundary(small: Model, large: Model) -> str:
    """Why the smaller model is not an inner point of the larger one; empty if it is."""
    fixed = {small.q.row_labels[row] for row in small.fixed_rows}
    differ = (small.structure_name, small.groups) != (large.structure_name, large.groups)
    irregularity = small.structure.irregularity or large.structure.irregularity
    limit = large.structure.limit_at(small.structure)
    edge = large.structure.edge_at(small.structure)
    reasons = {
        "the hierarchy sets class proportions to zero": len(small.classes) < len(large.classes),
        limit: bool(limit),
        edge: bool(edge),
        irregularity: differ and bool(irregularity),
        "the smaller model has bounds that the larger one has not": any(
            label not in fixed and large.limits.get(label) != limits
            for label, limits in small.limits.items()
        ),
        "monotonicity is a set of inequalities": small.monotone > large.monotone,
    }
    return next((reason for reason, applies in reasons.items() if applies), "")
