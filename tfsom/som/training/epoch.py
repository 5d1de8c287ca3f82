"""An epoch of the batch map: find each row's BMU, sum the rows by BMU, smooth, and blend.

`rows` are [v·z | v], as in `metrics`, and have the dtype of the units w. With static shapes,
`epoch` compiles under XLA. On a GPU its steps are XLA programs, and the host waits for none.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfsom.core import blocks, devices, graphs
from tfsom.core.data.rows import Batch
from tfsom.core.distribute import replicas
from tfsom.core.search.distances import lowest
from tfsom.som.metrics import Metric, steering, unweighted
from tfsom.som.neighborhoods import Smoothing

# Below this share of the largest, a smoothed sum is so near underflow that it has lost its digits.
UNREACHED = {tf.float32: 1e-25, tf.float64: 1e-150}
BLOCK_SCORES = 2**21


class Rule(NamedTuple):
    """What stays the same from epoch to epoch."""

    metric: Metric
    share: Any  # (features,); see `metrics`
    complete: bool  # whether v is one column
    in_blocks: bool = True  # False if the scores of all rows take little memory
    search: Callable[..., tf.Tensor] | None = None  # as `nearest`, in place of the metric's scores
    target: Any = None  # from `targets`
    smoothing: Smoothing | None = None

    def for_sums(self) -> "Rule":
        """What one tower needs, so that its graph serves all grids."""
        return self._replace(smoothing=None)


class Step(NamedTuple):
    """One epoch's numbers. The new mass is `gain` · the rows' weight + `retention` · the old."""

    radius: Any
    rate: Any
    gain: Any
    retention: Any


class Plan(NamedTuple):
    """Several epochs: a row of `steps` and of `ranges` for each."""

    steps: Any  # (epochs, 4): the fields of `Step`
    ranges: Any  # (epochs, 4) int32: the start and the stop in the rows, and in `searched`
    searched: Any  # int32 numbers of units


class Units(NamedTuple):
    w: Any  # (units, features)
    mass: Any  # (units, columns of v): the smoothed weight of the rows behind each


def epoch(
    units: Units, rows: replicas.Placed, searched: tf.Tensor, step: Step, rule: Rule
) -> Units:
    """The units after one update from `rows`, whose BMUs are sought among the `searched`."""
    total = replicas.sum_of(sums, rows, units.w, searched, rule.for_sums())
    return update(units, total, step, rule)


def epochs(
    units: Units, rows: replicas.Placed, probe: tf.Tensor, plan: Plan, rule: Rule
) -> tuple[Units, tf.Tensor, tf.Tensor]:
    """Run a plan. Also returns the `match` of the `probe` rows after each epoch, stacked."""
    count = tf.shape(plan.steps)[0]

    def one(index: tf.Tensor, state: tuple[Any, ...]) -> tuple[Any, ...]:
        units, pairs, squares = state
        start, stop, first, last = tf.unstack(plan.ranges[index], 4)
        step = Step(*tf.unstack(tf.gather(plan.steps, index), 4))
        units = epoch(units, rows.between(start, stop), plan.searched[first:last], step, rule)
        pair, squared = match(probe, units.w, rule)
        return units, pairs.write(index, pair), squares.write(index, squared)

    logs = (tf.TensorArray(dtype, count, infer_shape=False) for dtype in (tf.int64, probe.dtype))
    units, pairs, squares = graphs.repeat(one, (units, *logs), count, in_flight=4)
    return units, pairs.stack(), squares.stack()


def sums(batch: Batch, w: tf.Tensor, searched: tf.Tensor, rule: Rule) -> tf.Tensor:
    """The target's sums over the rows of each BMU."""
    gpu = devices.current().gpu
    if gpu:
        # All epochs then have one shape. Unit 0 is always searched, so its copies change nothing.
        searched = tf.pad(searched, [[0, tf.shape(w)[0] - tf.size(searched)]])
        rule = rule._replace(in_blocks=False)

    def of_block(rows: tf.Tensor, weight: tf.Tensor | None = None) -> tf.Tensor:
        bmus = tf.gather(searched, tf.reshape(winners(rows, tf.gather(w, searched), rule), [-1]))
        return rule.target.sums(rows, weight, bmus, tf.shape(w)[0])

    parts = [part for part in batch if part is not None]
    if not gpu:
        return of_block(*parts)
    return blocks.sum_even_blocks(of_block, parts, tf.reduce_sum(tf.shape(w)))


@graphs.compiled_on_gpu
def update(units: Units, total: tf.Tensor, step: Step, rule: Rule) -> Units:
    """w + α · (the new rows' share of the mass) · (target − w). Without rows, a unit stays."""
    assert rule.smoothing
    w, mass = units
    target, weight = rule.target.values(rule.smoothing.apply(total, step.radius), tf.shape(w)[1])
    reached = weight > UNREACHED[w.dtype] * tf.reduce_max(weight)
    weight *= step.gain
    mass = weight + step.retention * mass
    rate = tf.where(reached, step.rate * tf.math.divide_no_nan(weight, mass), 0)
    return Units(rule.metric.constrained((1 - rate) * w + rate * target, rule.share), mass)


@graphs.compiled_on_gpu
def match(rows: tf.Tensor, w: tf.Tensor, rule: Rule) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row's two best units, (rows, 2), and its squared distance to the first."""
    pair = winners(rows, w, rule._replace(in_blocks=False) if devices.current().gpu else rule, 2)
    pair = tf.cast(pair, tf.int64)  # TensorFlow would move int32 to the host.
    own = tf.gather(w, pair[:, 0])
    return pair, rule.metric.squared(*unweighted(rows, tf.shape(w)[1]), own, rule.share)


def winners(rows: tf.Tensor, w: tf.Tensor, rule: Rule, count: int = 1) -> tf.Tensor:
    """(rows, count) int32. Without a `rule.search`, a near-tie may go either way."""
    if rule.search and count == 1:
        z, w = (steering(own, rule.share) for own in (rows[:, :-1], w))
        return rule.search(z, tf.cast(w, tf.float64), count)

    def search(block: tf.Tensor) -> tf.Tensor:
        return lowest(rule.metric.scores(block, w, rule.share, rule.complete), count)

    if not rule.in_blocks:
        return search(rows)
    return blocks.map_even_blocks(search, rows, tf.reduce_sum(tf.shape(w)), count)
