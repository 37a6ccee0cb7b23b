"""A manuscript as a LaTeX document, for pdfLaTeX or, with other scripts, LuaLaTeX."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from cogdiag.reporting.manuscript.contents import ApaFigure, Manuscript
from cogdiag.reporting.manuscript.prose import Line, Span
from cogdiag.reporting.manuscript.tables import PADDING, ApaTable

_MOST_ROWS_UNBROKEN = 24
_COMMANDS = {"italic": r"\textit", "bold": r"\textbf", "subscript": r"\textsubscript"}
_ESCAPES = str.maketrans(
    {each: "\\" + each for each in "&%$#_{}"}
    | {each: f"{{{each}}}" for each in "[]*"}  # after \\ these would be read as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {"\N{MINUS SIGN}": "$-$", "\N{NO-BREAK SPACE}": "~", "≥": r"$\geq$", "≤": r"$\leq$"}
)
_LIGATURE = re.compile(r"([-,'])(?=\1)")
_GREEK = re.compile(r"GREEK SMALL LETTER (?!OMICRON)(\w+)")
_PREAMBLE = rf"""\documentclass[12pt]{{article}}
\usepackage[margin=1in]{{geometry}}
\usepackage{{array,booktabs,graphicx,iftex,longtable,pdflscape}}
\ifPDFTeX
  \usepackage[T1]{{fontenc}}
  \usepackage{{lmodern}}
\else
  \usepackage{{fontspec}}  % for another script, add \setmainfont with a font that has it
\fi
% To use a table in your own document, copy these definitions too.
\newcolumntype{{L}}[1]{{>{{\raggedright\arraybackslash}}p{{\dimexpr#1\linewidth-2\tabcolsep}}}}
\newcolumntype{{R}}[1]{{>{{\raggedleft\arraybackslash}}p{{\dimexpr#1\linewidth-2\tabcolsep}}}}
\newcommand{{\apacaption}}[2]{{\noindent\textbf{{#1}}\par\medskip\noindent\textit{{#2}}\par\medskip}}
\newcommand{{\apanote}}[1]{{\par\smallskip\noindent{{\footnotesize\textit{{Note.}} #1\par}}}}
\newcommand{{\apatable}}{{\footnotesize\setlength{{\tabcolsep}}{{{PADDING}in}}\noindent}}
\setlength{{\LTleft}}{{0pt}}
\raggedright"""


def write_latex(manuscript: Manuscript, path: Path) -> None:
    """Write the document. It takes the figures from the files beside it."""
    body = "\n".join(_body(manuscript))
    parts = _PREAMBLE, *_stand_ins(body), r"\begin{document}", body, r"\end{document}"
    path.write_text("\n".join(parts) + "\n", "utf-8")


def _body(manuscript: Manuscript) -> Iterator[str]:
    yield from (_heading(manuscript.title), _heading("Method"))
    yield from (rf"\hspace{{0.5in}}{_set(paragraph)}" + "\n" for paragraph in manuscript.method)
    yield from (r"\clearpage", _heading("References"))
    for work in manuscript.references:
        yield rf"\hangindent=0.5in {_set(work.entry)}\par\medskip"
    for table in manuscript.tables:
        yield from _table(table)
    for figure in manuscript.figures:
        yield from _figure(figure)
    for table in manuscript.appendix:
        yield from _table(table)


def _heading(text: str) -> str:
    return rf"\begin{{center}}{_set([Span(text, 'bold')])}\end{{center}}"


def _table(table: ApaTable) -> Iterator[str]:
    rows = [_row([span] for span in row) for row in table.rows]
    kind = "longtable" if len(rows) > _MOST_ROWS_UNBROKEN else "tabular"
    columns = "".join(
        f"{'R' if column.is_numeric else 'L'}{{{share - 0.0005:.3f}}}"
        for column, share in zip(table.columns, table.shares, strict=True)
    )
    number = f"Table {table.number}{' (continued)' if table.is_continued else ''}"
    yield "\n" + (r"\begin{landscape}" if table.is_landscape else r"\clearpage")
    yield rf"\apacaption{{{number}}}{{{_set(table.title)}}}"
    yield rf"{{\apatable\begin{{{kind}}}{{{columns}}}"
    yield from (r"\toprule", _row(each.heading for each in table.columns), r"\midrule")
    if kind == "longtable":
        yield r"\endhead"
    yield from (*rows, r"\bottomrule", rf"\end{{{kind}}}}}", *_note(table.note))
    if table.is_landscape:
        yield r"\end{landscape}"


def _figure(figure: ApaFigure) -> Iterator[str]:
    yield "\n" + r"\clearpage"
    yield rf"\apacaption{{Figure {figure.number}}}{{{_set(figure.title)}}}"
    yield rf"\noindent\includegraphics[width={figure.width:.2f}in]{{{figure.stem}.pdf}}"
    yield from _note(figure.note)


def _note(note: Line) -> list[str]:
    return [rf"\apanote{{{_set(note)}}}"] if note else []


def _row(cells: Iterable[Line]) -> str:
    return " & ".join(map(_set, cells)) + r" \\"


def _set(line: Line) -> str:
    texts = []
    for text, style in line:
        text = _LIGATURE.sub(r"\1{}", unicodedata.normalize("NFC", text).translate(_ESCAPES))
        texts.append(f"{_COMMANDS[style]}{{{text}}}" if style else text)
    return "".join(texts)


def _stand_ins(body: str) -> Iterator[str]:
    """pdfLaTeX stops at a letter that it has no font for, so each such letter gets a stand-in."""
    for letter in sorted(
        set(re.findall(r"[^\x00-\xff\u2013\u2014\u2018\u2019\u201c\u201d]", body))
    ):
        code, greek = f"{ord(letter):04X}", _GREEK.fullmatch(unicodedata.name(letter, ""))
        shown = f"$\\{greek[1].lower().replace('lamda', 'lambda')}$" if greek else f"{{[}}U+{code}]"
        unknown = rf"\ifcsname u8:\detokenize{{{letter}}}\endcsname\else"
        yield rf"\ifPDFTeX{unknown}\DeclareUnicodeCharacter{{{code}}}{{{shown}}}\fi\fi"
