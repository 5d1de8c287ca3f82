"""Learned metrics: d(x, w_j) = |Ω_j (x − w_j)|², where each Ω has Frobenius norm 1.

The shape of `omega` tells the kind: None (Euclidean), (features,) for a diagonal, (rank, features)
for one matrix, and (prototypes, rank, features) for a matrix of each prototype's own.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfsom.core.search import distances

RELEVANCES = (None, "diagonal", "matrix", "local")


def omega_shape(
    relevance: str | None, rank: int | None, prototypes: int, features: int
) -> tuple[int, ...] | None:
    rank = min(rank or features, features)
    shapes = {"diagonal": (features,), "matrix": (rank, features)}
    return (shapes | {"local": (prototypes, rank, features)}).get(relevance or "")


def normalized(omega: tf.Tensor | None) -> tf.Tensor | None:
    if omega is None:
        return None
    return tf.math.l2_normalize(omega, axis=[1, 2] if is_local(omega) else None)


def is_local(omega: tf.Tensor | None) -> bool:
    return omega is not None and omega.shape.rank == 3


def embed(x: tf.Tensor, omega: tf.Tensor | None) -> tf.Tensor:
    """Ωx for a shared Ω, after which distances are Euclidean; x itself for local ones."""
    if omega is None or is_local(omega):
        return x
    return x * omega if omega.shape.rank == 1 else distances.product(x, omega)


def all_pairs(x: tf.Tensor, prototypes: tf.Tensor, omega: tf.Tensor | None) -> tf.Tensor:
    """d(x_i, w_j), (rows, prototypes), for embedded x and prototypes and a normalized Ω."""
    if omega is None or not is_local(omega):
        return distances.all_pairs(x, prototypes)
    count, rank, features = tf.unstack(tf.shape(omega))
    images = tf.reshape(tf.linalg.matvec(omega, prototypes), [-1])
    differences = tf.nn.bias_add(distances.product(x, tf.reshape(omega, [-1, features])), -images)
    return tf.reshape(distances.squared_norms(tf.reshape(differences, [-1, rank])), [-1, count])


def to_chosen(
    x: tf.Tensor, prototypes: tf.Tensor, omega: tf.Tensor | None, chosen: tf.Tensor
) -> tf.Tensor:
    """d(x_i, w_chosen_i), (rows,), by subtraction; the arguments are as for `all_pairs`."""
    if not is_local(omega):
        return _euclidean_to_chosen(x, prototypes, chosen)
    differences = tf.expand_dims(x - tf.gather(prototypes, chosen), 1)
    return distances.squared_norms(tf.reduce_sum(tf.gather(omega, chosen) * differences, axis=2))


def _euclidean_to_chosen(x: tf.Tensor, prototypes: tf.Tensor, chosen: tf.Tensor) -> tf.Tensor:
    # The automatic gradient takes twice as many passes over the rows.
    @tf.custom_gradient
    def squared(x: tf.Tensor, prototypes: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        differences = tf.gather(prototypes, chosen) - x

        def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            pulls = differences * tf.expand_dims(2 * upstream, 1)
            return -pulls, tf.math.unsorted_segment_sum(pulls, chosen, tf.shape(prototypes)[0])

        return tf.square(tf.math.reduce_euclidean_norm(differences, axis=1)), gradients

    return squared(x, prototypes)


def values_per_row(prototypes: tf.Tensor, omega: tf.Tensor | None) -> tf.Tensor:
    """About how many values the distances of one row take, to size blocks by."""
    count, features = tf.unstack(tf.shape(prototypes))
    return (count + 4 * features) * (tf.shape(omega)[1] if is_local(omega) else 1)
