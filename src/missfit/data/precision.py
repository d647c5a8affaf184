"""The origin and unit in which a column keeps its varying digits as float32, which has only seven."""

import math
from collections.abc import Mapping

import numpy as np

OFFSET = 2.0**12
"""A column this many spreads away from zero would keep under 12 bits for what varies."""
SMALLEST, LARGEST = 2.0**-12, 2.0**40
"""The spreads that need no unit. Trees take closer readings for equal, and squares of larger ones overflow."""
UNIT_BITS = 10
"""Units are powers of two, so that dividing is exact, and coarse ones, so that like columns get the same."""
MARGIN = 8.0
"""The origin lies this many spreads under the centre, so that readings stay positive, as cross-checks expect."""


def find_scales(columns: Mapping[str, np.ndarray]) -> dict[str, tuple[float, float]]:
    """(origin, unit) for the columns that need one, given each column's distinct readings in order.

    Columns that lie close together share their origin, so that their difference still means something.
    """
    places = []
    for name, distinct in columns.items():
        if len(distinct) > 1:
            centre = float(distinct[len(distinct) // 2])
            places.append((centre, float(np.median(np.abs(distinct - centre))), name))
    scales = {}
    shared = 0.0
    for centre, spread, name in sorted(places):
        origin, unit = 0.0, 1.0
        if abs(centre) > OFFSET * spread:
            if abs(centre - shared) > OFFSET * spread:
                shared = centre - MARGIN * spread
            origin = shared
        if spread and not SMALLEST <= spread <= LARGEST:
            unit = 2.0 ** (UNIT_BITS * math.floor(math.log2(spread) / UNIT_BITS))
        if origin or unit != 1:
            scales[name] = (origin, unit)
    return scales
