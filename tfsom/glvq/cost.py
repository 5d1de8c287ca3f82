"""The GLVQ cost, and its sums and gradient over rows."""

from typing import Any, NamedTuple

import numpy as np
import scipy.spatial.distance
import tensorflow as tf

from tfsom.core import blocks, graphs
from tfsom.core.data.rows import Batch
from tfsom.core.search import distances
from tfsom.glvq import metrics

# Keeps μ and its gradient finite for a row that lies on both of its prototypes.
TINY_DISTANCE = 1e-14
# Up to so many prototypes, passes over all distances are faster than picking two for each row.
FEW_PROTOTYPES = 64
FAR = 1e30


def relative_difference(own: tf.Tensor, rival: tf.Tensor) -> tf.Tensor:
    """μ = (d⁺ − d⁻) / (d⁺ + d⁻), in [−1, 1] and negative where the row is classified correctly."""
    return (own - rival) / (own + rival + TINY_DISTANCE)


def cost(own: tf.Tensor, rival: tf.Tensor, slope: tf.Tensor | float) -> tf.Tensor:
    """sigmoid(slope · μ) for squared distances d⁺ and d⁻ (Sato and Yamada, 1995)."""
    return tf.sigmoid(slope * relative_difference(own, rival))


def members(prototype_classes: np.ndarray) -> np.ndarray:
    """Each class's prototypes, (classes, most); a class with fewer repeats its own."""
    most = np.bincount(prototype_classes).max()
    classes = range(prototype_classes.max() + 1)
    own = [np.resize(np.flatnonzero(prototype_classes == label), most) for label in classes]
    return np.array(own, np.int32)


class Rivalry(NamedTuple):
    """Which prototypes compete for a row of each class."""

    members: tf.Tensor  # (classes, most), from `members`
    barred: tf.Tensor  # (classes, prototypes): 0 for a rival, and infinity for any other
    slope: tf.Tensor
    classes: tf.Tensor  # (prototypes,)
    unplaced: tf.Tensor  # (classes, 1): 1 for those without a position yet
    dense: bool  # whether to take `_dense_winners`

    @classmethod
    def of(
        cls, prototype_classes: np.ndarray, placed: np.ndarray, slope: float, dense: bool = False
    ) -> "Rivalry":
        """`placed` (classes,) says whose prototypes have a position yet."""
        rivals = (prototype_classes != np.arange(len(placed))[:, None]) & placed[prototype_classes]
        barred = np.float32(np.where(rivals, 0, np.inf))
        parts = (
            members(prototype_classes),
            barred,
            np.float64(slope),
            np.asarray(prototype_classes, np.int32),
            np.float32(~placed[:, None]),
        )
        return cls._make([*map(tf.constant, parts), dense])


@graphs.lean
def sums(
    batch: Batch, rivalry: Rivalry, prototypes: tf.Tensor, omega: tf.Tensor | None = None
) -> list[tf.Tensor]:
    """`block_sums` over blocks, so that memory does not grow as rows × prototypes × features."""
    (x, y, weight, _), weights = batch, [w for w in (prototypes, omega) if w is not None]

    def add(totals: list[tf.Tensor], start: tf.Tensor, stop: tf.Tensor) -> list[tf.Tensor]:
        block = Batch(blocks.block(x, start, stop), y[start:stop], weight[start:stop])
        parts = zip(totals, block_sums(block, rivalry, *weights), strict=True)
        return [tf.ensure_shape(a + b, a.shape) for a, b in parts]

    zeros = [tf.zeros([3], tf.float64), *map(tf.zeros_like, weights)]
    size = blocks.block_rows(2 * metrics.values_per_row(prototypes, omega))
    return blocks.fold_blocks(add, zeros, tf.shape(x)[0], size)


def block_sums(batch: Batch, rivalry: Rivalry, *given: tf.Tensor) -> list[tf.Tensor]:
    """Weighted sums over rows: [cost, correct rows, 1], then the cost's gradient for each weight.

    Those are the prototypes and any Ω. Rows are worked on in their own dtype, sums in float64.
    """
    x, y, weight, _ = batch
    weight, slope, *weights = (tf.cast(own, x.dtype) for own in (weight, rivalry.slope, *given))
    with tf.GradientTape() as tape:
        tape.watch(weights)
        omega = metrics.normalized(weights[1]) if weights[1:] else None
        points = metrics.embed(x, omega), metrics.embed(weights[0], omega), omega
        own, rival = (_dense_winners if rivalry.dense else _winners)(*points, y, rivalry)
    losses = cost(own, rival, slope)
    # The derivative by hand takes a tenth of the ops, which decides on a small table.
    both = own + rival + TINY_DISTANCE
    pull = 2 * slope * weight * losses * (1 - losses) / both
    gradients = tape.gradient([own, rival], weights, [pull * (rival / both), -pull * (own / both)])
    totals = tf.reduce_sum(tf.stack([weight * losses, tf.where(own < rival, weight, 0), weight]), 1)
    return [tf.cast(tf.convert_to_tensor(part), tf.float64) for part in (totals, *gradients)]


def suits_dense(prototypes: np.ndarray, prototype_classes: np.ndarray, local: bool) -> bool:
    """Whether they are few, and a float32 product resolves the distances between rivals."""
    if local or len(prototypes) > FEW_PROTOTYPES:
        return False
    apart = scipy.spatial.distance.cdist(prototypes, prototypes, "sqeuclidean")
    nearest = np.where(prototype_classes[:, None] == prototype_classes, np.inf, apart).min(axis=1)
    return bool((nearest > 1e-3 * np.square(prototypes).sum(axis=1)).all())


def _winners(
    x: tf.Tensor, prototypes: tf.Tensor, omega: tf.Tensor | None, y: tf.Tensor, rivalry: Rivalry
) -> tuple[tf.Tensor, tf.Tensor]:
    """d⁺ and d⁻, by subtraction from the two prototypes that a product has found."""
    fixed = [None if part is None else tf.stop_gradient(part) for part in (x, prototypes, omega)]
    scores = (
        metrics.all_pairs(*fixed)
        if metrics.is_local(omega)
        else distances.Scorer(fixed[1])(fixed[0])
    )
    own, barred = tf.gather(rivalry.members, y), tf.gather(tf.cast(rivalry.barred, x.dtype), y)
    among_own = tf.argmin(distances.in_each_row(scores, own), axis=1, output_type=tf.int32)
    rival = tf.argmin(scores + barred, axis=1, output_type=tf.int32)
    chosen = distances.in_each_row(own, among_own), rival
    return metrics.to_chosen(x, prototypes, omega, chosen[0]), metrics.to_chosen(
        x, prototypes, omega, chosen[1]
    )


def _dense_winners(
    x: tf.Tensor, prototypes: tf.Tensor, _: tf.Tensor | None, y: tf.Tensor, rivalry: Rivalry
) -> tuple[tf.Tensor, tf.Tensor]:
    """The same from all distances, (prototypes, rows), with no op that goes row by row."""

    @tf.custom_gradient
    def both(x: tf.Tensor, w: tf.Tensor) -> tuple[Any, Any]:
        scores = distances.product(-2 * w, x) + tf.reduce_sum(w * w, axis=1, keepdims=True)
        by_class = tf.reduce_min(tf.gather(scores, rivalry.members), axis=1)
        is_own = tf.one_hot(y, tf.shape(by_class)[0], axis=0, dtype=x.dtype)
        others = by_class + FAR * (is_own + tf.cast(rivalry.unplaced, x.dtype))
        own, rival = tf.reduce_sum(is_own * by_class, axis=0), tf.reduce_min(others, axis=0)
        norms = tf.square(tf.math.reduce_euclidean_norm(x, axis=1))

        def gradients(for_own: tf.Tensor, for_rival: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            pulls = is_own * for_own + tf.cast(others == rival, x.dtype) * for_rival
            wins = tf.cast(scores == tf.gather(by_class, rivalry.classes), x.dtype)
            pulls = tf.gather(2 * pulls, rivalry.classes) * wins
            for_x = tf.reduce_sum(pulls, 0)[:, None] * x - tf.matmul(pulls, w, transpose_a=True)
            return for_x, tf.reduce_sum(pulls, 1, keepdims=True) * w - tf.matmul(pulls, x)

        return (tf.nn.relu(own + norms), tf.nn.relu(rival + norms)), gradients

    return both(x, prototypes)
