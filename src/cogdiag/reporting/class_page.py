"""A printable page for the teacher of each class."""

from os import PathLike
from typing import Any

from cogdiag.checks import takes
from cogdiag.errors import LimitError
from cogdiag.reporting.class_needs import COVERAGE, class_needs
from cogdiag.reporting.page import write_page
from cogdiag.reporting.page_options import TITLE, PageOptions
from cogdiag.reporting.pupils import Pupils
from cogdiag.reporting.verdicts import CERTAINTY
from cogdiag.results.fit import Fit

MOST_ROWS = 50_000
_LAYOUT = {
    "most_named": 150,  # pupils in a class
    "most_skills": 60,
    "most_groups": 8,
    "most_columns": 20,  # of one grid
    "most_with_evidence": 8,  # columns that leave room for "3/5"
    "coverage": COVERAGE,
}


@takes(Fit, attributewise=True)
def write_class_page(
    fit: Fit,
    path: str | PathLike[str],
    *,
    descriptions: Any = None,
    certainty: float = CERTAINTY,
    method: str = "eap",
    cutoff: float = 0.5,
    title: str = TITLE,
) -> None:
    """Write one HTML file with a page for the teacher: who has which skill, and what to teach.

    Each group of the responses is a class, with a page of its own. In a repeated test the page is
    about the latest occasion, and about the change since the one before.

    Parameters
    ----------
    fit : Fit
        Estimated, or scored by a calibration.
    path : path
    descriptions, certainty, method, cutoff, title
        As in `cogdiag.write_feedback`, whose pages give the same verdicts.
    """
    options = PageOptions(
        title=title, descriptions=descriptions, certainty=certainty, method=method, cutoff=cutoff
    )
    write_classes(Pupils(fit, options), path)


def write_classes(pupils: Pupils, path: str | PathLike[str]) -> None:
    """`write_class_page`, from the verdicts."""
    require_few_enough(len(pupils.verdicts))
    title, classes = pupils.options.title, class_needs(pupils)
    write_page(path, "class.html", title=title, pupils=pupils, classes=classes, **_LAYOUT)


def require_few_enough(n_rows: int) -> None:
    """Refuse responses that no teacher's pages could show."""
    if n_rows > MOST_ROWS:
        raise LimitError(
            f"Class pages are for at most {MOST_ROWS:,} rows of responses. Score each school's "
            "file by itself."
        )
