"""The minimum spanning tree of a map's units, as FlowSOM draws it (Van Gassen et al., 2015)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection

from tfsom.plots import canvas, colors
from tfsom.som.analysis import links
from tfsom.som.analysis.annotations import Groups
from tfsom.som.model import SelfOrganizingMap

MOST_UNITS, MOST_RAYS = 2500, 10


def spanning_tree(
    som: SelfOrganizingMap,
    x: Any,
    y: Any = None,
    *,
    features: Sequence[int | str] | None = None,
    cmap: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Up to 2,500 units with rows, each joined to those most like it, and larger with more rows.

    A unit is a star with a ray for each of `features`, by default the first ten; a ray is longer
    for a higher weight. With labels `y`, or the name of a column, it is a pie of those instead.
    Units of one cluster share a background.
    """
    own, hits = som.snapshot(), som.hits(x).ravel()
    if len(units := np.flatnonzero(hits)) > MOST_UNITS:
        raise ValueError(f"A tree can show {MOST_UNITS:,} units, but {len(units):,} have rows.")
    edges, places = _tree(links.points_of(own)[units])
    radii = 0.4 + 0.45 * np.sqrt(hits[units] / hits.max())
    if y is None:
        chosen = range(min(som.features.width, MOST_RAYS)) if features is None else features
        columns, names = canvas.columns(som, chosen)
        weights = np.nan_to_num(som.output_weights[units][:, columns])
        lengths = (weights - weights.min(axis=0)) / np.ptp(weights, axis=0).clip(1e-300)
        shares = np.ones_like(lengths)
    else:
        labels, counts = som.label_counts(x, y)
        names, shares = labels.tolist(), counts.reshape(len(hits), -1)[units]
        lengths = np.ones_like(shares)

    ax, shades = canvas.axes(ax), colors.of_classes(len(names), cmap)
    if own.annotations.clusters is not None:
        groups = Groups.of(own.annotations.clusters)
        backgrounds = np.r_[0.7 + 0.3 * colors.of_classes(len(groups.names)), np.ones((1, 3))]
        _discs(ax, places, radii + 0.35, facecolors=backgrounds[groups.numbers[units]])
        _name_clusters(ax, groups, units, places)
    ax.add_collection(LineCollection(list(places[edges]), colors="0.3", linewidths=0.6, zorder=1))
    _discs(ax, places, radii, facecolors="white", edgecolors="0.3", linewidths=0.4)
    wedges = places[:, None, None] + (radii[:, None] * lengths)[..., None, None] * _wedges(shares)
    faces = np.tile(shades, (len(units), 1))
    ax.add_collection(
        PolyCollection(list(wedges.reshape(len(faces), -1, 2)), facecolors=faces, linewidths=0)
    )
    canvas.legend(ax, shades, names)
    low, high = places.min(axis=0) - 1.5, places.max(axis=0) + 1.5
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect=1, title="Spanning tree")
    ax.set_axis_off()
    return ax


def _tree(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its edges, (points − 1, 2), and places in the plane, 1 or more apart along an edge."""
    apart = scipy.spatial.distance.cdist(points, points)
    # Adding to all edges changes no tree, and keeps those of length 0.
    tree = scipy.sparse.csgraph.minimum_spanning_tree(apart / (apart.max() or 1) + 1).tocoo()
    edges = np.transpose(tree.coords)
    if len(points) < 3:
        return edges, np.c_[2 * np.arange(len(points)), np.zeros(len(points))]
    lengths = apart[tree.coords]
    tree.data = np.clip(lengths / (np.median(lengths) or 1), 1, 2.5)
    # Far nodes may come closer than along the tree, which leaves more room for each.
    return edges, _layout(scipy.sparse.csgraph.shortest_path(tree, directed=False) ** 0.8 * 1.6)


def _layout(paths: np.ndarray) -> np.ndarray:
    """Places whose distances are like the `paths`: Kamada and Kawai's, by stress majorization."""
    count, squares = len(paths), paths**2
    squares = squares - squares.mean(axis=0)
    # Classical scaling gives the start, and a little noise parts the leaves of one node.
    values, vectors = scipy.linalg.eigh(
        squares.mean(axis=1, keepdims=True) - squares, subset_by_index=[count - 2, count - 1]
    )
    places = (vectors * np.sqrt(values.clip(0) / 2))[:, ::-1]
    places += np.random.default_rng(0).normal(0, 0.1, places.shape)
    weights = 1 / (paths**2 + np.diag(np.full(count, np.inf)))
    solver = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / count)
    weights *= paths
    for _ in range(int(np.clip(1e8 / count**2, 30, 400))):
        pulls = weights / scipy.spatial.distance.cdist(places, places).clip(1e-9)
        places = solver @ (pulls.sum(axis=1)[:, None] * places - pulls @ places)
    return places


def _wedges(shares: np.ndarray) -> np.ndarray:
    """(units, parts, corners, 2): parts of a circle of radius 1, clockwise from the top."""
    shares = shares / shares.sum(axis=1, keepdims=True).clip(1e-300)
    ends = np.cumsum(shares, axis=1)
    angles = 2 * np.pi * np.linspace(ends - shares, ends, 24, axis=2)
    arcs = np.stack([np.sin(angles), np.cos(angles)], axis=3)
    return np.pad(arcs, [(0, 0), (0, 0), (1, 0), (0, 0)])


def _discs(ax: Axes, places: np.ndarray, radii: np.ndarray, **style: Any) -> None:
    where: Any = {"units": "xy", "offsets": places, "offset_transform": ax.transData}
    ax.add_collection(EllipseCollection(2 * radii, 2 * radii, 0, **where, **style), autolim=False)


def _name_clusters(ax: Axes, groups: Groups, units: np.ndarray, places: np.ndarray) -> None:
    """Each name goes to the free spot that is nearest to the middle of its cluster."""
    taken, angles = places, np.linspace(0, 2 * np.pi, 12, endpoint=False)
    room = np.ptp(places, axis=0).max() / 40 + 1.3
    for number, name in enumerate(groups.names.tolist()):
        if len(own := places[groups.numbers[units] == number]):
            spots = (own[:, None] + room * np.c_[np.cos(angles), np.sin(angles)]).reshape(-1, 2)
            free = scipy.spatial.distance.cdist(spots, taken).min(axis=1) / room
            far = np.linalg.norm(spots - own.mean(axis=0), axis=1) / room
            spot = spots[np.argmin(far - 50 * free)]
            nearest = own[np.linalg.norm(own - spot, axis=1).argmin()]
            side = "left" if spot[0] >= nearest[0] else "right"
            ax.text(
                spot[0],
                spot[1],
                canvas.short(name, 20),
                ha=side,
                va="center",
                fontsize=8,
                weight="bold",
                zorder=5,
            )
            taken = np.r_[taken, [spot]]
