"""The feed-forward network: one hidden layer and a softmax."""

import dataclasses

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import checks
from tfsom.core.data.rows import Batch
from tfsom.core.search import distances

ACTIVATIONS = {"relu": tf.nn.relu, "sigmoid": tf.sigmoid, "tanh": tf.tanh}
MOST_UNITS = 2**16


@dataclasses.dataclass(eq=False)
class NetworkOptions:
    """See `NetworkClassifier`."""

    hidden_units: int
    activation: str
    learning_rate: float

    def __post_init__(self) -> None:
        self.hidden_units = checks.integer("hidden_units", self.hidden_units)
        if self.hidden_units > MOST_UNITS:
            raise ValueError(
                f"`hidden_units` may be at most {MOST_UNITS:,}. Received: {self.hidden_units:,}"
            )
        checks.choice("activation", self.activation, ACTIVATIONS)
        self.learning_rate = checks.number("learning_rate", self.learning_rate, "(0, inf)")


def check_room(features: int, options: NetworkOptions) -> None:
    """Refuse a network whose W₁, its gradient and Adam's two moments would not fit."""
    what = f"Training {features:,} features × {options.hidden_units:,} units"
    checks.room_for(what, 16.0 * features * options.hidden_units, "Use fewer units.")


class Network(keras.layers.Layer):
    """Holds W₁, b₁, W₂ and b₂."""

    def __init__(self, features: int, options: NetworkOptions, classes: int) -> None:
        super().__init__(name="network", dtype="float32")
        for name, shape in {
            "hidden": (features, options.hidden_units),
            "output": (options.hidden_units, classes),
        }.items():
            self.add_weight(shape=shape, initializer="zeros", name=f"{name}_kernel")
            self.add_weight(shape=shape[1:], initializer="zeros", name=f"{name}_bias")
        self.built = True


def random_weights(
    features: int, options: NetworkOptions, classes: int, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    shapes = (features, options.hidden_units), (options.hidden_units, classes)
    first, second = (rng.normal(size=shape) / shape[0] ** 0.5 for shape in shapes)
    # Above 0, or a ReLU would pass no gradient to features that start at 0.
    weights = first, np.full(len(second), 0.1), second, np.zeros(classes)
    return tuple(weight.astype(np.float32) for weight in weights)


def logits(x: tf.Tensor, activation: str, *weights: tf.Tensor) -> tf.Tensor:
    """g(x W₁ + b₁) W₂ + b₂, (rows, classes)."""
    hidden = ACTIVATIONS[activation](tf.nn.bias_add(x @ weights[0], weights[1]))
    return tf.nn.bias_add(hidden @ weights[2], weights[3])


def sums(batch: Batch, activation: str, *weights: tf.Tensor) -> list[tf.Tensor]:
    """Weighted sums: [cross-entropy, correct rows, 1], then the gradients for x and each weight.

    `batch.y`, (rows, classes), is each row's weight as each class.
    """
    share = tf.reduce_sum(batch.y, axis=1)
    targets = batch.y * tf.math.reciprocal_no_nan(share)[:, None]
    with tf.GradientTape() as tape:
        tape.watch([batch.x, *weights])
        scores = logits(batch.x, activation, *weights)
        loss = tf.reduce_sum(share * tf.nn.softmax_cross_entropy_with_logits(targets, scores))
    correct = distances.in_each_row(batch.y, tf.argmax(scores, axis=1, output_type=tf.int32))
    totals = tf.stack([loss, tf.reduce_sum(correct), tf.reduce_sum(share)])
    return [totals, *tape.gradient(loss, [batch.x, *weights])]
