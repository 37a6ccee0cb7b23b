"""The calibrations at hand in a tab: uploaded ones, and that of its analysis."""

from pathlib import Path

from cogdiag.app.workspace import Workspace
from cogdiag.errors import InputError
from cogdiag.reporting.analysis_output import MODEL
from cogdiag.results.fit import Calibration
from cogdiag.results.loading import load

OWN = "/analysis"  # no upload can have this name


def offered_calibrations(workspace: Workspace) -> dict[str, str]:
    """A label for each."""
    own = {OWN: "The test analyzed in this tab"} if workspace.attempts["results"].result else {}
    return own | {name: name for name in workspace.uploads if is_calibration(workspace, name)}


def calibration_file(workspace: Workspace, name: str) -> Path:
    """Where one is saved."""
    if name == OWN and (scored := workspace.attempts["results"].result):
        return scored.bundle.results / MODEL
    if name in ("", OWN):
        raise InputError(f"Add the file {MODEL} from the results of an earlier analysis.")
    return workspace.uploads[name]


def calibration(workspace: Workspace, name: str) -> Calibration:
    """One that was read."""
    path = calibration_file(workspace, name)
    return workspace.remembered(lambda: load(path), "calibration", path)


def is_calibration(workspace: Workspace, name: str) -> bool:
    """Whether an upload is meant as one: JSON that is no table of responses."""
    return name.lower().endswith(".json") and not workspace.tables(name)
