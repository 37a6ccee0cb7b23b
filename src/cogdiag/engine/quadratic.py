"""The constrained Newton step: a small quadratic programme, by a primal active-set method.

The design has a row for each of `n` latent groups, and a column for each of `m` terms.
"""

from math import sqrt

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, loops_are_short, routine

_VECTORS = 4


def rows_needed(n_terms: int) -> int:
    """The rows of working memory that `constrained_step` uses."""
    return _VECTORS + 3 * n_terms


@inlined
def _dot(left: Floats, right: Floats, n: int) -> float:
    result = 0.0
    for at in range(n):
        result += left[at] * right[at]
    return result


@inlined
def _orthonormalise(design: Floats, curvature: Floats, n: int, m: int, basis: Floats) -> None:
    """Span the design's columns by ones in which the Hessian is the identity."""
    loops_are_short()
    for term in range(m):
        column, size = basis[term], 0.0
        for row in range(n):
            column[row] = design[term * n + row]
            size += curvature[row] * column[row] ** 2
        for earlier in range(term):
            overlap = 0.0
            for row in range(n):
                overlap += curvature[row] * column[row] * basis[earlier, row]
            for row in range(n):
                column[row] -= overlap * basis[earlier, row]
        left = 0.0
        for row in range(n):
            left += curvature[row] * column[row] ** 2
        scale = 1.0 / sqrt(left) if left > 1e-20 * size else 0.0
        for row in range(n):
            column[row] *= scale


@inlined
def _project_off(vector: Floats, normals: Floats, count: int, m: int, overlaps: Floats) -> float:
    """Remove the first `count` normals from `vector`; return the squared length that is left."""
    loops_are_short()
    for each in range(count):
        overlaps[each] = 0.0
    for _ in range(2):  # a second sweep removes the first one's rounding
        for each in range(count):
            overlap = _dot(vector, normals[each], m)
            overlaps[each] += overlap
            for term in range(m):
                vector[term] -= overlap * normals[each, term]
    return _dot(vector, vector, m)


@inlined
def _first_blocking(
    eta: Floats, step: Floats, move: Floats, lower: Floats, upper: Floats, edges: Ints
) -> tuple[float, int, int]:
    """How far `move` can go, and the constraint ``eta[low] <= eta[high]`` that stops it.

    A bound has -1 for its other side, and no constraint is (-1, -1).
    """
    loops_are_short()
    reach, low, high, noise = 1.0, -1, -1, 0.0
    for row in range(len(lower)):
        noise = max(noise, 1e-9 * abs(move[row]))
    for row in range(len(lower)):
        at = eta[row] + step[row]
        if move[row] < -noise and at + reach * move[row] < lower[row]:
            reach, low, high = (max((lower[row] - at) / move[row], 0.0), -1, row)
        elif move[row] > noise and at + reach * move[row] > upper[row]:
            reach, low, high = (max((upper[row] - at) / move[row], 0.0), row, -1)
    for edge in range(len(edges)):
        below, above = edges[edge, 0], edges[edge, 1]
        gap = eta[above] + step[above] - eta[below] - step[below]
        closing = move[below] - move[above]
        if closing > noise and reach * closing > gap:
            reach, low, high = max(gap / closing, 0.0), below, above
    return reach, low, high


@routine
def constrained_step(
    design: Floats,
    eta: Floats,
    slope: Floats,
    curvature: Floats,
    lower: Floats,
    upper: Floats,
    edges: Ints,
    step: Floats,
    work: Floats,
    active: Ints,
) -> None:
    """Maximise ``slope @ step - curvature @ step**2 / 2`` over the span of the design's columns.

    ``eta + step`` stays within the bounds and rises along each edge, given that `eta` does.
    """
    loops_are_short()
    n = len(lower)
    m = len(design) // n
    gradient, direction, multipliers, move = work[0], work[1], work[2], work[3]
    basis, normals, triangle = work[_VECTORS:], work[_VECTORS + m :], work[_VECTORS + 2 * m :]
    _orthonormalise(design, curvature, n, m, basis)
    for term in range(m):
        gradient[term] = _dot(basis[term], slope, n)
    for row in range(n):
        step[row] = 0.0
    noise = 1e-22 * _dot(gradient, gradient, m)
    n_active = n_factored = 0
    for _ in range(10 * m):
        while n_factored < n_active:
            low, high, normal = active[0, n_factored], active[1, n_factored], normals[n_factored]
            for term in range(m):
                normal[term] = basis[term, high] if high >= 0 else 0.0
                normal[term] -= basis[term, low] if low >= 0 else 0.0
            size = _dot(normal, normal, m)
            left = _project_off(normal, normals, n_factored, m, triangle[n_factored])
            if not left > 1e-24 * size:
                return
            triangle[n_factored, n_factored] = sqrt(left)
            for term in range(m):
                normal[term] /= sqrt(left)
            n_factored += 1
        for term in range(m):
            direction[term] = gradient[term]
        if _project_off(direction, normals, n_active, m, multipliers) > noise and n_active < m:
            for row in range(n):
                move[row] = 0.0
            for term in range(m):
                for row in range(n):
                    move[row] += direction[term] * basis[term, row]
            reach, low, high = _first_blocking(eta, step, move, lower, upper, edges)
            for row in range(n):
                step[row] += reach * move[row]
            for term in range(m):
                gradient[term] -= reach * direction[term]
            if low != high:
                active[0, n_active], active[1, n_active] = low, high
                n_active += 1
                continue
        # At the best point on this face: leave the constraint that the gradient pulls away from.
        release, largest = -1, 0.0
        for each in range(n_active - 1, -1, -1):
            for later in range(each + 1, n_active):
                multipliers[each] -= triangle[later, each] * multipliers[later]
            multipliers[each] /= triangle[each, each]
            if multipliers[each] > largest:
                release, largest = each, multipliers[each]
        if largest < 1e-10:
            return
        n_active, n_factored = n_active - 1, release
        active[0, release], active[1, release] = active[0, n_active], active[1, n_active]
