"""Compiled loops that grow and walk regression trees. `forest` is their interface.

They use scalar loops only: each NumPy function would add to the first run's compilation.
"""

from __future__ import annotations

import numpy as np

from smac_racing.arrays import Flags, Floats, Integers
from smac_racing.kernels import kernel

LEAF = -1
MAX_DEPTH = 40
# A numeric split is the best edge among this many bins over the node's own range: no sorting.
BINS = 12
# A node's row in `links`. START and STOP delimit its points while the tree grows.
COLUMN, LEFT, SIDES_AT, START, STOP, DEPTH = range(6)
# A node's row in `numbers`.
THRESHOLD, VALUE = range(2)

inner = kernel(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


@inner
def _uniform(state: Integers) -> float:
    """Park and Miller's generator, so that trees owe nothing to Numba's global state."""
    state[0] = state[0] * 48271 % 2147483647
    return state[0] / 2147483647.0  # type: ignore[no-any-return]


@inner
def _best_cut(
    column: Floats,
    size: int,
    values: Floats,
    rows: Integers,
    min_leaf: int,
    bins: Floats,
    order: Integers,
) -> tuple[float, int, int, float]:
    """Bin the rows, list the occupied bins in `order`, and find the best prefix of that list.

    Returns the fall in squared error, the prefix's length, the list's length and, for a numeric
    column, the prefix's upper edge. Bin 0 holds inactive values. Categories are ordered by mean,
    which makes the best subset one of the prefixes (Breiman et al. 1984).
    """
    low, high = np.inf, -np.inf
    if size == 0:
        for row in rows:
            low = column[row] if column[row] < low else low
            high = column[row] if column[row] > high else high
    scale = (BINS - 0.5) / (high - low) if high - low > 1e-300 else 0.0
    width = 1 + (size if size else BINS)
    for at in range(width):
        bins[at, 0] = bins[at, 1] = 0.0
    total = 0.0
    for row in rows:
        x = column[row]
        at = 0 if x != x else 1 + int(x if size else (x - low) * scale)
        bins[at, 0] += 1.0
        bins[at, 1] += values[row]
        total += values[row]
    occupied = 0
    for at in range(width):
        if bins[at, 0] > 0:
            place = occupied
            while size and place > 0:
                other = order[place - 1]
                if bins[other, 1] * bins[at, 0] <= bins[at, 1] * bins[other, 0]:
                    break
                order[place] = other
                place -= 1
            order[place] = at
            occupied += 1
    n, left, excess, gain, cut = len(rows), 0.0, 0.0, 0.0, 0
    mean = total / n
    for place in range(occupied - 1):
        left += bins[order[place], 0]
        excess += bins[order[place], 1] - bins[order[place], 0] * mean
        if min_leaf <= left <= n - min_leaf and excess * excess * n > gain * left * (n - left):
            gain, cut = excess * excess * n / (left * (n - left)), place + 1
    last = order[cut - 1] if cut else 0
    return gain, cut, occupied, low + last / scale if last and size == 0 else -np.inf


@inner
def _threshold(column: Floats, rows: Integers, edge: float, state: Integers) -> float:
    """A random point of the gap around `edge`, so that trees disagree where there are no data."""
    below, above = -np.inf, np.inf
    for row in rows:
        x = column[row]
        below = x if below < x < edge else below
        above = x if edge <= x < above else above
    drawn = below + _uniform(state) * (above - below)
    return drawn if drawn < above else below


@kernel(error_model="numpy")
def grow(
    columns: Floats,
    sizes: Integers,
    values: Floats,
    rows: Integers,
    tried: float,
    min_leaf: int,
    state: Integers,
    links: Integers,
    numbers: Floats,
    sides: Flags,
    bins: Floats,
    order: Integers,
) -> tuple[int, int]:
    """Split the roots given in `links`, breadth first. Returns the nodes and `sides` used."""
    nodes, flags, node = len(rows) // len(values), 0, 0
    while node < nodes:
        start, stop = links[node, START], links[node, STOP]
        here = rows[start:stop]
        total, varies = 0.0, False
        for row in here:
            total += values[row]
            varies |= values[row] != values[here[0]]
        numbers[node, VALUE], numbers[node, THRESHOLD] = total / len(here), np.nan
        chosen, best = LEAF, 0.0
        if varies and len(here) >= 2 * min_leaf and links[node, DEPTH] < MAX_DEPTH:
            # Columns are visited from a random start, so that ties favour none of them.
            first = int(_uniform(state) * len(sizes))
            for step in range(len(sizes)):
                at = (first + step) % len(sizes)
                if _uniform(state) < tried or chosen == LEAF:
                    gain = _best_cut(columns[at], sizes[at], values, here, min_leaf, bins, order)[0]
                    if gain > best * (1 + 1e-9):
                        chosen, best = at, gain
        links[node, COLUMN], links[node, LEFT], links[node, SIDES_AT] = chosen, nodes, flags
        if chosen != LEAF:
            column, size = columns[chosen], sizes[chosen]
            _, cut, occupied, edge = _best_cut(column, size, values, here, min_leaf, bins, order)
            if size:
                for at in range(size + 1):  # a category that the node never saw may go either way
                    sides[flags + at] = _uniform(state) < 0.5
                for place in range(occupied):
                    sides[flags + order[place]] = place >= cut
            else:
                numbers[node, THRESHOLD] = _threshold(column, here, edge, state)
            middle = start
            for place in range(start, stop):
                row = rows[place]
                if not _goes_right(column[row], size, numbers[node, THRESHOLD], sides, flags):
                    rows[place], rows[middle] = rows[middle], row
                    middle += 1
            if start < middle < stop:
                links[nodes, START], links[nodes, STOP] = start, middle
                links[nodes + 1, START], links[nodes + 1, STOP] = middle, stop
                links[nodes, DEPTH] = links[nodes + 1, DEPTH] = links[node, DEPTH] + 1
                nodes, flags = nodes + 2, flags + (size + 1 if size else 0)
            else:  # the column's values differ by rounding alone
                links[node, COLUMN] = LEAF
        node += 1
    return nodes, flags


@inner
def _goes_right(x: float, size: int, threshold: float, sides: Flags, sides_at: int) -> bool:
    if size:
        return sides[sides_at + (0 if x != x else 1 + int(x))]  # type: ignore[no-any-return]
    return x > threshold


@kernel(error_model="numpy")
def walk(
    points: Floats,
    first: int,
    weights: Floats,
    sizes: Integers,
    links: Integers,
    thresholds: Floats,
    sides: Flags,
    worth: Floats,
    sums: Floats,
    reach: Floats,
    stack: Integers,
) -> None:
    """Send points that hold only the columns from `first` on down every branch they may take.

    `sums[point, tree]` gets the `worth` of the leaves reached, and each such leaf's `reach` grows
    by the point's weight.
    """
    for tree in range(sums.shape[1]):
        for point in range(len(points)):
            node, waiting, total = tree, 0, 0.0
            while True:
                column, left = links[node, COLUMN], links[node, LEFT]
                if column == LEAF:
                    total += worth[node]
                    reach[node] += weights[point]
                    if waiting == 0:
                        break
                    waiting -= 1
                    node = stack[waiting]
                elif first <= column < first + points.shape[1]:
                    x, at = points[point, column - first], links[node, SIDES_AT]
                    node = left + _goes_right(x, sizes[column], thresholds[node], sides, at)
                else:
                    stack[waiting], node = left + 1, left
                    waiting += 1
            sums[point, tree] = total
