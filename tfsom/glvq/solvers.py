"""Two ways to lower the cost. Both work on scaled rows whose `y` are class positions."""

import collections
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import graphs, replicas
from tfsom.core.descent import Descent
from tfsom.core.rows import ArrayRows, Batch
from tfsom.core.training import Logs, mean_loss_and_accuracy
from tfsom.glvq import cost, lbfgs
from tfsom.glvq.options import Options

STEPS_PER_EPOCH = 5
DEFAULT_RATE = 0.02


def measure(
    towers: replicas.Towers, batches: Iterable[Batch], contest: cost.Contest, weights: Any
) -> Logs:
    """The mean cost and the accuracy, for Keras `weights`."""
    sums = replicas.sum_over(towers, cost.sums, batches, contest, *map(graphs.read, weights))
    return mean_loss_and_accuracy(sums[0])


class FullBatch:
    """L-BFGS on all rows. An epoch is five of its steps."""

    def __init__(
        self,
        towers: replicas.Towers,
        variables: Sequence[keras.Variable],
        contest: cost.Contest,
        rows: ArrayRows,
    ) -> None:
        self._towers, self._variables, self._contest = towers, variables, contest
        self._shapes = [tuple(variable.shape) for variable in variables]
        self._batches = [Batch(*map(graphs.as_tensor, batch)) for batch in rows.batches()]
        self.resume([])

    def state(self) -> list[np.ndarray]:
        return [np.array(part) for part in zip(*self._pairs, strict=True)]

    def resume(self, state: list[np.ndarray]) -> None:
        """Descend from the variables as they are."""
        start = np.concatenate([variable.numpy().ravel() for variable in self._variables])
        self._pairs = collections.deque(zip(*state, strict=True), lbfgs.MEMORY)
        self._steps = lbfgs.descend(self._cost, start, self._pairs)
        self._latest = next(self._steps)

    def run_epoch(self) -> Logs:
        *_, self._latest = self._latest, *itertools.islice(self._steps, STEPS_PER_EPOCH)
        point, logs = self._latest
        for variable, value in zip(self._variables, self._unpack(point), strict=True):
            graphs.write(variable, value)
        return dict(logs)

    def _unpack(self, point: np.ndarray) -> list[np.ndarray]:
        """The prototypes, and Ω if there is one."""
        cut = math.prod(self._shapes[0])
        return list(map(np.reshape, (point[:cut], point[cut:]), self._shapes))

    def _cost(self, point: np.ndarray) -> tuple[float, np.ndarray, Logs]:
        weights = self._unpack(point)
        sums = replicas.sum_over(self._towers, cost.sums, self._batches, self._contest, *weights)
        totals, *gradients = (part.numpy() for part in sums)
        logs = mean_loss_and_accuracy(totals)
        return logs["loss"], np.concatenate([g.ravel() for g in gradients]) / totals[2], logs


class MiniBatches(Descent):
    """Steps of a Keras optimizer, whose momentum lasts from one `partial_fit` to the next."""

    def __init__(
        self,
        strategy: tf.distribute.Strategy,
        variables: Sequence[keras.Variable],
        options: Options,
    ) -> None:
        rate = options.learning_rate or (None if options.optimizer else DEFAULT_RATE)
        super().__init__(strategy, variables, options.optimizer or "adam", rate)
        self._step = graphs.traced(self._step_on)

    def run_epoch(
        self, rows: Batch, contest: cost.Contest, size: int, rng: np.random.Generator
    ) -> Logs:
        """One pass over tensors in random order. As in Keras, the logs are means over its steps."""
        count, totals = len(rows.x), tf.zeros([3], tf.float64)
        # Batches of one size, each divided by the same number, so that all rows count fairly.
        batches = np.array_split(rng.permutation(count), -(-count // size))
        per_batch = tf.constant(count / len(batches), tf.float64)
        for chosen in batches:
            totals = self._step(totals, rows, chosen, per_batch, contest)
        return mean_loss_and_accuracy(totals)

    def _step_on(
        self,
        totals: tf.Tensor,
        rows: Batch,
        chosen: tf.Tensor,
        per_batch: tf.Tensor,
        contest: cost.Contest,
    ) -> tf.Tensor:
        batch = Batch(*(tf.gather(part, chosen) for part in rows))
        towers = replicas.Towers(self.strategy)
        part, *gradients = replicas.sum_over(towers, cost.sums, [batch], contest, *self.weights())
        self.step(per_batch, *gradients)
        return totals + part
