"""Sums over batches and over the replicas of a `tf.distribute` strategy."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import tensorflow as tf

from tfsom.core import graphs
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

    def agreed(self, value: Any) -> Any:
        """A value that was read off the batches, made the same on all workers."""
        return workers.from_chief(self.strategy, value) if self.sharded else value


def sum_over(
    towers: Towers,
    function: Callable[..., Any],
    batches: Iterable[Batch],
    *shared: Any,
) -> Any:
    """Σ function(batch, *shared), with each batch split between the replicas.

    `function` returns a tensor, or a tuple of tensors, that adds up over rows. Replicas exchange
    these sums and never means, so uneven and empty shards are exact. Workers do so only once.
    """
    strategy, sharded = towers
    total = None
    for batch in batches:
        batch = Batch(*map(graphs.as_tensor, batch))
        if towers.alone:
            part = function(batch, *shared)
        else:
            part = _sum_on_this_worker(strategy, sharded, function, batch, *shared)
        total = part if total is None else tf.nest.map_structure(tf.add, total, part)
    if workers.count(strategy) == 1:
        return total
    # Reading the batches may have failed elsewhere. A step inside a graph reads none.
    if tf.executing_eagerly():
        workers.check_in(strategy)
    return tf.nest.map_structure(lambda part: workers.add_up(strategy, part), total)


@graphs.traced
def _sum_on_this_worker(
    strategy: tf.distribute.Strategy,
    sharded: bool,
    function: Callable[..., Any],
    batch: Batch,
    *shared: Any,
) -> Any:
    def shard(context: tf.distribute.experimental.ValueContext) -> Batch:
        local = len(strategy.extended.worker_devices)
        replicas = local if sharded else context.num_replicas_in_sync
        size = (tf.shape(batch.x)[0] + replicas - 1) // replicas
        start = size * (context.replica_id_in_sync_group % replicas)
        return Batch(*(None if t is None else t[start : start + size] for t in batch))

    shards = strategy.experimental_distribute_values_from_function(shard)
    parts = strategy.run(tf.autograph.experimental.do_not_convert(function), (shards, *shared))
    return tf.nest.map_structure(
        lambda *own: tf.add_n(own), *strategy.experimental_local_results(parts)
    )
