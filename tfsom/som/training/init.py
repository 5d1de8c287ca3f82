"""What a map takes from the data before it trains: its scaling, its size and its first codebook."""

from typing import Any

import numpy as np
import scipy.sparse

from tfsom.core.data import sampling
from tfsom.core.data.read import read
from tfsom.core.data.rows import Rows
from tfsom.core.data.sparse import SparseRows
from tfsom.core.distribute import replicas
from tfsom.core.limits import Limits
from tfsom.core.scaling import Scaling
from tfsom.core.standardize import AUTO, check_option, for_map, plain
from tfsom.core.training.trainer import Request
from tfsom.som.grid import Grid
from tfsom.som.metrics import Euclidean
from tfsom.som.space import Space
from tfsom.som.training.pca import Components, principal_axes, principal_components

LONGEST_RATIO = 4
SAMPLE_ROWS = 2000
# A first `partial_fit` may bring few of the rows that are to come.
LEAST_UNITS, LEAST_PARTIAL_UNITS, MOST_UNITS = 16, 100, 2500
# The weights of a map of its own size take up to 128 MB.
MOST_VALUES = 2**24


def principal_plane(components: Components, grid: Grid) -> np.ndarray:
    """The grid laid on the first two components, with its longer side along the first."""
    places = grid.positions()
    extent = places.max(axis=0)
    # A uniform spread over ±√3 has variance 1.
    places = np.sqrt(3) * (2 * places - extent) / np.maximum(extent, 1)
    places = places if extent[0] >= extent[1] else places[:, ::-1]
    axes = components.deviations[:2, None] * components.axes[:2]
    return components.mean + np.einsum("uk,kf->uf", places[:, : len(axes)], axes)


def suggest_size(x: Any, *, standardize: bool | str = AUTO) -> tuple[int, int]:
    """Rows and columns for a map of `x`: about 5 √rows units, as in the SOM Toolbox.

    The sides are in the ratio of the data's spread along its first two principal components, up
    to 4. The rows are even, so the size suits any grid.
    """
    rows = read(x)
    if isinstance(rows, SparseRows):
        return size_for(rows.count, sampling.fixed_sample(rows, SAMPLE_ROWS).data.x)
    held = sampling.hold(rows, SAMPLE_ROWS, np.random.default_rng(0), sampling.FIXED_SAMPLE_VALUES)[
        0
    ]
    scaling = choose_scaling(check_option(standardize), rows, held, replicas.Towers())
    return size_for(
        rows.count, scaled_sample(held, Space.of(Euclidean(), rows.features, *scaling, None))
    )


def choose_scaling(
    option: bool | str, rows: Rows, held: Rows, towers: replicas.Towers, **how: Any
) -> tuple[Scaling, Limits]:
    """What `standardize` makes of the rows. `how` is for `for_map`."""
    if option == AUTO and not rows.has_value_weights:
        return for_map(rows, held, **how)
    if option is True:
        moments, limits = plain(towers, held, rows.extremes)
        return moments.scaling(rows.features), limits
    width = rows.features.width
    return Scaling.identity(width), Limits.open(np.zeros(width), rows.extremes)


def scaled_sample(held: Rows, space: Space) -> np.ndarray:
    """Random rows as the map measures them, with the mean for gaps."""
    count = int(np.clip(2**18 // held.features.width, 200, SAMPLE_ROWS))
    x = np.asarray(space.normalized(sampling.fixed_sample(held, count).data.x), float)
    z = np.ma.masked_invalid(x if space.factor is None else x * space.factor, copy=False)
    return (z - z.mean(axis=0)).filled(0) if np.ma.is_masked(z) else z.data


def size_for(rows: int, sample: Any, least: float = 0, most: float = np.inf) -> tuple[int, int]:
    """`suggest_size` for so many rows, with about `least` to `most` units."""
    if scipy.sparse.issparse(sample):
        sample = sample @ principal_axes(sample, 10).T
    first, second = np.r_[principal_components(sample, None).deviations, 0][:2]
    ratio = min(first / second, LONGEST_RATIO) if second else LONGEST_RATIO
    units = min(max(5 * rows**0.5, least), most)
    m = 2 * max(round((units / ratio) ** 0.5 / 2), 1)
    n = np.clip(round(units / m), np.ceil(least / m), np.floor(most / m))
    return m, max(int(n), 1)


def own_size(request: Request, sample: Any) -> tuple[int, int]:
    """The size of a map that was given none."""
    least = LEAST_PARTIAL_UNITS if request.partial else LEAST_UNITS
    most = max(min(MOST_UNITS, MOST_VALUES // request.rows.features.width), least + 10)
    return size_for(request.rows.count, sample, least, most)
