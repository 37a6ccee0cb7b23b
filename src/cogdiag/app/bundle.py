"""A job's folder: copies of its inputs, its results, and the command that gives them again."""

import shutil
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd

from cogdiag import __version__
from cogdiag.interface import Option, as_flag, quoted

_TEXT_STAYS_TEXT = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}


class Bundle:
    """All that the user downloads of one job."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.results = folder / "results"
        self.archive = folder / "download.zip"
        self.command = ""
        self._inputs = folder / "inputs"
        self._copies: dict[Path, Path] = {}
        self._inputs.mkdir(parents=True)

    def keep(self, file: Path) -> Path:
        """A copy of an input, which a later upload cannot change."""
        if file not in self._copies:
            self._copies[file] = shutil.copyfile(file, self._unused(file.name))
        return self._copies[file]

    def keep_table(self, table: pd.DataFrame, name: str) -> Path:
        """A workbook of what was entered in the page. In CSV, "+ and -" would get an apostrophe."""
        path = self._unused(f"{name}.xlsx")
        table.to_excel(path, engine="xlsxwriter", engine_kwargs={"options": _TEXT_STAYS_TEXT})
        return path

    def record(self, command: str, *arguments: Path, **options: Any) -> None:
        """Note the command that does the same, when it is run in this folder."""
        words = [quoted(self._typed(each)) for each in arguments]
        flags = [as_flag(Option(name, self._typed(value))) for name, value in options.items()]
        self.command = " ".join(["cogdiag", command, *words, *flags])

    def pack(self) -> None:
        """Make the archive."""
        (self.folder / "command.txt").write_text(
            f"# With cogdiag {__version__}, this gives the results again. Run it in this folder.\n"
            f"{self.command}\n",
            "utf-8",
        )
        files = sorted(path for path in self.folder.rglob("*") if path.is_file())
        with zipfile.ZipFile(self.archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in files:
                archive.write(path, path.relative_to(self.folder))

    def has(self, name: str) -> bool:
        """Whether the results include this file or folder."""
        return (self.results / name).exists()

    def _typed(self, value: Any) -> Any:
        return value.relative_to(self.folder).as_posix() if isinstance(value, Path) else value

    def _unused(self, name: str) -> Path:
        while (self._inputs / name).exists():
            name = f"new-{name}"
        return self._inputs / name
