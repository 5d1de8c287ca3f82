"""The training of wide rows in the few directions that matter to a map."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse

from tfsom.core.search import host
from tfsom.som.metrics import Metric
from tfsom.som.training.embedding import Embedding
from tfsom.som.training.pca import orthonormal, principal_axes

BLOCK_VALUES = 2**21
# A rare cluster may lie in a direction of its own. So rows whose squared distance from the
# subspace is so many times the usual one add some directions.
OUTLYING = 2
MOST_OUTLIERS, OUTLIER_RANK = 64, 6


def rank_for(units: int, rows: int, features: int, searched_rows: int) -> int:
    """The rank of a subspace that serves a map as well, or 0 if it would save too little.

    With few rows for each unit, units also fit what is particular to their rows, which takes more.
    """
    rank = int(12 + 3 * units**0.5 * max(1, 8 * units / rows) ** 0.5)
    # Moving a value to the device and summing it costs about as much as so many multiplications.
    moving, kept = 100, rank + OUTLIER_RANK
    whole = searched_rows * (features + 40) * (units + moving)
    reduced = searched_rows * (kept + 40) * (units + moving)
    reduced += min(rows, searched_rows) * features * (rank + moving) + 500 * features * rank
    return rank if 1.5 * reduced < whole and 2 * rank <= features else 0


class Subspace:
    """The `used` rows of some data, projected once. This runs in NumPy, which reads them in place.

    Args:
        embed: from row numbers to z, (rows, features).
        used: sorted row numbers.
        sample: z of random rows, with 0 for the features of weight 0.
    """

    def __init__(
        self,
        whole: Embedding,
        embed: Callable[[np.ndarray], np.ndarray],
        used: np.ndarray,
        sample: np.ndarray,
        rank: int,
        steers: np.ndarray | None,
    ) -> None:
        self._embed, self._used, self._size = embed, used, BLOCK_VALUES // sample.shape[1] + 64
        axes = principal_axes(sample, rank)
        parts, squares = [], []
        for z in self._blocks(used):
            z = z if steers is None else z * steers
            parts.append(z @ axes.T)
            squares.append(np.vecdot(z, z))
        inside, self._squares = np.concatenate(parts), np.concatenate(squares)
        beyond = self._squares - np.vecdot(inside, inside)
        least = OUTLYING * np.median(beyond) + 1e-4 * np.median(self._squares)
        far = np.flatnonzero(beyond > least)
        far = far[np.argsort(-beyond[far], kind="stable")]
        more = np.zeros((len(used), 0), inside.dtype)
        if len(far):
            own = far[: min(MOST_OUTLIERS, self._size // 4)]
            rest = embed(used[own]) * (1 if steers is None else steers) - inside[own] @ axes
            extra = principal_axes(rest, OUTLIER_RANK)
            extra = orthonormal(extra - extra @ axes.T @ axes)
            # The other rows have next to nothing in these directions.
            far = np.sort(far[: len(used) // 20 + MOST_OUTLIERS])
            more = np.zeros((len(used), len(extra)), inside.dtype)
            more[far] = np.concatenate([z @ extra.T for z in self._blocks(used[far])])
            axes = np.r_[axes, extra]
        self.embedding = whole._replace(axes=axes)
        self._rows = np.c_[inside, more, np.ones(len(used), inside.dtype)]

    def holds_enough(self) -> bool:
        """Whether it has most of the variance, and enough of what the first two axes leave.

        In noisy data it has not, and would merge clusters that all features tell apart.
        """
        some = self._used[:: len(self._used) // 500 + 1]
        inside = self.rows(some)[:, :-1].astype(float)
        inside -= inside.mean(axis=0)
        variances = np.linalg.eigvalsh(inside.T @ inside / len(some))
        beyond = self.squares_beyond(some).mean()
        return bool(variances.sum() >= beyond and 2 * variances[:-2].sum() >= beyond)

    def rows(self, chosen: np.ndarray) -> np.ndarray:
        """[z | 1] in the subspace."""
        return self._rows.take(self._places(chosen), axis=0)

    def squares_beyond(self, chosen: np.ndarray) -> np.ndarray:
        """The rows' squared distances from the subspace."""
        inside = self.rows(chosen)[:, :-1]
        return np.maximum(self._squares[self._places(chosen)] - np.vecdot(inside, inside), 0)

    def lift(self, chosen: np.ndarray, weight: np.ndarray | None, w: np.ndarray) -> np.ndarray:
        """Σ weight · [z | 1] in all features, over the rows of each BMU among the units w."""
        bmus = host.nearest(self.rows(chosen)[:, :-1], w.astype(float), 1)[:, 0]
        weight = np.ones(len(chosen), w.dtype) if weight is None else weight.astype(w.dtype)
        members = scipy.sparse.csc_array(
            (weight, bmus, np.arange(len(bmus) + 1)), (len(w), len(bmus))
        )
        blocks = zip(range(0, len(chosen), self._size), self._blocks(chosen), strict=True)
        total = sum(members[:, start : start + len(z)] @ z for start, z in blocks)
        return np.c_[total, np.bincount(bmus, weight, len(w)).astype(w.dtype)]

    def _places(self, chosen: np.ndarray) -> np.ndarray:
        every = self._used[-1] == len(self._used) - 1
        return chosen if every else np.searchsorted(self._used, chosen)

    def _blocks(self, chosen: np.ndarray) -> Iterator[np.ndarray]:
        return (self._embed(chosen[i : i + self._size]) for i in range(0, len(chosen), self._size))


def in_all_features(metric: Metric, squared: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    """Squared distances, from those inside a subspace and the rows' own from it."""
    if metric.directional:
        return np.square(1 - (1 - np.sqrt(squared)) * np.sqrt(np.maximum(1 - beyond, 0)))
    return squared + beyond


def match(z: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `epoch.match` for Euclidean rows, without a copy of them."""
    scores = z @ (-2 * w.T) + np.vecdot(w, w)
    pairs = np.argsort(scores, axis=1)[:, [0, min(1, len(w) - 1)]]
    return pairs, np.maximum(scores.min(axis=1) + np.vecdot(z, z), 0)
