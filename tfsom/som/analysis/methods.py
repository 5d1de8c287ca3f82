"""Questions to a trained map: statistics, labels and clusters of units, anomalies and gaps."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

from tfsom.core import checks
from tfsom.core.data import decoding, frames, sampling, tensors
from tfsom.core.data.features import Expected
from tfsom.core.data.matrices import as_matrix
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.data.tables import is_table
from tfsom.core.data.values import as_numbers
from tfsom.core.numeric import NumericModel
from tfsom.som import matching
from tfsom.som.analysis import clusters, imputation, quality, statistics
from tfsom.som.analysis.annotations import Notes
from tfsom.som.grid import Grid
from tfsom.som.parameters import Parameters


class Analysis(NumericModel):
    """The part of `SelfOrganizingMap` that reads a trained map. Each method streams its rows.

    A row with nothing observed has no unit. Statistics leave it out, and lookups mark it.
    """

    notes: Notes

    @property
    def grid(self) -> Grid:
        raise NotImplementedError

    def hits(self, x: Any, *, sample_weight: Any = None, value_weight: Any = None) -> np.ndarray:
        """How many rows, or how much sample weight, each unit is the BMU of; shape (m, n)."""
        bmus, rows = (
            self.snapshot().bmus,
            self._read(x, None, sample_weight, value_weight=value_weight),
        )
        counts = sum(
            np.bincount(bmus(b.x, b.value_weight) + 1, b.weight, self.grid.units + 1)
            for b in rows.batches()
        )
        return self._on_grid(np.asarray(counts)[1:])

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
        own, rows = self.snapshot(), self._read(x, y, sample_weight, labelled=True)
        names, counts = statistics.label_counts(*self._grouped(own, rows, by, own_rows=False))
        return names, self._on_grid(counts) if by == "unit" else counts

    def lookup(self, x: Any, unit_values: Any) -> Any:
        """The value of each row's unit, from an array of (m, n, ...) or (m · n, ...) or a table.

        A row without a unit gets NaN or, if the values cannot be NaN, is masked.
        """
        own, (m, n) = self.snapshot(), (self.grid.m, self.grid.n)
        if hasattr(unit_values, "columns"):
            return frames.take(
                frames.by_number(unit_values, "unit", m * n), self._by_rows(own.bmus, x), x
            )
        if getattr(getattr(unit_values, "index", None), "name", None) == "unit":
            unit_values = unit_values.reindex(range(m * n))
        values = np.asanyarray(unit_values)
        if values.shape[:2] == (m, n):
            values = values.reshape(m * n, *values.shape[2:])
        if values.shape[:1] != (m * n,):
            raise ValueError(
                f"The map has {m} × {n} units, but the values have shape {values.shape}."
            )
        units = self._by_rows(own.bmus, x)
        found = np.ma.masked_array(values[units], copy=True)
        found[units < 0] = np.ma.masked
        return found.filled(np.nan) if values.dtype.kind == "f" else _plain_if_whole(found)

    @property
    def unit_labels(self) -> np.ndarray | None:
        """(m, n) labels, or None. Edit them in place, or assign others; None is for no label."""
        return self.notes.value.labels if self.built else None

    @unit_labels.setter
    def unit_labels(self, labels: Any) -> None:
        self._annotate(labels=self._checked_grid("unit_labels", labels, object))

    def label_units(self, x: Any, y: Any = None, *, sample_weight: Any = None) -> np.ndarray:
        """Set `unit_labels` by majority. A unit without rows follows the most similar with some."""
        names, counts = self.label_counts(x, y, sample_weight=sample_weight)
        counts, own = counts.reshape(self.grid.units, -1), self.snapshot()
        voters = np.flatnonzero(counts.any(axis=1))
        similar = matching.best_units(own.codebook, tf.gather(own.codebook, voters), own.space)
        sources = voters[np.ravel(similar)]
        sources[voters] = voters
        self.unit_labels = names[counts[sources].argmax(axis=1)]
        return self.notes.value.labels

    def predict_labels(self, x: Any) -> np.ndarray:
        """The label of each row's unit. Rows without a unit or a label are masked."""
        own = self.snapshot()
        labels = _annotation(own, "labels", "label_units").ravel().tolist()
        known = np.array([label is not None for label in labels] + [False])
        names = [label for label in labels if label is not None] or [0]
        mixed = len({isinstance(name, str) for name in names}) > 1
        table = np.array(
            [names[0] if label is None else label for label in labels], object if mixed else None
        )
        units = self._by_rows(own.bmus, x)
        return _plain_if_whole(np.ma.masked_array(table[units], ~known[units]))

    @property
    def unit_clusters(self) -> np.ndarray | None:
        """(m, n) cluster numbers, with −1 for none; or None. They can be edited as labels can."""
        return self.notes.value.clusters if self.built else None

    @unit_clusters.setter
    def unit_clusters(self, numbers: Any) -> None:
        self._annotate(clusters=self._checked_grid("unit_clusters", numbers, int))

    def cluster_units(self, how: Any = None) -> np.ndarray:
        """Set `unit_clusters` from the scaled codebook.

        `how` is a number of clusters that are contiguous on the grid (Ward's method), None to
        choose from 2 to 10 by silhouette, or any scikit-learn clusterer.
        """
        own = self.snapshot()
        points = own.space.scaled(own.codebook).numpy()
        self.unit_clusters = clusters.cluster(points, self.grid, own.space.metric.by_product, how)
        return self.notes.value.clusters

    def predict_clusters(self, x: Any) -> np.ndarray:
        """The cluster of each row's unit, or −1."""
        own = self.snapshot()
        return np.append(_annotation(own, "clusters", "cluster_units"), -1)[
            self._by_rows(own.bmus, x)
        ]

    def anomaly_score(self, x: Any, *, value_weight: Any = None) -> np.ndarray:
        """Each row's distance to its BMU, or NaN."""
        return self._by_rows(self.snapshot().distances, x, value_weight=value_weight)

    @property
    def anomaly_threshold(self) -> float | None:
        """The score above which a row is an anomaly, or None. It can be assigned."""
        return self.notes.value.threshold if self.built else None

    @anomaly_threshold.setter
    def anomaly_threshold(self, score: float | None) -> None:
        self._annotate(threshold=checks.optional_number("anomaly_threshold", score, "[0, inf)"))

    def set_anomaly_threshold(
        self, x: Any, false_alarm_rate: float = 0.01, *, sample_weight: Any = None
    ) -> float:
        """Set the threshold that this share of the normal rows `x` exceed.

        Use rows that the map was not trained on: those that it was lie closer to it.
        """
        rate = checks.number("false_alarm_rate", false_alarm_rate, "(0, 1)")
        own = self.snapshot()
        scored = self._measurable(self._read(x, sample_weight=sample_weight), own.distances, False)
        threshold = statistics.upper_quantile(((b.x, b.weight) for b in scored), rate)
        self._annotate(threshold=threshold)
        return threshold

    def predict_anomalies(self, x: Any) -> np.ndarray:
        """Whether each row's score is above the threshold. A row without a score is not."""
        own = self.snapshot()
        return _annotation(own, "threshold", "set_anomaly_threshold") < self._by_rows(
            own.distances, x
        )

    def impute(self, x: Any) -> Any:
        """A copy of `x` with its BMU's weights in each gap; for a category, its most common level.

        A row that lacks over half of its values takes a mean of the units that it may belong to.
        A row without a unit stays empty.
        """
        own, rows = self.snapshot(), tensors.split_value_weight(x)[0]
        if scipy.sparse.issparse(rows):
            return rows.copy()
        filled = self._by_rows(functools.partial(imputation.filled, own), x, width=len(own.mass))
        if not is_table(rows) and not own.features.encoding:
            return filled.reshape(np.shape(rows)) if isinstance(rows, np.ndarray) else filled
        return decoding.with_gaps_filled(rows, filled, self._expected(own.features))

    def _measurable(
        self, rows: Rows, function: Callable[..., np.ndarray], own_rows: bool = True
    ) -> Iterator[Batch]:
        """Batches with `function(x)` for `x`, of the rows where that is not negative or NaN.

        With `own_rows`, rows without a `y` get themselves as one.
        """
        found = False
        for x, y, weight, v in rows.batches():
            batch = Batch(function(x, v), x if y is None and own_rows else y, weight).weighed()
            kept = np.flatnonzero((batch.x >= 0) & (batch.weight > 0))
            if len(kept):
                found = True
                yield batch if len(kept) == len(x) else batch.take(kept)
        if not found:
            raise quality.nothing_to_measure()

    def _grouped(
        self, own: Parameters, rows: Rows, by: str, own_rows: bool = True
    ) -> tuple[Iterator[Batch], int]:
        """Batches for `statistics`, and the number of groups."""
        checks.choice("by", by, ("unit", "cluster"))
        groups = (
            np.arange(self.grid.units)
            if by == "unit"
            else _annotation(own, "clusters", "cluster_units")
        )
        groups = np.append(groups, -1)
        return self._measurable(
            rows, lambda x, v: groups[own.bmus(x, v)], own_rows
        ), groups.max() + 1

    def _summary(
        self, compute: Callable[..., np.ndarray], x: Any, values: Any, by: str, weight: Any
    ) -> Any:
        own, table = self.snapshot(), tensors.split_value_weight(x)[0] if values is None else values
        features = own.features
        if is_table(values):
            values, features = as_matrix(values, Expected())
        rows = self._read(
            x, values if values is None else _as_values(values), weight, labelled=True
        )
        (batches, groups), shapes = self._grouped(own, rows, by), []

        def as_columns(batch: Batch) -> Batch:
            shapes.append(batch.y.shape[1:])
            if scipy.sparse.issparse(batch.y):
                return batch
            return batch._replace(y=_as_values(batch.y).reshape(len(batch.x), -1))

        result = compute(rows, map(as_columns, batches), groups)
        if hasattr(table, "columns"):
            return frames.like(table, decoding.named(result, features, table), by)
        result = result.reshape(groups, *shapes[0])
        return self._on_grid(result) if by == "unit" else result

    def _annotate(self, **changes: Any) -> None:
        with self._parameter_lock:
            self.notes.value = dataclasses.replace(self.snapshot().annotations, **changes)

    def _on_grid(self, by_unit: np.ndarray) -> np.ndarray:
        return by_unit.reshape(self.grid.m, self.grid.n, *by_unit.shape[1:])

    def _checked_grid(self, name: str, values: Any, dtype: type) -> np.ndarray | None:
        if values is None:
            return None
        array: np.ndarray = np.array(values, dtype)
        array[np.ma.getmaskarray(values)] = None if dtype is object else -1
        shape = self.grid.m, self.grid.n
        if array.shape not in [shape, (self.grid.units,)]:
            raise ValueError(f"`{name}` must have shape {shape}. Received: {array.shape}")
        return array.reshape(shape)


def _annotation(parameters: Parameters, name: str, method: str) -> Any:
    if (found := getattr(parameters.annotations, name)) is None:
        raise checks.NotFittedError(f"The map has no {name}; training clears it. Call `{method}`.")
    return found


def _as_values(values: Any) -> np.ndarray:
    array = as_numbers(values, "`values`")
    return array if array.dtype.kind == "f" else array.astype(np.float64)


def _plain_if_whole(array: np.ma.MaskedArray) -> np.ndarray:
    return array if np.ma.is_masked(array) else array.data
