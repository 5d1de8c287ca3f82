"""Which rows each worker answers for, so that a row counts once however the data was divided."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from tfsom.core.checks import DataError
from tfsom.core.data import fingerprints
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.data.values import Extremes
from tfsom.core.distribute import workers


class Shard(Rows):
    """One worker's part of the rows. Sums and samples of it are completed by the other workers."""

    def __init__(
        self,
        source: Rows,
        strategy: tf.distribute.Strategy,
        counts: np.ndarray,
        common: bool,
        keeps_order: bool,
    ) -> None:
        """`counts` are the rows of each worker's `source`; if `common`, all have the same ones."""
        super().__init__(source.features, source.batch_size)
        self.shared_by, self.target_names = strategy, source.target_names
        self.keeps_order, self.has_value_weights = keeps_order, source.has_value_weights
        self.source, self.common, self.number = source, common, workers.number(strategy)
        self.count = int(counts[0] if common else counts.sum())
        #: The share of all rows that `source` has.
        self.share = counts[self.number] / self.count

    def batches(self) -> Iterator[Batch]:
        return self._own(self.source.batches())

    def pieces(self) -> Iterator[Batch]:
        return self._own(self.source.pieces())

    def epoch(self) -> Iterator[Batch]:
        return self._own(self.source.epoch())

    def skip(self, epochs: int) -> None:
        self.source.skip(epochs)

    def _own(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Common rows are divided by their hashes, since their order may differ."""
        found = False
        for batch in batches:
            own = batch
            if self.common:
                owners = fingerprints.hashes(batch)[-1] % workers.count(self.shared_by)
                own = batch.take(np.flatnonzero(owners == self.number))
            if len(own.x):
                found = True
                yield own
        # A worker without rows still needs sums of the right shape.
        if not found:
            yield batch.take(slice(1))._replace(weight=np.zeros(1))


def agree_on(strategy: tf.distribute.Strategy, rows: Rows) -> Rows:
    """`rows` if all workers always read the same in the same order, and else a `Shard`.

    One pass tells which it is.
    """
    if workers.count(strategy) == 1:
        return rows
    # The number of rows, and digests of them in any order and in this one.
    summary, seen = np.zeros(3, np.uint64), 0
    for batch in rows.pieces():
        hashes = fingerprints.hashes(batch)[-1]
        places = np.arange(seen, seen + len(batch.x), dtype=np.uint64)
        parts = len(hashes), hashes.sum(), (hashes * (2 * places + 1)).sum()
        summary += np.array(parts, np.uint64)
        seen += len(hashes)
    targets = rows.target_names or np.shape(batch.y)[1:]
    columns = f"{rows.features} and targets {targets}"
    own = [summary, np.array(rows.keeps_order), np.array(columns), *(rows.extremes or [])]
    exchanged = workers.exchange(strategy, own)
    summaries, ordered, every = (np.array([parts[i] for parts in exchanged]) for i in range(3))
    if len(set(every)) > 1:
        raise DataError(f"The workers' data has different columns: {sorted(set(every.tolist()))}")
    same = (summaries == summary).all(axis=0)
    if same.all() and ordered.all():
        return rows
    shard = Shard(rows, strategy, summaries[:, 0], bool(same[:2].all()), bool(ordered.all()))
    for message in exchanged if rows.extremes else []:
        shard.extremes = Extremes(*message[3:]).joined(shard.extremes)
    return shard
