"""A map's clusters and labels as regions, and its rows as dots."""

import functools
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patheffects import withStroke

from tfsom.core.data import tables
from tfsom.core.data.features import NUMBER, TIME
from tfsom.plots import canvas, cells, colors
from tfsom.plots.colors import Scale
from tfsom.som.analysis.annotations import Groups
from tfsom.som.analysis.units import column_of
from tfsom.som.grid import Grid
from tfsom.som.model import SelfOrganizingMap

MOST_DOTS = 20_000
# Up to so many whole numbers are classes.
MOST_CLASSES = 12


def label_map(som: SelfOrganizingMap, *, cmap: Any = None, ax: Axes | None = None) -> Axes:
    """The `unit_labels`, with borders between them."""
    groups = Groups.of(som.snapshot().annotations.required("labels")).sorted()
    return _regions(som.grid, groups, "Labels", cmap, canvas.axes(ax))


def cluster_map(som: SelfOrganizingMap, *, cmap: Any = None, ax: Axes | None = None) -> Axes:
    """The `unit_clusters`, with borders between them and each one's name on it."""
    groups = Groups.of(som.snapshot().annotations.required("clusters"))
    return _regions(som.grid, groups, "Clusters", cmap, canvas.axes(ax))


def scatter(
    som: SelfOrganizingMap,
    x: Any,
    y: Any = None,
    *,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Up to 20,000 rows at their `coordinates`, over a faint U-matrix.

    `y` colors them: labels, numbers, or the name of a column of `x`.
    """
    ax, places, ridges = canvas.axes(ax), som.coordinates(x), som.u_matrix()
    shown = np.random.default_rng(0).permutation(len(places))[:MOST_DOTS]
    faint = Scale.of(ridges, "Greys", None, None)
    cells.fill(ax, som.grid, ridges, **faint._replace(vmax=3 * faint.vmax - 2 * faint.vmin).style)
    (down, across), size = places[shown].T, np.clip(12_000 / len(shown), 2, 20)
    dots = functools.partial(ax.scatter, across, down, size, linewidths=0)
    column = None if y is None else tables.read_column(column_of(x, y), "y")
    if column and len(column.data) != len(places):
        raise ValueError(f"`y` has {len(column.data)} values for {len(places)} rows.")
    if column is None:
        dots(color=colors.DISTINCT[0])
    elif groups := _classes(column):
        shades = np.r_[colors.of_classes(len(groups.names), cmap), [[0.75] * 3]]
        dots(c=shades[groups.numbers[shown]])
        canvas.legend(ax, shades[:-1], groups.names.tolist(), "o")
    else:
        scale = Scale.of(column.data, cmap, vmin, vmax)
        artist = dots(c=column.data[shown], **scale.style)
        bar = canvas.color_bar(ax, artist, y if isinstance(y, str) else "", scale.extend)
        if column.kind == TIME:
            canvas.as_dates(bar)
    cells.frame(ax, som.grid)
    ax.set(title="Rows", xlabel="column", ylabel="row")
    return ax


def _classes(column: tables.Values) -> Groups | None:
    """Each row's class, unless the column holds measurements."""
    if column.distinct:
        return Groups(column.data, np.array(column.distinct, object)).sorted()
    known = np.unique(column.data[~np.isnan(column.data)])
    if column.kind != NUMBER or len(known) > MOST_CLASSES or (known % 1).any():
        return None
    names = known if known.dtype == bool else known.astype(int)
    return Groups(np.where(np.isnan(column.data), -1, np.searchsorted(known, column.data)), names)


def _regions(grid: Grid, groups: Groups, title: str, cmap: Any, ax: Axes) -> Axes:
    numbers, names = groups.numbers, groups.names.tolist()
    shades = colors.of_classes(max(len(names), 1), cmap)
    shades = 0.35 + 0.65 * shades if cmap is None else shades
    style = {"cmap": ListedColormap(shades), "vmin": -0.5, "vmax": len(shades) - 0.5}
    cells.fill(ax, grid, np.where(numbers < 0, np.nan, numbers), **style)
    cells.borders(ax, grid, numbers)
    ax.set(title=title, xlabel="column", ylabel="row")
    size, side = (9 if len(names) <= 12 else 7), min(canvas.slot(ax) / [grid.n, grid.m])
    all_whole = True
    for number, across, down, width in cells.middles(grid, numbers):
        name = str(names[number])
        lines = textwrap.wrap(
            name, max(int(width * side / size / 0.65), 5), max_lines=3, placeholder="…"
        )
        all_whole &= " ".join(lines) == name
        halo = [withStroke(linewidth=2, foreground="white")]
        text = canvas.plain("\n".join(lines))
        ax.text(
            across,
            down,
            text,
            ha="center",
            va="center",
            fontsize=size,
            path_effects=halo,
            in_layout=False,
        )
    # A label may have many patches, and a name little room.
    if title == "Labels" or not all_whole:
        canvas.legend(ax, shades, names)
    return ax
