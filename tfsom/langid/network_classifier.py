"""The language network alone, as a classifier of numeric rows."""

import dataclasses
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import blocks, calibration, classifier, graphs, labels, saving, scaling, standardize
from tfsom.core.calibration import CALIBRATION_ROWS, Outcomes
from tfsom.core.classifier import Classifier
from tfsom.core.data import sampling
from tfsom.core.data.arrays import ArrayRows
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.distribute import replicas
from tfsom.core.export import portable
from tfsom.core.limits import Limits
from tfsom.core.training.optimizer import Adam, Descent, pace
from tfsom.core.training.trainer import Logs, Request, Stopping, Trainer, mean_loss_and_accuracy
from tfsom.langid import network

LEAST_STEPS = 20


@dataclasses.dataclass(eq=False)
class Options(network.NetworkOptions):
    class_weight: Any
    standardize: bool | str

    def __post_init__(self) -> None:
        super().__post_init__()
        self.standardize = standardize.check_option(self.standardize)
        self.class_weight = labels.check_class_weight(self.class_weight)


class Parameters(NamedTuple):
    weights: tuple[Any, ...]  # W₁, b₁, W₂ and b₂, float32
    scaling: scaling.Scaling
    limits: Limits
    calibration: Any
    activation: str
    classes: np.ndarray

    def scores(self, x: Any) -> tf.Tensor:
        return _scores(self.limits.compressed(x), self.scaling, self.activation, *self.weights)

    def measure(self, rows: Rows) -> Logs:
        return classifier.measure(self, rows, _cross_entropies)

    def outputs(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        return classifier.outputs(self, x)

    def as_portable(self) -> portable.Portable:
        origin, examples = self.scaling.mean.numpy(), portable.examples(self.scaling, self.limits)
        centred = self._replace(
            scaling=self.scaling.shifted(origin), limits=self.limits.shifted(origin)
        )
        remedy = 'Fit it with `standardize="auto"`'
        return classifier.as_portable(self, centred, origin, examples, remedy)


@keras.saving.register_keras_serializable(saving.PACKAGE)
class NetworkClassifier(Classifier):
    """softmax(g(x W₁ + b₁) W₂ + b₂) on standardized rows, trained by Adam on the cross-entropy.

    Args:
        hidden_units: the columns of W₁.
        activation: g: "relu", "sigmoid" or "tanh".
        learning_rate: Adam's rate. It falls to 0 over the second half of the epochs.
        standardize: "auto" scales features robustly, True to variance 1, and False not at all.
        class_weight: "balanced", or a dict from label to weight.
        seed: fixes the result.
    """

    default_epochs = 20
    options_type = Options

    def __init__(
        self,
        hidden_units: int = 128,
        *,
        activation: str = "relu",
        learning_rate: float = 0.01,
        standardize: bool | str = "auto",
        class_weight: Any = None,
        seed: int | None = None,
        name: str | None = None,
        **unknown: Any,
    ) -> None:
        super().__init__(locals())

    def _add_weights(self, width: int, **layout: Any) -> None:
        self.scaling = scaling.Standardizer(width)
        self.network = network.Network(width, self.options, len(self._add_classes(layout)))
        self._add_limits(width)

    def _holders(self) -> Parameters:
        own = tuple(self.network.weights), self.scaling.holders(), self.limits.holders()
        return Parameters(*own, self._calibration(), self.options.activation, self._classes)

    def _trainer(self, request: Request) -> Trainer:
        return _Trainer(self.options, request)


def _cross_entropies(scores: np.ndarray, y: np.ndarray) -> tf.Tensor:
    return tf.nn.sparse_softmax_cross_entropy_with_logits(y, scores)


@graphs.traced
def _scores(x: tf.Tensor, scale: scaling.Scaling, activation: str, *weights: Any) -> tf.Tensor:
    def rows(block: tf.Tensor) -> tf.Tensor:
        logits = network.logits(scale(block, tf.float32), activation, *weights)
        return tf.cast(logits, scale.mean.dtype)

    return blocks.map_rows(
        rows, x, tf.reduce_sum(tf.shape(weights[0])), tf.float64, tf.size(weights[-1])
    )


class _Trainer(Trainer):
    """Its state is a `Descent`."""

    stopping, takes_steps = Stopping(), True

    def __init__(self, options: Options, request: Request) -> None:
        self.options, self.request, self.towers = (
            options,
            request,
            replicas.Towers(request.strategy),
        )
        network.check_room(request.rows.features.width, options)
        self.held, holds_all = sampling.hold(request.rows, 1, request.rng.spawn(1)[0])
        every = self.held if holds_all else request.rows
        self.classes, factors = classifier.find_classes(every, request, options.class_weight)
        self.layout = {"classes": self.classes}
        self.scaling, self.limits = self._scaling()
        self.offer_rate(request, options.learning_rate)
        _, y, weight, _ = classifier.encoded(self.held.data, self.classes, factors)
        x = np.concatenate([self.limits.compressed(batch.x) for batch in self.held.batches()])
        self.rows = self.towers.place(Batch(x, y, np.float32(weight / weight.mean())))
        sample = sampling.fixed_sample(request.validation or self.held, CALIBRATION_ROWS).data
        sample = classifier.encoded(sample._replace(x=sample.x.astype(np.float64)), self.classes)
        self.judged, self.reach = sample, calibration.reach(self.scaling, x)

    def _scaling(self) -> tuple[scaling.Scaling, Limits]:
        rows, option = self.request.rows, self.options.standardize
        if option == standardize.AUTO:
            return standardize.robust(rows, self.held)
        moments, limits = standardize.plain(self.towers, self.held, rows.extremes)
        identity = scaling.Scaling.identity(rows.features.width)
        return moments.scaling(rows.features) if option else identity, limits

    def preview(self) -> ArrayRows:
        return sampling.fixed_sample(self.held, CALIBRATION_ROWS)

    def start(self) -> Descent:
        shape = self.held.features.width, self.options, len(self.classes)
        weights = network.random_weights(*shape, self.request.rng)
        return Descent(weights, Adam().start(weights))

    def adopt(self, state: Descent, parameters: Parameters) -> Descent:
        return state._replace(weights=parameters.weights)

    def parameters(self, state: Descent) -> Parameters:
        model = Parameters(
            state.weights, self.scaling, self.limits, None, self.options.activation, self.classes
        )
        outcomes = Outcomes(self.judged._replace(x=model.scores(self.judged.x).numpy()))
        return model._replace(calibration=outcomes.calibration(self.reach, None))

    def run(self, state: Descent, first: int, last: int) -> tuple[Descent, list[Logs]]:
        request, count = self.request, len(self.held)
        size = min(request.step_rows(count), count)
        # Few rows go round several times, or an epoch would be a step or two.
        steps = max(-(-count // size), LEAST_STEPS)
        order = np.resize(request.rng_of(first).permutation(count), (steps, size))
        rates = np.full(steps, self.rate(self.options.learning_rate * pace(first / request.epochs)))
        shared = self.rows, self.scaling, self.options.activation
        state, sums = Adam().run(_gradients, state, order, rates, *shared)
        return state, [mean_loss_and_accuracy(sums)]


def _gradients(
    descent: Descent, chosen: tf.Tensor, _: tf.Tensor, rows: replicas.Placed, *shared: Any
) -> tuple[Any, ...]:
    sums, *gradients = replicas.sum_of(_sums, rows.at(chosen), *shared, *descent.weights)
    return sums, tuple(part / tf.cast(tf.size(chosen), tf.float32) for part in gradients), ()


@graphs.traced
def _sums(batch: Batch, scale: scaling.Scaling, activation: str, *weights: Any) -> list[tf.Tensor]:
    targets = tf.one_hot(batch.y, tf.size(weights[-1])) * batch.weight[:, None]
    totals, _, *gradients = network.sums(
        Batch(scale(batch.x, tf.float32), targets), activation, *weights
    )
    return [totals, *gradients]
