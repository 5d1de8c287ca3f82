"""The ELM for classes."""

import dataclasses
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import classifier, saving
from tfsom.core.calibration import CALIBRATION_ROWS, CalibrationRows
from tfsom.core.data import sampling
from tfsom.core.data.rows import Batch, Rows, concatenate
from tfsom.core.scaling import Scaling
from tfsom.core.training.trainer import Logs, Request, Trainer
from tfsom.elm.model import ELM
from tfsom.elm.options import ClassifierOptions
from tfsom.elm.parameters import Layers, Statistics
from tfsom.elm.trainer import ELMTrainer, Targets


class Parameters(NamedTuple):
    layers: Layers
    penalty: Any  # λ = 1 / C
    statistics: Statistics
    sharpness: Any
    classes: np.ndarray

    def scores(self, x: Any) -> tf.Tensor:
        return self.layers(x)

    def measure(self, rows: Rows) -> Logs:
        return classifier.measure(self, rows, _squared_errors)

    def outputs(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        return classifier.outputs(self, x)


@keras.saving.register_keras_serializable(saving.PACKAGE)
class ELMClassifier(ELM, classifier.Classifier):
    """An `ELM` whose targets T are one-hot rows. `y` holds labels of any type, or one-hot rows.

    It takes the options of `ELM`, and `class_weight`: "balanced", or a dict from label to weight.
    """

    options_type = ClassifierOptions

    def _add_weights(self, width: int, **layout: Any) -> None:
        self._add_hidden_and_output(width, len(self._add_classes(layout)))

    def _holders(self) -> Parameters:
        return Parameters(*self._shared_holders(), self.sharpness, self._classes)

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

    def _completed(self, layers: Layers, penalty: Any, statistics: Statistics) -> Parameters:
        earlier, classes = self.request.earlier, self.layout["classes"]
        sample = sampling.fixed_sample(self.sample, CALIBRATION_ROWS)
        rows = earlier.statistics.calibration if earlier else CalibrationRows(from_start=True)
        rows = rows.then(classifier.encoded(concatenate(list(sample.batches())), classes))
        spare = max(self.solution.spare, 1e-6)
        sharpness = rows.sharpness(
            layers.roughly().__call__, earlier.sharpness if earlier else 1, spare
        )
        statistics = dataclasses.replace(statistics, calibration=rows)
        return Parameters(layers, penalty, statistics, sharpness, classes)


def _squared_errors(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.sum((scores - _one_hot(y, scores.shape[1])) ** 2, axis=1)


def _one_hot(y: np.ndarray, classes: int) -> np.ndarray:
    return (y[:, None] == np.arange(classes)).astype(np.float32)
