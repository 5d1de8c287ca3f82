"""The ELM for classes."""

import dataclasses
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import sampling, saving, training
from tfsom.core.calibration import CALIBRATION_ROWS
from tfsom.core.checks import DataError
from tfsom.core.classifier import Classifier
from tfsom.core.rows import ArrayRows, Batch, Rows, concatenate
from tfsom.core.scaling import Scaling
from tfsom.elm.model import ELM
from tfsom.elm.options import ClassifierOptions
from tfsom.elm.trainer import Targets


@keras.saving.register_keras_serializable(saving.PACKAGE)
class ELMClassifier(ELM, Classifier):
    """An `ELM` whose targets T are one-hot rows. `y` holds labels of any type, or one-hot rows.

    It takes the options of `ELM`, and `class_weight`: "balanced", or a dict from label to weight.
    """

    options_type = ClassifierOptions

    def _add_weights(self, width: int, **layout: Any) -> None:
        self._add_hidden_and_output(width, len(self._add_classes(layout)))

    def _scores(self, x: Any) -> tf.Tensor:
        return self._values(x)

    def _labels(self, y: Any) -> Any:
        if not _is_matrix(y):
            return y
        binary = y.dtype.kind in "biuf" and np.isin(y, [0, 1]).all()
        if not binary or (y.sum(axis=1) != 1).any():
            raise DataError("`y` has several columns, so each row must be one-hot: one 1, and 0s.")
        return y.argmax(axis=1)

    def _targets(self, rows: Rows, request: training.Request) -> Targets:
        first = next(rows.pieces()).y
        if _is_matrix(first):
            numbers = np.arange(first.shape[1])
            if request.classes is not None and not np.array_equal(request.classes, numbers):
                raise DataError("One-hot rows stand for the classes 0, 1, 2, …. Omit `classes`.")
            request = dataclasses.replace(request, classes=numbers)
        classes, factors = self._find_classes(rows, request)

        def encode(batch: Batch) -> Batch:
            x, y, weight = self._encoded(batch, classes, factors)
            return Batch(x, _one_hot(y, len(classes)), weight)

        return Targets({"classes": classes}, Scaling.identity(len(classes)), encode)

    def _calibrate(self, sample: ArrayRows, spare_share: float, resumes: bool) -> None:
        sample = sampling.fixed_sample(sample, CALIBRATION_ROWS)
        rows = self._encoded(concatenate(list(sample.batches())), self._classes)
        self._fit_sharpness(self._with_recent(rows, resumes), max(spare_share, 1e-6))

    def _measure(self, rows: Rows) -> training.Logs:
        return self._measure_by(_squared_errors, rows)


def _squared_errors(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.sum((scores - _one_hot(y, scores.shape[1])) ** 2, axis=1)


def _is_matrix(y: np.ndarray | None) -> bool:
    return y is not None and y.ndim == 2 and y.shape[1] > 1


def _one_hot(y: np.ndarray, classes: int) -> np.ndarray:
    return (y[:, None] == np.arange(classes)).astype(np.float32)
