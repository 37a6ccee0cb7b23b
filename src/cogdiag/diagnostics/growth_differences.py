"""Whether groups differ in how much they grew."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from cogdiag.checks import takes
from cogdiag.diagnostics.wald import holm, untestable, wald_test
from cogdiag.display import Part, Result, ShownTable
from cogdiag.errors import UnavailableError
from cogdiag.interface import option
from cogdiag.results.fit import Fit
from cogdiag.results.growth import growth, repeated


@dataclass(frozen=True, eq=False, repr=False)
class GrowthComparison(Result):
    """Growth by group. Each table gives a reason where a figure is absent.

    Attributes
    ----------
    differences : DataFrame
        Per attribute, period and pair of groups: difference (the growth of group minus that of
        versus), se, lower, upper (95%), p and adjusted_p (Holm, over the table).
    tests : DataFrame
        Per attribute and period, the Wald test that all groups grew equally.
    """

    differences: pd.DataFrame
    tests: pd.DataFrame

    def _parts(self) -> Iterator[Part]:
        yield "Differences between the groups in their growth"
        yield ShownTable(self.differences, key="differences")
        yield ShownTable(self.tests, "Tests that all groups grew equally", key="tests")


@takes(Fit)
def compare_growth(fit: Fit) -> GrowthComparison:
    """Compare the growth of each attribute between the groups of a repeated test.

    Parameters
    ----------
    fit : Fit
        A fit with `occasion` and `groups`.

    Returns
    -------
    GrowthComparison

    Raises
    ------
    UnavailableError
        If the fit has no occasions or no groups, or estimated nothing.
    """
    if len(repeated(fit).cohorts) < 2:
        raise UnavailableError(
            f"Comparing growth needs two or more groups: give {option('groups')}."
        )
    table, covariance = growth(fit)
    values, reasons, groups = (table[name].to_numpy() for name in ("growth", "reason", "group"))
    pairs, tests = [], []
    for labels, rows in table.groupby(["attribute", "from", "to"], sort=False).indices.items():
        contrasts, own = np.diff(np.eye(len(rows)), axis=0), covariance[rows]
        reason = next(filter(None, reasons[rows]), "")
        test = (
            untestable(reason) if reason else wald_test(contrasts @ values[rows], own.of(contrasts))
        )
        tests.append((*labels, *test))
        for a, b in combinations(rows, 2):
            reason, error = reasons[a] or reasons[b], np.nan
            if not reason:
                (error,) = covariance[np.array([a, b])].errors(np.array([[-1.0, 1.0]]))
            pairs.append((*labels, groups[b], groups[a], values[b] - values[a], error, reason))
    names = ["attribute", "from", "to"]
    differences = pd.DataFrame(
        pairs, columns=[*names, "group", "versus", "difference", "se", "reason"]
    )
    gaps, errors = differences["difference"].to_numpy(), differences["se"].to_numpy()
    margin, p = covariance.critical_value * errors, covariance.p_values(gaps / errors)
    reason_column = differences.pop("reason")
    differences = differences.assign(
        lower=gaps - margin, upper=gaps + margin, p=p, adjusted_p=holm(p), reason=reason_column
    )
    omnibus = pd.DataFrame(tests, columns=[*names, "statistic", "df", "p", "reason"])
    omnibus.insert(len(names) + 3, "adjusted_p", holm(omnibus["p"].to_numpy()))
    return GrowthComparison(differences, omnibus)
