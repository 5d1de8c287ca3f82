"""Trees of merges, as (leaves − 1, 2) pairs of nodes. Merge i makes the node `leaves + i`."""

import heapq
from collections.abc import Callable

import numpy as np
import scipy.sparse

from tfsom.som.analysis import statistics


def by_links(links: scipy.sparse.csr_array, points: np.ndarray) -> np.ndarray:
    """Merge first where links(a, b) · (1 / degree(a) + 1 / degree(b)) is largest.

    That is the normalized cut between the two. Parts without links are joined by Ward's method.
    """
    degrees = links.sum(axis=1).tolist()

    def costs(node: int, others: dict[int, float]) -> list[float]:
        own = 1 / degrees[node]
        return [-link * (own + 1 / degrees[other]) for other, link in others.items()]

    merges = _merge_neighbors(links, costs, lambda a, b: degrees.append(degrees[a] + degrees[b]))
    leaves = len(points)
    if len(merges) == leaves - 1:
        return merges
    roots, parts = np.unique(_roots(merges, leaves), return_inverse=True)
    rest = by_linkage(centres(points, np.ones(leaves), parts), "ward")
    return np.r_[merges, np.r_[roots, np.arange(leaves + len(merges), 2 * leaves - 1)][rest]]


def by_ward(sides: scipy.sparse.csr_array, points: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Of the clusters that share a side, merge first those that add least to the squared error."""
    room = np.zeros(len(points) - 1)
    means, weight = np.r_[points, room[:, None] + 0 * points[:1]], np.r_[weight, room]
    nodes = iter(range(len(points), len(means)))

    def costs(node: int, others: dict[int, float]) -> list[float]:
        own = np.fromiter(others, int, len(others))
        apart = means[own] - means[node]
        return (np.vecdot(apart, apart) / (1 / weight[own] + 1 / weight[node])).tolist()

    def join(a: int, b: int) -> None:
        weight[new := next(nodes)] = weight[a] + weight[b]
        means[new] = means[a] + weight[b] / weight[new] * (means[b] - means[a])

    return _merge_neighbors(sides, costs, join)


def by_linkage(points: np.ndarray, method: str, metric: str = "euclidean") -> np.ndarray:
    """SciPy's tree, in which any two clusters may merge."""
    if len(points) < 2:
        return np.zeros((0, 2), int)
    apart = scipy.spatial.distance.pdist(points, metric)
    return scipy.cluster.hierarchy.linkage(apart, method)[:, :2].astype(int)


def cut(merges: np.ndarray, count: int) -> np.ndarray:
    """Each leaf's cluster before the last `count` − 1 merges."""
    leaves = len(merges) + 1
    return np.unique(_roots(merges[: leaves - count], leaves), return_inverse=True)[1]


def centres(points: np.ndarray, weight: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The weighted mean of each group's points."""
    members = statistics.members(groups, weight, groups.max() + 1)
    return members @ points / members.sum(axis=1)[:, None]


def _roots(merges: np.ndarray, leaves: int) -> np.ndarray:
    parent = np.arange(leaves + len(merges))
    parent[merges] = np.arange(leaves, len(parent))[:, None]
    while ((above := parent[parent]) != parent).any():
        parent = above
    return parent[:leaves]


def _merge_neighbors(
    graph: scipy.sparse.csr_array,
    costs: Callable[[int, dict[int, float]], list[float]],
    join: Callable[[int, int], object],
) -> np.ndarray:
    """Merge the neighbors of least cost until none are left. A new node's edges add up."""
    edges: dict[int, dict[int, float]] = {}
    queue: list[tuple[float, int, int]] = []
    merges: list[tuple[int, int]] = []

    def offer(node: int) -> None:
        if others := edges[node]:
            cost, other = min(zip(costs(node, others), others, strict=True))
            heapq.heappush(queue, (cost, node, other))

    lists = graph.tolil()
    for node, pairs in enumerate(zip(lists.rows, lists.data, strict=True)):
        edges[node] = {other: edge for other, edge in zip(*pairs, strict=True) if other != node}
        offer(node)
    while queue:
        _, a, b = heapq.heappop(queue)
        if a in edges and b not in edges:
            offer(a)
        elif a in edges:
            new, joined = graph.shape[0] + len(merges), edges.pop(a)
            for other, edge in edges.pop(b).items():
                joined[other] = joined.get(other, 0) + edge
            del joined[a], joined[b]
            for other, edge in joined.items():
                own = edges[other]
                own.pop(a, None), own.pop(b, None)
                own[new] = edge
            edges[new] = joined
            merges.append((a, b))
            join(a, b)
            offer(new)
    return np.array(merges, int).reshape(-1, 2)
