"""From features back to the user's columns."""

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfsom.core.data import frames, tables, text
from tfsom.core.data.features import (
    CATEGORY,
    DURATION,
    NUMBER,
    POOLED,
    TIME,
    Column,
    Expected,
    Features,
)
from tfsom.core.data.matrices import unless_ignored
from tfsom.core.data.values import as_array, is_missing


def named(matrix: np.ndarray, features: Features, table: Any) -> dict[Any, np.ndarray]:
    """Each feature's values, under the `table`'s key for it. Times are times again."""
    keys = {tables.name_of(key): key for key in tables.keys_of(table)}
    if len(keys) == len(features.columns) and keys.keys().isdisjoint(features.names or ()):
        keys = dict(zip((column.name for column in features.columns), keys.values(), strict=True))
    found: dict[Any, np.ndarray] = {}
    for column, span in zip(features.columns, features.spans, strict=True):
        if column.kind == CATEGORY:
            found |= dict(zip(column.features, matrix[:, span].T, strict=True))
        elif column.features:
            found[keys.get(column.name, column.name)] = as_times(matrix[:, span.start], column.kind)
    return found


def as_column(matrix: np.ndarray, column: Column) -> np.ndarray:
    """A column's values from its features. Of a category's levels, the heaviest is taken."""
    if column.kind != CATEGORY:
        return as_times(matrix[:, 0], column.kind)
    # One column of a table cannot hold both numbers and the text for rare levels.
    levels = [*map(str, column.levels), POOLED] if column.rare else column.levels
    best = np.array(levels, object)[np.nan_to_num(matrix).argmax(axis=1)]
    return np.where(np.isnan(matrix[:, 0]), np.array(None), best)


def as_times(seconds: np.ndarray, kind: str) -> np.ndarray:
    """Times in UTC or durations, if the `kind` is one of these; else the numbers."""
    if kind not in (TIME, DURATION):
        return seconds
    return np.round(1e6 * seconds.astype(float)).astype("M8[us]" if kind == TIME else "m8[us]")


def with_gaps_filled(x: Any, matrix: np.ndarray, expected: Expected) -> Any:
    """A copy of a table, or of an array that stands for one, with gaps filled from the features."""
    features = expected.features
    assert features
    if not tables.is_table(x):
        array = as_array(x, "`x`")
        if array.dtype.kind in "biuf" and array.shape[1] == features.width:
            return matrix
        columns = with_gaps_filled(dict(enumerate(array.T)), matrix, expected).values()
        return np.array([np.asarray(own, object) for own in columns]).T
    changed = {}
    keys = tables.choose_columns(x, expected)[0]
    for place, (key, column, span) in enumerate(
        zip(keys, features.columns, features.spans, strict=True)
    ):
        if key is tables.ABSENT or not column.features:
            continue
        with unless_ignored(expected, place, column.name):
            own = tables.read_column(x[key], column.name)
            rows = np.flatnonzero(gaps(own) & ~np.isnan(matrix[:, span.start]))
            if len(rows) and column.kind == NUMBER:
                changed[key] = matrix[:, span.start]
                if own.kind == NUMBER:
                    changed[key] = np.where(np.isnan(own.data), changed[key], own.data)
            elif len(rows):
                guesses = _guesses(column, matrix[rows, span], x[key], own)
                changed[key] = frames.with_values(x[key], rows, guesses)
    return dict(x) | changed if isinstance(x, Mapping) else frames.with_columns(x, changed)


def gaps(own: tables.Values) -> np.ndarray:
    """Which of a column's values are missing."""
    if own.kind not in (tables.TEXT, CATEGORY):
        return np.isnan(own.data)
    return np.array([text.as_level(item) == "" for item in own.distinct] + [True])[own.data]


def _guesses(column: Column, matrix: np.ndarray, given: Any, own: tables.Values) -> list[Any]:
    """Python's values, in the form that the `given` column's other values have."""
    if column.kind == CATEGORY:
        originals = {text.as_level(item): item for item in own.distinct}
        best = matrix[:, : len(column.levels)].argmax(axis=1)
        return [originals.get(level, level) for level in map(column.levels.__getitem__, best)]
    example = next((item for item in frames.as_list(given) if not is_missing(item)), None)
    if isinstance(example, int | float):
        return matrix[:, 0].tolist()
    times = as_times(matrix[:, 0].round(), column.kind).tolist()
    if isinstance(example, str | bytes):
        return [time.isoformat(" ")[: 10 if len(example) == 10 else None] for time in times]
    if isinstance(example, datetime.time):
        return [(datetime.datetime.min + time).time() for time in times]
    if zone := getattr(example, "tzinfo", None):
        return [time.replace(tzinfo=datetime.UTC).astimezone(zone) for time in times]
    return [time.date() for time in times] if type(example) is datetime.date else times
