"""What a fit shows while it runs."""

import math
import time

import keras

SILENT_SECONDS = 1.0


class ProgressBar(keras.callbacks.Callback):
    """One bar for the whole fit, since an epoch takes milliseconds; at `verbose=2`, a line each."""

    def on_train_begin(self, logs: dict[str, float] | None = None) -> None:
        epochs, verbose = self.params["epochs"], self.params["verbose"]
        self._bar = keras.utils.Progbar(epochs, verbose=verbose, unit_name="epoch")

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        epochs = self.params["epochs"]
        # Keras would average the values over epochs, unless told that they are a state.
        self._bar.stateful_metrics = set(logs)
        last = epoch + 1 == epochs or self.model.stop_training
        self._bar.update(
            epoch + 1, list(logs.items()), finalize=last or self.params["verbose"] == 2
        )


class RowCounter:
    """Counts the rows of a slow first pass, which for an endless dataset is all that happens."""

    def __init__(self, verbose: int) -> None:
        self._in_place, self._shown = verbose == 1, False
        self._started = time.monotonic()
        self._next = self._started + SILENT_SECONDS

    def update(self, rows: int) -> None:
        if (now := time.monotonic()) >= self._next:
            self._show(f"Read {rows:,} rows so far", final=not self._in_place)
            # Lines of their own come ever more rarely.
            self._next = now + (SILENT_SECONDS / 4 if self._in_place else now - self._started)

    def finish(self, rows: int) -> None:
        if self._shown:
            self._show(f"Read {rows:,} rows in all", final=True)
        self._next, self._shown = math.inf, False

    def _show(self, text: str, final: bool) -> None:
        start = "\r" if self._in_place else ""
        print(start + text, end="\n" if final else "", flush=True)
        self._shown = True
