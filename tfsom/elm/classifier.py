"""The ELM for classes."""

import dataclasses
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import calibration, classifier, labels, saving
from tfsom.core.calibration import Outcomes
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.data.values import float_type
from tfsom.core.export import portable
from tfsom.core.scaling import Scaling
from tfsom.core.training.trainer import Logs, Request, Trainer
from tfsom.elm import solve
from tfsom.elm.model import ELM
from tfsom.elm.options import ClassifierOptions
from tfsom.elm.parameters import FLOAT32_REMEDY, Layers, Statistics
from tfsom.elm.trainer import ELMTrainer, Targets

# Below this, rows are fitted so closely that their errors say nothing of new rows.
LEAST_SPARE = 0.05


class Parameters(NamedTuple):
    layers: Layers
    penalty: Any  # λ = 1 / C
    statistics: Statistics
    calibration: Any
    classes: np.ndarray

    @property
    def scaling(self) -> Scaling:
        return self.layers.scaling

    @property
    def limits(self) -> Any:
        return self.layers.limits

    def scores(self, x: Any) -> tf.Tensor:
        return self.layers(x)

    def measure(self, rows: Rows) -> Logs:
        return classifier.measure(self, rows, _squared_errors)

    def outputs(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        return classifier.outputs(self, x)

    def as_portable(self) -> portable.Portable:
        centred, origin = self._replace(layers=self.layers.centred()), self.scaling.mean.numpy()
        examples = portable.examples(self.scaling, self.limits)
        return classifier.as_portable(self, centred, origin, examples, FLOAT32_REMEDY)


@keras.saving.register_keras_serializable(saving.PACKAGE)
class ELMClassifier(ELM, classifier.Classifier):
    """An `ELM` whose targets T are one-hot rows. `y` holds labels of any type, or one-hot rows.

    It takes the options of `ELM`, and `class_weight`: "balanced", or a dict from label to weight.
    """

    options_type = ClassifierOptions

    def _add_weights(self, width: int, **layout: Any) -> None:
        self._add_hidden_and_output(width, len(self._add_classes(layout)), layout)

    def _holders(self) -> Parameters:
        return Parameters(*self._shared_holders(), self._calibration(), self._classes)

    def _trainer(self, request: Request) -> Trainer:
        return _Trainer(self.options, request)


class _Trainer(ELMTrainer):
    options: ClassifierOptions

    def _targets(self) -> Targets:
        classes, factors = classifier.find_classes(
            self.rows, self.request, self.options.class_weight
        )

        def encode(batch: Batch) -> Batch:
            x, y, weight, _ = classifier.encoded(batch, classes, factors)
            return Batch(x, _one_hot(y, len(classes)), weight)

        return Targets({"classes": classes}, Scaling.identity(len(classes)), encode)

    def _earlier_statistics(self) -> Statistics | None:
        earlier, classes = self.request.earlier, self.layout["classes"]
        if not earlier or len(earlier.classes) == len(classes):
            return super()._earlier_statistics()
        return earlier.statistics.for_classes(labels.encode(earlier.classes, classes), len(classes))

    def _completed(self, layers: Layers, penalty: Any, statistics: Statistics) -> Parameters:
        request, classes = self.request, self.layout["classes"]
        rows = self.held.replace(classifier.encoded(self.held.data, classes))
        as_they_are = not (request.partial or request.class_weight or self.options.class_weight)
        rare = calibration.rare_classes(rows.data.y, rows.data.weight) if as_they_are else ()
        sample = calibration.sample(rows, rare)
        sample = sample._replace(x=sample.x.astype(float_type(sample.x.dtype)))
        if (
            self.solution.spare < LEAST_SPARE
            and self.sums.has_rows
            and self.sums.rows <= self.units
        ):
            outcomes = Outcomes(self._each_left_out(), from_start=True)
        else:
            latest = self._as_if_left_out(layers, sample)
            outcomes = self.before.outcomes.then(latest) if self.before else Outcomes(latest, True)
        earlier = request.earlier and request.earlier.calibration.for_classes(
            labels.encode(request.earlier.classes, classes), len(classes)
        )
        reach = calibration.reach(self.scaling, self.limits.compressed(sample.x))
        found = outcomes.calibration(reach, earlier, rare)
        statistics = dataclasses.replace(
            statistics, outcomes=outcomes if request.partial else Outcomes()
        )
        return Parameters(layers, penalty, statistics, found, classes)

    def _as_if_left_out(self, layers: Layers, rows: Batch) -> Batch:
        """A fit leaves its own rows only a share of the errors that they would have as new rows."""
        scores = layers.roughly()(rows.x).numpy()
        targets = _one_hot(rows.y, scores.shape[1])
        return rows._replace(x=targets + (scores - targets) / max(self.solution.spare, 1e-6))

    def _each_left_out(self) -> Batch:
        sums = self.sums.without_repeats()
        targets = sums.matrix[:, sums.units :]
        roots = targets.max(axis=1)
        scores = solve.left_out(sums, self.solution.penalty) / roots[:, None]
        return Batch(scores, targets.argmax(axis=1), roots**2)


def _squared_errors(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.sum((scores - _one_hot(y, scores.shape[1])) ** 2, axis=1)


def _one_hot(y: np.ndarray, classes: int) -> np.ndarray:
    return (y[:, None] == np.arange(classes)).astype(np.float32)
