"""From the rows of each unit to its `mass`, which also counts its neighbors' rows, and back."""

import numpy as np
import tensorflow as tf

from tfsom.core import devices, graphs
from tfsom.som.neighborhoods import Smoothing
from tfsom.som.options import Options

ITERATIONS = 300
# A unit is empty if its own rows explain less than this of what they would among equal neighbors.
LEAST_SHARE = 0.1


def smoothed(options: Options, sums: np.ndarray) -> np.ndarray:
    """Σ_k h(j, k) sums_k at the final radius, for (units, columns)."""
    with devices.cpu_scope():
        return _smoothed(sums.astype(float), *_neighborhood(options)).numpy()


def mean_hits(options: Options, mass: np.ndarray) -> np.ndarray:
    """mass_j / Σ_k h(j, k): a mass counts each row once for every unit that it reaches, in part."""
    return mass / smoothed(options, np.ones((len(mass), 1)))[:, 0]


def hits_of_fit(options: Options, mass: np.ndarray) -> np.ndarray:
    """About the weight of the training rows that each unit won; 1 each if that is not known."""
    if not mass.any():
        return np.ones(len(mass))
    with devices.cpu_scope():
        hits, reach = _unsmoothed(mass[:, None], *_neighborhood(options)).numpy().T
    occupied = (hits * reach > LEAST_SHARE * mass) & (hits > 1e-8 * hits.max())
    return np.where(occupied, hits, 0)


def means_of_fit(
    options: Options, hits: np.ndarray, codebook: np.ndarray, steps: int
) -> np.ndarray:
    """Towards the mean of each unit's own rows, from which its neighbors' rows have drawn it."""
    means, hits = codebook, hits[:, None]
    mass = np.maximum(smoothed(options, hits), 1e-300)
    for _ in range(steps):
        means = means + (hits > 0) * (codebook - smoothed(options, hits * means) / mass)
    return means


def _neighborhood(options: Options) -> tuple[Smoothing, np.float64]:
    smoothing = Smoothing.of(options.neighborhood_function, options.grid, np.dtype(float))
    return smoothing, np.float64(options.final_radius)


@graphs.lean
def _smoothed(sums: tf.Tensor, smoothing: Smoothing, radius: tf.Tensor) -> tf.Tensor:
    return smoothing.apply(sums, radius)


@graphs.lean
def _unsmoothed(mass: tf.Tensor, smoothing: Smoothing, radius: tf.Tensor) -> tf.Tensor:
    """[hits | Σ_k h(j, k)], by Richardson and Lucy's deconvolution, which stays positive."""
    reach = smoothing.apply(tf.ones_like(mass), radius)

    def step(_: tf.Tensor, hits: tf.Tensor) -> tf.Tensor:
        ratio = tf.math.divide_no_nan(mass, smoothing.apply(hits, radius))
        return hits * smoothing.apply(ratio, radius) / reach

    return tf.concat([graphs.repeat(step, mass / reach, ITERATIONS), reach], axis=1)
