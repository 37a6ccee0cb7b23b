"""The pages for teachers and pupils in the folder of an analysis."""

from pathlib import Path

from cogdiag.checks import require_choice
from cogdiag.reporting.class_page import write_classes
from cogdiag.reporting.feedback import write_apart, write_together
from cogdiag.reporting.page_options import PageOptions
from cogdiag.reporting.pupils import Pupils
from cogdiag.results.fit import Fit

CLASS, TOGETHER, APART = "class.html", "pupils.html", "pupils"
MOST_UNASKED = 500  # respondents; more are a study's, and their pages take seconds
_FILES = {"one": [CLASS, TOGETHER], "each": [CLASS], "none": []}


def chosen_pages(pages: str, n_respondents: int = MOST_UNASKED + 1) -> str:
    """The choice, with "auto" settled."""
    require_choice("pages", pages, ("auto", *_FILES))
    if pages == "auto":
        return "one" if n_respondents <= MOST_UNASKED else "none"
    return pages


def page_files(pages: str) -> list[str]:
    """Those that a settled choice writes beside the report."""
    return _FILES[pages]


def write_pages(fit: Fit, folder: Path, pages: str, options: PageOptions) -> None:
    """Write the class page, and the pupils' pages. In one file, each has only the latest."""
    if pages == "none":
        return
    pupils = Pupils(fit, options)
    write_classes(pupils, folder / CLASS)
    if pages == "each":
        write_apart([pupils], folder / APART)
    else:
        latest = [rows[-1] for rows in pupils.by_pupil()]
        write_together([(pupils, latest)], folder / TOGETHER, options.title)
