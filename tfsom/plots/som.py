"""Pictures of a self-organizing map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tfsom.plots import canvas
from tfsom.som.model import SelfOrganizingMap


def u_matrix(som: SelfOrganizingMap, *, ax: Axes | None = None) -> Axes:
    """The U-matrix: clusters are light basins, and the borders between them dark ridges."""
    return _unit_map(som.u_matrix(), ax, "U-matrix", "mean distance to neighbors", "bone_r")


def hits(som: SelfOrganizingMap, x: Any, *, ax: Axes | None = None) -> Axes:
    """How many of the rows `x` each unit is the best match of."""
    return _unit_map(som.hits(x), ax, "Hits", "rows", "Blues")


def _unit_map(values: np.ndarray, ax: Axes | None, title: str, unit: str, colors: str) -> Axes:
    """One value for each unit, with row 0 on top."""
    ax = canvas.axes(ax)
    long_and_thin = max(values.shape) > 4 * min(values.shape)
    image = ax.imshow(
        values, cmap=colors, interpolation="nearest", aspect="auto" if long_and_thin else 1
    )
    ax.set(title=title, xlabel="column", ylabel="row")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(nbins=5, steps=[1, 2, 5], integer=True, min_n_ticks=1))
    canvas.color_bar(ax, image, unit)
    return ax
