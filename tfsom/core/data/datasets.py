"""Rows from a `tf.data.Dataset`."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfsom.core.checks import DataError
from tfsom.core.data import elements, tables, text, values
from tfsom.core.data.elements import map_whole
from tfsom.core.data.features import CATEGORY, Expected, Features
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
        expected: Expected,
        *,
        batch_size: int | None = None,
        labelled: bool = False,
        steps_per_epoch: int | None = None,
        epochs: int = 1,
    ) -> None:
        refuse_endless(dataset, steps_per_epoch)
        self._expected, self._labelled, self._steps = expected, labelled, steps_per_epoch
        self._all_steps = steps_per_epoch * max(epochs, 1) if steps_per_epoch else -1
        self._endless: Iterator[Any] | None = None
        size = (batch_size or 1) if steps_per_epoch else 1024
        (self._dataset, *begun), features = self._as_batches(dataset, size)
        self._begun = begun[0] if begun else None
        super().__init__(features, batch_size)
        self.gappy_targets = expected.gappy_targets
        self.has_value_weights = "value_weight" in self._dataset.element_spec

    def _as_batches(self, dataset: tf.data.Dataset, size: int) -> tuple[list[Any], Features]:
        """A dataset of dicts of `Batch` fields, and the rest of any pass that this has begun."""
        expected, labelled = self._expected, self._labelled
        sources = _with_known_shapes(elements.with_plain_targets(dataset, labelled))
        if not elements.is_batched(sources[0].element_spec, labelled, expected):
            sources = [source.batch(size) for source in sources]
        with reading():
            learned = elements.learn(sources[0].take(self._all_steps), labelled, expected)
        found = [elements.as_batches(source, labelled, expected, learned) for source in sources]
        return [own for own, _ in found], found[0][1]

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

    def _read(self, found: Iterator[dict[str, Any]]) -> Iterator[Batch]:
        with reading():
            yield from self._checked(self._batches_of(found))

    def _batches_of(self, found: Iterator[dict[str, Any]]) -> Iterator[Batch]:
        rows = 0
        for x, y, weight, v in (Batch(**parts) for parts in found if len(parts["x"])):
            if v is not None:
                x, v = values.without_weightless(x, v, self.features, rows)
            rows += len(x)
            yield Batch(x, y, weight, v)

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


def refuse_endless(dataset: tf.data.Dataset, steps_per_epoch: int | None) -> None:
    if steps_per_epoch is None and dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise DataError(
            "The dataset is endless. End it with `take` or, if it is the training data, give "
            "`fit` a `steps_per_epoch`."
        )


@contextlib.contextmanager
def reading() -> Iterator[None]:
    """Turns a failure of the pipeline into a `DataError`."""
    try:
        yield
    except tf.errors.OpError as error:
        raise DataError(f"The dataset could not be read: {error.message}") from error


def from_py_dataset(source: keras.utils.PyDataset) -> tf.data.Dataset:
    """Each pass is one of its epochs."""

    def plain(part: Any) -> Any:
        if isinstance(part, tuple):
            return tuple(map(plain, part))
        if tables.is_table(part):
            return {key: plain(_column(part[key], key)) for key in tables.keys_of(part)}
        return tf.convert_to_tensor(np.asarray(values.unmasked(part)))

    def batches() -> Iterator[Any]:
        source.on_epoch_begin()
        for number in itertools.count() if count is None else range(count):
            yield plain(source[number])
        source.on_epoch_end()

    if (count := source.num_batches) == 0:
        raise DataError("The data has no rows.")
    specs = tf.nest.map_structure(
        lambda part: tf.TensorSpec([None, *part.shape[1:]], part.dtype), plain(source[0])
    )
    dataset = tf.data.Dataset.from_generator(batches, output_signature=specs)
    return dataset.repeat() if count is None else dataset


def _column(column: Any, key: Any) -> Any:
    """A batch's column in a type that a tensor holds: numbers, seconds or text."""
    if np.ndim(column) != 1:
        return column
    kind, data, distinct = tables.read_column(column, tables.name_of(key))
    if kind not in (tables.TEXT, CATEGORY):
        return data.astype(np.float64)
    return np.array([*(str(text.as_level(own)) for own in distinct), ""])[data]


def _with_known_shapes(dataset: tf.data.Dataset) -> list[tf.data.Dataset]:
    """Python sources often leave ranks and widths open; the first element tells them.

    A second result goes on with the pass that this began, since a source may have only one.
    """
    specs = tf.nest.flatten(dataset.element_spec)
    if not all(isinstance(spec, tf.TensorSpec) for spec in specs):
        raise DataError(
            "The dataset holds ragged values, or sparse ones besides `x`. Make them dense."
        )
    if all(spec.shape[1:].is_fully_defined() for spec in specs):
        return [dataset]
    with reading():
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
    return [fixed(dataset), fixed(tf.data.Dataset.from_tensors(first).concatenate(rest))]


def as_tuple(element: Any) -> tuple[Any, ...]:
    return element if isinstance(element, tuple) else (element,)
