"""What the workers of a `MultiWorkerMirroredStrategy` tell each other, besides sums."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import graphs
from tfsom.core.checks import DataError
from tfsom.core.rows import Batch, Rows

Arrays = Sequence[np.ndarray | None]


def count(strategy: tf.distribute.Strategy) -> int:
    """How many processes share the work."""
    replicas = strategy.num_replicas_in_sync
    return 1 if replicas == 1 else replicas // len(strategy.extended.worker_devices)


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Whether this process is the one that writes files."""
    return count(strategy) == 1 or strategy.extended.should_checkpoint


def once_a_worker(strategy: tf.distribute.Strategy, value: tf.Tensor, filler: tf.Tensor) -> Any:
    """`value` on each worker's first replica, and `filler` on its others."""
    local = len(strategy.extended.worker_devices)
    return strategy.experimental_distribute_values_from_function(
        lambda context: tf.identity(filler if context.replica_id_in_sync_group % local else value)
    )


def exchange(strategy: tf.distribute.Strategy, arrays: Arrays) -> list[list[Any]]:
    """Every worker's arrays, the chief's first. Object arrays hold bytes. All must call it."""
    if count(strategy) == 1:
        return [list(arrays)]
    message = _packed(arrays)
    # Collective ops take no bytes.
    words = np.r_[len(message), np.frombuffer(message + bytes(-len(message) % 8), np.int64)]
    # A new graph each time: a collective op keeps the shape of its first run.
    rest = graphs.traced(_gathered)(strategy, words).numpy()
    messages = []
    while len(rest):
        own, rest = np.split(rest, [1 - (-rest[0] // 8)])
        messages.append(_unpacked(own[1:].tobytes()[: own[0]], len(arrays)))
    return messages


def from_chief(strategy: tf.distribute.Strategy, value: Any) -> Any:
    """The chief's number or array."""
    return exchange(strategy, [np.asarray(value) if is_chief(strategy) else None])[0][0]


def _gathered(strategy: tf.distribute.Strategy, words: tf.Tensor) -> tf.Tensor:
    return strategy.gather(once_a_worker(strategy, words, words[:0]), axis=0)


def _packed(arrays: Arrays) -> bytes:
    named: dict[str, Any] = {}
    for place, array in enumerate(arrays):
        if array is not None and array.dtype.kind == "O":
            text = tf.io.serialize_tensor(tf.constant(array, tf.string)).numpy()
            named[f"text{place}"] = np.frombuffer(text, np.uint8)
        elif array is not None:
            named[str(place)] = array
    np.savez(buffer := io.BytesIO(), **named)
    return buffer.getvalue()


def _unpacked(message: bytes, size: int) -> list[Any]:
    with np.load(io.BytesIO(message)) as file:
        return [
            tf.io.parse_tensor(file[f"text{place}"].tobytes(), tf.string).numpy()
            if f"text{place}" in file
            else file.get(str(place))
            for place in range(size)
        ]


class Shard(Rows):
    """One worker's part of the rows. Sums and samples of it are completed by the other workers."""

    def __init__(self, rows: Rows, strategy: tf.distribute.Strategy, share: int | None) -> None:
        """With `share`, all workers read the same rows, and this one keeps those of its number."""
        super().__init__(rows.features, rows.batch_size)
        self.shared_by, self.target_names = strategy, rows.target_names
        self._rows, self._share = rows, share

    def batches(self) -> Iterator[Batch]:
        return self._own(self._rows.batches())

    def pieces(self) -> Iterator[Batch]:
        return self._own(self._rows.pieces())

    def epoch(self) -> Iterator[Batch]:
        return self._own(self._rows.epoch())

    def skip(self, epochs: int) -> None:
        self._rows.skip(epochs)

    def _own(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            if self._share is not None:
                batch = batch.take(
                    np.flatnonzero(_hashes(batch) % count(self.shared_by) == self._share)
                )
            if len(batch.x):
                yield batch


def agree_on(strategy: tf.distribute.Strategy, rows: Rows) -> Rows:
    """`rows` if all workers read the same in the same order, and else this worker's `Shard`.

    One pass tells which it is, so that a row counts once whether or not the user sharded the data.
    """
    if count(strategy) == 1:
        return rows
    summary, seen = np.zeros(3, np.uint64), 0
    for batch in rows.batches():
        hashes, places = _hashes(batch), np.arange(seen, seen + len(batch.x), dtype=np.uint64)
        summary += np.array(
            [len(hashes), hashes.sum(), (hashes * (2 * places + 1)).sum()], np.uint64
        )
        seen += len(hashes)
    number = strategy.experimental_local_results(
        strategy.experimental_distribute_values_from_function(lambda c: c.replica_id_in_sync_group)
    )[0] // len(strategy.extended.worker_devices)
    own = [summary, np.array(rows.has_gaps), np.array(repr(rows.features))]
    summaries, gaps, features = map(np.array, zip(*exchange(strategy, own), strict=True))
    if len(set(features)) > 1:
        raise DataError(
            f"The workers' data has different features: {sorted(set(features.tolist()))}"
        )
    same = (summaries == summary).all(axis=0)
    if same.all():
        return rows
    shard = Shard(rows, strategy, int(number) if same[:2].all() else None)
    shard.has_gaps = bool(gaps.any())
    shard.count = seen if same[:2].all() else int(summaries[:, 0].sum())
    return shard


def _hashes(batch: Batch) -> np.ndarray:
    return tf.fingerprint(batch.x).numpy().view(np.uint64).ravel()
