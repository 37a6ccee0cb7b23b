"""Whether groups differ in how many of their members have mastered each attribute."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats, Ints
from cogdiag.checks import takes
from cogdiag.diagnostics.wald import ChiSquare, holm, untestable, wald_test
from cogdiag.display import Exported, Part, Result, ShownTable
from cogdiag.errors import UnavailableError
from cogdiag.interface import option
from cogdiag.likelihood.undetermined import never_asked, open_in_groups
from cogdiag.models.tables import level_labels
from cogdiag.results.fit import Fit
from cogdiag.threads import one_blas_thread
from cogdiag.uncertainty.covariance import Covariance
from cogdiag.uncertainty.information import information
from cogdiag.uncertainty.methods import describe
from cogdiag.uncertainty.reasons import ON_BOUND, intervals


@dataclass(frozen=True, eq=False, repr=False)
class GroupComparison(Result):
    """Prevalence by group. Each table gives a reason where a figure is absent.

    Attributes
    ----------
    prevalence : DataFrame
        Columns attribute, group, prevalence, se, lower and upper (95%), and reason. A prevalence
        that is not identified is NaN.
    differences : DataFrame
        Per attribute and pair of groups: difference (group minus versus), se, lower, upper, p and
        adjusted_p (Holm, over the table).
    tests : DataFrame
        Per attribute, the Wald test that all groups are equal: statistic, df, p and adjusted_p.
    description : str
        Where the standard errors come from.
    """

    prevalence: pd.DataFrame
    differences: pd.DataFrame
    tests: pd.DataFrame
    description: str

    def _parts(self) -> Iterator[Part]:
        yield f"Prevalence by group; standard errors: {self.description}"
        yield ShownTable(self.prevalence, key="prevalence")
        yield ShownTable(self.differences, "Differences", key="differences")
        if len(self.differences) > len(self.tests):
            yield ShownTable(self.tests, "Tests that all groups are equal")
        yield Exported("tests", "description")


@takes(Fit)
@one_blas_thread()
def compare_groups(fit: Fit) -> GroupComparison:
    """Compare the prevalence of each attribute between the groups of a fit.

    The standard errors allow for the uncertainty of the classification and of the items.

    Parameters
    ----------
    fit : Fit
        A fit with `groups`.

    Returns
    -------
    GroupComparison

    Raises
    ------
    UnavailableError
        If the fit has no groups, or estimated nothing.
    """
    model = fit.model
    if model.n_groups < 2:
        raise UnavailableError(
            f"Comparing groups needs a fit with two or more: give {option('groups')}."
        )
    if fit.convergence is None:
        raise UnavailableError("Comparing groups needs estimates; this fit only scored responses.")
    shares, covariance = _prevalences(fit)
    is_open = open_in_groups(model, fit.identification, fit.class_sizes).T.ravel()
    unasked = never_asked(model, fit.sample)[
        :, [k for k, _ in model.classes.level_columns]
    ].T.ravel()
    attributes, groups = list(level_labels(model)), model.groups
    errors = covariance.errors()
    causes = {
        "a group answered no item on it": is_open & unasked,
        "the items leave it open": is_open,
        ON_BOUND: (shares < 1e-5) | (shares > 1 - 1e-5),
    }
    prevalence = pd.DataFrame(
        {
            "attribute": np.repeat(attributes, len(groups)),
            "group": groups * len(attributes),
            "prevalence": np.where(is_open, np.nan, shares),
            **intervals(shares, errors, covariance.critical_value, causes),
        }
    )
    reasons = prevalence["reason"].to_numpy()
    under_prior = "not valid under a prior" if fit.prior else ""

    def obstacle(places: list[int]) -> str:
        return next(
            filter(None, [*reasons[places][is_open[places]], *reasons[places]]), under_prior
        )

    def test(places: list[int]) -> ChiSquare:
        if reason := obstacle(places):
            return untestable(reason)
        contrasts = np.diff(np.eye(len(places)), axis=0)
        return wald_test(contrasts @ shares[places], covariance[np.array(places)].of(contrasts))

    places = np.arange(len(shares)).reshape(len(attributes), -1).tolist()
    pairs = np.array([pair for each in places for pair in combinations(each, 2)])
    differences = _differences(prevalence, covariance, *pairs.T)
    obstacles = pd.Series([obstacle(pair) for pair in pairs.tolist()])
    z = (differences["difference"] / differences["se"]).where(obstacles == "")
    p = covariance.p_values(z.to_numpy())
    differences = differences.assign(p=p, adjusted_p=holm(p), reason=obstacles)
    tests = _with_holm([test(each) for each in places])
    tests.insert(0, "attribute", attributes)
    return GroupComparison(prevalence, differences, tests, describe(fit))


def _prevalences(fit: Fit) -> tuple[Floats, Covariance]:
    """By attribute and then group: the shares, and their covariance."""
    model, known = fit.model, information(fit)
    reached = model.classes.reaching()
    shape = reached.shape[1], model.n_groups
    gradient = np.zeros((*shape, len(known.structure.matrix)))
    for group, (classes, columns, jacobian, _) in enumerate(known.supports):
        gradient[:, group, columns] = reached[classes].T @ jacobian
    shares = (fit.estimates.proportions @ reached).T.ravel()
    return shares, known.structure.of(np.concatenate(gradient))


def _differences(
    prevalence: pd.DataFrame, covariance: Covariance, first: Ints, second: Ints
) -> pd.DataFrame:
    attribute, group, share, se = (
        prevalence[name].to_numpy() for name in ("attribute", "group", "prevalence", "se")
    )
    difference = share[second] - share[first]
    variances = se[first] ** 2 + se[second] ** 2 - 2 * covariance.matrix[first, second]
    errors = np.sqrt(variances.clip(min=0))
    margin = covariance.critical_value * errors
    return pd.DataFrame(
        {
            "attribute": attribute[first],
            "group": group[second],
            "versus": group[first],
            "difference": difference,
            "se": errors,
            "lower": (difference - margin).clip(min=-1),
            "upper": (difference + margin).clip(max=1),
        }
    )


def _with_holm(outcomes: list[ChiSquare]) -> pd.DataFrame:
    table = pd.DataFrame(outcomes)
    table.insert(3, "adjusted_p", holm(table["p"].to_numpy()))
    return table
