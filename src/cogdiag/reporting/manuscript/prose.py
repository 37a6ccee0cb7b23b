"""The report's words in APA style. What the user named is left as it was typed."""

import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

_SYMBOL = re.compile(r"(?<![\w'/.-])(?:(p|z|r|N|df|SE)|(M|RMSEA)(2))(?!\w)")
_ZERO_OF_A_SHARE = re.compile(r"(?<![\w.,])0(?=\.\d++(?!\.\d|%))")  # but not of a version
_WORD = re.compile(r"(?<![\w'])[a-z]+(?:'s)?(?!\w)")
_STAYS_SMALL = re.compile("a|an|and|as|at|but|by|for|if|in|nor|of|on|or|per|the|to|[pqrz]")
_ON_A_FILE = re.compile(r"(?<![^.]) ?[^.]* tables/\w+\.csv[^.]*\.")
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Span(NamedTuple):
    """Text in one style."""

    text: str
    style: Literal["", "italic", "bold", "subscript"] = ""


Line = list[Span]


class Prose:
    """Sets text in which these `names` of items, attributes and groups may occur."""

    def __init__(self, names: Collection[str]) -> None:
        self.names = frozenset(names)

    def pieces(self, text: str) -> Iterator[tuple[str, bool]]:
        """The parts of a text, each with whether it is a name."""
        found = [name for name in self.names if name in text and re.search(r"[^\d]", name)]
        pattern = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
        parts = re.split(rf"(?<!\w)({pattern})(?!\w)", text) if found else [text]
        return ((part, at % 2 == 1) for at, part in enumerate(parts) if part)

    def line(self, text: str) -> Line:
        """Running text: symbols in italics, and no zero before the point of a proportion."""
        spans = []
        for part, is_name in self.pieces(text):
            spans += [Span(part)] if is_name else _symbols(_typeset(part))
        return [each._replace(text=printable(each.text)) for each in spans if each.text]

    def note(self, text: str) -> Line:
        """A note, without the sentences that point to the files beside the report."""
        return self.line(_ON_A_FILE.sub("", text).strip())

    def heading(self, text: str) -> Line:
        """A column's heading, in sentence case."""
        if text in self.names:
            return [Span(printable(text))]
        text = "".join(part if own else part.replace("_", " ") for part, own in self.pieces(text))
        first, is_name = next(self.pieces(text), ("", True))
        if not (is_name or _SYMBOL.match(first) or first.startswith("q-")):
            text = text[0].upper() + text[1:]
        return self.line(text)

    def title_and_rest(self, caption: str) -> tuple[Line, str]:
        """A caption's first sentence in title case, and its other sentences."""
        title, pieces = "", self.pieces(caption + " ")
        for part, is_name in pieces:
            head, stop, rest = (part, "", "") if is_name else part.partition(". ")
            title += head if is_name else _title_case(head)
            if stop:
                return self.line(title), (rest + "".join(text for text, _ in pieces)).strip()
        return self.line(title.strip()), ""


def printable(text: str) -> str:
    """The text with spaces for the characters that no document can hold."""
    return _NOT_TEXT.sub(" ", text)


def _typeset(text: str) -> str:
    text = _ZERO_OF_A_SHARE.sub("", text).replace("-2LL", "\N{MINUS SIGN}2LL")
    return text.replace("'", "\N{RIGHT SINGLE QUOTATION MARK}")


def _symbols(text: str) -> Line:
    spans, done = [], 0
    for match in _SYMBOL.finditer(text):
        alone, stem, index = match.groups()
        spans += [Span(text[done : match.start()]), Span(alone or stem, _style_of(alone or stem))]
        spans.append(Span(index or "", "subscript"))
        done = match.end()
    return [*spans, Span(text[done:])]


def _style_of(symbol: str) -> Literal["", "italic"]:
    return "" if symbol == "RMSEA" else "italic"


def _title_case(text: str) -> str:
    def raised(match: re.Match[str]) -> str:
        word, opens = match[0], text[: match.start()].endswith(": ") and len(match[0]) > 1
        return word if _STAYS_SMALL.fullmatch(word) and not opens else word[0].upper() + word[1:]

    return _WORD.sub(raised, text)
