"""From arrays and tables to the matrix of features that a model reads."""

import contextlib
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfsom.core import checks
from tfsom.core.checks import DataError
from tfsom.core.data import tables, text
from tfsom.core.data.features import (
    CATEGORY,
    LEFT_OUT,
    NUMBER,
    TIME,
    Column,
    Expected,
    Features,
    is_numbered,
)
from tfsom.core.data.tables import ABSENT, TEXT, Values, is_table
from tfsom.core.data.values import LARGEST_VALUE, as_array, as_numbers, check_values, float_type

STRIP_ROWS = 4096
MOST_SECONDS = 1e11


def as_matrix(x: Any, expected: Expected) -> tuple[np.ndarray, Features]:
    """An array, list or table as a numeric (rows, features) array, with NaN for gaps.

    A numeric array is not copied, so a memmap stays on disk. Values are not checked.
    """
    if not is_table(x):
        x = as_array(x, "`x`")
        if _is_raw(x, expected):
            x = dict(enumerate(x.T))
    if is_table(x):
        matrix, features = _encoded(x, expected)
    else:
        x = as_numbers(x, "`x`")
        features = of_shape(x.shape, expected) if x.shape[:1] != (0,) else Features(1)
        matrix = x.reshape(len(x), features.width)
    if not len(matrix):
        raise DataError("The data has no rows.")
    if expected.ignored:
        wild = ignored_features(features, expected)
        wild[wild] = (np.abs(matrix[:, wild], dtype=float) >= LARGEST_VALUE).any(axis=0)
        if wild.any():
            matrix = np.where(wild & (np.abs(matrix, dtype=float) >= LARGEST_VALUE), np.nan, matrix)
    return matrix, features


def ignored_features(features: Features, expected: Expected) -> np.ndarray:
    """(features,) bool."""
    ignored = [expected.ignores(place, own.name) for place, own in enumerate(features.columns)]
    return features.for_each_feature(ignored)


def _is_raw(x: np.ndarray, expected: Expected) -> bool:
    """Whether an array stands for a table, and not for the features themselves."""
    if x.ndim != 2 or x.dtype.kind in "OUST":
        return x.ndim == 2
    known = expected.features
    if not (known and known.encoding):
        return False
    if x.shape[1] != known.width or expected.afresh:
        return True
    # Either could be meant. The features of a category add up to 1.
    sums = (x[:, span].sum(axis=1) for span in known.categories)
    return x.shape[1] == len(known.columns) and any((np.abs(own - 1) > 0.01).any() for own in sums)


def of_shape(shape: tuple[Any, ...], expected: Expected) -> Features:
    """The features of numeric rows in an array or a tensor of this shape."""
    if len(shape) < 2 or not all(shape[1:]):
        raise DataError(
            f"The data must have shape (rows, features). Received: {shape}. Reshape one feature "
            "to (-1, 1) and one row to (1, -1)."
        )
    width, own, known = math.prod(shape[1:]), shape[1:] if shape[2:] else (), expected.features
    if known is None:
        return Features(width, shape=own)
    if width != known.width:
        one_row = f" One row of shape {known.shape} needs an axis before it."
        raise DataError(
            f"{tables.other_width(width, known.width)}{one_row * (shape == known.shape)}"
        )
    if own and known.shape and _without_ones(own) != _without_ones(known.shape):
        raise DataError(f"The rows have shape {own}, but the model's have {known.shape}.")
    return Features(width, known.names, known.encoding, known.shape or own)


def _without_ones(shape: tuple[int, ...]) -> list[int]:
    return [side for side in shape if side != 1]


def settle(names: Sequence[str], columns: Sequence[Column], expected: Expected) -> Features:
    """The features of a table with these `columns`: new ones, or the model's."""
    known = expected.features
    if known and not expected.fitting and not expected.afresh:
        return known
    if known and not (expected.learns or is_numbered([own.name for own in known.columns])):
        return known
    named = [dataclasses.replace(own, name=name) for name, own in zip(names, columns, strict=True)]
    if not (features := Features.of(named)).width:
        reasons = "; ".join(f"{name!r}, since {why}" for name, why in features.left_out.items())
        raise DataError(f"No column can be used. These are left out: {reasons}.")
    return features


def learn(
    kinds: dict[str, str], counts: dict[str, text.Counts], expected: Expected
) -> list[Column]:
    """Each column, from its kind and, if it has levels, their `counts`."""
    columns, counts = [], text.of_all_workers(counts, expected.strategy)
    for place, (name, kind) in enumerate(kinds.items()):
        columns.append(Column(name, LEFT_OUT, reason="it has weight 0, and cannot be read"))
        with unless_ignored(expected, place, name):
            if name in counts:
                columns[-1] = text.interpret(name, counts[name], kind == CATEGORY)
            elif kind != LEFT_OUT:
                columns[-1] = Column(name, kind)
    return columns


def unless_ignored(expected: Expected, place: int, name: str) -> Any:
    return contextlib.suppress(*[DataError] * expected.ignores(place, name))


def _encoded(table: Any, expected: Expected) -> tuple[np.ndarray, Features]:
    keys, names = tables.choose_columns(table, expected)
    known = () if expected.learns or not expected.features else expected.features.columns
    found: dict[str, Values] = {}
    for place, (key, name) in enumerate(zip(keys, names, strict=True)):
        if key is not ABSENT and not (known and known[place].kind == LEFT_OUT):
            with unless_ignored(expected, place, name):
                found[name] = tables.read_column(table[key], name)
    rows = _common_length(found)
    columns: Sequence[Column] = known
    if not known:
        kinds = {name: found[name].kind if name in found else LEFT_OUT for name in names}
        levelled = {name: own for name, own in found.items() if own.kind in (TEXT, CATEGORY)}
        counts = {name: text.count(own.distinct, own.data) for name, own in levelled.items()}
        columns = learn(kinds, counts, expected)
    features = settle(names, columns, expected)
    checks.room_for(
        f"{rows:,} rows of {features.width:,} features", 4.0 * rows * features.width, ""
    )
    parts = []
    for place, (name, column) in enumerate(zip(names, columns, strict=True)):
        parts.append(np.broadcast_to(np.float32(np.nan), (rows, len(column.features))))
        if name in found and column.kind != LEFT_OUT:
            with unless_ignored(expected, place, name):
                named = column if name == column.name else dataclasses.replace(column, name=name)
                parts[-1] = _features_of(named, found[name])
    return _join(parts), features


def _common_length(found: dict[str, Values]) -> int:
    lengths = {len(own.data): name for name, own in reversed(found.items())}
    if len(lengths) != 1:
        examples = ", ".join(f"{name!r} has {length}" for length, name in lengths.items())
        raise DataError(
            f"All columns must have as many rows, but {examples or 'none can be read'}."
        )
    return next(iter(lengths))


def _features_of(column: Column, values: Values) -> np.ndarray:
    """(rows, the column's features). Levels are worked on once each."""
    kind, data, distinct = values
    if kind == NUMBER and column.kind == CATEGORY:
        numbers, data = np.unique(data, return_inverse=True)
        distinct = numbers.tolist()
    elif kind not in (TEXT, CATEGORY):
        if kind not in (NUMBER, column.kind):
            raise other_kind(column, f"a {kind}")
        if (
            column.kind == TIME
            and kind == NUMBER
            and (np.abs(data, dtype=float) > MOST_SECONDS).any()
        ):
            raise other_kind(column, "numbers that are too large for seconds since 1970")
        return data[:, None]
    levels = list(map(text.as_level, distinct))
    there = [level for level in levels if level != "" and level == level]
    texts = text.as_tensor(levels)
    if column.kind == CATEGORY:
        numbers = np.append(text.level_numbers(column, texts), -1)
        all_text = all(isinstance(level, str) for level in column.levels)
        if there and kind == NUMBER and all_text and numbers.max() < 0:
            raise other_kind(column, f"numbers, such as {there[0]!r}")
        return text.one_hot(column)[numbers + 1].take(data, axis=0)
    if column.kind == TIME:
        numbers = np.asarray(text.seconds(texts))
        pairs = zip(levels, np.isnan(numbers), strict=True)
        bad = [level for level, failed in pairs if failed and level != ""]
    else:
        numbers = np.array([np.nan if isinstance(own, str) else own for own in levels], float)
        bad = [level for level in there if isinstance(level, str)]
    if bad:
        raise other_kind(column, f"text, such as {bad[0]!r:.40}")
    return np.append(numbers, np.nan)[data, None]


def other_kind(column: Column, what: str) -> DataError:
    return DataError(
        f"Column {column.name!r} is read as a {column.kind}, but holds {what}. Convert it, with "
        "NaN or None for gaps."
    )


def _join(parts: list[np.ndarray]) -> np.ndarray:
    shape = len(parts[0]), sum(part.shape[1] for part in parts)
    matrix = np.empty(shape, float_type(*{part.dtype for part in parts}))
    # In strips that fit the cache: several times faster than whole columns.
    for start in range(0, len(matrix), STRIP_ROWS):
        strip = slice(start, start + STRIP_ROWS)
        matrix[strip] = np.concatenate([part[strip].T for part in parts], dtype=matrix.dtype).T
    return matrix


def numeric_matrix(name: str, values: Any) -> tuple[np.ndarray, Features]:
    """As `as_matrix`, for what may hold only numbers."""
    if not is_table(values):
        return as_matrix(as_numbers(values, name), Expected())
    names = tables.choose_columns(values, Expected())[1]
    return as_matrix(values, Expected(Features(len(names), names)))


def finite_matrix(option: str, values: Any) -> np.ndarray:
    """A checked float64 copy of the rows that were given as an option."""
    try:
        matrix, features = numeric_matrix("It", values)
        check_values(matrix, features)
    except DataError as error:
        advice = " It takes features as numbers, such as a model's `encode` gives." * is_table(
            values
        )
        raise ValueError(f"In `{option}`: {error}{advice}") from error
    return matrix.astype(np.float64)


def finite_table(option: str, values: Any) -> Any:
    """Checked rows that were given as an option: a matrix or, for a table, a dict of lists."""
    matrix = finite_matrix(option, values)
    if not is_table(values):
        return matrix
    names = tables.choose_columns(values, Expected())[1]
    return dict(zip(names, matrix.T.tolist(), strict=True))


def in_order_of(features: Features, option: str, table: Any) -> np.ndarray:
    """A `finite_table` as a matrix whose columns are the `features`."""
    if not is_table(table):
        if (width := np.shape(table)[1]) != features.width:
            raise DataError(f"The data has {features.width} features, but `{option}` has {width}.")
        return np.array(table)
    try:
        return as_matrix(table, Expected(Features(features.width, features.names)))[0]
    except DataError as error:
        names = features.names or features.width
        raise DataError(f"`{option}` must have the features of the data, {names}.") from error
