"""The prototype layer and the GLVQ loss, for any Keras model."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import checks, devices, saving
from tfsom.core.layers import Layer, in_full_precision
from tfsom.glvq import cost, metrics

MOST_PROTOTYPES = 2**24


@keras.saving.register_keras_serializable(saving.PACKAGE)
class Prototypes(Layer):
    """Minus the squared distance to each class's nearest prototype, (rows, classes).

    The highest output is the predicted class, so Keras' accuracy metrics apply. Train it with
    `GLVQLoss`.

    Args:
        classes: how many.
        prototypes_per_class: a number, or one for each class.
        relevance: None, "diagonal", "matrix" or "local"; see `GLVQ`.
        rank: the rank of a "matrix" or "local" metric; by default the number of features.
        seed: fixes the random start.
    """

    def __init__(
        self,
        classes: int,
        prototypes_per_class: int | Sequence[int] = 1,
        *,
        relevance: str | None = None,
        rank: int | None = None,
        seed: int | None = None,
        **keywords: Any,
    ) -> None:
        # Squared distances overflow float16.
        super().__init__(**in_full_precision(keywords))
        self.classes = checks.integer("classes", classes)
        self.prototype_classes = prototype_classes(prototypes_per_class, self.classes)
        self.relevance, self.rank = check_metric(relevance, rank)
        self.seed = seed

    def build(self, input_shape: Sequence[Any]) -> None:
        count, features = len(self.prototype_classes), input_shape[-1]
        start = keras.initializers.RandomNormal(stddev=0.1, seed=self.seed)
        self.prototypes = self.add_weight(
            shape=(count, features), initializer=start, name="prototypes"
        )
        self.omega = None
        if shape := metrics.omega_shape(self.relevance, self.rank, count, features):
            self.omega = self.add_weight(shape=shape, initializer=self._first_omega, name="omega")
        self.input_spec = keras.InputSpec(ndim=2, axes={-1: features})

    def _first_omega(self, shape: tuple[int, ...], dtype: str) -> tf.Tensor:
        if len(shape) == 1:
            return tf.ones(shape, dtype)
        return tf.broadcast_to(
            keras.initializers.Orthogonal(seed=self.seed)(shape[-2:], dtype), shape
        )

    def call(self, x: tf.Tensor) -> tf.Tensor:
        weights = [tf.cast(weight, x.dtype) for weight in self.weights]
        squared, _ = by_class(x, tf.constant(cost.members(self.prototype_classes)), *weights)
        return -tf.ensure_shape(squared, self.compute_output_shape(x.shape))

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> tuple[int | None, int]:
        return input_shape[0], self.classes

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("classes", "relevance", "rank", "seed")}
        counts = np.bincount(self.prototype_classes).tolist()
        return {**super().get_config(), **own, "prototypes_per_class": counts}


@keras.saving.register_keras_serializable(saving.PACKAGE)
class GLVQLoss(keras.losses.Loss):
    """sigmoid(slope · (d⁺ − d⁻) / (d⁺ + d⁻)) for class numbers and the output of `Prototypes`."""

    def __init__(self, slope: float = 13.0, *, name: str = "glvq_loss", **keywords: Any) -> None:
        super().__init__(name=name, **keywords)
        self.slope = checks.number("slope", slope, "(0, inf)")

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        if y_true.shape.rank == 2 and y_true.shape[1] not in (1, None):
            raise ValueError("`GLVQLoss` takes class numbers, not one-hot rows.")
        y_true = tf.reshape(tf.cast(y_true, tf.int32), tf.shape(y_pred)[:1])
        own = tf.gather(-y_pred, y_true, batch_dims=1)
        is_own = tf.one_hot(y_true, tf.shape(y_pred)[1], on_value=True, off_value=False)
        rival = tf.reduce_min(tf.where(is_own, y_pred.dtype.max, -y_pred), axis=1)
        return cost.cost(own, rival, self.slope)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "slope": self.slope}


def by_class(
    x: tf.Tensor, members: tf.Tensor, prototypes: tf.Tensor, omega: tf.Tensor | None = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """The distance to each class's nearest prototype and that prototype, both (rows, classes)."""
    omega = metrics.normalized(omega)
    x, prototypes = metrics.embed(x, omega), metrics.embed(prototypes, omega)
    grouped = tf.gather(metrics.all_pairs(x, prototypes, omega), members, axis=1)
    places = tf.argmin(grouped, axis=2, output_type=tf.int32)
    starts = tf.range(tf.shape(members)[0]) * tf.shape(members)[1]
    nearest = tf.gather(tf.reshape(members, [-1]), starts + places)
    if devices.current().runtime and not metrics.is_local(omega):
        # A float32 product blurs small distances, on whose ratios the probabilities depend.
        return tf.reduce_sum(tf.square(x[:, None] - tf.gather(prototypes, nearest)), 2), nearest
    return tf.reduce_min(grouped, axis=2), nearest


def prototype_classes(per_class: Any, classes: int) -> np.ndarray:
    """The class of each prototype, from one count or a count for each class."""
    counts = [checks.integer("prototypes_per_class", count) for count in np.ravel(per_class)]
    if np.ndim(per_class) and len(counts) != classes:
        raise ValueError(f"`prototypes_per_class` has {len(counts)} counts for {classes} classes.")
    total = sum(counts) * (1 if np.ndim(per_class) else classes)
    if total > MOST_PROTOTYPES:
        raise ValueError(f"A model may have {MOST_PROTOTYPES:,} prototypes. Received: {total:,}")
    return np.repeat(np.arange(classes), counts)


def check_metric(relevance: Any, rank: Any) -> tuple[str | None, int | None]:
    """The options of a learned metric, if they go together."""
    checks.choice("relevance", relevance, metrics.RELEVANCES)
    if rank is not None and relevance not in ("matrix", "local"):
        raise ValueError(f"`rank` needs relevance 'matrix' or 'local'. Received: {relevance!r}")
    return relevance, None if rank is None else checks.integer("rank", rank)
