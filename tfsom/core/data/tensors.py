"""The matrix of features in TensorFlow ops, for datasets and for a model's graph."""

import collections
import keyword
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core.checks import DataError
from tfsom.core.data import matrices, tables, text
from tfsom.core.data.features import CATEGORY, LEFT_OUT, NUMBER, TIME, Column, Expected, Features
from tfsom.core.data.values import LARGEST_VALUE, float_type

ROWS, VALUE_WEIGHT = "x", "value_weight"


def split_value_weight(x: Any, value_weight: Any = None) -> tuple[Any, Any]:
    """The rows and their value weights, which may come as {"x": …, "value_weight": …}."""
    if not (isinstance(x, Mapping) and x.keys() == {ROWS, VALUE_WEIGHT}):
        return x, value_weight
    if value_weight is not None:
        raise DataError("The data brings a `value_weight` of its own.")
    return x[ROWS], x[VALUE_WEIGHT]


def named_columns(x: Any, expected: Expected) -> dict[str, Any]:
    """The columns of a dict or a tuple in the model's order, with None for those it lacks."""
    table = x if isinstance(x, Mapping) else dict(enumerate(x))
    keys, names = tables.choose_columns(table, expected)
    return dict(zip(names, map(table.get, keys), strict=True))


def as_matrix(
    x: Any, expected: Expected, learned: Sequence[Column] = ()
) -> tuple[tf.Tensor, Features]:
    """As `matrices.as_matrix`. Where the model does not say what columns are, `learned` does."""
    known = expected.features
    if isinstance(x, Mapping | tuple):
        given = named_columns(x, expected)
        columns = learned or (known.columns if known else ())
        features = matrices.settle(list(given), columns, expected)
        matrix = _joined(given, columns, expected)
    else:
        matrix = _numeric(tf.convert_to_tensor(x), "`x`")
        if known and matrix.shape.is_compatible_with([None, known.width]):
            matrix = tf.ensure_shape(matrix, [None, known.width])
        features = matrices.of_shape(tuple(matrix.shape), expected)
        matrix = tf.reshape(matrix, [-1, features.width]) if matrix.ndim > 2 else matrix
    if expected.ignored:
        wild = tf.abs(tf.cast(matrix, tf.float64)) >= LARGEST_VALUE
        matrix = tf.where(
            wild & matrices.ignored_features(features, expected),
            tf.cast(np.nan, matrix.dtype),
            matrix,
        )
    return matrix, features


def as_value_weights(given: Any, features: Features) -> tf.Tensor:
    """One for each of the user's columns, as one for each feature."""
    by_column = Expected(features.as_numbers())
    try:
        v = as_matrix(given, by_column)[0]
    except DataError as error:
        raise DataError(f"`value_weight` must have the shape of `x`. {error}") from error
    if not features.encoding:
        return v
    return tf.gather(v, features.for_each_feature(range(v.shape[1])), axis=1)


def signature(features: Features, numbers: tf.DType, by_name: bool = False) -> Any:
    """What an exported model takes: a matrix, images, or a dict of columns."""
    if by_name and not features.names:
        raise ValueError("`by_name` needs a model that was fitted on a table with column names.")
    if not (features.encoding or by_name):
        return tf.TensorSpec([None, *(features.shape or [features.width])], numbers)

    def dtype(column: Column) -> tf.DType:
        return tf.string if any(isinstance(own, str) for own in column.levels) else numbers

    used = [column for column in features.columns if column.kind != LEFT_OUT]
    pairs = zip(used, input_names([column.name for column in used]), strict=True)
    return {column.name: tf.TensorSpec([None], dtype(column), name) for column, name in pairs}


def input_names(columns: Sequence[str]) -> list[str]:
    """The inputs of a serving signature must be named by distinct identifiers, in lower case."""
    names = [re.sub("[^a-z0-9]+", "_", column.lower()).strip("_") for column in columns]
    numbered = [f"column_{place}" for place in range(len(names))]
    taken = collections.Counter(names + numbered)
    return [
        own if own[:1].isalpha() and not keyword.iskeyword(own) and taken[own] == 1 else number
        for own, number in zip(names, numbered, strict=True)
    ]


def as_column(column: Column, values: Any, name: str) -> tf.Tensor:
    """(rows, the column's features)."""
    return _features_of(column, as_vector(values, name))


def as_vector(values: Any, name: str) -> tf.Tensor:
    tensor = tf.convert_to_tensor(values)
    if tensor.shape[1:].as_list() not in ([], [1]) or not tensor.ndim:
        raise DataError(
            f"Column {name!r} has shape {tensor.shape}, but each column must hold one value a row."
        )
    return tf.reshape(tensor, [-1])


def _joined(given: dict[str, Any], columns: Sequence[Column], expected: Expected) -> tf.Tensor:
    parts: dict[int, tf.Tensor] = {}
    for place, ((name, values), column) in enumerate(zip(given.items(), columns, strict=True)):
        if values is not None and column.kind != LEFT_OUT:
            with matrices.unless_ignored(expected, place, name):
                parts[place] = as_column(column, values, name)
    dtype = float_type(*(part.dtype.as_numpy_dtype for part in parts.values()))
    rows = tf.shape(next(iter(parts.values())))[0]
    every = (
        parts[place] if place in parts else tf.fill([rows, len(column.features)], np.nan)
        for place, column in enumerate(columns)
    )
    return tf.concat([tf.cast(part, dtype) for part in every], axis=1)


def _features_of(column: Column, values: tf.Tensor) -> tf.Tensor:
    if column.kind == CATEGORY:
        return tf.gather(
            text.one_hot(column), text.level_numbers(column, text.normalized(values)) + 1
        )
    if values.dtype == tf.string and column.kind == TIME:
        seconds = text.seconds(texts := text.normalized(values))
        bad = tf.boolean_mask(texts, tf.math.is_nan(seconds) & (texts != ""))
        message = f"Column {column.name!r} is read as a time, but holds"
        with tf.control_dependencies([tf.Assert(tf.size(bad) == 0, [message, bad[:1]])]):
            return tf.reshape(seconds, [-1, 1])
    if values.dtype == tf.string and column.kind == NUMBER:
        raise matrices.other_kind(column, "text")
    return tf.reshape(_numeric(values, f"Column {column.name!r}"), [-1, 1])


def _numeric(tensor: tf.Tensor, name: str) -> tf.Tensor:
    if tensor.dtype == tf.string:
        raise DataError(f"{name} holds text. Give a dict of columns, or convert it to numbers.")
    if tensor.dtype.is_complex:
        raise DataError(f"{name} has type {tensor.dtype.name}. Convert it to real numbers.")
    return tf.cast(tensor, float_type(tensor.dtype.as_numpy_dtype))
