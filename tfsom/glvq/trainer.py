"""One fit of a GLVQ model: the rows, their split, the start and the solver."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import blocks, calibration, checks, graphs, labels, scaling, standardize
from tfsom.core.calibration import CALIBRATION_ROWS, Outcomes
from tfsom.core.checks import DataError
from tfsom.core.classifier import encoded, find_classes
from tfsom.core.data import sampling
from tfsom.core.data.arrays import ArrayRows
from tfsom.core.data.matrices import in_order_of
from tfsom.core.data.rows import Batch
from tfsom.core.distribute import replicas, workers
from tfsom.core.limits import Limits
from tfsom.core.training.optimizer import Adam, Descent, KerasOptimizer
from tfsom.core.training.trainer import Logs, Request, Stopping, Trainer, as_validation
from tfsom.glvq import cost, init, lbfgs, metrics, solvers, trials
from tfsom.glvq.growing import with_classes
from tfsom.glvq.options import Options
from tfsom.glvq.parameters import Continuation, Parameters
from tfsom.glvq.rehearsal import Summary

# With more values than this, mini-batches reach a good model sooner than L-BFGS.
FULL_BATCH_VALUES = 2**22
LARGE_DATA_EPOCHS = 8
PREVIEW_ROWS = 2000
# So many rows can spare some for calibration, and need no trial of the model's size.
MANY_ROWS = 40_000
# Where it overlaps others, a class of under this share of the largest would be given up.
MINORITY = 0.5


class GLVQTrainer(Trainer):
    """A fit afresh or, if `partial`, more mini-batches. Its state is a `Descent`."""

    def __init__(self, options: Options, request: Request) -> None:
        self.options, self.request, self.earlier = options, request, request.earlier
        self.rng, self.towers = request.rng, replicas.Towers(request.strategy)
        self.held, self.holds_all = sampling.hold(request.rows, 1, self.rng.spawn(1)[0])
        everything = self.held if self.holds_all else request.rows
        found = find_classes(everything, request, options.class_weight, options.given_labels)
        self.classes, self.factors = found
        self.scaling, self.limits = self._scaling()
        self.rows, self.validation = self._split(self._prepared(self.held))
        _, y, weight, _ = self.rows.data
        as_they_are = not (request.partial or request.class_weight or options.class_weight)
        share = MINORITY if options.chooses_counts else calibration.RARE
        self.rare = calibration.rare_classes(y, weight, share) if as_they_are else np.zeros(0, int)
        self.boosts = _boosts(np.bincount(y, weight, len(self.classes)), self.rare)
        self.reach = calibration.reach(
            scaling.Scaling.identity(self.held.features.width), self.rows.data.x
        )
        self.prototype_classes, self.judged, self.outcomes = self._size_and_outcomes()
        self.layout: dict[str, Any] = {"classes": self.classes}
        if options.chooses_counts:
            self.layout["counts"] = np.bincount(self.prototype_classes).tolist()
        small = self.holds_all and self.rows.data.x.size <= FULL_BATCH_VALUES
        wanted = self.options.solver == "lbfgs" or (
            self.options.solver == "auto" and small and not request.sets_rate
        )
        self.uses_lbfgs = wanted and not self.options.sets_steps and not request.partial
        self.takes_steps = not self.uses_lbfgs
        self._check_room(self.prototype_classes, 2 * lbfgs.MEMORY if self.uses_lbfgs else 4)
        self.before = (
            self.earlier.continuation if self.earlier else Continuation((), Outcomes(None, True))
        )
        self.weights, self.placed, self.summary = self._first_weights()
        dense = cost.suits_dense(
            self.weights[0], self.prototype_classes, options.relevance == "local"
        )
        self.rivalry = cost.Rivalry.of(self.prototype_classes, self.placed, options.slope, dense)
        self.optimizer: Adam | KerasOptimizer = Adam()
        if not (small or self.uses_lbfgs or request.epochs_given):
            self.epochs = LARGE_DATA_EPOCHS
        if not request.partial:
            self.stopping = Stopping(self.options.stop_by, self.options.min_delta)
        self._place(self.rows, self.rng)
        self.held_out = self.validation and self.towers.place(self.validation.data)

    def preview(self) -> ArrayRows:
        return sampling.fixed_sample(self.held, PREVIEW_ROWS)

    def start(self) -> Descent:
        options, weights = self.options, self.weights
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
            # The cost is a ratio of distances, and stays finite for prototypes far from all rows.
            if self.options.sets_steps and np.abs(state.weights[0]).max() > 1e9 * self.reach:
                logs["loss"] = np.nan
        if self.held_out:
            logs |= as_validation(solvers.measure(self.held_out, self.rivalry, state.weights))
        return state, [logs]

    def parameters(self, state: Descent) -> Parameters:
        own = state.weights, np.int32(self.placed), None, self.scaling, self.limits, Continuation()
        model = Parameters(*own, self.classes, self.prototype_classes, self.options.slope)
        latest = self.outcomes or self._scored(model, self.judged)
        if not self.request.partial:
            return model._replace(
                calibration=Outcomes(latest).calibration(self.reach, None, self.rare)
            )
        outcomes, earlier = (
            self.before.outcomes.then(latest),
            self.earlier and self.earlier.calibration,
        )
        kept = self.optimizer if isinstance(self.optimizer, KerasOptimizer) else None
        return model._replace(
            calibration=outcomes.calibration(self.reach, earlier),
            continuation=Continuation(state.slots, outcomes, self.summary, kept),
        )

    def _check_room(self, prototype_classes: np.ndarray, copies: int) -> None:
        shape = len(prototype_classes), self.held.features.width
        omega = metrics.omega_shape(self.options.relevance, self.options.rank, *shape)
        values = math.prod(shape) + math.prod(omega or [0])
        remedy = "Use fewer prototypes, or a lower `rank`."
        checks.room_for(f"Training {values:,} weights", 8.0 * copies * values, remedy)

    def _size_and_outcomes(self) -> tuple[np.ndarray, Batch, Batch | None]:
        """The class of each prototype, the rows to calibrate on, and any scores that they have.

        Those scores are from models that have not seen the rows. Without them, the fit's own serve.
        """
        options, request, x = self.options, self.request, self.rows.data.x
        counts = self._counts()
        unseen = self.validation
        if given := request.validation:
            unseen = self._prepared(sampling.hold(given, 1, np.random.default_rng(0))[0])
        candidates, outcomes = [counts], None
        large = len(x) >= MANY_ROWS or (x.size > FULL_BATCH_VALUES and len(x) >= MANY_ROWS / 4)
        if options.chooses_counts and not (request.partial or large) and counts.max() > 1:
            candidates = [np.ones_like(counts), counts]
        weights_a_row = counts.sum() * x.shape[1] / len(x)
        may_overfit = options.chooses_counts or weights_a_row > (0.5 if len(x) < 1000 else 2)
        needs_unseen = may_overfit and not (unseen or request.partial) and request.epochs > 0
        if needs_unseen and large and not len(self.rare):
            self.rows, unseen = self._held_out(self.rows, min(0.05, CALIBRATION_ROWS / len(x)))
        elif (needs_unseen and not large) or candidates[1:]:
            self._check_room(np.repeat(np.arange(len(counts)), counts), 2 * lbfgs.MEMORY)
            some = sampling.fixed_sample(
                self.rows, FULL_BATCH_VALUES // x.shape[1] + 200
            ).data.weighed()
            counts, outcomes = trials.Trials(options, some, self.boosts, request.seed).best(
                candidates
            )
            counts = workers.from_chief(request.strategy, counts)
        classes = np.repeat(np.arange(len(counts)), counts)
        judged = calibration.sample(unseen or self.rows, self.rare)
        if self.earlier:
            self.earlier = with_classes(self.earlier, self.classes, classes)
            known = judged.take(np.flatnonzero(np.asarray(self.earlier.placed)[judged.y] > 0))
            outcomes = self._scored(self.earlier, known) if len(known.x) else None
        return classes, judged, None if unseen else outcomes

    def _counts(self) -> np.ndarray:
        """The prototypes of each class: as given, or the most that it may get."""
        if not self.options.chooses_counts:
            return np.bincount(self.options.prototype_classes(self.classes))
        rows, width = (
            np.bincount(self.rows.data.y, minlength=len(self.classes)),
            self.held.features.width,
        )
        counts = trials.most_counts(rows, self.options, width, self.request.partial)
        if self.earlier:
            counts[labels.encode(self.earlier.classes, self.classes)] = np.bincount(
                self.earlier.prototype_classes
            )
        return counts

    def _scored(self, model: Parameters, rows: Batch) -> Batch:
        """With the model's scores in place of the scaled rows."""
        width = self.held.features.width
        plain = model._replace(
            scaling=scaling.Scaling.identity(width), limits=Limits.open(np.zeros(width))
        )
        return rows._replace(x=plain.scores(rows.x).numpy())

    def _place(self, rows: ArrayRows, rng: np.random.Generator) -> None:
        """Put the rows that the steps take on the towers."""
        data = rows.data
        if len(self.rare):
            data = data._replace(weight=data.weight * self.boosts[data.y])
        if self.summary:
            data = self.summary.rehearsed(data, self.prototype_classes, rng)
        self.resident, self.count = self.towers.place(data), len(data.x)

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
            self._place(self._prepared(sampling.hold(request.rows, 1, rng.spawn(1)[0])[0]), rng)
        steps = rng.permutation(self.count), request.step_rows(self.count), self.rate(rate)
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
        return self._held_out(rows, share)

    def _held_out(self, rows: ArrayRows, share: float) -> tuple[ArrayRows, ArrayRows]:
        held_out = np.zeros(len(rows), bool)
        for label in range(len(self.classes)):
            own = self.rng.permutation(np.flatnonzero(rows.data.y == label))
            held_out[own[: min(round(share * len(own)), max(len(own) - 1, 0))]] = True
        if not held_out.any():
            raise DataError(
                f"`validation_set_percentage` leaves none of {len(rows)} rows to validate."
            )
        return rows.where(~held_out), rows.where(held_out)

    def _first_weights(self) -> tuple[tuple[Any, ...], np.ndarray, Summary | None]:
        """Also which classes have prototypes yet, since `partial_fit` may meet some late."""
        options, rows, classes = self.options, self.rows.data, self.prototype_classes
        method, counts = options.initialize_by, np.bincount(rows.y, minlength=len(self.classes))
        placed = (
            np.asarray(self.earlier.placed) > 0 if self.earlier else np.zeros(len(counts), bool)
        )
        if self.earlier or isinstance(method, str):
            for label in (
                np.flatnonzero(counts < np.bincount(classes)) if not self.request.partial else []
            ):
                raise DataError(
                    f"The class {self.classes.tolist()[label]!r} has {counts[label]} rows to train "
                    f"on, too few for its {np.sum(classes == label)} prototypes."
                )
            new = ~placed & (counts > 0)
            prototypes = init.place_classes(method, rows, classes, np.flatnonzero(new), self.rng)
        else:
            prototypes, new = self._given(*method), ~placed
        if self.earlier:
            earlier, *omega = self.earlier.weights
            weights = np.where(new[classes, None], prototypes, earlier), *omega
        else:
            weights = init.with_omega(prototypes, options.relevance, options.rank, self.rng)
        summary = self.before.summary
        if (
            self.request.partial
            and not (self.earlier or options.sets_steps)
            and method == "class-mean"
        ):
            summary = Summary(np.zeros(len(classes)), 0 * prototypes, 0 * prototypes)
        if summary:
            start = summary._replace(mean=np.where(new[classes, None], prototypes, summary.mean))
            summary = start.after(rows, classes)
            # Steps are small, so a prototype also follows the mean of its rows.
            weights = weights[0] + summary.mean - start.mean, *weights[1:]
        return weights, placed | new, summary

    def _given(self, prototypes: Any, names: Any) -> np.ndarray:
        prototypes = in_order_of(self.held.features, "initialize_by", prototypes)
        order = np.argsort(labels.encode(names, self.classes), kind="stable")
        return self.scaling(self.limits.compressed(prototypes[order])).numpy()


def _boosts(totals: np.ndarray, rare: np.ndarray) -> np.ndarray:
    """Rare classes train with the weight of the largest. The calibration's offsets undo that."""
    factors = np.ones(len(totals))
    factors[rare] = totals.max() / totals[rare]
    return factors


@graphs.traced
def _scaled(scale: scaling.Scaling, x: tf.Tensor) -> tf.Tensor:
    return blocks.map_rows(
        lambda block: scale(block, tf.float32), x, 8 * tf.shape(x)[1], tf.float32
    )
