"""The compiled loops of C4.5.

A tree is four arrays over its nodes: the split's column, its threshold, the left child (the right one follows it;
-1 marks a leaf) and the class counts. `columns` is columns x rows. A count is a sum of row weights.
"""

import math

import numpy as np
from numba import njit

SMALL = 1e-6  # Weka's tolerance in comparisons
LEAST_STEP = 1e-5
"""No cut falls between two values that are closer than this."""
SIDE_SHARE, SIDE_CAP = 0.1, 25.0
"""Each side of a cut needs this share of the mean class's rows, but no more than the cap."""
GAIN_SLACK = 1e-3
"""A gain that is this far under the average still counts as average."""
PRUNING_SLACK = 0.1
"""The smaller tree is chosen even if it is estimated to make so many more errors."""
Array = np.ndarray
compiled = njit(cache=True, nogil=True)


@compiled
def _nlogn(count: float, table: Array | None) -> float:
    """count x log2(count). Unweighted rows have whole counts, which are looked up, since that is far quicker."""
    if table is not None:
        return table[int(count)]
    return count * math.log2(count) if count > 0 else 0.0


@compiled
def nlogn_table(most: int) -> Array:
    """What `_nlogn` gives for each whole count up to `most`."""
    return np.array([_nlogn(count, None) for count in range(most + 1)])


@compiled
def _best_cut(
    column: Array, rows: Array, codes: Array, weights: Array, total: Array, least: float, table: Array | None
) -> tuple[float, int, float, int]:
    """The highest gain in bits a row, the rows below that cut and their weight, and the number of cuts tried."""
    count = total.sum()
    below = np.zeros(len(total))
    parts = 0.0
    for count_of_class in total:
        parts += _nlogn(count_of_class, table)
    before = _nlogn(count, table) - parts
    best, best_size, best_low, tried = 0.0, 0, 0.0, 0
    low = 0.0
    for size in range(1, len(rows)):
        row = rows[size - 1]
        code, weight = codes[row], weights[row]
        left, right = below[code], total[code] - below[code]
        parts += (
            _nlogn(left + weight, table) - _nlogn(left, table) + _nlogn(right - weight, table) - _nlogn(right, table)
        )
        below[code] += weight
        low += weight
        if min(low, count - low) > least - SMALL and column[row] + LEAST_STEP < column[rows[size]]:
            tried += 1
            gain = before - (_nlogn(low, table) + _nlogn(count - low, table) - parts)
            if gain > best + SMALL * count:
                best, best_size, best_low = gain, size, low
    return best / count, best_size, best_low, tried


@compiled
def _best_split(
    columns: Array,
    order: Array,
    codes: Array,
    weights: Array,
    total: Array,
    min_leaf: int,
    table: Array | None,
) -> tuple[int, int]:
    """Of the columns with at least average gain, the one with the best gain ratio, and the rows on its left."""
    width, count = len(order), total.sum()
    gains, sizes, lows = np.zeros(width), np.zeros(width, np.int64), np.zeros(width)
    summed, valid = 0.0, 0
    for at in range(width):
        least = max(min(SIDE_SHARE * count / len(total), SIDE_CAP), float(min_leaf))
        gain, size, low, tried = _best_cut(columns[at], order[at], codes, weights, total, least, table)
        if tried and gain - math.log2(tried) / count > SMALL:
            gains[at], sizes[at], lows[at] = gain - math.log2(tried) / count, size, low
            summed += gains[at]
            valid += 1
    chosen, best = -1, 0.0
    for at in range(width):
        if sizes[at] and gains[at] >= summed / valid - GAIN_SLACK:
            split_bits = _nlogn(count, table) - _nlogn(lows[at], table) - _nlogn(count - lows[at], table)
            ratio = gains[at] * count / split_bits
            if ratio > best + SMALL:
                chosen, best = at, ratio
    return chosen, sizes[chosen]


@compiled
def _partition(rows: Array, column: Array, threshold: float, spare: Array) -> int:
    """Move the rows at or below the threshold to the front, keeping their order, and count them."""
    low = high = 0
    for row in rows:
        side = column[row] <= threshold
        rows[low], spare[high] = row, row
        low, high = low + side, high + 1 - side
    for at in range(high):
        rows[low + at] = spare[at]
    return low


@compiled
def grow(
    columns: Array,
    order: Array,
    codes: Array,
    weights: Array,
    classes: int,
    min_leaf: int,
    table: Array | None,
) -> tuple[Array, Array, Array, Array]:
    """The four arrays of the unpruned tree for rows with these `codes` and `weights`.

    `order` is the argsort of each of `columns`, and is overwritten. `table` is from `nlogn_table`, or None if the rows
    are weighted.
    """
    width, count = columns.shape
    most = 2 * min(count, math.ceil(weights.sum() / min_leaf)) + 1
    feature, left, errors = np.zeros(most, np.int64), np.full(most, -1), np.zeros(most)
    threshold, counts = np.zeros(most), np.zeros((most, classes))
    spare = np.zeros(count, np.int64)
    spans = [(0, count)]
    for node, (start, end) in enumerate(spans):
        for row in order[0, start:end]:
            counts[node, codes[row]] += weights[row]
        errors[node] = counts[node].sum() - counts[node].max()
        if counts[node].sum() < 2 * min_leaf - SMALL or errors[node] < SMALL:
            continue
        at, size = _best_split(columns, order[:, start:end], codes, weights, counts[node], min_leaf, table)
        if at < 0:
            continue
        # The threshold is the largest training value that is not above the midpoint.
        value = columns[at, order[at, start + size - 1]]
        middle = (value + columns[at, order[at, start + size]]) / 2
        for other in columns[at]:
            if value < other < middle + SMALL:
                value = other
        feature[node], threshold[node], left[node] = at, value, len(spans)
        for each in range(width):
            _partition(order[each, start:end], columns[at], value, spare)
        spans.append((start, start + size))
        spans.append((start + size, end))
    nodes = len(spans)
    for node in range(nodes - 1, -1, -1):  # collapse splits that mend no training error
        if left[node] >= 0:
            below = errors[left[node]] + errors[left[node] + 1]
            left[node] = left[node] if below < errors[node] - SMALL else -1
            errors[node] = below
    return feature[:nodes].copy(), threshold[:nodes].copy(), left[:nodes].copy(), counts[:nodes].copy()


@compiled
def _normal_limit(count: float, wrong: float, z: float) -> float:
    """The upper confidence limit on one or more errors, by the normal approximation with a continuity correction."""
    if wrong + 0.5 >= count:
        return count
    rate = (wrong + 0.5) / count
    spread = z * math.sqrt(rate * (1 - rate) / count + z * z / (4 * count * count))
    return count * (rate + z * z / (2 * count) + spread) / (1 + z * z / count)


@compiled
def _estimated_errors(counts: Array, confidence: float, z: float) -> float:
    """The upper confidence limit on a leaf's errors. It is exact for none, and interpolated between none and one."""
    count = counts.sum()
    wrong = count - counts.max()
    if wrong >= 1:
        return _normal_limit(count, wrong, z)
    for_none = count * (1 - confidence ** (1 / count)) if count else 0.0
    return for_none + wrong * (_normal_limit(count, 1.0, z) - for_none)


@compiled
def prune(
    feature: Array,
    threshold: Array,
    left: Array,
    counts: Array,
    columns: Array,
    codes: Array,
    weights: Array,
    confidence: float,
    z: float,
) -> None:
    """From the leaves up, replace a subtree by a leaf or by its larger branch where that is estimated to do as well.

    The tree's four arrays are changed in place. `z` is the normal quantile of 1 - `confidence`.
    """
    rows, spare = np.arange(len(codes)), np.zeros(len(codes), np.int64)
    estimates, raised = np.zeros(len(left)), np.zeros(counts.shape)
    stack = [(0, 0, len(codes), False)]
    while stack:
        node, start, end, branches_done = stack.pop()
        if not branches_done:
            counts[node] = 0
            for row in rows[start:end]:
                counts[node, codes[row]] += weights[row]
            estimates[node] = _estimated_errors(counts[node], confidence, z)
            if left[node] >= 0:
                middle = start + _partition(rows[start:end], columns[feature[node]], threshold[node], spare)
                stack.append((node, start, end, True))
                stack.append((left[node], start, middle, False))
                stack.append((left[node] + 1, middle, end, False))
            continue
        first = left[node]
        larger = first if counts[first].sum() > counts[first + 1].sum() else first + 1
        for row in rows[start:end]:
            leaf = larger
            while left[leaf] >= 0:
                leaf = left[leaf] + (columns[feature[leaf], row] > threshold[leaf])
            raised[leaf, codes[row]] += weights[row]
            spare[row] = leaf
        as_branch, as_tree = 0.0, estimates[first] + estimates[first + 1]
        for row in rows[start:end]:
            if raised[spare[row]].any():
                as_branch += _estimated_errors(raised[spare[row]], confidence, z)
                raised[spare[row]] = 0
        if estimates[node] < min(as_tree, as_branch) + PRUNING_SLACK + SMALL:
            left[node] = -1
        elif as_branch < as_tree + PRUNING_SLACK + SMALL:
            feature[node], threshold[node], left[node] = feature[larger], threshold[larger], left[larger]
            stack.append((node, start, end, False))
        else:
            estimates[node] = as_tree


@compiled
def answer(feature: Array, threshold: Array, left: Array, counts: Array, values: Array) -> Array:
    """Rows x classes: the tree's probabilities for `values` (rows x columns). A gap goes down both branches."""
    proba = np.zeros((len(values), counts.shape[1]))
    for row in range(len(values)):
        paths = [(0, 1.0)]
        while paths:
            node, weight = paths.pop()
            if left[node] < 0:
                for code in range(counts.shape[1]):
                    proba[row, code] += weight * counts[node, code] / counts[node].sum()
            elif math.isnan(values[row, feature[node]]):
                share = counts[left[node]].sum() / counts[node].sum()
                paths.append((left[node], weight * share))
                paths.append((left[node] + 1, weight * (1 - share)))
            else:
                paths.append((left[node] + (values[row, feature[node]] > threshold[node]), weight))
    return proba
