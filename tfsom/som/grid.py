"""The geometry of the map. Unit `row * n + column` sits at (row, column)."""

import dataclasses
from typing import Any

import numpy as np

TOPOLOGIES = ("rectangular", "hexagonal")
BOUNDARIES = ("planar", "toroid")
# Squared distances that differ by less are equal but for rounding.
SLACK = 1e-6


@dataclasses.dataclass(frozen=True)
class Grid:
    """m rows of n units, with neighbors one apart. On hexagons, odd rows are shifted right by ½."""

    m: int
    n: int
    hexagonal: bool = False
    toroid: bool = False

    @property
    def units(self) -> int:
        return self.m * self.n

    @property
    def row_height(self) -> float:
        return 0.75**0.5 if self.hexagonal else 1.0

    @property
    def directions(self) -> np.ndarray:
        """The steps (down, across) through each side of a cell, (sides, 2)."""
        angles = np.linspace(0, 2 * np.pi, 6 if self.hexagonal else 4, endpoint=False)
        return np.c_[np.sin(angles), np.cos(angles)].round(12)

    def shift(self, row: Any) -> Any:
        """How far right of its column a unit of `row` sits."""
        return 0.5 * self.hexagonal * (row % 2)

    def positions(self) -> np.ndarray:
        """Each unit's place (down, across), of shape (units, 2)."""
        row, column = np.divmod(np.arange(self.units), self.n)
        return np.c_[row * self.row_height, column + self.shift(row)]

    def down(self, rows_apart: np.ndarray) -> np.ndarray:
        """The vertical distance between rows, the short way round on a toroid."""
        return self._wrapped(rows_apart, self.m) * self.row_height

    def across(self, columns_apart: np.ndarray) -> np.ndarray:
        """The horizontal distance, for a difference of columns that includes their shifts."""
        return self._wrapped(columns_apart, self.n)

    def squared_distance(self, a: Any, b: Any) -> np.ndarray:
        """Between the units `a` and `b`, on the grid."""
        (row_a, column_a), (row_b, column_b) = np.divmod(a, self.n), np.divmod(b, self.n)
        columns_apart = column_a + self.shift(row_a) - column_b - self.shift(row_b)
        return self.down(row_a - row_b) ** 2 + self.across(columns_apart) ** 2

    def adjacent(self, a: Any, b: Any) -> np.ndarray:
        """Whether units touch. Squares may do so at a corner; a hexagon's next ring is √3 away."""
        return self.squared_distance(a, b) < 2 + SLACK

    def neighbor_pairs(self, *, corners: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Every pair of adjacent units once; without `corners`, those that share a side."""
        unit = np.arange(self.units)
        row, column = np.divmod(unit, self.n)
        steps = [(0, 1), (1, -1), (1, 0), (1, 1)]
        a = np.tile(unit, len(steps))
        b = np.concatenate([(row + i) % self.m * self.n + (column + j) % self.n for i, j in steps])
        near = (a != b) & (self.squared_distance(a, b) < 1 + corners + SLACK)
        # On a narrow grid, two steps can lead to the same unit.
        return np.divmod(
            np.unique((np.minimum(a, b) * self.units + np.maximum(a, b))[near]), self.units
        )

    def sides(self) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's neighbors at its sides, (units, sides), and the steps (down, across) to them.

        Beyond an edge, the neighbor is the unit itself, and the step 0.
        """
        steps = self.directions
        down, across = np.moveaxis(self.positions()[:, None] + steps, 2, 0)
        row = np.rint(down / self.row_height).astype(int)
        column = np.rint(across - self.shift(row)).astype(int)
        inside = self.toroid | ((row == row % self.m) & (column == column % self.n))
        own = np.arange(self.units)[:, None]
        neighbors = np.where(inside, row % self.m * self.n + column % self.n, own)
        return neighbors, steps * (neighbors != own)[:, :, None]

    def lines(self, stride: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and columns, that are about `stride` apart."""

        def along(side: int) -> np.ndarray:
            # A step of more than a third of the side would make a long, thin map collapse.
            step, span = max(1, min(stride, side // 3)), side if self.toroid else side - 1
            count = round(span / step)
            lines = np.arange(count + (not self.toroid)) * (span / max(count, 1))
            return lines.round().astype(np.int32)

        return along(self.m), along(self.n)

    def every(self, stride: int) -> np.ndarray:
        """The units at the crossings of `lines`."""
        rows, columns = self.lines(stride)
        return (rows[:, None] * self.n + columns).ravel()

    def _wrapped(self, apart: np.ndarray, period: int) -> np.ndarray:
        apart = np.abs(apart)
        return np.minimum(apart, np.abs(period - apart)) if self.toroid else apart
