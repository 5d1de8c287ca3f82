"""From arrays, tables and tensors to checked matrices of features."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

from tfsom.core.checks import DataError

# Squared distances between larger values could overflow float64.
LARGEST_VALUE = 1e150


@dataclasses.dataclass(frozen=True)
class Features:
    """The columns that a model reads: how many, and their names if they had any."""

    width: int
    names: tuple[str, ...] | None = None

    def label(self, column: int) -> str:
        """The column as an error message calls it."""
        return f"column {self.names[column]!r}" if self.names else f"column {column}"


def float_type(*dtypes: Any) -> np.dtype:
    """float32 if it holds all these types exactly, else float64."""
    exact = all(np.can_cast(dtype, np.float32) for dtype in dtypes)
    return np.dtype(np.float32 if exact else np.float64)


def as_matrix(x: Any, expected: Features | None) -> tuple[np.ndarray, Features]:
    """An array, list, DataFrame or dict of columns as a numeric (rows, features) array.

    A numeric array comes back as it is, so a memmap stays on disk. Values are not checked.
    """
    if scipy.sparse.issparse(x):
        raise DataError("Sparse matrices are not supported. Pass `x.toarray()`.")
    names = None
    if isinstance(x, Mapping) or hasattr(x, "columns"):
        keys, names = _choose_columns(list(x if isinstance(x, Mapping) else x.columns), expected)
        matrix = _join([as_numbers(x[key], f"Column {key!r}") for key in keys], keys)
    else:
        matrix = as_numbers(x, "`x`")
    if matrix.shape[:1] == (0,):
        raise DataError("The data has no rows.")
    return matrix, _describe(matrix.shape, names, expected)


def as_tensor_matrix(x: Any, expected: Features | None) -> tuple[tf.Tensor, Features]:
    """As `as_matrix`, in TensorFlow ops, for a tensor or a dict or tuple of columns."""
    names = None
    x = dict(enumerate(x)) if isinstance(x, tuple) else x
    if isinstance(x, Mapping):
        keys, names = _choose_columns(list(x), expected)
        columns = [_numeric_tensor(x[key], f"Column {key!r}") for key in keys]
        dtype = float_type(*(column.dtype.as_numpy_dtype for column in columns))
        columns = [column[:, None] if column.ndim == 1 else column for column in columns]
        matrix = tf.concat([tf.cast(column, dtype) for column in columns], axis=1)
    else:
        matrix = _numeric_tensor(x, "`x`")
        matrix = tf.cast(matrix, float_type(matrix.dtype.as_numpy_dtype))
    if expected and matrix.shape.is_compatible_with([None, expected.width]):
        matrix = tf.ensure_shape(matrix, [None, expected.width])
    return matrix, _describe(tuple(matrix.shape), names, expected)


def as_numbers(values: Any, name: str) -> np.ndarray:
    """`values` as a numeric array, with NaN for missing entries."""
    if np.ma.is_masked(values):
        return np.ma.filled(values.astype(np.float64), np.nan)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise DataError(f"{name} has rows of different lengths.") from error
    if array.dtype.kind not in "OSUTMmc":
        return array
    text = next((item for item in array.flat if isinstance(item, str | bytes)), None)
    if text is not None:
        raise DataError(f"{name} holds text, such as {str(text)[:40]!r}. Drop it or encode it.")
    if array.dtype.kind != "O":
        raise DataError(f"{name} has type {array.dtype}. Convert it to real numbers.")
    if hasattr(values, "isna"):
        array = np.where(values.isna(), np.nan, array)
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} holds something other than numbers: {error}") from error


def check_values(x: np.ndarray, features: Features, first_row: int = 0, gaps: bool = False) -> bool:
    """Whether x has NaN. Refuses infinity, values too large to square and, without `gaps`, NaN."""
    if x.dtype.kind != "f" or -LARGEST_VALUE < float(x.min()) <= float(x.max()) < LARGEST_VALUE:
        return False
    if gaps and not float(np.fmax.reduce(np.abs(x), axis=None)) >= LARGEST_VALUE:
        return True
    sizes = np.abs(x.astype(np.float64))
    row, column = np.argwhere(sizes >= LARGEST_VALUE if gaps else ~(sizes < LARGEST_VALUE))[0]
    value = float(x[row, column])
    if np.isnan(value):
        fault = "a missing value (NaN)"
    else:
        fault = "infinity" if np.isinf(value) else f"{value:g}, beyond ±{LARGEST_VALUE:g},"
    raise DataError(f"The data has {fault} in row {first_row + row}, {features.label(column)}.")


def finite_matrix(option: str, values: Any) -> np.ndarray:
    """A checked float64 copy of the rows that were given as an option."""
    try:
        matrix, features = as_matrix(values, None)
        check_values(matrix, features)
    except DataError as error:
        raise ValueError(f"In `{option}`: {error}") from error
    return matrix.astype(np.float64)


def _numeric_tensor(values: Any, name: str) -> tf.Tensor:
    tensor = tf.convert_to_tensor(values)
    if tensor.dtype == tf.string:
        raise DataError(f"{name} holds text. Drop it or encode it.")
    if tensor.dtype.is_complex:
        raise DataError(f"{name} has type {tensor.dtype.name}. Convert it to real numbers.")
    return tensor


def _choose_columns(
    keys: list[Any], expected: Features | None
) -> tuple[list[Any], tuple[str, ...] | None]:
    """The keys to read, in order, and their names. Only text counts as a name."""
    if not keys:
        raise DataError("The data has no columns.")
    if expected and expected.names and any(isinstance(key, str) for key in keys):
        available = {str(key): key for key in keys}
        missing = [name for name in expected.names if name not in available]
        if missing:
            raise DataError(f"The data lacks columns that the model was fitted on: {missing}")
        chosen = [available[name] for name in expected.names]
    else:
        chosen = keys
    counts = collections.Counter(map(str, keys))
    repeated = sorted({str(key) for key in chosen if counts[str(key)] > 1})
    if repeated:
        raise DataError(f"The data has more than one column named {repeated}.")
    named = any(isinstance(key, str) for key in chosen)
    return chosen, tuple(map(str, chosen)) if named else None


def _join(columns: list[np.ndarray], keys: Sequence[Any]) -> np.ndarray:
    for key, column in zip(keys, columns, strict=True):
        if column.ndim == 0 or column.shape != columns[0].shape[:1]:
            raise DataError(
                f"Column {key!r} has shape {column.shape}, but each column must hold one number "
                f"a row, as many as column {keys[0]!r}."
            )
    matrix = np.empty((len(columns[0]), len(columns)), float_type(*(c.dtype for c in columns)))
    # In strips that fit the cache: several times faster than whole columns.
    for start in range(0, len(matrix), 4096):
        matrix[start : start + 4096] = np.stack([c[start : start + 4096] for c in columns]).T
    return matrix


def _describe(
    shape: tuple[int, ...], names: tuple[str, ...] | None, expected: Features | None
) -> Features:
    if len(shape) != 2 or not shape[1]:
        raise DataError(
            f"The data must have shape (rows, features). Received: {shape}. Reshape one feature "
            "to (-1, 1) and one row to (1, -1), and flatten images."
        )
    if names and len(names) != shape[1]:
        raise DataError(f"Each column must hold one number a row, but {names} hold {shape[1]}.")
    if expected and shape[1] != expected.width:
        raise DataError(
            f"The data has {shape[1]} features, but the model's first fit fixed its shape at "
            f"{expected.width}. Make a new model for other data."
        )
    return expected or Features(shape[1], names)
