"""Grow trees and predict in the same descent, so that no tree is ever stored."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.caching import inner_kernel, kernel
from fetchfe._kernels.forest_classes import Classes
from fetchfe._kernels.forest_random import bootstrap
from fetchfe._kernels.forest_split import Search, gini_split, variance_split
from fetchfe._kernels.lanes import borrowed, keep_loops_rolled

N_TREES = 10


class TreeSpace(NamedTuple):
    """Scratch arrays. A node owns a range of one side of `rows`, and its children the other."""

    counts: NDArray[np.int32]  # [row]: how often the bootstrap drew it
    rows: NDArray[np.uint32]  # [side, position]: training rows
    queries: NDArray[np.uint32]  # [side, position]: test rows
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


@kernel
def grow_forest(
    search: Search,
    classes: Classes | None,
    tree: TreeSpace,
    target: NDArray[np.float64],
    train: NDArray[np.int64],
    cumulative: NDArray[np.float64],
    test: NDArray[np.int64],
    states: NDArray[np.uint64],
    sums: NDArray[np.float64],
) -> None:
    """Add each tree's prediction to `sums[row, output]`. Nodes without test rows stop.

    Samples and splits have a random state each, so tables that differ only in their columns get
    the same samples, and the difference of their scores is less noisy.
    """
    keep_loops_rolled()
    search, counted, tree, target = borrowed((search, classes, tree, target))
    train, cumulative, test, states, sums = borrowed((train, cumulative, test, states, sums))
    counts, rows, queries, pending, value = tree
    sample_state, split_state = states[0], states[1]
    for _ in range(N_TREES):
        distinct = bootstrap(train, cumulative, sample_state, counts, rows[0])
        for query in range(len(test)):
            queries[0, query] = test[query]
        n_pending = _push(pending, 0, (0, 0, distinct, 0, len(test)))
        while n_pending:
            n_pending -= 1
            node = pending[n_pending]
            side, start, stop, first, last = node[0], node[1], node[2], node[3], node[4]
            node_rows, node_queries = rows[side][start:stop], queries[side][first:last]
            if classes is None:  # known while compiling
                column, code = variance_split(search, node_rows, counts, target, split_state, value)
            else:
                column, code = gini_split(
                    search, counted, node_rows, counts, target, split_state, value
                )
            if column < 0:
                for query in node_queries:
                    for output in range(len(value)):
                        sums[query, output] += value[output]
                continue
            side, codes = 1 - side, search.codes[column]
            n_left, midpoint = _divide(codes, code, node_rows, rows[side][start:stop])
            n_sent, _ = _divide(codes, midpoint, node_queries, queries[side][first:last])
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
def _divide(
    codes: NDArray[np.uint8], cut: int, rows: NDArray[np.uint32], divided: NDArray[np.uint32]
) -> tuple[int, int]:
    """Put rows with code ≤ cut first; return their number and the code midway between the sides."""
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
