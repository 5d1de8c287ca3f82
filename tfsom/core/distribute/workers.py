"""What the workers of a `MultiWorkerMirroredStrategy` tell each other."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core.checks import DataError

Arrays = Sequence[np.ndarray | None]


class _OtherWorkerError(RuntimeError):
    """Another worker has failed, and all know it."""


class _OtherWorkerDataError(_OtherWorkerError, DataError):
    """Likewise, for bad data."""


def count(strategy: tf.distribute.Strategy | None) -> int:
    """How many processes share the work."""
    if strategy is None or strategy.num_replicas_in_sync == 1:
        return 1
    return strategy.num_replicas_in_sync // len(strategy.extended.worker_devices)


def number(strategy: tf.distribute.Strategy) -> int:
    """This worker's place among them."""
    replicas = strategy.experimental_distribute_values_from_function(
        lambda context: context.replica_id_in_sync_group
    )
    return strategy.experimental_local_results(replicas)[0] // len(strategy.extended.worker_devices)


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Whether this process is the one that writes files."""
    return count(strategy) == 1 or strategy.extended.should_checkpoint


def _add_up(strategy: tf.distribute.Strategy, part: tf.Tensor) -> tf.Tensor:
    """The sum of every worker's `part`."""
    return strategy.reduce("SUM", _once_a_worker(strategy, part, tf.zeros_like(part)), None)


@contextlib.contextmanager
def together(strategy: tf.distribute.Strategy) -> Iterator[None]:
    """An error on one worker is raised on all, where the others would wait for it for good.

    Inside, whatever may fail on one worker alone must be followed by a `check_in`.
    """
    try:
        yield
    # After these, there is no one to tell.
    except (_OtherWorkerError, tf.errors.OpError):
        raise
    except Exception as error:
        check_in(strategy, error)
        raise
    check_in(strategy)


def check_in(strategy: tf.distribute.Strategy, error: Exception | None = None) -> None:
    """Wait for all workers. If any brings an `error`, the others raise it too."""
    if count(strategy) == 1 or not _add_up(strategy, tf.constant(float(error is not None))):
        return
    report: Arrays = [None, None]
    if error is not None:
        report = (
            np.array(f"{type(error).__name__}: {error}"),
            np.array(isinstance(error, DataError)),
        )
    for place, (text, is_data) in enumerate(_exchange(strategy, report)):
        if error is None and text is not None:
            kind = _OtherWorkerDataError if is_data else _OtherWorkerError
            raise kind(f"Worker {place} failed with {text}")


def _once_a_worker(strategy: tf.distribute.Strategy, value: tf.Tensor, filler: tf.Tensor) -> Any:
    """`value` on each worker's first replica, and `filler` on its others."""
    local = len(strategy.extended.worker_devices)
    return strategy.experimental_distribute_values_from_function(
        lambda context: tf.identity(filler if context.replica_id_in_sync_group % local else value)
    )


def exchange(strategy: tf.distribute.Strategy, arrays: Arrays) -> list[list[Any]]:
    """Every worker's arrays, the chief's first. Object arrays hold bytes. All must call it."""
    if count(strategy) == 1:
        return [list(arrays)]
    check_in(strategy)
    return _exchange(strategy, arrays)


def _exchange(strategy: tf.distribute.Strategy, arrays: Arrays) -> list[list[Any]]:
    message = _packed(arrays)
    # Collective ops take no bytes.
    words = np.frombuffer(message + bytes(-len(message) % 8), np.int64)
    # Each fills its own place among zeros. A gather would need a new graph for each size.
    place = number(strategy)
    sizes = _add_up(strategy, tf.one_hot(place, count(strategy), np.int64(len(message)))).numpy()
    edges = np.r_[0, np.cumsum(-(-sizes // 8))]
    every = _add_up(strategy, tf.pad(words, [[edges[place], edges[-1] - edges[place + 1]]])).numpy()
    pairs = zip(edges, sizes, strict=False)
    return [_unpacked(every[i:].view(np.uint8)[:size], len(arrays)) for i, size in pairs]


def from_chief(strategy: tf.distribute.Strategy, value: Any) -> Any:
    """The chief's number or array."""
    return exchange(strategy, [np.asarray(value) if is_chief(strategy) else None])[0][0]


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


def _unpacked(message: np.ndarray, size: int) -> list[Any]:
    with np.load(io.BytesIO(message.tobytes())) as file:
        return [
            tf.io.parse_tensor(file[f"text{place}"].tobytes(), tf.string).numpy()
            if f"text{place}" in file
            else file.get(str(place))
            for place in range(size)
        ]
