"""The options that say how to read the responses."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cogdiag.cli.options import panel, split

_data, _sampling = panel("Reading the responses"), panel("Sampling")


@dataclass(frozen=True)
class Reading:
    """How to read the responses."""

    id: Annotated[str | None, _data("The id column, if it is not recognised.")] = None
    missing: Annotated[str | None, _data("Codes that mean no response, as in 9,99.")] = None
    key: Annotated[Path | None, _data("An answer key, if the file holds chosen options.")] = None
    groups: Annotated[str | None, _sampling("The column that names each row's group.")] = None
    weights: Annotated[str | None, _sampling("The column of sampling weights.")] = None
    clusters: Annotated[str | None, _sampling("The column of clusters, such as schools.")] = None

    def keywords(self) -> dict[str, Any]:
        """The keywords of `cogdiag.fit`."""
        return vars(self) | {"missing": split(self.missing)}
