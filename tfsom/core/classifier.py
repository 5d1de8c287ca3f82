"""What the classifiers share: classes, labels and probabilities from scores, and accuracy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import devices, graphs, labels
from tfsom.core.calibration import Calibration, Confidence
from tfsom.core.checks import DataError
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.export import float64, portable
from tfsom.core.numeric import NumericModel
from tfsom.core.scaling import Scaling
from tfsom.core.training.trainer import Logs, Request, mean_loss_and_accuracy, tally


class Classifier(NumericModel):
    """Its probabilities come from scores, by a `Calibration`.

    Its parameters have `classes`, `calibration`, `scaling`, `limits` and `scores(x)`, which are
    (rows, classes) float64.
    """

    labelled = True

    @property
    def classes(self) -> np.ndarray:
        """The labels, sorted; the order of the columns of `predict_proba`."""
        return self.snapshot().classes.copy()

    def predict(self, x: Any, *, batch_size: int | None = None, verbose: Any = None) -> np.ndarray:
        """The label of each row, masked if it has no values. `verbose` is unused."""
        own = self.snapshot()

        def decide(rows: np.ndarray) -> np.ndarray:
            return np.c_[_best(own, rows), own.limits.lacks_values(rows)]

        best, empty = self._by_rows(decide, x, batch_size, len(own.classes)).T
        return np.ma.masked_array(own.classes[best], empty) if empty.any() else own.classes[best]

    def predict_proba(self, x: Any, *, batch_size: int | None = None) -> np.ndarray:
        """Calibrated probabilities, (rows, classes), in the order of `classes`.

        They are NaN for a row that has no values.
        """
        own = self.snapshot()

        def probabilities(rows: np.ndarray) -> Any:
            found, empty = _answers(own, rows)[1], own.limits.lacks_values(rows)
            return np.where(empty[:, None], np.nan, found) if empty.any() else found

        return self._by_rows(probabilities, x, batch_size, len(own.classes) + len(own.scaling.mean))

    def score(self, x: Any, y: Any = None, *, sample_weight: Any = None) -> float:
        """The share of rows that get their own label."""
        counts = self.confusion_matrix(x, y, sample_weight=sample_weight)
        return float(counts.trace() / counts.sum())

    def confusion_matrix(self, x: Any, y: Any = None, *, sample_weight: Any = None) -> np.ndarray:
        """Rows (or their weight) by true class down and predicted class across."""
        own, rows = self.snapshot(), self._read(x, y, sample_weight, labelled=True)
        batches = (encoded(block, own.classes) for block in rows.blocks(len(own.classes)))
        outcomes = ((b.y, _best(own, b.x), b.weight) for b in batches)
        return labels.confusion(outcomes, len(own.classes))

    def _add_classes(self, layout: dict[str, Any]) -> np.ndarray:
        if "classes" not in layout:
            raise ValueError("A classifier gets its classes from `fit` or from `tfsom.load`.")
        self._classes: np.ndarray = layout["classes"]
        self.supports_jit = self._classes.dtype.kind in "biuf"  # XLA has no strings.
        self.sharpness = self.add_weight(
            shape=(), initializer="ones", dtype="float64", trainable=False, name="sharpness"
        )
        return self._classes

    def _add_limits(self, width: int) -> None:
        super()._add_limits(width)
        self.confidence = Confidence(len(self._classes))

    def _calibration(self) -> Calibration:
        return Calibration(self.sharpness, *self.confidence.weights)

    def get_build_config(self) -> dict[str, Any] | None:
        config = super().get_build_config()
        return config and config | {"classes": labels.to_config(self._classes)}

    def build_from_config(self, config: dict[str, Any]) -> None:
        super().build_from_config(config | {"classes": labels.from_config(config["classes"])})


def outputs(parameters: Any, x: tf.Tensor, scaling: Any = None) -> dict[str, tf.Tensor]:
    """A classifier's `label` and `probabilities`, in TensorFlow ops.

    A row with no values, or with infinity, gets a blank label and NaN. `scaling` is the
    calibration's, if that differs from the scores'.
    """
    classes = parameters.classes
    shape = [x.shape[0], len(classes)]
    logits, probabilities = (
        tf.ensure_shape(own, shape) for own in _answers(parameters, x, scaling)
    )
    empty = tf.ensure_shape(parameters.limits.lacks_values(x), shape[:1])
    blank = empty | portable.has_infinity(x) | ~tf.reduce_any(logits > -np.inf, axis=1)
    best = tf.where(blank, np.int64(len(classes)), tf.argmax(logits, axis=1))
    names = labels.with_blank(classes, wide=bool(devices.current().runtime))
    return {
        "label": float64.gather(names, best),
        "probabilities": tf.where(blank[:, None], tf.constant(np.nan, logits.dtype), probabilities),
    }


def of_mean_row(parameters: Any) -> np.ndarray:
    """The probabilities of a row whose values are all filled in, (classes,)."""
    return _answers(parameters, np.asarray(parameters.limits.fill)[None])[1].numpy()[0]


def as_portable(
    parameters: Any, centred: Any, origin: np.ndarray, examples: np.ndarray, remedy: str
) -> portable.Portable:
    """The `centred` parameters give the same scores for rows less `origin`."""
    return portable.Portable(
        lambda own, x: outputs(own[0], x, own[1]),
        (centred, parameters.scaling.shifted(origin)),
        origin,
        examples,
        checked="probabilities",
        scale=1,
        remedy=remedy,
    )


def _best(parameters: Any, x: np.ndarray) -> np.ndarray:
    return _highest(parameters, np.asarray(parameters.scores(x)))


def _highest(parameters: Any, scores: np.ndarray) -> np.ndarray:
    sharpness, offsets, _ = map(np.asarray, parameters.calibration)
    return (scores + offsets / sharpness if offsets.any() else scores).argmax(axis=1)


def _answers(parameters: Any, x: Any, scaling: Any = None) -> tuple[tf.Tensor, tf.Tensor]:
    """The logits and the probabilities."""
    own = scaling or parameters.scaling, parameters.calibration
    return _calibrated(parameters.scores(x), parameters.limits.compressed(x), *own)


@graphs.traced
def _calibrated(
    scores: tf.Tensor, x: tf.Tensor, scaling: Scaling, calibration: Calibration
) -> tuple[tf.Tensor, tf.Tensor]:
    return calibration.logits(scores), calibration.probabilities(scores, scaling(x))


def measure(parameters: Any, rows: Rows, losses: Callable[[Any, Any], Any]) -> Logs:
    """The accuracy, and the mean of `losses` of each row's scores and class position."""
    sums = np.zeros(3)
    for block in rows.blocks(len(parameters.classes)):
        x, y, weight, _ = encoded(block, parameters.classes)
        scores = parameters.scores(x).numpy()
        sums += tally(losses(scores, y), _highest(parameters, scores) == y, weight)
    return mean_loss_and_accuracy(sums)


def encoded(batch: Batch, classes: np.ndarray, factors: np.ndarray | None = None) -> Batch:
    """The batch with class positions for `y`, and always a weight, times its class's factor."""
    y, weight = labels.encode(_labels(batch.y), classes), batch.weighed().weight
    return Batch(batch.x, y, weight if factors is None else weight * factors[y])


def find_classes(
    rows: Rows, request: Request, class_weight: Any, given: Any = ()
) -> tuple[np.ndarray, np.ndarray]:
    """The classes of the rows and the `given` ones, and the factor of each by `class_weight`."""
    declared, validation = request.classes, request.validation
    class_weight = request.class_weight or class_weight
    if request.partial and class_weight == "balanced":
        raise ValueError("`partial_fit` cannot know 'balanced' class weights. Give a dict.")
    widths = set()

    def as_labels(piece: Batch) -> Batch:
        widths.add(piece.y.shape[1] if _is_matrix(piece.y) else 0)
        return piece._replace(y=_labels(piece.y))

    found, totals = labels.count(map(as_labels, rows.pieces()), rows.shared_by)
    if width := max(widths):
        if declared is not None and not np.array_equal(declared, np.arange(width)):
            raise DataError("One-hot rows stand for the classes 0, 1, 2, …. Omit `classes`.")
        declared = np.arange(width)
    classes = found if declared is None else labels.distinct(labels.as_labels(declared))
    labels.encode(found, classes)
    if len(given):
        if (labels.as_labels(given).dtype.kind in "US") != (classes.dtype.kind in "US"):
            raise DataError(f"The labels {given[:3]} are not like the data's, {classes[:3]}.")
        classes = labels.distinct(np.concatenate([classes, labels.as_labels(given)]))
    if (known := request.layout.get("classes")) is not None:
        # Only `partial_fit` may bring new classes, which must be of the same kind.
        if not request.partial or (classes.dtype.kind in "US") != (known.dtype.kind in "US"):
            labels.encode(classes, known)
        new = classes[~np.isin(classes, known)]
        classes = labels.distinct(np.concatenate([known, new])) if len(new) else known
    if len(classes) < 2 and not request.partial:
        raise DataError(f"A classifier needs two classes or more, but has one class: {classes}")
    for piece in validation.pieces() if validation else []:
        labels.encode(_labels(piece.y), classes)
    totals = np.bincount(labels.encode(found, classes), totals, len(classes))
    factors = labels.class_weights(class_weight, classes, totals)
    if not (factors * totals).any():
        raise DataError("With `class_weight`, every row has weight zero.")
    return classes, factors


def _labels(y: Any) -> Any:
    """`y`, or the numbers that its one-hot rows stand for."""
    if not _is_matrix(y):
        return y
    binary = y.dtype.kind in "biuf" and np.isin(y, [0, 1]).all()
    if not binary or (y.sum(axis=1) != 1).any():
        raise DataError(
            "`y` must hold one label a row or, with several columns, be one-hot: one 1, and 0s."
        )
    return y.argmax(axis=1)


def _is_matrix(y: np.ndarray | None) -> bool:
    return y is not None and y.ndim == 2 and y.shape[1] > 1
