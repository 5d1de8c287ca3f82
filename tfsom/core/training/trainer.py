"""What a model's training is to the loop: functions from a state to a state."""

import abc
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import checks, files
from tfsom.core.data.rows import Rows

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
    validation_split: float = 0.0
    shuffle: bool = True
    class_weight: Any = None
    value_weight: Any = None

    def __post_init__(self) -> None:
        checks.number("validation_split", self.validation_split, "[0, 1)")
        checks.flag("shuffle", self.shuffle)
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
    classes: Any
    strategy: tf.distribute.Strategy
    layout: Mapping[str, Any]  # what an earlier fit has fixed; see `Trainer.layout`
    earlier: Any  # the parameters that a `partial_fit` goes on from, or None
    class_weight: Any = None  # as checked by `labels`
    sets_rate: bool = False  # whether a callback sets the learning rate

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


class Stopping(NamedTuple):
    """End on the best epoch, and after `patience` epochs without a gain of `min_delta`.

    It watches `val_loss`, or else `loss`.
    """

    patience: int | None = None
    min_delta: float = 0


class Trainer(abc.ABC):
    """One fit. Making it reads and checks the data. It never sees the model.

    A state is a named tuple of tensors and arrays. With the seed, it is all that later epochs
    depend on, so a backup stores just that.
    """

    #: What fixes the model's shape besides its features, as arguments of `_add_weights`.
    layout: Mapping[str, Any] = {}
    #: Epochs in place of the request's, where the data calls for another default.
    epochs: int | None = None
    #: With this, `run` takes one epoch at a time.
    stopping: Stopping | None = None
    #: For Keras' callbacks that set the learning rate.
    keras_optimizer: keras.optimizers.Optimizer | None = None
    #: Whether it learns by steps on rows in random order.
    takes_steps = False

    @abc.abstractmethod
    def start(self) -> Any:
        """The state before the first epoch."""

    @abc.abstractmethod
    def run(self, state: Any, first: int, last: int) -> tuple[Any, list[Logs]]:
        """The state after some of the epochs from `first` up to `last`, and the logs of each.

        It runs at least one, and more for up to a few tenths of a second.
        """

    @abc.abstractmethod
    def parameters(self, state: Any) -> Any:
        """The model that a state stands for, calibrated, as `snapshot` gives it."""

    @abc.abstractmethod
    def adopt(self, state: Any, parameters: Any) -> Any:
        """The state with the weights of `parameters`, which a callback has set."""

    @abc.abstractmethod
    def preview(self) -> Rows:
        """A bounded random sample of the rows. Callbacks find this method in their `params`."""

    def offer_rate(self, request: Request, rate: float) -> None:
        """Let a callback set the rate, in an optimizer that does nothing but hold it."""
        if request.sets_rate:
            self.keras_optimizer = keras.optimizers.Adam(rate)

    def rate(self, scheduled: Any) -> Any:
        """The `scheduled` learning rate, unless a callback has taken the schedule's place."""
        if self.keras_optimizer is None:
            return scheduled
        return np.full(np.shape(scheduled), self.keras_optimizer.learning_rate.numpy(), float)

    def finish(self, state: Any, epochs: int) -> Any:
        """The state to end on after so many epochs, which a callback may have cut short."""
        return state

    def resume(self, state: Any, epoch: int) -> None:  # noqa: B027
        """Prepare to go on from a backup."""

    def from_format_1(self, state: Any, arrays: list[np.ndarray]) -> Any:
        """The state with what a backup of that format holds besides the weights, if needed."""
        return state


def tally(losses: Any, correct: Any, weight: np.ndarray) -> np.ndarray:
    """The weighted sums over rows of [loss, correct, 1]."""
    return np.array([np.sum(weight * np.asarray(part)) for part in (losses, correct, 1)])


def mean_loss_and_accuracy(totals: Any) -> Logs:
    """From sums such as those of `tally`."""
    loss, correct, weight = np.asarray(totals).tolist()
    return {"loss": loss / weight, "accuracy": correct / weight}


def as_validation(logs: Logs) -> Logs:
    return {f"val_{name}": value for name, value in logs.items()}
