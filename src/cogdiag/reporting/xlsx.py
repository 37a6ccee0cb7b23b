"""Plain cells into an Excel file, by this process or by a second one.

XlsxWriter holds the interpreter lock, so only another process can work beside this one. It runs
this module, which imports nothing that is slow to load.
"""

import io
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from math import isfinite
from pathlib import Path

from xlsxwriter import Workbook

Cell = bool | float | str | None
Column = tuple[str, int, str, list[Cell]]  # its heading, width, number format and cells
Sheets = list[tuple[str, list[Column]]]

_SECONDS_BETWEEN_CHECKS = 0.05


def write_sheets(sheets: Sheets, path: Path) -> None:
    """Each kind of cell has its own call: `write` would take "=1+1" for a formula."""
    book = Workbook(content := io.BytesIO(), {"in_memory": True})
    bold = book.add_format({"bold": True})
    over_numbers = book.add_format({"bold": True, "align": "right"})
    for name, columns in sheets:
        sheet = book.add_worksheet(name)
        sheet.freeze_panes(1, 0)
        for at, (heading, width, code, cells) in enumerate(columns):
            sheet.set_column(at, at, width, book.add_format({"num_format": code}) if code else None)
            sheet.write_string(0, at, heading, over_numbers if code else bold)
            for row, cell in enumerate(cells, 1):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, at, cell)
                elif isinstance(cell, str):
                    sheet.write_string(row, at, cell)
                elif cell is not None and isfinite(cell):
                    sheet.write_number(row, at, cell)
    book.close()
    path.write_bytes(content.getvalue())


@contextmanager
def writing_apart(sheets: Sheets, path: Path, check: Callable[[], None]) -> Iterator[None]:
    """Have a second process write while the block runs; `check` may end the wait for it.

    If that process fails, this one writes, and so raises whatever error there is.
    """
    child = None
    try:
        with suppress(OSError):
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, path],
                stdin=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            )
            assert child.stdin
            with child.stdin:
                pickle.dump(sheets, child.stdin)
        yield
        while child and child.returncode is None:
            check()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_SECONDS_BETWEEN_CHECKS)
    finally:
        if child:
            child.kill()
            child.wait()
    if not child or child.returncode:
        write_sheets(sheets, path)


if __name__ == "__main__":
    write_sheets(pickle.load(sys.stdin.buffer), Path(sys.argv[1]))
