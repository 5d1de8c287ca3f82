"""Pictures of a fit and of its result, for any model."""

from typing import Any

import keras
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tfsom.core.classifier import Classifier
from tfsom.langid.model import LanguageIdentifier
from tfsom.plots import canvas


def learning_curves(history: keras.callbacks.History, *names: str, ax: Axes | None = None) -> Axes:
    """Logged values by epoch, by default `loss`. Their `val_` forms are dashed."""
    ax = canvas.axes(ax)
    for number, name in enumerate(names or ["loss"]):
        if history.history and name not in history.history:
            raise ValueError(f"The fit logged {list(history.history)}, but not {name!r}.")
        for key, style in {name: "-", f"val_{name}": "--"}.items():
            if values := history.history.get(key):
                epochs = np.arange(len(values)) + 1
                ax.plot(
                    epochs, values, style, marker=".", color=f"C{number}", label=canvas.plain(key)
                )
    ax.set(title="Learning curves", xlabel="epoch")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if ax.lines:
        ax.legend(frameon=False)
    return ax


def confusion_matrix(
    model: Classifier | LanguageIdentifier, x: Any, y: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Rows by true and predicted class."""
    ax, counts = canvas.axes(ax), model.confusion_matrix(x, y)
    canvas.color_bar(ax, ax.imshow(counts, cmap="Blues", vmin=0), "rows")
    ax.set(title="Confusion matrix", xlabel="predicted", ylabel="true")
    names = [*model.languages, "und"] if isinstance(model, LanguageIdentifier) else model.classes
    for axis in (ax.xaxis, ax.yaxis):
        canvas.name_ticks(axis, names)
    for row, column in np.argwhere(counts).tolist() if len(counts) <= 12 else []:
        count = counts[row, column]
        color = "white" if count > counts.max() / 2 else "black"
        ax.text(column, row, f"{count:.0f}", ha="center", va="center", color=color, fontsize=8)
    return ax
