"""A printable page for each respondent."""

import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from cogdiag import progress
from cogdiag.checks import takes
from cogdiag.data.names import plain
from cogdiag.errors import InputError
from cogdiag.reporting.folder import replacing_files
from cogdiag.reporting.page import is_own_page, render, write_page
from cogdiag.reporting.page_options import TITLE, PageOptions
from cogdiag.reporting.pupils import Pupils
from cogdiag.reporting.verdicts import CERTAINTY
from cogdiag.results.fit import Fit

_TEMPLATE = "feedback.html"
_ENDING = "-skills.html"
_LONGEST_NAME = 50  # characters, of up to four bytes each


def write_feedback(
    fit: Fit | Iterable[Fit],
    path: str | PathLike[str],
    *,
    per_pupil: bool = False,
    descriptions: Any = None,
    certainty: float = CERTAINTY,
    method: str = "eap",
    cutoff: float = 0.5,
    title: str = TITLE,
) -> None:
    """Write a page per respondent in plain words: each skill, the evidence, and what to do next.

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
        One HTML file, which prints as a page per respondent.
    per_pupil : bool
        Take `path` as a folder, and write a file for each respondent, as NAME-skills.html.
        These replace all the pages that an earlier call left there.
    descriptions : path, DataFrame or mapping, optional
        Your own words on the skills: ``{skill: text}``, or a table with a row per skill that has
        its name, its description and, optionally, a next step.
    certainty : float
        The probability that "mastered" or "not yet" must have.
    method, cutoff
        As in `Fit.classify`, which no page contradicts.
    title : str
        The name of the test, on each page.
    """
    options = PageOptions(
        title=title, descriptions=descriptions, certainty=certainty, method=method, cutoff=cutoff
    )
    fits = fit if isinstance(fit, Iterable) else [fit]
    write_pupils((_pupils(each, options) for each in fits), Path(path), title, per_pupil=per_pupil)


def write_pupils(pieces: Iterable[Pupils], path: Path, title: str, *, per_pupil: bool) -> None:
    """`write_feedback`, from the verdicts."""
    if not per_pupil:
        return write_together(((each, range(len(each.verdicts))) for each in pieces), path, title)
    if path.suffix.lower() in (".html", ".htm"):
        raise InputError(f"A file per pupil takes a folder, such as {path.stem}, not {path.name}.")
    with replacing_files(path, own_pages) as new:
        write_apart(pieces, new)


def write_together(parts: Iterable[tuple[Pupils, Iterable[int]]], path: Path, title: str) -> None:
    """Write the pages of these rows into one file."""
    pages = (
        (pupils, row) for pupils, rows in parts for row in progress.each("Pupils' pages", [*rows])
    )
    write_page(path, _TEMPLATE, title=title, pages=pages)


def write_apart(pieces: Iterable[Pupils], folder: Path) -> None:
    """Write a file for each pupil, with all of that pupil's sittings, into a new folder."""
    folder.mkdir(exist_ok=True)
    taken = set[str]()
    for pupils in pieces:
        for rows in progress.each("Pupils' pages", [*pupils.by_pupil()]):
            name = _file_name(pupils, rows[0], taken)
            (folder / name).write_text(_html(pupils, rows), "utf-8")


def pupil_html(fit: Fit, rows: Iterable[int], options: PageOptions) -> str:
    """The pages of the rows at these positions, as text."""
    return _html(Pupils(fit, options), rows)


def own_pages(folder: Path) -> list[str]:
    """The files that `write_apart` left in a folder."""
    return [path.name for path in folder.glob(f"*{_ENDING}") if is_own_page(path)]


@takes(Fit, attributewise=True)
def _pupils(fit: Fit, options: PageOptions) -> Pupils:
    return Pupils(fit, options)


def _html(pupils: Pupils, rows: Iterable[int]) -> str:
    return render(_TEMPLATE, title=pupils.options.title, pages=[(pupils, row) for row in rows])


def _file_name(pupils: Pupils, row: int, taken: set[str]) -> str:
    """One that every system allows, and that differs from those taken by more than its case."""
    responses, name = pupils.fit.responses, pupils.labels[row]
    if responses.groups is not None:
        name = f"{responses.group_names[responses.groups[row]]} {name}"
    printable = "".join(each if each.isprintable() else " " for each in name)
    stem = re.sub(r"""[\s<>:"'/\\|?*.#%&$`;]+""", "-", printable).strip("-")[:_LONGEST_NAME]
    name, copies = stem or "pupil", 1
    while plain(name) in taken:
        name = f"{stem or 'pupil'}-({(copies := copies + 1)})"
    taken.add(plain(name))
    return name + _ENDING
