"""All that a least-squares fit needs of the rows, in memory that does not grow with them.

With M = √weight · [H | T], that is MᵀM, or a root: any matrix R with RᵀR = MᵀM. The product is
faster, and the root keeps twice the digits.
"""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import graphs
from tfsom.core.data.rows import Batch
from tfsom.core.distribute import replicas, workers
from tfsom.core.search import distances
from tfsom.elm.hidden import Hidden

# TensorFlow has no symmetric product. Strips of the lower triangle take 56% of the full work.
STRIPS = 8
BLOCK_VALUES = 2**22


@dataclasses.dataclass(frozen=True)
class Sums:
    """MᵀM or a root of it, with `units` columns of H first."""

    matrix: np.ndarray
    is_root: bool
    units: int
    tally: np.ndarray  # over the rows that have weight: Σ 1, Σ weight and Σ weight²
    noise: float = 0.0  # the typical rounding error of an entry of HᵀH

    @property
    def rows(self) -> int:
        return int(self.tally[0])

    @property
    def effective_rows(self) -> float:
        return float(self.tally[1] ** 2 / self.tally[2])

    @property
    def has_rows(self) -> bool:
        """Whether the root is M itself."""
        return self.is_root and len(self.matrix) == self.rows

    @property
    def product(self) -> np.ndarray:
        """MᵀM."""
        return self.matrix.T @ self.matrix if self.is_root else self.matrix

    def squared_errors(self, beta: np.ndarray) -> float:
        """|Hβ − T|²."""
        both = np.r_[beta, -np.eye(beta.shape[1])]
        moved = self.matrix @ both
        return float(np.sum(moved * (moved if self.is_root else both)))

    def for_classes(self, positions: np.ndarray, count: int) -> "Sums":
        """With the columns of T at these `positions` among more."""
        matrix = widened(self.matrix, self.units, positions, count, square=not self.is_root)
        return dataclasses.replace(self, matrix=matrix)

    def without_repeats(self) -> "Sums":
        """M with equal rows merged into one of their total weight.

        A row that is left out would otherwise be predicted by its twin, which rewards overfitting.
        """
        lengths = np.linalg.norm(self.matrix, axis=1)
        direction = np.random.default_rng(0).normal(size=self.matrix.shape[1:])
        keys = self.matrix @ direction / np.where(lengths > 0, lengths, 1)
        order = np.argsort(keys)
        starts = np.flatnonzero(np.diff(keys[order], prepend=-np.inf) > 1e-12)
        if len(starts) == self.rows:
            return self
        kept, merged = order[starts], np.sqrt(np.add.reduceat(lengths[order] ** 2, starts))
        factors = merged / np.where(lengths[kept] > 0, lengths[kept], 1)
        tally = np.r_[len(kept), self.tally[1:]]
        return Sums(self.matrix[kept] * factors[:, None], True, self.units, tally)


def widened(
    matrix: np.ndarray, units: int, positions: np.ndarray, count: int, square: bool
) -> np.ndarray:
    """With zeros for new classes in the last axis and, if it is `square`, in the one before."""
    new = np.setdiff1d(np.arange(count), positions)
    places = units + new - np.arange(len(new))
    matrix = np.insert(matrix, places, 0, axis=-1)
    return np.insert(matrix, places, 0, axis=-2) if square else matrix


def rows_of(batch: Batch, hidden: Hidden) -> np.ndarray:
    """M, without the rows of weight 0."""
    return _weighted_rows(batch, hidden).numpy().T[batch.weight > 0]


def as_product(
    towers: replicas.Towers,
    batches: Iterable[Batch],
    hidden: Hidden,
    earlier: Sums | None = None,
) -> Sums:
    """MᵀM summed over batches and towers: blocks in the dtype of `hidden`, their sum in float64."""
    units = len(hidden.bias)
    blocks = _blocks(
        batches, towers.turns()[1] * max(BLOCK_VALUES // max(hidden.kernel.shape), 1024) // 64 * 64
    )
    first = next(blocks)
    # Rounding grows with the size of the terms, so H is summed around a guess at its mean.
    shift = tf.reduce_mean(hidden(graphs.as_tensor(first.x[:256])), axis=1)
    shift, block_rows = tf.constant(towers.agreed(shift)), towers.agreed(len(first.x))
    blocks = itertools.chain([first], blocks)
    flat, tally = replicas.sum_over(towers, _lower_strips, blocks, hidden, shift)
    matrix = _symmetric(flat.numpy(), units + first.y.shape[1] + 1)
    precision = np.finfo(shift.dtype.as_numpy_dtype).eps
    # Each block's sums are off by about one last digit, and blocks err independently.
    block_share = block_rows / max(int(tally[0]), 1)
    noise = precision * matrix.diagonal()[:units].mean() * np.sqrt(block_share)

    # The last column of the summed matrix is constant, which is what undoes the shift.
    shift = np.r_[shift.numpy(), np.zeros(first.y.shape[1])]
    halfway = matrix[-1, :-1] + matrix[-1, -1] / 2 * shift
    matrix = matrix[:-1, :-1] + np.outer(halfway, shift)
    matrix += np.outer(shift, halfway)
    noise += np.finfo(np.float64).eps * matrix.diagonal()[:units].mean()
    if earlier:
        matrix, tally, noise = earlier.matrix + matrix, earlier.tally + tally, earlier.noise + noise
    return Sums(matrix, False, units, np.array(tally), noise)


def as_root(
    towers: replicas.Towers,
    batches: Iterable[Batch],
    hidden: Hidden,
    earlier: Sums | None = None,
    *,
    keep_rows: float = 0,
) -> Sums:
    """M itself while it is wide or has up to `keep_rows` rows, and else R of a running QR."""
    units = len(hidden.bias)
    blocks = _blocks(batches, max(BLOCK_VALUES // units, 2 * units))
    roots: Iterable[Any] = (
        (rows_of(block, hidden), _tally(block.weight).numpy()) for block in blocks
    )
    if towers.sharded:
        roots = workers.exchange(towers.strategy, _stacked(roots, keep_rows))
    first = [(earlier.matrix, earlier.tally)] if earlier else []
    matrix, tally = _stacked(itertools.chain(first, roots), keep_rows)
    return Sums(matrix, True, units, tally)


def _stacked(roots: Iterable[Any], keep_rows: float) -> tuple[np.ndarray, np.ndarray]:
    """One root and its tally, from pairs of them."""
    parts, tally = [], np.zeros(3)
    for root, own in roots:
        parts.append(root)
        tally = tally + own
        if tally[0] > keep_rows and sum(map(len, parts)) > root.shape[1]:
            tall = np.concatenate(parts)
            parts = [np.linalg.qr(tall, mode="r")]
    return np.concatenate(parts), tally


def _blocks(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    return (block for batch in batches for block in batch.split(size))


def _strip_edges(size: Any) -> list[tuple[Any, Any]]:
    return list(itertools.pairwise(size * strip // STRIPS for strip in range(STRIPS + 1)))


@graphs.lean
def _weighted_rows(batch: Batch, hidden: Hidden, shift: tf.Tensor | None = None) -> tf.Tensor:
    """Mᵀ; with a `shift`, that of [H − shift | T | 1]."""
    h = hidden(batch.x)
    targets = tf.transpose(tf.cast(batch.y, h.dtype))
    parts = [h, targets]
    if shift is not None:
        parts = [h - shift[:, None], targets, tf.ones_like(targets[:1])]
    return tf.concat(parts, axis=0) * tf.cast(tf.sqrt(batch.weight), h.dtype)


@graphs.lean
def _lower_strips(batch: Batch, hidden: Hidden, shift: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The strips of MᵀM on and below the diagonal as one vector, and `Sums.tally`."""
    m = _weighted_rows(batch, hidden, shift)
    strips = [distances.product(m[top:end], m[:end]) for top, end in _strip_edges(tf.shape(m)[0])]
    flat = tf.concat([tf.reshape(strip, [-1]) for strip in strips], axis=0)
    return tf.cast(flat, tf.float64), _tally(batch.weight)


def _tally(weight: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.stack([tf.sign(weight), weight, tf.square(weight)]), axis=1)


def _symmetric(flat: np.ndarray, size: int) -> np.ndarray:
    matrix = np.empty((size, size))
    for top, end in _strip_edges(size):
        strip, flat = np.split(flat, [(end - top) * end])
        matrix[top:end, :end] = strip.reshape(end - top, end)
        matrix[:top, top:end] = matrix[top:end, :top].T
    return matrix
