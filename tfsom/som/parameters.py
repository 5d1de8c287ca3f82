"""A trained map as a value."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core.data.rows import Rows
from tfsom.core.scaling import Scaling
from tfsom.som import matching
from tfsom.som.analysis import quality
from tfsom.som.analysis.annotations import Annotations
from tfsom.som.metrics import METRICS
from tfsom.som.options import Options
from tfsom.som.space import Space


class Parameters(NamedTuple):
    """Arrays are float64, and in the units of the data."""

    codebook: Any  # (units, features)
    sensitivity: Any  # the factor in `activity`
    mass: Any  # (units,): the weight of the rows behind each unit, for `partial_fit`
    scaling: Scaling
    annotations: Annotations
    options: Options
    features: Any

    @property
    def space(self) -> Space:
        scaling = self.scaling if self.options.standardize else None
        metric = METRICS[self.options.metric]
        return Space.of(
            metric, self.features.width, scaling, self.options.weights_of(self.features)
        )

    def bmus(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(matching.best_units(x, self.codebook, self.space))[:, 0]

    def distances(self, x: np.ndarray) -> np.ndarray:
        """From each row to its BMU."""
        return np.sqrt(matching.match(x, self.codebook, self.space)[1])

    def errors(self, rows: Rows, topographic: bool = True) -> quality.Errors:
        grid, space = self.options.grid, self.space
        count = min(1 + topographic, grid.units)
        batches = rows.batches()
        return quality.errors(
            batches, grid, lambda x: matching.match(x, self.codebook, space, count)
        )

    def measure(self, rows: Rows) -> dict[str, float]:
        return quality.as_logs(self.errors(rows))

    def outputs(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        units, squared = matching.match(x, self.codebook, self.space)
        outputs = {"unit": tf.cast(units[:, 0], tf.int64), "distance": tf.sqrt(squared)}
        return {name: tf.ensure_shape(value, x.shape[:1]) for name, value in outputs.items()}
