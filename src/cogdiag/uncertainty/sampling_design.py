"""What the way in which respondents were sampled means for inference."""

import numpy as np

from cogdiag.errors import UnavailableError
from cogdiag.estimation.solution import Solution


def unequal_weights(fit: Solution) -> bool:
    """Whether the respondents who count differ in weight."""
    if fit.responses.weights is None or not fit.n:
        return False
    return bool(np.ptp(fit.sample.weights[fit.sample.counted]) > 1e-12)


def has_design(fit: Solution) -> bool:
    """Whether respondents have unequal weights, or come in clusters."""
    return fit.responses.clusters is not None or unequal_weights(fit)


def count_clusters(fit: Solution) -> int | None:
    """The number of clusters that have respondents, if the sample is clustered."""
    if fit.responses.clusters is None:
        return None
    count = len(np.unique(fit.responses.clusters[fit.sample.counted]))
    if count < 2:
        raise UnavailableError("Standard errors of a clustered sample need two or more clusters.")
    return count
