"""The first prototypes and the first metric, in scaled units."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2

from tfsom.core.data.rows import Batch
from tfsom.glvq import metrics

ROWS_PER_CENTRE = 200


def place(
    method: str, x: np.ndarray, weight: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` different prototypes, (count, features), for the rows `x` of one class."""
    if method == "class-mean" and count == 1:
        return np.average(x, axis=0, weights=weight)[None]
    if method == "random":
        # Near the centre μ is small for all rows. Farther out, a class may get no gradient at all.
        return 0.1 * rng.normal(size=(count, x.shape[1]))
    if method == "random-input" or len(x) <= count:
        chosen = rng.choice(len(x), count, replace=len(x) < count, p=weight / weight.sum())
        points = x[chosen].astype(np.float64)
    else:
        size = min(len(x), ROWS_PER_CENTRE * count)
        uneven = np.ptp(weight) > 0
        chosen = rng.choice(len(x), size, uneven, weight / weight.sum() if uneven else None)
        # It complains of repeated rows and empty clusters, whose twin centres are parted below.
        with warnings.catch_warnings(action="ignore"):
            points = kmeans2(x[chosen].astype(np.float64), count, minit="++", seed=rng)[0]
    twins = len(np.unique(points, axis=0)) < count
    return points + twins * 0.01 * rng.normal(size=points.shape)


def place_classes(
    method: str, rows: Batch, classes: np.ndarray, wanted: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Prototypes of these `classes`, (prototypes, features); 0 for a class that is not `wanted`."""
    prototypes = np.zeros((len(classes), rows.x.shape[1]))
    for label in wanted:
        x, _, weight, _ = rows.take(np.flatnonzero(rows.y == label))
        prototypes[classes == label] = place(method, x, weight, int(np.sum(classes == label)), rng)
    return prototypes


def with_omega(
    prototypes: np.ndarray, relevance: str | None, rank: int | None, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """The prototypes and, if there is one, the first metric."""
    shape = metrics.omega_shape(relevance, rank, *prototypes.shape)
    return (prototypes, first_omega(shape, prototypes, rng)) if shape else (prototypes,)


def first_omega(
    shape: tuple[int, ...], prototypes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The Euclidean metric; at a limited rank, within the prototypes' main directions."""
    if len(shape) == 1:
        return np.ones(shape)
    rank, features = shape[-2:]
    if rank == features:
        return np.broadcast_to(np.eye(features), shape)
    # The noise supplies directions where the prototypes span too few.
    spread = np.r_[prototypes - prototypes.mean(axis=0), 1e-3 * rng.normal(size=(rank, features))]
    return np.broadcast_to(np.linalg.svd(spread, full_matrices=False)[2][:rank], shape)
