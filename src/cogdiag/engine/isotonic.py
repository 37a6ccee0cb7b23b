"""Weighted isotonic regression on a partial order, by recursive partitioning.

A set of cells is split at its weighted mean. The cells that belong above the mean are those that
surplus weight still reaches once as much of it as possible has flowed up the order to cells with
a deficit (a minimum cut). Sets that cannot be split are the solution's level sets.
"""

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, loops_are_short, routine

FLOAT_ROWS, INT_ROWS = 6, 3
_UNREACHED, _SOURCE = -2, -1
_ROUNDING = 1e-13


@routine
def isotonic(values: Floats, weights: Floats, edges: Ints, work: Floats, marks: Ints) -> None:
    """Replace `values` by the nearest ones with ``values[low] <= values[high]`` on each edge."""
    loops_are_short()
    n = len(values)
    floor, ceiling, surplus, mass, mean, flow = work[0], work[1], work[2], work[3], work[4], work[5]
    part, via, renamed = marks[0], marks[1], marks[2]
    for cell in range(n):
        part[cell], floor[cell], ceiling[cell] = 0, -np.inf, np.inf
    n_parts, n_before = 1, 0
    while n_parts > n_before:
        for each in range(n_parts):
            mass[each] = mean[each] = 0.0
            renamed[2 * each] = renamed[2 * each + 1] = -1
        for cell in range(n):
            mass[part[cell]] += weights[cell]
            mean[part[cell]] += weights[cell] * values[cell]
        for each in range(n_parts):
            mean[each] /= mass[each]
        for cell in range(n):
            surplus[cell] = weights[cell] * (values[cell] - mean[part[cell]]) / mass[part[cell]]
        _push_surplus_up(surplus[:n], edges, part, flow, via)
        n_before, n_parts = n_parts, 0
        for cell in range(n):
            # Inherited limits keep the order exact even for cells of almost no weight.
            level = surplus[cell] = min(max(mean[part[cell]], floor[cell]), ceiling[cell])
            above = via[cell] != _UNREACHED
            if above:
                floor[cell] = level
            else:
                ceiling[cell] = level
            side = 2 * part[cell] + above
            if renamed[side] < 0:
                renamed[side], n_parts = n_parts, n_parts + 1
            part[cell] = renamed[side]
    for cell in range(n):
        values[cell] = surplus[cell]


@inlined
def _push_surplus_up(surplus: Floats, edges: Ints, part: Ints, flow: Floats, via: Ints) -> None:
    """Find a maximum flow within each part; `via` then marks the cells that surplus reaches."""
    loops_are_short()
    for edge in range(len(edges)):
        flow[edge] = 0.0
    pushed = True
    while pushed:
        for cell in range(len(surplus)):
            via[cell] = _SOURCE if surplus[cell] > _ROUNDING else _UNREACHED
        grew = True
        while grew:
            grew = False
            for edge in range(len(edges)):
                low, high = edges[edge, 0], edges[edge, 1]
                if part[low] != part[high]:
                    continue
                if via[low] != _UNREACHED and via[high] == _UNREACHED:
                    via[high], grew = edge, True
                elif via[high] != _UNREACHED and via[low] == _UNREACHED and flow[edge] > 0.0:
                    via[low], grew = edge, True
        pushed = False
        for sink in range(len(surplus)):
            if surplus[sink] >= 0.0 or via[sink] == _UNREACHED:
                continue
            amount, cell = -surplus[sink], sink
            while via[cell] != _SOURCE:
                edge = via[cell]
                if edges[edge, 0] == cell:
                    amount = min(amount, flow[edge])
                cell = edges[edge, 0] + edges[edge, 1] - cell
            amount = min(amount, surplus[cell])
            if amount <= 0.0:
                continue
            surplus[cell] -= amount
            surplus[sink] += amount
            pushed, cell = True, sink
            while via[cell] != _SOURCE:
                edge = via[cell]
                flow[edge] += amount if edges[edge, 1] == cell else -amount
                cell = edges[edge, 0] + edges[edge, 1] - cell
