"""Rows from a `tf.data.Dataset`."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from tfsom.core import features as columns
from tfsom.core.checks import DataError
from tfsom.core.features import Features
from tfsom.core.rows import Batch, Rows, concatenate

# `tf.data` regroups small batches into pieces of this size, without a trip to Python for each.
PIECE_VALUES = 2**20


class DatasetRows(Rows):
    """A dataset of `x`, `(x, y)` or `(x, y, weight)`, batched or not.

    With `steps_per_epoch`, an epoch is the next so many batches, as in Keras, and the data as
    a whole is `epochs` such epochs.
    """

    def __init__(
        self,
        dataset: tf.data.Dataset,
        expected: Features | None,
        *,
        batch_size: int | None = None,
        labelled: bool = False,
        steps_per_epoch: int | None = None,
        epochs: int = 1,
    ) -> None:
        if steps_per_epoch is None and dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
            raise DataError(
                "The dataset is endless. Give `fit` a `steps_per_epoch`, or end the dataset "
                "with `take`."
            )
        dataset = _with_known_shapes(dataset)
        if not _is_batched(dataset.element_spec):
            dataset = dataset.batch((batch_size or 1) if steps_per_epoch else 1024)
        self._dataset, features = _as_batches(dataset, expected, labelled)
        super().__init__(features, batch_size)
        self._steps = steps_per_epoch
        self._all_steps = steps_per_epoch * max(epochs, 1) if steps_per_epoch else -1
        self._endless: Iterator[Any] | None = None

    def pieces(self) -> Iterator[Batch]:
        size = PIECE_VALUES // self.features.width + 1
        return self._read(self._dataset.take(self._all_steps).rebatch(size).as_numpy_iterator())

    def batches(self) -> Iterator[Batch]:
        return self._joined(self.pieces())

    def epoch(self) -> Iterator[Batch]:
        if self._steps is None:
            return self.batches()
        self._endless = self._endless or self._dataset.repeat().as_numpy_iterator()
        return self._joined(self._read(itertools.islice(self._endless, self._steps)))

    def _read(self, elements: Iterator[dict[str, Any]]) -> Iterator[Batch]:
        with _reading():
            yield from self._checked(Batch(**parts) for parts in elements if len(parts["x"]))

    def _joined(self, pieces: Iterator[Batch]) -> Iterator[Batch]:
        held, rows = [], 0
        for piece in pieces:
            held.append(piece)
            rows += len(piece.x)
            if rows >= self.batch_size:
                yield concatenate(held)
                held, rows = [], 0
        if held:
            yield concatenate(held)


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        raise DataError(f"The dataset could not be read: {error.message}") from error


def _with_known_shapes(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Python sources often leave ranks and widths open; the first element tells them."""
    specs = tf.nest.flatten(dataset.element_spec)
    if not all(isinstance(spec, tf.TensorSpec) for spec in specs):
        raise DataError("The dataset holds sparse or ragged values. Make them dense tensors.")
    if all(spec.shape[1:].is_fully_defined() for spec in specs):
        return dataset
    with _reading():
        first = next(iter(dataset), None)
    if first is None:
        raise DataError("The data has no rows.")

    def fix(part: tf.Tensor, example: tf.Tensor) -> tf.Tensor:
        if part.shape.rank is None and example.ndim < 2:
            return tf.ensure_shape(part, example.shape)
        return tf.ensure_shape(part, [None, *example.shape[1:]] if example.ndim else [])

    return _map(dataset, lambda element: tf.nest.map_structure(fix, element, first))


def _map(dataset: tf.data.Dataset, function: Any) -> tf.data.Dataset:
    """`dataset.map` of whole elements, without AutoGraph's cost and its rewrapped errors."""
    spread = type(dataset.element_spec) is tuple

    def whole(*parts: Any) -> Any:
        return function(parts if spread else parts[0])

    return dataset.map(tf.autograph.experimental.do_not_convert(whole))


def _parts(element: Any) -> Batch:
    """Split an element, or its spec. A tuple of columns is all `x`, which has a feature axis."""
    if not isinstance(element, tuple):
        return Batch(element)
    shapes: list[Any] = [getattr(part, "shape", None) for part in element]
    alike = shapes[0] is not None and all(shapes[0].is_compatible_with(s) for s in shapes)
    # A row and a target of the same length look like two batched columns of a fixed size.
    if alike and shapes[0].rank == 1 and shapes[0].is_fully_defined() and len(element) < 3:
        return Batch(*element)
    if (alike and shapes[0].rank < 2) or len(element) > 3:
        return Batch(element)
    return Batch(*element)


def _is_batched(spec: Any) -> bool:
    x = _parts(spec).x
    if isinstance(x, Mapping | tuple):
        return all(column.shape.rank for column in tf.nest.flatten(x))
    if x.shape.rank == 0 or x.shape.as_list() == [None]:
        raise DataError(
            f"Dataset elements of shape {x.shape} have no feature axis of known length. Reshape "
            "single features to (1,) or (batch, 1), or fix the length of rows with tf.ensure_shape."
        )
    return x.shape.rank > 1


def _as_batches(
    dataset: tf.data.Dataset, expected: Features | None, labelled: bool
) -> tuple[tf.data.Dataset, Features]:
    """The batched dataset as dicts of `Batch` fields, and its features."""
    found: list[Features] = []

    def convert(element: Any) -> dict[str, tf.Tensor]:
        x, y, weight = _parts(element)
        x, features = columns.as_tensor_matrix(x, expected)
        found.append(features)
        parts = {"x": x}
        if labelled and y is not None:
            parts["y"] = y
        if weight is not None:
            parts["weight"] = tf.reshape(tf.cast(weight, tf.float64), tf.shape(x)[:1])
        return parts

    return _map(dataset, convert), found[0]
