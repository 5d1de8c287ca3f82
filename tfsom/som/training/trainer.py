"""What every fit of a map needs: its rows, its coordinates, its start, and errors to log."""

import functools
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import checks, graphs, standardize
from tfsom.core.data import sampling
from tfsom.core.data.arrays import ArrayRows
from tfsom.core.data.matrices import in_order_of
from tfsom.core.data.values import float_type
from tfsom.core.distribute import replicas
from tfsom.core.limits import Limits
from tfsom.core.scaling import Scaling
from tfsom.core.training.trainer import Logs, Request, Trainer
from tfsom.som.analysis import quality
from tfsom.som.analysis.annotations import Annotations
from tfsom.som.metrics import METRICS
from tfsom.som.options import Options
from tfsom.som.parameters import Parameters, without_scaling
from tfsom.som.space import Space
from tfsom.som.training import embedding, epoch, init
from tfsom.som.training.embedding import Embedding
from tfsom.som.training.epoch import Rule, Units
from tfsom.som.training.pca import principal_components

PREVIEW_ROWS = 20_000
LEAST_SAMPLE, MOST_SAMPLE = 256, 2000
# With fewer multiplications in an epoch, float32 saves no time.
FLOAT32_WORK = 2**17
# A `partial_fit` takes the earlier sensitivity to stand for at most so many rows.
SENSITIVITY_ROWS = 256

_match = graphs.lean(epoch.match)


class State(NamedTuple):
    units: Units  # in the coordinates of `embedding`
    embedding: Embedding
    scaling: Scaling
    limits: Limits
    squared: Any  # the probe's mean squared distance to its BMUs; NaN until it is measured
    given: np.ndarray  # the codebook in the data's units, until an epoch has moved it; then empty
    earlier: tuple[Any, ...]  # the codebook, sensitivity and mass that a `partial_fit` began with

    def moved(self, units: Units) -> "State":
        return self._replace(units=units, squared=np.float64(np.nan), given=np.zeros(0))


class Needs(NamedTuple):
    """How many random rows a fit takes."""

    total: int  # in all epochs together
    most: int  # in one search
    probe: int  # to measure the errors after each epoch


class MapTrainer(Trainer):
    """A subclass says what it `_needs`, and moves the units."""

    def __init__(self, options: Options, request: Request) -> None:
        self.request, rows, earlier = request, request.rows, request.earlier
        self.options = options = earlier.options if earlier else options
        self.metric, self.epoch_count = METRICS[options.metric], self.epochs or request.epochs
        self.width, self.weights = rows.features.width, options.weights_of(rows.features)
        if rows.has_value_weights:
            options.check_value_weights()
        if options.m:
            check_room(options.grid.units, self.width)
        # Workers send each other their samples, which takes longer than the epochs on them.
        values = sampling.HELD_VALUES // (8 if rows.shared_by else 1)
        least = 4 * options.grid.units if options.m else 1
        # A generator of its own, so that a stream gives the same map as an array of its rows.
        held, self.holds_all = sampling.hold(rows, least, request.rng.spawn(1)[0], values)
        held = held if held.data.weight is None else held.where(held.data.weight > 0)
        self.scaling, self.limits = self._scaling(held)
        self.space, self.typical = self._space(held)
        gaps = rows.extremes.gaps & (self.limits.low < self.limits.high)
        self.complete = not (gaps.any() or rows.has_value_weights)
        self.held, self.layout = self._usable(held), request.layout if earlier else {}
        if options.m is None:
            self.layout = {
                "size": init.own_size(request, init.scaled_sample(self.held, self.space))
            }
            self.options = options.sized(*self.layout["size"])
        if request.partial and not earlier:
            self.layout = {**self.layout, "streamed": True}
        self.grid, units = self.options.grid, self.options.grid.units
        self.needs = self._needs()
        count = max(self.needs.total, MOST_SAMPLE, units)
        self.order = sampling.shuffled(self.held, count, request.rng)
        size = max(min(len(self.order) // 8, 2**18 // self.width), 2**14 // self.width)
        self.sample_rows, self.sample_weight = self._some_rows(
            int(np.clip(size, LEAST_SAMPLE, MOST_SAMPLE))
        )
        self.sample = self._filled(self.sample_rows)
        self.whole, self.resolved = self._coordinates()
        self._probes: dict[int, Any] = {}

    def _needs(self) -> Needs:
        raise NotImplementedError

    def preview(self) -> ArrayRows:
        return sampling.fixed_sample(self.held, PREVIEW_ROWS)

    def start(self) -> State:
        return self._start(self.whole)

    def adopt(self, state: State, parameters: Parameters) -> State:
        state = state._replace(
            scaling=parameters.scaling.as_arrays(), limits=parameters.limits.as_arrays()
        )
        return self._with(
            state,
            np.asarray(parameters.codebook),
            np.asarray(parameters.mass) / self.typical.mean(),
        )

    def parameters(self, state: State) -> Parameters:
        mass = np.mean(state.units.mass, axis=1, dtype=float)
        sensitivity = np.float64(self.options.output_sensitivity or self._sensitivity(state, mass))
        own = (
            self._codebook(state),
            sensitivity,
            mass * self.typical.mean(),
            state.scaling,
            state.limits,
        )
        return Parameters(*own, self._annotations, self.options, self.request.rows.features)

    @functools.cached_property
    def _annotations(self) -> Annotations:
        return annotations_after(self.request, self.held)

    def _start(self, coordinates: Embedding) -> State:
        earlier = self.request.earlier
        before = () if earlier is None else tuple(map(np.asarray, earlier[:3]))
        before = before and (*before[:2], before[2] / self.typical.mean())
        state = State(
            Units(None, None), coordinates, self.scaling, self.limits, None, np.zeros(0), before
        )
        if earlier is not None:
            return self.adopt(state, earlier)
        codebook = np.asarray(self.space.normalized(self._first_codebook(coordinates)))
        return self._with(state, codebook, np.zeros(self.grid.units))

    def _with(self, state: State, codebook: np.ndarray, mass: np.ndarray) -> State:
        w = state.embedding.embed(codebook)
        columns = 1 if self.complete and self.metric.by_product else w.shape[1]
        mass = np.repeat(mass[:, None], columns, axis=1).astype(w.dtype)
        return state.moved(Units(tf.constant(w), tf.constant(mass)))._replace(given=codebook)

    def _codebook(self, state: State) -> np.ndarray:
        if state.given.size:
            return state.given
        codebook = state.embedding.restore(state.units.w.numpy())
        if self.metric.directional:
            return np.asarray(self.space.normalized(codebook))
        # Rounding must not take a mean of rows out of their range, and nor must a subspace.
        low, high = self._range
        inside = np.minimum(np.maximum(codebook, low), high)
        if state.embedding.rank:
            return inside
        leeway = 30 * np.finfo(state.embedding.dtype).eps * (high - low)
        return np.where(np.abs(codebook - inside) <= leeway, inside, codebook)

    @functools.cached_property
    def _range(self) -> tuple[np.ndarray, np.ndarray]:
        return self.sample.min(axis=0).astype(float), self.sample.max(axis=0).astype(float)

    def _rule(self, coordinates: Embedding) -> Rule:
        uneven = not self.complete and np.ptp(self.space.share) > 0
        weighted = (uneven or self.weights is not None) and not coordinates.rank
        share = self.space.share.astype(coordinates.dtype) if weighted else None
        in_blocks = max(self.needs.most, self.needs.probe) * self.grid.units > epoch.BLOCK_SCORES
        return Rule(self.metric, share, self.complete, in_blocks)

    def _rows(self, coordinates: Embedding, chosen: Any) -> np.ndarray:
        """[v·z | v] for these of the held rows."""
        x, _, _, v = self.held.data
        if self.metric.directional or self.space.limits:
            x, v, chosen = (
                np.asarray(self.space.normalized(x[chosen])),
                v if v is None else v[chosen],
                None,
            )
        return coordinates.rows(x, self.complete, chosen, v, self.typical)

    def _probe(self, coordinates: Embedding) -> tf.Tensor:
        """The rows that measure the errors."""
        if coordinates.rank not in self._probes:
            rows = self._rows(coordinates, self._some_rows(self.needs.probe)[0])
            self._probes[coordinates.rank] = tf.constant(rows)
        return self._probes[coordinates.rank]

    def _measured(self, state: State, matched: Any = None) -> tuple[State, list[Logs]]:
        """The logs for each epoch's `epoch.match` of the probe; by default, for the state."""
        if matched is None:
            found = _match(self._probe(state.embedding), state.units.w, self._rule(state.embedding))
            matched = [np.asarray(part)[None] for part in found]
        chosen, weight = self._some_rows(self.needs.probe)
        pairs, squared = (
            np.asarray(matched[0]),
            self._squared(state, chosen, np.asarray(matched[1], float)),
        )
        apart = ~self.grid.adjacent(pairs[..., 0], pairs[..., 1])
        means = np.average([np.sqrt(squared), squared, apart], axis=2, weights=weight)
        logs = [quality.as_logs(quality.Errors(*own)) for own in means.T.tolist()]
        return state._replace(squared=means[1, -1]), logs

    def _squared(self, state: State, chosen: np.ndarray, found: Any) -> np.ndarray:
        """The true squared distances, given those in the state's coordinates."""
        return found

    def _sensitivity(self, state: State, mass: np.ndarray) -> float:
        """−1 over the mean squared distance from a row to its BMU."""
        squared = (self._measured(state)[0] if np.isnan(state.squared) else state).squared
        if state.earlier and state.earlier[1] < 0:
            _, sensitivity, before = state.earlier
            new = 1 - before.sum() / mass.sum() if before.any() else 0
            share = max(new, len(self.held) / (len(self.held) + SENSITIVITY_ROWS))
            return -1 / (share * squared - (1 - share) / sensitivity)
        # Rows that lie on their units give no scale, and the data's own spread stands in.
        z = self.whole.embed(self.sample[: 2**14 // self.width + 8])
        variance = float(np.sum(z.var(axis=0, dtype=float), where=self.space.share > 0))
        squared = squared if squared > 50 * np.finfo(z.dtype).eps * variance else variance
        return -1 / squared if squared > 1e-300 else -1.0

    def _some_rows(self, count: int) -> tuple[np.ndarray, np.ndarray | None]:
        """The numbers of so many random rows or, if there are no more, of all, with weights."""
        weight = self.held.data.weight
        if count >= len(self.held) and weight is not None:
            return np.arange(len(self.held)), weight
        # Spread over the order, or they would be just the rows of one epoch, which fits them best.
        count = min(count, len(self.order))
        return self.order[np.arange(count) * len(self.order) // count], None

    def _usable(self, rows: ArrayRows) -> ArrayRows:
        """Without the rows that have nothing to measure."""
        centred = self.space.origin is not None and np.any(self.space.origin)
        needs_direction = self.metric.directional and not centred
        counted = self.space.share > 0
        always_there = (counted & ~self.request.rows.extremes.gaps).any()
        if always_there and not needs_direction:
            return rows
        there = (
            (b.x == b.x) & (b.x != 0) if needs_direction else b.x == b.x for b in rows.pieces()
        )
        kept = np.concatenate([(own & counted).any(axis=1) for own in there])
        if not kept.any():
            raise quality.nothing_to_measure()
        return rows.where(kept)

    def _scaling(self, held: ArrayRows) -> tuple[Scaling, Limits]:
        if earlier := self.request.earlier:
            return earlier.scaling.as_arrays(), earlier.limits.as_arrays()
        return init.choose_scaling(
            self.options.standardize,
            self.request.rows,
            held,
            replicas.Towers(self.request.strategy),
            counted=True if self.weights is None else self.weights > 0,
            partial=self.request.partial,
            directional=self.metric.directional,
        )

    def _space(self, held: ArrayRows) -> tuple[Space, np.ndarray]:
        """Also each feature's typical value weight. That moves into its factor, so v is about 1."""
        scaling = self.scaling, self.limits
        if held.has_value_weights and self.options.standardize == standardize.AUTO:
            scaling = without_scaling(*scaling)
        space = Space.of(self.metric, held.features, *scaling, self.weights)
        if not held.has_value_weights:
            return space, np.ones(1)
        v = sampling.fixed_sample(held, LEAST_SAMPLE).data.value_weight
        typical = v.sum(axis=0, dtype=float) / np.maximum(np.count_nonzero(v, axis=0), 1)
        typical = np.where(typical > 0, typical, typical.mean() or 1)
        factor = np.sqrt(typical) * (1 if space.factor is None else space.factor)
        origin = np.zeros(self.width) if space.origin is None else space.origin
        return space._replace(share=space.share * typical, origin=origin, factor=factor), typical

    def _filled(self, chosen: np.ndarray) -> np.ndarray:
        """Rows with each feature's mean for its missing values. They only guide the start."""
        every = self.held.data.x
        x = every.take(chosen, axis=0).astype(float_type(every.dtype), copy=False)
        x = self.limits.clipped(x) if self.space.limits else x
        if self.complete:
            return x
        means = np.ma.masked_invalid(x).mean(axis=0, dtype=float).filled(np.nan)
        for feature in np.flatnonzero(np.isnan(means)):
            means[feature] = np.nan_to_num(np.fmax.reduce(every[:, feature]))
        return np.where(np.isnan(x), means, x)

    def _coordinates(self) -> tuple[Embedding, bool]:
        """Decides, once a fit, whether float32 will do."""
        earlier, given, weight = self.request.earlier, self.options.init, self.held.data.weight
        x = np.asarray(self.space.normalized(self.sample))
        if earlier is not None:
            # A few new rows say little of where the map lies.
            x = self.request.rng.permutation(np.asarray(earlier.codebook))
        ends = np.array(self.request.rows.extremes[:2])
        ends = self.limits.clipped(ends) if self.space.limits else ends
        largest = 1 if self.metric.directional else np.fmax.reduce(np.abs(ends), None, initial=0)
        if not isinstance(given, str):
            largest = max(largest, np.abs(in_order_of(self.held.features, "init", given)).max())
        small = len(self.held) * self.grid.units * self.width <= FLOAT32_WORK
        if self.options.exact or small or not (weight is None or 1e-9 < weight.max() < 1e9):
            largest = np.inf
        return embedding.choose(x, self.space, self.grid.units, largest)

    def _embedded_sample(self, coordinates: Embedding) -> np.ndarray:
        return coordinates.embed(np.asarray(self.space.normalized(self.sample)))

    def _first_codebook(self, coordinates: Embedding) -> np.ndarray:
        method, units = self.options.init, self.grid.units
        if not isinstance(method, str):
            return in_order_of(self.held.features, "init", method)
        if method == "sample":
            return np.resize(self._filled(self.order[:units]).astype(float), (units, self.width))
        if method == "random":
            return self.request.rng.uniform(*self._range, (units, self.width))
        z = self._embedded_sample(coordinates)
        if self.weights is not None and not coordinates.rank:
            z = np.where(self.weights > 0, z, z.mean(axis=0))
        plane = init.principal_plane(principal_components(z, self.sample_weight), self.grid)
        codebook, (low, high) = coordinates.restore(plane.astype(z.dtype)), self._range
        # Updates only average, so units that start within the data's range stay there.
        return codebook if self.metric.directional else np.minimum(np.maximum(codebook, low), high)


def annotations_after(request: Request, held: ArrayRows) -> Annotations:
    """Training clears all but what the map knows of its rows."""
    before = request.earlier.annotations if request.earlier else Annotations()
    return Annotations(training_rows=before.training_rows.then(held, request.rows.count))


def check_room(units: int, width: int) -> None:
    what = f"Training {units:,} units of {width:,} features"
    checks.room_for(what, 32.0 * units * width, "Use a smaller map.")
