"""Weighted isotonic regression on a partial order, by recursive partitioning.

The *nodes* of the order are an item's latent groups. A set of them is split at its weighted mean.
Those that belong above the mean are the ones that surplus weight still reaches, once as much of it
as possible has flowed up the order to nodes with a deficit (a minimum cut). Sets that cannot be
split are the solution's level sets.
"""

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, loops_are_short, routine

FLOAT_ROWS, INT_ROWS = 6, 3
_UNREACHED, _SOURCE = -2, -1
_ROUNDING = 1e-13


@routine
def isotonic(values: Floats, weights: Floats, edges: Ints, work: Floats, int_work: Ints) -> None:
    """Replace `values` by the nearest ones with ``values[low] <= values[high]`` on each edge."""
    loops_are_short()
    n = len(values)
    floor, ceiling, surplus, mass, mean, flow = work[0], work[1], work[2], work[3], work[4], work[5]
    part, via, renamed = int_work[0], int_work[1], int_work[2]
    for node in range(n):
        part[node], floor[node], ceiling[node] = 0, -np.inf, np.inf
    n_parts, n_before = 1, 0
    while n_parts > n_before:
        for each in range(n_parts):
            mass[each] = mean[each] = 0.0
            renamed[2 * each] = renamed[2 * each + 1] = -1
        for node in range(n):
            mass[part[node]] += weights[node]
            mean[part[node]] += weights[node] * values[node]
        for each in range(n_parts):
            mean[each] /= mass[each]
        for node in range(n):
            surplus[node] = weights[node] * (values[node] - mean[part[node]]) / mass[part[node]]
        _push_surplus_up(surplus[:n], edges, part, flow, via)
        n_before, n_parts = n_parts, 0
        for node in range(n):
            # Inherited limits keep the order exact even for nodes of almost no weight.
            level = surplus[node] = min(max(mean[part[node]], floor[node]), ceiling[node])
            above = via[node] != _UNREACHED
            if above:
                floor[node] = level
            else:
                ceiling[node] = level
            side = 2 * part[node] + above
            if renamed[side] < 0:
                renamed[side], n_parts = n_parts, n_parts + 1
            part[node] = renamed[side]
    for node in range(n):
        values[node] = surplus[node]


@inlined
def _push_surplus_up(surplus: Floats, edges: Ints, part: Ints, flow: Floats, via: Ints) -> None:
    """Find a maximum flow within each part; `via` then marks where the surplus reaches."""
    loops_are_short()
    for edge in range(len(edges)):
        flow[edge] = 0.0
    pushed = True
    while pushed:
        for node in range(len(surplus)):
            via[node] = _SOURCE if surplus[node] > _ROUNDING else _UNREACHED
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
            amount, node = -surplus[sink], sink
            while via[node] != _SOURCE:
                edge = via[node]
                if edges[edge, 0] == node:
                    amount = min(amount, flow[edge])
                node = edges[edge, 0] + edges[edge, 1] - node
            amount = min(amount, surplus[node])
            if amount <= 0.0:
                continue
            surplus[node] -= amount
            surplus[sink] += amount
            pushed, node = True, sink
            while via[node] != _SOURCE:
                edge = via[node]
                flow[edge] += amount if edges[edge, 1] == node else -amount
                node = edges[edge, 0] + edges[edge, 1] - node
