"""The language network alone, as a classifier of numeric rows."""

import dataclasses
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import graphs, labels, replicas, sampling, saving, scaling, training
from tfsom.core.calibration import CALIBRATION_ROWS
from tfsom.core.classifier import Classifier
from tfsom.core.descent import Descent
from tfsom.core.rows import ArrayRows, Batch, Rows, concatenate
from tfsom.langid import network

LEAST_STEPS = 20


@dataclasses.dataclass(eq=False)
class Options(network.NetworkOptions):
    class_weight: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        self.class_weight = labels.check_class_weight(self.class_weight)


@keras.saving.register_keras_serializable(saving.PACKAGE)
class NetworkClassifier(Classifier):
    """softmax(g(x W₁ + b₁) W₂ + b₂) on standardized rows, trained by Adam on the cross-entropy.

    Args:
        hidden_units: the columns of W₁.
        activation: g: "relu", "sigmoid" or "tanh".
        learning_rate: Adam's rate. It falls to 0 over the second half of the epochs.
        class_weight: "balanced", or a dict from label to weight.
        seed: fixes the result.
    """

    default_epochs = 20

    def __init__(
        self,
        hidden_units: int = 128,
        *,
        activation: str = "relu",
        learning_rate: float = 0.01,
        class_weight: Any = None,
        seed: int | None = None,
        name: str | None = None,
        **unknown: Any,
    ) -> None:
        options = Options(hidden_units, activation, learning_rate, class_weight)
        super().__init__(options, seed=seed, name=name, **unknown)

    def _add_weights(self, width: int, **layout: Any) -> None:
        self.scaling = scaling.Standardizer(width)
        self.network = network.Network(width, self.options, len(self._add_classes(layout)))

    def _trainer(self, request: training.Request) -> training.Trainer:
        return _Trainer(self, request)

    def _scores(self, x: Any) -> tf.Tensor:
        weights = map(graphs.read, self.network.weights)
        return _scores(x, self.scaling.read(), self.options.activation, *weights)

    def _measure(self, rows: Rows) -> training.Logs:
        return self._measure_by(_cross_entropies, rows)


def _cross_entropies(scores: np.ndarray, y: np.ndarray) -> tf.Tensor:
    return tf.nn.sparse_softmax_cross_entropy_with_logits(y, scores)


@graphs.traced
def _scores(x: tf.Tensor, scale: scaling.Scaling, activation: str, *weights: Any) -> tf.Tensor:
    def rows(block: tf.Tensor) -> tf.Tensor:
        return tf.cast(network.logits(scale(block, tf.float32), activation, *weights), tf.float64)

    return graphs.map_rows(
        rows, x, tf.reduce_sum(tf.shape(weights[0])), tf.float64, tf.size(weights[-1])
    )


class _Trainer(training.Trainer):
    def __init__(self, model: NetworkClassifier, request: training.Request) -> None:
        self.model, self.request = model, request
        network.check_room(request.rows.features.width, model.options)
        self.held, holds_all = sampling.hold(request.rows, 1, request.rng.spawn(1)[0])
        classes, factors = model._find_classes(self.held if holds_all else request.rows, request)
        self.keep_best = training.KeepBest(None, 0)
        self.layout = {"classes": classes}
        towers = replicas.Towers(model.distribute_strategy)
        self.scaling = scaling.moments(towers, self.held.batches()).scaling()
        rows = model._encoded(self.held.data, classes, factors)
        x = concatenate(list(self.held.batches())).x
        self.rows = Batch(*map(graphs.as_tensor, (x, rows.y, rows.weight / rows.weight.mean())))
        sample = sampling.fixed_sample(request.validation or self.held, CALIBRATION_ROWS).data
        sample = sample._replace(x=sample.x.astype(np.float64))
        self.recent = model._with_recent(model._encoded(sample, classes), resumes=False)

    def preview(self) -> ArrayRows:
        return sampling.fixed_sample(self.held, CALIBRATION_ROWS)

    def start(self) -> None:
        model = self.model
        model.scaling.write(self.scaling)
        model.network.set_weights(model.network.random_weights(self.request.rng))
        self.descent = Descent(model.distribute_strategy, model.network.weights, "adam", None)
        self.step = graphs.traced(self._step)

    def state(self) -> list[np.ndarray]:
        return self.descent.state()

    def resume(self, epoch: int, state: list[np.ndarray]) -> None:
        self.descent.resume(state)

    def calibrate(self) -> None:
        self.model._fit_sharpness(self.recent)

    def run_epoch(self, epoch: int) -> training.Logs:
        request, count = self.request, len(self.held)
        rate = self.model.options.learning_rate * network.pace(epoch / request.epochs)
        self.descent.optimizer.learning_rate = rate
        size = min(request.step_rows(count), count)
        # Few rows go round several times, or an epoch would be a step or two.
        steps = max(-(-count // size), LEAST_STEPS)
        order = np.resize(request.rng_of(epoch).permutation(count), (steps, size))
        totals = tf.zeros([3], tf.float64)
        for chosen in order:
            totals = self.step(totals, self.rows, chosen)
        return training.mean_loss_and_accuracy(totals)

    def _step(self, earlier: tf.Tensor, every: Batch, chosen: tf.Tensor) -> tf.Tensor:
        batch = Batch(*(tf.gather(part, chosen) for part in every))
        y = (
            tf.one_hot(batch.y, len(self.model._classes))
            * tf.cast(batch.weight, tf.float32)[:, None]
        )
        batch = Batch(self.scaling(batch.x, tf.float32), y)
        totals, _, *gradients = network.sums(self.descent, batch, self.model.options.activation)
        self.descent.step(tf.cast(tf.size(chosen), tf.float32), *gradients)
        return earlier + tf.cast(totals, tf.float64)
