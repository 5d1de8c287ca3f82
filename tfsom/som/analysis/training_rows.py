"""The hashes of a few training rows, by which a map knows these rows again."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfsom.core.data import fingerprints
from tfsom.core.data.arrays import ArrayRows

LEAST_ROWS, MOST_ROWS, MOST_VALUES = 16, 256, 2**15


class TrainingRows(NamedTuple):
    hashes: Sequence[int] = ()
    total: int = 0  # the rows that they stand for

    def then(self, held: ArrayRows, total: int) -> "TrainingRows":
        """With so many more rows, of which `held` are all or a sample."""
        most = int(np.clip(MOST_VALUES // held.features.width, LEAST_ROWS, MOST_ROWS))
        count = round(most * total / (total + self.total))
        new = held.data.x.take(_spread(len(held), max(count, 1)), axis=0)
        kept = [self.hashes[place] for place in _spread(len(self.hashes), most - count)]
        return TrainingRows(kept + fingerprints.short_hashes(new).tolist(), self.total + total)

    def overlap(self, hashes: np.ndarray) -> tuple[float, float]:
        """The share of these rows that were trained on, and that of all training rows here."""
        covered = float(np.isin(self.hashes, hashes).mean()) if len(self.hashes) else 0.0
        return min(covered * self.total / len(hashes), 1), covered


def _spread(total: int, count: int) -> np.ndarray:
    count = min(count, total)
    # Steps of the golden ratio are even, and in step with no `x[::k]`.
    return (
        np.arange(total)
        if count == total
        else (np.arange(count) * 0.618034 % 1 * total).astype(int)
    )
