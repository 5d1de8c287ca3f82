"""Rows of data, read in large batches whether they come from arrays or from `tf.data`."""

import abc
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tfsom.core.checks import DataError
from tfsom.core.data import tables, values
from tfsom.core.data.features import Features
from tfsom.core.data.values import Extremes
from tfsom.core.progress import RowCounter

# The search prunes better with more rows, but past 32 MB each batch needs fresh memory pages.
BATCH_VALUES = 7_000_000
MAX_BATCH_ROWS = 2**20
MIN_BATCH_ROWS = 2**13
# A block's result has so many values.
BLOCK_VALUES = 2**21


class Batch(NamedTuple):
    """Rows in memory, as NumPy arrays or as tensors."""

    x: Any  # (rows, features)
    y: Any = None  # (rows, ...)
    weight: Any = None  # (rows,) float64; None where all are 1
    value_weight: Any = None  # (rows, features); None where all are 1. That of a NaN is ignored.

    def take(self, index: slice | np.ndarray) -> "Batch":
        """The rows of a slice or of an array of row numbers."""

        def pick(part: np.ndarray) -> np.ndarray:
            return part[index] if isinstance(index, slice) else part.take(index, axis=0)

        return Batch(*(None if part is None else pick(part) for part in self))

    def weighed(self) -> "Batch":
        """The same rows, with a weight of 1 each if they have none."""
        return self if self.weight is not None else self._replace(weight=np.ones(len(self.x)))

    def split(self, size: int) -> Iterator["Batch"]:
        """Consecutive parts of up to `size` rows, as views."""
        return (self.take(slice(start, start + size)) for start in range(0, len(self.x), size))


def concatenate(batches: list[Batch]) -> Batch:
    """One batch with the rows of all."""
    if any(batch.weight is not None for batch in batches):
        batches = list(map(Batch.weighed, batches))
    parts = zip(*batches, strict=True)
    return Batch(*(None if part[0] is None else np.concatenate(part) for part in parts))


def split(data: Batch, share: float) -> list[Batch]:
    """As `Rows.split`."""
    if not 0 < (count := int(len(data.x) * (1 - share))) < len(data.x):
        raise DataError(f"`validation_split` leaves one part of {len(data.x)} rows empty.")
    return [data.take(slice(count)), data.take(slice(count, None))]


def as_targets(y: Any, rows: int) -> Any:
    """A user's `y` as an array."""
    if y is None:
        return None
    y = values.unmasked(y)
    if tables.is_table(y):
        return np.stack([as_targets(y[key], rows) for key in tables.keys_of(y)], axis=1)
    array = np.asarray(y)
    if array.shape[:1] != (rows,):
        raise DataError(f"`y` has shape {array.shape} for {rows} rows.")
    # NumPy would turn a NaN in a list of text into the text "nan".
    return np.array(y, object) if array.dtype.kind == "U" and isinstance(y, list | tuple) else array


def as_weights(weight: Any, rows: int) -> np.ndarray | None:
    """A user's `sample_weight` as a float64 vector."""
    if weight is None:
        return None
    weight = values.as_numbers(weight, "`sample_weight`").astype(np.float64, copy=False)
    if weight.shape != (rows,):
        raise DataError(f"`sample_weight` has shape {weight.shape} for {rows} rows.")
    return weight


class Rows(abc.ABC):
    """A source of checked rows that can be read again and again."""

    #: The strategy whose workers each have only a part of the rows, if there is one.
    shared_by: Any = None
    #: Whether every pass is sure to give the rows in the same order.
    keeps_order = True
    #: Whether `y` may have missing values.
    gappy_targets = False
    has_value_weights = False
    #: Known after a whole pass over dense numbers, for the rows that have weight.
    extremes: Any = None

    def __init__(self, features: Features, batch_size: int | None) -> None:
        self.features, self.count = features, 0  # The count is known after a whole pass.
        self.target_names: list[str] = []  # the columns of `y`, if it was a table
        self.counter: RowCounter | None = None
        most = min(max(BATCH_VALUES // features.width, 1), MAX_BATCH_ROWS)
        # Sums do not depend on the batch size, so small batches would only cost time.
        self.batch_size = min(most, max(batch_size or most, MIN_BATCH_ROWS))

    @abc.abstractmethod
    def batches(self) -> Iterator[Batch]:
        """Every row once, in order, with `x` as float32 or float64."""

    @abc.abstractmethod
    def pieces(self) -> Iterator[Batch]:
        """Every row once, in order, in the small parts that are cheapest to hand over."""

    def blocks(self, width: int) -> Iterator[Batch]:
        """`batches`, cut so that `width` values for each of their rows take little memory."""
        size = BLOCK_VALUES // width + 1
        return (block for batch in self.batches() for block in batch.split(size))

    def epoch(self) -> Iterator[Batch]:
        """The rows of the next epoch."""
        return self.batches()

    def split(self, share: float) -> "list[Rows]":
        """The rows before the last `share` of them, and that share."""
        raise ValueError("`validation_split` needs data in memory. Give `validation_data`.")

    def skip(self, epochs: int) -> None:  # noqa: B027
        """Pass over so many epochs, where they differ."""

    def _checked(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        rows, weighs_something = 0, False
        for batch in batches:
            if isinstance(batch.x, np.ndarray) and batch.x.dtype.kind != "O":
                self._check_values(batch, rows)
            if batch.y is not None and not self.gappy_targets:
                values.check_targets(batch.y, rows)
            if batch.weight is not None:
                bad = np.flatnonzero(~(np.isfinite(batch.weight) & (batch.weight >= 0)))
                if len(bad):
                    raise DataError(
                        "Sample weights must be finite and not negative, but row "
                        f"{rows + bad[0]} has {batch.weight[bad[0]]}."
                    )
            rows += len(batch.x)
            weighs_something |= batch.weight is None or bool(batch.weight.any())
            if self.counter:
                self.counter.update(rows)
            yield batch
        if self.counter:
            self.counter.finish(rows)
        if self.count and not rows:
            raise DataError("The dataset is empty on a second pass. Its source must start anew.")
        if not weighs_something:
            raise DataError("All sample weights are zero." if rows else "The data has no rows.")
        self.count = rows

    def _check_values(self, batch: Batch, first_row: int) -> None:
        found = values.check_values(batch.x, self.features, first_row, gaps=True)
        if batch.weight is not None and not batch.weight.all():
            counted = np.where(batch.weight[:, None] > 0, batch.x, np.nan)
            found = Extremes.of(counted)._replace(gaps=found.gaps)
        self.extremes = found.joined(self.extremes)
