"""The random hidden layer, H = g(XW + b)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import checks, saving
from tfsom.core.layers import Layer
from tfsom.core.scaling import Scaling
from tfsom.core.search import distances

ACTIVATIONS = {
    "sigmoid": tf.sigmoid,
    "relu": tf.nn.relu,
    "sin": tf.sin,
    "tanh": tf.tanh,
    "leaky_relu": lambda z: tf.nn.leaky_relu(z, 0.1),
}
RANDOM_TYPES = ("normal", "uniform")
# The sigmoid is less steep than the others, so its weights are half as large again.
STEEPNESS = {"sigmoid": 1.5}


def draw(
    features: int, units: int, activation: str, random_type: str, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """W (features, units) and b (units,), such that XW and b have variance 1 on standardized X."""
    shape, edge = (features + 1, units), np.sqrt(3)
    normal = random_type == "normal"
    values = rng.standard_normal(shape) if normal else rng.uniform(-edge, edge, shape)
    values *= STEEPNESS.get(activation, 1)
    return values[1:] / np.sqrt(features), values[0]


def tail_factors(kurtosis: np.ndarray) -> np.ndarray:
    """√min(1, 3 / kurtosis) for each feature's row of W, scaled to a mean square of 1.

    Standardizing turns rare values into huge ones, which would drown the other features.
    """
    squares = 3 / np.maximum(kurtosis, 3)
    return np.sqrt(squares / squares.mean())


class Hidden(NamedTuple):
    """g((x − origin) · kernelᵀ + bias): the layer with a model's scaling folded into it."""

    origin: tf.Tensor  # (features,)
    kernel: tf.Tensor  # (units, features), in the dtype to compute in
    bias: tf.Tensor  # (units,), likewise
    activation: str

    @classmethod
    def of(
        cls, scaling: Scaling, kernel: Any, bias: Any, activation: str, dtype: tf.DType
    ) -> "Hidden":
        kernel = tf.transpose(kernel) / scaling.scale
        # float32 rows are centred on a point that they can hold, and the bias makes up the rest.
        origin = tf.cast(tf.cast(scaling.mean, dtype), kernel.dtype)
        bias = bias + tf.linalg.matvec(kernel, origin - scaling.mean)
        return cls(origin, tf.cast(kernel, dtype), tf.cast(bias, dtype), activation)

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        """Hᵀ, (units, rows). This way round, a strip of units is a view and not a copy."""
        dtype = self.kernel.dtype
        x = distances.centred(tf.cast(x, dtype) if dtype == tf.float64 else x, self.origin, dtype)
        return ACTIVATIONS[self.activation](distances.product(self.kernel, x) + self.bias[:, None])


@keras.saving.register_keras_serializable(saving.PACKAGE)
class RandomFeatures(Layer):
    """g(XW + b) with fixed random W and b, (..., features) → (..., units), for any Keras model.

    Args:
        units: how many.
        activation: "sigmoid", "relu", "sin", "tanh" or "leaky_relu" (slope 0.1).
        random_type: "normal" or "uniform", scaled for inputs of variance 1.
        seed: fixes the weights.
    """

    def __init__(
        self,
        units: int,
        activation: str = "sigmoid",
        *,
        random_type: str = "normal",
        seed: int | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(**keywords)
        self.units = checks.integer("units", units)
        self.activation = checks.choice("activation", activation, ACTIVATIONS)
        self.random_type = checks.choice("random_type", random_type, RANDOM_TYPES)
        self.seed = seed

    def build(self, input_shape: Sequence[Any]) -> None:
        features, rng = input_shape[-1], np.random.default_rng(checks.some_seed(self.seed))
        drawn = draw(features, self.units, self.activation, self.random_type, rng)
        self.kernel, self.bias = (
            self.add_weight(
                shape=values.shape,
                initializer=keras.initializers.Constant(values),
                trainable=False,
                name=name,
            )
            for name, values in zip(("kernel", "bias"), drawn, strict=True)
        )
        self.input_spec = keras.InputSpec(min_ndim=2, axes={-1: features})

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return ACTIVATIONS[self.activation](keras.ops.matmul(x, self.kernel) + self.bias)

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("units", "activation", "random_type", "seed")}
        return super().get_config() | own
