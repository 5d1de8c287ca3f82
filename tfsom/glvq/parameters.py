"""A trained GLVQ model as a value."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import blocks, classifier, graphs
from tfsom.core.calibration import CalibrationRows
from tfsom.core.data.rows import Rows
from tfsom.core.distribute import replicas
from tfsom.core.layers import SavedValue
from tfsom.core.limits import Limits
from tfsom.core.scaling import Scaling
from tfsom.core.training.optimizer import KerasOptimizer
from tfsom.core.training.trainer import mean_loss_and_accuracy
from tfsom.glvq import cost, layers, metrics


@dataclasses.dataclass(frozen=True)
class Continuation:
    """What the next `partial_fit` goes on from."""

    slots: tuple[Any, ...] = ()  # the optimizer's, if the last fit was partial too
    calibration: CalibrationRows = dataclasses.field(default_factory=CalibrationRows)
    optimizer: KerasOptimizer | None = None  # kept for its graph


class OptimizerSlots(SavedValue):
    """Saves the slots of a `Continuation`, and none of the user's rows."""

    empty = Continuation()

    def save_own_variables(self, store: Any) -> None:
        for place, slot in enumerate(self.value.slots):
            store[str(place)] = np.asarray(slot)

    def load_own_variables(self, store: Any) -> None:
        self.value = Continuation(
            tuple(np.asarray(store[str(i)]) for i in range(len(store.keys())))
        )


class Parameters(NamedTuple):
    weights: tuple[Any, ...]  # the scaled prototypes, and Ω if there is one
    placed: Any  # (classes,) int32: 1 for those whose prototypes have a position yet
    sharpness: Any
    scaling: Scaling
    limits: Limits
    continuation: Continuation
    classes: np.ndarray
    prototype_classes: np.ndarray
    slope: float

    @property
    def rivalry(self) -> cost.Rivalry:
        return cost.Rivalry.of(self.prototype_classes, np.asarray(self.placed) > 0, self.slope)

    def by_class(self, x: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """`layers.by_class` for unscaled rows; a class not yet met is infinitely far."""
        members = cost.members(self.prototype_classes)
        return _by_class(
            self.limits.compressed(x), self.scaling, members, self.placed, *self.weights
        )

    def scores(self, x: Any) -> tf.Tensor:
        # Like the cost, probabilities then depend only on ratios of distances.
        return -tf.math.log(self.by_class(x)[0] + cost.TINY_DISTANCE)

    def measure(self, rows: Rows) -> dict[str, float]:
        scaled = (
            batch._replace(x=self.scaling(self.limits.compressed(batch.x)))
            for batch in rows.batches()
        )
        batches = (classifier.encoded(batch, self.classes) for batch in scaled)
        sums = replicas.sum_over(replicas.Towers(), cost.sums, batches, self.rivalry, *self.weights)
        return mean_loss_and_accuracy(sums[0])

    def outputs(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        return classifier.outputs(self, x)


@graphs.traced
def _by_class(
    x: tf.Tensor, scaling: Scaling, members: tf.Tensor, placed: tf.Tensor, *weights: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:

    def both(block: tf.Tensor) -> tf.Tensor:
        squared, nearest = layers.by_class(scaling(block), members, *weights)
        squared = tf.where(placed > 0, squared, np.inf)
        return tf.concat([squared, tf.cast(nearest, tf.float64)], axis=1)

    size = tf.size(members) + metrics.values_per_row(weights[0], weights[-1])
    joined = blocks.map_rows(both, x, size, tf.float64, 2 * tf.size(placed))
    squared, nearest = tf.split(joined, 2, axis=1)
    return squared, tf.cast(nearest, tf.int32)
