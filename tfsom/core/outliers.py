"""Where the usual values of each feature end. x is a sample, of shape (features, rows)."""

import itertools

import numpy as np

from tfsom.core.data.values import Extremes

# Up to so many values at an end are sentinels, if they lie so many times the rest's range away.
MOST_SENTINELS, SENTINEL_GAP, MOST_SENTINEL_SHARE = 3, 10, 0.4


def fences(x: np.ndarray, weight: np.ndarray | None, extremes: Extremes) -> np.ndarray:
    """The range from the 5% to the 95% quantile, widened by its own length at both ends."""
    x = without_sentinels(x)
    low, high = _quantiles(x, weight, [0.05, 0.95])
    length = high - low
    if (flat := length == 0).any():
        apart = np.abs(x[flat] - low[flat, None])
        (usual,) = _quantiles(np.where(apart > 0, apart, np.nan), weight, [0.5])
        length[flat] = 2 * np.where(np.isnan(usual), (extremes.high - extremes.low)[flat], usual)
    return np.where(np.isnan(length), extremes[:2], [low - length, high + length])


def without_sentinels(x: np.ndarray) -> np.ndarray:
    """With NaN for codes such as −9999: a few values, other than 0, far from all the rest."""
    ordered = np.sort(x, axis=1)
    gaps = np.diff(ordered, axis=1)
    parted = 2.5 * np.fmax.reduce(gaps, axis=1, initial=0) > np.nansum(gaps, axis=1)
    x = x.copy()
    for feature in np.flatnonzero(parted & (np.count_nonzero(gaps > 0, axis=1) > 1)):
        own = ordered[feature][~np.isnan(ordered[feature])]
        # Where each run of equal values ends, counted from the low end and from the high one.
        edges = np.flatnonzero(np.diff(own)) + 1
        starts, stops = [0, *edges[:MOST_SENTINELS]], [len(own), *edges[::-1][:MOST_SENTINELS]]
        for start, stop in sorted(
            itertools.product(starts, stops), key=lambda ends: ends[1] - ends[0]
        ):
            if _are_sentinels(own, start, stop):
                x[feature, (x[feature] < own[start]) | (x[feature] > own[stop - 1])] = np.nan
                break
    return x


def _are_sentinels(ordered: np.ndarray, start: int, stop: int) -> bool:
    """Whether all sorted values outside [start, stop) are."""
    if stop - start < (1 - MOST_SENTINEL_SHARE) * len(ordered):
        return False
    low, high, margin = ordered[start], ordered[stop - 1], (stop - start) // 20
    gap = SENTINEL_GAP * ((ordered[stop - 1 - margin] - ordered[start + margin]) or high - low)
    nearest = [ordered[i] for i in (start - 1, stop) if 0 <= i < len(ordered)]
    return gap > 0 and all(own != 0 and not low - gap < own < high + gap for own in nearest)


def _quantiles(x: np.ndarray, weight: np.ndarray | None, shares: list[float]) -> np.ndarray:
    """(shares, features), without NaN. A weight counts as that many copies of the row."""
    marks = np.array(shares)[:, None] * (1 - 1e-12)
    if weight is None:
        x = np.sort(x, axis=1)
        places = (marks * np.count_nonzero(x == x, axis=1)).astype(int)
    else:
        order = np.argsort(x, axis=1)
        x = np.take_along_axis(x, order, axis=1)
        running = np.cumsum(weight[order] * (x == x), axis=1)
        places = np.count_nonzero(running < (marks * running[:, -1])[..., None], axis=2)
    return x[np.arange(len(x)), places]
