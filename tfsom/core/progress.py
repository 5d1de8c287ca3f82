"""What a fit shows while it runs."""

import math
import time

import keras

SILENT_SECONDS = 1.0


class ProgressBar:
    """One bar for the whole fit, since an epoch takes microseconds; at `verbose=2`, a line each."""

    def __init__(self, epochs: int, verbose: int) -> None:
        self._bar = keras.utils.Progbar(epochs, verbose=verbose, unit_name="epoch")
        self._lines = verbose == 2

    def update(self, first: int, logs: list[dict[str, float]], last: bool) -> None:
        """Show the `logs` of the epochs from `first` on."""
        # Keras would average the values over epochs, unless told that they are a state.
        self._bar.stateful_metrics = set(logs[0])
        for done, own in list(enumerate(logs, first + 1))[0 if self._lines else -1 :]:
            self._bar.update(done, list(own.items()), finalize=last or self._lines)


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
