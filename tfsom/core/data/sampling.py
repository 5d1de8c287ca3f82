"""Random samples of rows: a bounded one from a stream, and random orders."""

import math
from typing import Any

import numpy as np

from tfsom.core import labels
from tfsom.core.data.arrays import ArrayRows, mapped_file
from tfsom.core.data.rows import Batch, Rows, concatenate
from tfsom.core.distribute import workers
from tfsom.core.distribute.shards import Shard

# What a fit keeps of a stream or a memmap: 256 MB of float32, and no more rows than help.
HELD_VALUES = 2**26
HELD_ROWS = 2**21
# Up to here, a stream gives the same fixed sample as an array of its rows.
FIXED_SAMPLE_VALUES = 2**22


def hold(
    rows: Rows, at_least: int, rng: np.random.Generator, values: int = HELD_VALUES
) -> tuple[ArrayRows, bool]:
    """Rows in memory, and whether they are all of `rows`. A stream is read once.

    Past `values`, or `at_least` rows if that is more, this is priority sampling (Duffield, Lund
    and Thorup, 2007): keep the rows of highest weight / uniform, and raise each weight to the
    cut-off, so that sums stay unbiased. Workers with shards all end with the same rows.
    """
    limit = max(min(values // rows.features.width, HELD_ROWS), at_least)
    if isinstance(rows, ArrayRows) and (len(rows) <= limit or in_memory(rows)):
        return rows, True
    if isinstance(rows, Shard):
        data, cutoff = _from_all_workers(rows, limit, rng)
    else:
        data, _, cutoff = _by_priority(rows, limit, rng)
    if data.weight is not None:
        data = data._replace(weight=np.maximum(data.weight, cutoff))
    return ArrayRows(data, rows.features, rows.batch_size), not cutoff


def _by_priority(
    rows: Rows, limit: int, rng: np.random.Generator
) -> tuple[Batch, np.ndarray, float]:
    """Up to `limit` rows, their priorities, and the cut-off that these are above."""
    store: list[Any] = []  # The fields of a batch, and then the priorities.
    cutoff, count = 0.0, 0
    for piece in rows.pieces():
        priority = (1 if piece.weight is None else piece.weight) / (1 - rng.random(len(piece.x)))
        store = store or [_room(limit + len(priority), part) for part in (*piece, priority)]
        count += _copy_where(priority > cutoff, [*piece, priority], store, count)
        if count > limit:
            priority = store[-1][:count]
            # Making room for a quarter more keeps the total work linear.
            cutoff = float(np.quantile(priority, 1 - 0.8 * limit / count))
            count = _copy_where(priority > cutoff, store, store, 0)
    return Batch(*store[:-1]).take(slice(count)), store[-1][:count], cutoff


def _from_all_workers(rows: Shard, limit: int, rng: np.random.Generator) -> tuple[Batch, float]:
    """`_by_priority` over all shards. Of common rows, the first worker's sample serves."""
    data, priority, cutoff = Batch(None), np.zeros(0), 0.0
    # With one generator, the workers would keep the same places of their shards.
    rng = rng.spawn(rows.number)[-1] if rows.number else rng
    if not (rows.common and rows.number):
        data, priority, cutoff = _by_priority(rows.source, math.ceil(limit * rows.share), rng)
    cutoff = float(np.max(workers.exchange(rows.shared_by, [np.array(cutoff)])))
    data = data.take(np.flatnonzero(priority > cutoff))
    if data.y is not None and data.y.dtype.kind == "O":
        data = data._replace(y=labels.as_labels(data.y))
    parts = [Batch(*part) for part in workers.exchange(rows.shared_by, data)]
    return concatenate([part for part in parts if part.x is not None and len(part.x)]), cutoff


def fixed_sample(rows: Rows, count: int) -> ArrayRows:
    """Up to `count` random rows, the same ones at each call, to calibrate on or to draw."""
    rng = np.random.default_rng(0)
    held = hold(rows, count, rng.spawn(1)[0], FIXED_SAMPLE_VALUES)[0]
    if held.data.weight is not None:
        held = held.where(held.data.weight > 0)
    if count >= len(held):
        return held
    return held.replace(held.data._replace(weight=None).take(np.sort(shuffled(held, count, rng))))


def shuffled(rows: ArrayRows, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` row numbers in random order.

    They are drawn without replacement from as many as there are rows, among which each row is as
    often as its share of the sample weight is worth (systematic resampling).
    """
    total, weight = len(rows), rows.data.weight
    places = rng.choice(total, count, replace=False) if count < total else rng.permutation(total)
    if weight is None or weight.min() == weight.max():
        return places
    edges = np.cumsum(weight / weight.max())
    marks = (np.arange(total) + rng.random(total)) * (edges[-1] / total)
    return np.minimum(np.searchsorted(edges, marks), total - 1)[places]


def in_memory(rows: Rows) -> bool:
    """Whether the rows are neither a stream nor a memmap."""
    return isinstance(rows, ArrayRows) and mapped_file(rows.data.x) is None


def _room(rows: int, like: np.ndarray | None) -> np.ndarray | None:
    # Pages that are never written take no memory.
    return None if like is None else np.empty((rows, *like.shape[1:]), like.dtype)


def _copy_where(chosen: np.ndarray, sources: list[Any], targets: list[Any], start: int) -> int:
    """Copy the chosen rows of each source into its target, from `start` on. Returns how many."""
    count = int(chosen.sum())
    for source, target in zip(sources, targets, strict=True):
        if source is not None:
            rows = source[: len(chosen)]
            target[start : start + count] = rows if count == len(chosen) else rows[chosen]
    return count
