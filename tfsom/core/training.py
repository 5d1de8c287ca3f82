"""The one training loop. It drives Keras' callbacks; a `Trainer` supplies the maths."""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np

from tfsom.core import checks, files, graphs, workers
from tfsom.core.backup import Arrays, Backup
from tfsom.core.checks import DataError
from tfsom.core.progress import ProgressBar
from tfsom.core.rows import Rows

Logs = dict[str, float]


@dataclasses.dataclass(frozen=True)
class FitArguments:
    """The keywords of `Model.fit`."""

    epochs: int | None = None
    steps_per_epoch: int | None = None
    batch_size: int | None = None
    sample_weight: Any = None
    validation_data: Any = None
    callbacks: Sequence[keras.callbacks.Callback] | None = None
    backup_dir: files.Path | None = None
    verbose: int | str = "auto"

    def __post_init__(self) -> None:
        checks.choice("verbose", self.verbose, ("auto", 0, 1, 2))

    @property
    def verbosity(self) -> int:
        return 1 if self.verbose == "auto" else int(self.verbose)

    @classmethod
    def of(cls, keywords: dict[str, Any], **defaults: Any) -> "FitArguments":
        """For a method that takes the keywords of `fit`, with other defaults."""
        for name in keywords:
            if name not in cls.__dataclass_fields__:
                valid = ", ".join(cls.__dataclass_fields__)
                raise TypeError(f"There is no argument {name!r}. Those of `fit` are: {valid}.")
        return cls(**defaults | keywords)


@dataclasses.dataclass(frozen=True)
class Request:
    """What a trainer needs to know of a call of `fit` or `partial_fit`."""

    rows: Rows
    validation: Rows | None
    epochs: int
    epochs_given: bool
    batch_size: int | None
    seed: int
    partial: bool  # called as `partial_fit`
    resumes: bool  # and on a fitted model
    classes: Any

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        """For all that comes before the first epoch."""
        return np.random.default_rng(self.seed)

    def step_rows(self, rows: int, least: int = 32) -> int:
        """The size of a mini-batch: as given, or for about 100 steps an epoch."""
        return self.batch_size or min(max(rows // 100, least), 4096)

    def rng_of(self, epoch: int) -> np.random.Generator:
        """An epoch's own random numbers, so that the seed is all that a backup needs of them."""
        return np.random.default_rng([self.seed, epoch + 1])


class Trainer(abc.ABC):
    """One fit of one model. Making it reads and checks the data, and changes nothing."""

    #: What fixes the model's shape besides its features, as arguments of `Model._add_weights`.
    layout: Mapping[str, Any] = {}
    #: Epochs in place of the request's, where the data calls for another default.
    epochs: int | None = None
    #: Chooses when to stop and which epoch to end on, if that is not just the last.
    keep_best: "KeepBest | None" = None

    @abc.abstractmethod
    def preview(self) -> Rows:
        """A bounded random sample of the rows. Callbacks find this method in their `params`."""

    @abc.abstractmethod
    def start(self) -> None:
        """Give the model its first weights."""

    @abc.abstractmethod
    def run_epoch(self, epoch: int) -> Logs:
        """Update the model, and return its logs, which include `loss`."""

    def state(self) -> list[np.ndarray]:
        """What later epochs depend on, besides the model's weights."""
        return []

    def resume(self, epoch: int, state: list[np.ndarray]) -> None:  # noqa: B027
        """Take up a `state` from before `epoch`. The model has its weights of then."""

    def calibrate(self) -> None:  # noqa: B027
        """Fit what follows from the weights. Called at the end, and before users' callbacks."""


def tally(losses: Any, correct: Any, weight: np.ndarray) -> np.ndarray:
    """The weighted sums over rows of [loss, correct, 1]."""
    return np.array([np.sum(weight * np.asarray(part)) for part in (losses, correct, 1)])


def mean_loss_and_accuracy(totals: Any) -> Logs:
    """From sums such as those of `tally`."""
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
        self._weights: list[Any] = []

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        loss = logs.get("val_loss", logs["loss"])
        if loss <= self._best:
            self._best, self._weights = loss, list(map(graphs.read, self.model.weights))
        self._waited += 1
        if loss < self._mark - self.min_delta:
            self._mark, self._waited = loss, 0
        if self._waited == self.patience:
            self.model.stop_training = True

    def state(self) -> list[np.ndarray]:
        return [np.array([self._best, self._mark, self._waited]), *map(np.asarray, self._weights)]

    def resume(self, state: list[np.ndarray]) -> None:
        (self._best, self._mark, self._waited), self._weights = state[0], state[1:]

    def on_train_end(self, logs: Logs | None = None) -> None:
        if self._weights:
            self.model.set_weights(list(map(np.asarray, self._weights)))


class WritesFiles(keras.callbacks.Callback):
    """A callback that runs only on the chief, where there are several workers."""


class Loop:
    """Runs the epochs of a started trainer, until the last or until a callback stops them."""

    def __init__(
        self, model: keras.Model, trainer: Trainer, request: Request, backup: Backup | None
    ) -> None:
        self.model, self.trainer, self.request, self.backup = model, trainer, request, backup
        self.history = keras.callbacks.History()
        #: The weights after the last finished epoch, if there is one.
        self.finished: list[Any] | None = None

    def run(
        self, validate: Callable[[], Logs] | None, arguments: FitArguments
    ) -> keras.callbacks.History:
        model, trainer = self.model, self.trainer
        epochs = trainer.epochs or self.request.epochs
        listeners = self._listeners(arguments.callbacks, epochs, arguments.verbosity)
        model.stop_training = False
        logs: Logs = {}
        weights = model.weights
        try:
            listeners.on_train_begin()
            for epoch in range(self._resume(), epochs):
                if model.stop_training:
                    break
                listeners.on_epoch_begin(epoch)
                listeners.on_train_batch_begin(0)
                # A callback or the backup may have failed elsewhere.
                workers.check_in(model.distribute_strategy)
                logs = trainer.run_epoch(epoch)
                if not math.isfinite(logs["loss"]):
                    raise DataError(
                        f"Training diverged in epoch {epoch + 1}. Lower the learning rate."
                    )
                # A user's callback may save or use the model.
                if arguments.callbacks:
                    trainer.calibrate()
                listeners.on_train_batch_end(0, logs)
                if validate:
                    logs |= as_validation(validate())
                listeners.on_epoch_end(epoch, logs)
                self.finished = list(map(graphs.read, weights))
                self._back_up()
            listeners.on_train_end(logs)
        finally:
            # The model keeps its history, which must not keep the data alive.
            del listeners.params["preview"]
        if self.backup:
            self.backup.remove()
        return self.history

    def _listeners(self, callbacks: Any, epochs: int, verbose: int) -> keras.callbacks.CallbackList:
        trainer, users = self.trainer, keras.tree.flatten(callbacks or [])
        calibration = keras.callbacks.LambdaCallback(on_train_end=lambda _: trainer.calibrate())
        if not workers.is_chief(self.model.distribute_strategy):
            writers = (
                keras.callbacks.CSVLogger
                | keras.callbacks.ModelCheckpoint
                | keras.callbacks.TensorBoard
            )
            users = [own for own in users if not isinstance(own, writers | WritesFiles)]
        every = [
            trainer.keep_best,
            calibration,
            *users,
            self.history,
            ProgressBar() if verbose else None,
        ]
        return keras.callbacks.CallbackList(
            [callback for callback in every if callback],
            model=self.model,
            epochs=epochs,
            steps=1,
            verbose=verbose,
            preview=trainer.preview,
        )

    def _back_up(self) -> None:
        if not self.backup:
            return
        best = self.trainer.keep_best
        arrays: Arrays = {
            "weights": self.model.get_weights(),
            "trainer": self.trainer.state(),
            "best": best.state() if best else [],
        }
        facts = {
            "seed": self.request.seed,
            "epochs": len(self.history.epoch),
            "history": self.history.history,
            "stopped": bool(self.model.stop_training),
        }
        self.backup.write(facts, arrays)

    def _resume(self) -> int:
        """Take up the backup if there is one, and return the epoch to run next."""
        if not (self.backup and self.backup.facts):
            return 0
        facts, arrays = self.backup.facts, self.backup.arrays
        self.model.set_weights(arrays["weights"])
        self.trainer.resume(facts["epochs"], arrays["trainer"])
        if self.trainer.keep_best:
            self.trainer.keep_best.resume(arrays["best"])
        self.history.epoch, self.history.history = list(range(facts["epochs"])), facts["history"]
        self.model.history, self.model.stop_training = self.history, facts["stopped"]
        return facts["epochs"]
