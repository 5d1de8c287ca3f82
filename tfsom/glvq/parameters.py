"""A trained GLVQ model as a value."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import blocks, classifier, devices, graphs
from tfsom.core.calibration import Outcomes
from tfsom.core.data.rows import Rows
from tfsom.core.export import portable
from tfsom.core.layers import SavedValue
from tfsom.core.limits import Limits
from tfsom.core.scaling import Scaling
from tfsom.core.training.optimizer import KerasOptimizer
from tfsom.glvq import cost, layers, metrics
from tfsom.glvq.rehearsal import Summary


@dataclasses.dataclass(frozen=True)
class Continuation:
    """What the next `partial_fit` goes on from."""

    slots: tuple[Any, ...] = ()  # the optimizer's, if the last fit was partial too
    outcomes: Outcomes = dataclasses.field(default_factory=Outcomes)
    summary: Summary | None = None  # if all fits so far were partial
    optimizer: KerasOptimizer | None = None  # kept for its graph


class OptimizerSlots(SavedValue):
    """Saves a `Continuation`."""

    empty = Continuation()

    def save_own_variables(self, store: Any) -> None:
        for place, slot in enumerate(self.value.slots):
            store[str(place)] = np.asarray(slot)
        self.value.outcomes.save(store)
        for name, values in self.value.summary._asdict().items() if self.value.summary else []:
            store[name] = values

    def load_own_variables(self, store: Any) -> None:
        arrays = {name: np.asarray(store[name]) for name in store.keys()}  # noqa: SIM118
        outcomes = Outcomes.take_from(arrays)
        summary = Summary(*map(arrays.pop, Summary._fields)) if "mass" in arrays else None
        self.value = Continuation(
            tuple(arrays[str(i)] for i in range(len(arrays))), outcomes, summary
        )


class Parameters(NamedTuple):
    weights: tuple[Any, ...]  # the scaled prototypes, and Ω if there is one
    placed: Any  # (classes,) int32: 1 for those whose prototypes have a position yet
    calibration: Any
    scaling: Scaling
    limits: Limits
    continuation: Continuation
    classes: np.ndarray
    prototype_classes: np.ndarray
    slope: float

    def by_class(self, x: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """`layers.by_class` for unscaled rows; a class not yet met is infinitely far."""
        members = cost.members(self.prototype_classes)
        return _by_class(
            self.limits.compressed(x), self.scaling, members, self.placed, *self.weights
        )

    def scores(self, x: Any) -> tf.Tensor:
        # Like the cost, probabilities then depend only on ratios of distances.
        scores = -tf.math.log(self.by_class(x)[0] + cost.TINY_DISTANCE)
        # In LiteRT, the logarithm of infinity is finite.
        return tf.where(self.placed > 0, scores, -np.inf) if devices.current().runtime else scores

    def measure(self, rows: Rows) -> dict[str, float]:
        def costs(scores: np.ndarray, y: np.ndarray) -> tf.Tensor:
            squared, each = np.exp(np.minimum(-scores, 690)) - cost.TINY_DISTANCE, np.arange(len(y))
            own, squared[each, y] = squared[each, y], 1e300
            return cost.cost(own, squared.min(axis=1), self.slope)

        return classifier.measure(self, rows, costs)

    def outputs(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        return classifier.outputs(self, x)

    def as_portable(self) -> portable.Portable:
        (mean, scale), rng = self.scaling.as_arrays(), np.random.default_rng(0)
        prototypes, *omega = self.weights
        placed = prototypes.numpy()[self.placed.numpy()[self.prototype_classes] > 0]
        # Without a scaling, the prototypes themselves hold the data's offset.
        middle = np.median(placed, axis=0)
        origin = mean + scale * middle
        centred = self._replace(
            weights=(prototypes - middle, *omega),
            scaling=Scaling(0 * self.scaling.mean, self.scaling.scale),
            limits=self.limits.shifted(origin),
        )
        # Probabilities change fastest between prototypes.
        ends = rng.choice(placed, (2, portable.EXAMPLES))
        between = ends[0] + rng.uniform(0.1, 0.9, (portable.EXAMPLES, 1)) * (ends[1] - ends[0])
        between += rng.normal(0, 0.1 * np.sqrt(placed.var(axis=0).mean()), between.shape)
        examples = mean + scale * between
        if (scale != 1).any():  # The scaling then tells how far the rows spread.
            examples = np.r_[examples, portable.examples(self.scaling, self.limits)]
        remedy = 'Fit it with `standardize="auto"`'
        return classifier.as_portable(self, centred, origin, examples, remedy)


@graphs.traced
def _by_class(
    x: tf.Tensor, scaling: Scaling, members: tf.Tensor, placed: tf.Tensor, *weights: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:

    def both(block: tf.Tensor) -> tf.Tensor:
        squared, nearest = layers.by_class(scaling(block), members, *weights)
        squared = tf.where(placed > 0, squared, np.inf)
        return tf.concat([squared, tf.cast(nearest, squared.dtype)], axis=1)

    size = tf.size(members) + metrics.values_per_row(weights[0], weights[-1])
    joined = blocks.map_rows(both, x, size, tf.float64, 2 * tf.size(placed))
    squared, nearest = tf.split(joined, 2, axis=1)
    return squared, tf.cast(nearest, tf.int32)
