"""The M-step of an item model with no closed form: constrained Newton with a line search."""

from math import exp, log

from cogdiag.arrays import Floats, Ints
from cogdiag.engine import quadratic
from cogdiag.engine.compiling import inlined, loops_are_short, routine

IDENTITY, LOGIT, LOG = range(3)
_VECTORS = 5
_MOST_HALVINGS = 30
# A step that moves no probability by this share of its distance from 0 or 1 cannot double the
# curvature, so it is sure to raise the likelihood.
_SHORT = 0.25
# In logits, a step of d multiplies the curvature by at most exp(d), which is safe up to d = 1.79.
_SAFE_IN_LOGITS = 1.75
# Gains in log-likelihood. After a short step, what is left is of the order of the gain's square,
# and the next M-step takes that up.
_NO_GAIN, _SMALL_GAIN = 1e-6, 0.05


def rows_needed(n_terms: int) -> int:
    """The rows of working memory that `newton` uses."""
    return _VECTORS + quadratic.rows_needed(n_terms)


@inlined
def on_link_scale(link: int, p: float) -> float:
    """The link function."""
    return p if link == IDENTITY else log(p / (1.0 - p) if link == LOGIT else p)


@inlined
def from_link_scale(link: int, eta: float) -> float:
    """Its inverse."""
    if link == IDENTITY:
        return eta
    return exp(eta) if link == LOG else 1.0 / (1.0 + exp(-eta))


@inlined
def _derivatives(link: int, p: float, wrong: float, right: float) -> tuple[float, float]:
    """The slope and the negative curvature of a latent group's log-likelihood on the link scale."""
    if link == LOGIT:
        return right - (wrong + right) * p, (wrong + right) * p * (1.0 - p)
    against = wrong / (1.0 - p)
    if link == LOG:
        return right - against * p, against * p / (1.0 - p)
    return right / p - against, right / (p * p) + against / (1.0 - p)


@routine
def newton(
    p: Floats,
    answers: Floats,
    link: int,
    design: Floats,
    lower: Floats,
    upper: Floats,
    edges: Ints,
    most_steps: int,
    work: Floats,
    int_work: Ints,
) -> None:
    """Move the feasible probabilities `p` to the maximum; the bounds are on the link scale."""
    loops_are_short()
    eta, slope, curvature, step, trial = work[0], work[1], work[2], work[3], work[4]
    for at in range(len(p)):
        eta[at] = on_link_scale(link, p[at])
    for _ in range(most_steps):
        for at in range(len(p)):
            rise, curve = _derivatives(link, p[at], answers[2 * at], answers[2 * at + 1])
            # The floor keeps the step finite where the likelihood is straight or flat.
            slope[at], curvature[at] = rise, curve + 1e-3 * abs(rise) + 1e-7
        quadratic.constrained_step(
            design, eta, slope, curvature, lower, upper, edges, step, work[_VECTORS:], int_work
        )
        promised = change = 0.0
        for _ in range(_MOST_HALVINGS):
            promised = change = longest = gain = 0.0
            for at in range(len(p)):
                bounded = min(max(eta[at] + step[at], lower[at]), upper[at])
                trial[at] = from_link_scale(link, bounded)
                promised += slope[at] * step[at]
                change = max(change, abs(trial[at] - p[at]) / min(p[at], 1.0 - p[at]))
                longest = max(longest, abs(step[at]))
            if change < _SHORT or (link == LOGIT and longest < _SAFE_IN_LOGITS):
                break
            for at in range(len(p)):
                gain += answers[2 * at] * log((1.0 - trial[at]) / (1.0 - p[at]))
                gain += answers[2 * at + 1] * log(trial[at] / p[at])
            if gain >= 0.0:
                break
            for at in range(len(p)):
                step[at] *= 0.5
        for at in range(len(p)):
            p[at], eta[at] = (trial[at], eta[at] + step[at])
        if promised < _NO_GAIN or (change < _SHORT and promised < _SMALL_GAIN):
            return
