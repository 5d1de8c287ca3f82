"""The self-organizing map as a Keras model."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import saving, search, training
from tfsom.core.model import Model
from tfsom.core.rows import Rows
from tfsom.som import quality
from tfsom.som.activity import Activity, activity
from tfsom.som.grid import Grid
from tfsom.som.options import Options
from tfsom.som.trainer import BatchTrainer


@keras.saving.register_keras_serializable(saving.PACKAGE)
class SelfOrganizingMap(Model):
    """A grid of m × n units whose weights follow the data, with neighbors alike.

    An epoch moves each unit j towards the mean of the rows near it on the grid:

        target_j = Σ_i h(bmu(x_i), j) x_i / Σ_i h(bmu(x_i), j)
        w_j     += α (target_j − w_j)

    where bmu is a row's best-matching unit, and h a Gaussian of width `std_coeff` · radius.

    Args:
        m, n: rows and columns of the grid; m = 1 is a chain.
        initial_radius: the first epoch's radius; by default max(m, n) / 2.
        final_radius: the last epoch's radius; 0 means the BMU alone.
        std_coeff: the Gaussian's width as a share of the radius.
        decay: "exponential" shrinks the radius over 60% of the epochs and then lowers α;
            "linear" lowers both over all epochs.
        initial_learning_rate: the first α, in (0, 1]; by default 1.
        exact: use every row and unit in every epoch, where the default takes samples.
        init: "pca", "sample" (rows), "random" (uniform in the data's range), or an array of
            shape (m * n, features).
        output_sensitivity: the negative factor in `activity`; by default −1 over the mean
            squared distance from a training row to its BMU.
        softmax_activity: make each row's activity a distribution over the units.
        seed: fixes the result.
    """

    default_epochs = 30

    def __init__(
        self,
        m: int,
        n: int,
        *,
        initial_radius: float | None = None,
        final_radius: float = 1.0,
        std_coeff: float = 0.5,
        decay: str = "exponential",
        initial_learning_rate: float | None = None,
        exact: bool = False,
        init: Any = "pca",
        output_sensitivity: float | None = None,
        softmax_activity: bool = False,
        seed: int | None = None,
        name: str | None = None,
        **unknown: Any,
    ) -> None:
        options = Options(
            m=m,
            n=n,
            initial_radius=initial_radius,
            final_radius=final_radius,
            std_coeff=std_coeff,
            decay=decay,
            initial_learning_rate=initial_learning_rate,
            exact=exact,
            init=init,
            output_sensitivity=output_sensitivity,
            softmax_activity=softmax_activity,
        )
        super().__init__(options, seed=seed, name=name, **unknown)
        self.m, self.n = options.m, options.n
        self.grid = Grid(self.m, self.n)

    @property
    def output_weights(self) -> np.ndarray:
        """The codebook, (m * n, features) float64, in the units of the data."""
        return self._codebook().numpy()

    @property
    def output_sensitivity(self) -> float:
        """The factor in `activity`: as given, or as the fit chose it."""
        self._fitted_features()
        return float(self.sensitivity.numpy())

    def predict(self, x: Any, *, batch_size: int | None = None, verbose: Any = None) -> np.ndarray:
        """Each row's BMU, as `row * n + column`. `verbose` is taken as in Keras, and unused."""
        codebook = self._codebook()
        units = self._by_rows(lambda rows: search.nearest(rows, codebook), x, batch_size)
        return units[:, 0].astype(int)

    def hits(self, x: Any, *, sample_weight: Any = None) -> np.ndarray:
        """How many rows, or how much sample weight, each unit is the BMU of; shape (m, n)."""
        codebook = self._codebook()
        counts = sum(
            np.bincount(np.ravel(search.nearest(batch.x, codebook)), batch.weight, self.grid.units)
            for batch in self._read(x, sample_weight=sample_weight).batches()
        )
        return np.reshape(counts, (self.m, self.n))

    def activity(self, x: Any) -> np.ndarray:
        """exp(output_sensitivity · distance²) from each row to each unit, (rows, m * n) float32.

        With `softmax_activity`, the softmax of that exponent over the units.
        """
        weights = self._codebook(), np.float64(self.output_sensitivity)
        size = 2**20 // self.grid.units + 16
        return np.concatenate(
            [
                activity(batch.x[start : start + size], *weights, self.options.softmax_activity)
                for batch in self._read(x).batches()
                for start in range(0, len(batch.x), size)
            ]
        )

    def activity_layer(self, *, trainable: bool = False, name: str | None = None) -> Activity:
        """`activity` as a Keras layer, with a copy of the map's present weights."""
        softmax = self.options.softmax_activity
        layer = Activity(self.grid.units, softmax=softmax, trainable=trainable, name=name)
        layer.build((None, self._fitted_features().width))
        layer.codebook.assign(self.codebook)
        layer.sensitivity.assign(self.sensitivity)
        return layer

    def u_matrix(self) -> np.ndarray:
        """Each unit's mean distance to the up to eight units around it, of shape (m, n)."""
        return quality.u_matrix(self.output_weights, self.grid)

    def quantization_error(self, x: Any, *, sample_weight: Any = None) -> float:
        """The mean distance from a row to its BMU."""
        return self._errors(self._read(x, sample_weight=sample_weight), 1).quantization

    def topographic_error(self, x: Any, *, sample_weight: Any = None) -> float:
        """The share of rows whose two best units are not adjacent. Diagonals count as adjacent."""
        return self._errors(self._read(x, sample_weight=sample_weight), 2).topographic

    def compute_output_spec(self, x: Any) -> dict[str, keras.KerasTensor]:
        rows = keras.tree.flatten(x)[0].shape[:1]
        return {
            "unit": keras.KerasTensor(rows, "int64"),
            "distance": keras.KerasTensor(rows, "float64"),
        }

    def _codebook(self) -> tf.Tensor:
        self._fitted_features()
        return tf.convert_to_tensor(self.codebook.value)

    def _add_weights(self, width: int, **layout: Any) -> None:
        fixed = {"initializer": "zeros", "dtype": "float64", "autocast": False, "trainable": False}
        self.codebook = self.add_weight(shape=(self.grid.units, width), name="codebook", **fixed)
        self.sensitivity = self.add_weight(shape=(), name="sensitivity", **fixed)

    def _trainer(self, request: training.Request) -> training.Trainer:
        return BatchTrainer(self, request)

    def _measure(self, rows: Rows) -> training.Logs:
        return quality.as_logs(self._errors(rows, 2))

    def _errors(self, rows: Rows, count: int) -> quality.Errors:
        codebook, count = self._codebook(), min(count, self.grid.units)
        return quality.errors(
            rows.batches(), self.grid, lambda x: quality.match(x, codebook, count)
        )

    def _outputs(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        units, squared = quality.match(x, self._codebook(), 1)
        outputs = {"unit": tf.cast(units[:, 0], tf.int64), "distance": tf.sqrt(squared)}
        return {name: tf.ensure_shape(value, x.shape[:1]) for name, value in outputs.items()}
