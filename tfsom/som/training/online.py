"""Kohonen's online rule, w ← w + α(t) · h(t) · (x − w), as a loop that XLA compiles."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import devices, graphs
from tfsom.core.data import sampling
from tfsom.core.training.trainer import Logs, Request
from tfsom.som import occupancy
from tfsom.som.grid import Grid
from tfsom.som.metrics import Metric
from tfsom.som.neighborhoods import Neighborhood
from tfsom.som.options import Options
from tfsom.som.parameters import Parameters
from tfsom.som.training import epoch, schedules, subsampling
from tfsom.som.training.trainer import MapTrainer, Needs, State

DEFAULT_EPOCHS = 10
# XLA compiles for each shape, so rows go to the loop in padded chunks of this size.
CHUNK_ROWS = 2048

_winners = graphs.lean(epoch.winners)


class OnlineTrainer(MapTrainer):
    """Each epoch shows the rows in a new random order, each as often as its weight is worth."""

    takes_steps = True

    def __init__(self, options: Options, request: Request) -> None:
        self.epochs = None if request.epochs_given else DEFAULT_EPOCHS
        super().__init__(options, request)

    def _needs(self) -> Needs:
        return Needs(0, 0, subsampling.probe_size(len(self.held), self.grid.units))

    def parameters(self, state: State) -> Parameters:
        """The rule keeps no mass, so it is counted."""
        own = super().parameters(state)
        if state.given.size:
            return own
        chosen, weight = self._some_rows(len(self.held))
        rows, rule = self._rows(state.embedding, chosen), self._rule(state.embedding)
        units = _winners(rows, state.units.w, rule._replace(in_blocks=True))
        hits = np.bincount(np.ravel(units), weight, self.grid.units)
        hits = hits * self.held.data.weighed().weight.sum() / hits.sum()
        earlier = state.earlier[2] if state.earlier else 0
        return own._replace(mass=earlier + occupancy.smoothed(self.options, hits[:, None])[:, 0])

    def run(self, state: State, first: int, last: int) -> tuple[State, list[Logs]]:
        coordinates, count, dtype = state.embedding, len(self.held), state.embedding.dtype.type
        order = sampling.shuffled(self.held, count, self.request.rng_of(first))
        progress = (first * count + np.arange(count)) / max(self.epoch_count * count - 1, 1)
        schedule = schedules.online(self.options, np.ones(count) if state.earlier else progress)
        # A few new rows say little of the data's spread, and the codebook does.
        spread = state.earlier[0] if state.earlier else self.sample
        longest = (
            None if self.metric.by_product else self.metric.longest_step(coordinates.embed(spread))
        )
        # As a NumPy number it is an input of the graph, so a new value compiles nothing.
        neighborhood = Neighborhood(self.options.neighborhood, dtype(self.options.std_coeff))
        share = self._rule(coordinates).share
        rule = _Rule(
            self.grid,
            neighborhood,
            self.metric,
            self.complete,
            share,
            longest,
            self.held.has_value_weights,
        )
        padding, w = -count % CHUNK_ROWS, state.units.w
        steps = np.pad(np.stack(schedule, axis=1).astype(dtype), [(0, padding), (0, 0)])
        order = np.pad(order, (0, padding))
        for start in range(0, count, CHUNK_ROWS):
            chunk, size = slice(start, start + CHUNK_ROWS), np.int32(min(count - start, CHUNK_ROWS))
            # On a GPU, this loop would wait for the host after each row.
            with devices.cpu_scope():
                w = _run(rule, w, self._rows(coordinates, order[chunk]), steps[chunk], size)
        units = state.units._replace(w=w)
        state, (logs,) = self._measured(state.moved(units))
        radius, rate = (float(values[-1]) for values in schedule)
        return state, [logs | {"radius": radius, "learning_rate": rate}]


class _Rule(NamedTuple):
    grid: Grid
    neighborhood: Neighborhood
    metric: Metric
    complete: bool
    share: tf.Tensor | None  # the feature weights, if there are any
    longest_step: tf.Tensor | None
    weighs_values: bool


def _squared_offsets(grid: Grid) -> np.ndarray:
    """(2, 2m − 1, 2n − 1): squared distances from a unit of an even or odd row, at the centre."""
    rows, parity = np.arange(1 - grid.m, grid.m)[:, None], np.arange(2)[:, None, None]
    columns = np.arange(1 - grid.n, grid.n) + grid.shift(parity + rows) - grid.shift(parity)
    return grid.down(rows) ** 2 + grid.across(columns) ** 2


@graphs.lean
def _run(rule: _Rule, *inputs: tf.Tensor) -> tf.Tensor:
    return tf.function(lambda *own: _steps(rule, *own), jit_compile=True, autograph=False)(*inputs)


def _steps(
    rule: _Rule, w: tf.Tensor, rows: tf.Tensor, steps: tf.Tensor, count: tf.Tensor
) -> tf.Tensor:
    """w (units, features) after the first `count` rows, each with its radius and rate."""
    m, n, features = rule.grid.m, rule.grid.n, tf.shape(w)[1]
    offsets = tf.constant(_squared_offsets(rule.grid).ravel(), w.dtype)
    row, column = np.divmod(np.arange(m * n, dtype=np.int32), n)
    window = row * (2 * n - 1) + column
    corners = row % 2 * (2 * m - 1) * (2 * n - 1) + window[-1] - window
    steers = tf.ones([], w.dtype) if rule.share is None else tf.sign(rule.share)[:, None]

    def step(index: tf.Tensor, w: tf.Tensor) -> tf.Tensor:
        row, schedule = tf.gather(rows, index)[:, None], tf.gather(steps, index)
        z, v = row[:features], 1 if rule.complete else row[features:]
        z = tf.math.divide_no_nan(z, v) if rule.weighs_values else z
        bmu = tf.argmin(rule.metric.row_scores(z, v * steers, w), output_type=tf.int32)
        # Not a slice: its start would make XLA compile anew for each value of w.
        squared = tf.gather(offsets, tf.gather(corners, bmu) + window)
        # No value, however precise, may pull a unit past itself.
        pull = (z - w) * (tf.minimum(v, 1 / schedule[1]) if rule.weighs_values else v)
        if rule.longest_step is not None:
            bound = tf.cast(rule.longest_step, w.dtype)[:, None]
            pull = tf.clip_by_value(pull, -bound, bound)
        w += schedule[1] * rule.neighborhood.strength(squared, schedule[0]) * pull
        return rule.metric.constrained(w, steers, 0)

    return tf.transpose(graphs.repeat(step, tf.transpose(w), count))
