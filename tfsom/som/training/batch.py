"""Fits of a map by the batch algorithm."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import devices, graphs
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.distribute import replicas
from tfsom.core.search import distances, nearest
from tfsom.core.training.trainer import Logs, Request
from tfsom.som.neighborhoods import Smoothing
from tfsom.som.options import Options
from tfsom.som.space import Space
from tfsom.som.training import epoch, subspace
from tfsom.som.training.embedding import Embedding
from tfsom.som.training.epoch import Rule, Step, Units
from tfsom.som.training.subsampling import Course
from tfsom.som.training.trainer import PREVIEW_ROWS, MapTrainer, Needs, State

# Rows that serve many epochs go to the device once, if they have no more values than this:
# on a lone CPU, which has them already, and on each GPU or tower.
RESIDENT_VALUES, TOWER_VALUES = 2**25, 2**28
# A graph call takes a few tenths of a second, and other rows fit in memory that is mapped already.
CALL_WORK, CALL_VALUES = 2e10, 2**21
GPU_SPEEDUP = 30
# A GPU that embeds the rows holds several copies of them for a moment.
GATHERED_VALUES = 2**26

_epochs, _sums = graphs.lean(epoch.epochs), graphs.lean(epoch.sums)
_update = graphs.lean(epoch.update)


class BatchTrainer(MapTrainer):
    """Runs the schedule on all rows if the map is `exact`, and else on samples of them."""

    def __init__(self, options: Options, request: Request) -> None:
        super().__init__(options, request)
        self._rules: dict[int, Rule] = {}
        self._towers = replicas.Towers(request.strategy)
        self._lone_cpu = self._towers.alone and not devices.current().gpu
        self._room = RESIDENT_VALUES if self._lone_cpu else TOWER_VALUES * self._towers.turns()[1]
        self._resident: replicas.Placed | None = None
        self._subspace: subspace.Subspace | None = None
        # No method, whose cycle would keep the rows alive until the next garbage collection.
        self._embed = functools.partial(_embed, self.held.data.x, self.space, self.whole)

    def _needs(self) -> Needs:
        weight, count = self.held.data.weight, len(self.held)
        self.course = Course(self.options, self.epoch_count, count, self.width, weight)
        streams = not self.holds_all or self.request.earlier is not None
        most = self.request.rows.count if streams else int(self.course.sizes.max(initial=0))
        return Needs(max(int(self.course.sizes.sum()), PREVIEW_ROWS), most, self.course.probe_size)

    def start(self) -> State:
        suits = self.complete and self.metric.by_product and self.whole.dtype == np.float32
        searched = int(self.course.sizes.sum()) + self.needs.probe * self.epoch_count
        rank = subspace.rank_for(self.grid.units, len(self.held), self.width, searched)
        if not (suits and rank and self.epoch_count > 1 and self.request.earlier is None):
            return self._start(self.whole)
        steers = None if self.weights is None else (self.weights > 0).astype(np.float32)
        sample = self._embedded_sample(self.whole)
        sample = sample if steers is None else sample * steers
        every = 2 * len(self.order) > len(self.held)
        used = np.arange(len(self.held)) if every else np.unique(self.order)
        found = subspace.Subspace(self.whole, self._embed, used, sample, rank, steers)
        self._subspace = found if found.holds_enough() else None
        return self._start(found.embedding if self._subspace else self.whole)

    def finish(self, state: State, epochs: int) -> State:
        if not (state.embedding.rank and epochs) or state.given.size:
            return state
        step = self.course.step(-1)._replace(radius=self.course.radii[epochs - 1])
        return self._last_epoch(state, step, reads_all=False)[0]

    def resume(self, state: State, epoch: int) -> None:
        if self.options.exact:
            self.request.rows.skip(epoch)

    def run(self, state: State, first: int, last: int) -> tuple[State, list[Logs]]:
        state, rows, course = self._in_own_coordinates(state), self.request.rows, self.course
        if self.options.exact and not (rows is self.held and rows.data.x.size <= self._room):
            state, logs = self._measured(self._pass(state, rows, rows.epoch(), course.step(first)))
        elif first + 1 == self.epoch_count and self._closes(state):
            state, logs = self._last_epoch(state, course.step(-1), not self.holds_all)
        else:
            last = min(last, self.epoch_count - self._closes(state))
            searches = [self._search(size) for size in course.sizes[first:last].tolist()]
            last = first + len(list(next(itertools.groupby(searches))[1]))
            batch, starts = self._batch(state.embedding, first, last)
            plan = course.plan(first, starts, state.embedding.dtype)
            probe = self._probe(state.embedding)
            rule = self._full_rule(state.embedding)._replace(search=searches[0])
            units, *matched = _epochs(state.units, batch, probe, plan, rule)
            state, logs = self._measured(state.moved(units), matched)
        return state, [own | course.logs(number) for number, own in enumerate(logs, first)]

    def _in_own_coordinates(self, state: State) -> State:
        """The backup of a random stream has another subspace than this fit has."""
        own = self._subspace.embedding if self._subspace else self.whole
        if state.embedding is own or all(map(np.array_equal, state.embedding, own)):
            return state
        return self._in(own, state)

    def _in(self, coordinates: Embedding, state: State) -> State:
        """The same units in other coordinates."""
        mass = np.mean(state.units.mass, axis=1)
        return self._with(state._replace(embedding=coordinates), self._codebook(state), mass)

    def _closes(self, state: State) -> bool:
        """Whether the last epoch needs other rows than those on the device."""
        drawn_by_weight = self.held.data.weight is not None and not self.course.takes_all
        in_full = drawn_by_weight and self.course.sizes[-1] == len(self.held)
        return bool(state.embedding.rank or not self.holds_all or in_full)

    def _last_epoch(self, state: State, step: Step, reads_all: bool) -> tuple[State, list[Logs]]:
        """In all features and with the true weights. If it `reads_all`, also on rows not held."""
        count, weight = int(self.course.sizes[-1]), None
        whole, rows = self._in(self.whole, state), self.request.rows
        if reads_all:
            return self._measured(
                self._pass(whole, rows, rows.batches(), Step(step.radius, 1, 1, 0))
            )
        if count == len(self.held):
            chosen, weight, step = np.arange(count), self.held.data.weight, step._replace(gain=1)
        else:
            chosen = np.sort(self._drawn(self.course.starts[-1], count))
        if not self._subspace:
            return self._measured(self._pass(whole, self.held, self.held.batches(), step))
        total = self._subspace.lift(chosen, weight, state.units.w.numpy())
        state = self._updated(whole, total, step)
        if self.metric.directional or self.weights is not None:
            return self._measured(state)
        probe = self._some_rows(self.needs.probe)[0]
        reuses = np.array_equal(probe, self.sample_rows)
        z = self.whole.embed(self.sample) if reuses else self._embed(probe)
        return self._measured(
            state, [own[None] for own in subspace.match(z, state.units.w.numpy())]
        )

    def _pass(
        self, state: State, source: Rows, batches: Iterable[Batch], step: Step, start: Any = None
    ) -> State:
        """One update of the units, or of those of a `start`, from batches of the `source`."""
        towers = replicas.Towers.reading(self.request.strategy, source)
        search = self._search(source.count or len(self.held))
        rule = self._full_rule(state.embedding).for_sums()._replace(search=search)
        every, embedded = np.arange(self.grid.units, dtype=np.int32), self._embedded(state, batches)
        total = replicas.sum_over(towers, _sums, embedded, state.units.w, every, rule)
        return self._updated(state._replace(units=start or state.units), total, step)

    def _updated(self, state: State, total: Any, step: Step) -> State:
        rule = self._full_rule(state.embedding)._replace(in_blocks=True)
        step = Step(*np.array(step, state.embedding.dtype))
        return state.moved(_update(state.units, total, step, rule))

    def _embedded(self, state: State, batches: Iterable[Batch]) -> Iterator[Batch]:
        size = max(CALL_VALUES // self.width, 4 * self.grid.units, 64)
        for x, _, weight, v in (block for batch in batches for block in batch.split(size)):
            normalized = np.asarray(self.space.normalized(x))
            rows = state.embedding.rows(normalized, self.complete, None, v, self.typical)
            if self.metric.directional or not (self.complete or self.space.share.all()):
                usable = np.asarray(self.space.usable(self.space.scaled(tf.cast(x, tf.float64))))
                weight = usable * (1.0 if weight is None else weight)
            yield Batch(rows, None, None if weight is None else weight.astype(rows.dtype))

    def _rows(self, coordinates: Embedding, chosen: np.ndarray) -> np.ndarray:
        if coordinates.rank and self._subspace:
            return self._subspace.rows(chosen)
        return super()._rows(coordinates, chosen)

    def _embedded_sample(self, coordinates: Embedding) -> np.ndarray:
        if coordinates.rank:
            return self._rows(coordinates, self.sample_rows)[:, :-1]
        return super()._embedded_sample(coordinates)

    def _squared(self, state: State, chosen: np.ndarray, found: Any) -> np.ndarray:
        if not (state.embedding.rank and self._subspace):
            return found
        return subspace.in_all_features(self.metric, found, self._subspace.squares_beyond(chosen))

    def _drawn(self, start: int, count: int) -> np.ndarray:
        """Row numbers. No row comes again before all have come."""
        return self.order.take(start % len(self.order) + np.arange(count), mode="wrap")

    def _batch(
        self, coordinates: Embedding, first: int, last: int
    ) -> tuple[replicas.Placed, np.ndarray]:
        """Rows on the towers, and where in them the epochs of one call start."""
        course, count, width = self.course, len(self.order), (coordinates.rank or self.width) + 1
        pays = course.sizes.sum() > 1.5 * count or not self._lone_cpu
        resident = course.takes_all or (pays and count * width <= self._room)
        work = CALL_WORK * (GPU_SPEEDUP if devices.current().gpu else 1)
        most = work / (width + 40) / (self.grid.units + 100)
        most = most if resident else min(most, CALL_VALUES / width)
        taken = np.cumsum(course.sizes[first:last])
        epochs = max(int(np.searchsorted(taken, most)), 1)
        starts = course.starts[first : first + epochs]
        if not resident:
            rows = self._rows(coordinates, self._drawn(starts[0], taken[epochs - 1]))
            return self._towers.place(Batch(rows)), starts - starts[0]
        if self._resident is None:
            chosen, weight = np.arange(len(self.held)), self.held.data.weight
            if not course.takes_all:
                # The first rows come once more, so that each epoch is one slice.
                end = (course.starts % count + course.sizes).max()
                chosen, weight = self._drawn(0, end), None
            weight = None if weight is None else weight.astype(coordinates.dtype)
            if self._gathers_on_gpu(coordinates, len(chosen)):
                origin, factor, dtype = *coordinates[:2], tf.as_dtype(coordinates.dtype)
                rows = _gathered(_uploaded(self.held.data.x), chosen, origin, factor, dtype)
            else:
                rows = self._rows(coordinates, chosen)
            self._resident = self._towers.place(Batch(rows, None, weight))
        return self._resident, starts % len(self.held if course.takes_all else self.order)

    def _gathers_on_gpu(self, coordinates: Embedding, count: int) -> bool:
        """Whether to send all rows as they are, and let the GPU draw and embed so many.

        The host takes longer to shuffle plain rows than a GPU takes for all epochs on them.
        """
        x, alone = self.held.data.x, self._towers.alone and devices.current().gpu
        plain = not (coordinates.rank or self.metric.directional or self.space.limits)
        pays = len(x) <= 3 * count and max(len(x), count) * self.width <= GATHERED_VALUES
        return alone and plain and pays and self.complete and x.dtype in (np.float32, np.float64)

    def _search(self, rows: int) -> Any:
        """The exact search, if it is needed or, for so many rows, faster."""
        # On a GPU, the float64 product of an exact map is the fastest that is exact enough.
        exact = self.options.exact and not devices.current().gpu
        wanted = exact or not self.resolved or nearest.prunes(rows, self.grid.units)
        return nearest.in_graph if wanted and self.complete and self.metric.by_product else None

    def _full_rule(self, coordinates: Embedding) -> Rule:
        if coordinates.rank not in self._rules:
            options, units, sample = self.options, self.grid.units, self.sample
            if not self.metric.by_product:
                sample = coordinates.embed(self.held.data.x[self._some_rows(PREVIEW_ROWS)[0]])
            rule = self._rule(coordinates)._replace(
                target=self.metric.target(sample, units),
                smoothing=Smoothing.of(options.neighborhood_function, self.grid, coordinates.dtype),
            )
            self._rules[coordinates.rank] = graphs.map_tuples(graphs.as_tensor, rule)
        return self._rules[coordinates.rank]


def _embed(x: np.ndarray, space: Space, whole: Embedding, chosen: np.ndarray) -> np.ndarray:
    """z of the `chosen` rows, in all features. A run of rows is read in place."""
    run = (np.diff(chosen) == 1).all()
    x = x[chosen[0] : chosen[-1] + 1] if run else x.take(chosen, axis=0)
    return whole.embed(np.asarray(space.normalized(x)))


def _uploaded(x: np.ndarray) -> tf.Tensor:
    """In pieces, since TensorFlow first copies each on the host, and fresh memory is slow."""
    return tf.concat(list(map(tf.identity, np.array_split(x, x.size // CALL_VALUES + 1))), axis=0)


@graphs.lean
def _gathered(
    x: tf.Tensor, chosen: tf.Tensor, origin: tf.Tensor, factor: tf.Tensor, dtype: tf.DType
) -> tf.Tensor:
    """`Embedding.rows` for complete rows, on the device."""
    x = tf.gather(tf.cast(x, dtype) if dtype == tf.float64 else x, chosen)
    z = tf.cast(distances.centred(x, origin, x.dtype) * tf.cast(factor, x.dtype), dtype)
    return tf.pad(z, [[0, 0], [0, 1]], constant_values=1)


class ContinuingTrainer(BatchTrainer):
    """`partial_fit`: each unit becomes the mean of its new rows and of those that it had."""

    def resume(self, state: State, epoch: int) -> None:
        pass

    def from_format_1(self, state: State, arrays: list[np.ndarray]) -> State:
        return state._replace(earlier=(arrays[0], state.earlier[1], arrays[1]))

    def run(self, state: State, first: int, last: int) -> tuple[State, list[Logs]]:
        (codebook, _, mass), radius, rows = (
            state.earlier,
            self.options.final_radius,
            self.request.rows,
        )
        # A unit without rows counts as having one, or it would jump to any new row, however far.
        least = self.course.total_weight / len(self.held)
        start = self._with(state, codebook, np.maximum(mass, least)).units
        state = self._pass(state, rows, rows.batches(), Step(radius, 1, 1, 1), start)
        total = state.units.mass.numpy()
        new = total - start.mass.numpy()
        units = Units(state.units.w, tf.constant(mass[:, None] + new, total.dtype))
        state, (logs,) = self._measured(state.moved(units))
        return state, [logs | {"radius": radius, "learning_rate": float(np.mean(new / total))}]
