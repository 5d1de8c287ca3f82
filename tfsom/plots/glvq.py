"""Pictures of a GLVQ model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tfsom.core import labels
from tfsom.glvq.model import GLVQ
from tfsom.plots import canvas, colors
from tfsom.plots.colors import Scale

RESOLUTION = 200


def decision_regions(
    glvq: GLVQ,
    x: Any,
    y: Any = None,
    *,
    features: Sequence[int | str] | None = None,
    cmap: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Up to 2,000 rows, the prototypes, and the predicted class behind them.

    The axes are two `features`, by number or name. Of more than two, they are by default the
    projection of a learned matrix, or else the principal components of the prototypes. The
    background then shows the plane that best fits the rows, so a row may be classified differently
    from the spot that it is drawn on.
    """
    classes, prototypes = glvq.classes, glvq.prototypes
    rows, y, _, _ = canvas.sample(glvq, x, y)
    placed = ~np.isnan(prototypes[:, 0])
    points = np.r_[np.where(np.isnan(rows), glvq.snapshot().limits.fill, rows), prototypes[placed]]
    flat, names = _plane(glvq, points, len(rows), features)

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

    ax, shades = canvas.axes(ax), colors.of_classes(len(classes), cmap)
    regions = shades[labels.encode(predicted, classes)].reshape(RESOLUTION, RESOLUTION, 3)
    extent: Any = tuple(edges[[0, -1]].T.ravel())
    ax.imshow(0.8 + 0.2 * regions, extent=extent, origin="lower", aspect="auto")
    dots, marks = np.split(flat.T, [len(rows)], axis=1)
    ax.scatter(dots[0], dots[1], s=10, c=shades[labels.encode(y, classes)], linewidths=0)
    own = shades[labels.encode(glvq.prototype_labels[placed], classes)]
    ax.scatter(marks[0], marks[1], s=55, c=own, marker="D", edgecolors="black")
    ax.set(title="Prototypes (◆) and decision regions", xlabel=names[0], ylabel=names[1])
    canvas.legend(ax, shades, classes.tolist(), "o")
    return ax


def relevances(
    glvq: GLVQ,
    *,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The learned metric: a bar for each feature, the matrix, or each prototype's diagonal."""
    values, ax = glvq.relevances, canvas.axes(ax)
    names = glvq.features.names or range(values.shape[-1])
    if values.ndim == 1:
        ax.bar(range(len(values)), values)
        ax.set(ylabel="relevance", ylim=(vmin, vmax))
    elif values.ndim == 2:
        ends = values.min(), values.max()
        canvas.matrix(
            ax, values, Scale.of(ends, cmap, vmin, vmax, colors.SIGNED), "relevance", "equal"
        )
        canvas.name_ticks(ax.yaxis, names)
    else:
        diagonals = values.diagonal(axis1=1, axis2=2)
        canvas.matrix(
            ax, diagonals, Scale.of([0, diagonals.max()], cmap, vmin, vmax, "Reds"), "relevance"
        )
        canvas.name_ticks(ax.yaxis, glvq.prototype_labels)
        ax.set_ylabel("prototype")
    canvas.name_ticks(ax.xaxis, names)
    ax.set_title("Relevances")
    return ax


def _plane(
    glvq: GLVQ, points: np.ndarray, rows: int, chosen: Sequence[int | str] | None
) -> tuple[np.ndarray, list[str]]:
    """The points, which are `rows` and then prototypes, in two dimensions, and names for these."""
    options, width, own = glvq.options, glvq.features.width, glvq.snapshot()
    if (
        chosen is None
        and options.relevance in ("matrix", "local")
        and min(options.rank or 2, width) > 1
    ):
        return glvq.project(points), ["first learned direction", "second learned direction"]
    if chosen is not None or width <= 2:
        return canvas.plane(glvq, points, chosen)
    z = own.scaling(own.limits.compressed(points)).numpy()
    z *= np.sqrt(glvq.relevances) if options.relevance == "diagonal" else 1
    # Two prototypes span only a line, and the rows then give the second direction.
    centred = z - z[rows:].mean(axis=0)
    return canvas.principal_plane(centred, np.r_[centred[rows:], centred[:rows] / (10 * rows**0.5)])
