"""Metropolis steps of one number at a time, and the densities that the priors use."""

from math import exp, log, log1p

from numpy.random import Generator

from cogdiag.arrays import Floats
from cogdiag.engine.compiling import inlined

# While a chain warms up, these factors lead each step to be accepted about a third of the time.
_LONGER, _SHORTER, _LONGEST = 1.12, 0.945, 8.0


@inlined
def propose(rng: Generator, length: float) -> float:
    """A move of about this length, either way. Tiny moves waste a step, so there are none."""
    uniform = 2.0 * rng.random()
    return length * (uniform - 1.5 if uniform < 1.0 else uniform - 0.5)


@inlined
def accepts(rng: Generator, gain: float, step_sizes: Floats, at: int, tuning: bool) -> bool:
    """Whether to take a move that raises the log posterior by `gain`."""
    accepted = gain >= 0.0 or rng.random() < exp(gain)
    if tuning:
        step_sizes[at] = min(step_sizes[at] * (_LONGER if accepted else _SHORTER), _LONGEST)
    return accepted


@inlined
def expit(logit: float) -> float:
    """The probability with these log odds."""
    return 1.0 / (1.0 + exp(-logit))


@inlined
def log_expit(logit: float) -> float:
    """The logarithm of `expit`."""
    return min(logit, 0.0) - log1p(exp(-abs(logit)))


@inlined
def log_normal(value: float, mean: float, sd: float) -> float:
    """The normal log density, but for terms in `sd` alone."""
    return -0.5 * ((value - mean) / sd) ** 2


@inlined
def log_logistic(value: float, centre: float, scale: float) -> float:
    """The logistic log density."""
    tail = exp(-min(abs(value - centre) / scale, 700.0))
    return log(tail / (scale * (1.0 + tail) ** 2))
