"""A model's pictures in a window or a notebook, redrawn while it trains."""

import time

import keras
import matplotlib

from tfsom.callbacks.pictures import pictures
from tfsom.core import checks


class LivePlot(keras.callbacks.Callback):
    """Shows the pictures that TensorBoard gets, side by side, during `fit`.

    Args:
        interval: seconds of training between two drawings, so that they do not take all the time.
    """

    def __init__(self, interval: float = 0.2) -> None:
        super().__init__()
        self.interval = checks.number("interval", interval, "[0, inf)")

    def on_train_begin(self, logs: dict[str, float] | None = None) -> None:
        # Imported late: pyplot chooses a backend, which only this callback needs.
        from matplotlib import pyplot

        self._pictures = pictures(self.model, self.params["preview"]())
        self.figure = pyplot.figure(figsize=(5 * len(self._pictures), 4.2), layout="constrained")
        self._output = None
        # A notebook shows still images, and one output of the cell is replaced with each.
        if "inline" in matplotlib.get_backend():
            from IPython.display import display

            self._output = display(self.figure, display_id=True)
            pyplot.close(self.figure)
        elif self.figure.canvas.required_interactive_framework:
            self.figure.show()
        self._draw()

    def on_epoch_end(self, epoch: int, logs: dict[str, float] | None = None) -> None:
        if time.monotonic() - self._drawn >= self.interval:
            self._draw()

    def on_train_end(self, logs: dict[str, float] | None = None) -> None:
        self._draw()

    def _draw(self) -> None:
        self.figure.clear()
        for place, draw in enumerate(self._pictures.values(), start=1):
            draw(self.figure.add_subplot(1, len(self._pictures), place))
        if self._output:
            self._output.update(self.figure)
        else:
            self.figure.canvas.draw_idle()
            self.figure.canvas.flush_events()
        self._drawn = time.monotonic()
