"""The scales on which an item's effects add up."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.engine import newton
from cogdiag.errors import InputError


def logit(p: Floats) -> Floats:
    """The log odds of `p`."""
    return np.log(p / (1 - p))


def expit(eta: Floats) -> Floats:
    """The probability whose log odds are `eta`."""
    return np.exp(-np.logaddexp(0, -eta))


@dataclass(frozen=True, eq=False)
class Link:
    """A link function, its inverse, and the slope of that inverse at a probability."""

    name: str
    code: int
    of: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]

    def __reduce__(self) -> tuple[Callable[..., "Link"], tuple[str]]:
        return find_link, (self.name,)


IDENTITY = Link("identity", newton.IDENTITY, np.asarray, np.asarray, np.ones_like)
LOGIT = Link("logit", newton.LOGIT, logit, expit, lambda p: p * (1 - p))
LOG = Link("log", newton.LOG, np.log, np.exp, np.asarray)


def find_link(name: str) -> Link:
    """Look up a link by name."""
    for link in (IDENTITY, LOGIT, LOG):
        if link.name == str(name).lower():
            return link
    raise InputError(f"Unknown link {name!r}. Choose from identity, logit, log.")
