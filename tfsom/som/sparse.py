"""Distances from sparse rows to a map's units, by one product that touches only stored values."""

import concurrent.futures
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core.checks import DataError
from tfsom.core.search.distances import NO_UNIT
from tfsom.som.space import FAR, Space

BLOCK_SCORES = 2**19


def check(space: Space) -> None:
    """Refuse a space in which zeros would not stay zeros."""
    if not space.metric.by_product:
        raise DataError("A Manhattan map takes no sparse rows. Use the cosine, or `x.toarray()`.")
    shifts = space.metric.directional and space.origin is not None and np.any(space.origin)
    if shifts or space.limits:
        raise DataError(
            "This map was fitted on dense rows, which it scaled, so it takes no sparse ones. Pass "
            "`x.toarray()`, or fit it with `standardize=False`."
        )


def by_blocks(function: Callable[[Any], Any], x: Any, units: int) -> list[Any]:
    """`function` of each block of rows. SciPy's products use one thread, and release the GIL."""
    size = BLOCK_SCORES // units + 1
    starts = range(0, x.shape[0], size)
    if len(starts) == 1:
        return [function(x)]
    with concurrent.futures.ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        return list(pool.map(lambda start: function(x[start : start + size]), starts))


class Table:
    """From sparse rows to their squared distances to all units w, in the dtype of these."""

    def __init__(self, w: tf.Tensor, directional: bool, factor: Any = None) -> None:
        self.factor, self.directional = factor, directional
        w = w if factor is None else w * factor
        self.norms = np.square(tf.math.reduce_euclidean_norm(w, axis=1))
        self.columns = np.asarray(tf.transpose(w))

    @classmethod
    def of(cls, codebook: tf.Tensor, space: Space) -> "Table":
        check(space)
        return cls(codebook, space.metric.directional, space.factor)

    def __call__(self, x: Any) -> np.ndarray:
        """(rows, units); FAR for a row that has no direction."""
        x = x.astype(self.columns.dtype)
        if self.factor is not None:
            x.data *= self.factor[x.indices]
        own, products = x.power(2).sum(axis=1)[:, None], x @ self.columns
        if not self.directional:
            products *= -2
            products += self.norms
            products += own
            return np.maximum(products, 0, out=products)
        lengths = np.sqrt(np.where(own > 0, own, 1)) * np.sqrt(
            np.where(self.norms > 0, self.norms, 1)
        )
        return np.where(own > 0, np.square(1 - products / lengths), np.float64(FAR))

    def match(self, x: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each row's two best units or −1, (rows, 2), and its squared distance to the first."""
        found = by_blocks(lambda block: _two_lowest(self(block)), x, len(self.norms))
        units, squared = map(np.concatenate, zip(*found, strict=True))
        usable = squared.astype(float) < FAR
        return np.where(usable[:, None], units, NO_UNIT), np.where(usable, squared, np.nan)


def _two_lowest(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    each, first = np.arange(len(scores)), scores.argmin(axis=1)
    least, scores[each, first] = scores[each, first], np.inf
    return np.c_[first, scores.argmin(axis=1)], least
