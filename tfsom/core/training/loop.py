"""The one loop over epochs. It takes a trainer's states, and hands whole ones to the model."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np

from tfsom.core.base import BaseModel
from tfsom.core.checks import DataError
from tfsom.core.distribute import workers
from tfsom.core.progress import ProgressBar
from tfsom.core.training.backup import Backup, arrays_of, with_arrays
from tfsom.core.training.callbacks import listeners
from tfsom.core.training.trainer import FitArguments, Logs, Request, Trainer, as_validation


class _Best(NamedTuple):
    """The best epoch so far. `mark` is the last loss that gained enough to renew the patience."""

    loss: float = math.inf
    mark: float = math.inf
    waited: float = 0
    state: Any = None


class Loop:
    """Python comes back after each epoch only for callbacks, validation or a backup.

    Args:
        model: what callbacks see, and may stop or give other weights.
        commit: makes parameters and a history the model's.
    """

    def __init__(
        self,
        model: BaseModel,
        commit: Callable[[Any, keras.callbacks.History], None],
        trainer: Trainer,
        request: Request,
        backup: Backup | None,
    ) -> None:
        self.model, self.trainer, self.request, self.backup = model, trainer, request, backup
        self.history = keras.callbacks.History()
        self.history.epoch = []
        #: The state after the last finished epoch, if there is one.
        self.finished: Any = None
        self._commit, self._best = commit, _Best()
        self._epochs = trainer.epochs or request.epochs
        self._state = self._committed = self._calibrated = self._parameters = None
        self._added_logs: Logs = {}
        self._weights: list[np.ndarray] = []

    def run(self, arguments: FitArguments) -> keras.callbacks.History:
        model, trainer, verbose = self.model, self.trainer, arguments.verbosity
        self.history.set_model(model)
        self.history.set_params({"epochs": self._epochs, "steps": 1, "verbose": verbose})
        # Every worker must stop for callbacks, also one that runs none of them.
        self._watched = bool(arguments.callbacks)
        # Keras hands callbacks a copy of the logs, to which they may add.
        added = self._added_logs
        keep = keras.callbacks.LambdaCallback(on_epoch_end=lambda _, own: added.update(own))
        self._listeners = listeners(
            [arguments.callbacks or [], keep],
            model,
            epochs=self._epochs,
            verbose=verbose,
            preview=trainer.preview,
        )
        bar = ProgressBar(self._epochs, verbose) if verbose else None
        model.stop_training, self._state = False, trainer.start()
        if self.request.sets_rate and trainer.keras_optimizer is None:
            raise ValueError(
                f"This {type(model).__name__} has no optimizer whose learning rate a callback "
                "could set: its options decide how it trains. Leave the callback out."
            )
        model.optimizer = trainer.keras_optimizer
        logs: list[Logs] = [{}]
        try:
            self._resume()
            self._tell("on_train_begin")
            while (first := len(self.history.epoch)) < self._epochs and not model.stop_training:
                logs = self._advance(first)
                if bar:
                    last = model.stop_training or first + len(logs) == self._epochs
                    bar.update(first, logs, last)
            if self._best.state is not None:
                self.finished = self._state = self._best.state
                logs = self._logs_of_best() or logs
            self.end_on(self._state)
            if self._watched:
                self._listeners.on_train_end(logs[-1])
        finally:
            # A callback may outlive the fit, and must not keep the data alive.
            del self._listeners.params["preview"]
        if self.backup:
            self.backup.remove()
        return self.history

    def end_on(self, state: Any) -> None:
        """Commit the fit's last state, whether its epochs ran out or were cut short."""
        self._show(self.trainer.finish(state, len(self.history.epoch)))

    def _show(self, state: Any) -> None:
        if state is not self._committed:
            self._commit(self._parameters_of(state), self.history)
            self._committed = state
            self._weights = self.model.get_weights() if self._watched else []

    def _parameters_of(self, state: Any) -> Any:
        if state is not self._calibrated:
            self._parameters, self._calibrated = self.trainer.parameters(state), state
        return self._parameters

    def _advance(self, first: int) -> list[Logs]:
        """Run one epoch or more."""
        validation = self.request.validation
        self._tell("on_epoch_begin", first)
        self._tell("on_train_batch_begin", 0)
        # A callback or the backup may have failed elsewhere.
        workers.check_in(self.request.strategy)
        singly = self._watched or validation or self.backup or self.trainer.stopping
        self._state, logs = self.trainer.run(
            self._state, first, first + 1 if singly else self._epochs
        )
        for number, own in enumerate(logs, first + 1):
            if not math.isfinite(own["loss"]):
                raise DataError(f"Training diverged in epoch {number}. Lower the learning rate.")
        self._tell("on_train_batch_end", 0, logs[0])
        if validation:
            logs[0] |= as_validation(self._parameters_of(self._state).measure(validation))
        self._keep_best(logs[0])
        self._added_logs.clear()
        self._tell("on_epoch_end", first, logs[0])
        logs[0] |= self._added_logs
        for number, own in enumerate(logs, first):
            self.history.epoch.append(number)
            for name, value in own.items():
                self.history.history.setdefault(name, []).append(value)
        self.finished = self._state
        self._back_up()
        return logs

    def _tell(self, event: str, *arguments: Any) -> None:
        if not self._watched:
            return
        self._show(self._state)
        getattr(self._listeners, event)(*arguments)
        if not all(map(np.array_equal, self._weights, self.model.get_weights())):
            self._state = self.trainer.adopt(self._state, self.model.snapshot())

    def _keep_best(self, logs: Logs) -> None:
        """Keras' `EarlyStopping` would pass over a better epoch that gains too little."""
        if not (stopping := self.trainer.stopping):
            return
        loss, best = logs.get("val_loss", logs["loss"]), self._best
        if loss <= best.loss:
            best = best._replace(loss=loss, state=self._state)
        gained = loss < best.mark - stopping.min_delta
        self._best = (
            best._replace(mark=loss, waited=0) if gained else best._replace(waited=best.waited + 1)
        )
        if self._best.waited == stopping.patience:
            self.model.stop_training = True

    def _logs_of_best(self) -> list[Logs]:
        history = self.history.history
        losses = history.get("val_loss", history["loss"])
        whole = {name: own for name, own in history.items() if len(own) == len(losses)}
        epochs = (epoch for epoch, loss in enumerate(losses) if loss == self._best.loss)
        return [{name: own[epoch] for name, own in whole.items()} for epoch in epochs]

    def _back_up(self) -> None:
        if self.backup:
            facts = {
                "seed": self.request.seed,
                "epochs": len(self.history.epoch),
                "history": self.history.history,
                "stopped": bool(self.model.stop_training),
                "rate": float(self.trainer.rate(0)) if self.request.sets_rate else None,
            }
            best = [np.array(self._best[:3]), *arrays_of(self._best.state)]
            self.backup.write(facts, {"state": arrays_of(self._state), "best": best})

    def _resume(self) -> None:
        if not (self.backup and self.backup.facts):
            return
        facts, arrays, start = self.backup.facts, self.backup.arrays, self._state
        if self.backup.in_format_1:
            start = self.trainer.from_format_1(start, arrays["trainer"])
        restored = self._with_weights if self.backup.in_format_1 else with_arrays
        if self.trainer.stopping:
            loss, mark, waited = arrays["best"][0]
            self._best = _Best(loss, mark, waited, restored(start, arrays["best"][1:]))
        self._state = restored(start, arrays["weights" if self.backup.in_format_1 else "state"])
        self.trainer.resume(self._state, facts["epochs"])
        self.history.epoch, self.history.history = list(range(facts["epochs"])), facts["history"]
        self.model.stop_training = facts["stopped"]
        if facts.get("rate") and self.trainer.keras_optimizer:
            self.trainer.keras_optimizer.learning_rate = facts["rate"]

    def _with_weights(self, state: Any, weights: list[np.ndarray]) -> Any:
        """Format 1 holds no state, but the model's weights, without the limits that come last."""
        self._show(state)
        self.model.set_weights(weights + self.model.get_weights()[len(weights) :])
        self._committed = None
        return self.trainer.adopt(state, self.model.snapshot())
