"""Fits of a map to sparse rows: it unfolds in a dense subspace, and settles in all features."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import tensorflow as tf

from tfsom.core import graphs
from tfsom.core.checks import DataError
from tfsom.core.data import sampling
from tfsom.core.data.arrays import ArrayRows
from tfsom.core.data.features import Features
from tfsom.core.data.matrices import in_order_of
from tfsom.core.data.rows import Batch
from tfsom.core.data.sparse import Matrix
from tfsom.core.limits import Limits
from tfsom.core.scaling import Scaling
from tfsom.core.training.trainer import Logs, Request, Trainer
from tfsom.som import sparse
from tfsom.som.analysis import quality
from tfsom.som.metrics import METRICS
from tfsom.som.neighborhoods import Smoothing
from tfsom.som.options import Options
from tfsom.som.parameters import Parameters
from tfsom.som.space import Space
from tfsom.som.targets import Means
from tfsom.som.training import epoch, init, schedules, subspace, trainer
from tfsom.som.training.batch import BatchTrainer
from tfsom.som.training.epoch import Rule, Step, Units
from tfsom.som.training.pca import principal_axes

RANK, AXES_ROWS = 128, 10_000
FULL_EPOCHS, LEAST_UNFOLDING_EPOCHS = 3, 3
PROBE_ROWS = 2000
# Beyond this and its inverse, float32 cannot hold the square of a value.
FLOAT32_RANGE = 1e12

_update = graphs.lean(epoch.update)


class State(NamedTuple):
    projected: Any  # the state of the map in the subspace, if the fit has one
    units: Units  # in all features, as z; empty while the map is in the subspace
    earlier: Units  # those that a `partial_fit` began with; else empty


class SparseTrainer(Trainer):
    """z is x with its feature weights and, for the cosine, of length 1. It is never centred."""

    def __init__(self, options: Options, request: Request) -> None:
        self.request, self.earlier, rows = request, request.earlier, request.rows
        self.options = options = self.earlier.options if self.earlier else options
        if options.standardize is True or options.algorithm == "online" or rows.shared_by:
            raise DataError(
                "Sparse rows take the batch algorithm without `standardize=True`, and all workers "
                "must have the same ones. Weigh features by `feature_weights`."
            )
        assert isinstance(rows, ArrayRows)
        self.metric, width = METRICS[options.metric], rows.features.width
        self.scaling = Scaling.identity(width), Limits.open(np.zeros(width))
        if self.earlier:
            self.scaling = self.earlier.scaling, self.earlier.limits
        space = Space.of(
            self.metric, rows.features, *self.scaling, options.weights_of(rows.features)
        )
        sparse.check(space)
        # A feature of weight 0 is still averaged.
        self.steers = None if space.share.all() else space.share > 0
        self.factor = None if space.factor is None else np.where(space.factor > 0, space.factor, 1)
        self.given = rows
        self.rows = self._embedded(rows)
        self.dtype = self.rows.data.x.dtype
        self.probe = sampling.fixed_sample(self.rows, PROBE_ROWS).data
        self.unfolding, self.projection, self.layout = 0, None, request.layout
        if not self.earlier and isinstance(options.init, str):
            enough = request.epochs >= FULL_EPOCHS + LEAST_UNFOLDING_EPOCHS and not options.exact
            self.unfolding = request.epochs - FULL_EPOCHS if enough else 0
            self.projection = self._project()
            self.layout = self.projection.layout
            self.options = options.sized(*self.layout["size"]) if self.layout else options
        self.grid = self.options.grid
        trainer.check_room(self.grid.units, width)
        smoothing = Smoothing.of(options.neighborhood_function, self.grid, self.dtype)
        share = None if self.steers is None else self.steers.astype(self.dtype)
        self.rule = Rule(self.metric, share, True, target=Means(), smoothing=smoothing)
        self._last: tuple[Any, Any] = None, None

    def preview(self) -> ArrayRows:
        return sampling.fixed_sample(self.given, trainer.PREVIEW_ROWS)

    def start(self) -> State:
        none = Units(tf.zeros([0, 0], self.dtype), tf.zeros([0, 1], self.dtype))
        if self.projection:
            return State(self.projection.start(), none, none)
        if self.earlier:
            units = self._units(self.earlier.codebook, self.earlier.mass)
            return State(None, units, units)
        codebook = in_order_of(self.given.features, "init", self.options.init)
        return State(None, self._units(codebook, np.zeros(len(codebook))), none)

    def adopt(self, state: State, parameters: Parameters) -> State:
        return state._replace(units=self._units(parameters.codebook, parameters.mass))

    def run(self, state: State, first: int, last: int) -> tuple[State, list[Logs]]:
        if self.projection and first < self.unfolding and not len(state.units.w):
            projected, logs = self.projection.run(state.projected, first, min(last, self.unfolding))
            return state._replace(projected=projected), logs
        radii, rates = schedules.schedule(self.options, self.request.epochs)
        settles = self.earlier or (self.unfolding and first >= self.unfolding)
        radius, rate = (self.options.final_radius, 1) if settles else (radii[first], rates[first])
        state = self._epoch(state, Step(radius, rate, 1, bool(self.earlier)))
        errors = quality.as_logs(self._errors(state.units.w))
        return state, [errors | {"radius": float(radius), "learning_rate": float(rate)}]

    def finish(self, state: State, epochs: int) -> State:
        if len(state.units.w) or not (epochs and self.projection):
            return state
        return self._epoch(state, Step(self.projection.course.radii[epochs - 1], 1, 1, 0))

    def parameters(self, state: State) -> Parameters:
        w, mass = self._in_all_features(state)
        squared = self._errors(w).squared
        if self.earlier:
            new = len(self.rows) / (len(self.rows) + trainer.SENSITIVITY_ROWS)
            squared = new * squared - (1 - new) / float(self.earlier.sensitivity)
        sensitivity = np.float64(self.options.output_sensitivity or -1 / (squared or 1))
        codebook = tf.cast(w, tf.float64)
        codebook = codebook if self.factor is None else codebook / self.factor
        own = codebook, sensitivity, np.asarray(mass, float)[:, 0], *self.scaling
        return Parameters(
            *own,
            trainer.annotations_after(self.request, self.given),
            self.options,
            self.given.features,
        )

    def _embedded(self, rows: ArrayRows) -> ArrayRows:
        """z, without the rows that have no weight or no direction."""
        x, _, weight, _ = rows.data.weighed()
        values = x.data if self.factor is None else x.data * self.factor[x.indices]
        z = Matrix((values.astype(float), x.indices, x.indptr), x.shape)
        lengths = np.sqrt(self._steering(z).power(2).sum(axis=1))
        if self.metric.directional:
            z.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(z.indptr))
            weight = weight * (lengths > 0)
            if not weight.any():
                raise quality.nothing_to_measure()
        sizes = np.abs(z.data).max(initial=0), weight.max()
        if not self.options.exact and all(1 / FLOAT32_RANGE < own < FLOAT32_RANGE for own in sizes):
            z = z.astype(np.float32)
        given = None if rows.data.weight is None else weight
        return rows.replace(Batch(z, None, given)).where(weight > 0)

    def _steering(self, z: Matrix) -> Matrix:
        if self.steers is None:
            return z
        return Matrix((z.data * self.steers[z.indices], z.indices, z.indptr), z.shape)

    def _project(self) -> "_Projection":
        z, rng = self._steering(self.rows.data.x), self.request.rng
        sample = z[rng.permutation(len(z))[:AXES_ROWS]]
        self.axes = principal_axes(sample, RANK, iterations=2)
        columns = np.ascontiguousarray(self.axes.T)
        self.inside = np.concatenate(sparse.by_blocks(lambda block: block @ columns, z, RANK))
        beyond = np.maximum(z.power(2).sum(axis=1) - np.vecdot(self.inside, self.inside), 0)
        if self.metric.directional:
            # Every row needs a direction, and its unit's is soon corrected.
            self.inside[~self.inside.any(axis=1), 0] = 1e-6
        rows = ArrayRows(Batch(self.inside, None, self.rows.data.weight), Features(len(self.axes)))
        rows.check()
        options = dataclasses.replace(self.options, standardize=False, feature_weights=None)
        if options.m is None:
            sample = sampling.fixed_sample(self.given, init.SAMPLE_ROWS).data.x
            size = init.own_size(self.request, sample)
            options = options.sized(*size)
        projection = _Projection(
            options, dataclasses.replace(self.request, rows=rows, epochs=self.unfolding)
        )
        projection.beyond = beyond
        projection.layout = {} if self.options.m else {"size": size}
        return projection

    def _units(self, codebook: Any, mass: Any) -> Units:
        w = np.asarray(codebook) * (1 if self.factor is None else self.factor)
        w = self.metric.constrained(tf.constant(w, self.dtype), self.rule.share)
        return Units(w, tf.constant(np.asarray(mass)[:, None], self.dtype))

    def _in_all_features(self, state: State) -> Units:
        if len(state.units.w) or not self.projection:
            return state.units
        own = self.projection.parameters(state.projected)
        w = tf.constant(own.codebook.astype(self.dtype) @ self.axes)
        return Units(w, tf.constant(own.mass[:, None], self.dtype))

    def _epoch(self, state: State, step: Step) -> State:
        z, _, weight, _ = self.rows.data.weighed()
        if len(state.units.w) or not self.projection:
            bmus, start = self._search(z, state.units.w)[0][:, 0], state.units
        else:
            bmus = self.projection.parameters(state.projected).bmus(self.inside)
            start = self._in_all_features(state)
        if self.earlier:
            # A unit without rows counts as having one, or it would jump to any new row.
            start = state.earlier._replace(mass=tf.maximum(state.earlier.mass, weight.mean()))
        shape = self.grid.units, len(z)
        members = scipy.sparse.csr_array((weight.astype(z.dtype), (bmus, np.arange(len(z)))), shape)
        total = members @ z
        total = scipy.sparse.hstack(
            [total, scipy.sparse.csr_array(members.sum(axis=1)[:, None])]
        ).toarray()
        units = _update(start, total, Step(*np.array(step, self.dtype)), self.rule)
        if self.earlier:
            units = units._replace(mass=state.earlier.mass + units.mass - start.mass)
        return state._replace(units=units)

    def _search(self, z: Matrix, w: tf.Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Each row's two best units, and its squared distance."""
        if self._last[0] is not w:
            steering = w if self.steers is None else w * self.rule.share
            self._last = w, sparse.Table(steering, self.metric.directional)
        return self._last[1].match(self._steering(z))

    def _errors(self, w: tf.Tensor) -> quality.Errors:
        return quality.errors([self.probe], self.grid, lambda z, _: self._search(z, w))


class _Projection(BatchTrainer):
    """The map of the projected rows. It logs their errors in all features."""

    beyond: np.ndarray  # each row's squared distance from the subspace

    def _squared(self, state: trainer.State, chosen: np.ndarray, found: Any) -> np.ndarray:
        found = super()._squared(state, chosen, found)
        return subspace.in_all_features(self.metric, found, self.beyond[chosen])
