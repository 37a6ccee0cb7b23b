"""Open a saved calibration."""

from os import PathLike

from cogdiag.models.attributewise.model import TraitModel
from cogdiag.results.attributewise.fit import TraitCalibration
from cogdiag.results.fit import Calibration


def load(path: str | PathLike[str]) -> Calibration:
    """Read a calibration that `Calibration.save` wrote.

    Parameters
    ----------
    path : path

    Returns
    -------
    Calibration

    Raises
    ------
    CogdiagError
        If the file is no valid calibration, or comes from a newer release.
    """
    from cogdiag.models.file import storage  # pydantic is slow to import

    values = storage.load(path)
    return (TraitCalibration if isinstance(values.model, TraitModel) else Calibration).of(values)
