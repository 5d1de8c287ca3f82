"""Pictures of a GLVQ model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from tfsom.core import labels
from tfsom.glvq.model import GLVQ
from tfsom.plots import canvas

RESOLUTION = 200


def decision_regions(
    glvq: GLVQ,
    x: Any,
    y: Any = None,
    *,
    features: Sequence[int | str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Up to 2,000 rows, the prototypes, and the predicted class behind them.

    The axes are two `features`, by number or name. By default they are the learned projection,
    or else the first two features. With more than two features, the background shows the plane
    that best fits the rows, so a row may be classified differently from the spot it is drawn on.
    """
    classes, prototypes = glvq.classes, glvq.prototypes
    rows, y, _, _ = canvas.sample(glvq, x, y)
    placed = ~np.isnan(prototypes[:, 0])
    points = np.r_[np.where(np.isnan(rows), glvq.snapshot().limits.fill, rows), prototypes[placed]]
    flat, names = _plane(glvq, points, features)

    low, high = flat.min(axis=0), flat.max(axis=0)
    padding = np.where(high > low, 0.06 * (high - low), 1)
    edges = np.linspace(low - padding, high + padding, RESOLUTION)
    spots = np.stack(np.meshgrid(*edges.T), axis=-1).reshape(-1, 2)
    centre, scale = flat.mean(axis=0), padding
    lift = np.linalg.lstsq((flat - centre) / scale, points - points.mean(axis=0))[0]
    predicted = np.concatenate(
        [
            glvq.predict(points.mean(axis=0) + (part - centre) / scale @ lift)
            for part in np.array_split(spots, 1 + spots.size * glvq.features.width // 2**23)
        ]
    )

    ax, colors = canvas.axes(ax), canvas.colors(len(classes))
    regions = colors[labels.encode(predicted, classes)].reshape(RESOLUTION, RESOLUTION, 3)
    extent = tuple(edges[[0, -1]].T.ravel())
    ax.imshow(0.8 + 0.2 * regions, extent=extent, origin="lower", aspect="auto")
    dots, marks = np.split(flat.T, [len(rows)], axis=1)
    ax.scatter(dots[0], dots[1], s=10, c=colors[labels.encode(y, classes)], linewidths=0)
    own = colors[labels.encode(glvq.prototype_labels[placed], classes)]
    ax.scatter(marks[0], marks[1], s=55, c=own, marker="D", edgecolors="black")
    ax.set(title="Prototypes (◆) and decision regions", xlabel=names[0], ylabel=names[1])
    if len(classes) <= 10:
        handles = [Line2D([], [], marker="o", linestyle="", color=color) for color in colors]
        ax.legend(handles, list(map(canvas.plain, classes)), fontsize=8, loc="best")
    return ax


def relevances(glvq: GLVQ, *, ax: Axes | None = None) -> Axes:
    """The learned metric: a bar for each feature, the matrix, or each prototype's diagonal."""
    values, ax = glvq.relevances, canvas.axes(ax)
    names = glvq.features.names or range(values.shape[-1])
    if values.ndim == 1:
        ax.bar(range(len(values)), values)
        ax.set_ylabel("relevance")
    elif values.ndim == 2:
        most = np.abs(values).max()
        canvas.color_bar(ax, ax.imshow(values, cmap="RdBu_r", vmin=-most, vmax=most), "relevance")
        canvas.name_ticks(ax.yaxis, names)
    else:
        image = ax.imshow(values.diagonal(axis1=1, axis2=2), cmap="Reds", vmin=0, aspect="auto")
        canvas.color_bar(ax, image, "relevance")
        canvas.name_ticks(ax.yaxis, glvq.prototype_labels)
        ax.set_ylabel("prototype")
    canvas.name_ticks(ax.xaxis, names)
    ax.set_title("Relevances")
    return ax


def _plane(
    glvq: GLVQ, points: np.ndarray, chosen: Sequence[int | str] | None
) -> tuple[np.ndarray, list[str]]:
    """The points in two dimensions, and the names of these."""
    options, known = glvq.options, glvq.features
    turns = options.relevance != "diagonal" or known.width > 2
    if chosen is None and options.relevance and turns and min(options.rank or 2, known.width) > 1:
        return glvq.project(points), ["first learned direction", "second learned direction"]
    return canvas.plane(glvq, points, chosen)
