"""The files that were dropped into a tab."""

import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from cogdiag.errors import InputError, LimitError

MEGABYTE = 10**6
MOST_MEGABYTES = 50  # in one upload
MOST_FILES = 20
_MOST_MEGABYTES_UNPACKED = 200
_MOST_NAME_BYTES = 150
_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f<>:"|?*]')
TOO_MUCH = (
    f"The app takes up to {MOST_FILES} files and {MOST_MEGABYTES} MB at a time. For larger files, "
    "use the command line."
)


class Uploads:
    """Files under their own names, as messages and commands show them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.folder.mkdir()
        self.version = 0  # counts the changes
        self._names: dict[str, str] = {}  # by their lower case, as some systems store them

    def __iter__(self) -> Iterator[str]:
        return iter(self._names.values())

    def __getitem__(self, name: str) -> Path:
        if name not in self:
            raise InputError(f"Add the file {name} first.")
        return self.folder / name

    def paths(self, names: Iterable[str] | None = None) -> list[Path]:
        """Those of the named files, or of all."""
        return [self[name] for name in (self if names is None else names)]

    def add(self, name: str, content: BinaryIO) -> str:
        """Keep a file in place of any of the same name, and return the name that it got."""
        name = _safe(name)
        name = self._names.get(name.casefold(), name)
        if name not in self and len(self._names) >= MOST_FILES:
            raise LimitError(f"A tab holds up to {MOST_FILES} files. Start over to make room.")
        if _unpacked_size(content) > _MOST_MEGABYTES_UNPACKED * MEGABYTE:
            raise LimitError(
                f"{name} holds over {_MOST_MEGABYTES_UNPACKED} MB when it is unpacked, which is "
                "too much for the app. Save the sheet that you need as CSV."
            )
        content.seek(0)
        with (self.folder / name).open("wb") as file:
            shutil.copyfileobj(content, file)
        self._names[name.casefold()] = name
        self.version += 1
        return name


def _safe(name: str) -> str:
    """A name without folders, which any system can store."""
    name = _NOT_IN_A_NAME.sub("_", re.split(r"[/\\]", name)[-1])
    return name.encode()[-_MOST_NAME_BYTES:].decode(errors="ignore").strip(". ") or "file"


def _unpacked_size(content: BinaryIO) -> int:
    try:
        with zipfile.ZipFile(content) as archive:
            return sum(each.file_size for each in archive.infolist())
    except zipfile.BadZipFile:
        return 0
