"""What a regressor answers beyond its training rows, where random features say nothing sensible."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import graphs
from tfsom.core.data.rows import Batch
from tfsom.core.layers import AddedWeights
from tfsom.core.scaling import Scaling

# Answers may leave the range of the training targets by this share of it.
MARGIN = 0.25
# So far outside the training rows, in scaled units, the trend has mostly taken over.
FADE = 0.3


class Extrapolation(NamedTuple):
    """Outside a box around the scaled training rows z, Hβ fades into a linear trend."""

    box: Any  # (2, features): its lowest and its highest corner
    trend: Any  # (features + 1, targets): the slopes, and the intercept
    targets: Any  # (2, targets): the lowest and the highest in training

    @classmethod
    def none(cls, features: int, targets: int) -> "Extrapolation":
        ends = np.array([[-np.inf], [np.inf]])
        return cls(
            ends.repeat(features, 1), np.zeros((features + 1, targets)), ends.repeat(targets, 1)
        )

    @classmethod
    def of(cls, sample: Batch, box: np.ndarray, targets: np.ndarray) -> "Extrapolation":
        """From random scaled rows, and the ranges of all."""
        z, y, weight, _ = sample
        # Copies of a row tell nothing new.
        keys = np.einsum("rf,f->r", z, np.cos(np.arange(z.shape[1])))
        distinct = z[np.unique(keys, return_index=True)[1]]
        # New rows pass the ends by about as much as the outermost rows lie apart.
        inner = np.sort(distinct, axis=0)[np.clip([3, len(distinct) - 4], 0, len(distinct) - 1)]
        penalty = z.shape[1] / 2 * len(z) / len(distinct)
        start = np.zeros((z.shape[1] + 1, y.shape[1]))
        start[-1] = np.average(y, axis=0, weights=weight)
        return cls(2 * box - inner, _ridge(sample, start, penalty), targets)

    def shifted(self, origin: Any) -> "Extrapolation":
        """The same for targets from which `origin` has been subtracted."""
        trend = tf.concat([self.trend[:-1], self.trend[-1:] - origin], axis=0)
        return Extrapolation(self.box, trend, self.targets - origin)

    def then(self, later: "Extrapolation", sample: Batch, rows: float) -> "Extrapolation":
        """With the `later` rows of that `sample`, against which the earlier count as so many."""
        (box, trend, targets), both = map(np.asarray, self), []
        for old, new in (box, later.box), (targets, later.targets):
            both.append(np.array([np.minimum(old[0], new[0]), np.maximum(old[1], new[1])]))
        return Extrapolation(both[0], _ridge(sample, trend, rows + len(trend) / 2), both[1])


def _ridge(rows: Batch, start: np.ndarray, penalty: float) -> np.ndarray:
    """The linear fit of least squared error plus `penalty` · |trend − start|²."""
    root = np.sqrt(rows.weight / rows.weight.mean())[:, None]
    z = np.c_[rows.x, np.ones(len(root))] * root
    errors = rows.y * root - z @ start
    if len(z) < z.shape[1]:
        return start + z.T @ np.linalg.solve(z @ z.T + penalty * np.eye(len(z)), errors)
    return start + np.linalg.solve(z.T @ z + penalty * np.eye(z.shape[1]), z.T @ errors)


@graphs.traced
def answers(values: tf.Tensor, x: tf.Tensor, scaling: Scaling, own: Extrapolation) -> tf.Tensor:
    """From Hβ + intercept, (rows, targets), of the compressed rows x."""
    z = scaling(x)
    outside = tf.nn.relu(tf.maximum(own.box[0] - z, z - own.box[1]))
    trust = tf.exp(-tf.reduce_sum(tf.square(outside / FADE), axis=1, keepdims=True))
    values = trust * values + (1 - trust) * (z @ own.trend[:-1] + own.trend[-1])
    margin = MARGIN * (own.targets[1] - own.targets[0])
    return tf.minimum(tf.maximum(values, own.targets[0] - margin), own.targets[1] + margin)


class LinearTrend(AddedWeights):
    """Holds an `Extrapolation` among a model's weights."""

    def __init__(self, features: int, targets: int) -> None:
        super().__init__("extrapolation", **Extrapolation.none(features, targets)._asdict())
