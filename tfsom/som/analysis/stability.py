"""How well clusters recur in other maps of resampled rows."""

from collections.abc import Iterable

import numpy as np

from tfsom.core import labels

MOST_ROWS, RESAMPLED = 100_000, 0.8
# Hennig (2007) counts a cluster as recovered from this similarity on.
RECOVERED = 0.75


def similarities(
    own: np.ndarray, others: Iterable[np.ndarray], weight: np.ndarray, count: int
) -> np.ndarray:
    """(others, count): each cluster's best Jaccard similarity, |A ∩ B| / |A ∪ B| over the rows.

    `own` and each of the `others` give every row's cluster, or −1. An empty cluster gets NaN.
    """
    found = []
    for other in others:
        size = max(count, other.max() + 1) + 1
        shared = labels.confusion([(own + 1, other + 1, weight)], size)
        mine, theirs = shared.sum(axis=1, keepdims=True), shared.sum(axis=0)
        jaccard = shared / np.where(mine > 0, mine + theirs - shared, np.nan)
        found.append(jaccard[1 : count + 1, 1:].max(axis=1))
    return np.array(found)
