"""The geometry of the map. Unit `row * n + column` sits at (row, column)."""

import dataclasses
from collections.abc import Iterator

import numpy as np


@dataclasses.dataclass(frozen=True)
class Grid:
    """A rectangular grid of m rows and n columns, with neighbors one apart."""

    m: int
    n: int

    @property
    def units(self) -> int:
        return self.m * self.n

    def positions(self) -> np.ndarray:
        """Each unit's (row, column), of shape (units, 2)."""
        return np.indices((self.m, self.n)).reshape(2, -1).T

    def adjacent(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Whether units `a` and `b` touch, at a side or at a corner."""
        return (abs(a // self.n - b // self.n) <= 1) & (abs(a % self.n - b % self.n) <= 1)

    def neighbor_pairs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Every pair of adjacent units once, as two arrays for each direction."""
        unit = np.arange(self.units).reshape(self.m, self.n)
        yield unit[:, :-1].ravel(), unit[:, 1:].ravel()
        yield unit[:-1].ravel(), unit[1:].ravel()
        yield unit[:-1, :-1].ravel(), unit[1:, 1:].ravel()
        yield unit[:-1, 1:].ravel(), unit[1:, :-1].ravel()

    def every(self, stride: int) -> np.ndarray:
        """The units at the crossings of rows and columns about `stride` apart."""
        return (_lines(self.m, stride)[:, None] * self.n + _lines(self.n, stride)).ravel()

    def neighborhood(self, width: float, stride: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The two factors of h(j, k) = exp(−|j − k|² / (2 width²)), down and across the grid.

        Their Kronecker product is h for all units j and the units k of `every(stride)`. At width
        0, a unit's neighborhood is itself alone.
        """

        def along(side: int) -> np.ndarray:
            gaps = np.arange(side)[:, None] - _lines(side, stride)
            return np.exp(-0.5 * np.square(gaps / max(width, 1e-3)))

        return along(self.m), along(self.n)


def _lines(side: int, stride: int) -> np.ndarray:
    # A step of more than a third of the side would make a long, thin map collapse.
    step = max(1, min(stride, side // 3))
    count = round((side - 1) / step) + 1
    return (np.arange(count) * ((side - 1) / max(count - 1, 1))).round().astype(np.int32)
