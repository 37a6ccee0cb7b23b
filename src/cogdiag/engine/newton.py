"""The M-step of an item model with no closed form: constrained Newton with a line search."""

from math import exp, log

from cogdiag.arrays import Floats, Ints
from cogdiag.engine import quadratic
from cogdiag.engine.compiling import inlined, loops_are_short, routine

IDENTITY, LOGIT, LOG = range(3)
_VECTORS = 5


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
    work: Floats,
    marks: Ints,
) -> None:
    """Move the feasible probabilities `p` to the maximum; the bounds are on the link scale."""
    loops_are_short()
    eta, slope, curvature, step, trial = work[0], work[1], work[2], work[3], work[4]
    for latent_group in range(len(p)):
        eta[latent_group] = on_link_scale(link, p[latent_group])
    for _ in range(50):
        for latent_group in range(len(p)):
            rise, bend = _derivatives(
                link, p[latent_group], answers[2 * latent_group], answers[2 * latent_group + 1]
            )
            # The floor keeps the step finite where the likelihood is straight or flat.
            slope[latent_group], curvature[latent_group] = rise, bend + 1e-3 * abs(rise) + 1e-7
        quadratic.constrained_step(
            design, eta, slope, curvature, lower, upper, edges, step, work[_VECTORS:], marks
        )
        promised = change = 0.0
        for _ in range(30):
            promised = change = gain = 0.0
            for latent_group in range(len(p)):
                bounded = min(
                    max(eta[latent_group] + step[latent_group], lower[latent_group]),
                    upper[latent_group],
                )
                trial[latent_group] = from_link_scale(link, bounded)
                promised += slope[latent_group] * step[latent_group]
                change = max(
                    change,
                    abs(trial[latent_group] - p[latent_group])
                    / min(p[latent_group], 1.0 - p[latent_group]),
                )
            # A step this short cannot double the curvature, so it is sure to climb.
            if change < 0.25:
                break
            for latent_group in range(len(p)):
                gain += answers[2 * latent_group] * log(
                    (1.0 - trial[latent_group]) / (1.0 - p[latent_group])
                )
                gain += answers[2 * latent_group + 1] * log(trial[latent_group] / p[latent_group])
            if gain >= 0.0:
                break
            for latent_group in range(len(p)):
                step[latent_group] *= 0.5
        for latent_group in range(len(p)):
            p[latent_group], eta[latent_group] = (
                trial[latent_group],
                eta[latent_group] + step[latent_group],
            )
        if promised < 1e-6 or (change < 0.25 and promised < 0.05):
            return
