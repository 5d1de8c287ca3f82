"""Data for the checks, and a fitted model that notes which of its names they use."""

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import tfsom

_rng = np.random.default_rng(0)
_classes = np.repeat([0, 1, 2], [40, 30, 20])
_centres = np.array([[3, 0, 0, 1], [0, 3, 0, -2], [0, 0, 3, 2]])
# The features differ in scale and offset, or a lost standardization would not show.
ROWS = (_centres[_classes] + _rng.normal(size=(90, 4))) * [1, 2, 0.5, 1] + [0, 1, 0, -1]
TABLE = pd.DataFrame(ROWS, columns=["p", "q", "r", "s"])
LABELS = np.array(["a", "b", "c"])[_classes]
TARGETS = np.c_[ROWS[:, 0] + 0.3 * ROWS[:, 1], np.tanh(ROWS[:, 2]) + 5]


class Watched:
    """Stands for `model`. Unlike a patch, it does not see the calls that tfsom makes itself."""

    def __init__(self, model, used):
        self._model, self._used = model, used

    def __getattr__(self, name):
        self._used.add(name)
        return getattr(self._model, name)


class Trial:
    """One model, fitted to `x` and `y`. `options` holds the defaults too."""

    def __init__(self, model, x, y, folder, *, is_default, epochs):
        self.used, self.plotted = set(), set()
        self.plain_model, self.model = model, self.watch(model)
        self.x, self.y, self.folder, self.is_default = x, y, folder, is_default
        self.data = (x,) if y is None else (x, y)
        self.weight = np.random.default_rng(1).integers(1, 6, len(x)) ** 2.0
        self.options = model.get_config()
        self.history = self.model.fit(
            TABLE if x is ROWS else x,
            y,
            epochs=epochs,
            validation_data=(x, y, self.weight),
            verbose=0,
        )

    def watch(self, model):
        return Watched(model, self.used)

    def plot(self, name, *arguments, of=None, **keywords):
        """The Axes or Figure of a function in `tfsom.plots`, by default of the model."""
        self.plotted.add(name)
        if name != "overview":
            keywords["ax"] = Figure(figsize=(4, 3)).subplots()
        picture = getattr(tfsom.plots, name)(of or self.plain_model, *arguments, **keywords)
        assert picture is keywords.get("ax", picture)
        if self.is_default:
            canvas = FigureCanvasAgg(picture.figure)
            canvas.draw()
            assert np.asarray(canvas.buffer_rgba()).min() < 255
        return picture
