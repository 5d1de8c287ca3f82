"""The one loop over mini-batches, and the optimizers that it steps."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import graphs

Tensors = tuple[Any, ...]


class Descent(NamedTuple):
    """Weights with their optimizer's slots, and what else the steps change."""

    weights: Tensors
    slots: Tensors
    more: Tensors = ()


# From (descent, the step's part of the batches, its rate, *shared) to the sums [loss, correct,
# weight], the weights' gradients, and the new `more`.
Gradients = Callable[..., tuple[tf.Tensor, Tensors, Tensors]]


@dataclasses.dataclass(frozen=True)
class Adam:
    """Kingma and Ba (2015), with Keras' constants. All fits share its graphs.

    Keras' own works on variables, so each fit would trace anew, for longer than a small one runs.
    """

    def start(self, weights: Tensors) -> Tensors:
        """The number of steps, and the first and second moments."""
        zeros = tuple(np.zeros_like(weight) for weight in weights)
        return np.zeros((), zeros[0].dtype), *zeros, *zeros

    def run(
        self, gradients: Gradients, descent: Descent, batches: Any, rates: np.ndarray, *shared: Any
    ) -> tuple[Descent, tf.Tensor]:
        """One step for each of `rates`, on that row of `batches`. Also returns the summed sums."""
        return _shared_steps(self, gradients, descent, batches, rates, *shared)

    def update(self, descent: Descent, gradients: Tensors, rate: tf.Tensor) -> Descent:
        (count, *moments), size = descent.slots, len(gradients)
        count += 1
        rate = tf.cast(rate, count.dtype) * tf.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        means = [m + 0.1 * (g - m) for m, g in zip(moments[:size], gradients, strict=True)]
        squares = [v + 0.001 * (g * g - v) for v, g in zip(moments[size:], gradients, strict=True)]
        parts = zip(descent.weights, means, squares, strict=True)
        weights = tuple(w - rate * m / (tf.sqrt(v) + 1e-7) for w, m, v in parts)
        return Descent(weights, (count, *means, *squares), descent.more)


class KerasOptimizer:
    """A user's optimizer, as `Adam`, on variables of its own. It keeps its own learning rate."""

    def __init__(
        self, config: Any, rate: float | None, weights: Tensors, strategy: tf.distribute.Strategy
    ) -> None:
        self._strategy, self._steps = strategy, graphs.traced(_steps)
        with strategy.scope():
            self._variables = [
                keras.Variable(np.asarray(own), dtype="float64", name=name)
                for own, name in zip(weights, ("prototypes", "omega"), strict=False)
            ]
            self.keras = keras.optimizers.get(config)
            if rate:
                self.keras.learning_rate = rate
            self.keras.build(self._variables)

    def start(self, weights: Tensors) -> Tensors:
        return tuple(map(graphs.read, self.keras.variables))

    def resume(self, slots: Tensors) -> None:
        self.keras.set_weights([np.asarray(slot) for slot in slots])

    def run(
        self, gradients: Gradients, descent: Descent, batches: Any, rates: np.ndarray, *shared: Any
    ) -> tuple[Descent, tf.Tensor]:
        bare = descent._replace(slots=())
        descent, sums = self._steps(self, gradients, bare, batches, rates, *shared)
        return descent._replace(slots=self.start(descent.weights)), sums

    def update(self, descent: Descent, gradients: Tensors, rate: tf.Tensor) -> Descent:
        @tf.autograph.experimental.do_not_convert
        def on_replica() -> None:
            # The optimizer adds up what the replicas hand it.
            replicas = self._strategy.num_replicas_in_sync
            pairs = zip(gradients, self._variables, strict=True)
            self.keras.apply([tf.reshape(g / replicas, v.shape) for g, v in pairs], self._variables)

        for variable, weight in zip(self._variables, descent.weights, strict=True):
            variable.value.assign(tf.reshape(weight, variable.shape))
        self._strategy.run(on_replica)
        return descent._replace(weights=tuple(map(graphs.read, self._variables)))


def _steps(
    optimizer: Adam | KerasOptimizer,
    gradients: Gradients,
    descent: Descent,
    batches: Any,
    rates: tf.Tensor,
    *shared: Any,
) -> tuple[Descent, tf.Tensor]:
    def step(index: tf.Tensor, state: tuple[Descent, tf.Tensor]) -> tuple[Descent, tf.Tensor]:
        descent, earlier = state
        batch, rate = graphs.map_tuples(lambda own: tf.gather(own, index), (batches, rates))
        sums, found, more = gradients(descent, batch, rate, *shared)
        moved = optimizer.update(descent._replace(more=more), found, rate)
        return moved, earlier + tf.cast(sums, tf.float64)

    return graphs.repeat(step, (descent, tf.zeros([3], tf.float64)), tf.size(rates))


_shared_steps = graphs.lean(_steps)


def pace(progress: Any) -> Any:
    """The share of a learning rate: all for the first half of a fit, then falling to 0."""
    return np.minimum(1, 2 * (1 - progress))
