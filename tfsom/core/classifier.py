"""What the classifiers share: classes, labels and probabilities from scores, and accuracy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import calibration, labels, training
from tfsom.core.checks import DataError
from tfsom.core.model import Model
from tfsom.core.rows import Batch, Rows


class Classifier(Model):
    """Its probabilities are softmax(sharpness · scores), and a subclass supplies `_scores`."""

    labelled = True
    _recent = calibration.Recent()

    def _scores(self, x: Any) -> tf.Tensor:
        """(rows, classes) float64, highest for the predicted class; x is in the data's units."""
        raise NotImplementedError

    @property
    def classes(self) -> np.ndarray:
        """The labels, sorted; the order of the columns of `predict_proba`."""
        self._fitted_features()
        return self._classes.copy()

    def predict(self, x: Any, *, batch_size: int | None = None, verbose: Any = None) -> np.ndarray:
        """The label of each row. `verbose` is taken as in Keras, and unused."""
        return self.classes[self._by_scores(lambda scores: tf.argmax(scores, 1), x, batch_size)]

    def predict_proba(self, x: Any, *, batch_size: int | None = None) -> np.ndarray:
        """Calibrated probabilities, (rows, classes), in the order of `classes`."""
        return self._by_scores(self._probabilities, x, batch_size)

    def score(self, x: Any, y: Any = None, *, sample_weight: Any = None) -> float:
        """The share of rows that get their own label."""
        counts = self.confusion_matrix(x, y, sample_weight=sample_weight)
        return float(counts.trace() / counts.sum())

    def confusion_matrix(self, x: Any, y: Any = None, *, sample_weight: Any = None) -> np.ndarray:
        """Rows (or their weight) by true class down and predicted class across."""
        rows = self._read(x, y, sample_weight, labelled=True)
        batches = (self._encoded(batch, self._classes) for batch in rows.blocks(len(self._classes)))
        outcomes = ((b.y, np.argmax(self._scores(b.x), axis=1), b.weight) for b in batches)
        return labels.confusion(outcomes, len(self._classes))

    def _by_scores(self, function: Callable[[Any], Any], x: Any, batch_size: int | None) -> Any:
        width = len(self.classes)
        return self._by_rows(lambda rows: function(self._scores(rows)), x, batch_size, width)

    def _measure_by(self, losses: Callable[[Any, Any], Any], rows: Rows) -> training.Logs:
        """The accuracy, and the mean of `losses` of each row's scores and class position."""
        sums = np.zeros(3)
        for batch in rows.blocks(len(self._classes)):
            x, y, weight = self._encoded(batch, self._classes)
            scores = self._scores(x).numpy()
            sums += training.tally(losses(scores, y), scores.argmax(axis=1) == y, weight)
        return training.mean_loss_and_accuracy(sums)

    def _labels(self, y: Any) -> Any:
        """Targets as labels."""
        return y

    def _encoded(
        self, batch: Batch, classes: np.ndarray, factors: np.ndarray | None = None
    ) -> Batch:
        """The batch with class positions for `y`, and always a weight, times its class's factor."""
        y, weight = labels.encode(self._labels(batch.y), classes), batch.weighed().weight
        return Batch(batch.x, y, weight if factors is None else weight * factors[y])

    def _with_recent(self, rows: Batch, resumes: bool) -> calibration.Recent:
        """Rows to calibrate on, in the data's units and with class positions."""
        earlier = self._recent if resumes else calibration.Recent(from_start=True)
        return earlier.then(rows.weighed())

    def _fit_sharpness(self, recent: calibration.Recent, spare_share: float = 1.0) -> None:
        """A row left out of the fit would miss its one-hot target by 1 / `spare_share` as much."""
        assert recent.rows
        x, y, weight = recent.rows
        scores = self._scores(x).numpy()
        scores[np.arange(len(y)), y] -= 1 - spare_share
        found = calibration.sharpness(scores / spare_share, y, weight)
        # A few rows move the calibration of a loaded model only a little.
        trust = 1 if recent.from_start else len(y) / calibration.CALIBRATION_ROWS
        self._recent = recent
        self.sharpness.assign(found**trust * float(self.sharpness.numpy()) ** (1 - trust))

    def _probabilities(self, scores: tf.Tensor) -> tf.Tensor:
        return tf.nn.softmax(self.sharpness.value * scores)

    def _outputs(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        scores = tf.ensure_shape(self._scores(x), [x.shape[0], len(self._classes)])
        # A tensor holds numbers and text; other labels come out as their text.
        names = self._classes.astype(str) if self._classes.dtype.kind in "OMm" else self._classes
        return {
            "label": tf.gather(names, tf.argmax(scores, axis=1)),
            "probabilities": self._probabilities(scores),
        }

    def _find_classes(self, rows: Rows, request: training.Request) -> tuple[np.ndarray, np.ndarray]:
        """The classes of a fit, and the factor that `class_weight` gives each."""
        declared, validation = request.classes, request.validation
        if request.partial and self.options.class_weight == "balanced":
            raise ValueError("`partial_fit` cannot know 'balanced' class weights. Give a dict.")
        pieces = (piece._replace(y=self._labels(piece.y)) for piece in rows.pieces())
        found, totals = labels.count(pieces, rows.shared_by)
        classes = found if declared is None else labels.distinct(labels.as_labels(declared))
        if self.built:
            labels.encode(classes, self._classes)
            classes = self._classes
        if len(classes) < 2:
            raise DataError(f"A classifier needs two classes or more, but has one class: {classes}")
        for piece in validation.pieces() if validation else []:
            self._encoded(piece, classes)
        totals = np.bincount(labels.encode(found, classes), totals, len(classes))
        factors = labels.class_weights(self.options.class_weight, classes, totals)
        if not (factors * totals).any():
            raise DataError("With `class_weight`, every row has weight zero.")
        return classes, factors

    def _add_classes(self, layout: dict[str, Any]) -> np.ndarray:
        if "classes" not in layout:
            raise ValueError("A classifier gets its classes from `fit` or from `tfsom.load`.")
        self._classes: np.ndarray = layout["classes"]
        self.sharpness = self.add_weight(
            shape=(), initializer="ones", dtype="float64", trainable=False, name="sharpness"
        )
        return self._classes

    def get_build_config(self) -> dict[str, Any] | None:
        config = super().get_build_config()
        return config and config | {"classes": labels.to_config(self._classes)}

    def build_from_config(self, config: dict[str, Any]) -> None:
        super().build_from_config(config | {"classes": labels.from_config(config["classes"])})
