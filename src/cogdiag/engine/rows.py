"""Response rows, packed for the E-step.

Steps are cut into blocks. The response patterns that occur in a block form a tree: a node is
its parent plus one more response, and a missing response adds no node. The E-step computes each
node's class likelihoods once, so a row costs one multiplication per block and class. The first
block hangs from one root per group, which holds that group's class proportions; the other blocks
hang from a root of ones. An *outcome* is the failing or the passing of one step.
"""

from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine.compiling import inlined, kernel

# With probabilities of at least 1e-4, a block's product stays above 1e-128.
_MOST_STEPS_PER_BLOCK = 32
# Longer blocks mean fewer leaves per row but more nodes; this ratio makes their cost least.
_ROWS_PER_NODE = 10
_MOST_NODES_PER_BLOCK = 400  # so that a block's likelihoods stay in the cache
_LEAST_NODES_PER_BLOCK = 8.0  # so that a handful of rows still gets blocks of several steps


class Rows(NamedTuple):
    """Rows as the leaves that they reach in the blocks' trees."""

    n_groups: int
    parent: Ints  # per node
    outcome: Ints  # per node: twice its step, plus the response
    first_leaf: Ints  # per row, and one past the end
    leaves: Ints
    weights: Floats
    n_steps: int

    def steps_taken(self) -> Flags:
        """Per step: whether any row has a response."""
        return np.bincount(self.outcome[self.n_groups + 1 :] // 2, minlength=self.n_steps) > 0


def pack(responses: Ints, groups: Ints, weights: Floats, n_groups: int) -> Rows:
    """Build the trees for rows x steps of 0 and 1, with -1 for a missing response."""
    n_rows, n_steps = responses.shape
    most_per_step = 2 * max(_MOST_NODES_PER_BLOCK, n_groups)
    most_nodes = n_groups + 1 + n_steps * min(n_rows, most_per_step)
    parent, outcome = np.empty((2, most_nodes), np.uint32)
    reached = np.empty((n_steps + 1, n_rows), np.uint32)
    reached[0] = groups
    first_leaf = np.empty(n_rows + 1, np.uint32)
    leaves = np.empty(reached.size + 1, np.uint32)
    children = np.empty((most_nodes, 3), np.uint32)
    n_nodes = _grow_trees(
        responses, n_groups, parent, outcome, children, reached, first_leaf, leaves
    )
    parent, outcome = parent[:n_nodes].copy(), outcome[:n_nodes].copy()
    leaves = leaves[: first_leaf[-1]].copy()
    return Rows(n_groups, parent, outcome, first_leaf, leaves, weights, n_steps)


@inlined
def _make_childless(children: Ints, node: int) -> None:
    """A missing response leads back to the node itself, and any other to a node not yet made."""
    children[node, 0] = node
    children[node, 1] = children[node, 2] = len(children)


@kernel
def _grow_trees(
    responses: Ints,
    n_groups: int,
    parent: Ints,
    outcome: Ints,
    children: Ints,
    reached: Ints,
    first_leaf: Ints,
    leaves: Ints,
) -> int:
    n_rows, n_steps = responses.shape
    n_nodes, unborn = n_groups + 1, len(children)
    block, block_step, block_node = 0, 0, 0
    for step in range(n_steps):
        nodes, in_block = reached[block], 0
        for node in range(block_node, n_nodes):
            _make_childless(children, node)
        _make_childless(children, n_groups)
        for row in range(n_rows):
            node, branch = nodes[row], np.uint8(responses[row, step] + 1)
            child = children[node, branch]
            if child == unborn:
                parent[n_nodes], outcome[n_nodes] = node, 2 * step + branch - 1
                children[node, branch] = child = np.uint32(n_nodes)
                n_nodes += 1
            nodes[row] = child
            in_block += child > n_groups
        budget = min(max(in_block / _ROWS_PER_NODE, _LEAST_NODES_PER_BLOCK), _MOST_NODES_PER_BLOCK)
        if n_nodes - block_node > budget or step + 1 - block_step == _MOST_STEPS_PER_BLOCK:
            block, block_step, block_node = block + 1, step + 1, n_nodes
            for row in range(n_rows):
                reached[block, row] = n_groups
    n_leaves = 0
    for row in range(n_rows):
        first_leaf[row] = n_leaves
        for each in range(block + 1):
            leaves[n_leaves] = reached[each, row]
            n_leaves += reached[each, row] != n_groups
    first_leaf[n_rows] = n_leaves
    return n_nodes


@kernel
def recode(scores: Ints, items: Ints, needed: Ints, binary: Ints) -> None:
    """Write each step's response: 1 at or above its score, 0 just below it, and else -1."""
    for row in range(len(scores)):
        for step in range(len(items)):
            binary[row, step] = min(max(scores[row, items[step]] - needed[step] + 1, -1), 1)
