"""Weighted isotonic regression on a partial order, by recursive partitioning.

A set of latent groups is split at its weighted mean. The latent groups that belong above the mean
are those that surplus weight still reaches once as much of it as possible has flowed up the order
to latent groups with a deficit (a minimum cut). Sets that cannot be split are the solution's level
sets.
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
    for latent_group in range(n):
        part[latent_group], floor[latent_group], ceiling[latent_group] = 0, -np.inf, np.inf
    n_parts, n_before = 1, 0
    while n_parts > n_before:
        for each in range(n_parts):
            mass[each] = mean[each] = 0.0
            renamed[2 * each] = renamed[2 * each + 1] = -1
        for latent_group in range(n):
            mass[part[latent_group]] += weights[latent_group]
            mean[part[latent_group]] += weights[latent_group] * values[latent_group]
        for each in range(n_parts):
            mean[each] /= mass[each]
        for latent_group in range(n):
            surplus[latent_group] = (
                weights[latent_group]
                * (values[latent_group] - mean[part[latent_group]])
                / mass[part[latent_group]]
            )
        _push_surplus_up(surplus[:n], edges, part, flow, via)
        n_before, n_parts = n_parts, 0
        for latent_group in range(n):
            # Inherited limits keep the order exact even for latent groups of almost no weight.
            level = surplus[latent_group] = min(
                max(mean[part[latent_group]], floor[latent_group]), ceiling[latent_group]
            )
            above = via[latent_group] != _UNREACHED
            if above:
                floor[latent_group] = level
            else:
                ceiling[latent_group] = level
            side = 2 * part[latent_group] + above
            if renamed[side] < 0:
                renamed[side], n_parts = n_parts, n_parts + 1
            part[latent_group] = renamed[side]
    for latent_group in range(n):
        values[latent_group] = surplus[latent_group]


@inlined
def _push_surplus_up(surplus: Floats, edges: Ints, part: Ints, flow: Floats, via: Ints) -> None:
    """Find a maximum flow within each part; `via` then marks where the surplus reaches."""
    loops_are_short()
    for edge in range(len(edges)):
        flow[edge] = 0.0
    pushed = True
    while pushed:
        for latent_group in range(len(surplus)):
            via[latent_group] = _SOURCE if surplus[latent_group] > _ROUNDING else _UNREACHED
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
            amount, latent_group = -surplus[sink], sink
            while via[latent_group] != _SOURCE:
                edge = via[latent_group]
                if edges[edge, 0] == latent_group:
                    amount = min(amount, flow[edge])
                latent_group = edges[edge, 0] + edges[edge, 1] - latent_group
            amount = min(amount, surplus[latent_group])
            if amount <= 0.0:
                continue
            surplus[latent_group] -= amount
            surplus[sink] += amount
            pushed, latent_group = True, sink
            while via[latent_group] != _SOURCE:
                edge = via[latent_group]
                flow[edge] += amount if edges[edge, 1] == latent_group else -amount
                latent_group = edges[edge, 0] + edges[edge, 1] - latent_group
