"""The neighborhood h(j, k): how much a row whose BMU is k counts for unit j."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tfsom.som.grid import SLACK, Grid

KINDS = ("gaussian", "cut_gaussian", "bubble")


class Neighborhood(NamedTuple):
    """For a distance d on the grid, h is exp(−d² / (2 (std_coeff · radius)²)) if "gaussian",
    the same but 0 beyond the radius if "cut_gaussian", and 1 up to the radius if "bubble".
    """

    kind: str
    std_coeff: Any

    def strength(self, squared: Any, radius: Any, xp: Any = np) -> Any:
        """h for squared distances, in NumPy or, with `xp=tf`, in TensorFlow."""
        width = xp.maximum(self.std_coeff * radius, 1e-3)
        h = xp.ones_like(squared) if self.kind == "bubble" else xp.exp(-0.5 * squared / width**2)
        return h if self.kind == "gaussian" else xp.where(squared <= radius**2 + SLACK, h, 0 * h)

    def width(self, radius: np.ndarray) -> np.ndarray:
        """The width of a Gaussian that averages about as many units."""
        shares = {"gaussian": self.std_coeff, "bubble": 0.5}
        return radius * shares.get(self.kind, min(self.std_coeff, 0.5))

    def factors(
        self, grid: Grid, radius: float, stride: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Pairs (down, across) whose Kronecker products add up to h(j, k).

        j runs over all units, and k over those of `grid.every(stride)`. A Gaussian on squares is
        one pair. Hexagons take one for each shift between rows, and a cut for each gap.
        """
        rows, columns = grid.lines(stride)
        targets = np.arange(grid.m)[:, None]
        downs, shifts = grid.down(targets - rows) ** 2, grid.shift(targets) - grid.shift(rows)
        for shift in np.unique(shifts):
            across = grid.across(np.arange(grid.n)[:, None] - columns + shift) ** 2
            shifted = shifts == shift
            if self.kind == "gaussian":
                yield shifted * self.strength(downs, radius), self.strength(across, radius)
            else:
                for down in np.unique(downs[shifted & (downs <= radius**2 + SLACK)]):
                    yield 1.0 * (shifted & (downs == down)), self.strength(down + across, radius)
