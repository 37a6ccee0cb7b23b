"""Whether items work the same way at every occasion."""

from collections.abc import Iterable

from cogdiag.checks import takes
from cogdiag.diagnostics.dif import DIF, dif
from cogdiag.results.by_row import by_row
from cogdiag.results.fit import Fit
from cogdiag.results.growth import repeated


@takes(Fit)
def drift(
    fit: Fit,
    anchors: Iterable[str | int] | None = None,
    purify: bool = False,
    *,
    alpha: float = 0.05,
) -> DIF:
    """Test each item of a repeated test for drift: DIF between the occasions.

    Every occasion has its own class distribution, so learning is not taken for drift, and the
    tests allow for the same persons' answering each time. Give flagged items as `free_items`.

    Parameters
    ----------
    fit : Fit
        A fit with `occasion`.
    anchors, purify, alpha
        As in `cogdiag.dif`.

    Returns
    -------
    DIF
        Its groups are the occasions.

    Raises
    ------
    UnavailableError
        If the fit has no occasions, or the tests are not valid for it.
    """
    repeated(fit)
    return dif(by_row(fit, "occasions"), anchors=anchors, purify=purify, alpha=alpha).as_drift()
