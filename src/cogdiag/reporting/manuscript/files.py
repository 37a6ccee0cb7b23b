"""The folder that an author takes to a journal."""

from collections.abc import Mapping
from pathlib import Path

from cogdiag.reporting.blocks import Block
from cogdiag.workflows.analysis import Analysis

FOLDER = "manuscript"
WORD, LATEX, BIBTEX = (
    f"{FOLDER}/{name}" for name in ("tables.docx", "tables.tex", "references.bib")
)


def write_manuscript(
    analysis: Analysis, sections: Mapping[str, list[Block]], title: str, within: Path
) -> list[str]:
    """Write the folder `within` another, and name its files from there."""
    # python-docx is slow to import.
    from cogdiag.reporting.manuscript.contents import manuscript_of
    from cogdiag.reporting.manuscript.latex import write_latex
    from cogdiag.reporting.manuscript.word import write_word

    manuscript = manuscript_of(analysis, sections, title, within / FOLDER)
    write_word(manuscript, within / WORD)
    write_latex(manuscript, within / LATEX)
    (within / BIBTEX).write_text("\n".join(each.bibtex for each in manuscript.references), "utf-8")
    written = sorted(path for path in (within / FOLDER).rglob("*") if path.is_file())
    return [path.relative_to(within).as_posix() for path in written]
