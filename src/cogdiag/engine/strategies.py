"""An item with several strategies, each chosen the more often the likelier it is to succeed.

With success p on each strategy, the item's is ``sum(p ** (s + 1)) / sum(p ** s)`` (Ma and Guo,
2019). A *design* begins with s and the numbers of strategies and of terms, and then holds latent
groups x strategies x terms. The first term is the intercept; no other's coefficient is negative.
"""

from math import inf, log

from cogdiag.arrays import Floats, Ints
from cogdiag.engine import quadratic
from cogdiag.engine.compiling import inlined, kernel, loops_are_short, routine
from cogdiag.engine.newton import IDENTITY, LOG, from_link_scale, on_link_scale

SELECTION, N_STRATEGIES, N_TERMS, HEADER = range(4)
_VECTORS = 9  # rows of working memory, before those of the constrained step
_MOST_STEPS, _MOST_HALVINGS = 60, 30
_SETTLED, _NO_GAIN = 1e-9, 1e-7  # in a coefficient, and in log-likelihood


def work_needed(design: Floats) -> tuple[int, int]:
    """The shape of the working memory that this design takes."""
    n_strategies, n_terms = int(design[N_STRATEGIES]), int(design[N_TERMS])
    n_rows = (len(design) - HEADER) // (n_strategies * n_terms) + n_strategies + n_terms
    return _VECTORS + quadratic.rows_needed(n_terms), n_rows * n_terms


@inlined
def _row(design: Floats, group: int, strategy: int) -> int:
    """Where one strategy's terms in one latent group begin."""
    return HEADER + (group * int(design[N_STRATEGIES]) + strategy) * int(design[N_TERMS])


@inlined
def summed_effects(design: Floats, group: int, strategy: int, effects: Floats) -> float:
    """What a latent group gains on one strategy, from the coefficients after the intercept."""
    total, first = 0.0, _row(design, group, strategy) + 1
    for at in range(int(design[N_TERMS]) - 1):
        total += design[first + at] * effects[at]
    return total


@inlined
def _linear(design: Floats, group: int, strategy: int, coefficients: Floats) -> float:
    return coefficients[0] + summed_effects(design, group, strategy, coefficients[1:])


@routine
def _mix(design: Floats, link: int, group: int, coefficients: Floats) -> tuple[float, float]:
    """A latent group's probability of success, and the sum of the strategies' weights."""
    loops_are_short()
    successes = weights = 0.0
    for strategy in range(int(design[N_STRATEGIES])):
        p = from_link_scale(link, _linear(design, group, strategy, coefficients))
        weight = p ** int(design[SELECTION])
        successes, weights = successes + weight * p, weights + weight
    return successes / weights, weights


@routine
def _loglik(design: Floats, link: int, answers: Floats, coefficients: Floats) -> float:
    loops_are_short()
    total = 0.0
    for group in range(len(answers) // 2):
        p = _mix(design, link, group, coefficients)[0]
        total += answers[2 * group] * log(1.0 - p) + answers[2 * group + 1] * log(p)
    return total


@routine
def _linearise(design: Floats, link: int, answers: Floats, n_rows: int, work: Floats) -> None:
    """The quadratic programme at the coefficients in ``work[0]``, but for its bounds.

    Its rows are the latent groups, each strategy's highest success, and the coefficients.
    """
    loops_are_short()
    coefficients, matrix, eta, slope, curvature = work[0], work[2], work[3], work[4], work[5]
    n, n_strategies, n_terms = len(answers) // 2, int(design[N_STRATEGIES]), int(design[N_TERMS])
    power = int(design[SELECTION])
    for at in range(n_rows * n_terms):
        matrix[at] = 0.0
    for row in range(n_rows):
        eta[row], slope[row], curvature[row] = 0.0, 0.0, 1e-9
    for group in range(n):
        mixed, weights = _mix(design, link, group, coefficients)
        against, towards = answers[2 * group] / (1.0 - mixed), answers[2 * group + 1] / mixed
        slope[group] = towards - against
        curvature[group] += towards / mixed + against / (1.0 - mixed)
        for strategy in range(n_strategies):
            p = from_link_scale(link, _linear(design, group, strategy, coefficients))
            rise = p**power * (power + 1 - power * mixed / p) / weights
            rise *= 1.0 if link == IDENTITY else p if link == LOG else p * (1.0 - p)
            for term in range(n_terms):
                matrix[term * n_rows + group] += rise * design[_row(design, group, strategy) + term]
    for strategy in range(n_strategies):
        eta[n + strategy] = _linear(design, n - 1, strategy, coefficients)
        for term in range(n_terms):
            matrix[term * n_rows + n + strategy] = design[_row(design, n - 1, strategy) + term]
    for term in range(n_terms):
        eta[n + n_strategies + term] = coefficients[term]
        matrix[term * n_rows + n + n_strategies + term] = 1.0


@kernel
def likeliest_coefficients(
    design: Floats,
    link: int,
    answers: Floats,
    least: float,
    most: float,
    edges: Ints,
    work: Floats,
    int_work: Ints,
) -> float:
    """Write them to ``work[0]`` by Gauss and Newton's steps, and return their log-likelihood.

    On the link's scale, each strategy's success stays from `least` to `most`.
    """
    loops_are_short()
    coefficients, trial, lower, upper, step = work[0], work[1], work[6], work[7], work[8]
    n, n_strategies, n_terms = len(answers) // 2, int(design[N_STRATEGIES]), int(design[N_TERMS])
    first_term, n_rows = n + n_strategies, n + n_strategies + n_terms
    for row in range(n_rows):
        lower[row] = -inf if row < first_term else least if row == first_term else 0.0
        upper[row] = most if n <= row < first_term else inf
    low, high, longest = on_link_scale(link, 0.2), on_link_scale(link, 0.8), 1.0
    for term in range(n_terms):
        coefficients[term] = 1.0
    for strategy in range(n_strategies):
        longest = max(longest, _linear(design, n - 1, strategy, coefficients) - 1.0)
    for term in range(n_terms):
        coefficients[term] = (high - low) / longest if term else low
    loglik = _loglik(design, link, answers, coefficients)
    for _ in range(_MOST_STEPS):
        _linearise(design, link, answers, n_rows, work)
        quadratic.constrained_step(
            work[2][: n_rows * n_terms],
            work[3],
            work[4],
            work[5],
            lower[:n_rows],
            upper[:n_rows],
            edges,
            step,
            work[_VECTORS:],
            int_work,
        )
        length, moved, reached = 1.0, 0.0, loglik
        for _ in range(_MOST_HALVINGS):
            moved = 0.0
            for term in range(n_terms):
                row = first_term + term
                trial[term] = max(coefficients[term] + length * step[row], lower[row])
                moved = max(moved, abs(trial[term] - coefficients[term]))
            reached = _loglik(design, link, answers, trial)
            if reached >= loglik * (1.0 + 1e-14):
                break
            length *= 0.5
        for term in range(n_terms):
            coefficients[term] = trial[term]
        loglik = reached
        if moved < _SETTLED:
            break
    return loglik


@routine
def maximize(
    p: Floats,
    answers: Floats,
    link: int,
    design: Floats,
    lower: Floats,
    upper: Floats,
    edges: Ints,
    work: Floats,
    int_work: Ints,
) -> None:
    """Move the feasible probabilities `p` to the maximum; the bounds are on the link scale."""
    loops_are_short()
    gain = likeliest_coefficients(design, link, answers, lower[0], upper[0], edges, work, int_work)
    for group in range(len(p)):
        gain -= answers[2 * group] * log(1.0 - p[group]) + answers[2 * group + 1] * log(p[group])
    if gain > -_NO_GAIN:  # the search starts afresh, and so could end on a lower maximum
        for group in range(len(p)):
            p[group] = _mix(design, link, group, work[0])[0]
