"""Profiles drawn from each respondent's posterior, for analyses in other software."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cogdiag import progress
from cogdiag.arrays import Ints, frozen
from cogdiag.checks import require_count, takes
from cogdiag.data.names import listing
from cogdiag.diagnostics.scored_sample import with_own_class_proportions
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.errors import LimitError
from cogdiag.likelihood.posterior import Posterior
from cogdiag.likelihood.sample import sample_of
from cogdiag.models.tables import level_labels
from cogdiag.results import respondents
from cogdiag.results.attributewise.fit import TraitFit
from cogdiag.results.fit import Calibration, Fit
from cogdiag.threads import one_blas_thread

MOST_SETS = 200  # the chains hold about as many independent draws
MOST_VALUES = 2**27  # a gigabyte as a table


@dataclass(frozen=True, eq=False, repr=False)
class PlausibleValues(Result):
    """Sets of drawn profiles. They describe a population, and must not be given to individuals.

    Attributes
    ----------
    seed : int
    notes : tuple of str
    profiles : ndarray
        Sets x rows x attributes.
    """

    seed: int
    notes: tuple[str, ...]
    _fit: Fit = field(repr=False)
    profiles: Ints = field(repr=False)

    @property
    def sets(self) -> list[pd.DataFrame]:
        """For each set, respondents x attributes: 0 or 1, or the level, for every input row."""
        fit = self._fit
        return [respondents.by_attribute(fit.model, fit.responses, each) for each in self.profiles]

    def to_frame(self) -> pd.DataFrame:
        """The sets one below the other, numbered from 1 in a column ``imputation``."""
        stacked, responses = pd.concat(self.sets), self._fit.responses
        n_sets, n_rows, _ = self.profiles.shape
        labels: dict[str, np.ndarray] = {"imputation": np.arange(1, n_sets + 1).repeat(n_rows)}
        if occasions := responses.occasions:
            labels["occasion"] = np.tile(np.array(occasions.names)[occasions.of_row], n_sets)
        return respondents.side_by_side(stacked, pd.DataFrame(labels, stacked.index))

    def _parts(self) -> Iterator[Part]:
        fit = self._fit
        yield f"{len(self.profiles)} sets of plausible values for {fit.n:,} respondents"
        shares = [fit.sample.weights @ fit.model.classes.reaching(each) for each in self.profiles]
        by_set = pd.DataFrame(np.array(shares) / fit.n, columns=list(level_labels(fit.model)))
        table = by_set.agg(["mean", "min", "max"]).T.rename_axis("attribute")
        table = table.set_axis(["prevalence", "lowest", "highest"], axis=1)
        yield ShownTable(table, "Over the sets", key="prevalence", number_format="{:.3f}")
        yield Exported("seed", n=fit.n, n_sets=len(self.profiles))
        yield Notes(self.notes)


@takes(Fit, attributewise=True)
@one_blas_thread()
def plausible_values(fit: Fit, n: int = 20, seed: int = 0) -> PlausibleValues:
    """Draw every respondent's profile several times, each time under another draw of the model.

    Analyse each set as if it were the truth, and combine the results by Rubin's rules. The draws
    are given the fit's groups and covariates; relations with other variables come out too weak.

    Parameters
    ----------
    fit : Fit
        Estimated, or scored by a calibration, whose items then stay fixed.
    n : int
        The number of sets.
    seed : int

    Returns
    -------
    PlausibleValues
    """
    require_count("n", n, 1)
    require_count("seed", seed, 0)
    shape = n, fit.responses.n_rows, len(fit.model.q.attributes)
    if n > MOST_SETS or np.prod(shape) > MOST_VALUES:
        raise LimitError(
            f"The limit is {MOST_SETS} sets of plausible values, and {MOST_VALUES:,} values in all."
        )
    if isinstance(fit, TraitFit):
        if not fit.is_estimated:
            fit.model.require_listable("Estimating the population of scored respondents")
        kept = fit.posterior.draw(np.random.default_rng(seed), n)
        return PlausibleValues(seed, tuple(_notes(fit, fit)), fit, frozen(kept))
    estimated, profiles = with_own_class_proportions(fit), np.empty(shape, np.int8)
    with progress.task("Plausible values", n) as advance:
        for number, posterior in enumerate(_posteriors(estimated, n)):
            profiles[number] = posterior.draw(np.random.default_rng([seed, number]))[0]
            advance(1)
    return PlausibleValues(seed, tuple(_notes(fit, estimated)), estimated, frozen(profiles))


def _posteriors(fit: Fit, n: int) -> Iterator[Posterior]:
    """The respondents' posterior under each of `n` draws that lie far apart in the chains."""
    if not fit.is_sampled:
        yield from (fit.posterior_with_covariates for _ in range(n))
        return
    chains = fit.chains_with_covariates
    sample = sample_of(chains.draws.model, fit.responses)
    for number in range(n):
        at = (2 * number + 1) * len(chains.draws) // (2 * n)
        drawn = Fit(Calibration.of(chains.parameters(at)), fit.responses, sample)
        yield drawn.posterior_with_covariates


def _notes(given: Fit, fit: Fit) -> Iterator[str]:
    known = ["the responses"]
    if fit.model.groups and fit.responses.groups is not None:
        known.append("the groups")
    if covariates := fit.responses.covariates:
        known.append(listing(covariates.terms))
    yield (
        f"The values are drawn given {' and '.join(known)}. Their relations with any other "
        "variable come out too weak: make it a covariate of the fit."
    )
    if not given.is_estimated:
        yield "The items are the calibration's; the class proportions are estimated anew."
    if fit.settings.plug_in:
        yield "The fit takes its estimates as true (plug-in), so the sets differ too little."
    if fit.responses.clusters is not None:
        yield "The draws ignore the clusters, so the values are too little alike within them."
    if names := fit.open_attributes:
        yield f"The items leave {listing(names)} open: those values rest on the prior."
