"""Pictures of a self-organizing map."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tfsom.core.data.features import TIME
from tfsom.core.data.values import is_missing, unmasked
from tfsom.plots import canvas, cells, colors, training
from tfsom.plots.colors import Scale
from tfsom.plots.regions import cluster_map, label_map
from tfsom.som.analysis import quality
from tfsom.som.model import SelfOrganizingMap

MOST_PLANES = 16

Chosen = Sequence[int | str] | None


def unit_values(
    som: SelfOrganizingMap,
    values: Any,
    *,
    title: str = "",
    label: str = "",
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One number for each unit, such as a result of `means`, with `label` on its color bar."""
    ax, values = canvas.axes(ax), _by_unit(som, np.asarray(unmasked(values), float))
    scale = Scale.of(values, cmap, vmin, vmax)
    canvas.color_bar(ax, cells.fill(ax, som.grid, values, **scale.style), label, scale.extend)
    ax.set(title=canvas.plain(title), xlabel="column", ylabel="row")
    return ax


def unit_text(som: SelfOrganizingMap, texts: Any = None, *, ax: Axes | None = None) -> Axes:
    """A text or number on each unit, by default its label. An `ax` may show a map already."""
    if texts is None:
        texts = som.snapshot().annotations.required("labels")
    items, ax = _by_unit(som, np.asarray(unmasked(texts), object)).tolist(), canvas.axes(ax)
    if not (ax.images or ax.collections):
        cells.fill(ax, som.grid, np.zeros(len(items)), cmap=ListedColormap(["0.96"]))
        cells.borders(ax, som.grid, np.arange(len(items)), "white")
        ax.set(xlabel="column", ylabel="row")
    behind: Any = (ax.images or ax.collections)[0]
    shades = behind.to_rgba(np.ma.masked_invalid(np.ma.ravel(behind.get_array())))
    inks = list(map(colors.ink, shades)) if len(shades) == len(items) else ["black"] * len(items)
    words = [
        "" if is_missing(own) else f"{own:.3g}" if isinstance(own, float) else str(own)
        for own in items
    ]
    side = min(canvas.slot(ax) / [som.n + 0.5, som.m])
    letters = int(np.clip(max(map(len, words)), 2, max(side / 3.2, 3)))
    lines = [textwrap.wrap(word, letters, max_lines=3, placeholder="…") for word in words]
    size = min(side / (0.68 * letters), side / (1.4 * max(1, *map(len, lines))), 10)
    cells.write(
        ax, cells.centres(som.grid), [canvas.plain("\n".join(own)) for own in lines], size, inks
    )
    return ax


def _by_unit(som: SelfOrganizingMap, values: np.ndarray) -> np.ndarray:
    if values.size != som.grid.units:
        raise ValueError(
            f"The map has {som.grid.units} units, but the values shape {values.shape}."
        )
    return values.ravel()


def u_matrix(
    som: SelfOrganizingMap,
    *,
    between: bool = False,
    cmap: Any = "bone_r",
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The U-matrix: clusters are light basins, and the borders between them dark ridges.

    With `between`, the distance of two neighbors gets a cell between them, as in the SOM Toolbox.
    """
    own, style = som.snapshot(), {"cmap": cmap, "vmin": vmin, "vmax": vmax}
    if not between:
        label = "mean distance to neighbors"
        return unit_values(som, som.u_matrix(), title="U-matrix", label=label, ax=ax, **style)
    ax, apart = canvas.axes(ax), quality.neighbor_distances(own.codebook, som.grid, own.space)
    # Across a corner the step is longer, which would draw a chessboard.
    apart /= np.sqrt(som.grid.squared_distance(*som.grid.neighbor_pairs()))
    scale = Scale.of(apart, **style)
    artist = cells.fill_between(ax, som.grid, som.u_matrix(), apart, **scale.style)
    canvas.color_bar(ax, artist, "distance between neighbors", scale.extend)
    ax.set(title="U-matrix", xlabel="column", ylabel="row")
    return ax


def hits(
    som: SelfOrganizingMap,
    x: Any,
    *,
    cmap: Any = "Blues",
    vmin: float | None = 0,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """How many of the rows `x` each unit is the best match of."""
    return unit_values(
        som, som.hits(x), title="Hits", label="rows", cmap=cmap, vmin=vmin, vmax=vmax, ax=ax
    )


def component_planes(
    som: SelfOrganizingMap,
    features: Chosen = None,
    *,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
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
        scale = Scale.of(weights[:, column], cmap, vmin, vmax)
        plane = cells.fill(panel, som.grid, weights[:, column], **scale.style)
        bar = canvas.color_bar(panel, plane, "", scale.extend)
        bar.locator = MaxNLocator(3)
        if column in times:
            canvas.as_dates(bar)
        bar.ax.tick_params(labelsize=0.85 * size, length=2, pad=1)
        bar.ax.yaxis.get_offset_text().set_fontsize(0.7 * size)
        panel.set_title(
            canvas.short(name, int(box[0] / across / ax.figure.dpi * 110 / size)),
            fontsize=size,
            pad=3,
        )
        panel.set_axis_off()
        # The panels stay inside `ax`, and measuring them for the layout is slow.
        panel.set_in_layout(False)
    ax.set_axis_off()
    ax.set_title("Component planes")
    return ax


def codebook_tiles(
    som: SelfOrganizingMap,
    shape: Sequence[int] | None = None,
    *,
    cmap: Any = "gray",
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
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
    low = np.nanmin(weights) if vmin is None else vmin
    high = np.nanmax(weights) if vmax is None else vmax
    shades = np.nan_to_num((weights - low) / (high - low or 1)).clip(0, 1)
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
        cmap=cmap,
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
        flat, names = canvas.principal_plane(scaled, scaled[: len(weights)])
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
