"""Methods of a map that sum up rows by unit or cluster, label units, and fill gaps."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse

from tfsom.core import checks
from tfsom.core.data import decoding, frames, sampling, tables, tensors
from tfsom.core.data.features import NUMBER, Expected
from tfsom.core.data.matrices import as_matrix
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.data.values import as_numbers, is_missing
from tfsom.core.numeric import NumericModel
from tfsom.som.analysis import imputation, statistics
from tfsom.som.analysis.annotations import Groups, Notes
from tfsom.som.grid import Grid
from tfsom.som.parameters import Parameters


class UnitMethods(NumericModel):
    """Each method streams its rows. Values and labels may be given as names of columns of `x`.

    A row with nothing observed has no unit. Statistics leave it out, and lookups mark it.
    """

    notes: Notes

    @property
    def grid(self) -> Grid:
        raise NotImplementedError

    def hits(
        self, x: Any, *, by: str = "unit", sample_weight: Any = None, value_weight: Any = None
    ) -> np.ndarray:
        """How many rows, or how much sample weight, each unit has, (m, n); or each cluster."""
        own = self.snapshot()
        groups, rows = (
            self._groups(own, by),
            self._read(x, None, sample_weight, value_weight=value_weight),
        )
        counts = sum(
            np.bincount(
                groups.of_units(own.bmus(b.x, b.value_weight)) + 1, b.weight, len(groups.names) + 1
            )
            for b in rows.batches()
        )
        return self._shaped(np.asarray(counts)[1:], by)

    def means(
        self, x: Any, values: Any = None, *, by: str = "unit", sample_weight: Any = None
    ) -> Any:
        """The mean of `values` over the rows of each unit or, with `by="cluster"`, each cluster.

        `values` has one number a row or several, and is by default `x` itself; a dataset brings
        them as its `y`. The result is (m, n, ...) or (clusters, ...), NaN where there are no rows.
        For a table of values it is a table of that library, with a row for each unit or cluster.
        """
        return self._summary(
            lambda _, *grouped: statistics.means(*grouped), x, values, by, sample_weight
        )

    def medians(
        self, x: Any, values: Any = None, *, by: str = "unit", sample_weight: Any = None
    ) -> Any:
        """As `means`. On a large stream or memmap, it is the median of a sample of each group."""
        if values is None and scipy.sparse.issparse(x):
            raise checks.DataError(
                "Sparse rows have no medians here. Use `means`, or give `values`."
            )

        def compute(rows: Rows, batches: Any, groups: int) -> np.ndarray:
            return statistics.medians(batches, groups, not sampling.in_memory(rows))

        return self._summary(compute, x, values, by, sample_weight)

    def label_counts(
        self, x: Any, y: Any = None, *, by: str = "unit", sample_weight: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The sorted labels, and how many rows have each: (m, n, labels) or (clusters, labels)."""
        own = self.snapshot()
        rows, groups = (
            self._read(x, column_of(x, y), sample_weight, labelled=True),
            self._groups(own, by),
        )
        batches = _grouped(own, rows, groups, own_rows=False)
        names, counts = statistics.label_counts(batches, len(groups.names))
        return names, self._shaped(counts, by)

    def crosstab(
        self, x: Any, y: Any = None, *, by: str = "cluster", sample_weight: Any = None
    ) -> Any:
        """A table of counts, with a row for each label, such as a sample, by cluster."""
        labels, counts = self.label_counts(x, y, by=by, sample_weight=sample_weight)
        names, counts = (
            self._groups(self.snapshot(), by).names.tolist(),
            counts.reshape(-1, len(labels)),
        )
        counts = counts.astype(int) if (counts == counts.round()).all() else counts
        index = frames.unused(y if isinstance(y, str) else "label", names)
        columns = {index: labels} | dict(zip(names, counts, strict=True))
        return frames.labelled(table_of(x), columns, index)

    def lookup(self, x: Any, unit_values: Any) -> Any:
        """The value of each row's unit, from an array of (m, n, ...) or (m · n, ...) or a table.

        A unit with only NaN follows the most similar one with a value. A row without a unit gets
        NaN or, if the values cannot be NaN, is masked.
        """
        own, (m, n) = self.snapshot(), (self.grid.m, self.grid.n)

        def units_with(values: np.ndarray) -> np.ndarray:
            return np.append(own.most_similar(values), -1)[self._by_rows(own.bmus, x)]

        if hasattr(unit_values, "columns"):
            table = frames.by_number(unit_values, "unit", m * n)
            columns = (tables.read_column(table[key], str(key)) for key in tables.keys_of(table))
            empty = np.all([decoding.gaps(column) for column in columns], axis=0)
            return frames.take(table, units_with(~empty), x)
        if getattr(getattr(unit_values, "index", None), "name", None) == "unit":
            unit_values = unit_values.reindex(range(m * n))
        values = np.asanyarray(unit_values)
        if values.shape[:2] == (m, n):
            values = values.reshape(m * n, *values.shape[2:])
        if values.shape[:1] != (m * n,):
            raise ValueError(
                f"The map has {m} × {n} units, but the values have shape {values.shape}."
            )
        plain = np.asarray(values).reshape(m * n, -1)
        empty = np.isnan(plain).all(axis=1) if values.dtype.kind in "fMm" else np.zeros(m * n, bool)
        units = units_with(~empty)
        found = np.ma.masked_array(values[units], copy=True)
        found[units < 0] = np.ma.masked
        if values.dtype.kind == "f":
            return found.filled(np.nan)
        return found if np.ma.is_masked(found) else found.data

    @property
    def unit_labels(self) -> np.ndarray | None:
        """(m, n) labels, or None. Edit them in place, or assign others; None is for no label."""
        return self.notes.value.labels if self.built else None

    @unit_labels.setter
    def unit_labels(self, labels: Any) -> None:
        self._annotate(labels=self._checked_grid("unit_labels", labels))

    def label_units(self, x: Any, y: Any = None, *, sample_weight: Any = None) -> np.ndarray:
        """Set `unit_labels` by majority. A unit without any follows the most similar one."""
        names, counts = self.label_counts(x, y, sample_weight=sample_weight)
        counts = counts.reshape(self.grid.units, -1)
        sources = self.snapshot().most_similar(counts.any(axis=1))
        self.unit_labels = names[counts[sources].argmax(axis=1)]
        return self.notes.value.labels

    def predict_labels(self, x: Any) -> np.ndarray:
        """The label of each row's unit. Rows without a unit or a label are masked."""
        own = self.snapshot()
        return Groups.of(own.annotations.required("labels")).names_of(self._by_rows(own.bmus, x))

    def impute(self, x: Any) -> Any:
        """A copy of `x` with its BMU's weights in each gap; for a category, its most common level.

        A row that lacks over half of its values takes a mean of the units that it may belong to.
        A row without a unit stays empty.
        """
        own, rows = self.snapshot(), table_of(x)
        if scipy.sparse.issparse(rows):
            return rows.copy()
        filled = self._by_rows(functools.partial(imputation.filled, own), x, width=len(own.mass))
        if not tables.is_table(rows) and not own.features.encoding:
            return filled.reshape(np.shape(rows)) if isinstance(rows, np.ndarray) else filled
        return decoding.with_gaps_filled(rows, filled, self._expected(own.features))

    def _groups(self, own: Parameters, by: str) -> Groups:
        if checks.choice("by", by, ("unit", "cluster")) == "unit":
            return Groups.of(np.arange(len(own.mass)))
        return Groups.of(own.annotations.required("clusters"))

    def _summary(
        self, compute: Callable[..., np.ndarray], x: Any, values: Any, by: str, weight: Any
    ) -> Any:
        own, values = self.snapshot(), _named_values(x, values)
        table = table_of(x) if values is None else values
        features, groups = own.features, self._groups(own, by)
        if tables.is_table(values):
            values, features = as_matrix(values, Expected())
        rows = self._read(
            x, values if values is None else _as_values(values), weight, labelled=True
        )
        shapes = []

        def as_columns(batch: Batch) -> Batch:
            shapes.append(batch.y.shape[1:])
            if scipy.sparse.issparse(batch.y):
                return batch
            return batch._replace(y=_as_values(batch.y).reshape(len(batch.x), -1))

        result = compute(rows, map(as_columns, _grouped(own, rows, groups)), len(groups.names))
        if hasattr(table, "columns"):
            found = frames.like(table, decoding.named(result, features, table), by)
            return (
                found.rename(index=groups.names.tolist().__getitem__)
                if hasattr(found, "index")
                else found
            )
        return self._shaped(result.reshape(len(groups.names), *shapes[0]), by)

    def _annotate(self, **changes: Any) -> None:
        with self._parameter_lock:
            self.notes.value = dataclasses.replace(self.snapshot().annotations, **changes)

    def _shaped(self, values: np.ndarray, by: str = "unit") -> np.ndarray:
        """Values of units on the grid; those of clusters as they are."""
        shape = (self.grid.m, self.grid.n) if by == "unit" else values.shape[:1]
        return values.reshape(*shape, *values.shape[1:])

    def _checked_grid(self, name: str, values: Any) -> np.ndarray | None:
        """(m, n) objects, with None for what is missing."""
        if values is None:
            return None
        array, shape = np.array(values, object), (self.grid.m, self.grid.n)
        if array.shape not in [shape, (self.grid.units,)]:
            raise ValueError(f"`{name}` must have shape {shape}. Received: {array.shape}")
        array[np.ma.getmask(values) | np.vectorize(is_missing)(array)] = None
        return array.reshape(shape)


def table_of(x: Any) -> Any:
    """The rows without their value weights."""
    return tensors.split_value_weight(x)[0]


def column_of(x: Any, name: Any) -> Any:
    """The column of `x` that has this name; anything but a name as it is."""
    if not isinstance(name, str):
        return name
    keys = tables.keys_of(table) if tables.is_table(table := table_of(x)) else []
    if name not in keys:
        raise checks.DataError(f"`x` has no column {name!r}. Its columns are: {keys}")
    return table[name]


def _named_values(x: Any, values: Any) -> Any:
    """A name stands for a column of numbers. A list of names, or text, gives a table."""
    if isinstance(values, str):
        if tables.read_column(column := column_of(x, values), values).kind == NUMBER:
            return column
        values = [values]
    if not (isinstance(values, list) and values and all(isinstance(own, str) for own in values)):
        return values
    return frames.select(table_of(x), {name: column_of(x, name) for name in values})


def _grouped(own: Parameters, rows: Rows, groups: Groups, own_rows: bool = True) -> Iterator[Batch]:
    """Batches for `statistics`. With `own_rows`, rows without a `y` get themselves as one."""
    found = False
    for (x, y, weight, _), units, _ in own.matched(rows.batches()):
        batch = Batch(groups.numbers[units], x if y is None and own_rows else y, weight)
        if len(kept := np.flatnonzero(batch.x >= 0)):
            found = True
            yield batch if len(kept) == len(units) else batch.take(kept)
    if not found:
        raise checks.DataError("No row lies in a cluster.")


def _as_values(values: Any) -> np.ndarray:
    array = as_numbers(values, "`values`")
    return array if array.dtype.kind == "f" else array.astype(np.float64)
