"""What the ELM classifier and regressor share."""

from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from tfsom.core import distances, files, graphs, training
from tfsom.core.model import Model
from tfsom.core.rows import ArrayRows, Rows
from tfsom.core.scaling import Standardizer
from tfsom.elm.hidden import Hidden, RandomFeatures
from tfsom.elm.memory import Memory
from tfsom.elm.options import Options
from tfsom.elm.sums import Sums
from tfsom.elm.trainer import ELMTrainer, Targets


class ELM(Model):
    """An extreme learning machine: a fixed random layer H = g(XW + b), and least squares on top.

    The output weights β minimize |Hβ − T|² + |β|² / C.

    Args:
        hidden_units: the columns of H.
        activation: g: "sigmoid", "relu", "sin", "tanh" or "leaky_relu" (slope 0.1).
        C: a number, where larger fits more closely; "auto" to choose it by cross-validation;
            or None for the minimum-norm β = H⁺T.
        solver: "pinv" for `C=None`; "dual", Hᵀ(I/C + HHᵀ)⁻¹T; "primal", (I/C + HᵀH)⁻¹HᵀT; or
            "auto", which takes the dual for fewer rows than units.
        random_type: "normal" or "uniform" W and b, scaled to the number of features.
        kernel, bias: W (features, hidden_units) and b (hidden_units,), in place of random ones.
        standardize: give features, and a regressor's targets, mean 0 and variance 1 inside.
        seed: fixes W and b.
    """

    default_epochs = 1
    labelled = True
    options_type: ClassVar[type[Options]] = Options

    def __init__(
        self,
        hidden_units: int,
        *,
        activation: str = "sigmoid",
        C: float | str | None = "auto",
        solver: str = "auto",
        random_type: str = "normal",
        kernel: Any = None,
        bias: Any = None,
        standardize: bool = True,
        seed: int | None = None,
        name: str | None = None,
        **more: Any,
    ) -> None:
        own = {key: more.pop(key) for key in self.options_type.__dataclass_fields__ if key in more}
        options = self.options_type(
            hidden_units, activation, C, solver, random_type, kernel, bias, standardize, **own
        )
        super().__init__(options, seed=seed, name=name, **more)

    def _targets(self, rows: Rows, request: training.Request) -> Targets:
        """Check a fit's targets, and say how they become T."""
        raise NotImplementedError

    def _calibrate(self, sample: ArrayRows, spare_share: float, resumes: bool) -> None:
        """Fit what follows from β. `spare_share` is 1 − df / n."""

    @property
    def beta(self) -> np.ndarray:
        """The output weights, (hidden_units, classes or targets)."""
        self._fitted_features()
        return self.output_weights.numpy()

    @property
    def C(self) -> float | None:
        """The C of the fit: as given, or as chosen."""
        self._fitted_features()
        penalty = float(self.penalty.numpy())
        return 1 / penalty if self.options.C == "auto" else self.options.C

    @property
    def c_curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Each C that `C="auto"` tried, and its estimate of a new row's squared error in T."""
        self._fitted_features()
        if self.memory.curve is None:
            raise ValueError('Only a fit with `C="auto"` has a curve.')
        return self.memory.curve[0].copy(), self.memory.curve[1].copy()

    def hidden_features(self, x: Any) -> np.ndarray:
        """H, (rows, hidden_units) float64."""
        return self._by_rows(
            lambda rows: self.layer(self.scaling.read()(rows)), x, width=self.options.hidden_units
        )

    def partial_fit(self, x: Any, y: Any = None, *, classes: Any = None, **keywords: Any) -> Any:
        """Add rows: the result equals one fit on all rows so far. Takes the arguments of `fit`.

        The first call fixes the scaling, and a classifier's `classes` if its rows lack some.
        """
        return self._partial_fit(x, y, classes, keywords)

    def save(
        self, filepath: files.Path, overwrite: bool = True, *, sums: bool | None = None
    ) -> None:
        """Write a `.keras` file, with the hidden_units² `sums` that `partial_fit` needs or without.

        By default they are saved if the model was last trained by `partial_fit`.
        """
        self._fitted_features()
        if sums:
            self._earlier_sums()
        usual = self.memory.saves_sums
        self.memory.saves_sums = usual if sums is None else sums
        try:
            super().save(filepath, overwrite)
        finally:
            self.memory.saves_sums = usual

    def _earlier_sums(self) -> Sums:
        if self.memory.sums is None:
            raise ValueError(
                "This model's weights came without the sums that `partial_fit` needs. Save it "
                "with `sums=True`, or `fit` afresh."
            )
        return self.memory.sums

    def _add_hidden_and_output(self, width: int, outputs: int) -> None:
        options = self.options
        fixed = {"initializer": "zeros", "dtype": "float64", "trainable": False}
        self.scaling = Standardizer(width)
        self.target_scaling = Standardizer(outputs, name="target_scaling")
        self.layer = RandomFeatures(
            options.hidden_units, options.activation, seed=0, dtype="float64", name="layer"
        )
        self.layer.build((None, width))
        self.output_weights = self.add_weight(
            shape=(options.hidden_units, outputs), name="beta", **fixed
        )
        self.penalty = self.add_weight(shape=(), name="penalty", **fixed)
        self.memory = Memory("memory")

    def _trainer(self, request: training.Request) -> training.Trainer:
        return ELMTrainer(self, request)

    def _values(self, x: Any) -> tf.Tensor:
        """Hβ and the targets' mean, (rows, outputs) float64."""
        weights = self.layer.kernel, self.layer.bias, self.output_weights
        scalings = self.scaling.read(), self.target_scaling.read()
        return _values(x, *scalings, *map(graphs.read, weights), self.options.activation)


@graphs.traced
def _values(
    x: tf.Tensor,
    scaling: Any,
    targets: Any,
    kernel: tf.Tensor,
    bias: tf.Tensor,
    beta: tf.Tensor,
    activation: str,
) -> tf.Tensor:
    scaled = tf.transpose(beta / targets.scale)

    def compute(dtype: tf.DType) -> tf.Tensor:
        hidden = Hidden.of(scaling, kernel, bias, activation, dtype)
        weights = tf.cast(scaled, dtype)

        def rows(block: tf.Tensor) -> tf.Tensor:
            return tf.cast(distances.product(tf.transpose(hidden(block)), weights), tf.float64)

        size = tf.reduce_max(tf.shape(kernel)) // 4 + 1
        return graphs.map_rows(rows, x, size, tf.float64, tf.shape(beta)[1])

    # Large weights cancel each other, and would magnify float32's rounding of H. It takes many
    # rows for its speed to matter.
    tame = tf.reduce_max(tf.norm(scaled, axis=1)) < 30
    tame &= tf.reduce_max(tf.abs(tf.math.log(scaling.scale))) < 40
    many = tf.cast(tf.shape(x)[0], tf.float32) * tf.cast(tf.size(kernel), tf.float32) > 2.0**29
    values = tf.cond(tame & many, lambda: compute(tf.float32), lambda: compute(tf.float64))
    return values * targets.scale + targets.mean
