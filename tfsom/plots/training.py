"""Pictures of a fit and of its result, for any model."""

from typing import Any

import keras
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from tfsom.core.classifier import Classifier
from tfsom.langid.model import LanguageIdentifier
from tfsom.plots import canvas, colors
from tfsom.plots.colors import Scale


def learning_curves(history: keras.callbacks.History, *names: str, ax: Axes | None = None) -> Axes:
    """Logged values by epoch, by default `loss`, each on its own scale. `val_` forms are dashed."""
    ax, names, lines = canvas.axes(ax), names or ("loss",), []
    for number, name in enumerate(names):
        if history.history and name not in history.history:
            raise ValueError(f"The fit logged {list(history.history)}, but not {name!r}.")
        own, color = ax.twinx() if number else ax, f"C{number}"
        for key, style in {name: "-", f"val_{name}": "--"}.items():
            if values := history.history.get(key):
                epochs, label = np.arange(len(values)) + 1, canvas.plain(key)
                lines += own.plot(epochs, values, style, marker=".", color=color, label=label)
        own.set_ylabel(canvas.plain(name), color=color)
        own.tick_params(axis="y", labelcolor=color)
        if number > 1:
            own.spines["right"].set_position(("outward", 62 * (number - 1)))
    ax.set(title="Learning curves", xlabel="epoch")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    # The axes name the curves, but not the dashes.
    if len(lines) > len(names):
        handles = [Line2D([], [], color="0.3", linestyle=style) for style in ("-", "--")]
        own.legend(handles, ["training", "validation"], frameon=False, loc="center right")
    return ax


def confusion_matrix(
    model: Classifier | LanguageIdentifier,
    x: Any,
    y: Any = None,
    *,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Rows by true and predicted class."""
    ax, counts = canvas.axes(ax), model.confusion_matrix(x, y)
    scale = Scale.of([0, counts.max()], cmap, vmin, vmax, "Blues")
    image = canvas.matrix(ax, counts, scale, "rows", "equal")
    ax.set(title="Confusion matrix", xlabel="predicted", ylabel="true")
    names = [*model.languages, "und"] if isinstance(model, LanguageIdentifier) else model.classes
    for axis in (ax.xaxis, ax.yaxis):
        canvas.name_ticks(axis, names)
    for row, column in np.argwhere(counts).tolist() if len(counts) <= 12 else []:
        count = counts[row, column]
        color = colors.ink(image.to_rgba(count))
        ax.text(column, row, f"{count:.0f}", ha="center", va="center", color=color, fontsize=8)
    return ax
