"""A map's units as squares or hexagons, at their places on the grid, with row 0 on top."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import MaxNLocator

from tfsom.som.grid import Grid

MOST_NAMES = 300
HEXAGON = np.array([(0, -2), (1, -1), (1, 1), (0, 2), (-1, 1), (-1, -1)]) / [2, 3]
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2


def centres(grid: Grid) -> np.ndarray:
    """(units, 2) as (x, y). y counts rows, and the aspect of the Axes makes up for their height."""
    return grid.positions()[:, ::-1] / [1, grid.row_height]


def fill(ax: Axes, grid: Grid, values: np.ndarray, **style: Any) -> Any:
    """Color each cell by its value, and return the artist. NaN is left blank."""
    if grid.hexagonal:
        artist = _polygons(ax, centres(grid)[:, None] + HEXAGON, np.ravel(values), style)
    else:
        artist = ax.imshow(np.reshape(values, (grid.m, grid.n)), interpolation="nearest", **style)
    frame(ax, grid)
    return artist


def frame(ax: Axes, grid: Grid) -> None:
    """Fit the Axes to the grid, with ticks at whole rows and columns."""
    tip, right = (2 / 3, grid.n - 0.5 * (grid.m == 1)) if grid.hexagonal else (0.5, grid.n - 0.5)
    ax.set(xlim=(-0.5, right), ylim=(grid.m - 1 + tip, -tip))
    # Cells are stretched where the picture would be over twelve times as long as it is wide.
    ax.set_aspect(np.clip(grid.row_height, grid.n / grid.m / 12, grid.n / grid.m * 12))
    locator = MaxNLocator(5, steps=[1, 2, 5], integer=True, min_n_ticks=1)
    for axis, side in ((ax.xaxis, grid.n), (ax.yaxis, grid.m)):
        ticks = locator.tick_values(0, side - 0.9)
        axis.set_ticks([int(tick) for tick in ticks if 0 <= tick < side])
    ax.spines[:].set_visible(not grid.hexagonal)


def borders(ax: Axes, grid: Grid, groups: np.ndarray, color: str = "black") -> None:
    """A line on each side that units of different groups share."""
    places, (a, b) = grid.positions()[:, ::-1], grid.neighbor_pairs(corners=False)
    steps = places[b] - places[a]
    # Pairs that meet around a toroid share no side in the picture.
    drawn = (np.ravel(groups)[a] != np.ravel(groups)[b]) & (np.hypot(*steps.T) < 1.1)
    middles = (places[a] + steps / 2)[drawn]
    halves = steps[drawn, ::-1] * [1, -1] / (12**0.5 if grid.hexagonal else 2)
    lines = np.stack([middles - halves, middles + halves], axis=1) / [1, grid.row_height]
    width = min(1.4, 40 / max(grid.m, grid.n))
    ax.add_collection(LineCollection(list(lines), colors=color, linewidths=width, capstyle="round"))


def fill_between(
    ax: Axes, grid: Grid, of_units: np.ndarray, of_pairs: np.ndarray, **style: Any
) -> Any:
    """Cells of half the size for the units, and between them one for each of `neighbor_pairs`."""
    places, (a, b) = centres(grid), grid.neighbor_pairs()
    inside = np.abs(places[a] - places[b]).max(axis=1, initial=0) < 1.1
    middles = np.r_[places, (places[a] + places[b])[inside] / 2]
    # Two diagonals of squares cross in one cell, which shows their mean.
    middles, cell = np.unique(middles.round(6), axis=0, return_inverse=True)
    values = np.bincount(cell.ravel(), np.r_[np.ravel(of_units), of_pairs[inside]]) / np.bincount(
        cell.ravel()
    )
    artist = _polygons(
        ax, middles[:, None] + (HEXAGON if grid.hexagonal else SQUARE) / 2, values, style
    )
    frame(ax, grid)
    ax.spines[:].set_visible(False)
    return artist


def write(ax: Axes, places: np.ndarray, texts: list[str], size: float, inks: list[str]) -> None:
    """Texts, each centred on its place."""
    for (across, down), text, ink in zip(places.tolist(), texts, inks, strict=True):
        if text:
            own = ax.text(across, down, text, ha="center", va="center", fontsize=size, color=ink)
            own.set_in_layout(False)


def _polygons(ax: Axes, corners: Any, values: np.ndarray, style: dict[str, Any]) -> Any:
    limits = style.pop("vmin", None), style.pop("vmax", None)
    artist = PolyCollection(corners, array=values, edgecolors="face", linewidths=0.3, **style)
    artist.set_clim(*limits)
    return ax.add_collection(artist)


def middles(grid: Grid, numbers: np.ndarray) -> Iterator[tuple[int, float, float, int]]:
    """For each larger patch: its group, a point deep inside it, and its width there."""
    flat = dataclasses.replace(grid, toroid=False)
    neighbors, places = flat.sides()[0], centres(grid)
    units = np.arange(grid.units)[:, None].repeat(neighbors.shape[1], axis=1)
    alike = (numbers[neighbors] == numbers[:, None]) & (neighbors != units)
    graph = scipy.sparse.csr_array(
        (alike[alike], (units[alike], neighbors[alike])), (grid.units,) * 2
    )
    patches = scipy.sparse.csgraph.connected_components(graph)[1]
    edges = np.flatnonzero(~alike.all(axis=1))
    depth = scipy.sparse.csgraph.dijkstra(graph, indices=edges, min_only=True)
    sizes, largest = np.bincount(patches)[patches], np.zeros(numbers.max() + 2)
    np.maximum.at(largest, numbers, sizes)
    named = (numbers >= 0) & (sizes >= np.minimum(largest, np.maximum(largest / 4, 5))[numbers])
    for patch in np.unique(patches[named])[:MOST_NAMES]:
        own = np.flatnonzero(patches == patch)
        deepest = own[depth[own] == depth[own].max()]
        best = deepest[np.square(places[deepest] - places[own].mean(axis=0)).sum(axis=1).argmin()]
        line = own[own // grid.n == best // grid.n]
        run = next(
            run for run in np.split(line, np.flatnonzero(np.diff(line) > 1) + 1) if best in run
        )
        yield int(numbers[best]), float(places[run, 0].mean()), float(places[best, 1]), len(run)
