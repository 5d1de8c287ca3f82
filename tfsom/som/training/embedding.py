"""The coordinates that a map trains in: centred, scaled, and in the precision that they need."""

from typing import Any, NamedTuple

import numpy as np
import scipy.spatial.distance

from tfsom.som.space import Space

# Beyond this and its inverse, float32 cannot hold the square of a value.
FLOAT32_RANGE = 1e15
# A product resolves a squared distance that is so many of its roundings.
RESOLVED = 100
BLOCK_VALUES = 2**18
# Centring so wide a row takes as long as its products, and is left out where the data is near 0.
WIDE = 128


class Embedding(NamedTuple):
    """z = (x − origin) · factor and, if there are `axes`, the coordinates of that along them."""

    origin: np.ndarray  # (features,) float64
    factor: np.ndarray  # (features,) float64; 1 for a feature of weight 0, which is still averaged
    axes: np.ndarray  # (rank, features), orthonormal and in the dtype of z; the rank may be 0

    @property
    def dtype(self) -> np.dtype:
        return self.axes.dtype

    @property
    def rank(self) -> int:
        return len(self.axes)

    def embed(self, x: np.ndarray) -> np.ndarray:
        """z, (rows, rank or features), which may be x itself. NaN stays."""
        z = x
        if self.origin.any():
            # Rows are centred in their own precision if that holds the origin, which is faster.
            rounded = self.origin.astype(self.dtype)
            z = z - (rounded if (rounded == self.origin).all() else self.origin)
        if (self.factor != 1).any():
            z = z * self.factor.astype(np.result_type(z, self.dtype))
        z = z.astype(self.dtype, copy=False)
        return z @ self.axes.T if self.rank else z

    def restore(self, z: np.ndarray) -> np.ndarray:
        """The points in the units of the data, as float64."""
        x = (z @ self.axes if self.rank else z) / self.factor
        x += self.origin
        return x

    def rows(
        self, x: np.ndarray, complete: bool, chosen: Any = None, v: Any = None, typical: Any = 1
    ) -> np.ndarray:
        """[v·z | v] for x, or its `chosen` rows; see `metrics`. `v` is divided by `typical`."""
        count, width = len(x if chosen is None else chosen), self.rank or x.shape[1]
        rows = np.empty((count, width + 1 if complete else 2 * width), self.dtype)
        size = max(BLOCK_VALUES // x.shape[1], 64)

        def block(values: np.ndarray, part: slice) -> np.ndarray:
            return values[part] if chosen is None else values.take(chosen[part], axis=0)

        for start in range(0, count, size):
            part = slice(start, start + size)
            z, weights = self.embed(block(x, part)), np.ones(1)
            if not complete and (v is None or np.isnan(z.min())):
                z, weights = np.where(there := z == z, z, 0), there
            if v is not None:
                weights = block(v, part) * (1 / typical).astype(v.dtype) * weights.astype(v.dtype)
                z = weights * z
            rows[part, :width], rows[part, width:] = z, weights
        return rows


def choose(x: np.ndarray, space: Space, units: int, largest: float) -> tuple[Embedding, bool]:
    """The coordinates for a map of the random rows x, and whether a product resolves them.

    They are float32 if that does, and if it holds the data's `largest` value.
    """
    x = x[: int(np.clip(2**15 // x.shape[1], 12, 160))].astype(float)
    factor = np.ones(x.shape[1]) if space.factor is None else np.asarray(space.factor)
    origin = x[0] + (x - x[0]).mean(axis=0)
    spread = np.abs(x - origin).max(axis=0)
    if space.metric.directional:
        origin = np.zeros_like(origin) if space.origin is None else np.asarray(space.origin)
    elif x.shape[1] >= WIDE and np.abs(origin * factor).max() < 4 * np.mean(spread * factor):
        origin = np.zeros_like(origin)
    elif np.abs(origin).max() < FLOAT32_RANGE:
        rounded = origin.astype(np.float32).astype(float)
        origin = np.where(np.abs(rounded - origin) <= spread, rounded, origin)
    z = (x - origin) * factor
    resolution, factor = _resolution(z, units), np.where(factor > 0, factor, 1)
    in_range = max(largest, np.abs(x).max()) * max(factor.max(), 1) < FLOAT32_RANGE
    rough = in_range and np.abs(z).max() * FLOAT32_RANGE > 1 and _resolves(np.float32, resolution)
    axes = np.zeros((0, len(origin)), np.float32 if rough else np.float64)
    return Embedding(origin, factor, axes), _resolves(np.float64, resolution)


def _resolution(z: np.ndarray, units: int) -> float:
    """About a typical row's squared distance to its BMU, as a share of its squared length.

    Some of the rows stand in for the units.
    """
    rows, others = np.split(z, [len(z) // 4]) if len(z) >= 12 else (z, z)
    squared = scipy.spatial.distance.cdist(rows, others, "sqeuclidean")
    nearest = np.where(squared > 0, squared, np.inf).min(axis=1) * min(len(others) / units, 1)
    with np.errstate(divide="ignore"):
        return float(np.sort(nearest / np.square(rows).sum(axis=1))[2 * len(rows) // 5])


def _resolves(dtype: type, resolution: float) -> bool:
    return bool(resolution > RESOLVED * np.finfo(dtype).eps)
