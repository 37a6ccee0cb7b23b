"""A study's folder: its design, and one whole file for each finished batch."""

import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cogdiag import __version__
from cogdiag.data import refuse_overwrite, replacing, replacing_text
from cogdiag.data.names import listing
from cogdiag.data.scratch import turn
from cogdiag.data.writing import cannot_write
from cogdiag.errors import CogdiagError, CogdiagWarning, InputError
from cogdiag.workflows.study.condition import SINCE_FORMAT_2
from cogdiag.workflows.study.design import Design, stored_design
from cogdiag.workflows.study.replication import Batch, schema_of

FORMAT, FORMAT_VERSIONS = "cogdiag study", (1, 2)
_SCHEMAS = [schema_of(persons=a, measures=b) for a, b in product((False, True), repeat=2)]
_MANIFEST, _PARTS = "study.json", "parts"
_OUTPUTS = (_PARTS, "results.csv", "summary.csv", "anova.csv", "report.html")
_PART = re.compile(r"(\d+)-(\d+)-(\d+)\.parquet")
_OTHER_VERSION = {
    "cogdiag": "This study was begun with cogdiag {}, whose fits may differ.",
    "numpy": "This study was begun with NumPy {}, under which a seed may give other data.",
}


def versions() -> dict[str, str]:
    """The releases on which a study's results depend: NumPy's draws can change between them."""
    return {"cogdiag": __version__, "numpy": np.__version__}


class Store:
    """Files appear whole or not at all, so a killed run leaves nothing to repair."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def claim(self, design: Design) -> None:
        """Make the folder this design's, unless it holds another one or files in the way."""
        refuse_overwrite([self.folder / _MANIFEST], ())
        try:
            with turn(self.folder):
                self._claim(design)
        except OSError as error:
            raise cannot_write(self.folder, error) from error

    def _claim(self, design: Design) -> None:
        begun_with = versions()
        if (self.folder / _MANIFEST).exists():
            held, begun_with = self.manifest()
            if not held.has_same_settings(design):
                raise InputError(
                    f"{self.folder} holds a study of another design ({held.name}). "
                    "Choose another folder."
                )
            self._require_same_functions(held, design)
            for name, version in begun_with.items():
                if version != versions()[name]:
                    warnings.warn(_OTHER_VERSION[name].format(version), CogdiagWarning, 5)
        elif taken := [name for name in _OUTPUTS if (self.folder / name).exists()]:
            raise InputError(
                f"{self.folder} holds {taken[0]}, which is no part of a study and would be "
                "overwritten. Choose another folder."
            )
        content = {"format": FORMAT, "version": _format_version(design), **begun_with}
        with replacing_text(self.folder / _MANIFEST) as file:
            json.dump(content | {"design": design.stored}, file)

    def _require_same_functions(self, held: Design, design: Design) -> None:
        for before, now in zip(held.references, design.references, strict=True):
            old, new = before["fingerprint"], now["fingerprint"]
            if changed := [part for part in old | new if old.get(part) != new.get(part)]:
                raise InputError(
                    f"The function {now['function']} has changed since the study in {self.folder} "
                    f"began (what differs: {listing(changed)}), so its results cannot be joined to "
                    "those there. Undo the change, or choose another folder."
                )

    def manifest(self) -> tuple[Design, dict[str, str]]:
        """The folder's design, and those of the `versions` that began it which it records."""
        path = self.folder / _MANIFEST
        try:
            content = json.loads(path.read_text("utf-8"))
            if content["format"] == FORMAT and content["version"] in FORMAT_VERSIONS:
                begun_with = {name: str(content[name]) for name in versions() if name in content}
                return stored_design(content["design"]), begun_with
            problem = f"it has format version {content['version']}; upgrade cogdiag to read it"
        except OSError as error:
            problem = str(error.strerror)
        except (ValueError, LookupError, TypeError, AttributeError, CogdiagError):
            problem = "cogdiag did not write it, or it is damaged"
        raise InputError(f"Cannot read {path} as a study: {problem}.")

    def parts(self) -> dict[int, dict[Path, range]]:
        """For each condition, its files and the replications in each."""
        found: dict[int, dict[Path, range]] = defaultdict(dict)
        for path in sorted((self.folder / _PARTS).glob("*.parquet")):
            if match := _PART.fullmatch(path.name):
                condition, first, last = map(int, match.groups())
                found[condition][path] = range(first, last + 1)
        return found

    def write(self, batch: Batch, content: bytes) -> None:
        """Keep a finished batch."""
        name = f"{batch.condition}-{batch.replications[0]}-{batch.replications[-1]}.parquet"
        with replacing(self.folder / _PARTS / name, within=self.folder) as temporary:
            temporary.write_bytes(content)

    def by_condition(self, n_conditions: int) -> Iterator[tuple[int, pa.Table]]:
        """Each condition's replications in order, once each even if two runs overlapped."""
        for condition, paths in sorted(self.parts().items()):
            if condition >= n_conditions:
                raise InputError(f"{min(paths)} is no part of the design in {_MANIFEST}. Move it.")
            table = pa.concat_tables(map(_read, paths))
            _, firsts = np.unique(table["replication"].to_numpy(), return_index=True)
            yield condition, table.take(firsts)


def _format_version(design: Design) -> int:
    """The earliest that can hold it. Version 2 only adds settings and columns to version 1."""
    is_new = any(name in each for each in design.every_setting for name in SINCE_FORMAT_2)
    return 2 if is_new or design.references else 1


def _read(path: Path) -> pa.Table:
    with suppress(OSError, pa.ArrowException), pq.ParquetFile(path) as file:
        if any(map(file.schema_arrow.equals, _SCHEMAS)):
            return file.read(use_threads=False)
    raise InputError(f"{path} is damaged. Delete it and run the study again, which makes it anew.")
