"""Weighted isotonic regression on a partial order, by recursive partitioning.

The *nodes* of the order are an item's latent groups. A set of them is split at its weighted mean.
Those that belong above the mean are the ones that surplus weight still reaches, once as much of it
as possible has flowed up the order to nodes with a deficit (a minimum cut). Sets that cannot be
split are the solution's level sets.

Those change little from one EM step to the next. So the last ones are solved apart, as *pools*, and
pools are joined and solved again only where their results are out of order.
"""

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, loops_are_short, routine

FLOAT_ROWS, INT_ROWS = 5, 9
# The rows of working memory. A *part* is a run of the lists of nodes and of edges, and is described
# at the place of its first node. A pool is described at its head.
_TARGET, _FLOOR, _CEILING, _SURPLUS, _FLOW = range(FLOAT_ROWS)
_NODES, _EDGES, _END, _EDGES_BEGIN, _EDGES_END, _VIA, _HEAD, _STALE, _PLACE = range(INT_ROWS)
_UNREACHED, _SOURCE = -2, -1
_ROUNDING = 1e-13


@routine
def isotonic(
    values: Floats, targets: Floats, weights: Floats, edges: Ints, work: Floats, int_work: Ints
) -> None:
    """Write the `values` nearest to `targets` with ``values[low] <= values[high]`` on each edge.

    The ties among the old values are a guess at the new ones, on which only the speed depends.
    """
    loops_are_short()
    head, stale = int_work[_HEAD, : len(values)], int_work[_STALE]
    for node in range(len(values)):
        head[node], stale[node] = node, False
    for edge in range(len(edges)):
        if values[edges[edge, 0]] == values[edges[edge, 1]]:
            _join(edges[edge, 0], edges[edge, 1], head, stale)
    for node in range(len(values)):
        values[node] = targets[node]
    joined = True
    while joined:
        n_listed, first = _list_stale_pools(head, edges, work, int_work), 0
        while first < n_listed:
            if not _split(first, values, targets, weights, edges, work, int_work):
                first = int_work[_END, first]
        joined = False
        for edge in range(len(edges)):
            if values[edges[edge, 0]] > values[edges[edge, 1]]:
                joined |= _join(edges[edge, 0], edges[edge, 1], head, stale)


@inlined
def _head_of(node: int, head: Ints) -> int:
    while head[node] != node:
        head[node] = head[head[node]]
        node = head[node]
    return node


@inlined
def _join(one: int, other: int, head: Ints, stale: Ints) -> bool:
    """Put two nodes in one pool, whose head is its first node; say if they were apart."""
    one, other = _head_of(one, head), _head_of(other, head)
    head[max(one, other)], stale[min(one, other)] = min(one, other), True
    return one != other


@inlined
def _list_stale_pools(head: Ints, edges: Ints, work: Floats, int_work: Ints) -> int:
    """Make a part of each pool that is yet to be solved; return the number of their nodes."""
    loops_are_short()
    stale, place, n_inner = int_work[_STALE], int_work[_PLACE], int_work[_VIA]
    end, edges_begin, edges_end = int_work[_END], int_work[_EDGES_BEGIN], int_work[_EDGES_END]
    for node in range(len(head)):
        head[node], place[node], n_inner[node] = head[head[node]], 0, 0
        place[head[node]] += 1
    for edge in range(len(edges)):
        pool = head[edges[edge, 0]]
        n_inner[pool] += pool == head[edges[edge, 1]]
    n_nodes = n_edges = 0
    for node in range(len(head)):
        pool = head[node]
        if stale[pool] and pool == node:
            end[n_nodes], edges_begin[n_nodes], edges_end[n_nodes] = n_nodes, n_edges, n_edges
            work[_FLOOR, n_nodes], work[_CEILING, n_nodes] = -np.inf, np.inf
            place[pool], n_nodes, n_edges = n_nodes, n_nodes + place[pool], n_edges + n_inner[pool]
        if stale[pool]:
            int_work[_NODES, end[place[pool]]] = node
            end[place[pool]] += 1
    for edge in range(len(edges)):
        pool = head[edges[edge, 0]]
        if stale[pool] and pool == head[edges[edge, 1]]:
            int_work[_EDGES, edges_end[place[pool]]] = edge
            edges_end[place[pool]] += 1
    for node in range(len(head)):
        stale[node] = False
    return n_nodes


@inlined
def _split(
    first: int,
    values: Floats,
    targets: Floats,
    weights: Floats,
    edges: Ints,
    work: Floats,
    int_work: Ints,
) -> bool:
    """Split a part in two and say so, or else write its values."""
    loops_are_short()
    end, begin = int_work[_END, first], int_work[_EDGES_BEGIN, first]
    nodes, inner = (
        int_work[_NODES, first:end],
        int_work[_EDGES, begin : int_work[_EDGES_END, first]],
    )
    surplus, via, mass, mean = work[_SURPLUS], int_work[_VIA], 0.0, 0.0
    for node in nodes:
        mass, mean = mass + weights[node], mean + weights[node] * targets[node]
    mean = mean / mass if len(nodes) > 1 else targets[nodes[0]]
    # Inherited limits keep the order exact even for nodes of almost no weight.
    level = min(max(mean, work[_FLOOR, first]), work[_CEILING, first])
    for node in nodes:
        values[node], surplus[node] = level, weights[node] * (targets[node] - mean)
    _push_surplus_up(nodes, inner, edges, _ROUNDING * mass, surplus, work[_FLOW], via)
    n_below = 0
    for at, node in enumerate(nodes):
        if via[node] == _UNREACHED:
            nodes[at], nodes[n_below], n_below = nodes[n_below], node, n_below + 1
    if n_below == 0 or n_below == len(nodes):
        return False
    n_kept, second = 0, first + n_below
    for part in (first, second):
        int_work[_EDGES_BEGIN, part], above = begin + n_kept, part == second
        for at in range(n_kept, len(inner)):
            edge = inner[at]
            if (via[edges[edge, 0]] != _UNREACHED) == (via[edges[edge, 1]] != _UNREACHED) == above:
                inner[at], inner[n_kept], n_kept = inner[n_kept], edge, n_kept + 1
        int_work[_EDGES_END, part] = begin + n_kept
    int_work[_END, first], int_work[_END, second] = second, end
    work[_FLOOR, second], work[_CEILING, second] = level, work[_CEILING, first]
    work[_CEILING, first] = level
    return True


@inlined
def _push_surplus_up(
    nodes: Ints, inner: Ints, edges: Ints, noise: float, surplus: Floats, flow: Floats, via: Ints
) -> None:
    """Find a maximum flow along the `inner` edges; `via` then marks where the surplus reaches."""
    loops_are_short()
    for edge in inner:
        low, high = edges[edge, 0], edges[edge, 1]
        flow[edge] = amount = max(min(surplus[low], -surplus[high]), 0.0)
        surplus[low], surplus[high] = surplus[low] - amount, surplus[high] + amount
    pushed = True
    while pushed:
        grew = pushed = False
        for node in nodes:
            via[node] = _SOURCE if surplus[node] > noise else _UNREACHED
            grew |= surplus[node] > noise
        while grew:
            grew = False
            for edge in inner:
                low, high = edges[edge, 0], edges[edge, 1]
                if via[low] != _UNREACHED and via[high] == _UNREACHED:
                    via[high], grew = edge, True
                elif via[high] != _UNREACHED and via[low] == _UNREACHED and flow[edge] > 0.0:
                    via[low], grew = edge, True
        for sink in nodes:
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
