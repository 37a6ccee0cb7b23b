"""The flags of `cogdiag.Reading`, declared apart from it so that --help loads no library."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cogdiag.cli.options import panel
from cogdiag.cli.terminal import tell

if TYPE_CHECKING:
    from cogdiag import data

_RESPONSES = "Reading the responses"
_data, _sampling = panel(_RESPONSES), panel("Sampling")
_file, _q = panel("The file of responses"), panel("Reading the Q-matrix")
_change = panel("Occasions and covariates")
_HEADER = "The header's row number, or none."
_SEPARATOR = "What separates the values: a character, tab or space."
_ENCODING = "The text's encoding, as in windows-1250."


class _Flags:
    @cached_property
    def value(self) -> "data.Reading":
        """The options as the library takes them."""
        from cogdiag import data

        return data.Reading(**vars(self))


@dataclass(frozen=True)
class ResponseReading(_Flags):
    """How to read the responses."""

    id: Annotated[str | None, _data("The id column, if it is not recognised.")] = None
    items: Annotated[str | None, _data('The items\' columns: a,b,c or "after_*" or t1:t7.')] = None
    by_position: Annotated[
        bool,
        typer.Option(
            "--by-position",
            help="Match the items to the Q-matrix in order, whatever their names.",
            rich_help_panel=_RESPONSES,
        ),
    ] = False
    missing: Annotated[str | None, _data("Codes that mean no response, as in 9,99.")] = None
    blanks: Annotated[str | None, _data("What empty cells are: wrong or missing.")] = None
    recode: Annotated[str | None, _data("The scores of values, as in Yes=1,No=0 or 3=1.")] = None
    key: Annotated[Path | None, _data("An answer key, if the file holds chosen options.")] = None
    skip_rows: Annotated[str | None, _data("Rows to leave out, by number, as in 2,64.")] = None
    attempts: Annotated[
        str | None, _data("Which of several attempts at an item to keep: first or last.")
    ] = None
    attempt_order: Annotated[
        str | None, _data("The column that orders the attempts, if it is not recognised.")
    ] = None
    sheet: Annotated[
        str | None, _file("The sheet. Several, as in 5A,5B, are stacked with a column 'sheet'.")
    ] = None
    header: Annotated[str | None, _file(_HEADER)] = None
    separator: Annotated[str | None, _file(_SEPARATOR)] = None
    encoding: Annotated[str | None, _file(_ENCODING)] = None
    widths: Annotated[str | None, _file("Fixed widths: 4,7x1 is one of 4 and seven of 1.")] = None
    record_lines: Annotated[int | None, _file("The lines per respondent, if records wrap.")] = None
    groups: Annotated[str | None, _sampling("The column that names each row's group.")] = None
    weights: Annotated[str | None, _sampling("The column of sampling weights.")] = None
    clusters: Annotated[str | None, _sampling("The column of clusters, such as schools.")] = None
    frequencies: Annotated[
        str | None, _sampling("The column that says how many respondents a row stands for.")
    ] = None
    occasion: Annotated[
        str | None,
        _change("The column of occasions; or pre,post for item columns such as pre_q1, post_q1."),
    ] = None
    occasion_order: Annotated[
        str | None, _change("The occasions from first to last, if their values do not say so.")
    ] = None
    covariates: Annotated[
        str | None, _change('What may predict mastery: columns, as in ses,sex, or "ses * sex".')
    ] = None


@dataclass(frozen=True)
class QReading(_Flags):
    """How to read the Q-matrix."""

    q_columns: Annotated[str | None, _q("The attributes' columns: a,b,c or a:c.")] = None
    q_sheet: Annotated[str | None, _q("The sheet.")] = None
    q_header: Annotated[str | None, _q(_HEADER)] = None
    q_separator: Annotated[str | None, _q(_SEPARATOR)] = None
    q_encoding: Annotated[str | None, _q(_ENCODING)] = None

    def qmatrix(self, path: Path) -> "data.QMatrix":
        """Read a Q-matrix and tell its notes, for a command that has no responses to carry them."""
        from cogdiag.data import as_qmatrix

        q = as_qmatrix(path, reading=self.value)
        for note in q.notes:
            tell(f"Note: {note}")
        return q


@dataclass(frozen=True)
class Reading(QReading, ResponseReading):
    """How to read both."""
