"""A trained map as a value."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core.data.rows import Batch, Rows
from tfsom.core.limits import Limits
from tfsom.core.scaling import Scaling
from tfsom.core.standardize import AUTO
from tfsom.som import matching
from tfsom.som.analysis import quality
from tfsom.som.analysis.annotations import Annotations
from tfsom.som.metrics import METRICS
from tfsom.som.options import Options
from tfsom.som.space import Space


class Matched(NamedTuple):
    rows: Batch
    units: np.ndarray  # the BMUs
    positions: np.ndarray  # among all rows of the data


class Parameters(NamedTuple):
    """Arrays are float64, and in the units of the data."""

    codebook: Any  # (units, features)
    sensitivity: Any  # the factor in `activity`
    mass: Any  # (units,): the weight of the rows behind each unit, for `partial_fit`
    scaling: Scaling
    limits: Limits
    annotations: Annotations
    options: Options  # with the size of the grid
    features: Any

    @property
    def space(self) -> Space:
        return self.space_for(None)

    def space_for(self, v: Any) -> Space:
        """Value weights `v` take the place of a scaling that the map chose by itself."""
        metric, scaling, limits = METRICS[self.options.metric], self.scaling, self.limits
        if v is not None:
            self.options.check_value_weights()
            if self.options.standardize == AUTO:
                scaling, limits = without_scaling(scaling, limits)
        return Space.of(
            metric, self.features, scaling, limits, self.options.weights_of(self.features)
        )

    def bmus(self, x: np.ndarray, v: Any = None) -> np.ndarray:
        return np.asarray(matching.best_units(x, self.codebook, self.space_for(v), 1, v))[:, 0]

    def distances(self, x: np.ndarray, v: Any = None) -> np.ndarray:
        """From each row to its BMU."""
        return np.sqrt(matching.match(x, self.codebook, self.space_for(v), 1, v)[1])

    def most_similar(self, chosen: np.ndarray) -> np.ndarray:
        """For each unit, the nearest of those that are `chosen`: itself, if it is one."""
        found, sources = np.arange(len(chosen)), np.flatnonzero(chosen)
        if len(sources) and len(others := np.flatnonzero(~chosen)):
            rows, units = (tf.gather(self.codebook, own) for own in (others, sources))
            found[others] = sources[np.ravel(matching.best_units(rows, units, self.space))]
        return found

    def matched(self, batches: Iterable[Batch]) -> Iterator[Matched]:
        """The rows that have weight and a unit."""
        first, found = 0, False
        for batch in map(Batch.weighed, batches):
            units = self.bmus(batch.x, batch.value_weight)
            kept = np.flatnonzero((units >= 0) & (batch.weight > 0))
            if len(kept):
                found = True
                rows = batch if len(kept) == len(units) else batch.take(kept)
                yield Matched(rows, units[kept], first + kept)
            first += len(units)
        if not found:
            raise quality.nothing_to_measure()

    def distances_to(self, rows: Batch, units: np.ndarray) -> np.ndarray:
        """From each row to its own unit, (rows,)."""
        v = rows.value_weight
        return np.sqrt(
            matching.to_several(rows.x, self.codebook, self.space_for(v), units[:, None], v)[:, 0]
        )

    def squared_to(self, rows: Batch, units: np.ndarray) -> np.ndarray:
        """Like a squared Euclidean distance, from each row to its own `units`, (rows, count)."""
        v = rows.value_weight
        squared = matching.to_several(rows.x, self.codebook, space := self.space_for(v), units, v)
        # 1 − cos is such a square already.
        return np.sqrt(squared) if space.metric.directional else squared

    def errors(self, rows: Rows, topographic: bool = True) -> quality.Errors:
        grid = self.options.grid
        count = min(1 + topographic, grid.units)
        return quality.errors(
            rows.batches(),
            grid,
            lambda x, v: matching.match(x, self.codebook, self.space_for(v), count, v),
        )

    def measure(self, rows: Rows) -> dict[str, float]:
        return quality.as_logs(self.errors(rows))

    def outputs(self, x: tf.Tensor, v: Any = None) -> dict[str, tf.Tensor]:
        if v is not None:
            x, v = tf.where(v > 0, x, np.nan), tf.where(v > 0, v, 0)
        units, squared = matching.match(x, self.codebook, self.space_for(v), 1, v)
        outputs = {"unit": tf.cast(units[:, 0], tf.int64), "distance": tf.sqrt(squared)}
        return {name: tf.ensure_shape(value, x.shape[:1]) for name, value in outputs.items()}


def without_scaling(scaling: Scaling, limits: Limits) -> tuple[Scaling, Limits]:
    """Features that had no values still have no say."""
    high = tf.where(limits.empty, np.float64(-np.inf), np.float64(np.inf))
    return Scaling(0 * scaling.mean, 0 * scaling.scale + 1), Limits(-high, high, limits.fill)
