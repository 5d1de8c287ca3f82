"""A trained ELM's two layers as a value, and what it keeps of its rows."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import blocks, devices, graphs
from tfsom.core.calibration import Outcomes
from tfsom.core.layers import SavedValue
from tfsom.core.scaling import Scaling
from tfsom.core.search import distances
from tfsom.elm.apart import Folds
from tfsom.elm.hidden import Hidden
from tfsom.elm.sums import Sums, widened

# Large output weights cancel each other, which magnifies the rounding of H.
FLOAT32_REMEDY = 'Fit it with a smaller `C` and `standardize="auto"`'


@dataclasses.dataclass(frozen=True)
class Statistics:
    sums: Sums | None = None  # for `partial_fit`
    curve: np.ndarray | None = None  # of C
    saves_sums: bool = False
    folds: Folds | None = None  # likewise, if C is chosen
    outcomes: Outcomes = dataclasses.field(default_factory=Outcomes)  # of a classifier

    def for_classes(self, positions: np.ndarray, count: int) -> "Statistics":
        """With the earlier classes at these `positions` among more."""
        sums, folds = self.required_sums(), self.folds
        if folds and folds.products is not None:
            products = widened(folds.products, sums.units, positions, count, square=True)
            folds = dataclasses.replace(folds, products=products)
        outcomes = self.outcomes.for_classes(positions, count)
        return Statistics(sums.for_classes(positions, count), None, True, folds, outcomes)

    def required_sums(self) -> Sums:
        if self.sums is None:
            raise ValueError(
                "This model's weights came without the sums that `partial_fit` needs. Save it "
                "with `sums=True`, or `fit` afresh."
            )
        return self.sums


class Memory(SavedValue):
    """Saves the `Statistics`."""

    empty = Statistics()

    def save_own_variables(self, store: Any) -> None:
        if self.value.curve is not None:
            store["curve"] = self.value.curve
        if self.value.sums and self.value.saves_sums:
            for name, value in vars(self.value.sums).items():
                store[name] = np.asarray(value)
            for name, value in vars(self.value.folds).items() if self.value.folds else []:
                if value is not None:
                    store[f"fold_{name}"] = value
            self.value.outcomes.save(store)

    def load_own_variables(self, store: Any) -> None:
        arrays = {name: np.asarray(store[name]) for name in store.keys()}  # noqa: SIM118
        curve, outcomes = arrays.pop("curve", None), Outcomes.take_from(arrays)
        parts = {name[5:]: arrays.pop(name) for name in list(arrays) if name.startswith("fold_")}
        folds = Folds(**parts) if parts else None
        fields: dict[str, Any] = {name: value[()] for name, value in arrays.items()}
        self.value = Statistics(
            Sums(**fields) if fields else None, curve, bool(fields), folds, outcomes
        )


class Layers(NamedTuple):
    """All arrays are float64."""

    scaling: Scaling
    kernel: Any  # W, (features, units)
    bias: Any  # (units,)
    activation: str
    beta: Any  # (units, outputs), in the units of the targets
    target_scaling: Scaling
    limits: Any  # applied before the scaling
    #: From so many multiplications on, H is float32 where its rounding does little harm.
    float32_work: Any = np.float32(2**29)

    def roughly(self) -> "Layers":
        """For logs and calibration, which need fewer digits than answers do."""
        return self._replace(float32_work=np.float32(2**21))

    def centred(self) -> "Layers":
        """The same for rows from which the mean of the scaling has been subtracted."""
        origin = self.scaling.mean
        return self._replace(
            scaling=self.scaling.shifted(origin), limits=self.limits.shifted(origin)
        )

    def __call__(self, x: Any) -> tf.Tensor:
        """Hβ and the targets' mean, (rows, outputs) float64."""
        return _values(self.limits.compressed(x), self._replace(limits=None))


@graphs.traced
def _values(x: tf.Tensor, layers: Layers) -> tf.Tensor:
    scaling, kernel, bias, activation, beta, targets, _, least_work = layers
    scaled = tf.transpose(beta / targets.scale)

    def compute(dtype: tf.DType) -> tf.Tensor:
        hidden = Hidden.of(scaling, kernel, bias, activation, dtype)
        weights = tf.cast(scaled, dtype)

        def rows(block: tf.Tensor) -> tf.Tensor:
            return tf.cast(distances.product(tf.transpose(hidden(block)), weights), beta.dtype)

        size = tf.reduce_max(tf.shape(kernel)) // 4 + 1
        return blocks.map_rows(rows, x, size, tf.float64, tf.shape(beta)[1])

    if not devices.current().known:  # It may run in TF32.
        return compute(beta.dtype) * targets.scale + targets.mean
    # Large weights cancel each other, and would magnify float32's rounding of H. It takes many
    # rows for its speed to matter.
    tame = tf.reduce_max(tf.norm(scaled, axis=1)) < 30
    tame &= tf.reduce_max(tf.abs(tf.math.log(scaling.scale))) < 40
    many = tf.cast(tf.shape(x)[0], tf.float32) * tf.cast(tf.size(kernel), tf.float32) > least_work
    values = tf.cond(tame & many, lambda: compute(tf.float32), lambda: compute(tf.float64))
    return values * targets.scale + targets.mean
