"""The self-organizing map as a Keras model."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import scipy.sparse

from tfsom.core import checks, saving
from tfsom.core.data import tensors
from tfsom.core.data.features import Expected, Features
from tfsom.core.data.sparse import SparseRows
from tfsom.core.export.portable import Portable
from tfsom.core.scaling import Standardizer
from tfsom.core.training.trainer import Request, Trainer
from tfsom.som import matching, serving, sparse
from tfsom.som.analysis import quality
from tfsom.som.analysis.annotations import Notes
from tfsom.som.analysis.methods import Analysis
from tfsom.som.grid import Grid
from tfsom.som.layers import Activity, activity, response
from tfsom.som.metrics import METRICS
from tfsom.som.options import Options
from tfsom.som.parameters import Parameters
from tfsom.som.space import FAR
from tfsom.som.training.batch import BatchTrainer, ContinuingTrainer
from tfsom.som.training.online import OnlineTrainer
from tfsom.som.training.regrowing import RegrowingTrainer, is_outgrown
from tfsom.som.training.sparse import SparseTrainer


@keras.saving.register_keras_serializable(saving.PACKAGE)
class SelfOrganizingMap(Analysis):
    """A grid of m × n units whose weights follow the data, with neighbors alike.

    An epoch moves each unit j towards the mean of the rows near it on the grid:

        target_j = Σ_i h(bmu(x_i), j) x_i / Σ_i h(bmu(x_i), j)
        w_j     += α (target_j − w_j)

    where bmu is a row's best-matching unit, and h the neighborhood. A missing value (NaN) is left
    out of distances and sums.

    Args:
        m, n: rows and columns of the grid; m = 1 is a chain. By default, `suggest_size`.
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
        standardize: "auto" scales the features robustly unless they share a scale, True measures
            each in its standard deviations, and False as it is. Weights keep the data's units.
        feature_weights: each feature's factor in the distance, as a list or a dict by column name.
        seed: fixes the result.
    """

    default_epochs = 30
    options_type = Options
    weighs_values = True

    def __init__(
        self,
        m: int | None = None,
        n: int | None = None,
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
        standardize: bool | str = "auto",
        feature_weights: Any = None,
        seed: int | None = None,
        name: str | None = None,
        **unknown: Any,
    ) -> None:
        super().__init__(locals())
        self._sized = self.options

    @property
    def m(self) -> Any:
        """The rows of the grid. If the fit is to choose them, None until then."""
        return self._sized.m

    @property
    def n(self) -> Any:
        """Likewise its columns."""
        return self._sized.n

    @property
    def grid(self) -> Grid:
        """The geometry of the map."""
        if self.m is None:
            raise checks.NotFittedError("This map gets its size from the data. Call `fit`.")
        return self._sized.grid

    @property
    def output_weights(self) -> np.ndarray:
        """The codebook, (m * n, features) float64, in the units of the data.

        A level's weight is its share of a unit's rows. A feature that had no values is NaN.
        """
        own = self.snapshot()
        weights = own.codebook.numpy()
        weights[:, own.limits.empty.numpy()] = np.nan
        return weights

    @property
    def output_sensitivity(self) -> float:
        """The factor in `activity`: as given, or as the fit chose it."""
        return float(self.snapshot().sensitivity)

    def predict(
        self,
        x: Any,
        *,
        value_weight: Any = None,
        batch_size: int | None = None,
        verbose: Any = None,
    ) -> np.ndarray:
        """Each row's BMU, as `row * n + column`, or −1. `verbose` is as in Keras, and unused."""
        return self._by_rows(self.snapshot().bmus, x, batch_size, 1, value_weight).astype(int)

    def partial_fit(self, x: Any, y: Any = None, **keywords: Any) -> Any:
        """Go on from the trained map, at the final radius. Takes the arguments of `fit`.

        In a batch map, each unit becomes the mean of its new rows and of those that it had. An
        online map steps at its final rate. On an unfitted map this is `fit`. A batch map that
        began so unfolds again when rows arrive that are unlike all earlier ones.
        """
        return self._partial_fit(x, y, None, ({} if self._fitted else {"epochs": None}) | keywords)

    def activity(self, x: Any, *, value_weight: Any = None) -> np.ndarray:
        """exp(output_sensitivity · distance²) from each row to each unit, (rows, m * n) float32.

        With `softmax_activity`, the softmax of that exponent over the units.
        """
        own, softmax = self.snapshot(), self.options.softmax_activity
        return self._to_all_units(
            own,
            lambda rows, v: activity(
                rows, own.codebook, own.sensitivity, own.space_for(v), softmax, v
            ),
            lambda squared: response(squared, own.sensitivity, softmax),
            x,
            value_weight,
        )

    def distances(self, x: Any, *, value_weight: Any = None) -> np.ndarray:
        """From each row to each unit, (rows, m * n); NaN for a row with nothing observed."""
        own = self.snapshot()
        return self._to_all_units(
            own,
            lambda rows, v: matching.distance_table(rows, own.codebook, own.space_for(v), v),
            lambda squared: np.sqrt(np.where(squared == FAR, np.nan, squared)),
            x,
            value_weight,
        )

    def activity_layer(self, *, trainable: bool = False, name: str | None = None) -> Activity:
        """`activity` as a Keras layer, with a copy of the map's present weights."""
        own, softmax = self.snapshot(), self.options.softmax_activity
        space = own.space
        layer = Activity(
            self.grid.units,
            softmax=softmax,
            metric=space.metric.name,
            bounded=space.limits is not None,
            trainable=trainable,
            name=name,
        )
        layer.build((None, self.features.width))
        layer.codebook.assign(own.codebook)
        layer.sensitivity.assign(own.sensitivity)
        for part in ("share", "origin", "factor"):
            if getattr(space, part) is not None:
                getattr(layer, part).assign(getattr(space, part))
        if layer.limits:
            layer.limits.set_weights(space.limits)
        return layer

    def u_matrix(self) -> np.ndarray:
        """Each unit's mean distance to the units adjacent to it, of shape (m, n)."""
        own = self.snapshot()
        return quality.u_matrix(own.codebook, self.grid, own.space)

    def quantization_error(
        self, x: Any, *, sample_weight: Any = None, value_weight: Any = None
    ) -> float:
        """The mean distance from a row to its BMU."""
        own = self.snapshot()
        rows = self._read(x, None, sample_weight, value_weight=value_weight)
        return own.errors(rows, topographic=False).quantization

    def topographic_error(
        self, x: Any, *, sample_weight: Any = None, value_weight: Any = None
    ) -> float:
        """The share of rows whose two best units do not touch, at a side or at a corner."""
        own = self.snapshot()
        return own.errors(self._read(x, None, sample_weight, value_weight=value_weight)).topographic

    def __call__(self, x: Any, value_weight: Any = None, **keywords: Any) -> Any:
        x, v = tensors.split_value_weight(x, value_weight)
        if v is not None:
            by_column = Expected(self.features.as_numbers())
            keywords["value_weight"] = self._for_graph(v, by_column)
        return super().__call__(x, **keywords)

    def call(self, x: Any, value_weight: Any = None) -> dict[str, Any]:
        """The `unit` and the `distance` of each row of a batch, or of a dict of its columns."""
        own, (x, v) = self.snapshot(), tensors.split_value_weight(x, value_weight)
        v = None if v is None else tensors.as_value_weights(v, own.features)
        return own.outputs(tensors.as_matrix(x, self._expected(own.features))[0], v)

    def _served(self, x: Any, value_weight: Any = None) -> dict[str, Any]:
        return serving.annotated(self(x, value_weight), self.notes.value)

    def _portable(self) -> Portable:
        return serving.as_portable(self.snapshot())

    def get_build_config(self) -> dict[str, Any] | None:
        config = super().get_build_config()
        return config and config | {
            name: np.asarray(own).tolist() for name, own in self._shape.layout.items()
        }

    def compute_output_spec(self, x: Any, value_weight: Any = None) -> dict[str, keras.KerasTensor]:
        rows = keras.tree.flatten(x)[0].shape[:1]
        return {
            "unit": keras.KerasTensor(rows, "int64"),
            "distance": keras.KerasTensor(rows, "float64"),
        }

    def _to_all_units(
        self,
        own: Parameters,
        of_dense: Callable[[Any, Any], Any],
        of_squares: Callable[[Any], Any],
        x: Any,
        value_weight: Any,
    ) -> np.ndarray:
        """A value for each row and unit: from dense rows, or from sparse ones' squares."""
        table = functools.cache(lambda: sparse.Table.of(own.codebook, own.space))

        def values(rows: Any, v: Any = None) -> Any:
            return of_squares(table()(rows)) if scipy.sparse.issparse(rows) else of_dense(rows, v)

        depth = 1 if METRICS[self.options.metric].by_product else own.features.width
        return self._by_rows(values, x, None, len(own.codebook) * depth, value_weight)

    def _expected(self, features: Features | None) -> Expected:
        return Expected(features, ignored=self.options.ignored, gappy_targets=True)

    def _unbuild(self) -> None:
        super()._unbuild()
        self._sized = self.options

    def _add_weights(self, width: int, **layout: Any) -> None:
        if self.options.m is None and "size" not in layout:
            raise ValueError("Give the map `m` and `n`, or let `fit` or `tfsom.load` size it.")
        self._sized = self.options.sized(*layout["size"]) if "size" in layout else self.options
        fixed = {"initializer": "zeros", "dtype": "float64", "autocast": False, "trainable": False}
        self.codebook = self.add_weight(shape=(self.grid.units, width), name="codebook", **fixed)
        self.sensitivity = self.add_weight(shape=(), name="sensitivity", **fixed)
        self.mass = self.add_weight(shape=(self.grid.units,), name="mass", **fixed)
        self.scaling = Standardizer(width)
        self.notes = Notes("notes")
        self._add_limits(width)

    def _holders(self) -> Parameters:
        own = (
            self.codebook,
            self.sensitivity,
            self.mass,
            self.scaling.holders(),
            self.limits.holders(),
        )
        return Parameters(*own, self.notes, self._sized, self._shape.features)

    def _trainer(self, request: Request) -> Trainer:
        if isinstance(getattr(request.rows, "source", request.rows), SparseRows):
            return SparseTrainer(self.options, request)
        if self.options.algorithm == "online":
            return OnlineTrainer(self.options, request)
        if request.earlier is None:
            return BatchTrainer(self.options, request)
        regrows = "streamed" in request.layout and is_outgrown(request)
        return (RegrowingTrainer if regrows else ContinuingTrainer)(self.options, request)
