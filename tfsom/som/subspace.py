"""The data's principal components, and a search of wide data in the first few of them."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import distances, graphs
from tfsom.som.grid import Grid

SAMPLE_ROWS = 2000
RANKS = (16, 24, 32, 48, 64, 96, 128)
# The share of the squared gaps between neighboring units that a subspace must keep, on average
# and at worst. Nor may any gap lose more than a whole mean gap, which protects far clusters.
KEPT_ON_AVERAGE = 0.9
KEPT_AT_WORST = 0.4


class Components(NamedTuple):
    """Principal components, the largest first."""

    mean: np.ndarray  # (features,)
    deviations: np.ndarray  # (components,)
    axes: np.ndarray  # (components, features), orthonormal


def principal_components(x: np.ndarray, weight: np.ndarray | None) -> Components:
    """The leading components of a sample, by randomized subspace iteration; all, if few."""
    mean = x[0] + np.average(x - x[0], axis=0, weights=weight)
    x = x - mean
    x *= np.sqrt(1 / len(x) if weight is None else weight[:, None] / weight.sum())
    scale = max(x.max(), -x.min()) or 1.0
    # TensorFlow's products, because NumPy's threads would go on spinning into the first epochs.
    x = tf.constant(x / scale)
    features = x.shape[1]
    start = np.random.default_rng(0).normal(size=(features, min(features, RANKS[-1] + 8)))
    basis = tf.linalg.qr(tf.matmul(x, x @ start, transpose_a=True)).q
    scores = x @ basis
    variances, rotation = tf.linalg.eigh(tf.matmul(scores, scores, transpose_a=True))
    axes = (basis @ rotation).numpy().T[::-1]
    # The signs of eigenvectors depend on rounding; their side of a fixed direction does not.
    axes = axes * np.where((axes * start[:, 0]).sum(axis=1) < 0, -1, 1)[:, None]
    return Components(mean, scale * np.sqrt(np.maximum(variances.numpy()[::-1], 0)), axes)


class Projection(NamedTuple):
    """The map x → (x − origin) · axesᵀ."""

    origin: tf.Tensor  # (features,) float64
    axes: tf.Tensor  # (rank, features) float32

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return distances.product(distances.centred(x, self.origin, tf.float32), self.axes)


class Subspace:
    """Chooses, for each codebook, the fewest components that still tell its units apart."""

    def __init__(self, components: Components, grid: Grid, dtype: np.dtype) -> None:
        features = len(components.mean)
        # A product costs about as much as 24 more features would, whatever its depth.
        cost = [rank * features + (rank + 24) * grid.units for rank in RANKS]
        self._ranks = np.array(RANKS, np.int32)[np.less(cost, 0.7 * (features + 24) * grid.units)]
        # Rows and codebook must be centred on the very same point, so the rows' type holds it.
        self._origin = tf.constant(components.mean.astype(dtype), tf.float64)
        self._axes = tf.constant(components.axes, tf.float32)
        if len(self._ranks):
            self._pairs = list(map(tf.constant, grid.neighbor_pairs(corners=False)))
        self._latest: tf.Tensor | None = None

    def choose(self, codebook: tf.Tensor) -> tuple[Projection | None, tf.Tensor]:
        """A projection and the codebook in it, or None and the codebook if none will do."""
        if not len(self._ranks):
            return None, codebook
        # The measures after one epoch and the search of the next ask about the same codebook.
        if self._latest is None or not tf.reduce_all(self._latest == codebook):
            whole = Projection(self._origin, self._axes)
            enough, axes, projected = _fewest_axes(whole, codebook, *self._pairs, self._ranks)
            self._choice = (
                (Projection(self._origin, axes), projected) if enough else (None, codebook)
            )
            self._latest = codebook
        return self._choice


@graphs.lean
def _fewest_axes(
    projection: Projection, codebook: tf.Tensor, a: tf.Tensor, b: tf.Tensor, ranks: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Whether one of `ranks` will do; then the axes of the lowest, and the codebook in them."""
    local = distances.centred(codebook, projection.origin, tf.float32)
    projected = distances.product(local, projection.axes)
    gaps = distances.squared_norms(tf.gather(local, a) - tf.gather(local, b))
    directions = (tf.gather(projected, a) - tf.gather(projected, b)) * tf.math.rsqrt(gaps)[:, None]
    # A gap that float32 cannot resolve has no direction, and so fails below.
    directions = tf.where(tf.math.is_finite(directions), directions, 0)
    # Axes in the order of their part in the gaps. Each gap counts alike, so the direction to a
    # small cluster moves up as soon as the map leans towards it.
    turn = tf.linalg.eigh(tf.matmul(directions, directions, transpose_a=True))[1][:, ::-1]
    within = tf.sequence_mask(ranks, tf.shape(turn)[1], tf.float32)
    kept = tf.matmul(within, tf.square(directions @ turn), transpose_b=True)
    enough = (
        (tf.reduce_min(kept, axis=1) >= KEPT_AT_WORST)
        & (tf.reduce_mean(kept, axis=1) >= KEPT_ON_AVERAGE)
        & (tf.reduce_max((1 - kept) * gaps, axis=1) <= tf.reduce_mean(gaps))
    )
    turn = turn[:, : tf.reduce_min(tf.where(enough, ranks, tf.reduce_max(ranks)))]
    axes = tf.matmul(turn, projection.axes, transpose_a=True)
    return tf.reduce_any(enough), axes, tf.cast(distances.product(local, axes), tf.float64)
