"""Principal components of a sample, by subspace iteration.

scikit-learn's ends in an SVD as wide as the rows, which takes longer than a whole small fit.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import tensorflow as tf


class Components(NamedTuple):
    """The largest first."""

    mean: np.ndarray  # (features,)
    deviations: np.ndarray  # (components,)
    axes: np.ndarray  # (components, features), orthonormal


def principal_components(z: np.ndarray, weight: np.ndarray | None) -> Components:
    """The first two components of random rows."""
    mean = z[0] + np.average(z - z[0], axis=0, weights=weight).astype(z.dtype)
    z = z - mean
    if weight is not None:
        z *= np.sqrt(weight / weight.mean())[:, None]
    scale = max(z.max(), -z.min()) or 1.0
    z /= scale
    basis = principal_axes(z, z.shape[1] if z.shape[1] <= 20 else 10, iterations=2)
    scores = _product(z, basis.T).astype(np.float64)
    variances, rotation = np.linalg.eigh(_product(scores.T, scores) / len(z))
    axes = rotation.T[:-3:-1] @ basis
    # The signs of eigenvectors depend on rounding; their side of a fixed direction does not.
    axes *= np.where(axes @ np.cos(np.arange(z.shape[1])) < 0, -1, 1)[:, None]
    variances = np.where(variances > 1e-12 * variances[-1], variances, 0)
    return Components(mean, scale * np.sqrt(variances[:-3:-1]), axes)


def principal_axes(z: Any, rank: int, iterations: int = 1) -> np.ndarray:
    """Up to `rank` orthonormal rows that span most of the random rows z, which are not centred."""
    if rank >= z.shape[1]:
        return np.eye(z.shape[1], dtype=z.dtype)
    # Spread over the sample, in case it is sorted.
    axes = z[:: max(len(z) // rank, 1)][:rank]
    axes = axes.toarray() if scipy.sparse.issparse(axes) else axes
    for _ in range(iterations):
        axes = _product(orthonormal(_product(z, axes.T).T), z)
    return orthonormal(axes)


def orthonormal(rows: np.ndarray) -> np.ndarray:
    """A basis of the span of a few long rows, from their products, which is faster than QR."""
    precise = rows.astype(np.float64, copy=False)
    products = _product(precise, precise.T)
    lengths = np.sqrt(products.diagonal())
    if not lengths.any():
        return np.eye(1, rows.shape[1], dtype=rows.dtype)
    inverse = 1 / np.where(lengths > 0, lengths, 1)
    values, vectors = np.linalg.eigh(products * inverse * inverse[:, None])
    kept = values > 1e-10 * values[-1]
    factors = (vectors[:, kept] / np.sqrt(values[kept])).T * inverse
    return _product(factors, precise).astype(rows.dtype)


def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a · b. NumPy's threads spin on after any but a tiny one, and slow the epochs by a third.

    Only for large factors does a copy into a tensor cost more than that.
    """
    if scipy.sparse.issparse(a) or scipy.sparse.issparse(b):
        return a @ b
    if a.size * b.shape[1] > 2**17 and len(a) * b.shape[1] <= 2**15 and a.size + b.size < 2**19:
        return tf.matmul(tf.constant(a), tf.constant(b)).numpy()
    return a @ b
