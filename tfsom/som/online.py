"""Kohonen's online rule, w ← w + α(t) · h(t) · (x − w), as a loop that XLA compiles."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy.stats
import tensorflow as tf

from tfsom.core import graphs, training
from tfsom.core.distances import observed
from tfsom.som import schedules
from tfsom.som.grid import Grid
from tfsom.som.neighborhoods import Neighborhood
from tfsom.som.trainer import MapTrainer

if TYPE_CHECKING:
    from tfsom.som.model import SelfOrganizingMap

DEFAULT_EPOCHS = 10
# XLA compiles for each shape, so rows go to the loop in padded chunks of this size.
CHUNK_ROWS = 2048


class OnlineTrainer(MapTrainer):
    """Each epoch shows the rows in a new random order, each as often as its weight is worth."""

    def __init__(self, som: "SelfOrganizingMap", request: training.Request) -> None:
        self.epochs = None if request.epochs_given else DEFAULT_EPOCHS
        super().__init__(som, request)
        # A few new rows say little of the data's spread, and the codebook does.
        space, x = self.space, self.first if request.resumes else self.sample.x
        # The loop works around an origin and at a scale of about 1, where float32 will do.
        self.origin = x.mean(axis=0)
        self.scale = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), self.scaling.scale)
        factor = np.ones(x.shape[1]) if space.factor is None else space.factor.numpy()
        if space.metric == "cosine":
            self.origin, self.scale = map(np.asarray, self.scaling)
        importance = (factor * self.scale) ** (1 if space.metric == "manhattan" else 2)
        self.importance = importance if space.metric == "cosine" else importance / importance.max()
        self.longest_step = None
        if space.metric == "manhattan":
            typical = scipy.stats.median_abs_deviation(x) / self.scale
            self.longest_step = np.where(typical > 0, typical, 1) / 2
        self.precise = self.options.exact

    def state(self) -> list[np.ndarray]:
        return [np.array(self.precise)]

    def resume(self, epoch: int, state: list[np.ndarray]) -> None:
        self.precise = bool(state[0])

    def run_epoch(self, epoch: int) -> training.Logs:
        logs = super().run_epoch(epoch)
        self.precise |= logs["loss"] ** 2 < 1e-8 * self.variance
        return logs

    def _train(self, epoch: int) -> tuple[float, float]:
        dtype, count = np.float64 if self.precise else np.float32, len(self.deck)
        order = self.deck.shuffled(self.request.rng_of(epoch))
        steps = self.epoch_count * count
        progress = (epoch * count + np.arange(count)) / max(steps - 1, 1)
        schedule = schedules.online(
            self.options, np.ones(count) if self.request.resumes else progress
        )
        w = ((self._codebook().numpy() - self.origin) / self.scale).T.astype(dtype, "C")
        # As a NumPy number it is an input of the graph, so a new value compiles nothing.
        neighborhood = Neighborhood(self.options.neighborhood, dtype(self.options.std_coeff))
        rule = _Rule(self.grid, neighborhood, self.space.metric, self.gaps)
        for start in range(0, count, CHUNK_ROWS):
            chunk = slice(start, start + CHUNK_ROWS)
            x = self.deck.rows.data.x[order[chunk]]
            if self.space.metric == "cosine":
                x = self.space.normalized(tf.constant(x, tf.float64), self.gaps).numpy()
            rows = np.zeros((CHUNK_ROWS, x.shape[1] + 2), dtype)
            rows[: len(x), :-2] = (x - self.origin) / self.scale
            rows[: len(x), -2:] = np.c_[schedule.radius[chunk], schedule.learning_rate[chunk]]
            w = _run(rule, w, rows, np.int32(len(x)), self.importance, self.longest_step)
        codebook = np.asarray(w).T * self.scale + self.origin
        if self.space.metric != "cosine":
            # Rounding may have left the range of the rows and the earlier units.
            parts = self.deck.rows.data.x, self._codebook().numpy()
            low, high = (f(*(f.reduce(part) for part in parts)) for f in (np.fmin, np.fmax))
            codebook = np.clip(codebook, low, high)
        graphs.write(self.som.codebook, codebook)
        return schedule.radius[-1], schedule.learning_rate[-1]


def _squared_gaps(grid: Grid) -> np.ndarray:
    """(2, 2m − 1, 2n − 1): squared distances from a unit of an even or odd row, at the centre."""
    rows, parity = np.arange(1 - grid.m, grid.m)[:, None], np.arange(2)[:, None, None]
    columns = np.arange(1 - grid.n, grid.n) + grid.shift(parity + rows) - grid.shift(parity)
    return grid.down(rows) ** 2 + grid.across(columns) ** 2


class _Rule(NamedTuple):
    grid: Grid
    neighborhood: Neighborhood
    metric: str
    gaps: bool


@graphs.lean
def _run(rule: _Rule, *inputs: tf.Tensor | None) -> tf.Tensor:
    return tf.function(lambda *own: _steps(rule, *own), jit_compile=True, autograph=False)(*inputs)


def _steps(
    rule: _Rule,
    w: tf.Tensor,
    rows: tf.Tensor,
    count: tf.Tensor,
    importance: tf.Tensor,
    longest_step: tf.Tensor | None,
) -> tf.Tensor:
    """w (features, units) after the first `count` rows, which end in their radius and rate."""
    grid, neighborhood, metric, gaps = rule
    m, n, importance = grid.m, grid.n, tf.cast(importance, w.dtype)
    gaps_on_grid = tf.constant(_squared_gaps(grid).ravel(), w.dtype)
    row, column = np.divmod(np.arange(m * n, dtype=np.int32), n)
    window = row * (2 * n - 1) + column
    corners = row % 2 * (2 * m - 1) * (2 * n - 1) + window[-1] - window

    def weighted_sum(terms: tf.Tensor) -> tf.Tensor:
        return tf.linalg.matvec(terms, importance, transpose_a=True)

    def step(index: tf.Tensor, w: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        row = tf.gather(rows, index)
        x, mask = observed(row[:-2, None]) if gaps else (row[:-2, None], 1)
        pull = (x - w) * mask
        if metric == "cosine":
            lengths = weighted_sum(mask * w * w)
            scores = -weighted_sum(x * w) * tf.math.rsqrt(lengths + 1e-30)
        else:
            scores = weighted_sum(tf.abs(pull) if metric == "manhattan" else pull * pull)
        bmu = tf.argmin(scores, output_type=tf.int32)
        # Not a slice: its start would make XLA compile anew for each value of w.
        squared = tf.gather(gaps_on_grid, tf.gather(corners, bmu) + window)
        if longest_step is not None:
            # Steps of bounded length lead towards the median, and not the mean.
            longest = tf.cast(longest_step, w.dtype)[:, None]
            pull = tf.clip_by_value(pull, -longest, longest)
        w += row[-1] * neighborhood.strength(squared, row[-2], tf) * pull
        if metric == "cosine":
            w *= tf.math.rsqrt(weighted_sum(w * w) + 1e-30)
        return index + 1, w

    return tf.while_loop(lambda index, _: index < count, step, (0, w))[1]
