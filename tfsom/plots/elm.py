"""Pictures of an extreme learning machine."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tfsom.elm.classifier import ELMClassifier
from tfsom.elm.model import ELM
from tfsom.elm.regressor import ELMRegressor
from tfsom.plots import canvas, colors
from tfsom.plots.colors import Scale


def c_curve(elm: ELM, *, ax: Axes | None = None) -> Axes:
    """The cross-validated error of each C that `C="auto"` tried, and the one it chose."""
    (candidates, errors), ax = elm.c_curve, canvas.axes(ax)
    ax.plot(candidates, errors, marker=".")
    ax.axvline(elm.C or 0, color="C1", linestyle="--", label=f"C = {elm.C:.3g}")
    ax.set(title="Choice of C", xlabel="C", ylabel="cross-validated squared error", xscale="log")
    ax.set_yscale("log" if errors.max() > 10 * errors.min() > 0 else "linear")
    ax.legend(frameon=False)
    return ax


def output_weights(
    elm: ELM,
    *,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """β, with a row for each class or target."""
    beta, ax = elm.beta.T, canvas.axes(ax)
    canvas.matrix(ax, beta, Scale.of(beta, cmap, vmin, vmax, colors.SIGNED), "weight")
    classifies = isinstance(elm, ELMClassifier)
    ax.set(
        title="Output weights β", xlabel="hidden unit", ylabel="class" if classifies else "target"
    )
    canvas.name_ticks(ax.yaxis, elm.classes if classifies else range(len(beta)))
    return ax


def predicted_against_actual(
    elm: ELMRegressor, x: Any, y: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Up to 2,000 rows, in a color for each target. A perfect model would lie on the line."""
    (rows, actual, *_), ax = canvas.sample(elm, x, y), canvas.axes(ax)
    columns = (np.reshape(values, (len(rows), -1)).T for values in (actual, elm.predict(rows)))
    for target, predicted in zip(*columns, strict=True):
        ax.scatter(target, predicted, s=10, alpha=0.6, linewidths=0)
    ax.axline((actual.mean(), actual.mean()), slope=1, color="black", linewidth=1)
    ax.set(title="Predicted against actual", xlabel="actual", ylabel="predicted")
    return ax
