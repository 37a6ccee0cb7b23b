"""The works that the methods paragraphs cite. They are listed, in order, in references.toml."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files

from cogdiag.reporting.manuscript.prose import Line, Prose, Span


@dataclass(frozen=True)
class Work:
    """An article, or without a volume a dissertation."""

    key: str
    topic: str
    authors: list[str]
    year: int
    title: str
    source: str
    volume: int | None = None
    pages: str = ""
    doi: str = ""

    @property
    def citation(self) -> str:
        """As it stands in the text, without the brackets."""
        names = [author.partition(",")[0] for author in self.authors]
        return f"{' & '.join(names) if len(names) < 3 else f'{names[0]} et al.'}, {self.year}"

    @property
    def entry(self) -> Line:
        """As it stands in the list of references."""
        *others, last = self.authors
        who = Span(f"{', '.join([*others, f'& {last}']) if others else last} ({self.year}). ")
        if self.volume is None:
            rest = f" [Unpublished doctoral dissertation]. {self.source}."
            return [who, Span(self.title, "italic"), Span(rest)]
        end = f", {self.pages}." + (self.doi and f" https://doi.org/{self.doi}")
        source = Span(f"{self.source}, {self.volume}", "italic")
        return [who, Span(f"{self.title}. "), source, Span(end)]

    @property
    def bibtex(self) -> str:
        """As an entry of a .bib file."""
        kind, source = ("article", "journal") if self.volume else ("phdthesis", "school")
        fields = {
            "author": " and ".join(self.authors),
            "year": self.year,
            "title": re.sub(r"(?<=[ -])[A-Z]\w*", r"{\g<0>}", self.title),
            source: self.source,
            "volume": self.volume,
            "pages": self.pages.replace("\N{EN DASH}", "--"),
            "doi": self.doi,
        }
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        return f"@{kind}{{{self.key},\n{lines}}}\n"


def all_works() -> list[Work]:
    """Every work that can be cited."""
    listed = tomllib.loads((files(__package__) / "references.toml").read_text("utf-8"))
    return [Work(key, **fields) for key, fields in listed.items()]


def with_citations(paragraphs: Iterable[str], prose: Prose) -> tuple[list[str], list[Work]]:
    """The paragraphs with a citation at the first mention of each topic, and the works cited."""
    works, cited = all_works(), set[str]()
    topics = "|".join(f"(?P<{work.key}>{work.topic})" for work in works)
    citations = {work.key: work.citation for work in works}

    def cite(match: re.Match[str]) -> str:
        if (key := next(key for key in citations if match[key])) in cited:
            return match[0]
        cited.add(key)
        # Within brackets, as in "(PVAF)", the citation shares them.
        within = match.string.startswith(")", match.end())
        return f"{match[0]}; {citations[key]}" if within else f"{match[0]} ({citations[key]})"

    texts = [
        "".join(part if is_name else re.sub(topics, cite, part) for part, is_name in pieces)
        for pieces in map(prose.pieces, paragraphs)
    ]
    return texts, [work for work in works if work.key in cited]
