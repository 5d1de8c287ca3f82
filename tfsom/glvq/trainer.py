"""One fit of a GLVQ model: the rows, their split, the start and the solver."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from tfsom.core import checks, graphs, labels, replicas, sampling, scaling, training
from tfsom.core.calibration import CALIBRATION_ROWS
from tfsom.core.checks import DataError
from tfsom.core.features import in_order_of
from tfsom.core.rows import ArrayRows, Batch, Rows
from tfsom.glvq import lbfgs, metrics, solvers, starts

if TYPE_CHECKING:
    from tfsom.glvq.model import GLVQ

# With more values than this, mini-batches reach a good model sooner than L-BFGS.
FULL_BATCH_VALUES = 2**22
LARGE_DATA_EPOCHS = 8
PREVIEW_ROWS = 2000


class GLVQTrainer(training.Trainer):
    """A fit afresh or, if `partial`, more mini-batches for the model as it is."""

    def __init__(self, model: "GLVQ", request: training.Request) -> None:
        self.model, self.options, self.request = model, model.options, request
        self.rng, self.towers = request.rng, replicas.Towers(model.distribute_strategy)
        self.held, self.holds_all = sampling.hold(request.rows, 1, self.rng.spawn(1)[0])
        everything = self.held if self.holds_all else request.rows
        self.classes, self.factors = model._find_classes(everything, request)
        self.layout = {"classes": self.classes}
        self.scaling = model.scaling.read() if request.resumes else self._scaling(self.held)
        self.rows, self.validation = self._split(self._prepared(self.held))
        self.prototype_classes = model._prototype_classes(self.classes)
        small = self.holds_all and self.rows.data.x.size <= FULL_BATCH_VALUES
        wanted = self.options.solver == "lbfgs" or (self.options.solver == "auto" and small)
        self.uses_lbfgs = wanted and not self.options.sets_steps and not request.partial
        self._check_room()
        self.prototypes, self.placed = self._first_prototypes()
        self.recent = model._with_recent(self._calibration_rows(), request.resumes)
        if not (small or self.uses_lbfgs or request.epochs_given):
            self.epochs = LARGE_DATA_EPOCHS
        if not request.partial:
            self.keep_best = training.KeepBest(self.options.stop_by, self.options.min_delta)
        self.resident: Batch | None = None

    def preview(self) -> ArrayRows:
        return sampling.fixed_sample(self.held, PREVIEW_ROWS)

    def start(self) -> None:
        model, options, resumes = self.model, self.options, self.request.resumes
        model.scaling.write(self.scaling)
        model.placed.assign(self.placed)
        model.layer.prototypes.assign(self.prototypes)
        if model.layer.omega is not None and not resumes:
            shape = tuple(model.layer.omega.shape)
            model.layer.omega.assign(starts.first_omega(shape, self.prototypes, self.rng))
        self.contest = model._contest()
        self.full_batch, weights = None, model.layer.weights
        if self.uses_lbfgs:
            self.full_batch = solvers.FullBatch(self.towers, weights, self.contest, self.rows)
            model._minibatches = None
        elif not resumes or model._minibatches is None:
            model._minibatches = solvers.MiniBatches(model.distribute_strategy, weights, options)
        # For Keras' callbacks that set the learning rate.
        model.optimizer = model._minibatches.optimizer if options.sets_steps else None

    def state(self) -> list[np.ndarray]:
        return (self.full_batch or self.model._minibatches).state()

    def resume(self, epoch: int, state: list[np.ndarray]) -> None:
        (self.full_batch or self.model._minibatches).resume(state)

    def run_epoch(self, epoch: int) -> training.Logs:
        logs = self.full_batch.run_epoch() if self.full_batch else self._minibatch_epoch(epoch)
        if self.validation is not None:
            batches, weights = self.validation.batches(), self.model.layer.weights
            measured = solvers.measure(self.towers, batches, self.contest, weights)
            logs |= training.as_validation(measured)
        return logs

    def calibrate(self) -> None:
        self.model._fit_sharpness(self.recent)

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
        return sample._replace(x=sample.x * scale + mean)

    def _minibatch_epoch(self, epoch: int) -> training.Logs:
        solver, request = self.model._minibatches, self.request
        # With one class met so far, there is no rival to move away from.
        if self.placed.sum() < 2:
            return {"loss": 0.0, "accuracy": 1.0}
        if not self.options.sets_steps and not request.partial:
            cosine = (1 + np.cos(np.pi * epoch / (self.epochs or request.epochs))) / 2
            solver.optimizer.learning_rate = solvers.DEFAULT_RATE * cosine
        # A stream may be sorted, so each epoch takes a fresh random sample of all of it.
        rng = request.rng_of(epoch)
        if epoch and not self.holds_all and self.validation is None:
            self.rows = self._prepared(sampling.hold(request.rows, 1, rng.spawn(1)[0])[0])
            self.resident = None
        self.resident = self.resident or Batch(*map(graphs.as_tensor, self.rows.data))
        size = request.step_rows(len(self.rows))
        return solver.run_epoch(self.resident, self.contest, size, rng)

    def _scaling(self, rows: Rows) -> scaling.Scaling:
        # One factor for all features changes no ratio of distances, and spares the solvers any
        # tuning. But a user's own steps are meant in the data's units.
        raw = not self.options.standardize
        found = scaling.moments(self.towers, rows.batches()).scaling(shared=raw)
        if raw and self.options.sets_steps:
            return found._replace(scale=np.ones_like(found.scale))
        return found

    def _prepared(self, rows: ArrayRows) -> ArrayRows:
        """Scaled float32 rows with class positions, without those of weight 0."""
        _, y, weight = self.model._encoded(rows.data, self.classes, self.factors)
        x = np.concatenate([_scaled(self.scaling, piece.x) for piece in rows.batches()])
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
        x, y, weight = self.rows.data
        method = self.options.initialize_by
        if self.request.resumes:
            prototypes, placed = self.model.layer.prototypes.numpy(), self.model.placed.numpy() > 0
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
                prototypes[slots] = starts.place(method, x[own], weight[own], len(slots), self.rng)
                placed[label] = True
        return prototypes, placed

    def _given(self, prototypes: Any, names: Any) -> np.ndarray:
        prototypes = in_order_of(self.held.features, "initialize_by", prototypes)
        order = np.argsort(labels.encode(names, self.classes), kind="stable")
        return self.scaling(prototypes[order]).numpy()


@graphs.traced
def _scaled(scale: scaling.Scaling, x: tf.Tensor) -> tf.Tensor:
    return graphs.map_rows(
        lambda block: scale(block, tf.float32), x, 8 * tf.shape(x)[1], tf.float32
    )
