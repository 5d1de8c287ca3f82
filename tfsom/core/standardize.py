"""The option `standardize`: a scaling that no wild value can spoil, and whether a map needs one."""

from typing import Any

import numpy as np

from tfsom.core.data import sampling
from tfsom.core.data.features import NUMBER
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.data.values import Extremes
from tfsom.core.distribute import replicas
from tfsom.core.limits import Limits
from tfsom.core.scaling import Moments, Scaling, moments

AUTO = "auto"
# A repeated lowest or highest value is a sentinel if it lies so many times the spread away.
SENTINEL_GAP = 25
# No value within the limits is more than so many units of scale from the mean.
MOST_DEVIATION = 5
# A value is wild if it lies beyond its limit by so many times the spread of whole rows.
WILD = 50
# A column rules if its spread is so many times the median of the others', or surely so.
RULING, SURELY_RULING = 5, 100
# In wider data, a column of a far smaller range may be the corner of an image.
NARROW_TABLE = 50


def check_option(option: Any) -> bool | str:
    if isinstance(option, bool | np.bool_):
        return bool(option)
    if not (isinstance(option, str) and option == AUTO):
        raise ValueError(f"`standardize` must be 'auto', True or False. Received: {option!r}")
    return AUTO


def robust(rows: Rows, held: Rows, partial: bool = False) -> tuple[Scaling, Limits]:
    """Limits from quantiles, and the mean and the deviation of the values clipped to them.

    `rows` have been read, and `held` is all or a sample of them. The first rows of a `partial` fit
    say too little to call a feature constant.
    """
    features, extremes = rows.features, rows.extremes
    x, weight = _sample(held, 2**21, 4096)
    low, high = _fences(x, weight, extremes)
    empty, constant = np.isnan(extremes.low), extremes.low == extremes.high
    for span in features.categories:
        low[span], high[span] = -np.inf, np.inf
    mean, variance = _moments(np.clip(x, low[:, None], high[:, None]), weight)
    ends = np.nan_to_num(np.clip([extremes.low, extremes.high], low, high))
    mean = np.where(np.isnan(mean) | constant, ends.mean(axis=0), mean)
    # Or the few other values of a nearly constant feature would drown all others.
    least = np.abs(ends - mean).max(axis=0) / MOST_DEVIATION
    scale = np.fmax(np.sqrt(variance), least)
    varies = ~(empty | constant) & (scale > 0)
    scale[~varies] = max(np.median(scale[varies]), 1) if partial and varies.any() else 1
    limits = Limits.open(mean, extremes)
    bounded = varies | (constant & (not partial))
    low, high = np.where(constant, mean, [low, high])
    limits = Limits(np.where(bounded, low, limits.low), np.where(bounded, high, limits.high), mean)
    return Scaling(mean, scale).by_column(features, np.nan_to_num(variance)), limits


def plain(
    towers: replicas.Towers, rows: Rows, extremes: Extremes, kurtosis: bool = False
) -> tuple[Moments, Limits]:
    """For `standardize` True or False: the moments of all rows, whose means fill gaps."""
    found = moments(towers, rows.batches(), kurtosis=kurtosis, gaps=bool(extremes.gaps.any()))
    return found, Limits.open(found.mean, extremes)


def for_map(
    rows: Rows, held: Rows, *, counted: Any = True, partial: bool = False, clips: bool = True
) -> tuple[Scaling, Limits]:
    """As `robust` where a column would rule by its unit, and else no scaling but for wild values.

    Only the features that are `counted` decide. One whose values all lie within its limits gets
    none, so that it may drift.
    """
    (low, high, _), width = rows.extremes, rows.features.width
    unscaled = Scaling.identity(width), Limits.open(np.zeros(width), rows.extremes)
    counted, ranges = counted & (high > low), high - low
    if not counted.any():
        return unscaled
    x = _sample(held, 2**14, 512)[0]
    x = x if counted.all() else x[counted]
    spread = np.sqrt(np.nan_to_num(_moments(x, None)[1]))
    mixed = bool(rows.features.encoding) and not _are_numbers(rows)[counted].all()
    if not (mixed or _rules(spread, ranges[counted]) or ranges[counted].max() > WILD * _step(x)):
        return unscaled
    scaling, limits = robust(rows, held, partial)
    beyond = np.fmax(limits.low - low, high - limits.high) * clips
    wild = counted & (beyond > WILD * np.linalg.norm(scaling.scale[counted]))
    spread = np.where(wild[counted], 0, spread).clip(scaling.scale[counted])
    ranges = np.where(wild, limits.high - limits.low, ranges)
    scales = mixed or _rules(spread, ranges[counted])
    bounded = (counted & (beyond > 0)) | (limits.low >= limits.high) if scales else wild
    return scaling if scales else unscaled[0], Limits(*np.where(bounded, limits, unscaled[1]))


def _are_numbers(rows: Rows) -> np.ndarray:
    return rows.features.for_each_feature([own.kind == NUMBER for own in rows.features.columns])


def _rules(spread: np.ndarray, ranges: np.ndarray) -> bool:
    """Whether features of these deviations and ranges have different units."""
    ordered = np.sort(spread[spread > 0])
    if len(ordered) < 2:
        return False
    ratios = ordered / np.median(ordered[:-1])
    variances = np.square(ordered / ordered[-1])
    # Principal components also fall off steeply, but many of them share the variance.
    few = variances.sum() ** 2 < 3 * np.square(variances).sum()
    most = variances[ratios > 10].sum() > 0.9 * variances.sum()
    dwarfed = len(ranges) <= NARROW_TABLE and ranges.max() > SURELY_RULING * ranges.min()
    return bool((ratios[-1] > RULING and few) or (ratios[-1] > SURELY_RULING and most) or dwarfed)


def _step(x: np.ndarray) -> float:
    """A distance between two rows that is on the small side."""
    steps = np.sort(np.nansum(np.square(np.diff(x, axis=1)), axis=0))
    return float(np.sqrt(steps[len(steps) // 10])) if len(steps) else 0.0


def _sample(held: Rows, values: int, most: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Random rows as (features, rows) float64, and their weights."""
    count = int(np.clip(values // held.features.width, most // 8, most))
    sample: Batch = sampling.fixed_sample(held, count).data
    return np.array(sample.x.T, np.float64, order="C"), sample.weight


def _moments(x: np.ndarray, weight: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of each feature's values; NaN where it has none."""
    weight = np.ones(x.shape[1]) if weight is None else weight
    origin, total = np.fmax.reduce(x, axis=1), weight.sum()
    x = x - origin[:, None]
    if (missing := np.isnan(x)).any():
        x[missing], total = 0, np.einsum("fr,r->f", ~missing, weight)
    with np.errstate(all="ignore"):
        mean = np.einsum("fr,r->f", x, weight) / total
        return origin + mean, np.maximum(np.einsum("fr,fr,r->f", x, x, weight) / total - mean**2, 0)


def _fences(x: np.ndarray, weight: np.ndarray | None, extremes: Extremes) -> np.ndarray:
    """The range from the 5% to the 95% quantile, widened by its own length at both ends."""
    least, low, lower, upper, high, most = _quantiles(x, weight, [0, 0.05, 0.2, 0.8, 0.95, 1])
    inner = upper - lower
    gap = np.where(inner > 0, SENTINEL_GAP * inner, np.inf)
    low = np.where((low == least) & (lower - low > gap), lower - inner, low)
    high = np.where((high == most) & (high - upper > gap), upper + inner, high)
    length = high - low
    if (flat := length == 0).any():
        apart = np.abs(x[flat] - low[flat, None])
        (usual,) = _quantiles(np.where(apart > 0, apart, np.nan), weight, [0.5])
        length[flat] = 2 * np.where(np.isnan(usual), (extremes.high - extremes.low)[flat], usual)
    return np.where(np.isnan(length), extremes[:2], [low - length, high + length])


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
