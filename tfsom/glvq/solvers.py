"""Two ways to lower the cost. Both work on scaled rows whose `y` are class positions."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import devices, graphs
from tfsom.core.distribute import replicas
from tfsom.core.training.optimizer import Adam, Descent, KerasOptimizer, Tensors
from tfsom.core.training.trainer import Logs, mean_loss_and_accuracy
from tfsom.glvq import cost, lbfgs

STEPS_PER_EPOCH = 5
DEFAULT_RATE = 0.02
# Up to so many rows × (prototypes + features), one thread is as fast as several.
SERIAL_VALUES = 2**19


def measure(rows: replicas.Placed, rivalry: cost.Rivalry, weights: Tensors) -> Logs:
    """The mean cost and the accuracy."""
    return mean_loss_and_accuracy(replicas.sum_of(cost.sums, rows, rivalry, *weights)[0])


def lbfgs_slots(weights: Tensors) -> lbfgs.Search:
    return lbfgs.start(np.concatenate([np.ravel(weight) for weight in weights]), 3)


def lbfgs_epoch(
    descent: Descent, rows: replicas.Placed, rivalry: cost.Rivalry, epochs: int = 1
) -> tuple[Descent, Logs]:
    """Five steps on all rows for each epoch."""
    values = len(rows.parts[0].x) * sum(descent.weights[0].shape)
    lone_cpu = rows.towers.alone and not devices.current().gpu
    small = lone_cpu and rivalry.dense and values < SERIAL_VALUES
    descent = (_serial_steps if small else _steps)(
        descent, rows, rivalry, small, np.int32(epochs * STEPS_PER_EPOCH)
    )
    return descent, mean_loss_and_accuracy(descent.slots[1])


def _lbfgs_steps(
    descent: Descent,
    rows: replicas.Placed,
    rivalry: cost.Rivalry,
    one_block: bool,
    steps: tf.Tensor,
) -> Descent:
    sizes, shapes = ([f(weight) for weight in descent.weights] for f in (tf.size, tf.shape))

    def weights_at(point: tf.Tensor) -> Tensors:
        return tuple(map(tf.reshape, tf.split(point, sizes, num=len(sizes)), shapes))

    def means(point: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        sums = cost.block_sums if one_block else cost.sums
        totals, *gradients = replicas.sum_of(sums, rows, rivalry, *weights_at(point))
        gradient = tf.concat([tf.reshape(part, [-1]) for part in gradients], axis=0)
        return totals / totals[2], gradient / totals[2]

    search = lbfgs.descend(means, lbfgs.Search(*descent.slots), steps)
    return Descent(weights_at(search.point), search)


_steps, _serial_steps = graphs.lean(_lbfgs_steps), graphs.serial(_lbfgs_steps)


def minibatch_epoch(
    descent: Descent,
    rows: replicas.Placed,
    rivalry: cost.Rivalry,
    optimizer: Adam | KerasOptimizer,
    order: np.ndarray,
    size: int,
    rate: float,
) -> tuple[Descent, Logs]:
    """One pass in this `order`. As in Keras, the logs are means over its steps."""
    steps = -(-len(order) // size)
    # Batches of about one size, each divided by the same number, so that all rows count fairly.
    batches = np.pad(order, (0, -len(order) % steps), constant_values=-1).reshape(-1, steps).T
    shared = rows, np.float64(len(order) / steps), rivalry
    descent, sums = optimizer.run(_gradients, descent, batches, np.full(steps, rate), *shared)
    return descent, mean_loss_and_accuracy(sums)


def _gradients(
    descent: Descent,
    chosen: tf.Tensor,
    _: tf.Tensor,
    rows: replicas.Placed,
    per_batch: tf.Tensor,
    rivalry: cost.Rivalry,
) -> tuple[Any, ...]:
    sums, *gradients = replicas.sum_of(cost.sums, rows.at(chosen), rivalry, *descent.weights)
    return sums, tuple(part / per_batch for part in gradients), ()
