"""Sums over batches and over the replicas of a `tf.distribute` strategy."""

from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from tfsom.core import graphs
from tfsom.core.rows import Batch


def sum_over(
    strategy: tf.distribute.Strategy,
    function: Callable[..., Any],
    batches: Iterable[Batch],
    *shared: Any,
) -> Any:
    """Σ function(batch, *shared), with each batch split between the replicas.

    `function` returns a tensor, or a tuple of tensors, that adds up over rows. Replicas exchange
    these sums and never means, so uneven and empty shards are exact.
    """
    total = None
    for batch in batches:
        batch = Batch(*map(graphs.as_tensor, batch))
        if strategy.num_replicas_in_sync == 1:
            part = function(batch, *shared)
        else:
            part = _sum_over_replicas(strategy, function, batch, *shared)
        total = part if total is None else tf.nest.map_structure(tf.add, total, part)
    return total


@graphs.traced
def _sum_over_replicas(
    strategy: tf.distribute.Strategy,
    function: Callable[..., Any],
    batch: Batch,
    *shared: Any,
) -> Any:
    def shard(context: tf.distribute.experimental.ValueContext) -> Batch:
        replicas = context.num_replicas_in_sync
        size = (tf.shape(batch.x)[0] + replicas - 1) // replicas
        start = size * context.replica_id_in_sync_group
        return Batch(*(None if t is None else t[start : start + size] for t in batch))

    shards = strategy.experimental_distribute_values_from_function(shard)
    parts = strategy.run(tf.autograph.experimental.do_not_convert(function), (shards, *shared))
    return tf.nest.map_structure(lambda part: strategy.reduce("SUM", part, axis=None), parts)
