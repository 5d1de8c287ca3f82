"""All that the page shows, as values that JSON holds. Their size does not grow with the rows."""

import base64
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import scipy.sparse
import tensorflow as tf

from tfsom.core.data.features import CATEGORY, NUMBER, POOLED, Column, Features
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.limits import Limits
from tfsom.explorer import examples
from tfsom.plots import cells, colors
from tfsom.som import occupancy
from tfsom.som.analysis import anomalies, clusters, quality, statistics
from tfsom.som.analysis.annotations import Groups
from tfsom.som.analysis.links import UnitGraph
from tfsom.som.analysis.picking import Picked
from tfsom.som.analysis.profiles import LEAST_EFFECT, Profiles
from tfsom.som.grid import Grid
from tfsom.som.parameters import Matched, Parameters

MOST_UNITS = 2**18
# Units × features that the page holds, and the bounds on those features.
VALUES, LEAST_FEATURES, MOST_FEATURES = 2**17, 6, 200
# Of wider rows, only so many features are summed at all.
SUMMED_FEATURES = 1024
# Without rows in the page, the mean of fewer would give them away.
LEAST_ROWS = 3
FEW_GAPS = 0.25
FALSE_ALARM_RATE = 0.01


class Contents(NamedTuple):
    rows: bool  # whether it holds some
    image_shape: Sequence[int] | None = None
    table: Any = None  # the user's data; of a DataFrame, the cells are shown as they are
    values: int = VALUES


def with_default_annotations(own: Parameters, rows: Rows) -> Parameters:
    """With clusters and a threshold, where the map has none."""
    check_size(own)
    notes = own.annotations
    if notes.clusters is None:
        found = clusters.cluster(own, UnitGraph.of_rows(own, rows), None, "density")
        notes = dataclasses.replace(notes, clusters=found)
    if notes.threshold is None:
        threshold = anomalies.threshold(own, rows.batches(), FALSE_ALARM_RATE)
        notes = dataclasses.replace(notes, threshold=threshold)
    return own._replace(annotations=notes)


def check_size(own: Parameters) -> None:
    if len(own.mass) > MOST_UNITS:
        raise ValueError(f"The explorer shows up to {MOST_UNITS:,} units, not {len(own.mass):,}.")


def of(own: Parameters, rows: Rows, contents: Contents) -> dict[str, Any]:
    """Arrays by unit are `_packed`."""
    grid, notes = own.options.grid, own.annotations
    shape = examples.image_shape(own.features, contents.image_shape)
    tally = _Tally.of(own, rows, examples.MOST_PER_UNIT * contents.rows)
    summed, weights, profiles = _profiles(own, rows, hides_rows=not contents.rows)
    most = int(np.clip(contents.values // grid.units, LEAST_FEATURES, MOST_FEATURES))
    telling, hits = profiles.telling(most), tally.hits
    ridges = quality.u_matrix(own.codebook, grid, own.space)
    layers = [
        _layer("U-matrix", ridges, "bone_r") | {"note": "mean distance to neighbors"},
        _layer("Hits", hits, "Blues", 0) | {"note": "rows of each unit"},
    ]
    found: dict[str, Any] = {
        "grid": dataclasses.asdict(grid),
        "hits": _packed(hits),
        "layers": layers,
        "features": _features(weights, profiles, telling),
        "width": own.features.width,
        "leastEffect": LEAST_EFFECT,
    }
    if notes.clusters is not None:
        groups = Groups.of(notes.clusters)
        found["clusters"] = _classes("Clusters", groups, grid)
        found["clusters"]["descriptions"] = profiles.by(groups.numbers).distinctions()
    if notes.labels is not None:
        found["labels"] = _classes("Labels", Groups.of(notes.labels).sorted(), grid)
    if notes.threshold is not None:
        rates = tally.anomalies / np.where(hits > 0, hits, np.nan)
        note = f"rows that lie over {notes.threshold:.3g} from their unit"
        layer = _layer("Anomaly rate", rates, "OrRd", 0, max(np.nanquantile(rates, 0.98), 0.05))
        layers.append(layer | {"kind": CATEGORY, "note": note})
        found["anomalies"] = _packed(tally.anomalies)
    used = {layer["palette"] for layer in layers + found["features"]}
    found["palettes"] = {
        name: _hex(matplotlib.colormaps[name](np.linspace(0, 1, 64))) for name in used
    }
    picks = {"typical": tally.typical, "oddest": tally.oddest} if contents.rows else {}
    return found | examples.of(own, picks, shape, contents.table, summed[telling], contents.values)


@dataclasses.dataclass
class _Tally:
    """By unit."""

    hits: np.ndarray
    anomalies: np.ndarray
    typical: Any = None
    oddest: Any = None  # with minus the score

    @classmethod
    def of(cls, own: Parameters, data: Rows, picked: int) -> "_Tally":
        tally, threshold = cls(*np.zeros((2, len(own.mass)))), own.annotations.threshold or 0
        for rows, units, positions in own.matched(data.batches()):
            scores = own.distances_to(rows, units)
            terms = rows.weight, rows.weight * (scores > threshold)
            for sums, weight in zip((tally.hits, tally.anomalies), terms, strict=True):
                sums += np.bincount(units, weight, len(sums))
            if picked:
                tally.typical = Picked(units, scores, positions, rows.x).lowest(
                    picked, tally.typical
                )
                tally.oddest = Picked(units, -scores, positions, rows.x).lowest(
                    picked, tally.oddest
                )
        return tally


def _profiles(
    own: Parameters, rows: Rows, hides_rows: bool
) -> tuple[np.ndarray, np.ndarray, Profiles]:
    """The features that are summed, their weights to show, and their profiles."""
    codebook, summed, narrow = own.codebook.numpy(), np.arange(own.features.width), own
    if len(summed) > SUMMED_FEATURES:
        spread = own.space.scaled(own.codebook).numpy().std(axis=0)
        summed = np.sort(np.argsort(-spread)[:SUMMED_FEATURES])
        narrow = own._replace(
            codebook=tf.constant(codebook := codebook[:, summed]),
            limits=Limits(*(part[summed] for part in own.limits.as_arrays())),
            features=_subset(own.features, summed),
        )

    def matched() -> Iterator[Matched]:
        for (x, _, weight, _), units, positions in own.matched(rows.blocks(len(summed))):
            x = x if narrow is own else x[:, summed]
            yield Matched(
                Batch(x.toarray() if scipy.sparse.issparse(x) else x, None, weight),
                units,
                positions,
            )

    codebook[:, narrow.limits.as_arrays().empty] = np.nan
    found = _without_single_values(own, codebook, matched) if hides_rows else matched()
    return summed, codebook, Profiles.of(narrow, found, np.arange(len(codebook)))


def _without_single_values(
    own: Parameters, weights: np.ndarray, matched: Callable[[], Iterator[Matched]]
) -> Iterator[Matched]:
    """Where a unit has few values of a feature, its weight stands in for them.

    In a column with many gaps, even a weight may come from one value. Those `weights` become NaN.
    """
    counts, rows = np.zeros(weights.shape), 0
    for batch, units, _ in matched():
        counts += statistics.members(units, np.ones(len(units)), len(counts)) @ ~np.isnan(batch.x)
        rows += len(units)
    gappy = counts.sum(axis=0) < (1 - FEW_GAPS) * rows
    weights[gappy & (occupancy.smoothed(own.options, counts) < LEAST_ROWS)] = np.nan
    for batch, units, positions in matched():
        few = (counts < LEAST_ROWS)[units] & ~np.isnan(batch.x)
        yield Matched(batch._replace(x=np.where(few, weights[units], batch.x)), units, positions)


def _subset(features: Features, chosen: np.ndarray) -> Features:
    """With a column for each chosen feature."""
    singles = [
        Column(features.prefix + own.name, own.kind, (level,))
        for own in features.columns
        for level in (*own.levels, POOLED)[: len(own.features)]
    ]
    return Features.of([singles[feature] for feature in chosen])


def _features(weights: np.ndarray, profiles: Profiles, telling: np.ndarray) -> list[dict[str, Any]]:
    """A layer of weights for each, with its rows' means and standard scores; most telling first."""
    known = profiles.features
    kinds = known.for_each_feature([column.kind for column in known.columns])
    names = [name for column in known.columns for name in column.features]
    means, scores, found = profiles.means, profiles.mean_scores, []
    for feature in telling[~np.isnan(weights[:, telling]).all(axis=0)].tolist():
        ends = (
            (0, 1)
            if kinds[feature] == CATEGORY and np.nanmax(weights[:, feature]) > 0.5
            else (None, None)
        )
        layer = _layer(known.prefix + names[feature], weights[:, feature], None, *ends)
        seen = profiles.seen[:-1, feature]
        layer |= {
            "kind": str(kinds[feature]),
            "place": feature,
            "means": _packed(means[:, feature]),
            "scores": _packed(scores[:, feature]),
            "seen": None if np.allclose(seen, profiles.weight[:-1], atol=0) else _packed(seen),
        }
        found.append(layer)
    return found


def _layer(
    name: str,
    values: np.ndarray,
    cmap: str | None,
    low: float | None = None,
    high: float | None = None,
) -> dict[str, Any]:
    palette, low, high, extend = colors.Scale.of(values, cmap, low, high)
    scale = {"palette": palette, "low": low, "high": high, "extend": extend}
    return {"name": name, "kind": NUMBER, "values": _packed(values)} | scale


def _classes(name: str, groups: Groups, grid: Grid) -> dict[str, Any]:
    return {
        "name": name,
        "values": _packed(groups.numbers),
        "classes": list(map(examples.cell, groups.names.tolist())),
        "middles": list(cells.middles(grid, groups.numbers)),
        "colors": _hex(colors.of_classes(len(groups.names))),
    }


def _hex(shades: np.ndarray) -> list[str]:
    return list(map(matplotlib.colors.to_hex, shades))


def _packed(values: np.ndarray) -> dict[str, Any]:
    """offset + float32, in base64. The offset keeps the digits of values such as times."""
    values = np.ravel(values).astype(float)
    known = values[np.isfinite(values)]
    offset = float(np.median(known)) if len(known) and known.min() * known.max() > 0 else 0.0
    float32 = (values - offset).clip(-3e38, 3e38).astype("<f4")
    return {"offset": offset, "float32": base64.b64encode(float32.tobytes()).decode()}
