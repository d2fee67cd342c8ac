"""Grow trees and predict in the same descent, so that no tree is ever stored."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from fetchfe._kernels.forest_gini import GiniSpace, gini_split
from fetchfe._kernels.forest_random import bootstrap
from fetchfe._kernels.forest_variance import VarianceSpace, variance_split
from fetchfe._kernels.lanes import KERNEL_OPTIONS, borrowed, inner_kernel, keep_loops_rolled, kernel

N_TREES = 10


class TreeSpace(NamedTuple):
    """Scratch arrays. A node owns a range of one side of `rows`, and its children the other."""

    counts: NDArray[np.int32]  # [row]: how often the bootstrap drew it
    rows: NDArray[np.uint32]  # [side, position]: training rows
    queries: NDArray[np.uint32]  # [side, position]: indices into the test rows
    pending: NDArray[np.int64]  # a stack of nodes: side, range of rows, range of queries
    value: NDArray[np.float64]  # [output]: the current node's prediction


def tree_space(n_rows: int, n_outputs: int) -> TreeSpace:
    """Every pending node holds a test row, which bounds the stack."""
    return TreeSpace(
        counts=np.empty(n_rows, np.int32),
        rows=np.empty((2, n_rows + 1), np.uint32),  # the bootstrap writes one past the last
        queries=np.empty((2, n_rows), np.uint32),
        pending=np.empty((n_rows + 1, 5), np.int64),
        value=np.empty(n_outputs),
    )


def _best_split(search: Any, rows: Any, counts: Any, target: Any, state: Any, value: Any) -> Any:
    """Search by the criterion that `search` was allocated for."""
    split = gini_split if isinstance(search, GiniSpace) else variance_split
    return split(search, rows, counts, target, state, value)


@overload(_best_split, jit_options=KERNEL_OPTIONS, inline="always")
def _compile_best_split(
    search: Any, rows: Any, counts: Any, target: Any, state: Any, value: Any
) -> Any:
    """Choose while compiling, so that a task never waits for the other one's code."""
    split = gini_split if search.instance_class is GiniSpace else variance_split

    def call(search: Any, rows: Any, counts: Any, target: Any, state: Any, value: Any) -> Any:
        return split(search, rows, counts, target, state, value)

    return call


@kernel
def grow_forest(
    search: GiniSpace | VarianceSpace,
    tree: TreeSpace,
    codes: NDArray[np.uint8],
    target: NDArray[np.float64],
    train: NDArray[np.int64],
    cumulative: NDArray[np.float64],
    test: NDArray[np.int64],
    states: NDArray[np.uint64],
    sums: NDArray[np.float64],
) -> None:
    """Add each tree's prediction to `sums[test row, output]`. Nodes without test rows stop.

    Samples and splits have a random state each, so tables that differ only in their columns get
    the same samples, and the difference of their scores is less noisy.
    """
    keep_loops_rolled()
    search, tree, codes, target = borrowed((search, tree, codes, target))
    train, cumulative, test, states, sums = borrowed((train, cumulative, test, states, sums))
    counts, rows, queries, pending, value = tree
    sample_state, split_state = states[0], states[1]
    for _ in range(N_TREES):
        distinct = bootstrap(train, cumulative, sample_state, counts, rows[0])
        for query in range(len(test)):
            queries[0, query] = query
        n_pending = _push(pending, 0, (0, 0, distinct, 0, len(test)))
        while n_pending:
            n_pending -= 1
            node = pending[n_pending]
            side, start, stop, first, last = node[0], node[1], node[2], node[3], node[4]
            node_rows, node_queries = rows[side][start:stop], queries[side][first:last]
            column, code = _best_split(search, node_rows, counts, target, split_state, value)
            if column < 0:
                for query in node_queries:
                    for output in range(len(value)):
                        sums[query, output] += value[output]
                continue
            side = 1 - side
            n_left, midpoint = _divide_rows(codes[column], code, node_rows, rows[side][start:stop])
            n_sent = _divide_queries(
                codes[column], midpoint, test, node_queries, queries[side][first:last]
            )
            middle, sent = start + n_left, first + n_sent
            n_pending = _push(pending, n_pending, (side, middle, stop, sent, last))
            n_pending = _push(pending, n_pending, (side, start, middle, first, sent))


@inner_kernel
def _push(pending: NDArray[np.int64], size: int, node: tuple[int, int, int, int, int]) -> int:
    """Stack a node if a test row reaches it, and return the new size."""
    for field in range(5):
        pending[size, field] = node[field]
    return size + (node[4] > node[3])


@inner_kernel
def _divide_rows(
    codes: NDArray[np.uint8], cut: int, rows: NDArray[np.uint32], divided: NDArray[np.uint32]
) -> tuple[int, int]:
    """Put rows with code ≤ cut first; return their number and the midpoint of the gap."""
    keep_loops_rolled()
    front, left_over = np.uint64(0), np.uint64(len(rows))
    below, above = np.uint64(255), np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        left_over -= np.uint64(1)
        # Writing to both ends, and keeping one, avoids a branch that cannot be predicted.
        divided[front] = divided[front + left_over] = row
        distance = cut - np.int64(codes[row])
        front += np.uint64(distance >= 0)
        # Negative distances wrap around, so the two extremes are the nearest on either side.
        below, above = min(below, np.uint64(distance)), max(above, np.uint64(distance))
    midpoint = (2 * cut - np.int64(above) - np.int64(below)) // 2
    return int(np.int64(front)), int(midpoint)


@inner_kernel
def _divide_queries(
    codes: NDArray[np.uint8],
    cut: int,
    test: NDArray[np.int64],
    queries: NDArray[np.uint32],
    divided: NDArray[np.uint32],
) -> int:
    """Put the queries whose test row has code ≤ cut first, and return their number."""
    keep_loops_rolled()
    front, back = np.uint64(0), np.uint64(len(queries) - 1)
    for query in queries:
        divided[front] = divided[back] = query
        goes_left = codes[np.uint64(test[query])] <= cut
        front += np.uint64(goes_left)
        back -= np.uint64(not goes_left)
    return int(np.int64(front))
