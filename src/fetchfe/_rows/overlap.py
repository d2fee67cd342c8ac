"""How many rows two tables share, from sums over rows that show no single one.

Each distinct row adds +1 or −1 to a bucket, as its hash says. In the product of two tables' sums a
shared row counts once, and all others cancel on average.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fetchfe._plan.contents import Sketch
from fetchfe._plan.training_rows import cell_hashes
from fetchfe._rows.copies import Hashes
from fetchfe._rows.sample import Sample
from fetchfe._table.schema import Name
from fetchfe._table.values import Indices, Keys, narrowed

_MOST_BUCKETS = 1_024
_FEWEST_IN_A_BUCKET = 5
_MOST_COLUMNS = 16  # so many tell rows apart, and more would only take time
_STANDARD_ERRORS = 4.0


def sketch_of(sample: Sample, needed: Iterable[Name]) -> Sketch | None:
    """Of the columns that later rows will have too. None if no row could hide among the others."""
    columns = tuple(label for label in map(str, needed) if label in sample.columns)[:_MOST_COLUMNS]
    hashes, sizes = _distinct_rows(sample, columns)
    # Twice the floor on average, as buckets fill unevenly.
    buckets = len(hashes) // max(_FEWEST_IN_A_BUCKET, 2 * sample.smallest_group)
    if not buckets:
        return None
    sums = _sums(hashes, min(buckets, _MOST_BUCKETS))
    repeated = int(sizes[sizes > 1].sum())
    return Sketch(columns, tuple(sums.tolist()), len(hashes), repeated, len(sample))


def shared_share(sketch: Sketch | None, sample: Sample) -> float | None:
    """Of the sample's distinct rows, or None if there is no telling.

    It is zero unless it is clearly more than new rows would have, of which as many equal a sketched
    row as sketched rows equal each other.
    """
    if sketch is None or not sample.columns.keys() >= set(sketch.columns):
        return None
    hashes, buckets = _distinct_rows(sample, sketch.columns)[0], len(sketch.sums)
    shared = float(_sums(hashes, buckets) @ np.array(sketch.sums))
    luck = np.sqrt(sketch.distinct * len(hashes) / buckets)
    by_chance = len(hashes) * sketch.repeated / sketch.rows
    return min(shared / len(hashes), 1.0) if shared > by_chance + _STANDARD_ERRORS * luck else 0.0


def _distinct_rows(sample: Sample, names: Iterable[str]) -> tuple[Hashes, Indices]:
    target, rows = sample.target, np.zeros(len(sample), np.uint64)
    labels = Keys(target.values.astype(int), np.array(target.classes, object))
    columns = [sample.columns[name] for name in names]
    for values in (labels if target.classes else target.values, *columns):
        coarse = values if isinstance(values, Keys) else narrowed(values, 32)  # whole numbers too
        rows = pd.util.hash_array(rows ^ cell_hashes(coarse))
    codes, hashes = pd.factorize(rows)
    return hashes, np.bincount(codes)


def _sums(hashes: Hashes, buckets: int) -> Indices:
    place, sign = np.divmod(hashes, 2)
    return np.bincount((place % buckets).astype(int), 2.0 * sign - 1, buckets).astype(np.int64)
