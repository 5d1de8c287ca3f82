"""The data's principal components, and a search of wide data in the first few of them."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import distances, graphs
from tfsom.core.sampling import Deck
from tfsom.som.grid import Grid

SAMPLE_ROWS = 2000
RANKS = (16, 24, 32, 48, 64, 96, 128)
# A subspace must keep this share of the squared gap between neighboring units: of every gap,
# which protects small clusters, and of the mean gap.
KEPT_OF_EVERY_GAP = 0.5
KEPT_OF_MEAN_GAP = 0.9


class Components(NamedTuple):
    """Principal components, the largest first."""

    mean: np.ndarray  # (features,)
    deviations: np.ndarray  # (components,)
    axes: np.ndarray  # (components, features), orthonormal


def principal_components(deck: Deck) -> Components:
    """The leading components of a sample, by randomized subspace iteration; all, if few."""
    x, _, weight = deck.deal(SAMPLE_ROWS).data
    x = x.astype(np.float64)
    mean = x[0] + np.average(x - x[0], axis=0, weights=weight)
    x -= mean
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
        self._axes = tf.constant(components.axes[: self._ranks.max(initial=0)], tf.float32)
        sides = list(grid.neighbor_pairs())[:2]
        self._pairs = [tf.constant(np.concatenate(ends)) for ends in zip(*sides, strict=True)]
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


@graphs.traced
def _fewest_axes(
    projection: Projection, codebook: tf.Tensor, a: tf.Tensor, b: tf.Tensor, ranks: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    local = distances.centred(codebook, projection.origin, tf.float32)
    projected = distances.product(local, projection.axes)
    gaps = distances.squared_norms(tf.gather(local, a) - tf.gather(local, b))
    within = tf.sequence_mask(ranks, dtype=tf.float32)
    kept = tf.matmul(
        within, tf.square(tf.gather(projected, a) - tf.gather(projected, b)), False, True
    )
    # Where float32 cannot resolve a gap, the share is noise or NaN, and some gap fails.
    shares = kept / gaps
    enough = tf.reduce_all(shares >= KEPT_OF_EVERY_GAP, axis=1)
    enough &= tf.reduce_mean(shares, axis=1) >= KEPT_OF_MEAN_GAP
    rank = tf.reduce_min(tf.where(enough, ranks, tf.reduce_max(ranks)))
    return tf.reduce_any(enough), projection.axes[:rank], tf.cast(projected[:, :rank], tf.float64)
