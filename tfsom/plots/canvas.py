"""Small things that all plots need."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colorbar import Colorbar
from matplotlib.figure import SubplotParams
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from tfsom.core.data import sampling
from tfsom.core.data.features import CATEGORY, Expected
from tfsom.core.data.read import read
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.data.tables import name_of
from tfsom.core.model import Model
from tfsom.plots.colors import Scale
from tfsom.som.training.pca import principal_components

MOST_POINTS = 2000
MOST_NAMED_TICKS = 40
MOST_LEGEND_ENTRIES = 24


def axes(ax: Axes | None) -> Axes:
    """`ax`, or the Axes of a new pyplot figure."""
    if ax is not None:
        figure = ax.get_figure(root=True)
        untouched = figure and vars(figure.subplotpars) == vars(SubplotParams())
        # Legends and color bars lie beside the Axes, and would cover its neighbors.
        if figure and untouched and not figure.get_layout_engine() and ax.get_subplotspec():
            figure.set_layout_engine("tight")
        return ax
    # Imported late: pyplot chooses a backend, which only this case needs.
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def rows(model: Model, x: Any, y: Any = None) -> Rows:
    """The data as the model reads it."""
    expected = Expected(model.features, ignored=getattr(model.options, "ignored", frozenset()))
    return read(x, y, expected=expected, labelled=model.labelled)


def sample(model: Model, x: Any, y: Any = None) -> Batch:
    """As many rows as a scatter plot can show, with their targets if the model has any."""
    some = sampling.fixed_sample(rows(model, x, y), MOST_POINTS).data
    if model.labelled and some.y is None:
        raise ValueError("This plot needs targets: pass `y`, or a dataset of `(x, y)`.")
    return some


def columns(model: Model, chosen: Iterable[int | str]) -> tuple[list[int], list[str]]:
    """Features, given by number or name, as their numbers and names.

    A category's name stands for all its levels.
    """
    known, names = model.features, feature_names(model)
    chosen = [chosen] if isinstance(chosen, str | int) else list(chosen)
    levels: dict[Any, Any] = {
        own.name: own.features for own in known.encoding if own.kind == CATEGORY
    }
    chosen = [feature for own in chosen for feature in levels.get(own, [own])]
    numbers = [names.index(name_of(own)) if name_of(own) in names else own for own in chosen]
    if not numbers or not all(number in range(known.width) for number in numbers):
        raise ValueError(f"`features` must be among {names}, or their numbers. Received: {chosen}")
    return list(map(int, numbers)), [names[int(number)] for number in numbers]


def plane(
    model: Model, points: np.ndarray, chosen: Sequence[int | str] | None
) -> tuple[np.ndarray, list[str]]:
    """The points in two `chosen` features, by default the first two, and the names of these."""
    if model.features.width == 1:
        return np.c_[points, np.zeros(len(points))], [plain(feature_names(model)[0]), ""]
    numbers, names = columns(model, (0, 1) if chosen is None else chosen)
    if len(numbers) != 2:
        raise ValueError(f"`features` must be two, but {chosen} are {names}.")
    return points[:, numbers], list(map(plain, names))


def principal_plane(points: np.ndarray, guides: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The points along the first two principal components of the `guides`, and names for these."""
    mean, _, axes = principal_components(guides, None)
    flat = np.nan_to_num(points - mean) @ np.resize(axes, (2, points.shape[1])).T
    return flat, ["first principal component", "second principal component"]


def plain(text: Any) -> str:
    """A user's text, which matplotlib must not read as a formula."""
    return str(text).replace("$", r"\$")


def short(text: Any, most: int = 26) -> str:
    """`plain`, with an ellipsis in the middle if it is long: names often differ at the end."""
    text = str(text)
    return plain(
        text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"
    )


def name_ticks(axis: Axis, names: Iterable[Any]) -> None:
    """Put a name at 0, 1, 2, ..., if there are few enough to read."""
    texts = [short(name, 32) for name in names]
    if len(texts) <= MOST_NAMED_TICKS:
        crowded = axis.axis_name == "x" and sum(map(len, texts)) > 36  # type: ignore[attr-defined]
        slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        style = slanted if crowded else {}
        axis.set_ticks(range(len(texts)), texts, fontsize=9 if len(texts) < 16 else 6, **style)


def color_bar(ax: Axes, image: Any, label: str, extend: str = "neither") -> Colorbar:
    """A color bar as tall as the image, which goes away with the Axes."""
    return ax.figure.colorbar(
        image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=plain(label), extend=extend
    )


def as_dates(bar: Colorbar) -> None:
    """Write seconds since 1970 as dates; with the time of day, if they span under four days."""
    letters = 10 if np.ptp(bar.mappable.get_clim()) > 345_600 else 16
    bar.formatter = FuncFormatter(
        lambda seconds, _: str(np.datetime64(int(seconds), "s")).replace("T", " ")[:letters]
    )


def matrix(ax: Axes, values: np.ndarray, scale: Scale, label: str, aspect: Any = "auto") -> Any:
    """An image of the values, with its color bar."""
    image = ax.imshow(values, aspect=aspect, interpolation="nearest", **scale.style)
    color_bar(ax, image, label, scale.extend)
    return image


def legend(ax: Axes, colors: np.ndarray, names: Sequence[Any], marker: str = "s") -> None:
    """To the right of the Axes, if there are few enough names to read."""
    if 0 < len(names) <= MOST_LEGEND_ENTRIES:
        handles = [Line2D([], [], marker=marker, linestyle="", color=color) for color in colors]
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        size = 8 if len(names) <= 16 else 6
        ax.legend(handles, list(map(short, names)), fontsize=size, handletextpad=0.2, **place)


def slot(ax: Axes) -> np.ndarray:
    """The width and height that the Axes may take, in points."""
    return (
        np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size) * 72 / ax.figure.dpi
    )


def feature_names(model: Model) -> list[str]:
    known = model.features
    return [f"{known.prefix}{name}" for name in known.names or range(known.width)]
