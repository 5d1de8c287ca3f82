"""Where on the map a row lies, within the cell of its unit."""

from typing import Any

import numpy as np

from tfsom.core.data.rows import Batch
from tfsom.som.parameters import Parameters


class Positions:
    """A row is projected on the line from its unit a to each neighbor b.

    It lies at (d_a² − d_b² + |a − b|²) / (2 |a − b|²) of the way. The place on the grid that
    agrees best with all of these is squeezed into the cell.
    """

    def __init__(self, own: Parameters) -> None:
        self.own, grid = own, own.options.grid
        self.neighbors, steps = grid.sides()
        self.lengths = own.squared_to(Batch(own.codebook.numpy()), self.neighbors)
        self.solvers = np.linalg.pinv(steps)
        self.centres, self.row_height = grid.positions(), grid.row_height
        self.directions = grid.directions

    def within(self, units: np.ndarray, x: Any, v: Any) -> np.ndarray:
        """The rows x in their `units`, (rows, 2) as (row, column); NaN for the unit −1."""
        known = units.clip(0)
        squared = self.own.squared_to(Batch(x, None, None, v), np.c_[known, self.neighbors[known]])
        lengths = self.lengths[known]
        if v is not None:
            units_as_rows = Batch(self.own.codebook.numpy()[known], None, None, v)
            lengths = self.own.squared_to(units_as_rows, self.neighbors[known])
        ways = (squared[:, :1] - squared[:, 1:] + lengths) / np.where(
            lengths > 0, 2 * lengths, np.inf
        )
        offsets = np.einsum("rpn,rn->rp", self.solvers[known], ways)
        # It is ½ on the edge of the cell.
        length = (
            np.einsum("rp,sp->rs", offsets, self.directions).max(axis=1, keepdims=True).clip(1e-12)
        )
        places = self.centres[known] + offsets * np.tanh(2.2 * length) / (2.002 * length)
        return np.where(units[:, None] < 0, np.nan, places / [self.row_height, 1])
