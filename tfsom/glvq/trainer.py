"""One fit of a GLVQ model: the rows, their split, the start and the solver."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import blocks, checks, graphs, labels, scaling, standardize
from tfsom.core.calibration import CALIBRATION_ROWS, CalibrationRows
from tfsom.core.checks import DataError
from tfsom.core.classifier import encoded, find_classes
from tfsom.core.data import sampling
from tfsom.core.data.arrays import ArrayRows
from tfsom.core.data.matrices import in_order_of
from tfsom.core.data.rows import Batch
from tfsom.core.distribute import replicas
from tfsom.core.limits import Limits
from tfsom.core.training.optimizer import Adam, Descent, KerasOptimizer
from tfsom.core.training.trainer import Logs, Request, Stopping, Trainer, as_validation
from tfsom.glvq import cost, init, lbfgs, metrics, solvers
from tfsom.glvq.options import Options
from tfsom.glvq.parameters import Continuation, Parameters

# With more values than this, mini-batches reach a good model sooner than L-BFGS.
FULL_BATCH_VALUES = 2**22
LARGE_DATA_EPOCHS = 8
PREVIEW_ROWS = 2000


class GLVQTrainer(Trainer):
    """A fit afresh or, if `partial`, more mini-batches. Its state is a `Descent`."""

    def __init__(self, options: Options, request: Request) -> None:
        self.options, self.request, self.earlier = options, request, request.earlier
        self.rng, self.towers = request.rng, replicas.Towers(request.strategy)
        self.held, self.holds_all = sampling.hold(request.rows, 1, self.rng.spawn(1)[0])
        everything = self.held if self.holds_all else request.rows
        self.classes, self.factors = find_classes(everything, request, options.class_weight)
        self.layout = {"classes": self.classes}
        self.scaling, self.limits = self._scaling()
        self.rows, self.validation = self._split(self._prepared(self.held))
        self.prototype_classes = options.prototype_classes(self.classes)
        small = self.holds_all and self.rows.data.x.size <= FULL_BATCH_VALUES
        wanted = self.options.solver == "lbfgs" or (
            self.options.solver == "auto" and small and not request.sets_rate
        )
        self.uses_lbfgs = wanted and not self.options.sets_steps and not request.partial
        self.takes_steps = not self.uses_lbfgs
        self._check_room()
        self.prototypes, self.placed = self._first_prototypes()
        dense = cost.suits_dense(
            self.prototypes, self.prototype_classes, options.relevance == "local"
        )
        self.rivalry = cost.Rivalry.of(self.prototype_classes, self.placed, options.slope, dense)
        self.before = (
            self.earlier.continuation
            if self.earlier
            else Continuation((), CalibrationRows(from_start=True))
        )
        self.calibration = self.before.calibration.then(self._calibration_rows())
        self.optimizer: Adam | KerasOptimizer = Adam()
        if not (small or self.uses_lbfgs or request.epochs_given):
            self.epochs = LARGE_DATA_EPOCHS
        if not request.partial:
            self.stopping = Stopping(self.options.stop_by, self.options.min_delta)
        self.resident = self.towers.place(self.rows.data)
        self.held_out = self.validation and self.towers.place(self.validation.data)

    def preview(self) -> ArrayRows:
        return sampling.fixed_sample(self.held, PREVIEW_ROWS)

    def start(self) -> Descent:
        options, weights = (
            self.options,
            (self.prototypes, *(self.earlier.weights[1:] if self.earlier else ())),
        )
        shape = metrics.omega_shape(options.relevance, options.rank, *self.prototypes.shape)
        if shape and not self.earlier:
            weights += (init.first_omega(shape, self.prototypes, self.rng),)
        if self.uses_lbfgs:
            return Descent(weights, solvers.lbfgs_slots(weights))
        if options.sets_steps:
            self.optimizer = self.before.optimizer or KerasOptimizer(
                options.optimizer or "adam", options.learning_rate, weights, self.request.strategy
            )
            self.keras_optimizer = self.optimizer.keras
        else:
            self.offer_rate(self.request, solvers.DEFAULT_RATE)
        state = Descent(weights, self.before.slots or self.optimizer.start(weights))
        self.resume(state, 0)
        return state

    def resume(self, state: Descent, epoch: int) -> None:
        if isinstance(self.optimizer, KerasOptimizer):
            self.optimizer.resume(state.slots)

    def adopt(self, state: Descent, parameters: Parameters) -> Descent:
        weights = parameters.weights
        return Descent(weights, solvers.lbfgs_slots(weights) if self.uses_lbfgs else state.slots)

    def run(self, state: Descent, first: int, last: int) -> tuple[Descent, list[Logs]]:
        if self.uses_lbfgs:
            state, logs = solvers.lbfgs_epoch(state, self.resident, self.rivalry)
        else:
            state, logs = self._minibatch_epoch(state, first)
        if self.held_out:
            logs |= as_validation(solvers.measure(self.held_out, self.rivalry, state.weights))
        return state, [logs]

    def parameters(self, state: Descent) -> Parameters:
        continuation = Continuation(calibration=self.calibration)
        if self.request.partial:
            kept = self.optimizer if isinstance(self.optimizer, KerasOptimizer) else None
            continuation = Continuation(state.slots, self.calibration, kept)
        own = state.weights, np.int32(self.placed), 1.0, self.scaling, self.limits, continuation
        model = Parameters(*own, self.classes, self.prototype_classes, self.options.slope)
        earlier = self.earlier.sharpness if self.earlier else 1
        return model._replace(sharpness=self.calibration.sharpness(model.scores, earlier))

    def _check_room(self) -> None:
        shape = len(self.prototype_classes), self.held.features.width
        omega = metrics.omega_shape(self.options.relevance, self.options.rank, *shape)
        values = math.prod(shape) + math.prod(omega or [0])
        copies = 2 * lbfgs.MEMORY if self.uses_lbfgs else 4
        remedy = "Use fewer prototypes, or a lower `rank`."
        checks.room_for(f"Training {values:,} weights", 8.0 * copies * values, remedy)

    def _calibration_rows(self) -> Batch:
        """A sample of rows that the prototypes will not see, if there are any."""
        rows = self.validation or self.rows
        if given := self.request.validation:
            rows = self._prepared(sampling.hold(given, 1, np.random.default_rng(0))[0])
        sample = sampling.fixed_sample(rows, CALIBRATION_ROWS).data
        mean, scale = map(np.asarray, self.scaling)
        return sample._replace(x=self.limits.expanded(sample.x * scale + mean))

    def _minibatch_epoch(self, state: Descent, epoch: int) -> tuple[Descent, Logs]:
        request, rate = self.request, solvers.DEFAULT_RATE
        # With one class met so far, there is no rival to move away from.
        if self.placed.sum() < 2:
            return state, {"loss": 0.0, "accuracy": 1.0}
        if not request.partial:
            rate *= (1 + np.cos(np.pi * epoch / (self.epochs or request.epochs))) / 2
        # A stream may be sorted, so each epoch takes a fresh random sample of all of it.
        rng = request.rng_of(epoch)
        if epoch and not self.holds_all and self.validation is None:
            self.rows = self._prepared(sampling.hold(request.rows, 1, rng.spawn(1)[0])[0])
            self.resident = self.towers.place(self.rows.data)
        steps = rng.permutation(len(self.rows)), request.step_rows(len(self.rows)), self.rate(rate)
        return solvers.minibatch_epoch(state, self.resident, self.rivalry, self.optimizer, *steps)

    def _scaling(self) -> tuple[scaling.Scaling, Limits]:
        rows, option = self.request.rows, self.options.standardize
        if self.earlier:
            return self.earlier.scaling.as_arrays(), self.earlier.limits.as_arrays()
        if option == standardize.AUTO:
            return standardize.robust(rows, self.held, self.request.partial)
        moments, limits = standardize.plain(self.towers, self.held, rows.extremes)
        # One factor for all features changes no ratio of distances, and spares the solvers any
        # tuning. But a user's own steps are meant in the data's units.
        found = moments.scaling(rows.features, shared=not option)
        if self.options.sets_steps and not option:
            return found._replace(scale=np.ones_like(found.scale)), limits
        return found, limits

    def _prepared(self, rows: ArrayRows) -> ArrayRows:
        """Scaled float32 rows with class positions, without those of weight 0."""
        _, y, weight, _ = encoded(rows.data, self.classes, self.factors)
        x = np.concatenate(
            [_scaled(self.scaling, self.limits.compressed(piece.x)) for piece in rows.batches()]
        )
        # One call of `partial_fit` sees only some rows, so its weights count as they are.
        data = Batch(x, y, weight if self.request.partial else weight / weight[weight > 0].mean())
        return rows.replace(data).where(weight > 0)

    def _split(self, rows: ArrayRows) -> tuple[ArrayRows, ArrayRows | None]:
        """Training rows, and the same share of each class for validation."""
        share, request = self.options.validation_share, self.request
        if not share or request.partial or request.validation is not None:
            return rows, None
        held_out = np.zeros(len(rows), bool)
        for label in range(len(self.classes)):
            own = self.rng.permutation(np.flatnonzero(rows.data.y == label))
            held_out[own[: min(round(share * len(own)), max(len(own) - 1, 0))]] = True
        if not held_out.any():
            raise DataError(
                f"`validation_set_percentage` leaves none of {len(rows)} rows to validate."
            )
        return rows.where(~held_out), rows.where(held_out)

    def _first_prototypes(self) -> tuple[np.ndarray, np.ndarray]:
        """The prototypes, and which classes have any yet: `partial_fit` may meet some late."""
        x, y, weight, _ = self.rows.data
        method = self.options.initialize_by
        if self.earlier:
            prototypes, placed = self.earlier.weights[0].numpy(), self.earlier.placed.numpy() > 0
        elif not isinstance(method, str):
            return self._given(*method), np.ones(len(self.classes), bool)
        else:
            prototypes = np.zeros((len(self.prototype_classes), x.shape[1]))
            placed = np.zeros(len(self.classes), bool)
        for label in np.flatnonzero(~placed):
            own, slots = np.flatnonzero(y == label), np.flatnonzero(self.prototype_classes == label)
            if len(own) < len(slots) and not self.request.partial:
                raise DataError(
                    f"The class {self.classes.tolist()[label]!r} has {len(own)} rows to train on, "
                    f"too few for its {len(slots)} prototypes."
                )
            if len(own):
                prototypes[slots] = init.place(method, x[own], weight[own], len(slots), self.rng)
                placed[label] = True
        return prototypes, placed

    def _given(self, prototypes: Any, names: Any) -> np.ndarray:
        prototypes = in_order_of(self.held.features, "initialize_by", prototypes)
        order = np.argsort(labels.encode(names, self.classes), kind="stable")
        return self.scaling(self.limits.compressed(prototypes[order])).numpy()


@graphs.traced
def _scaled(scale: scaling.Scaling, x: tf.Tensor) -> tf.Tensor:
    return blocks.map_rows(
        lambda block: scale(block, tf.float32), x, 8 * tf.shape(x)[1], tf.float32
    )
