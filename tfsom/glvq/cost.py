"""The GLVQ cost, and its sums and gradient over rows."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import graphs
from tfsom.core.data.rows import Batch
from tfsom.core.search import distances
from tfsom.glvq import metrics

# Keeps μ and its gradient finite for a row that lies on both of its prototypes.
TINY_DISTANCE = 1e-14
# TensorFlow splits a larger op between its threads. On a small table, waking them costs more.
UNSPLIT_VALUES = 27_000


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

    @classmethod
    def of(cls, prototype_classes: np.ndarray, placed: np.ndarray, slope: float) -> "Rivalry":
        """`placed` (classes,) says whose prototypes have a position yet."""
        rivals = (prototype_classes != np.arange(len(placed))[:, None]) & placed[prototype_classes]
        barred = np.float32(np.where(rivals, 0, np.inf))
        return cls(*map(tf.constant, (members(prototype_classes), barred, np.float64(slope))))


@graphs.lean
def sums(
    batch: Batch, rivalry: Rivalry, prototypes: tf.Tensor, omega: tf.Tensor | None = None
) -> list[tf.Tensor]:
    """Weighted sums over rows: [cost, correct rows, 1], then the cost's gradient for each weight.

    One product finds both winners, and only those two are differentiated, so memory does not
    grow as rows × prototypes × features. Rows are worked on in their own dtype, sums in float64.
    """
    x, y, weight = batch
    weights = [tf.cast(w, x.dtype) for w in (prototypes, omega) if w is not None]
    barred, slope = tf.cast(rivalry.barred, x.dtype), tf.cast(rivalry.slope, x.dtype)

    def add(totals: list[tf.Tensor], start: tf.Tensor, stop: tf.Tensor) -> list[tf.Tensor]:
        classes, share = y[start:stop], tf.cast(weight[start:stop], x.dtype)
        block = graphs.block(x, start, stop)
        with tf.GradientTape() as tape:
            tape.watch(weights)
            metric = None if omega is None else metrics.normalized(weights[1])
            points = metrics.embed(block, metric), metrics.embed(weights[0], metric), metric
            with tape.stop_recording():
                winners = _winners(
                    *points, tf.gather(rivalry.members, classes), tf.gather(barred, classes)
                )
            own, rival = (metrics.to_chosen(*points, chosen) for chosen in winners)
            total = tf.reduce_sum(share * cost(own, rival, slope))
        correct = tf.reduce_sum(tf.where(own < rival, share, 0))
        parts = [tf.stack([total, correct, tf.reduce_sum(share)]), *tape.gradient(total, weights)]
        dense = (tf.cast(tf.convert_to_tensor(part), tf.float64) for part in parts)
        return [tf.ensure_shape(a + b, a.shape) for a, b in zip(totals, dense, strict=True)]

    zeros = [tf.zeros([3], tf.float64), *(tf.zeros_like(w, tf.float64) for w in weights)]
    return graphs.fold_blocks(add, zeros, tf.shape(x)[0], _block_rows(x, prototypes, omega))


def _block_rows(x: tf.Tensor, prototypes: tf.Tensor, omega: tf.Tensor | None) -> tf.Tensor:
    usual = graphs.block_rows(2 * metrics.values_per_row(prototypes, omega))
    if graphs.has_gpu() or metrics.is_local(omega):
        return usual
    small = UNSPLIT_VALUES // tf.reduce_max(tf.shape(prototypes)) // 16 * 16 + 16
    return tf.where(tf.shape(x)[0] <= 12 * small, small, usual)


def _winners(
    x: tf.Tensor, prototypes: tf.Tensor, omega: tf.Tensor | None, own: tf.Tensor, barred: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row's nearest among the prototypes `own`, and among those that are not `barred`."""
    local = metrics.is_local(omega)
    scores = metrics.all_pairs(x, prototypes, omega) if local else distances.Scorer(prototypes)(x)
    among_own = tf.argmin(distances.in_each_row(scores, own), axis=1, output_type=tf.int32)
    rival = tf.argmin(scores + barred, axis=1, output_type=tf.int32)
    return distances.in_each_row(own, among_own), rival
