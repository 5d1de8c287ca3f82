"""An epoch of the batch map: find each row's BMU, sum the rows by BMU, smooth, and blend.

`rows` are [v·z | v], as in `metrics`, and have the dtype of the units w. With static shapes,
`epoch` compiles under XLA.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfsom.core import graphs
from tfsom.core.data.rows import Batch
from tfsom.core.distribute import replicas
from tfsom.core.search.nearest import lowest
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
    towers: replicas.Towers = replicas.Towers()

    def for_sums(self) -> "Rule":
        """What one tower needs, so that its graph serves all grids and strategies."""
        return self._replace(smoothing=None, towers=replicas.Towers())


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


def epoch(units: Units, batch: Batch, searched: tf.Tensor, step: Step, rule: Rule) -> Units:
    """The units after one update from `batch`, whose BMUs are sought among the `searched`."""
    total = replicas.sum_over(rule.towers, sums, [batch], units.w, searched, rule.for_sums())
    return update(units, total, step, rule)


def epochs(
    units: Units, batch: Batch, probe: tf.Tensor, plan: Plan, rule: Rule
) -> tuple[Units, tf.Tensor, tf.Tensor]:
    """Run a plan. Also returns the `match` of the `probe` rows after each epoch, stacked."""
    count = tf.shape(plan.steps)[0]

    def one(index: tf.Tensor, state: tuple[Any, ...]) -> tuple[Any, ...]:
        units, pairs, squares = state
        start, stop, first, last = tf.unstack(tf.gather(plan.ranges, index), 4)
        weight = None if batch.weight is None else batch.weight[start:stop]
        part = Batch(batch.x[start:stop], None, weight)
        step = Step(*tf.unstack(tf.gather(plan.steps, index), 4))
        units = epoch(units, part, plan.searched[first:last], step, rule)
        pair, squared = match(probe, units.w, rule)
        return units, pairs.write(index, pair), squares.write(index, squared)

    logs = (tf.TensorArray(dtype, count, infer_shape=False) for dtype in (tf.int32, probe.dtype))
    units, pairs, squares = graphs.repeat(one, (units, *logs), count, in_flight=4)
    return units, pairs.stack(), squares.stack()


def sums(batch: Batch, w: tf.Tensor, searched: tf.Tensor, rule: Rule) -> tf.Tensor:
    """The target's sums over the rows of each BMU."""
    bmus = tf.gather(searched, tf.reshape(winners(batch.x, tf.gather(w, searched), rule), [-1]))
    return rule.target.sums(batch.x, batch.weight, bmus, tf.shape(w)[0])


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


def match(rows: tf.Tensor, w: tf.Tensor, rule: Rule) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row's two best units, (rows, 2), and its squared distance to the first."""
    pair = winners(rows, w, rule, 2)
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
    return graphs.map_even_blocks(search, rows, tf.reduce_sum(tf.shape(w)), count)
