"""Guesses for missing values."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.som import matching
from tfsom.som.parameters import Parameters


def filled(own: Parameters, x: np.ndarray, v: Any = None) -> np.ndarray:
    """The rows with a guess for each NaN, unless the row has no unit or the feature no values."""
    x, empty = np.array(x), own.limits.empty.numpy()
    gappy = np.flatnonzero(np.isnan(x[:, ~empty]).any(axis=1))
    if not len(gappy):
        return x
    rows, v, space = x[gappy], v if v is None else v[gappy], own.space_for(v)
    units, codebook = own.bmus(rows, v), own.codebook.numpy()
    guesses, there = codebook[units], ~np.isnan(rows)
    seen = np.maximum(there @ space.share, there[:, space.share > 0].mean(axis=1))
    # The BMU of a few values is mostly chance. From a half down to a quarter, it gives way.
    trust = np.clip(4 * seen - 1, 0, 1)[:, None]
    if len(few := np.flatnonzero((trust[:, 0] < 1 - 1e-9) & (units >= 0))):
        likely = _memberships(own, rows[few], v if v is None else v[few]) @ codebook
        guesses[few] = trust[few] * guesses[few] + (1 - trust[few]) * likely
    guesses = space.at_length_of(tf.constant(rows, tf.float64), guesses)
    x[gappy] = np.where(np.isnan(rows) & (units >= 0)[:, None] & ~empty, guesses, rows)
    return x


def _memberships(own: Parameters, rows: np.ndarray, v: Any) -> np.ndarray:
    """(rows, units): each unit's mass times the row's likelihood there, adding up to 1.

    Each value is taken to scatter around a unit as widely as the row does around the whole map. A
    map of such rows has followed their noise, so its own errors would be far too small.
    """
    squared = np.square(matching.distance_table(rows, own.codebook, own.space_for(v), v))
    mass = own.mass.numpy() if np.any(own.mass) else np.ones(len(own.mass))
    values = np.count_nonzero(~np.isnan(rows), axis=1, keepdims=True)
    spread = np.maximum(squared @ mass / mass.sum(), 1e-300)[:, None]
    odds = mass * np.exp(values / 2 * (squared.min(axis=1, keepdims=True) - squared) / spread)
    return odds / np.maximum(odds.sum(axis=1, keepdims=True), 1e-300)
