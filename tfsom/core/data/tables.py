"""Tables of pandas, polars and Arrow, and dicts of columns: their names and what they hold."""

import collections
import datetime
import decimal
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from tfsom.core.checks import DataError
from tfsom.core.data.features import (
    CATEGORY,
    DURATION,
    LEFT_OUT,
    NUMBER,
    TIME,
    Expected,
    is_numbered,
)
from tfsom.core.data.values import as_array, is_missing

TEXT = "text"
#: In place of the key of a column that a table need not have.
ABSENT = object()


class Values(NamedTuple):
    """One column. For TEXT or a declared CATEGORY, `data` are positions in `distinct`, or −1."""

    kind: str
    data: np.ndarray
    distinct: Sequence[Any] = ()


def is_table(x: Any) -> bool:
    """Whether `x` is a DataFrame, an Arrow table or a dict of columns."""
    return isinstance(x, Mapping) or hasattr(x, "columns")


def keys_of(table: Any) -> list[Any]:
    if isinstance(table, Mapping) or nw.dependencies.is_pandas_dataframe(table):
        return list(table)
    if not isinstance(frame := nw.from_native(table, pass_through=True), nw.DataFrame):
        raise DataError(
            f"A {type(table).__name__} is no table that tfsom reads. Collect it into one."
        )
    # Arrow keeps the index of a DataFrame as a column.
    return [name for name in frame.columns if not name.startswith("__index_level_")]


def choose_columns(table: Any, expected: Expected) -> tuple[list[Any], tuple[str, ...]]:
    """The keys to read, in order, and their names, which are the keys as text.

    Where the names do not match and one side only counts 0, 1, 2, …, columns go by position.
    """
    if not (keys := keys_of(table)):
        raise DataError("The data has no columns.")
    names = tuple(map(name_of, keys))
    available, counts = dict(zip(names, keys, strict=True)), collections.Counter(names)
    if (features := expected.features) and features.names:
        known = tuple(column.name for column in features.columns)
        missing = [
            column.name
            for position, column in enumerate(features.columns)
            if column.name not in available
            and (expected.afresh or column.kind != LEFT_OUT)
            and not expected.ignores(position, column.name)
        ]
        if not missing:
            if expected.fitting and (extra := sorted(set(names) - set(known), key=names.index)):
                raise DataError(
                    f"The data has columns that the model's first fit did not: {extra}. Drop them, "
                    "or make a new model."
                )
            keys, names = [available.get(name, ABSENT) for name in known], known
        elif is_numbered(names):
            names = known if len(names) == len(known) else names
        elif not is_numbered(known) or not set(names).isdisjoint(known):
            raise DataError(f"The data lacks columns that the model was fitted on: {missing}")
    if repeated := sorted({name for name in names if counts[name] > 1}):
        raise DataError(f"The data has more than one column named {repeated}.")
    if features and len(keys) != len(features.columns):
        raise other_width(len(keys), len(features.columns))
    return keys, names


def other_width(width: int, known: int) -> DataError:
    return DataError(
        f"The data has {width} features, but the model's first fit fixed its shape at {known}. "
        "Make a new model for other data."
    )


def name_of(key: Any) -> str:
    """A column's key as text. The levels of a MultiIndex come now as NumPy's types, now not."""
    if isinstance(key, tuple):
        key = tuple(level.item() if isinstance(level, np.generic) else level for level in key)
    return str(key)


def read_column(column: Any, name: str) -> Values:
    """Numbers with NaN for gaps, seconds, or levels."""
    plain = isinstance(dtype := getattr(column, "dtype", None), np.dtype) and dtype.kind != "O"
    series = column if plain else nw.from_native(column, series_only=True, pass_through=True)
    declared = False
    if isinstance(series, nw.Series):
        declared = series.dtype in (nw.Categorical, nw.Enum)
        if (declared or series.dtype == nw.String) and hasattr(column, "factorize"):
            codes, distinct = column.factorize()  # Ten times as fast as by Python's objects.
            return _from_objects(codes, distinct.tolist(), declared, name)
        is_text = declared or series.dtype == nw.String
        column = np.array(series.to_list(), object) if is_text else series.to_numpy()
    array = as_array(column, f"Column {name!r}")
    if array.ndim != 1:
        raise DataError(
            f"Column {name!r} has shape {array.shape}, but each column must hold one value a row."
        )
    if array.dtype.kind in "biuf":
        return Values(NUMBER, array)
    if array.dtype.kind in "Mm":
        return _from_times(array)
    items = array.tolist()
    try:
        positions = {item: number for number, item in enumerate(dict.fromkeys(items))}
    except TypeError as error:
        raise _unusable(name, str(error)) from error
    codes = np.fromiter(map(positions.__getitem__, items), np.intp, len(items))
    return _from_objects(codes, list(positions), declared, name)


def _from_times(array: np.ndarray) -> Values:
    if array.dtype.kind == "m":
        return Values(DURATION, array / np.timedelta64(1, "s"))
    return Values(TIME, (array.astype("M8[us]") - np.datetime64(0, "s")) / np.timedelta64(1, "s"))


def _from_objects(codes: np.ndarray, distinct: list[Any], declared: bool, name: str) -> Values:
    """`distinct[codes]` are the values, and a code of −1 is a missing one."""
    if not set(map(type, distinct)) <= {str, bytes}:
        there = np.array([not is_missing(item) for item in distinct] + [False])
        codes = np.where(there, np.cumsum(there) - 1, -1)[codes]
        distinct = [item for item, kept in zip(distinct, there, strict=False) if kept]
    if declared:
        return Values(CATEGORY, codes, distinct)
    types = set(map(type, distinct))
    if any(issubclass(kind, str | bytes) for kind in types):
        return Values(TEXT, codes, distinct)
    for kind, accepted, convert in _SCALARS:
        if all(issubclass(own, accepted) for own in types):
            return Values(kind, np.array([*map(convert, distinct), np.nan])[codes])
    raise _unusable(name, " and ".join(sorted(kind.__name__ for kind in types)))


def _seconds(moment: datetime.date) -> float:
    """A moment without a time zone is in UTC."""
    if not isinstance(moment, datetime.datetime):
        moment = datetime.datetime.combine(moment, datetime.time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)).timestamp()


_SCALARS: list[tuple[str, Any, Any]] = [
    (NUMBER, numbers.Real | decimal.Decimal | np.bool_, float),
    (TIME, datetime.date, _seconds),
    (DURATION, datetime.timedelta, lambda own: own.total_seconds()),
    (DURATION, datetime.time, lambda own: 3600 * own.hour + 60 * own.minute + own.second),
]


def _unusable(name: str, what: str) -> DataError:
    return DataError(
        f"Column {name!r} holds something other than real numbers, text or times ({what}). "
        "Convert it or drop it."
    )
