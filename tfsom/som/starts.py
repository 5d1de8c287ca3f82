"""A map's size and its first codebook, from the data's principal components."""

from typing import Any

import numpy as np

from tfsom.core import inputs, sampling
from tfsom.som.grid import Grid
from tfsom.som.space import Space
from tfsom.som.subspace import SAMPLE_ROWS, Components, principal_components

LONGEST_RATIO = 4


def principal_plane(
    components: Components, grid: Grid, space: Space, sample: np.ndarray
) -> np.ndarray:
    """The grid laid on the first two components, with its longer side along the first.

    The components are those of `space`, and the result is in the units of the data.
    """
    places = grid.positions()
    extent = places.max(axis=0)
    # A uniform spread over ±√3 has variance 1.
    places = np.sqrt(3) * (2 * places - extent) / np.maximum(extent, 1)
    places = places if extent[0] >= extent[1] else places[:, ::-1]
    axes = components.deviations[:2, None] * components.axes[:2]
    z = components.mean + np.einsum("uk,kf->uf", places[:, : len(axes)], axes)
    if space.factor is not None:
        counts = np.asarray(space.factor) > 0
        unscaled = np.asarray(space.origin) + z / np.where(counts, space.factor, 1)
        z = np.where(counts, unscaled, sample.mean(axis=0))
    # Updates only average, so units that start within the data's range stay there.
    return z if space.metric == "cosine" else np.clip(z, sample.min(axis=0), sample.max(axis=0))


def suggest_size(x: Any, *, standardize: bool = False) -> tuple[int, int]:
    """Rows and columns for a map of `x`: about 5 √rows units, as in the SOM Toolbox.

    The sides are in the ratio of the data's spread along its first two principal components, up
    to 4. The rows are even, so the size suits any grid.
    """
    rows = inputs.read(x, gaps=True)
    sample = np.ma.masked_invalid(sampling.fixed_sample(rows, SAMPLE_ROWS).data.x.astype(float))
    sample = (sample - sample.mean(axis=0)) / (sample.std(axis=0) if standardize else 1)
    first, second = np.r_[principal_components(sample.filled(0), None).deviations, 0][:2]
    ratio = min(first / second, LONGEST_RATIO) if second else LONGEST_RATIO
    units = 5 * rows.count**0.5
    m = 2 * max(round((units / ratio) ** 0.5 / 2), 1)
    return m, max(round(units / m), 1)
