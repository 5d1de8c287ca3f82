"""Small things that all plots need."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.image import AxesImage

from tfsom.core import inputs, sampling
from tfsom.core.model import Model

MOST_POINTS = 2000
MOST_NAMED_TICKS = 40


def axes(ax: Axes | None) -> Axes:
    """`ax`, or the Axes of a new pyplot figure."""
    if ax is not None:
        return ax
    # Imported late: pyplot chooses a backend, which only this case needs.
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def sample(model: Model, x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """As many rows as a scatter plot can show, and their targets."""
    rows, rng = inputs.read(x, y, expected=model.features, labelled=True), np.random.default_rng(0)
    held, _ = sampling.hold(rows, MOST_POINTS, rng, values=0)
    if held.data.y is None:
        raise ValueError("This plot needs targets: pass `y`, or a dataset of `(x, y)`.")
    return sampling.Deck(held, rng).deal(MOST_POINTS).data[:2]


def plain(text: Any) -> str:
    """A user's text, which matplotlib must not read as a formula."""
    return str(text).replace("$", r"\$")


def name_ticks(axis: Axis, names: Iterable[Any]) -> None:
    """Put a name at 0, 1, 2, ..., if there are few enough to read."""
    texts = [plain(name) for name in names]
    if len(texts) <= MOST_NAMED_TICKS:
        crowded = axis.axis_name == "x" and sum(map(len, texts)) > 36  # type: ignore[attr-defined]
        slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        style = slanted if crowded else {}
        axis.set_ticks(range(len(texts)), texts, fontsize=9 if len(texts) < 16 else 6, **style)


def color_bar(ax: Axes, image: AxesImage, label: str) -> None:
    """A color bar as tall as the image, which goes away with the Axes."""
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=label)
