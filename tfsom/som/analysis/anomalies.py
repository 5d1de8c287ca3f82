"""A threshold for the anomaly score, and the columns that make a row odd."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

from tfsom.core.data import fingerprints
from tfsom.core.data.features import CATEGORY, TIME
from tfsom.core.data.rows import Batch
from tfsom.som import matching, occupancy
from tfsom.som.analysis import quality, statistics
from tfsom.som.parameters import Parameters

# A row also changed which other rows its unit won, which the formula for one mean overlooks.
FEEDBACK = 0.4
# Among more rows, one has no pull on its unit that would matter.
MOST_LEFT_OUT = 2**20
MOST_NAMED = 3
# A column is named if it adds at least this share of what the oddest one adds to the distance.
LEAST_SHARE = 0.4


def threshold(own: Parameters, batches: Iterable[Batch], rate: float) -> float:
    """The score that this share of new rows would exceed, if they were like these."""
    counts, parts, rows = statistics.DistanceCounts(), [], 0
    count, power = min(2, len(own.mass)), 1 if own.space.metric.directional else 0.5
    for batch in map(Batch.weighed, batches):
        v = batch.value_weight
        units = np.asarray(matching.best_units(batch.x, own.codebook, own.space_for(v), count, v))
        if len(kept := np.flatnonzero((units[:, 0] >= 0) & (batch.weight > 0))):
            batch, units, rows = batch.take(kept), units[kept], rows + len(kept)
            squared = own.squared_to(batch, units)
            counts.add(squared[:, 0] ** power, batch.weight)
            if rows <= MOST_LEFT_OUT:
                parts.append((fingerprints.short_hashes(batch.x), units, squared, batch.weight))
    if not rows:
        raise quality.nothing_to_measure()
    if rows <= MOST_LEFT_OUT and np.any(own.mass):
        hashes, units, squared, weight = map(np.concatenate, zip(*parts, strict=True))
        trained, covered = own.annotations.training_rows.overlap(hashes)
        if trained:
            # A row is left out together with its copies.
            copies = np.unique(hashes, return_inverse=True)[1]
            shares = np.bincount(copies, weight)[copies] / weight.sum() * covered / trained
            left_out = np.min(squared * _stretch(own, units, shares) ** 2, axis=1)
            counts.counts *= 1 - trained
            counts.add(left_out**power, trained * weight)
    return counts.upper_quantile(rate)


def _stretch(own: Parameters, units: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """A mean of mass M lies M / (M − h) times as far from a row, were its part h left out.

    `shares` are the rows' of all the weight that the map was trained on.
    """
    options, mass = own.options, own.mass.numpy()
    total = np.sum(occupancy.mean_hits(options, mass))
    apart = tf.constant(options.grid.squared_distance(units[:, :1], units), tf.float64)
    near = options.neighborhood_function.strength(apart, np.float64(options.final_radius))
    part = near.numpy() * total * shares[:, None] / np.where(mass > 0, mass, np.inf)[units]
    part = part.clip(max=0.99)
    return 1 / (1 - part * (1 + FEEDBACK * (1 - part) ** 2))


def odd_columns(own: Parameters, x: Any, v: Any, units: np.ndarray) -> np.ndarray:
    """For each row, the columns in which it differs most from its unit, in words."""
    space, features = own.space_for(v), own.features
    x = tf.constant(x.toarray() if scipy.sparse.issparse(x) else x, tf.float64)
    apart = space.embed(x) - space.embed(tf.gather(own.codebook, units.clip(0)))
    if space.limits:
        apart += space.limits.excess(x) * space.factor
    apart = np.nan_to_num(apart.numpy()) * (space.share > 0) * (units >= 0)[:, None]
    terms = np.square(apart) * (1 if v is None else np.nan_to_num(v))
    columns = [column for column in features.columns if column.features]
    starts = np.array([span.start for span in features.spans if span.stop > span.start])
    terms = np.add.reduceat(terms, starts, axis=1) if features.categories else terms
    each, codes, most = np.arange(len(terms)), [], terms.max(axis=1)
    for _ in range(min(MOST_NAMED, len(columns))):
        column = terms.argmax(axis=1)
        named = terms[each, column] > LEAST_SHARE * most
        codes.append(np.where(named, 2 * column + (apart[each, starts[column]] > 0), -1))
        terms[each, column] = 0

    def words(code: int) -> str:
        column, ways = columns[code // 2], {CATEGORY: ("unusual",) * 2, TIME: ("early", "late")}
        return f"{features.prefix}{column.name} {ways.get(column.kind, ('low', 'high'))[code % 2]}"

    kinds, numbers = np.unique(np.transpose(codes), axis=0, return_inverse=True)
    texts = [", ".join(words(code) for code in own if code >= 0) for own in kinds.tolist()]
    return np.array(texts, object)[numbers.ravel()]
