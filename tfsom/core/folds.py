"""Folds for cross-validation that keep a row together with its copies and near copies."""

from typing import NamedTuple

import numpy as np

from tfsom.core.scaling import Scaling
from tfsom.core.search import host

ANCHORS = 200
# A random projection to so many dimensions keeps near rows near.
DIMENSIONS = 32


class Cells(NamedTuple):
    """A row's cell is the nearest of some rows, the anchors. Whole cells are held out."""

    scaling: Scaling
    anchors: np.ndarray  # (anchors, dimensions), projected

    @classmethod
    def of(
        cls, scaling: Scaling, x: np.ndarray, earlier: np.ndarray | None = None, most: int = ANCHORS
    ) -> "Cells":
        """With anchors from the rows x, after any `earlier` ones. Their order does not matter."""
        points = _projected(x, scaling.as_arrays())
        known = points[:0] if earlier is None else earlier
        both = np.r_[known, points]
        keys = np.float32(np.einsum("rd,d->r", both, np.cos(np.arange(both.shape[1]))))
        distinct, first = np.unique(keys, return_index=True)
        # A key's last bits are as good as random.
        first = first[np.argsort(distinct.view(np.uint32) * np.uint32(2654435761))]
        return cls(scaling.as_arrays(), np.r_[known, both[first[first >= len(known)]]][:most])

    def numbers(self, x: np.ndarray) -> np.ndarray:
        """Each row's cell, (rows,)."""
        return host.nearest(_projected(x, self.scaling), self.anchors.astype(float), 1)[:, 0]


def _projected(x: np.ndarray, scaling: Scaling) -> np.ndarray:
    (mean, scale), features = scaling, x.shape[1]
    if features <= DIMENSIONS:
        return (x - mean) / scale
    directions = np.random.default_rng(0).normal(size=(features, DIMENSIONS)) / scale[:, None]
    return (x - mean.astype(x.dtype)) @ directions.astype(x.dtype)
