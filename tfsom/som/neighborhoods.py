"""The neighborhood h(j, k): how much a row whose BMU is k counts for unit j."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import devices, graphs
from tfsom.som.grid import SLACK, Grid

KINDS = ("gaussian", "cut_gaussian", "bubble")
# Smaller values of h are 0. The product of two is then no denormal number, which would be slow.
LEAST_EXPONENT = {tf.float32: -36.0, tf.float64: -340.0}


class Neighborhood(NamedTuple):
    """For a distance d on the grid, h is exp(−d² / (2 (std_coeff · radius)²)) if "gaussian",
    the same but 0 beyond the radius if "cut_gaussian", and 1 up to the radius if "bubble".
    """

    kind: str
    std_coeff: Any

    def strength(self, squared: tf.Tensor, radius: tf.Tensor) -> tf.Tensor:
        """h for squared distances."""
        if self.kind == "bubble":
            return tf.cast(squared <= _reach(radius), squared.dtype)
        exponent = squared * (-0.5 / tf.square(tf.maximum(self.std_coeff * radius, 1e-3)))
        inside = exponent > LEAST_EXPONENT[squared.dtype]
        if self.kind == "cut_gaussian":
            inside &= squared <= _reach(radius)
        return tf.where(inside, tf.exp(exponent), 0)

    def width(self, radius: np.ndarray) -> np.ndarray:
        """The width of a Gaussian that averages about as many units."""
        shares = {"gaussian": self.std_coeff, "bubble": 0.5}
        return radius * shares.get(self.kind, min(self.std_coeff, 0.5))


class Smoothing(NamedTuple):
    """h as a sum of Kronecker products down ⊗ across, with no units × units matrix.

    A Gaussian on squares is one such product. Hexagons take one for each shift between rows, and a
    cut one for each distance between rows.
    """

    neighborhood: Neighborhood
    downs: tuple[Any, ...]  # for each shift (m, m): squared distances; infinite at other shifts
    acrosses: tuple[Any, ...]  # for each shift (n, n): squared distances
    levels: Any  # the distinct `downs`, sorted

    @classmethod
    def of(cls, neighborhood: Neighborhood, grid: Grid, dtype: np.dtype) -> "Smoothing":
        rows, columns = np.arange(grid.m), np.arange(grid.n)
        down = (grid.down(rows[:, None] - rows) ** 2).astype(dtype)
        shifts = grid.shift(rows[:, None]) - grid.shift(rows)
        every = (-0.5, 0, 0.5) if grid.hexagonal else (0,)
        return cls(
            neighborhood._replace(std_coeff=dtype.type(neighborhood.std_coeff)),
            tuple(np.where(shifts == shift, down, np.inf) for shift in every),
            tuple((grid.across(columns[:, None] - columns + s) ** 2).astype(dtype) for s in every),
            np.unique(down[0]),
        )

    def apply(self, sums: tf.Tensor, radius: tf.Tensor) -> tf.Tensor:
        """Σ_k h(j, k) sums_k for all units j."""
        h, pairs = self.neighborhood.strength, list(zip(self.downs, self.acrosses, strict=True))
        if self.neighborhood.kind == "gaussian":
            return tf.add_n([_product(h(d, radius), h(a, radius), sums) for d, a in pairs])

        def add(index: tf.Tensor, total: tf.Tensor) -> tf.Tensor:
            level = tf.gather(self.levels, index)
            factors = ((tf.cast(d == level, d.dtype), h(level + a, radius)) for d, a in pairs)
            return tf.add_n([total, *(_product(*own, sums) for own in factors)])

        count = tf.reduce_sum(tf.cast(self.levels <= _reach(radius), tf.int32))
        # A loop whose length depends on a value would wait for the host in each turn.
        count = tf.size(self.levels) if devices.current().gpu else count
        return graphs.repeat(add, tf.zeros_like(sums), count)


def _reach(radius: tf.Tensor) -> tf.Tensor:
    return tf.square(radius) * (1 + SLACK) + SLACK


def _product(down: tf.Tensor, across: tf.Tensor, sums: tf.Tensor) -> tf.Tensor:
    """(down ⊗ across) · sums, as two small products."""
    if sums.dtype == tf.float32 and devices.current().tf32:
        precise = (tf.cast(own, tf.float64) for own in (down, across, sums))
        return tf.cast(_product(*precise), tf.float32)
    m, shape = tf.shape(down)[0], tf.shape(sums)
    along_rows = tf.matmul(across, tf.reshape(sums, [m, -1, shape[1]]))
    return tf.reshape(tf.matmul(down, tf.reshape(along_rows, [m, -1])), shape)
