"""New tables in the library of the user's own."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np

from tfsom.core.data.tables import name_of
from tfsom.core.data.values import as_array, is_missing


def like(table: Any, columns: dict[Any, Any], index: str) -> Any:
    """A new table of the same library. pandas gets a named `index` of row numbers."""
    backend = nw.get_native_namespace(table)
    if nw.dependencies.is_pandas_dataframe(table):
        return backend.DataFrame(columns).rename_axis(index)
    named = {name_of(key): values for key, values in columns.items()}
    return nw.from_dict(named, backend=backend).to_native()


def labelled(table: Any, columns: dict[Any, Any], index: str | None = None) -> Any:
    """New columns as a table like the user's, or as a dict if that is none.

    For pandas the column `index` becomes the index. Without one, that of the user's table does.
    """
    if not hasattr(table, "columns"):
        return columns
    if nw.dependencies.is_pandas_dataframe(table):
        found = type(table)(columns, index=None if index else table.index)
        return found.set_index(index) if index else found
    plain = {key: own.tolist() if own.dtype == object else own for key, own in columns.items()}
    return like(table, plain, "")


def with_first_column(table: Any, name: str, values: np.ndarray) -> Any:
    """A copy of a DataFrame or an Arrow table, with one more column."""
    if nw.dependencies.is_pandas_dataframe(table):
        table = table.copy()
        table.insert(0, name, values)
        return table
    frame = nw.from_native(table, eager_only=True)
    column = nw.new_series(name, values.tolist(), backend=nw.get_native_namespace(table))
    return frame.with_columns(column).select(name, *frame.columns).to_native()


def select(table: Any, columns: dict[str, Any]) -> Any:
    """Some of a table's own columns, as a table of the same kind."""
    if isinstance(table, Mapping):
        return columns
    if nw.dependencies.is_pandas_dataframe(table):
        return table[list(columns)]
    return nw.from_native(table, eager_only=True)[:, list(columns)].to_native()


def rows_of(table: Any, positions: np.ndarray) -> Any:
    """These rows of a DataFrame or an Arrow table."""
    if nw.dependencies.is_pandas_dataframe(table):
        return table.iloc[positions]
    return nw.from_native(table, eager_only=True)[positions].to_native()


def unused(name: str, taken: Any) -> str:
    """`name`, with underscores after it if the user has a column of that name."""
    return unused(f"{name}_", taken) if name in taken else name


def with_columns(table: Any, columns: dict[Any, Any]) -> Any:
    """A copy of a DataFrame or an Arrow table, with these columns replaced."""
    if nw.dependencies.is_pandas_dataframe(table):
        table = table.copy()
        for key, values in columns.items():
            table[key] = values
        return table
    frame, backend = nw.from_native(table, eager_only=True), nw.get_native_namespace(table)
    series = {
        key: nw.new_series(key, own, backend=backend)
        if isinstance(own, np.ndarray)
        else nw.from_native(own, series_only=True)
        for key, own in columns.items()
    }
    return (frame.with_columns(**series) if series else frame.clone()).to_native()


def as_list(column: Any) -> list[Any]:
    series = nw.from_native(column, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return series.to_list()
    array = as_array(column, "A column")
    return (
        array.astype(f"{array.dtype.kind}8[us]") if array.dtype.kind in "Mm" else array
    ).tolist()


def with_values(column: Any, rows: np.ndarray, values: list[Any]) -> Any:
    """A copy of a column with new values in these rows, of the same type if that holds them."""
    items = as_list(column)
    has_type = not all(map(is_missing, items))
    for row, value in zip(rows.tolist(), values, strict=True):
        items[row] = value
    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        kind = getattr(getattr(column, "dtype", None), "kind", "O")
        return np.array(items, column.dtype if kind in "Mm" else object)
    if nw.dependencies.is_pandas_series(column):
        if hasattr(column, "cat"):
            new = [value for value in dict.fromkeys(values) if value not in column.cat.categories]
            column, has_type = column.cat.add_categories(new), True
        filled = type(column)(items, column.index)
        return filled.astype(column.dtype) if has_type else filled
    if series.dtype == nw.Enum:
        keeps = set(values) <= set(getattr(series.dtype, "categories", ()))
    else:
        keeps = (
            isinstance(values[0], str)
            if series.dtype == nw.Categorical
            else has_type and series.dtype.is_temporal()
        )
    backend = nw.get_native_namespace(series)
    return nw.new_series(
        series.name, items, series.dtype if keeps else None, backend=backend
    ).to_native()


def by_number(table: Any, index: str, count: int) -> Any:
    """A table of `count` rows. One of pandas with an `index` of that name may lack some."""
    if getattr(getattr(table, "index", None), "name", None) == index:
        return table.reindex(range(count))
    if len(table) != count:
        raise ValueError(
            f"The table must have a row for each {index}, {count}, but has {len(table)}."
        )
    return table


def take(table: Any, rows: np.ndarray, index_of: Any) -> Any:
    """These rows of a table, and an empty one for −1. pandas takes its index from `index_of`."""
    if nw.dependencies.is_pandas_dataframe(table):
        indexed = nw.dependencies.is_pandas_dataframe(index_of)
        found = table.reset_index(drop=True).reindex(rows)
        return found.set_axis(index_of.index if indexed else range(len(rows)))
    frame = nw.from_native(table, eager_only=True)[np.maximum(rows, 0)]
    there = nw.new_series("there", rows >= 0, backend=nw.get_native_namespace(table))
    columns = [frame[name] for name in frame.columns]
    return frame.with_columns(
        nw.when(there).then(own).alias(own.name) for own in columns
    ).to_native()
