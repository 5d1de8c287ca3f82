"""Rows from a `tf.data.Dataset`."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from tfsom.core.checks import DataError
from tfsom.core.data import columns
from tfsom.core.data.columns import Features
from tfsom.core.data.rows import Batch, Rows, concatenate

# `tf.data` regroups small batches into pieces of this size, without a trip to Python for each.
PIECE_VALUES = 2**20
# With more, a slow pipeline would show no progress for long.
PIECE_ROWS = 2**13


class DatasetRows(Rows):
    """A dataset of `x`, `(x, y)` or `(x, y, weight)`, batched or not.

    With `steps_per_epoch`, an epoch is the next so many batches, as in Keras, and the data as
    a whole is `epochs` such epochs.
    """

    keeps_order = False

    def __init__(
        self,
        dataset: tf.data.Dataset,
        expected: Features | None,
        *,
        batch_size: int | None = None,
        labelled: bool = False,
        steps_per_epoch: int | None = None,
        epochs: int = 1,
        gaps: bool = False,
    ) -> None:
        _refuse_endless(dataset, steps_per_epoch)

        def prepared(source: tf.data.Dataset) -> tuple[tf.data.Dataset, Features]:
            if not self._is_batched(source.element_spec, labelled):
                source = source.batch((batch_size or 1) if steps_per_epoch else 1024)
            return self._as_batches(source, expected, labelled)

        dataset, begun = self._with_known_shapes(dataset, labelled)
        self._dataset, features = prepared(dataset)
        self._begun = None if begun is None else prepared(begun)[0]
        super().__init__(features, batch_size, gaps)
        self._steps = steps_per_epoch
        self._all_steps = steps_per_epoch * max(epochs, 1) if steps_per_epoch else -1
        self._endless: Iterator[Any] | None = None

    def _with_known_shapes(self, dataset: tf.data.Dataset, labelled: bool) -> tuple[Any, Any]:
        if not labelled and _parts(dataset.element_spec).y is not None:
            dataset = map_whole(dataset, _without_targets)
        return _with_known_shapes(dataset)

    def _is_batched(self, spec: Any, labelled: bool) -> bool:
        return _is_batched(_parts(spec, labelled).x)

    def _as_batches(self, dataset: Any, expected: Features | None, labelled: bool) -> Any:
        return _as_batches(dataset, expected, labelled)

    def pieces(self) -> Iterator[Batch]:
        size = min(PIECE_VALUES // self.features.width + 1, PIECE_ROWS)
        dataset, self._begun = self._dataset if self._begun is None else self._begun, None
        return self._read(dataset.take(self._all_steps).rebatch(size).as_numpy_iterator())

    def batches(self) -> Iterator[Batch]:
        return self._joined(self.pieces())

    def epoch(self) -> Iterator[Batch]:
        if self._steps is None:
            return self.batches()
        self._endless = self._endless or self._dataset.repeat().as_numpy_iterator()
        return self._joined(self._read(itertools.islice(self._endless, self._steps)))

    def skip(self, epochs: int) -> None:
        if self._steps is not None:
            self._endless = self._dataset.repeat().skip(epochs * self._steps).as_numpy_iterator()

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


def _refuse_endless(dataset: tf.data.Dataset, steps_per_epoch: int | None) -> None:
    if steps_per_epoch is None and dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise DataError(
            "The dataset is endless. End it with `take` or, if it is the training data, give "
            "`fit` a `steps_per_epoch`."
        )


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    """Turns a failure of the pipeline into a `DataError`."""
    try:
        yield
    except tf.errors.OpError as error:
        raise DataError(f"The dataset could not be read: {error.message}") from error


def _without_targets(element: Any) -> Any:
    """Unused targets may be None or ragged, which would stand in the way of batching."""
    x, _, weight = element if len(element) == 3 else (*element, None)
    return x if weight is None else (x, weight, weight)


def _with_known_shapes(dataset: tf.data.Dataset) -> tuple[tf.data.Dataset, tf.data.Dataset | None]:
    """Python sources often leave ranks and widths open; the first element tells them.

    The second result goes on with the pass that this began, since a source may have only one.
    """
    specs = tf.nest.flatten(dataset.element_spec)
    if not all(isinstance(spec, tf.TensorSpec) for spec in specs):
        raise DataError("The dataset holds sparse or ragged values. Make them dense tensors.")
    if all(spec.shape[1:].is_fully_defined() for spec in specs):
        return dataset, None
    with _reading():
        first = next(iterator := iter(dataset), None)
    if first is None:
        raise DataError("The data has no rows.")

    def fix(part: tf.Tensor, example: tf.Tensor) -> tf.Tensor:
        if part.shape.rank is None and example.ndim < 2:
            return tf.ensure_shape(part, example.shape)
        return tf.ensure_shape(part, [None, *example.shape[1:]] if example.ndim else [])

    def fixed(source: tf.data.Dataset) -> tf.data.Dataset:
        return map_whole(source, lambda element: tf.nest.map_structure(fix, element, first))

    plain = tf.autograph.experimental.do_not_convert
    rest = map_whole(tf.data.Dataset.range(2**62), lambda _: iterator.get_next_as_optional())
    rest = rest.take_while(plain(lambda element: element.has_value()))
    rest = map_whole(rest, lambda element: element.get_value())
    return fixed(dataset), fixed(tf.data.Dataset.from_tensors(first).concatenate(rest))


def map_whole(dataset: tf.data.Dataset, function: Any) -> tf.data.Dataset:
    """`dataset.map` of whole elements, without AutoGraph's cost and its rewrapped errors."""
    spread = type(dataset.element_spec) is tuple

    def whole(*parts: Any) -> Any:
        return function(parts if spread else parts[0])

    return dataset.map(tf.autograph.experimental.do_not_convert(whole))


def _parts(element: Any, labelled: bool = False) -> Batch:
    """Split an element, or its spec. A tuple of columns is all `x`, which has a feature axis."""
    if not isinstance(element, tuple):
        return Batch(element)
    if labelled and len(element) <= 3:
        return Batch(*element)
    shapes: list[Any] = [getattr(part, "shape", None) for part in element]
    alike = all(shape is not None and shape.rank in (0, 1) for shape in shapes)
    alike = alike and all(shape == shapes[0] for shape in shapes)
    if alike and len(element) < 3 and shapes[0].rank and shapes[0].is_fully_defined():
        raise _ambiguous(shapes[0])
    if alike or len(element) > 3:
        return Batch(element)
    return Batch(*element)


def _ambiguous(shape: tf.TensorShape) -> DataError:
    return DataError(
        f"The dataset's parts of shape {shape} could be single rows or batched columns. Map it to "
        "plain rows, or batch it without `drop_remainder`."
    )


def _is_batched(x: Any) -> bool:
    if isinstance(x, Mapping | tuple):
        shapes = [column.shape for column in tf.nest.flatten(x)]
        if len(shapes) == 1 and shapes[0].rank == 1 and shapes[0].is_fully_defined():
            raise _ambiguous(shapes[0])
        return all(shape.rank and shape[0] == shapes[0][0] for shape in shapes)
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
        x, y, weight = _parts(element, labelled)
        x, features = columns.as_tensor_matrix(x, expected)
        found.append(features)
        parts = {"x": x}
        if labelled and y is not None:
            parts["y"] = y
        if weight is not None:
            parts["weight"] = tf.reshape(tf.cast(weight, tf.float64), tf.shape(x)[:1])
        return parts

    return map_whole(dataset, convert), found[0]
