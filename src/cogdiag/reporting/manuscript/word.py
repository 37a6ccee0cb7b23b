"""A manuscript as a Word document."""

from pathlib import Path
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Pt

from cogdiag.reporting.manuscript.contents import ApaFigure, Manuscript
from cogdiag.reporting.manuscript.prose import Line, Span
from cogdiag.reporting.manuscript.tables import FONT_SIZE, LANDSCAPE, PADDING, PORTRAIT, ApaTable
from cogdiag.threads import stop_if_cancelled

_RULE = 'w:val="single" w:sz="6" w:space="0" w:color="000000"'
_MARGIN = f'w:w="{round(PADDING * 1440)}" w:type="dxa"'
_TABLE_STYLE = f"""
<w:style {nsdecls("w")} w:type="table" w:customStyle="1" w:styleId="APATable">
  <w:name w:val="APA Table"/>
  <w:tblPr>
    <w:tblBorders><w:top {_RULE}/><w:bottom {_RULE}/></w:tblBorders>
    <w:tblCellMar><w:left {_MARGIN}/><w:right {_MARGIN}/></w:tblCellMar>
  </w:tblPr>
  <w:tblStylePr w:type="firstRow">
    <w:tcPr><w:tcBorders><w:bottom {_RULE}/></w:tcBorders></w:tcPr>
  </w:tblStylePr>
</w:style>"""
_HALF_INCH, _CENTRED = Inches(0.5), WD_ALIGN_PARAGRAPH.CENTER
_IN_CELL = {"space_before": Pt(2), "space_after": Pt(2)}
# For each style of paragraph: its font, and its format.
_STYLES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "APA Heading": ({"bold": True}, {"alignment": _CENTRED, "line_spacing": 2}),
    "APA Text": ({}, {"first_line_indent": _HALF_INCH, "line_spacing": 2}),
    "APA Reference": (
        {},
        {"left_indent": _HALF_INCH, "first_line_indent": -_HALF_INCH, "line_spacing": 2},
    ),
    "APA Number": ({"bold": True}, {"space_after": Pt(12), "keep_with_next": True}),
    "APA Title": ({"italic": True}, {"space_after": Pt(12), "keep_with_next": True}),
    "APA Note": ({"size": Pt(FONT_SIZE)}, {"space_before": Pt(6)}),
    "APA Cell": ({"size": Pt(FONT_SIZE)}, _IN_CELL),
    "APA Numeric": ({"size": Pt(FONT_SIZE)}, _IN_CELL | {"alignment": WD_ALIGN_PARAGRAPH.RIGHT}),
}


def write_word(manuscript: Manuscript, path: Path) -> None:
    """Write the document, with the figures that lie beside it."""
    document = _new_document(manuscript.title)
    for heading in (manuscript.title, "Method"):
        _add(document, [Span(heading)], "APA Heading")
    for paragraph in manuscript.method:
        _add(document, paragraph, "APA Text")
    _start_page(document, "References", "APA Heading")
    for work in manuscript.references:
        _add(document, work.entry, "APA Reference")
    for table in manuscript.tables:
        _add_table(document, table)
    for figure in manuscript.figures:
        _add_figure(document, figure, path.parent)
    for table in manuscript.appendix:
        _add_table(document, table)
    document.save(path)


def _new_document(title: str) -> Any:
    document = docx.Document()
    about, page, normal = document.core_properties, document.sections[0], document.styles["Normal"]
    about.title, about.author, about.comments = title[:255], "", ""
    page.left_margin = page.right_margin = Inches(1)
    normal.font.name, normal.font.size = "Times New Roman", Pt(12)
    normal.paragraph_format.space_after, normal.paragraph_format.line_spacing = 0, 1
    for name, (font, layout) in _STYLES.items():
        style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style = normal
        for target, settings in ((style.font, font), (style.paragraph_format, layout)):
            for key, value in settings.items():
                setattr(target, key, value)
    document.styles.element.append(parse_xml(_TABLE_STYLE))
    return document


def _add(document: Any, line: Line, style: str) -> Any:
    return _fill(document.add_paragraph(), line, style)


def _fill(paragraph: Any, line: Line, style: str) -> Any:
    paragraph._p.style = style.replace(" ", "")  # by name, each would search all the styles
    for text, kind in line:
        run = paragraph.add_run(text)
        if kind:
            setattr(run.font, kind, True)
    return paragraph


def _start_page(document: Any, heading: str, style: str, *, landscape: bool = False) -> None:
    turns = landscape != (document.sections[-1].orientation == WD_ORIENT.LANDSCAPE)
    if turns:
        page = document.add_section()
        page.orientation = WD_ORIENT.LANDSCAPE if landscape else WD_ORIENT.PORTRAIT
        page.page_width, page.page_height = page.page_height, page.page_width
    _add(document, [Span(heading)], style).paragraph_format.page_break_before = not turns


def _add_note(document: Any, note: Line) -> None:
    _add(document, [Span("Note.", "italic"), Span(" "), *note] if note else [], "APA Note")


def _add_table(document: Any, table: ApaTable) -> None:
    heading = f"Table {table.number}{' (continued)' if table.is_continued else ''}"
    _start_page(document, heading, "APA Number", landscape=table.is_landscape)
    _add(document, table.title, "APA Title")
    grid = document.add_table(0, len(table.columns), "APA Table")
    grid.autofit = False
    for column, share in zip(grid.columns, table.shares, strict=True):
        column.width = Inches(share * (LANDSCAPE if table.is_landscape else PORTRAIT))
    styles = ["APA Numeric" if each.is_numeric else "APA Cell" for each in table.columns]
    headings = grid.add_row()
    headings._tr.get_or_add_trPr().append(parse_xml(f"<w:tblHeader {nsdecls('w')}/>"))
    for cell, column, style in zip(headings.cells, table.columns, styles, strict=True):
        cell.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM
        _fill(cell.paragraphs[0], column.heading, style)
    for row in table.rows:
        stop_if_cancelled()
        for cell, span, style in zip(grid.add_row().cells, row, styles, strict=True):
            _fill(cell.paragraphs[0], [span], style)
    _add_note(document, table.note)


def _add_figure(document: Any, figure: ApaFigure, folder: Path) -> None:
    _start_page(document, f"Figure {figure.number}", "APA Number")
    _add(document, figure.title, "APA Title")
    document.add_picture(str(folder / f"{figure.stem}.png"), Inches(figure.width))
    _add_note(document, figure.note)
