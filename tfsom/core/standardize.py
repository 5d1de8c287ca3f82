"""The option `standardize`: a scaling that no wild value can spoil, and whether a map needs one."""

from typing import Any

import numpy as np

from tfsom.core import checks, outliers
from tfsom.core.data import sampling
from tfsom.core.data.features import NUMBER, Features
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.data.values import Extremes
from tfsom.core.distribute import replicas
from tfsom.core.limits import Limits
from tfsom.core.scaling import Moments, Scaling, moments

AUTO = "auto"
# No value within the limits is more than so many units of scale from the mean.
MOST_DEVIATION = 5
# A value is wild if it lies beyond its limit by so many times the spread of whole rows.
WILD = 50
# A tail is heavy if it ends so many standard deviations out.
HEAVY_TAIL = 12
# Spreads that differ by such a factor are in different units.
OTHER_UNIT = 6
# In wider data, a column of little spread may be the corner of an image.
NARROW_TABLE = 50


def check_option(option: Any) -> bool | str:
    if isinstance(option, bool | np.bool_):
        return bool(option)
    if not checks.is_auto(option):
        raise ValueError(f"`standardize` must be 'auto', True or False. Received: {option!r}")
    return AUTO


def robust(rows: Rows, held: Rows, partial: bool = False) -> tuple[Scaling, Limits]:
    """Limits from quantiles, and the mean and the deviation of the values clipped to them.

    `rows` have been read, and `held` is all or a sample of them. The first rows of a `partial` fit
    may be few, or of one kind, so no feature gets a far smaller scale than others of its unit.
    """
    features, extremes = rows.features, rows.extremes
    x, weight = _sample(held, 2**21, 4096)
    low, high = outliers.fences(x, weight, extremes)
    empty, constant = np.isnan(extremes.low), extremes.low == extremes.high
    for span in features.categories:
        low[span], high[span] = -np.inf, np.inf
    mean, variance = _moments(np.clip(x, low[:, None], high[:, None]), weight)
    ends = np.nan_to_num(np.clip([extremes.low, extremes.high], low, high))
    mean = np.where(np.isnan(mean) | constant, ends.mean(axis=0), mean)
    # Or the few other values of a nearly constant feature would drown all others.
    scale = np.fmax(np.sqrt(variance), np.abs(ends - mean).max(axis=0) / MOST_DEVIATION)
    varies = ~(empty | constant) & (scale > 0)
    low, high = np.where(varies, [low, high], mean)
    if partial:
        usual = np.quantile(scale[varies], 0.75) if varies.any() else 1
        shared = varies.sum() > NARROW_TABLE / 2 and scale[varies].max() < 3 * usual
        scale = np.where(varies, np.maximum(scale, shared * usual), usual if shared else 1)
        reach = MOST_DEVIATION * scale
        low, high = np.minimum(low, mean - reach), np.maximum(high, mean + reach)
    scaling = Scaling(mean, np.where(varies | partial, scale, 1))
    limits = Limits(np.where(empty, np.inf, low), np.where(empty, -np.inf, high), mean)
    return scaling.by_column(features, np.nan_to_num(variance)), limits


def plain(
    towers: replicas.Towers, rows: Rows, extremes: Extremes, kurtosis: bool = False
) -> tuple[Moments, Limits]:
    """For `standardize` True or False: the moments of all rows, whose means fill gaps."""
    found = moments(towers, rows.batches(), kurtosis=kurtosis, gaps=bool(extremes.gaps.any()))
    return found, Limits.open(found.mean, extremes)


def for_map(
    rows: Rows, held: Rows, *, counted: Any = True, partial: bool = False, directional: bool = False
) -> tuple[Scaling, Limits]:
    """Scaling where a column would rule by its unit, and limits where one would by a few values.

    Only the features that are `counted` decide. Directions are those from 0, so rows of numbers
    stay as they are for a `directional` metric.
    """
    (low, high, _), features = rows.extremes, rows.features
    unscaled = (
        Scaling.identity(features.width),
        Limits.open(np.zeros(features.width), rows.extremes),
    )
    counted = counted & (high > low)
    kinds = [own.kind != NUMBER for own in features.encoding]
    mixed = bool(kinds) and (features.for_each_feature(kinds) & counted).any()
    if not counted.any() or (directional and not mixed):
        return unscaled
    x = _sample(held, 2**14, 512)[0]
    mean, variance = np.nan_to_num(_moments(x, None))
    rules = mixed or _rules(mean[counted], np.sqrt(variance[counted]), features)
    if not rules and (high - low)[counted].max() < WILD * _step(x[counted]):
        return unscaled

    scaling, limits = robust(rows, held, partial)
    x, weight = _sample(held, 2**21, 4096)
    mean, variance = np.nan_to_num(_moments(x, weight))
    beyond = counted * np.fmax(np.fmax(limits.low - low, high - limits.high), 0)
    spread = np.maximum(np.sqrt(variance), scaling.scale)
    sentinels = np.count_nonzero(np.isnan(outliers.without_sentinels(x)) != np.isnan(x), axis=1) > 0
    wild = beyond > WILD * np.linalg.norm(scaling.scale[counted])
    if not (
        mixed or _rules(mean[counted], np.where(wild, scaling.scale, spread)[counted], features)
    ):
        return unscaled[0], Limits(*np.where(wild, limits, unscaled[1]))
    heavy = np.fmax(mean - low, high - mean) > HEAVY_TAIL * spread
    clipped = (beyond > 0) & (
        sentinels | heavy | (beyond > WILD * counted.sum() ** 0.5 * scaling.scale)
    )
    # Other features keep all their values: a far cluster stays where it is, and a time may go on.
    whole = (beyond > 0) & ~clipped
    scaling = Scaling(*np.where(whole, [mean, spread], scaling))
    return scaling, Limits(*np.where(clipped | (limits.low >= limits.high), limits, unscaled[1]))


def _rules(mean: np.ndarray, spread: np.ndarray, features: Features) -> bool:
    """Whether some features of these means and deviations would drown the others."""
    mean, spread = mean[spread > 0], spread[spread > 0]
    if len(spread) < 2 or _are_components(mean, spread):
        return False
    if features.width <= NARROW_TABLE and not features.shape:
        return bool(spread.max() > OTHER_UNIT * spread.min())
    variances = np.square(spread / spread.max())
    return bool(2 * variances[spread > OTHER_UNIT * np.median(spread)].sum() > variances.sum())


def _are_components(mean: np.ndarray, spread: np.ndarray) -> bool:
    """Whether they look like principal components: centred, and falling steadily."""
    if (
        len(spread) < 4
        or spread[0] > OTHER_UNIT * spread[1]
        or np.median(np.abs(mean) / spread) > 0.2
    ):
        return False
    return bool(np.corrcoef(np.argsort(-spread), np.arange(len(spread)))[0, 1] > 0.9)


def _step(x: np.ndarray) -> float:
    """A distance between two rows that is on the small side."""
    x = x[:, :: min(x.size // 2**18 + 1, x.shape[1] // 10 + 1)]
    steps = np.sort(np.square(np.diff(x, axis=1)), axis=1)
    return float(np.sqrt(np.nansum(steps[:, steps.shape[1] // 3]))) if steps.size else 0.0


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
