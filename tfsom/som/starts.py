"""The first codebook."""

import numpy as np

from tfsom.core.checks import DataError
from tfsom.core.sampling import Deck
from tfsom.som.grid import Grid
from tfsom.som.subspace import SAMPLE_ROWS, Components


def first_weights(
    init: str | np.ndarray, grid: Grid, deck: Deck, components: Components, rng: np.random.Generator
) -> np.ndarray:
    """The starting codebook, (units, features) float64."""
    width = deck.rows.features.width
    if isinstance(init, np.ndarray):
        if init.shape[1] != width:
            raise DataError(f"The data has {width} features, but `init` has {init.shape[1]}.")
        return init
    if init == "pca":
        return _principal_plane(components, grid)
    x = deck.deal(grid.units if init == "sample" else SAMPLE_ROWS).data.x.astype(np.float64)
    if init == "sample":
        return np.resize(rng.permutation(x), (grid.units, width))
    return rng.uniform(x.min(axis=0), x.max(axis=0), (grid.units, width))


def _principal_plane(components: Components, grid: Grid) -> np.ndarray:
    """The grid laid on the first two components, with its longer side along the first."""
    sides = np.array([grid.m, grid.n])
    # A uniform spread over ±√3 has variance 1.
    places = np.sqrt(3) * (2 * grid.positions() - (sides - 1)) / np.maximum(sides - 1, 1)
    places = places if grid.m >= grid.n else places[:, ::-1]
    axes = components.deviations[:2, None] * components.axes[:2]
    return components.mean + np.einsum("uk,kf->uf", places[:, : len(axes)], axes)
