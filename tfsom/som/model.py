"""The self-organizing map as a Keras model."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import graphs, saving, training
from tfsom.core.rows import Rows
from tfsom.core.scaling import Standardizer
from tfsom.som import matching, quality
from tfsom.som.activity import Activity, activity
from tfsom.som.analysis import Analysis
from tfsom.som.batch_trainer import BatchTrainer, ContinuingTrainer
from tfsom.som.grid import Grid
from tfsom.som.notes import Notes
from tfsom.som.online import OnlineTrainer
from tfsom.som.options import Options
from tfsom.som.space import Space


@keras.saving.register_keras_serializable(saving.PACKAGE)
class SelfOrganizingMap(Analysis):
    """A grid of m × n units whose weights follow the data, with neighbors alike.

    An epoch moves each unit j towards the mean of the rows near it on the grid:

        target_j = Σ_i h(bmu(x_i), j) x_i / Σ_i h(bmu(x_i), j)
        w_j     += α (target_j − w_j)

    where bmu is a row's best-matching unit, and h the neighborhood. A missing value (NaN) is left
    out of distances and sums.

    Args:
        m, n: rows and columns of the grid; m = 1 is a chain.
        topology: "rectangular" or "hexagonal".
        boundary: "planar", or "toroid" to join opposite edges; m = 1 is then a ring.
        neighborhood: "gaussian" of width `std_coeff` · radius; "cut_gaussian", which is 0 beyond
            the radius; or "bubble", which is 1 up to it.
        metric: "euclidean"; "cosine", whose units have length 1; or "manhattan", whose units are
            medians.
        initial_radius: the first epoch's radius; by default max(m, n) / 2.
        final_radius: the last epoch's radius; 0 means the BMU alone.
        std_coeff: the Gaussian's width as a share of the radius.
        decay: "exponential" shrinks the radius over 60% of the epochs and then lowers α;
            "linear" lowers both over all epochs.
        initial_learning_rate: the first α, in (0, 1]; by default 1, or 0.5 if online.
        final_learning_rate: the last α of the online rule.
        algorithm: "batch", or "online" for Kohonen's rule, one row at a time.
        exact: use every row and unit in every epoch, where the default takes samples.
        init: "pca", "sample" (rows), "random" (uniform in the data's range), or an array of
            shape (m * n, features).
        output_sensitivity: the negative factor in `activity`; by default −1 over the mean
            squared distance from a training row to its BMU.
        softmax_activity: make each row's activity a distribution over the units.
        standardize: measure each feature in its standard deviations. Weights keep the data's units.
        feature_weights: each feature's factor in the distance, as a list or a dict by column name.
        seed: fixes the result.
    """

    default_epochs = 30

    def __init__(
        self,
        m: int,
        n: int,
        *,
        topology: str = "rectangular",
        boundary: str = "planar",
        neighborhood: str = "gaussian",
        metric: str = "euclidean",
        initial_radius: float | None = None,
        final_radius: float = 1.0,
        std_coeff: float = 0.5,
        decay: str = "exponential",
        initial_learning_rate: float | None = None,
        final_learning_rate: float = 0.01,
        algorithm: str = "batch",
        exact: bool = False,
        init: Any = "pca",
        output_sensitivity: float | None = None,
        softmax_activity: bool = False,
        standardize: bool = False,
        feature_weights: Any = None,
        seed: int | None = None,
        name: str | None = None,
        **unknown: Any,
    ) -> None:
        options = Options(
            m=m,
            n=n,
            topology=topology,
            boundary=boundary,
            neighborhood=neighborhood,
            metric=metric,
            initial_radius=initial_radius,
            final_radius=final_radius,
            std_coeff=std_coeff,
            decay=decay,
            initial_learning_rate=initial_learning_rate,
            final_learning_rate=final_learning_rate,
            algorithm=algorithm,
            exact=exact,
            init=init,
            output_sensitivity=output_sensitivity,
            softmax_activity=softmax_activity,
            standardize=standardize,
            feature_weights=feature_weights,
        )
        super().__init__(options, seed=seed, name=name, **unknown)
        self.m, self.n = options.m, options.n
        self.grid = Grid(self.m, self.n, topology == "hexagonal", boundary == "toroid")

    @property
    def output_weights(self) -> np.ndarray:
        """The codebook, (m * n, features) float64, in the units of the data."""
        return self._codebook().numpy()

    @property
    def output_sensitivity(self) -> float:
        """The factor in `activity`: as given, or as the fit chose it."""
        self._fitted_features()
        return float(self.sensitivity.numpy())

    def partial_fit(self, x: Any, y: Any = None, **keywords: Any) -> Any:
        """Go on from the trained map, at the final radius. Takes the arguments of `fit`.

        In a batch map, each unit becomes the mean of its new rows and of those that it had. An
        online map steps at its final rate. On an unfitted map this is `fit`.
        """
        return self._partial_fit(x, y, None, ({} if self._fitted else {"epochs": None}) | keywords)

    def activity(self, x: Any) -> np.ndarray:
        """exp(output_sensitivity · distance²) from each row to each unit, (rows, m * n) float32.

        With `softmax_activity`, the softmax of that exponent over the units.
        """
        how = np.float64(self.output_sensitivity), self._space(), self.options.softmax_activity
        return self._to_all_units(lambda rows, codebook: activity(rows, codebook, *how), x)

    def distances(self, x: Any) -> np.ndarray:
        """From each row to each unit, (rows, m * n); NaN for a row with nothing observed."""
        space = self._space()
        return self._to_all_units(
            lambda rows, units: matching.distance_table(rows, units, space), x
        )

    def activity_layer(self, *, trainable: bool = False, name: str | None = None) -> Activity:
        """`activity` as a Keras layer, with a copy of the map's present weights."""
        space, softmax = self._space(), self.options.softmax_activity
        layer = Activity(
            self.grid.units, softmax=softmax, metric=space.metric, trainable=trainable, name=name
        )
        layer.build((None, self._fitted_features().width))
        layer.codebook.assign(self.codebook)
        layer.sensitivity.assign(self.sensitivity)
        if space.origin is not None:
            for part in ("share", "origin", "factor"):
                getattr(layer, part).assign(getattr(space, part))
        return layer

    def u_matrix(self) -> np.ndarray:
        """Each unit's mean distance to the units adjacent to it, of shape (m, n)."""
        return quality.u_matrix(self._codebook(), self.grid, self._space())

    def quantization_error(self, x: Any, *, sample_weight: Any = None) -> float:
        """The mean distance from a row to its BMU."""
        return self._errors(self._read(x, sample_weight=sample_weight), 1).quantization

    def topographic_error(self, x: Any, *, sample_weight: Any = None) -> float:
        """The share of rows whose two best units do not touch, at a side or at a corner."""
        return self._errors(self._read(x, sample_weight=sample_weight), 2).topographic

    def compute_output_spec(self, x: Any) -> dict[str, keras.KerasTensor]:
        rows = keras.tree.flatten(x)[0].shape[:1]
        return {
            "unit": keras.KerasTensor(rows, "int64"),
            "distance": keras.KerasTensor(rows, "float64"),
        }

    def _codebook(self) -> tf.Tensor:
        self._fitted_features()
        return graphs.read(self.codebook)

    def _space(self) -> Space:
        features, options = self._fitted_features(), self.options
        scaling = self.scaling.read() if options.standardize else None
        return Space.of(options.metric, features.width, scaling, options.weights_of(features))

    def _to_all_units(self, function: Callable[[Any, tf.Tensor], Any], x: Any) -> np.ndarray:
        codebook = self._codebook()
        depth = self.features.width if self.options.metric == "manhattan" else 1
        return self._by_rows(
            lambda rows: function(rows, codebook), x, width=self.grid.units * depth
        )

    def _rows(self, *parts: Any, **keywords: Any) -> Rows:
        return super()._rows(*parts, gaps=True, **keywords)

    def _add_weights(self, width: int, **layout: Any) -> None:
        fixed = {"initializer": "zeros", "dtype": "float64", "autocast": False, "trainable": False}
        self.codebook = self.add_weight(shape=(self.grid.units, width), name="codebook", **fixed)
        self.sensitivity = self.add_weight(shape=(), name="sensitivity", **fixed)
        # The weight of the rows behind each unit, for `partial_fit`.
        self.mass = self.add_weight(shape=(self.grid.units,), name="mass", **fixed)
        self.scaling = Standardizer(width)
        self.notes = Notes("notes")

    def _trainer(self, request: training.Request) -> training.Trainer:
        if self.options.algorithm == "online":
            return OnlineTrainer(self, request)
        return (ContinuingTrainer if request.resumes else BatchTrainer)(self, request)

    def _measure(self, rows: Rows) -> training.Logs:
        return quality.as_logs(self._errors(rows, 2))

    def _errors(self, rows: Rows, count: int) -> quality.Errors:
        how = self._codebook(), self._space(), min(count, self.grid.units)
        return quality.errors(rows.batches(), self.grid, lambda x: matching.match(x, *how))

    def _outputs(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        units, squared = matching.match(x, self._codebook(), self._space(), 1)
        outputs = {"unit": tf.cast(units[:, 0], tf.int64), "distance": tf.sqrt(squared)}
        return {name: tf.ensure_shape(value, x.shape[:1]) for name, value in outputs.items()}
