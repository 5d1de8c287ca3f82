"""What the elements of a dataset are: rows or batches, and of which parts and columns."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core.checks import DataError
from tfsom.core.data import matrices, tensors, text
from tfsom.core.data.features import LEFT_OUT, NUMBER, Column, Expected, Features
from tfsom.core.data.rows import Batch
from tfsom.core.data.tables import TEXT

# What a lone element of three axes must look like to be an image, and not a batch.
CHANNELS, LEAST_SIDE = (1, 3), 5


def map_whole(dataset: tf.data.Dataset, function: Any) -> tf.data.Dataset:
    """`dataset.map` of whole elements, without AutoGraph's cost and its rewrapped errors."""
    spread = type(dataset.element_spec) is tuple

    def whole(*parts: Any) -> Any:
        return function(parts if spread else parts[0])

    return dataset.map(tf.autograph.experimental.do_not_convert(whole))


def with_plain_targets(dataset: tf.data.Dataset, labelled: bool) -> tf.data.Dataset:
    """Unused targets may be None or ragged, which would stand in the way of batching."""
    x, y, *_ = _parts(dataset.element_spec, labelled)
    whole = not isinstance(dataset.element_spec, tuple) or x is dataset.element_spec
    if labelled or whole or (isinstance(y, tf.TensorSpec) and y.shape[1:].is_fully_defined()):
        return dataset
    return map_whole(
        dataset, lambda own: own[0] if len(own) < 3 or own[2] is None else (own[0], own[2], own[2])
    )


def _parts(element: Any, labelled: bool) -> Batch:
    """Split an element, or its spec. A tuple of columns is all `x`, which has a feature axis."""
    parts = element if isinstance(element, tuple) else (element,)
    if isinstance(element, tuple) and not (labelled and len(element) <= 3):
        shapes: list[Any] = [getattr(part, "shape", None) for part in element]
        alike = all(shape is not None and shape.rank in (0, 1) for shape in shapes)
        alike = alike and all(shape == shapes[0] for shape in shapes)
        if alike and len(element) < 3 and shapes[0].rank and shapes[0].is_fully_defined():
            raise _ambiguous(shapes[0])
        if alike or len(element) > 3:
            parts = (element,)
    x, value_weight = tensors.split_value_weight(parts[0])
    return Batch(x, *parts[1:])._replace(value_weight=value_weight)


def _ambiguous(shape: tf.TensorShape) -> DataError:
    return DataError(
        f"The dataset's parts of shape {shape} could be single rows or batched columns. Map it to "
        "plain rows, or batch it without `drop_remainder`."
    )


def is_batched(spec: Any, labelled: bool, expected: Expected) -> bool:
    x, y, *_ = _parts(spec, labelled)
    if isinstance(x, Mapping | tuple):
        return _are_batched_columns(x)
    shape, known = x.shape.as_list(), expected.features
    if shape in ([], [None]):
        raise DataError(
            f"Dataset elements of shape {x.shape} have no feature axis of known length. Reshape "
            "single features to (1,) or (batch, 1), or fix the length of rows with tf.ensure_shape."
        )
    if len(shape) == 1 or shape[0] is None:
        return len(shape) > 1
    square = len(shape) == 2 and shape[0] == shape[1]
    # Floats, as many as the square has rows, could be a one-hot row.
    if isinstance(y, tf.TensorSpec) and not (
        square and y.dtype.is_floating and y.shape == shape[:1]
    ):
        return bool(y.shape.rank) and y.shape[0] in (shape[0], None)
    if known and known.width in (np.prod(shape), np.prod(shape[1:])):
        return np.prod(shape[1:]) == known.width
    if square:
        raise DataError(
            f"Dataset elements of shape {x.shape} could be images or batches of rows. For images, "
            "add `.batch(256)`. For batches, add `.unbatch()`, or leave out `drop_remainder`."
        )
    last, first = (shape[i] in CHANNELS and min(np.delete(shape, i)) >= LEAST_SIDE for i in (-1, 0))
    return not (len(shape) == 3 and (last or first))


def _are_batched_columns(x: Any) -> bool:
    named = x if isinstance(x, Mapping) else dict(enumerate(x))
    shapes = [column.shape for column in tf.nest.flatten(x)]
    if len(shapes) == 1 and shapes[0].rank == 1 and shapes[0].is_fully_defined():
        raise _ambiguous(shapes[0])
    batched = all(shape.rank and shape[0] == shapes[0][0] for shape in shapes)
    for key, column in named.items():
        if not isinstance(column, tf.TensorSpec) or column.shape[batched:].num_elements() != 1:
            others = [other for other in named if other != key] or ["label"]
            label = "label" if "label" in others else others[0]
            raise DataError(
                f"Each column must hold one value a row, and {key!r} holds more. If it holds the "
                f"rows, add `.map(lambda e: (e[{key!r}], e[{label!r}]))` or, without labels, "
                f"`.map(lambda e: e[{key!r}])`. In a pair `(x, y)`, take it out of `x`."
            )
    return batched


def learn(dataset: tf.data.Dataset, labelled: bool, expected: Expected) -> list[Column]:
    """The columns of a batched dataset, if they are not known. With text, this takes a pass."""
    spec = _parts(dataset.element_spec, labelled).x
    if not (expected.learns and isinstance(spec, Mapping | tuple)):
        return []
    kinds = {
        name: LEFT_OUT if own is None else TEXT if own.dtype == tf.string else NUMBER
        for name, own in tensors.named_columns(spec, expected).items()
    }
    counts: dict[str, text.Counts] = {n: collections.Counter() for n in kinds if kinds[n] == TEXT}

    def texts(element: Any) -> dict[str, tf.Tensor]:
        columns = tensors.named_columns(_parts(element, labelled).x, expected)
        return {name: tensors.as_vector(columns[name], name) for name in counts}

    for piece in map_whole(dataset, texts).rebatch(2**15) if counts else []:
        for name, own in counts.items():
            if len(own) < text.MOST_COUNTED:
                distinct, codes = tf.unique(piece[name])
                own.update(text.count(distinct.numpy().tolist(), codes.numpy()))
    return matrices.learn(kinds, counts, expected)


def as_batches(
    dataset: tf.data.Dataset, labelled: bool, expected: Expected, learned: Sequence[Column]
) -> tuple[tf.data.Dataset, Features]:
    """The batched dataset as dicts of `Batch` fields, and its features."""
    found: list[Features] = []

    def convert(element: Any) -> dict[str, tf.Tensor]:
        x, y, weight, value_weight = _parts(element, labelled)
        x, features = tensors.as_matrix(x, expected, learned)
        found.append(features)
        parts = {"x": x}
        if labelled and y is not None:
            parts["y"] = y
        if weight is not None:
            parts["weight"] = tf.reshape(tf.cast(weight, tf.float64), tf.shape(x)[:1])
        if value_weight is not None:
            parts["value_weight"] = tensors.as_value_weights(value_weight, features)
        return parts

    return map_whole(dataset, convert), found[0]
