"""The exact search in NumPy, for all but large jobs on a CPU.

It reads the user's array in place and traces nothing. There, copying rows into a tensor and
TensorFlow's `argmin` each take about as long as the product.
"""

import numpy as np

from tfsom.core.search.distances import LARGEST_SQUARE, NO_UNIT

BLOCK_SCORES = 2**19
# Below this, a vector of rows for each unit is faster than one of units for each row.
FEW_UNITS = 128


@np.errstate(all="ignore")
def nearest(x: np.ndarray, prototypes: np.ndarray, count: int) -> np.ndarray:
    """As `nearest.nearest`: a float32 product, and float64 where rounding could matter."""
    found = np.empty((len(x), count), np.int32)
    product = _Product(prototypes, x.dtype, np.float32, count)
    for start in range(0, len(x), product.size):
        block = slice(start, start + product.size)
        found[block] = _clear_winners(*product(x[block]), count)
    unsure = np.flatnonzero(found.ravel() == NO_UNIT) // count
    if not product.norms.max() < LARGEST_SQUARE:
        unsure = np.arange(len(x))
    if len(unsure):
        product = _Product(prototypes, x.dtype, np.float64, count)
        for start in range(0, len(unsure), product.size):
            rows = unsure[start : start + product.size]
            found[rows] = _settled(x[rows], prototypes, *product(x[rows]), count)
    return found


@np.errstate(all="ignore")
def nearest_weighted(
    x: np.ndarray, v: np.ndarray | None, prototypes: np.ndarray, counted: np.ndarray, count: int
) -> np.ndarray:
    """By Σ v (x − w)² over the `counted` values that are there; NO_UNIT if rounding may matter."""
    (units, features), origin = prototypes.shape, prototypes.mean(axis=0).astype(x.dtype)
    local = ((prototypes - origin) * counted).astype(np.float32)
    factors, squares = np.c_[-2 * local, local**2], local**2
    # With these, v gives the lengths that `_Product` calls `closest` and `farthest`.
    ends = np.c_[squares[np.argsort(squares.sum(axis=1))[:count]].max(axis=0), squares.max(axis=0)]
    found, size = np.empty((len(x), count), np.int32), max(BLOCK_SCORES // (units + features), 256)
    limits, buffer = np.finfo(np.float32), np.empty((min(size, len(x)), 2 * features), np.float32)
    for start in range(0, len(x), size):
        block = slice(start, start + size)
        z = (x[block] - origin).astype(np.float32, copy=False)
        weights = (
            np.ones_like(z)
            if v is None
            else (v[block] / v[block].max()).astype(np.float32, copy=False)
        )
        if np.isnan(z.min()):
            np.copyto(weights, 0, where=(missing := np.isnan(z)))
            np.copyto(z, 0, where=missing)
        rows = buffer[: len(z)]
        rows[:, :features], rows[:, features:] = (pulls := weights * z), weights
        length, (closest, farthest) = (
            np.sqrt(np.einsum("rf,rf->r", pulls, z)),
            np.sqrt(weights @ ends).T,
        )
        reach = np.minimum(2.002 * length + 1.001 * closest, farthest)
        error = limits.eps * (12 + 3 * features**0.5) * reach * (reach + length)
        # Underflow in a square or in a weight loses this much.
        error += 1e8 * limits.tiny * max(ends.max(), 1)
        scores = (factors @ rows.T).T if units < FEW_UNITS else rows @ factors.T
        found[block] = _clear_winners(scores, np.where(reach > 0, error, np.inf), count)
    return found


class _Product:
    """From rows to |w|² − 2 x·w, (rows, units), and each row's bound on its rounding."""

    def __init__(self, prototypes: np.ndarray, given: np.dtype, dtype: type, count: int) -> None:
        units, features = prototypes.shape
        self.dtype, self.size = dtype, max(BLOCK_SCORES // (units + features), 256)
        self.origin = prototypes.mean(axis=0).astype(given)
        local = (prototypes - self.origin).astype(dtype, copy=False)
        self.norms = np.einsum("uf,uf->u", local, local)
        lengths = np.sqrt(np.sort(self.norms))
        self.closest, self.farthest = lengths[count - 1], lengths[-1]
        self.offset = dtype(np.sqrt(np.einsum("f,f", self.origin, self.origin, dtype=float)))
        # Centring wide rows takes as long as their product, and near 0 it saves few digits.
        self.centres = given != dtype or 8 * features < units or self.offset > 4 * self.farthest
        if self.centres:
            self.factors = np.c_[-2 * local, self.norms]
        else:
            self.factors = -2 * local
            self.bias = self.norms - np.einsum("uf,f", self.factors, self.origin)

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = x
        if self.centres:
            rows, precision = (
                np.ones((len(x), x.shape[1] + 1), self.dtype),
                np.result_type(x, self.dtype),
            )
            x = np.subtract(x, self.origin, out=rows[:, :-1], dtype=precision, casting="same_kind")
        few = len(self.factors) < FEW_UNITS
        scores = (self.factors @ rows.T).T if few else rows @ self.factors.T
        length = np.sqrt(np.vecdot(x, x) if x.shape[1] > 64 else np.einsum("rf,rf->r", x, x))
        if not self.centres:
            scores += self.bias
            length += self.offset
        # No winner lies farther from the origin than this; see `nearest._reach`.
        limits = np.finfo(self.dtype)
        reach = np.minimum(2.002 * length + 1.001 * self.closest, self.farthest)
        error = limits.eps * (8 + 2 * x.shape[1] ** 0.5) * reach * (reach + length)
        return scores, error + 1e8 * limits.tiny


def _clear_winners(scores: np.ndarray, tolerance: np.ndarray, count: int) -> np.ndarray:
    """Each row's `count` lowest columns; NO_UNIT for one that leads by less than `tolerance`."""
    rows, units = scores.shape
    found, each = np.empty((rows, count), np.int32), np.arange(rows)
    if count == 1 and units < FEW_UNITS:
        limit = scores.min(axis=1) + tolerance
        near = (limit >= scores.T).view(np.uint8)
        numbers = (near * np.arange(units, dtype=np.uint8)[:, None]).max(axis=0)
        clear = (near.sum(axis=0, dtype=np.uint8) == 1) & np.isfinite(limit)
        return np.where(clear, numbers, np.int32(NO_UNIT))[:, None]
    scores = np.ascontiguousarray(scores)
    best = scores.argmin(axis=1)
    for rank in range(count):
        limit = scores[each, best] + tolerance
        scores[each, best] = np.inf
        rival = scores.argmin(axis=1)
        found[:, rank] = np.where((scores[each, rival] > limit) & np.isfinite(limit), best, NO_UNIT)
        best = rival
    return found


def _settled(
    x: np.ndarray, prototypes: np.ndarray, scores: np.ndarray, tolerance: np.ndarray, count: int
) -> np.ndarray:
    """Subtraction decides between the units whose float64 `scores` are within `tolerance`."""
    limit = np.partition(scores, count - 1, axis=1)[:, count - 1] + tolerance
    rows, units = np.nonzero((scores <= limit[:, None]) & np.isfinite(limit)[:, None])
    squared, size = np.full(scores.shape, np.inf), BLOCK_SCORES // x.shape[1] + 1
    for start in range(0, len(rows), size):
        pairs = rows[start : start + size], units[start : start + size]
        squared[pairs] = np.square(x[pairs[0]] - prototypes[pairs[1]]).sum(axis=1)
    found, each = np.empty((len(x), count), np.int32), np.arange(len(x))
    for rank in range(count):
        best = squared.argmin(axis=1)
        found[:, rank] = np.where(squared[each, best] < np.inf, best, NO_UNIT)
        squared[each, best] = np.inf
    return found
