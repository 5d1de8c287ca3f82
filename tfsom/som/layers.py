"""A map's response to rows, as a function and as a Keras layer."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfsom.core import checks, graphs, saving
from tfsom.core.layers import Layer
from tfsom.core.limits import FeatureLimits
from tfsom.som.metrics import METRICS
from tfsom.som.space import Space


@graphs.traced
def activity(
    x: tf.Tensor,
    codebook: tf.Tensor,
    sensitivity: tf.Tensor,
    space: Space,
    softmax: bool,
    v: Any = None,
) -> tf.Tensor:
    """exp(sensitivity · d(x_i, w_j)²), or the softmax of that exponent over units j.

    Shapes: x (rows, features) and codebook (units, features) give (rows, units) float32.
    """
    return response(space.table(tf.cast(x, tf.float64), codebook, v), sensitivity, softmax)


def response(squared: tf.Tensor, sensitivity: tf.Tensor, softmax: bool) -> tf.Tensor:
    """`activity` from squared distances."""
    if not softmax:
        return tf.exp(tf.cast(sensitivity * squared, tf.float32))
    # Counted from the BMU before the cast, or a far row would have no digits left.
    squared -= tf.stop_gradient(tf.reduce_min(squared, axis=1, keepdims=True))
    return tf.nn.softmax(tf.cast(sensitivity * squared, tf.float32))


@keras.saving.register_keras_serializable(saving.PACKAGE)
class Activity(Layer):
    """The activity of a map's units, (..., features) → (..., units), for any Keras model.

    `SelfOrganizingMap.activity_layer` makes one with the map's weights, frozen. Gradients flow
    through it to the layers before, and to its codebook if it is made trainable. Like any layer,
    it takes features by position; the map's `encode` gives those of a table. If it is
    `bounded`, it also holds the map's limits.
    """

    def __init__(
        self,
        units: int,
        *,
        softmax: bool = False,
        metric: str = "euclidean",
        bounded: bool = False,
        **keywords: Any,
    ) -> None:
        super().__init__(autocast=False, **keywords)
        self.units = checks.integer("units", units)
        self.metric = checks.choice("metric", metric, METRICS)
        self.softmax = checks.flag("softmax", softmax)
        self.bounded = checks.flag("bounded", bounded)

    def build(self, input_shape: Sequence[int | None]) -> None:
        features = input_shape[-1]
        self.codebook = self.add_weight(
            shape=(self.units, features), dtype="float64", autocast=False, name="codebook"
        )
        fixed = {"dtype": "float64", "autocast": False, "trainable": False}
        starts = {"sensitivity": -1, "share": 1 / (features or 1), "origin": 0, "factor": 1}
        self.sensitivity, self.share, self.origin, self.factor = (
            self.add_weight(
                shape=() if name == "sensitivity" else (features,),
                initializer=keras.initializers.Constant(start),
                name=name,
                **fixed,
            )
            for name, start in starts.items()
        )
        self.limits = FeatureLimits(self.codebook.shape[1]) if self.bounded else None
        self.input_spec = keras.InputSpec(min_ndim=1, axes={-1: features})

    def call(self, x: tf.Tensor) -> tf.Tensor:
        rows = tf.reshape(x, [-1, self.codebook.shape[1]])
        weights = map(graphs.read, (self.codebook, self.sensitivity))
        share, origin, factor = map(graphs.read, (self.share, self.origin, self.factor))
        limits = graphs.map_tuples(graphs.read, self.limits.holders()) if self.limits else None
        space = Space(METRICS[self.metric], share, origin, factor, limits)
        found = activity(rows, *weights, space, self.softmax)
        found = tf.reshape(found, tf.concat([tf.shape(x)[:-1], [self.units]], axis=0))
        found = tf.ensure_shape(found, self.compute_output_shape(x.shape))
        return tf.cast(found, self.compute_dtype)

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> tuple[int | None, ...]:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "softmax": self.softmax,
            "metric": self.metric,
            "bounded": self.bounded,
        }
