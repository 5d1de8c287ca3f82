"""Whether two fits read the same data, in whatever order, and even if a stream draws at random."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
import tensorflow as tf

from tfsom.core.data.rows import Batch, Rows
from tfsom.core.distribute import workers

PARTS = ("rows", "targets", "weights")
FREQUENCIES = 32
TEXT_BYTES = 64
# Another pass of a random stream may lie so many times as far as the farthest of so many passes.
LEEWAY, PASSES = 4, 5


class Fingerprint(NamedTuple):
    """One entry for each of `PARTS`, which covers the parts before it too.

    A digest tells equal data from other data. A stream also has a sketch, the mean of random
    Fourier features (Rahimi and Recht, 2007), which moves little where the data moves little.
    """

    digests: np.ndarray  # (3,) uint64
    sketches: np.ndarray  # (3, frequencies + 1); the last column is the logarithm of the total
    scaling: np.ndarray  # (2, columns): the origin and the unit of the sketched values


def fingerprint(rows: Rows, scaling: np.ndarray | None = None) -> Fingerprint:
    """From one pass. To compare with another fingerprint, give that one's `scaling`."""
    digests, sums = np.zeros(len(PARTS), np.uint64), np.zeros((len(PARTS), FREQUENCIES + 1))
    for batch in rows.batches():
        digests += hashes(batch).sum(axis=1)
        if not rows.keeps_order:
            values = _values(batch)
            if scaling is None or scaling.shape[1] != values.shape[1]:
                scaling = workers.from_chief(rows.shared_by, _scaling(values))
            sums += _sketch(batch, np.nan_to_num((values - scaling[0]) / scaling[1]))
    every = zip(*workers.exchange(rows.shared_by, [digests, sums]), strict=True)
    digests, sums = (np.sum(part, axis=0) for part in every)
    totals = np.where(sums[:, -1:] > 0, sums[:, -1:], 1)
    sketches = np.c_[sums[:, :-1] / totals, np.log(totals)]
    return Fingerprint(digests, sketches, np.zeros((2, 0)) if scaling is None else scaling)


def difference(rows: Rows, now: Fingerprint, earlier: Fingerprint) -> str | None:
    """The first of `PARTS` in which `rows`, whose fingerprint is `now`, are not the earlier data.

    A stream that differs from pass to pass may differ from the earlier one by about as much.
    """
    differs = now.digests != earlier.digests
    apart = np.linalg.norm(now.sketches - earlier.sketches, axis=1)
    for _ in range(0 if rows.keeps_order or not earlier.scaling.size else PASSES):
        if not differs.any():
            break
        again = fingerprint(rows, now.scaling)
        varies = again.digests != now.digests
        if (differs & ~varies).any():
            break
        differs &= apart > LEEWAY * np.linalg.norm(again.sketches - now.sketches, axis=1) + 1e-9
    return PARTS[differs.argmax()] if differs.any() else None


def hashes(batch: Batch) -> np.ndarray:
    """(3, rows) uint64: of each row, of it with its target, and of both with its weight."""
    found: list[tf.Tensor] = []
    for part in (_numbers(batch), *batch.weighed()[1:3]):
        own = [] if part is None else [tf.fingerprint(_plain(part))]
        # Hashed again, or the sum over rows would not tell which target goes with which row.
        found.append(tf.fingerprint(tf.concat(found[-1:] + own, axis=1)))
    return np.stack(found).view(np.uint64)[:, :, 0]


def short_hashes(x: np.ndarray) -> np.ndarray:
    """(rows,) uint32, the same for a row in float32 and in float64."""
    with np.errstate(over="ignore"):
        values = _numbers(Batch(x)).astype(np.float32) + 0  # −0 becomes 0.
    values[np.isnan(values)] = np.inf
    return tf.fingerprint(values).numpy().view(np.uint32)[:, 0]


def _numbers(batch: Batch) -> np.ndarray:
    """The rows with their value weights. Two fixed projections stand for a sparse row."""
    if scipy.sparse.issparse(batch.x):
        return batch.x @ np.random.default_rng(0).normal(size=(batch.x.shape[1], 2))
    return batch.x if batch.value_weight is None else np.c_[batch.x, batch.value_weight]


def _plain(values: np.ndarray) -> np.ndarray | tf.Tensor:
    """In one form for all types of number, and in one for all types of text."""
    if values.dtype.kind in "biufV":
        return values.astype(np.float64)
    items = values.ravel().tolist()
    texts = [item if isinstance(item, bytes) else str(item).encode() for item in items]
    return tf.reshape(tf.constant(texts), values.shape)


def _values(batch: Batch) -> np.ndarray:
    """Rows as numbers, with the target as the last one."""
    x, y, count = _numbers(batch), batch.y, len(batch.x)
    if x.dtype.kind == "O":
        x = x.astype(f"S{TEXT_BYTES}").view(np.uint8).reshape(count, -1)
    if y is None:
        return np.c_[x, np.zeros(count)]
    if y.dtype.kind != "f":
        y = tf.fingerprint(_plain(y)).numpy()
    y = y.reshape(count, -1)
    return np.c_[x, np.einsum("rt,t->r", y, np.sqrt(np.arange(1, y.shape[1] + 1)))]


def _scaling(values: np.ndarray) -> np.ndarray:
    known = np.ma.masked_invalid(values)
    mean, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
    # A column that is constant here may vary later, so it borrows the others' spread.
    return np.stack([mean, np.where(spread > 1e-9 * np.abs(mean), spread, spread.max() or 1)])


def _sketch(batch: Batch, values: np.ndarray) -> np.ndarray:
    """Σ [cos(ω · values + φ) | 1] over rows: without the target, with it, and with weights too."""
    rng, width = np.random.default_rng(0), values.shape[1] - 1
    frequencies = rng.normal(size=(width + 1, FREQUENCIES))
    angles = tf.matmul(values[:, :-1], frequencies[:-1]).numpy() / np.sqrt(width)
    angles += rng.uniform(0, 2 * np.pi, FREQUENCIES)
    alone, labelled = (
        np.c_[np.cos(own), np.ones(len(own))]
        for own in (angles, angles + values[:, -1:] * frequencies[-1])
    )
    weighted = labelled * batch.weighed().weight[:, None]
    return np.sum([alone, labelled, weighted], axis=1)
