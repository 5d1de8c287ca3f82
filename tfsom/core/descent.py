"""Steps of a Keras optimizer, from gradients that were summed over the towers."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import graphs


class Descent:
    """Makes the optimizer, by name or from its config, on the strategy of the variables."""

    def __init__(
        self,
        strategy: tf.distribute.Strategy,
        variables: Sequence[keras.Variable],
        optimizer: Any,
        learning_rate: float | None,
    ) -> None:
        self.strategy, self.variables = strategy, variables
        with strategy.scope():
            self.optimizer = keras.optimizers.get(optimizer)
            if learning_rate:
                self.optimizer.learning_rate = learning_rate
            self.optimizer.build(variables)

    def weights(self) -> list[tf.Tensor]:
        return list(map(graphs.read, self.variables))

    def state(self) -> list[np.ndarray]:
        """The optimizer's step count, rate and momentum."""
        return [variable.numpy() for variable in self.optimizer.variables]

    def resume(self, state: list[np.ndarray]) -> None:
        self.optimizer.set_weights(state)

    def step(self, rows: tf.Tensor, *sums: tf.Tensor) -> None:
        """One step along `sums` / `rows`, in TensorFlow ops."""

        @tf.autograph.experimental.do_not_convert
        def on_replica() -> None:
            # The optimizer adds up what the replicas hand it.
            share = rows * self.strategy.num_replicas_in_sync
            pairs = zip(sums, self.variables, strict=True)
            self.optimizer.apply([tf.reshape(s / share, v.shape) for s, v in pairs], self.variables)

        self.strategy.run(on_replica)
