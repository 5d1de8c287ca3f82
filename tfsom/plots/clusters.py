"""Pictures that explain a map's clusters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tfsom.core.data.features import TIME
from tfsom.plots import canvas, cells, colors
from tfsom.plots.colors import Scale
from tfsom.som.analysis.annotations import Groups
from tfsom.som.analysis.profiles import Profiles, as_text
from tfsom.som.model import SelfOrganizingMap

MOST_FEATURES = 24


def cluster_scores(
    som: SelfOrganizingMap, x: Any = None, *, linkage: str | None = None, ax: Axes | None = None
) -> Axes:
    """The map's `cluster_scores`, with a line at the best number of clusters."""
    scores, ax = som.cluster_scores(x, linkage=linkage), canvas.axes(ax)
    ax.plot(list(scores), list(scores.values()), marker=".")
    if scores:
        best = max(scores, key=scores.__getitem__)
        ax.axvline(best, color="C1", linestyle="--", label=f"{best} clusters")
        ax.set_xlim(1, min(max(3 * best, 20), max(scores)) + 0.5)
        ax.legend(frameon=False)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(title="Choice of the number of clusters", xlabel="clusters", ylabel="score")
    return ax


def cluster_heatmap(
    som: SelfOrganizingMap,
    x: Any,
    features: Sequence[int | str] | None = None,
    *,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each cluster's mean of each of `features`; by default of the 24 that differ most.

    A color is a mean's distance from that of all rows, in standard deviations. Where there is
    room, the mean itself is written on it.
    """
    own, ax = som.snapshot(), canvas.axes(ax)
    groups, rows = Groups.of(own.annotations.required("clusters")), canvas.rows(som, x)
    if not len(groups.names):
        raise ValueError("No unit of the map is in a cluster.")
    profiles = Profiles.of(own, own.matched(rows.batches()), groups.numbers)
    chosen = np.sort(profiles.telling(MOST_FEATURES)).tolist() if features is None else features
    columns, names = canvas.columns(som, chosen)
    scores, shares = profiles.mean_scores[:, columns], profiles.weight[:-1] / profiles.weight.sum()
    image = canvas.matrix(
        ax,
        scores,
        Scale.of(scores, cmap, vmin, vmax, colors.SIGNED),
        "standard deviations from the mean",
    )
    canvas.name_ticks(ax.xaxis, names)
    canvas.name_ticks(
        ax.yaxis,
        (f"{name} ({share:.1%})" for name, share in zip(groups.names, shares, strict=True)),
    )
    kinds = own.features.for_each_feature([column.kind for column in own.features.columns])[columns]
    texts = [
        "" if kind == TIME else as_text(mean, kind, 3)
        for line in profiles.means[:, columns]
        for mean, kind in zip(line, kinds, strict=True)
    ]
    width, height = 0.8 * canvas.slot(ax) / scores.shape[::-1]
    if (size := min(width / (0.68 * max(1, *map(len, texts))), 0.7 * height, 9)) >= 4.5:
        inks = list(map(colors.ink, image.to_rgba(scores.ravel())))
        cells.write(ax, np.argwhere(np.ones_like(scores))[:, ::-1], texts, size, inks)
    ax.set(title="Clusters by feature", ylabel="cluster")
    return ax
