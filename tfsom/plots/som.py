"""Pictures of a self-organizing map."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from tfsom.core.checks import NotFittedError
from tfsom.core.data.features import TIME
from tfsom.core.data.values import unmasked
from tfsom.plots import canvas, cells, training
from tfsom.som.model import SelfOrganizingMap
from tfsom.som.training.pca import principal_components

MOST_PLANES = 16
MOST_LEGEND_ENTRIES = 20

Chosen = Sequence[int | str] | None


def unit_values(
    som: SelfOrganizingMap,
    values: Any,
    *,
    title: str = "",
    label: str = "",
    cmap: str = "viridis",
    ax: Axes | None = None,
) -> Axes:
    """One number for each unit, such as a result of `means`, with `label` on its color bar."""
    ax, values = canvas.axes(ax), np.asarray(unmasked(values), float)
    if values.size != som.grid.units:
        raise ValueError(
            f"The map has {som.grid.units} units, but the values shape {values.shape}."
        )
    canvas.color_bar(ax, cells.fill(ax, som.grid, values, cmap=cmap), canvas.plain(label))
    ax.set(title=canvas.plain(title), xlabel="column", ylabel="row")
    return ax


def u_matrix(som: SelfOrganizingMap, *, ax: Axes | None = None) -> Axes:
    """The U-matrix: clusters are light basins, and the borders between them dark ridges."""
    label = "mean distance to neighbors"
    return unit_values(som, som.u_matrix(), title="U-matrix", label=label, cmap="bone_r", ax=ax)


def hits(som: SelfOrganizingMap, x: Any, *, ax: Axes | None = None) -> Axes:
    """How many of the rows `x` each unit is the best match of."""
    return unit_values(som, som.hits(x), title="Hits", label="rows", cmap="Blues", ax=ax)


def component_planes(
    som: SelfOrganizingMap, features: Chosen = None, *, ax: Axes | None = None
) -> Axes:
    """A panel of weights for each of `features`, by number or name; by default the first 16."""
    weights, ax = som.output_weights, canvas.axes(ax)
    columns, names = canvas.columns(
        som, range(min(weights.shape[1], MOST_PLANES)) if features is None else features
    )
    known = som.features
    times = {s.start for c, s in zip(known.encoding, known.spans, strict=False) if c.kind == TIME}
    box = np.array(ax.get_position().size) * ax.figure.bbox.size
    shape = np.clip(1.3 * som.n / (som.m * som.grid.row_height), 0.5, 4) / 1.2
    across = int(np.clip(round((len(columns) * box[0] / box[1] / shape) ** 0.5), 1, len(columns)))
    down = math.ceil(len(columns) / across)
    size = np.clip(box[0] / across / ax.figure.dpi * 5, 5, 10)
    for place, (column, name) in enumerate(zip(columns, names, strict=True)):
        row, step = divmod(place, across)
        panel = ax.inset_axes(
            (step / across, (down - 0.96 - row) / down, 0.72 / across, 0.78 / down)
        )
        bar = canvas.color_bar(
            panel, cells.fill(panel, som.grid, weights[:, column], cmap="viridis"), ""
        )
        bar.locator = MaxNLocator(3)
        if column in times:
            bar.formatter = FuncFormatter(functools.partial(_date, np.ptp(weights[:, column])))
        bar.ax.tick_params(labelsize=0.85 * size, length=2, pad=1)
        bar.ax.yaxis.get_offset_text().set_fontsize(0.7 * size)
        panel.set_title(name if len(name) < 26 else f"{name[:24]}…", fontsize=size, pad=3)
        panel.set_axis_off()
        # The panels stay inside `ax`, and measuring them for the layout is slow.
        panel.set_in_layout(False)
    ax.set_axis_off()
    ax.set_title("Component planes")
    return ax


def _date(span: float, seconds: float, _: Any) -> str:
    """With the time of day, if the `span` is under four days."""
    return str(np.datetime64(int(seconds), "s")).replace("T", " ")[: 10 if span > 345_600 else 16]


def label_map(som: SelfOrganizingMap, *, ax: Axes | None = None) -> Axes:
    """The `unit_labels`, with borders between them."""
    if som.unit_labels is None:
        raise NotFittedError("The map has no labels. Call `label_units`.")
    return _groups(som, som.unit_labels.ravel().tolist(), "Labels", ax)


def cluster_map(som: SelfOrganizingMap, *, ax: Axes | None = None) -> Axes:
    """The `unit_clusters`, with borders between them."""
    if som.unit_clusters is None:
        raise NotFittedError("The map has no clusters. Call `cluster_units`.")
    numbers = [number if number >= 0 else None for number in som.unit_clusters.ravel().tolist()]
    return _groups(som, numbers, "Clusters", ax)


def codebook_tiles(
    som: SelfOrganizingMap, shape: Sequence[int] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Each unit's weights as an image of `shape`: (height, width), or (height, width, 3 or 4).

    By default that is the shape of the images that the map was fitted on.
    """
    weights, grid, shape = (
        som.output_weights,
        som.grid,
        som.features.shape if shape is None else shape,
    )
    if not len(shape):
        raise ValueError("The map was fitted on flat rows. Give the `shape` of their images.")
    is_image = len(shape) >= 2 and tuple(shape[2:]) in [(), (1,), (3,), (4,)]
    if not is_image or math.prod(shape) != weights.shape[1]:
        raise ValueError(f"{weights.shape[1]} features make no image of shape {tuple(shape)}.")
    shades = np.nan_to_num(
        (weights - np.nanmin(weights)) / (np.nanmax(weights) - np.nanmin(weights) or 1)
    )
    tiles = shades.reshape(grid.m, grid.n, *shape[:2], -1)
    # Tiles of one pixel need no gap; doubling the width lets odd rows shift by half a tile.
    gap = int(min(shape[:2]) > 1)
    blank = 0.25 if tiles.shape[-1] == 1 else 1.0
    padding = [(0, 0), (0, 0), (0, gap), (0, gap), (0, 0)]
    tiles = np.pad(tiles, padding, constant_values=blank).repeat(2, axis=3)
    height, width = tiles.shape[2:4]
    picture = np.full(
        (grid.m, height, grid.n * width + grid.hexagonal * width // 2, tiles.shape[-1]), blank
    )
    for row, line in enumerate(tiles.swapaxes(1, 2)):
        left = int(grid.shift(row) * width)
        picture[row, :, left : left + grid.n * width] = line.reshape(height, grid.n * width, -1)
    ax = canvas.axes(ax)
    ax.imshow(
        picture.reshape(grid.m * height, *picture.shape[2:]),
        cmap="gray",
        vmin=0,
        vmax=1,
        aspect=2,
        interpolation="nearest",
    )
    ax.set_axis_off()
    ax.set_title("Codebook")
    return ax


def mesh(
    som: SelfOrganizingMap, x: Any = None, *, features: Chosen = None, ax: Axes | None = None
) -> Axes:
    """The units, joined to their neighbors, over up to 2,000 rows of `x`.

    The axes are two `features`. By default they are the first two or, where there are more, the
    principal components of the scaled codebook.
    """
    weights, ax = som.output_weights, canvas.axes(ax)
    sample: Any = weights[:0] if x is None else canvas.sample(som, x).x
    if scipy.sparse.issparse(sample):
        sample = sample[: 2**23 // weights.shape[1]].toarray()
    points = np.r_[weights, sample]
    if features is None and weights.shape[1] > 2:
        scaled = som.snapshot().space.embed(tf.constant(points)).numpy()
        centred = np.nan_to_num(scaled - scaled[: len(weights)].mean(axis=0))
        axes = np.resize(
            principal_components(centred[: len(weights)], None).axes, (2, weights.shape[1])
        )
        flat, names = centred @ axes.T, ["first principal component", "second principal component"]
    else:
        flat, names = canvas.plane(som, points, features)
    units, rows = np.split(flat, [len(weights)])
    ax.scatter(rows[:, 0], rows[:, 1], s=6, color="C0", alpha=0.45, linewidths=0)
    edges = np.stack([units[end] for end in som.grid.neighbor_pairs(corners=False)], axis=1)
    ax.add_collection(LineCollection(list(edges), colors="0.15", linewidths=0.5))
    ax.scatter(
        units[:, 0], units[:, 1], s=min(8, 1500 / len(units)), color="black", linewidths=0, zorder=3
    )
    ax.set(title="Mesh", xlabel=names[0], ylabel=names[1])
    return ax


def overview(som: SelfOrganizingMap, x: Any) -> Figure:
    """A new figure with most of these pictures, and the learning curves."""
    drawings: list[Any] = [
        u_matrix,
        lambda som, ax: hits(som, x, ax=ax),
        lambda som, ax: mesh(som, x, ax=ax),
    ]
    if som.unit_labels is not None:
        drawings.append(label_map)
    if som.unit_clusters is not None:
        drawings.append(cluster_map)
    if som.history and som.history.history:
        errors = "quantization_error", "topographic_error"
        drawings.append(lambda som, ax: training.learning_curves(som.history, *errors, ax=ax))
    across = 2 if len(drawings) == 4 else 3
    heights = [3.6] * math.ceil(len(drawings) / across)
    heights.append(2.0 * math.ceil(min(som.features.width, MOST_PLANES) / (2 * across)) + 0.4)
    figure = Figure(figsize=(4.7 * across, sum(heights)), layout="constrained")
    layout = figure.add_gridspec(len(heights), across, height_ratios=heights)
    for place, draw in enumerate(drawings):
        draw(som, ax=figure.add_subplot(layout[divmod(place, across)]))
    component_planes(som, ax=figure.add_subplot(layout[-1, :]))
    return figure


def _groups(som: SelfOrganizingMap, labels: list[Any], title: str, ax: Axes | None) -> Axes:
    names = sorted(set(labels) - {None}, key=lambda name: (isinstance(name, str), name))
    numbers = {name: number for number, name in enumerate(names)}
    groups, ax = np.array([numbers.get(label, -1) for label in labels]), canvas.axes(ax)
    colors = 0.3 + 0.7 * canvas.colors(max(len(names), 1))
    limits = {"vmin": -0.5, "vmax": len(colors) - 0.5}
    cells.fill(
        ax, som.grid, np.where(groups < 0, np.nan, groups), cmap=ListedColormap(colors), **limits
    )
    cells.borders(ax, som.grid, groups)
    ax.set(title=title, xlabel="column", ylabel="row")
    if 0 < len(names) <= MOST_LEGEND_ENTRIES:
        handles, texts = [Patch(color=color) for color in colors], list(map(canvas.plain, names))
        ax.legend(
            handles, texts, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8
        )
    return ax
