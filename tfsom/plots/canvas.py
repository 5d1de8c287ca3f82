"""Small things that all plots need."""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colorbar import Colorbar

from tfsom.core.data import sampling
from tfsom.core.data.features import CATEGORY, Expected
from tfsom.core.data.read import read
from tfsom.core.data.rows import Batch
from tfsom.core.data.tables import is_numbered, name_of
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


def sample(model: Model, x: Any, y: Any = None) -> Batch:
    """As many rows as a scatter plot can show, with their targets if the model has any."""
    expected = Expected(model.features, ignored=getattr(model.options, "ignored", frozenset()))
    every = read(x, y, expected=expected, labelled=model.labelled)
    rows = sampling.fixed_sample(every, MOST_POINTS).data
    if model.labelled and rows.y is None:
        raise ValueError("This plot needs targets: pass `y`, or a dataset of `(x, y)`.")
    return rows


def columns(model: Model, chosen: Iterable[int | str]) -> tuple[list[int], list[str]]:
    """Features, given by number or name, as their numbers and as text to draw.

    A category's name stands for all its levels.
    """
    known = model.features
    names: Sequence[Any] = known.names or ()
    if is_numbered(names):
        names = [f"feature {number}" for number in range(known.width)]
    chosen = [chosen] if isinstance(chosen, str | int) else list(chosen)
    levels: dict[Any, Any] = {
        own.name: own.features for own in known.encoding if own.kind == CATEGORY
    }
    chosen = [feature for own in chosen for feature in levels.get(own, [own])]
    numbers = [names.index(name_of(own)) if name_of(own) in names else own for own in chosen]
    if not numbers or not all(number in range(known.width) for number in numbers):
        raise ValueError(f"`features` must be among {names}, or their numbers. Received: {chosen}")
    return list(map(int, numbers)), [plain(names[int(number)]) for number in numbers]


def plane(
    model: Model, points: np.ndarray, chosen: Sequence[int | str] | None
) -> tuple[np.ndarray, list[str]]:
    """The points in two `chosen` features, by default the first two, and the names of these."""
    if model.features.width == 1:
        return np.c_[points, np.zeros(len(points))], [*columns(model, [0])[1], ""]
    numbers, names = columns(model, (0, 1) if chosen is None else chosen)
    if len(numbers) != 2:
        raise ValueError(f"`features` must be two, but {chosen} are {names}.")
    return points[:, numbers], names


def colors(count: int) -> np.ndarray:
    """(count, 3) colors that are easy to tell apart."""
    if count <= 10:
        return matplotlib.colormaps["tab10"](np.arange(count))[:, :3]
    return matplotlib.colormaps["turbo"](np.linspace(0, 1, count))[:, :3]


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


def color_bar(ax: Axes, image: Any, label: str) -> Colorbar:
    """A color bar as tall as the image, which goes away with the Axes."""
    return ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=label)
