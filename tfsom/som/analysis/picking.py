"""The few rows of each group that score lowest, kept while the rows stream by."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse


class Picked(NamedTuple):
    """Sorted by group, and within it by score."""

    groups: np.ndarray
    scores: np.ndarray
    positions: np.ndarray  # among all rows
    x: Any

    def lowest(self, count: int, earlier: "Picked | None" = None) -> "Picked":
        """So many of each group, from these rows and the `earlier` ones. Group −1 gets none."""
        order = np.lexsort((self.scores, self.groups))
        groups = self.groups[order]
        rank = np.arange(len(order)) - np.searchsorted(groups, groups)
        kept = Picked(*(part[order[(rank < count) & (groups >= 0)]] for part in self))
        if earlier is None:
            return kept
        return Picked(*map(_joined, earlier, kept)).lowest(count)


def _joined(first: Any, second: Any) -> Any:
    if scipy.sparse.issparse(first):
        return scipy.sparse.vstack([first, second], "csr")
    return np.concatenate([first, second])
