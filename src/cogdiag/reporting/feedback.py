"""A printable page for each respondent."""

from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Any

import numpy as np

from cogdiag.checks import takes
from cogdiag.reporting.page import write_page
from cogdiag.reporting.verdicts import CERTAINTY, Change, changes, skill_names, verdicts
from cogdiag.results.fit import Fit


def write_feedback(
    fit: Fit | Iterable[Fit],
    path: str | PathLike[str],
    *,
    certainty: float = CERTAINTY,
    method: str = "eap",
    cutoff: float = 0.5,
    title: str = "Skills report",
) -> None:
    """Write one HTML file that prints as a page per respondent, in plain words.

    Each attribute is "mastered", "not yet" or "undecided". It is undecided where its probability
    is short of `certainty` either way, where the test leaves it undetermined, and where no item
    that measures it was answered. A page names the respondent's group, if there are groups.

    In a repeated test each sitting has a page. It calls an attribute learnt or lost since the
    occasion before only where `Fit.learning` or `Fit.forgetting` reaches `certainty`.

    Parameters
    ----------
    fit : Fit or iterable of Fit
        Several are written one after the other, and only one is held at a time.
    path : path
    certainty : float
        The probability that "mastered" or "not yet" must have.
    method, cutoff
        As in `Fit.classify`, which no page contradicts.
    title : str
        The heading of each page.
    """
    fits = fit if isinstance(fit, Iterable) else [fit]
    pages = (page for each in fits for page in _pages(each, certainty, method, cutoff))
    write_page(path, "feedback.html", title=title, pages=pages, certainty=certainty)


@takes(Fit)
def _pages(fit: Fit, certainty: float, method: str, cutoff: float) -> Iterator[dict[str, Any]]:
    names, answered = skill_names(fit), (fit.responses.scores >= 0).sum(axis=1)
    found = verdicts(fit, certainty, method, cutoff)
    groups, group_names = fit.responses.groups, fit.responses.group_names
    occasions, known = fit.responses.occasions, fit.model.occasions
    before = dict(zip(known[1:], known, strict=False))
    linked = bool(occasions and known)
    changed = changes(fit, found, certainty) if linked else np.full(found.shape, Change.UNKNOWN)
    for row, label in enumerate(fit.responses.index):
        # A model is never certain of a person, so no page says 0% or 100%.
        percents = (100 * fit.posterior.marginals[row]).round().clip(1, 99).astype(int).tolist()
        occasion = occasions.names[occasions.of_row[row]] if occasions else None
        yield {
            "label": label,
            "group": None if groups is None else group_names[groups[row]],
            "occasion": occasion,
            "linked": linked,
            "since": before[str(occasion)] if (changed[row] != Change.UNKNOWN).any() else None,
            "answered": int(answered[row]),
            "skills": zip(names, found[row], percents, changed[row], strict=True),
        }
