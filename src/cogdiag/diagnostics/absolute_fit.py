"""Does the model fit at all? M2, RMSEA2 and SRMSR."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.special import chdtr, chdtrc, chndtrinc

from cogdiag.checks import takes
from cogdiag.diagnostics.m2 import M2, m2_statistic
from cogdiag.diagnostics.moments import pair_moments
from cogdiag.display import Exported, Notes, Part, Result
from cogdiag.errors import LimitError, UnavailableError
from cogdiag.results.by_row import by_row
from cogdiag.results.fit import Fit
from cogdiag.threads import one_blas_thread
from cogdiag.uncertainty.sampling_design import has_design

_FEW_RESPONDENTS = 20


@dataclass(frozen=True, repr=False)
class AbsoluteFit(Result):
    """How well a model gives back the items' means and their pairwise association.

    Attributes
    ----------
    m2, df, p, rmsea2 : float or None
        None where M2 is not valid; `reason` says why.
    rmsea2_ci : (float, float) or None
        The 90% interval.
    srmsr : float or None
        The root mean square of the residual correlations; None if no pair has a correlation.
    n_moments : int or None
        The number of means and products that M2 compares.
    reason : str or None
    notes : tuple of str
        What the figures assume.
    """

    m2: float | None = None
    df: int | None = None
    p: float | None = None
    rmsea2: float | None = None
    rmsea2_ci: tuple[float, float] | None = None
    srmsr: float | None = None
    n_moments: int | None = None
    reason: str | None = None
    notes: tuple[str, ...] = ()

    def _parts(self) -> Iterator[Part]:
        lines = [f"No M2 or RMSEA2. {self.reason}"]
        if self.rmsea2_ci:
            low, high = self.rmsea2_ci
            lines = [
                f"M2 = {self.m2:.2f} on {self.df:,} df, p = {self.p:.3g}",
                f"RMSEA2 = {self.rmsea2:.4f} (90% interval {low:.4f} to {high:.4f})",
            ]
        if self.srmsr is not None:
            lines.append(f"SRMSR = {self.srmsr:.4f}")
        yield "\n".join(lines)
        yield Exported("m2", "df", "p", "rmsea2", "rmsea2_ci", "srmsr", "n_moments", "reason")
        yield Notes(self.notes)


@takes(Fit)
@one_blas_thread()
def absolute_fit(fit: Fit) -> AbsoluteFit:
    """Test a model against the items' means and pairwise products.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    AbsoluteFit
        Where M2 is not valid it holds the reason, and SRMSR still stands.
    """
    fit = by_row(fit)
    srmsr = _srmsr(fit)
    notes = ["No SRMSR: no pair of items has a correlation."] if srmsr is None else []
    try:
        m2 = m2_statistic(fit)
    except (UnavailableError, LimitError) as error:
        return AbsoluteFit(srmsr=srmsr, reason=str(error), notes=tuple(notes))
    lowest, highest = (_noncentrality(m2, level) for level in (0.95, 0.05))
    scale = m2.n_groups / (fit.n * m2.df)
    return AbsoluteFit(
        m2.value,
        m2.df,
        float(chdtrc(m2.df, m2.value)),
        sqrt(max(m2.value - m2.df, 0) * scale),
        (sqrt(lowest * scale), sqrt(highest * scale)),
        srmsr,
        m2.n_moments,
        notes=(*notes, *_assumptions(fit, m2)),
    )


def _srmsr(fit: Fit) -> float | None:
    _, observed, expected = pair_moments(fit)
    gaps = (observed.correlation - expected.correlation)[np.triu_indices(len(observed.mean), 1)]
    gaps = gaps[np.isfinite(gaps)]
    return sqrt(gaps @ gaps / len(gaps)) if len(gaps) else None


def _noncentrality(m2: M2, level: float) -> float:
    """The noncentrality at which M2 is the `level` quantile; zero if there is none."""
    return float(chndtrinc(m2.value, m2.df, level)) if chdtr(m2.df, m2.value) > level else 0.0


def _assumptions(fit: Fit, m2: M2) -> Iterator[str]:
    if (fit.responses.scores[fit.sample.counted] < 0).any():
        yield (
            "M2 assumes that responses are missing completely at random or by a booklet design, "
            "not by adaptive routing. Missing responses shrink RMSEA2, so its cut-offs are lenient."
        )
    if m2.fewest_respondents < _FEW_RESPONDENTS:
        yield f"Some moments rest on fewer than {_FEW_RESPONDENTS} respondents, so p is rough."
    if has_design(fit):
        yield "M2 is corrected for the sampling design (weights or clusters)."
    if fit.convergence is None:
        yield (
            "Nothing was estimated, so M2 tests the form of the model near the given values. "
            "The residuals test the values themselves."
        )
