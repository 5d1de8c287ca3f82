"""Each unit's most typical and oddest rows, as cells of text or as small images."""

import base64
import datetime
import math
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import scipy.sparse

from tfsom.core.data import decoding, frames, tables
from tfsom.core.data.features import Expected, Features
from tfsom.core.data.values import is_missing
from tfsom.som.analysis import anomalies
from tfsom.som.analysis.picking import Picked
from tfsom.som.parameters import Parameters

MOST_PER_UNIT, MOST_COLUMNS, LONGEST_CELL, LONGEST_SIDE = 3, 60, 60, 48
# Rows and images may take so many bytes for each of the page's other values.
BYTES_A_VALUE = 15


def image_shape(features: Features, given: Sequence[int] | None) -> tuple[int, ...] | None:
    """(height, width, channels), if the rows are images."""
    shape = tuple(features.shape if given is None else given)
    if (
        len(shape) >= 2
        and shape[2:] in [(), (1,), (3,), (4,)]
        and math.prod(shape) == features.width
    ):
        return (*shape, 1)[:3]
    if given is not None:
        raise ValueError(f"{features.width} features make no image of shape {shape}.")
    return None


def of(
    own: Parameters,
    picks: dict[str, Picked],
    shape: tuple[int, ...] | None,
    table: Any,
    telling: np.ndarray,
    values: int,
) -> dict[str, Any]:
    """Large maps get fewer rows a unit, and then fewer columns or smaller images."""
    room, units, found = BYTES_A_VALUE * values, len(own.mass), dict[str, Any]()
    size = (
        min(math.prod(shape), 1024) if shape else 9 * min(len(own.features.columns), MOST_COLUMNS)
    )
    count = int(np.clip(room // (2 * units * (size + 40)), 1, MOST_PER_UNIT))
    picks = {kind: picked.lowest(count) for kind, picked in picks.items()}
    rows = sum(len(picked.groups) for picked in picks.values())
    lists = {
        kind: _listed(own, kind, picked, table, named=not shape) for kind, picked in picks.items()
    }
    if shape:
        images = {"units": own.codebook.numpy()} | {
            kind: _dense(part.x) for kind, part in picks.items()
        }
        found["images"] = _images(images, shape, (room - 20 * rows) * 0.75 / (units + rows))
    elif picks:
        cells = {kind: _cells(own, picked, table, telling) for kind, picked in picks.items()}
        found["columns"] = _fitting(own.features, cells["oddest"], room / rows - 30)
        for kind, columns in cells.items():
            lists[kind]["cells"] = [columns[name] for name in found["columns"]]
    return found | {"examples": lists or None}


def cell(value: Any) -> str:
    """A value of a table as short text."""
    if is_missing(value):
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text if len(text) <= LONGEST_CELL else f"{text[: LONGEST_CELL - 1]}…"


def _listed(own: Parameters, kind: str, picked: Picked, table: Any, named: bool) -> dict[str, Any]:
    indexed = nw.dependencies.is_pandas_dataframe(table)
    index = table.index[picked.positions] if indexed else picked.positions
    found = {
        "units": picked.groups.tolist(),
        "index": list(map(cell, index.tolist())),
        "scores": [float(f"{abs(score):.4g}") for score in picked.scores.tolist()],
    }
    if kind == "oddest" and named:
        size = 2**22 // own.features.width + 1
        parts = (slice(start, start + size) for start in range(0, len(picked.groups), size))
        odd = (
            anomalies.odd_columns(own, picked.x[part], None, picked.groups[part]) for part in parts
        )
        found["odd"] = [cell(text) for texts in odd for text in texts]
    return found


def _columns(features: Features, telling: np.ndarray) -> list[int]:
    """The most telling first. Those that the map left out may be names, and stay out here too."""
    owners = features.for_each_feature(range(len(features.columns)))
    return list(dict.fromkeys([*owners[telling].tolist(), *owners[:MOST_COLUMNS].tolist()]))[
        :MOST_COLUMNS
    ]


def _cells(
    own: Parameters, picked: Picked, table: Any, telling: np.ndarray
) -> dict[str, list[str]]:
    """By the name of a column that the map knows."""
    features, found = own.features, {}
    if is_frame := hasattr(table, "columns"):
        keys = tables.choose_columns(table, Expected(features, ignored=own.options.ignored))[0]
        table = frames.rows_of(table, picked.positions)
    for place in _columns(features, telling):
        column = features.columns[place]
        if is_frame and keys[place] is not tables.ABSENT:
            found[column.name] = list(map(cell, frames.as_list(table[keys[place]])))
        else:
            values = decoding.as_column(_dense(picked.x[:, features.spans[place]]), column)
            found[column.name] = list(map(cell, values.tolist()))
    return found


def _fitting(features: Features, cells: dict[str, list[str]], room: float) -> list[str]:
    """The first columns that fit into so many bytes a row, in the table's order."""
    sizes = np.cumsum(
        [3 + np.mean([len(ascii(text)) - 2 for text in own]) for own in cells.values()]
    )
    kept = set(list(cells)[: max(int(np.searchsorted(sizes, room)), 2)])
    return [column.name for column in features.columns if column.name in kept]


def _images(images: dict[str, np.ndarray], shape: tuple[int, ...], room: float) -> dict[str, Any]:
    """As bytes in base64, with about `room` of them each. Blocks of pixels are averaged."""
    (height, width), channels = shape[:2], min(shape[2], 3)
    step = max(
        max(height, width) / LONGEST_SIDE, (height * width * channels / max(room, 16)) ** 0.5
    )
    starts = [np.unique(np.arange(0, side, max(step, 1)).astype(int)) for side in (height, width)]
    sizes = np.outer(*(np.diff(own, append=side) for own, side in zip(starts, shape, strict=False)))
    low = min(np.nanmin(own) for own in images.values())
    span = max(np.nanmax(own) for own in images.values()) - low or 1
    found: dict[str, Any] = {"height": len(sizes), "width": sizes.shape[1], "channels": channels}
    for kind, rows in images.items():
        pixels = np.nan_to_num(rows - low).reshape(-1, *shape)[..., :channels]
        sums = np.add.reduceat(np.add.reduceat(pixels, starts[0], axis=1), starts[1], axis=2)
        shades = np.round(sums / sizes[:, :, None] / span * 255).astype(np.uint8)
        found[kind] = base64.b64encode(shades.tobytes()).decode()
    return found


def _dense(x: Any) -> np.ndarray:
    return x.toarray() if scipy.sparse.issparse(x) else x
