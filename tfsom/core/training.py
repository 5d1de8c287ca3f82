"""The one training loop. It drives Keras' callbacks; a `Trainer` supplies the maths."""

import abc
import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np

from tfsom.core.checks import DataError
from tfsom.core.rows import Rows

Logs = dict[str, float]


@dataclasses.dataclass(frozen=True)
class Request:
    """What a user asked of `fit` or `partial_fit`."""

    rows: Rows
    validation: Rows | None
    epochs: int
    epochs_given: bool
    batch_size: int | None
    rng: np.random.Generator
    partial: bool  # called as `partial_fit`
    resumes: bool  # and on a fitted model
    classes: Any


class Trainer(abc.ABC):
    """One fit of one model. Making it reads and checks the data, and changes nothing."""

    #: What fixes the model's shape besides its features, as arguments of `Model._add_weights`.
    layout: Mapping[str, Any] = {}
    #: Epochs in place of the request's, where the data calls for another default.
    epochs: int | None = None

    @abc.abstractmethod
    def preview(self) -> Rows:
        """A bounded random sample of the rows. Callbacks find this method in their `params`."""

    @abc.abstractmethod
    def start(self) -> None:
        """Give the model its first weights."""

    @abc.abstractmethod
    def run_epoch(self, epoch: int) -> Logs:
        """Update the model, and return its logs, which include `loss`."""

    def own_callbacks(self) -> list[keras.callbacks.Callback]:
        """Callbacks that run before the user's."""
        return []

    def calibrate(self) -> None:  # noqa: B027
        """Fit what follows from the weights. Called at the end, and before users' callbacks."""


def mean_loss_and_accuracy(totals: Any) -> Logs:
    """From the weighted sums over rows of [loss, correct, 1]."""
    loss, correct, weight = np.asarray(totals).tolist()
    return {"loss": loss / weight, "accuracy": correct / weight}


def as_validation(logs: Logs) -> Logs:
    return {f"val_{name}": value for name, value in logs.items()}


class KeepBest(keras.callbacks.Callback):
    """Stops after `patience` epochs without a gain of `min_delta`, and ends on the best weights.

    It watches `val_loss`, or else `loss`. Keras' `EarlyStopping` would pass over a better epoch
    that gains less than `min_delta`.
    """

    def __init__(self, patience: int | None, min_delta: float) -> None:
        super().__init__()
        self.patience, self.min_delta = patience, min_delta
        self._best, self._mark, self._waited = math.inf, math.inf, 0
        self._weights: list[np.ndarray] | None = None

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        loss = logs.get("val_loss", logs["loss"])
        if loss <= self._best:
            self._best, self._weights = loss, self.model.get_weights()
        self._waited += 1
        if loss < self._mark - self.min_delta:
            self._mark, self._waited = loss, 0
        if self._waited == self.patience:
            self.model.stop_training = True

    def on_train_end(self, logs: Logs | None = None) -> None:
        if self._weights is not None:
            self.model.set_weights(self._weights)


class ProgressBar(keras.callbacks.Callback):
    """One bar for the whole fit, since an epoch takes milliseconds; at `verbose=2`, a line each."""

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self._bar: keras.utils.Progbar | None = None

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        epochs = self.params["epochs"]
        # Keras would average the values over epochs, unless told that they are a state.
        self._bar = self._bar or keras.utils.Progbar(
            epochs, verbose=self.params["verbose"], stateful_metrics=list(logs), unit_name="epoch"
        )
        last = epoch + 1 == epochs or self.model.stop_training
        self._bar.update(
            epoch + 1, list(logs.items()), finalize=last or self.params["verbose"] == 2
        )


def run(
    model: keras.Model,
    trainer: Trainer,
    *,
    epochs: int,
    validate: Callable[[], Logs] | None,
    callbacks: Sequence[keras.callbacks.Callback] | None,
    verbose: int,
) -> keras.callbacks.History:
    """Run the epochs of a started trainer, until the last or until a callback stops them."""
    history = keras.callbacks.History()
    users = keras.tree.flatten(callbacks or [])
    calibration = keras.callbacks.LambdaCallback(
        on_epoch_end=(lambda *_: trainer.calibrate()) if users else None,
        on_train_end=lambda _: trainer.calibrate(),
    )
    progress = [ProgressBar()] if verbose else []
    listeners = keras.callbacks.CallbackList(
        [*trainer.own_callbacks(), calibration, *users, history, *progress],
        model=model,
        epochs=epochs,
        steps=1,
        verbose=verbose,
        preview=trainer.preview,
    )
    model.stop_training = False
    logs: Logs = {}
    listeners.on_train_begin()
    for epoch in range(epochs):
        listeners.on_epoch_begin(epoch)
        listeners.on_train_batch_begin(0)
        logs = trainer.run_epoch(epoch)
        if not math.isfinite(logs["loss"]):
            raise DataError(f"Training diverged in epoch {epoch + 1}. Lower the learning rate.")
        listeners.on_train_batch_end(0, logs)
        if validate:
            logs |= as_validation(validate())
        listeners.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    listeners.on_train_end(logs)
    # The model keeps its history, which must not keep the data alive.
    del listeners.params["preview"]
    return history
