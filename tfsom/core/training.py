"""The one training loop. It drives Keras' callbacks; a `Trainer` supplies the maths."""

import abc
from collections.abc import Callable, Sequence

import keras

from tfsom.core.rows import ArrayRows

Logs = dict[str, float]


class Trainer(abc.ABC):
    """One fit of one model. Making it reads and checks the data, and changes nothing."""

    @abc.abstractmethod
    def preview(self) -> ArrayRows:
        """A bounded random sample of the rows. Callbacks find this method in their `params`."""

    @abc.abstractmethod
    def start(self) -> None:
        """Give the model its first weights."""

    @abc.abstractmethod
    def run_epoch(self, epoch: int) -> Logs:
        """Update the model. The logs describe the updated model, and include `loss`."""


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
    listeners = keras.callbacks.CallbackList(
        [*keras.tree.flatten(callbacks or []), history, *([ProgressBar()] if verbose else [])],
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
        listeners.on_train_batch_end(0, logs)
        if validate:
            logs |= {f"val_{name}": value for name, value in validate().items()}
        listeners.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    listeners.on_train_end(logs)
    # The model keeps its history, which must not keep the data alive.
    del listeners.params["preview"]
    return history
