"""Posterior means and intervals of everything that a Bayesian fit estimates."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats
from cogdiag.checks import takes
from cogdiag.display import Exported, Part, Result, ShownTable
from cogdiag.errors import UnavailableError
from cogdiag.estimation.convergence import r_hat_and_ess
from cogdiag.models import tables
from cogdiag.models.tables import level_labels
from cogdiag.results.fit import Fit
from cogdiag.uncertainty.prevalence_intervals import interval

_HEADING = "Posterior means and 95% intervals, for the population that the respondents come from"
_MOST_ROWS_SHOWN = 60
# R-hat takes about a millisecond for each row.
_MOST_ROWS_JUDGED = 5_000


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorSummary(Result):
    """Tables with the columns estimate, se, lower and upper (95%), r_hat and ess.

    The estimate is the posterior mean, and se the posterior standard deviation.
    R-hat and the effective sample size are NaN for a fixed value, and in a table of over 5,000
    rows.
    """

    _fit: Fit = field(repr=False)

    @cached_property
    def items(self) -> pd.DataFrame:
        """The success probability of each item and pattern."""
        labels, latent_groups = tables.pattern_labels(self._fit.model)
        return self._table(labels, self._fit.chains.draws.probabilities[:, latent_groups])

    def coefficients(self, link: str | None = None) -> pd.DataFrame:
        """Each item's intercept, main effects and interactions.

        Parameters
        ----------
        link : {"identity", "logit", "log"}, optional
            The scale; by default each item's own.

        Returns
        -------
        DataFrame
        """
        maps = tables.coefficients_under(self._fit.model, link)
        labels = tables.coefficients(maps, self._fit.estimates.probabilities)
        draws = np.hstack([each.at(self._fit.chains.draws.probabilities) for each in maps])
        return self._table(labels.drop(columns="estimate"), draws)

    @cached_property
    def prevalence(self) -> pd.DataFrame:
        """The share of the population, or of each group, that has mastered each attribute."""
        names = level_labels(self._fit.model)
        return self._by_group("attribute", names, self._fit.chains.prevalences)

    @cached_property
    def classes(self) -> pd.DataFrame:
        """The proportion of each profile."""
        classes = self._fit.model.classes
        names = [classes.labels[at] for at in classes.display_order]
        draws = self._fit.chains.proportions[:, :, classes.display_order]
        return self._by_group("profile", names, draws)

    @cached_property
    def structure(self) -> pd.DataFrame | None:
        """The parameters of the structure; None if it is saturated."""
        if not self._fit.model.structure.terms():
            return None
        labels = {"parameter": tables.structure_names(self._fit.model)}
        return self._table(labels, self._fit.chains.draws.structure_params)

    def _parts(self) -> Iterator[Part]:
        yield _HEADING
        for name, table in self._tables().items():
            shown = table.assign(ess=table["ess"].map("{:,.0f}".format, na_action="ignore"))
            yield ShownTable(shown, name, most_rows=_MOST_ROWS_SHOWN)
            yield Exported(**{name.lower(): table})

    def _tables(self) -> dict[str, pd.DataFrame]:
        found = {"Prevalence": self.prevalence, "Structure": self.structure}
        found |= {"Classes": self.classes, "Items": self.items}
        return {name: table for name, table in found.items() if table is not None}

    def _by_group(self, heading: str, names: Any, draws: Floats) -> pd.DataFrame:
        groups = self._fit.model.groups
        labels = {"group": np.repeat(groups, len(names))} if groups else {}
        labels[heading] = np.tile(np.array(names, object), draws.shape[1])
        return self._table(labels, draws.reshape(len(draws), -1).astype(float))

    def _table(self, labels: Any, draws: Floats) -> pd.DataFrame:
        lower, upper = interval(draws)
        table = pd.DataFrame(labels).assign(
            estimate=draws.mean(axis=0), se=draws.std(axis=0, ddof=1), lower=lower, upper=upper
        )
        table["r_hat"] = table["ess"] = np.nan
        if len(table) <= _MOST_ROWS_JUDGED:
            table["r_hat"], table["ess"] = r_hat_and_ess(self._fit.chains, draws)
        return table


@takes(Fit)
def posterior_summary(fit: Fit) -> PosteriorSummary:
    """Summarise the posterior of a fit with ``estimator="bayes"``.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    PosteriorSummary
    """
    require_bayesian(fit, "A posterior summary")
    return PosteriorSummary(fit)


def require_bayesian(fit: Fit, what: str) -> None:
    """Refuse a fit whose estimates are not posterior means."""
    if not (isinstance(fit, Fit) and fit.mixing):
        raise UnavailableError(f'{what} needs a fit with the estimator "bayes".')
