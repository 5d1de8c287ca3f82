"""Rows that lie on the towers of a `tf.distribute` strategy, and sums over them."""

import concurrent.futures
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import tensorflow as tf

from tfsom.core import devices, graphs
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.distribute import workers


class Towers(NamedTuple):
    """Who shares a sum. If `sharded`, each worker has its own batches; else all the same."""

    strategy: tf.distribute.Strategy | None = None  # None for this device alone
    sharded: bool = False

    @classmethod
    def reading(cls, strategy: tf.distribute.Strategy, rows: Rows) -> "Towers":
        return cls(strategy, rows.shared_by is not None)

    @property
    def alone(self) -> bool:
        """Whether one device does all the work."""
        return self.strategy is None or self.strategy.num_replicas_in_sync == 1

    @property
    def devices(self) -> tuple[str | None, ...]:
        """This worker's towers. Without a strategy there is one, None, wherever the caller is."""
        try:
            return self.strategy.extended.worker_devices if self.strategy else (None,)
        except RuntimeError:  # The default strategy names none.
            return (None,)

    def scope(self) -> Any:
        """For all work that is not split, which the first tower does."""
        return devices.scope(self.devices[0])

    def agreed(self, value: Any) -> Any:
        """A value that was read off the batches, made the same on all workers."""
        return workers.from_chief(self.strategy, value) if self.sharded else value

    def turns(self) -> tuple[range, int]:
        """The numbers of this worker's towers, and how many towers share the rows of a batch."""
        local = len(self.devices)
        if self.sharded or workers.count(self.strategy) == 1:
            return range(local), local
        first = workers.number(self.strategy) * local
        return range(first, first + local), local * workers.count(self.strategy)

    def place(self, batch: Batch) -> "Placed":
        """Deal the rows out in turn, each straight to its tower."""
        if self.alone:
            return Placed(Towers(), (Batch(*map(graphs.as_tensor, batch)),))
        (numbers, count), parts = self.turns(), []
        for number, device in zip(numbers, self.devices, strict=True):
            with tf.device(device):
                own = (None if part is None else tf.identity(part[number::count]) for part in batch)
                parts.append(Batch(*own))
        return Placed(self, tuple(parts))


class Placed(NamedTuple):
    """Rows on their towers. Of `count` towers, tower t has the rows t, t + count, and so on.

    So every run of rows is spread evenly, and no choice of rows moves any.
    """

    towers: Towers
    parts: tuple[Batch, ...]  # one for each of this worker's towers
    chosen: Any = None

    def between(self, start: tf.Tensor, stop: tf.Tensor) -> "Placed":
        return self._replace(chosen=(start, stop))

    def at(self, numbers: tf.Tensor) -> "Placed":
        """These rows, which must have weights. A number of −1 is a row of weight 0."""
        return self._replace(chosen=numbers)

    def part(self, local: int = 0) -> Batch:
        """The chosen rows of one of this worker's towers, in ops on the current device."""
        (numbers, count), batch, chosen = self.towers.turns(), self.parts[local], self.chosen
        if chosen is None:
            return batch
        if isinstance(chosen, tuple):
            if count > 1:
                chosen = [(end - numbers[local] + count - 1) // count for end in chosen]
            return Batch(*(None if own is None else own[slice(*chosen)] for own in batch))
        if count > 1:
            mine = (chosen % count == numbers[local]) & (chosen >= 0)
            chosen = tf.boolean_mask(chosen, mine) // count
        x, y, weight = (tf.gather(own, tf.maximum(chosen, 0)) for own in batch[:3])
        return Batch(x, y, tf.where(chosen < 0, tf.zeros_like(weight), weight))


def sum_of(function: Callable[..., Any], rows: Placed, *shared: Any) -> Any:
    """Σ function(a tower's rows, *shared) over all towers, on the first.

    `function` returns a tensor, or a tuple of tensors, that adds up over rows. Towers exchange
    these sums and never means, so uneven and empty shards are exact.
    """
    return _all_reduced(rows.towers, _by_tower(function, rows, *shared))


def sum_over(
    towers: Towers, function: Callable[..., Any], batches: Iterable[Batch], *shared: Any
) -> Any:
    """As `sum_of`, for a stream. Each tower adds up its own sums, and they cross only once."""
    placed: Iterator[Placed] = map(towers.place, batches)
    if not towers.alone or devices.current().gpu:
        placed = _prefetched(placed)
    totals: list[Any] = []
    for rows in placed:
        parts = list(_by_tower(function, rows, *shared))
        for local, total in enumerate(totals):
            with devices.scope(rows.towers.devices[local]):
                parts[local] = tf.nest.map_structure(tf.add, total, parts[local])
        totals = parts
    # Reading the batches may have failed elsewhere.
    workers.check_in(towers.strategy)
    return _all_reduced(towers, totals)


def _by_tower(function: Callable[..., Any], rows: Placed, *shared: Any) -> Any:
    if rows.towers.alone:
        return [function(rows.part(), *shared)]
    # In one graph, the towers work at the same time.
    return (_in_one_graph if tf.executing_eagerly() else _on_each_tower)(function, rows, *shared)


def _on_each_tower(function: Callable[..., Any], rows: Placed, *shared: Any) -> list[Any]:
    found = []
    for local, device in enumerate(rows.towers.devices):
        with tf.device(device):
            found.append(tf.nest.map_structure(tf.identity, function(rows.part(local), *shared)))
    return found


_in_one_graph = graphs.traced(_on_each_tower)


def _all_reduced(towers: Towers, totals: Any) -> Any:
    if towers.strategy is None or towers.alone:
        return totals[0]
    strategy = towers.strategy

    def add_up(*parts: tf.Tensor) -> tf.Tensor:
        own = strategy.experimental_distribute_values_from_function(
            lambda context: parts[context.replica_id_in_sync_group % len(parts)]
        )
        return strategy.experimental_local_results(strategy.extended.reduce_to("SUM", own, own))[0]

    return tf.nest.map_structure(add_up, *totals)


def _prefetched(items: Iterator[Placed]) -> Iterator[Placed]:
    """Another thread reads and places the next batch while the towers work on this one."""

    def following() -> Placed | None:
        with tf.device(device):
            return next(items, None)

    reader, device = concurrent.futures.ThreadPoolExecutor(1), devices.name()
    try:
        coming = reader.submit(following)
        while (item := coming.result()) is not None:
            coming = reader.submit(following)
            yield item
    finally:
        reader.shutdown(wait=False)
