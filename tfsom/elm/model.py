"""What the ELM classifier and regressor share."""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import files
from tfsom.core.numeric import NumericModel
from tfsom.core.scaling import Standardizer
from tfsom.elm.hidden import Hidden, RandomFeatures
from tfsom.elm.options import Options
from tfsom.elm.parameters import Layers, Memory


class ELM(NumericModel):
    """An extreme learning machine: a fixed random layer H = g(XW + b), and least squares on top.

    The output weights β minimize |Hβ − T|² + |β|² / C.

    Args:
        hidden_units: the columns of H. "auto" also draws W towards where the target changes.
        activation: g: "sigmoid", "relu", "sin", "tanh" or "leaky_relu" (slope 0.1). "auto" is
            "relu" if the units are "auto" too, and else "sigmoid".
        C: a number, where larger fits more closely; "auto" to choose it by cross-validation;
            or None for the minimum-norm β = H⁺T.
        solver: "pinv" for `C=None`; "dual", Hᵀ(I/C + HHᵀ)⁻¹T; "primal", (I/C + HᵀH)⁻¹HᵀT; or
            "auto", which takes the dual for fewer rows than units.
        random_type: "normal" or "uniform" W and b, scaled to the number of features.
        kernel, bias: W (features, hidden_units) and b (hidden_units,), in place of random ones.
        standardize: "auto" scales features robustly or, with a `kernel`, as True does: to mean 0
            and variance 1. Both also scale a regressor's targets.
        seed: fixes W and b.
    """

    default_epochs = 1
    labelled = True
    options_type = Options

    def __init__(
        self,
        hidden_units: int | str = "auto",
        *,
        activation: str = "auto",
        C: float | str | None = "auto",
        solver: str = "auto",
        random_type: str = "normal",
        kernel: Any = None,
        bias: Any = None,
        standardize: bool | str = "auto",
        seed: int | None = None,
        name: str | None = None,
        **unknown: Any,
    ) -> None:
        super().__init__(locals())

    @property
    def hidden_units(self) -> int:
        """The number of units: as given, or as chosen."""
        return len(self.snapshot().layers.bias)

    @property
    def beta(self) -> np.ndarray:
        """The output weights, (hidden_units, classes or targets)."""
        return self.snapshot().layers.beta.numpy()

    @property
    def C(self) -> float | None:
        """The C of the fit: as given, or as chosen."""
        penalty = float(self.snapshot().penalty)
        return 1 / penalty if self.options.C == "auto" else self.options.C

    @property
    def c_curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Each C that `C="auto"` tried, and its estimate of a new row's squared error in T."""
        if (curve := self.snapshot().statistics.curve) is None:
            raise ValueError('Only a fit with `C="auto"` has a curve.')
        return curve[0].copy(), curve[1].copy()

    def hidden_features(self, x: Any) -> np.ndarray:
        """H, (rows, hidden_units) float64."""
        own = self.snapshot().layers
        hidden = Hidden.of(own.scaling, own.kernel, own.bias, own.activation, tf.float64)
        return self._by_rows(
            lambda rows: hidden(own.limits.compressed(rows)).numpy().T, x, width=len(own.bias)
        )

    def partial_fit(self, x: Any, y: Any = None, *, classes: Any = None, **keywords: Any) -> Any:
        """Add rows: the result equals one fit on all rows so far. Takes the arguments of `fit`.

        The first call fixes the scaling, and may name `classes` that are still to come.
        """
        return self._partial_fit(x, y, classes, keywords)

    def save(
        self, filepath: files.Path, overwrite: bool = True, *, sums: bool | None = None
    ) -> None:
        """Write a `.keras` file, with the hidden_units² `sums` that `partial_fit` needs or without.

        By default they are saved if the model was last trained by `partial_fit`.
        """
        with self._parameter_lock:
            usual = self.snapshot().statistics
            if sums:
                usual.required_sums()
            self.memory.value = (
                usual if sums is None else dataclasses.replace(usual, saves_sums=sums)
            )
            try:
                super().save(filepath, overwrite)
            finally:
                self.memory.value = usual

    def get_build_config(self) -> dict[str, Any] | None:
        config, layout = super().get_build_config(), self._shape.layout
        return config | {"units": layout["units"]} if config and "units" in layout else config

    def _add_hidden_and_output(self, width: int, outputs: int, layout: Any) -> None:
        options, units = self.options, layout.get("units", self.options.hidden_units)
        fixed = {"initializer": "zeros", "dtype": "float64", "trainable": False}
        self.scaling = Standardizer(width)
        self.target_scaling = Standardizer(outputs, name="target_scaling")
        self.layer = RandomFeatures(
            units, options.activation, seed=0, dtype="float64", name="layer"
        )
        self.layer.build((None, width))
        self.output_weights = self.add_weight(shape=(units, outputs), name="beta", **fixed)
        self.penalty = self.add_weight(shape=(), name="penalty", **fixed)
        self.memory = Memory("memory")
        self._add_limits(width)

    def _shared_holders(self) -> tuple[Layers, Any, Any]:
        hidden = self.scaling.holders(), self.layer.kernel, self.layer.bias, self.options.activation
        layers = Layers(
            *hidden, self.output_weights, self.target_scaling.holders(), self.limits.holders()
        )
        return layers, self.penalty, self.memory
