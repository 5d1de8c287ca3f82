"""A map's size and its first codebook, from the data's principal components."""

from typing import Any

import numpy as np

from tfsom.core.data import sampling
from tfsom.core.data.read import read
from tfsom.som.grid import Grid
from tfsom.som.training.pca import Components, principal_components

LONGEST_RATIO = 4
SAMPLE_ROWS = 2000


def principal_plane(components: Components, grid: Grid) -> np.ndarray:
    """The grid laid on the first two components, with its longer side along the first."""
    places = grid.positions()
    extent = places.max(axis=0)
    # A uniform spread over ±√3 has variance 1.
    places = np.sqrt(3) * (2 * places - extent) / np.maximum(extent, 1)
    places = places if extent[0] >= extent[1] else places[:, ::-1]
    axes = components.deviations[:2, None] * components.axes[:2]
    return components.mean + np.einsum("uk,kf->uf", places[:, : len(axes)], axes)


def suggest_size(x: Any, *, standardize: bool = False) -> tuple[int, int]:
    """Rows and columns for a map of `x`: about 5 √rows units, as in the SOM Toolbox.

    The sides are in the ratio of the data's spread along its first two principal components, up
    to 4. The rows are even, so the size suits any grid.
    """
    rows = read(x, gaps=True)
    sample = np.ma.masked_invalid(sampling.fixed_sample(rows, SAMPLE_ROWS).data.x.astype(float))
    sample = (sample - sample.mean(axis=0)) / (sample.std(axis=0) if standardize else 1)
    first, second = np.r_[principal_components(sample.filled(0), None).deviations, 0][:2]
    ratio = min(first / second, LONGEST_RATIO) if second else LONGEST_RATIO
    units = 5 * rows.count**0.5
    m = 2 * max(round((units / ratio) ** 0.5 / 2), 1)
    return m, max(round(units / m), 1)
