"""How to read responses and a Q-matrix: one value for Python and the commands."""

import codecs
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, TypeAlias

from cogdiag.data.cells import is_blank, label, meaning, number
from cogdiag.errors import InputError
from cogdiag.interface import comma_separated, option

Names: TypeAlias = str | Iterable[str | int] | None

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class FileOptions:
    """Where the table is in one file. Messages put ``prefix`` before the options' names."""

    sheet: tuple[str, ...] = ()
    header: int | bool | None = None
    separator: str | None = None
    encoding: str | None = None
    widths: tuple[int, ...] = ()
    record_lines: int | None = None
    label_columns: tuple[str, ...] = ()  # whose spelling matters, as that of 1.10 does
    expected: tuple[str, ...] = ()  # names by which the header can be known
    prefix: str = ""

    def __post_init__(self) -> None:
        if not (self.header is None or isinstance(self.header, bool) or _is_count(self.header)):
            raise InputError(
                f"{self.option('header')} is the header's row, counted from 1, or 'none' "
                f"for a file without one; not {self.header!r}."
            )
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(
                f"{self.option('separator')} is one character, tab or space; "
                f"not {self.separator!r}."
            )
        if not (self.record_lines is None or _is_count(self.record_lines)):
            raise InputError(f"{option('record_lines')} is 1 or more, not {self.record_lines!r}.")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(
                f"{self.option('encoding')} takes a name such as windows-1250 or shift-jis; "
                f"not {self.encoding!r}."
            ) from None

    def option(self, name: str, value: str | None = None) -> str:
        """One of these options as a message names it."""
        return option(self.prefix + name, value)


class KeyFileOptions(FileOptions):
    """An answer key's file has no options: it is small enough to save again."""

    def option(self, name: str, value: str | None = None) -> str:
        """What takes an option's place in a message."""
        return "a copy of the key alone, saved as 'CSV UTF-8'"


@dataclass(frozen=True, eq=False, kw_only=True)
class Reading:
    """How to read responses and a Q-matrix.

    Every function that reads them takes these as keywords, or the whole value as ``reading=``.
    A list may also be text with commas, as on the command line.

    Attributes
    ----------
    id
        The id column, if it is not recognised.
    items
        The items' columns: names, patterns such as ``after_*``, or ranges such as ``t1:t7``.
    by_position
        Match the items' columns to the Q-matrix's rows in order, whatever their names.
    missing
        Codes that mean no response, besides empty cells, ``NA``, ``.`` and ``*``.
    blanks
        Whether empty cells are ``"wrong"`` or ``"missing"``. By default they are missing, and a
        table with no wrong answer at all is refused.
    recode
        The score of each named value, as in ``{"Yes": 1, "No": 0}``; None is no response.
    key
        Each item's right option, as a mapping, Series, frame or path.
    skip_rows
        Rows to leave out, by the numbers that messages give them.
    attempts
        In a table with a row per response, keep each respondent's ``"first"`` or ``"last"``
        attempt at an item. By default a second one is refused.
    attempt_order
        The column of numbers or dates that orders the attempts, if it is not recognised.
    groups, weights, clusters, frequencies
        A column's name, or one value per row. A row stands for as many respondents as its
        frequency says.
    occasion
        For a repeated test: a column's name, or one value per row. If each person has one row,
        with item columns such as ``pre_q1`` and ``post_q1``, it is ``["pre", "post"]``.
    occasion_order
        The occasions from first to last, if their values do not say so.
    covariates
        What may predict mastery: a list of columns, a formula such as ``"ses * sex"``, or a
        DataFrame with a row per row. A formula is run as code, so write it yourself.
    sheet, q_sheet
        A workbook's sheet. Several sheets of responses are stacked, with a column ``sheet``.
    header, q_header
        The header's row, counted from 1, or ``"none"`` (or False) if there is none.
    separator, q_separator, encoding, q_encoding
        Of a text file, if they are not recognised.
    widths
        The columns' widths in fixed-width text; ``"4,7x1"`` is one of 4 and seven of 1.
    record_lines
        The number of lines that each respondent takes, in text separated by spaces.
    q_columns
        The attributes' columns in the Q-matrix, written like ``items``.
    """

    id: str | None = None
    items: Names = None
    by_position: bool = False
    missing: Any = ()
    blanks: Literal["wrong", "missing"] | None = None
    recode: Mapping[Any, int | None] | str | None = None
    key: Any = None
    skip_rows: int | Names = None
    attempts: Literal["first", "last"] | None = None
    attempt_order: str | None = None
    groups: Any = None
    weights: Any = None
    clusters: Any = None
    frequencies: Any = None
    occasion: Any = None
    occasion_order: Names = None
    covariates: Any = None
    sheet: Names = None
    header: int | bool | str | None = None
    separator: str | None = None
    encoding: str | None = None
    widths: Names = None
    record_lines: int | None = None
    q_columns: Names = None
    q_sheet: str | None = None
    q_header: int | bool | str | None = None
    q_separator: str | None = None
    q_encoding: str | None = None

    def __post_init__(self) -> None:
        if self.blanks not in (None, "wrong", "missing"):
            raise InputError(f"{option('blanks')} is 'wrong' or 'missing', not {self.blanks!r}.")
        if self.attempts not in (None, "first", "last"):
            raise InputError(f"{option('attempts')} is 'first' or 'last', not {self.attempts!r}.")
        if self.attempt_order is not None and self.attempts is None:
            raise InputError(f"{option('attempt_order')} needs {option('attempts')}.")
        if self.occasion_order is not None and self.occasion is None:
            raise InputError(f"{option('occasion_order')} needs {option('occasion')}.")
        lists = ("items", "missing", "skip_rows", "occasion_order", "sheet", "widths", "q_columns")
        for name in lists:
            given = getattr(self, name)
            if isinstance(given, Iterable) and not isinstance(given, str):
                object.__setattr__(self, name, tuple(given))  # the caller may change a list
        if isinstance(self.recode, Mapping):
            object.__setattr__(self, "recode", dict(self.recode))

    @classmethod
    def of(cls, reading: "Reading | None" = None, **keywords: Any) -> "Reading":
        """The value for a function's keywords; single keywords override ``reading``."""
        if unknown := keywords.keys() - _KEYWORDS:
            raise InputError(f"Unknown keyword {min(unknown)!r}.")
        if reading is None:
            return cls(**keywords) if keywords else _DEFAULT
        if not isinstance(reading, cls):
            raise InputError(
                f"{option('reading')} takes a cogdiag.Reading, not {type(reading).__name__}."
            )
        given = {name: value for name, value in keywords.items() if value is not None}
        return replace(reading, **given) if given else reading

    @cached_property
    def sampling(self) -> dict[str, Any]:
        """Those options that were given, of the ones with a value per row."""
        names = ("weights", "groups", "clusters", "frequencies", "occasion")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    @cached_property
    def named_columns(self) -> dict[str, str]:
        """The column that is named for each role, the id's among them."""
        named = {what: given for what, given in self.sampling.items() if isinstance(given, str)}
        return named if self.id is None else {"id": label(self.id), **named}

    @cached_property
    def missing_codes(self) -> frozenset[str | float]:
        """What the declared codes mean."""
        return frozenset(map(meaning, parts(self.missing)))

    @cached_property
    def recoded(self) -> dict[str | float, float]:
        """The score for what each recoded value means; NaN is no response."""
        pairs: Iterable[tuple[Any, ...]]
        if isinstance(self.recode, Mapping):
            pairs = self.recode.items()
        else:
            pairs = [part.rpartition("=")[::2] for part in parts(self.recode)]
        scores = {}
        for value, given in pairs:
            score = number(label(given))
            if is_blank(label(value)) or score is None or score < 0 or score % 1 > 0:
                raise InputError(
                    f"{option('recode')} gives values whole scores, as in Yes=1,No=0,skipped=NA; "
                    f"not {self.recode!r}."
                )
            scores[meaning(label(value))] = score
        return scores

    @cached_property
    def skipped(self) -> list[int]:
        """The numbers of the rows to leave out."""
        if not all(part.isdecimal() for part in parts(self.skip_rows)):
            raise InputError(f"{option('skip_rows')} takes row numbers, not {self.skip_rows!r}.")
        return [int(part) for part in parts(self.skip_rows)]

    @cached_property
    def file(self) -> FileOptions:
        """The options for the file of responses."""
        return FileOptions(
            _sheets(self.sheet),
            _header(self.header),
            _separator(self.separator),
            self.encoding,
            _widths(self.widths),
            self.record_lines,
            tuple(self.named_columns.values()),
        )

    @cached_property
    def q_file(self) -> FileOptions:
        """The options for the Q-matrix's file."""
        sheet, separator = _sheets(self.q_sheet), _separator(self.q_separator)
        return FileOptions(sheet, _header(self.q_header), separator, self.q_encoding, prefix="q_")


def parts(given: Any) -> list[str]:
    """The labels in one value, in several, or in text such as ``"9,99"``."""
    if isinstance(given, str):
        return comma_separated(given)
    if isinstance(given, Iterable):
        return [label(each) for each in given]
    return [] if given is None else [label(given)]


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and int(value) >= 1


def _sheets(given: Names) -> tuple[str, ...]:
    # Text is split later, as a sheet's own name may hold a comma.
    return (given,) if isinstance(given, str) else tuple(parts(given))


def _header(given: Any) -> Any:
    if isinstance(given, str) and given.lower() == "none":
        return False
    return int(given) if isinstance(given, str) and given.isdecimal() else given


def _separator(given: str | None) -> str | None:
    return None if given is None else _SEPARATORS.get(given.lower(), given)


def _widths(given: Names) -> tuple[int, ...]:
    widths: list[int] = []
    for part in parts(given):
        if not (found := re.fullmatch(r"(?:([1-9]\d{0,4})x)?([1-9]\d*)", part)):
            raise InputError(f"{option('widths')} takes widths such as 4,7x1; not {given!r}.")
        widths += [int(found[2])] * int(found[1] or 1)
    return tuple(widths)


_KEYWORDS = frozenset(each.name for each in fields(Reading))
_DEFAULT = Reading()
