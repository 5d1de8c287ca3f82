"""Rows from an array or a memmap."""

import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfsom.core.checks import DataError
from tfsom.core.data import tables, values
from tfsom.core.data.features import Expected, Features
from tfsom.core.data.matrices import as_matrix
from tfsom.core.data.rows import Batch, Rows, as_targets, as_weights, split

RELEASE = getattr(mmap, "MADV_DONTNEED", None)  # not on Windows


class ArrayRows(Rows):
    """Rows with random access, in memory or in a memmap."""

    def __init__(self, data: Batch, features: Features, batch_size: int | None = None) -> None:
        super().__init__(features, batch_size)
        self.data, self.has_value_weights = data, data.value_weight is not None

    @classmethod
    def read(cls, given: Batch, expected: Expected, batch_size: int | None) -> "ArrayRows":
        """Convert and check what a user passed."""
        (x, features), y, v = as_matrix(given.x, expected), given.y, given.value_weight
        if v is not None:
            x, v = values.without_weightless(x, _value_weights(v, len(x), features), features)
        data = Batch(x, as_targets(y, len(x)), as_weights(given.weight, len(x)), v)
        rows = cls(data, features, batch_size)
        rows.target_names = (
            list(map(tables.name_of, tables.keys_of(y))) if tables.is_table(y) else []
        )
        rows.gappy_targets = expected.gappy_targets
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
        return type(self)(data, self.features, self.batch_size)

    def split(self, share: float) -> list[Rows]:
        parts = [self.replace(part) for part in split(self.data, share)]
        for part in parts:
            part.target_names = self.target_names
            part.check()
        return [*parts]

    def where(self, kept: np.ndarray) -> "ArrayRows":
        """The rows of a mask; without a copy, if that is all of them."""
        return self if kept.all() else self.replace(self.data.take(np.flatnonzero(kept)))

    def batches(self) -> Iterator[Batch]:
        own = self.data.x.dtype
        # Workers hold their texts in this class too.
        dtype = own if own.kind == "O" else values.float_type(own)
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


def _value_weights(given: Any, rows: int, features: Features) -> np.ndarray:
    """One for each of the user's columns, as one for each feature."""
    try:
        v = as_matrix(given, Expected(features.as_numbers()))[0]
    except DataError as error:
        advice = "For one weight a column, use `feature_weights`." if np.ndim(given) == 1 else error
        raise DataError(f"`value_weight` must have the shape of `x`. {advice}") from error
    if len(v) != rows:
        raise DataError(f"`value_weight` has {len(v)} rows, and `x` {rows}.")
    v = v[:, features.for_each_feature(range(v.shape[1]))] if features.encoding else v
    return v.astype(values.float_type(v.dtype), copy=False)


def mapped_file(x: Any) -> Any:
    """The memmap that `x` is, or is a view of; else None. Its `base` is the `mmap`."""
    if not isinstance(x, np.ndarray):
        return None
    return x if isinstance(x, np.memmap) and isinstance(x.base, mmap.mmap) else mapped_file(x.base)
