"""Workbooks to start from: a blank one, and simulated tests."""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from openpyxl import Workbook
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from cogdiag.data.descriptions import HEADINGS
from cogdiag.workflows.demo import demo_data

Rows = Iterable[Sequence[object]]


class Demo(NamedTuple):
    """A simulated test."""

    file: str
    pupils: int


DEMOS = {"class": Demo("simulated-class.xlsx", 30), "study": Demo("simulated-study.xlsx", 1500)}
DEMO_FILES = {each.file for each in DEMOS.values()}
_DESCRIPTIONS = [
    ("Fractions", "Add, simplify and compare fractions.", "Fold paper strips to compare them."),
    ("Decimals", "Round, order and multiply decimals.", "Place decimals on a number line."),
    ("Ratios", "Share an amount in a given ratio.", "Draw a bar for each share."),
    ("Equations", "Solve an equation with one unknown.", "Do the same to both sides."),
]
_HOW_TO = [
    "How to fill in this workbook",
    "Answers: give each pupil a row. Enter 1 for a right answer and 0 for a wrong one, and leave "
    "the cell empty if the question was not set.",
    "Skills: name your skills in the first row. Then put an x wherever a question needs a skill.",
    "Each skill should have three or more questions, some of which need no other skill.",
    "Add or delete questions and skills as you like, with the same names on every sheet.",
    "Skill descriptions are optional. Your words appear on the pupils' pages.",
    "Save the workbook, and drop it into cogdiag.",
]


def blank_workbook() -> bytes:
    """One for a teacher to fill in."""
    questions, skills = [f"Q{n}" for n in range(1, 13)], [f"Skill {each}" for each in "ABC"]
    return _workbook(
        {
            "How to": zip(_HOW_TO),
            "Answers": [["Name", *questions]],
            "Skills": [["Question", *skills], *zip(questions)],
            "Skill descriptions": [HEADINGS, *zip(skills)],
        }
    )


def demo_workbook(demo: Demo) -> bytes:
    """The blank one, filled in with simulated answers."""
    responses, q = demo_data(demo.pupils)
    return _workbook(
        {
            "Answers": [["Name", *responses], *responses.itertuples()],
            "Skills": [["Question", *q], *q.map({0: None, 1: "x"}.get).itertuples()],
            "Skill descriptions": [HEADINGS, *_DESCRIPTIONS],
        }
    )


def _workbook(sheets: Mapping[str, Rows]) -> bytes:
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(tuple(row))
        sheet.freeze_panes = "B2" if sheet.max_column > 1 else None
        for at, cells in enumerate(sheet.iter_cols(max_row=30), 1):
            cells[0].font = Font(bold=True)
            width = max(len(str(cell.value or "")) for cell in cells) + 3
            sheet.column_dimensions[get_column_letter(at)].width = max(width, 24 if at == 1 else 6)
    book.save(content := io.BytesIO())
    return content.getvalue()
