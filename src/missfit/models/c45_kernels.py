"""The compiled loops of C4.5.

A tree is four arrays over its nodes: the split's column, its threshold, the left child (the right one follows it;
-1 marks a leaf) and the class counts. `columns` is columns x rows.
"""

from __future__ import annotations

import math

import numpy as np
from numba import njit

SMALL = 1e-6  # Weka's tolerance in comparisons
Array = np.ndarray
compiled = njit(cache=True, nogil=True)


@compiled
def _best_cut(
    column: Array, rows: Array, codes: Array, total: Array, least: float, nlogn: Array
) -> tuple[float, int, int]:
    """The highest gain in bits a row, the rows below that cut, and the number of cuts tried."""
    count = len(rows)
    below = np.zeros(len(total), np.int64)
    parts = 0.0
    for rows_of_class in total:
        parts += nlogn[rows_of_class]
    before = nlogn[count] - parts
    best, best_size, tried = 0.0, 0, 0
    for size in range(1, count):
        code = codes[rows[size - 1]]
        left, right = below[code], total[code] - below[code]
        parts += nlogn[left + 1] - nlogn[left] + nlogn[right - 1] - nlogn[right]
        below[code] += 1
        if min(size, count - size) > least - SMALL and column[rows[size - 1]] + 1e-5 < column[rows[size]]:
            tried += 1
            gain = before - (nlogn[size] + nlogn[count - size] - parts)
            if gain > best + SMALL * count:
                best, best_size = gain, size
    return best / count, best_size, tried


@compiled
def _best_split(
    columns: Array, order: Array, codes: Array, total: Array, numeric: int, min_leaf: int, nlogn: Array
) -> tuple[int, int]:
    """Of the columns with at least average gain, the one with the best gain ratio, and the rows on its left."""
    width, count = order.shape
    gains, sizes = np.zeros(width), np.zeros(width, np.int64)
    summed, valid = 0.0, 0
    for at in range(width):
        least = max(min(0.1 * count / len(total), 25.0), float(min_leaf)) if at < numeric else float(min_leaf)
        gain, size, tried = _best_cut(columns[at], order[at], codes, total, least, nlogn)
        if tried and gain - math.log2(tried) / count > SMALL:
            gains[at], sizes[at] = gain - math.log2(tried) / count, size
            summed, valid = summed + gains[at], valid + 1
    chosen, best = -1, 0.0
    for at in range(width):
        if sizes[at] and gains[at] >= summed / valid - 1e-3:
            ratio = gains[at] * count / (nlogn[count] - nlogn[sizes[at]] - nlogn[count - sizes[at]])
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
    columns: Array, order: Array, codes: Array, classes: int, numeric: int, min_leaf: int
) -> tuple[Array, Array, Array, Array]:
    width, count = columns.shape
    most = 2 * count // min_leaf + 1
    feature, left, errors = np.zeros(most, np.int64), np.full(most, -1), np.zeros(most, np.int64)
    threshold, counts = np.zeros(most), np.zeros((most, classes), np.int64)
    nlogn, spare = np.zeros(count + 1), np.zeros(count, np.int64)
    for size in range(2, count + 1):
        nlogn[size] = size * math.log2(size)
    spans = [(0, count)]
    for node, (start, end) in enumerate(spans):
        for row in order[0, start:end]:
            counts[node, codes[row]] += 1
        errors[node] = end - start - counts[node].max()
        if end - start < 2 * min_leaf or not errors[node]:
            continue
        at, size = _best_split(columns, order[:, start:end], codes, counts[node], numeric, min_leaf, nlogn)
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
            left[node], errors[node] = left[node] if below < errors[node] else -1, below
    return feature[:nodes].copy(), threshold[:nodes].copy(), left[:nodes].copy(), counts[:nodes].copy()


@compiled
def _estimated_errors(counts: Array, confidence: float, z: float) -> float:
    """The upper confidence limit on a leaf's errors."""
    count = counts.sum()
    wrong = count - counts.max()
    if not wrong:
        return count * (1 - confidence ** (1 / count)) if count else 0.0
    rate = (wrong + 0.5) / count
    spread = z * math.sqrt(rate * (1 - rate) / count + z * z / (4 * count * count))
    return count * (rate + z * z / (2 * count) + spread) / (1 + z * z / count)


@compiled
def prune(
    feature: Array,
    threshold: Array,
    left: Array,
    counts: Array,
    columns: Array,
    codes: Array,
    confidence: float,
    z: float,
) -> None:
    """From the leaves up, replace a subtree by a leaf or by its larger branch where that is estimated to do as well."""
    rows, spare = np.arange(len(codes)), np.zeros(len(codes), np.int64)
    estimates, raised = np.zeros(len(left)), np.zeros(counts.shape, np.int64)
    stack = [(0, 0, len(codes), False)]
    while stack:
        node, start, end, branches_done = stack.pop()
        if not branches_done:
            counts[node] = 0
            for row in rows[start:end]:
                counts[node, codes[row]] += 1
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
            raised[leaf, codes[row]] += 1
            spare[row] = leaf
        as_branch, as_tree = 0.0, estimates[first] + estimates[first + 1]
        for row in rows[start:end]:
            if raised[spare[row]].any():
                as_branch += _estimated_errors(raised[spare[row]], confidence, z)
                raised[spare[row]] = 0
        if estimates[node] < min(as_tree, as_branch) + 0.1 + SMALL:
            left[node] = -1
        elif as_branch < as_tree + 0.1 + SMALL:
            feature[node], threshold[node], left[node] = feature[larger], threshold[larger], left[larger]
            stack.append((node, start, end, False))
        else:
            estimates[node] = as_tree


@compiled
def answer(feature: Array, threshold: Array, left: Array, counts: Array, values: Array) -> Array:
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
