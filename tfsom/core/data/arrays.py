"""Rows from an array or a memmap."""

import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfsom.core.data import columns
from tfsom.core.data.columns import Features
from tfsom.core.data.rows import Batch, Rows, as_targets, as_weights

RELEASE = getattr(mmap, "MADV_DONTNEED", None)  # not on Windows


class ArrayRows(Rows):
    """Rows with random access, in memory or in a memmap."""

    def __init__(
        self, data: Batch, features: Features, batch_size: int | None = None, gaps: bool = False
    ) -> None:
        super().__init__(features, batch_size, gaps)
        self.data = data

    @classmethod
    def read(
        cls,
        x: Any,
        y: Any,
        weight: Any,
        expected: Features | None,
        batch_size: int | None,
        gaps: bool,
    ) -> "ArrayRows":
        """Convert and check what a user passed."""
        x, features = columns.as_matrix(x, expected)
        data = Batch(x, as_targets(y, len(x)), as_weights(weight, len(x)))
        rows = cls(data, features, batch_size, gaps)
        rows.target_names = [columns.name_of(name) for name in getattr(y, "columns", [])]
        rows.check()
        return rows

    def check(self) -> None:
        """Refuse bad values at once, where a stream's are met as it is read."""
        for _ in self._checked(self.pieces()):
            pass

    def __len__(self) -> int:
        return len(self.data.x)

    def replace(self, data: Batch) -> "ArrayRows":
        """Other rows with the same features."""
        return ArrayRows(data, self.features, self.batch_size)

    def where(self, kept: np.ndarray) -> "ArrayRows":
        """The rows of a mask; without a copy, if that is all of them."""
        return self if kept.all() else self.replace(self.data.take(np.flatnonzero(kept)))

    def batches(self) -> Iterator[Batch]:
        own = self.data.x.dtype
        # Workers hold their texts in this class too.
        dtype = own if own.kind == "O" else columns.float_type(own)
        for batch in self._slices(self.batch_size):
            yield batch._replace(x=batch.x.astype(dtype, copy=False))

    def pieces(self) -> Iterator[Batch]:
        return self._slices(2**18 // self.features.width + 1)

    def _slices(self, size: int) -> Iterator[Batch]:
        file = mapped_file(self.data.x)
        for part in self.data.split(size):
            yield part
            # Pages that were read would count as this process's memory. A copy-on-write map holds
            # the user's changes in them.
            if file is not None and file.mode != "c" and RELEASE:
                file.base.madvise(RELEASE)


def mapped_file(x: Any) -> Any:
    """The memmap that `x` is, or is a view of; else None. Its `base` is the `mmap`."""
    if not isinstance(x, np.ndarray):
        return None
    return x if isinstance(x, np.memmap) and isinstance(x.base, mmap.mmap) else mapped_file(x.base)
