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
    #: Whether data must have no other columns, as for a fit, and may bring names that these lack.
    exact: bool = dataclasses.field(default=False, repr=False, compare=False)
    numeric: bool = dataclasses.field(default=True, repr=False, compare=False)

    def label(self, column: int) -> str:
        """The column as an error message calls it."""
        return f"column {self.names[column]!r}" if self.names else f"column {column}"


def float_type(*dtypes: Any) -> np.dtype:
    """float32 if it holds all these types exactly, else float64."""
    exact = all(np.can_cast(dtype, np.float32) for dtype in dtypes)
    return np.dtype(np.float32 if exact else np.float64)


def is_table(x: Any) -> bool:
    """Whether `x` is a DataFrame or a dict of columns."""
    return isinstance(x, Mapping) or hasattr(x, "columns")


def unmasked(values: Any) -> Any:
    """`values` with NaN for whatever is masked, also inside a list, a tuple or a dict."""
    if type(values) is dict:
        return {key: unmasked(column) for key, column in values.items()}
    if isinstance(values, list | tuple):
        holds_masks = any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, values)))
        sequence = tuple if isinstance(values, tuple) else list
        return sequence(map(unmasked, values)) if holds_masks else values
    if not (isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values)):
        return values
    dtype = float_type(values.dtype) if values.dtype.kind in "biuf" else object
    return np.ma.filled(values.astype(dtype), np.nan)[()]


def as_matrix(x: Any, expected: Features | None) -> tuple[np.ndarray, Features]:
    """An array, list, DataFrame or dict of columns as a numeric (rows, features) array.

    A numeric array comes back as it is, so a memmap stays on disk. Values are not checked.
    """
    if scipy.sparse.issparse(x):
        raise DataError("Sparse matrices are not supported. Pass `x.toarray()`.")
    names = None
    if is_table(x):
        keys, names = choose_columns(x, expected)
        matrix = _join([as_numbers(x[key], f"Column {key!r}") for key in keys], keys)
    else:
        matrix = as_numbers(x, "`x`")
    if matrix.shape[:1] == (0,):
        raise DataError("The data has no rows.")
    return matrix, _describe(matrix.shape, names, expected)


def as_tensor_matrix(x: Any, expected: Features | None) -> tuple[tf.Tensor, Features]:
    """As `as_matrix`, in TensorFlow ops, for a tensor or a dict or tuple of columns."""
    names = None
    if isinstance(x, Mapping | tuple):
        keys, names = choose_columns(x, expected) if is_table(x) else (list(range(len(x))), None)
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
    values = unmasked(values)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise DataError(f"{name} has rows of different lengths.") from error
    # NumPy knows bfloat16 and its kin only as raw bytes, and float32 holds them exactly.
    if array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32):
        return array.astype(np.float32)
    if array.dtype.kind in "biuf":
        return array
    # In a list, one text would have turned all numbers into text.
    items = np.array(values, object) if isinstance(values, list | tuple) else array
    for place, item in np.ndenumerate(np.atleast_1d(items)):
        if isinstance(item, str | bytes):
            raise DataError(
                f"{name} holds text, such as {str(item)[:40]!r} in row {place[0]}. Drop it or "
                "encode it."
            )
    if array.dtype.kind != "O":
        raise DataError(f"{name} has type {array.dtype}. Convert it to real numbers.")
    if hasattr(values, "isna"):
        array = np.where(values.isna(), np.nan, array)
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} holds something other than numbers: {error}") from error


def check_values(
    x: np.ndarray, features: Features, first_row: int = 0, gaps: bool = False
) -> tuple[bool, float]:
    """Whether x has NaN, and its largest size if it holds floats.

    Refuses infinity, values too large to square and, without `gaps`, NaN.
    """
    largest = float(np.maximum(x.max(), -x.min())) if x.dtype.kind == "f" else 0.0
    if largest < LARGEST_VALUE:
        return False, largest
    if gaps and not (largest := float(np.fmax.reduce(np.abs(x), axis=None))) >= LARGEST_VALUE:
        return True, float(np.nan_to_num(largest))
    sizes = np.abs(x.astype(np.float64))
    row, column = np.argwhere(sizes >= LARGEST_VALUE if gaps else ~(sizes < LARGEST_VALUE))[0]
    value = float(x[row, column])
    if np.isnan(value):
        fault = "a missing value (NaN)"
    else:
        fault = "infinity" if np.isinf(value) else f"{value:g}, beyond ±{LARGEST_VALUE:g},"
    raise DataError(f"The data has {fault} in row {first_row + row}, {features.label(column)}.")


def check_targets(y: np.ndarray, first_row: int) -> None:
    """Refuse a label or a target that is missing, and text among numbers or the reverse."""
    y = y.reshape(len(y), -1)
    if y.dtype.kind in "fV" and y.size:
        try:
            check_values(as_numbers(y, "`y`"), Features(y.shape[1]), first_row)
        except DataError as error:
            raise DataError(f"In `y`: {error}") from error
    elif y.dtype.kind in "Mm" and np.isnat(y).any():
        raise DataError(f"`y` is missing in row {first_row + np.isnat(y).any(axis=1).argmax()}.")
    elif y.dtype.kind == "O" and not set(map(type, y.flat)) <= {str, bytes}:
        for (row, _), item in np.ndenumerate(y):
            if is_missing(item):
                raise DataError(f"`y` is missing in row {first_row + row}.")
            if isinstance(item, str | bytes) != isinstance(y.flat[0], str | bytes):
                raise DataError(
                    f"`y` is of mixed types: {item!r:.40} in row {first_row + row}, after "
                    f"{y.flat[0]!r:.40}."
                )


def is_missing(item: Any) -> bool:
    """Whether a single value is None, NaN, NaT or pandas' NA."""
    # NaN differs from itself, and NA is not even sure of that.
    return item is None or (np.ndim(item) == 0 and str(item == item) != "True")


def finite_table(option: str, values: Any) -> Any:
    """Checked rows that were given as an option: a matrix or, for a table, a dict of lists."""
    matrix = finite_matrix(option, values)
    if not is_table(values):
        return matrix
    return dict(zip(choose_columns(values, None)[1], matrix.T.tolist(), strict=True))


def in_order_of(features: Features, option: str, table: Any) -> np.ndarray:
    """A `finite_table` as a matrix whose columns are the `features`."""
    try:
        chosen = (
            [table[key] for key in choose_columns(table, features)[0]] if is_table(table) else None
        )
    except DataError as error:
        raise DataError(
            f"`{option}` must have the columns of the data, {features.names}."
        ) from error
    matrix = np.array(table) if chosen is None else np.array(chosen).T
    if matrix.shape[1] != features.width:
        raise DataError(
            f"The data has {features.width} features, but `{option}` has {matrix.shape[1]}."
        )
    return matrix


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


def choose_columns(table: Any, expected: Features | None) -> tuple[list[Any], tuple[str, ...]]:
    """The keys to read, in order, and their names, which are the keys as text.

    Where the names do not match and one side only counts 0, 1, 2, …, columns go by position.
    """
    keys = list(table if isinstance(table, Mapping) else table.columns)
    if not keys:
        raise DataError("The data has no columns.")
    names, available = tuple(map(name_of, keys)), {name_of(key): key for key in keys}
    counts = collections.Counter(names)
    if expected and expected.names:
        missing = [name for name in expected.names if name not in available]
        if not missing:
            known = set(expected.names)
            if expected.exact and (extra := [name for name in names if name not in known]):
                raise DataError(
                    f"The data has columns that the model's first fit did not: {extra}. Drop them, "
                    "or make a new model."
                )
            keys, names = [available[name] for name in expected.names], expected.names
        elif not (
            is_numbered(names) or (is_numbered(expected.names) and len(missing) == expected.width)
        ):
            raise DataError(f"The data lacks columns that the model was fitted on: {missing}")
    if repeated := sorted({name for name in names if counts[name] > 1}):
        raise DataError(f"The data has more than one column named {repeated}.")
    return keys, names


def name_of(key: Any) -> str:
    """A column's key as text. The levels of a MultiIndex come now as NumPy's types, now not."""
    if isinstance(key, tuple):
        key = tuple(level.item() if isinstance(level, np.generic) else level for level in key)
    return str(key)


def is_numbered(names: Sequence[str]) -> bool:
    """Whether the names are only positions, as in a DataFrame that was given none."""
    return all(name == str(number) for number, name in enumerate(names))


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
    if expected and not expected.exact:
        return expected
    earlier = expected.names if expected else None
    return Features(shape[1], earlier if earlier and is_numbered(names or ()) else names)
