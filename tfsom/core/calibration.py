"""From a classifier's scores to probabilities that can be taken at their word."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize
import scipy.special
import tensorflow as tf

from tfsom.core.data import sampling
from tfsom.core.data.arrays import ArrayRows
from tfsom.core.data.rows import Batch, concatenate
from tfsom.core.layers import AddedWeights
from tfsom.core.scaling import Scaling

CALIBRATION_ROWS = 2000
# A class is rare with under this share of the largest one's weight.
RARE = 0.1
LEAST_RARE_ROWS = 10
# Confidence falls with this power of the distance, beyond the training rows and a margin.
FALL, MARGIN = 6, 1.25


class Calibration(NamedTuple):
    """The probabilities are softmax(trust · (sharpness · scores + offsets)).

    The trust is 1 for a row whose scaled length is within `reach`, and falls beyond.
    """

    sharpness: Any
    offsets: Any  # (classes,); 0 but for rare classes
    reach: Any

    def logits(self, scores: Any) -> Any:
        return self.sharpness * scores + self.offsets

    def probabilities(self, scores: tf.Tensor, z: tf.Tensor) -> tf.Tensor:
        """From the scores of the scaled rows z."""
        squared = tf.reduce_sum(z * z, axis=1, keepdims=True) / tf.square(self.reach)
        return tf.nn.softmax(tf.clip_by_value(squared, 1, 1e6) ** (-FALL / 2) * self.logits(scores))

    def for_classes(self, positions: np.ndarray, count: int) -> "Calibration":
        """With the offsets at these `positions` among more classes."""
        offsets = np.zeros(count)
        offsets[positions] = self.offsets
        return self._replace(offsets=offsets)


class Confidence(AddedWeights):
    """Holds the `offsets` and the `reach` among a model's weights."""

    def __init__(self, classes: int) -> None:
        super().__init__("confidence", offsets=np.zeros(classes), reach=np.inf)


@dataclasses.dataclass(frozen=True)
class Outcomes:
    """The scores that rows would get as new rows, as `x`, with their class positions and weights.

    `partial_fit` keeps the latest, since one call may bring too few.
    """

    rows: Batch | None = None
    from_start: bool = False  # False if they leave out the rows of an earlier `fit`

    def then(self, rows: Batch) -> "Outcomes":
        if self.rows:
            # The model has changed since, so earlier outcomes count less.
            fading = len(self.rows.x) / (len(self.rows.x) + len(rows.x))
            rows = concatenate([self.rows._replace(weight=self.rows.weight * fading), rows])
        return Outcomes(rows.take(slice(-CALIBRATION_ROWS, None)), self.from_start)

    def for_classes(self, positions: np.ndarray, count: int) -> "Outcomes":
        if not self.rows:
            return self
        scores = np.full((len(self.rows.x), count), -np.inf)
        scores[:, positions] = self.rows.x
        return Outcomes(Batch(scores, positions[self.rows.y], self.rows.weight), self.from_start)

    def calibration(self, reach: float, earlier: Calibration | None, rare: Any = ()) -> Calibration:
        """The `rare` classes get offsets. With an `earlier` calibration, all keep theirs."""
        assert self.rows
        scores, y, weight, _ = self.rows
        found, offsets = sharpness(scores, y, weight), np.zeros(scores.shape[1])
        if earlier:
            # A few rows move the calibration of a whole fit only a little.
            trust = 1 if self.from_start else len(y) / CALIBRATION_ROWS
            found = found**trust * float(earlier.sharpness) ** (1 - trust)
            offsets = np.asarray(earlier.offsets) * found / float(earlier.sharpness)
            reach = max(reach, float(earlier.reach))
        elif len(rare):
            found, offsets[rare] = _with_offsets(self.rows, rare, found)
        return Calibration(np.float64(found), offsets, np.float64(reach))

    def save(self, store: Any) -> None:
        for name, values in zip(
            _SAVED, (*self.rows[:3], self.from_start) if self.rows else (), strict=False
        ):
            store[name] = np.asarray(values)

    @classmethod
    def take_from(cls, arrays: dict[str, np.ndarray]) -> "Outcomes":
        """What `save` wrote, which leaves the `arrays`."""
        if _SAVED[0] not in arrays:
            return cls()
        scores, y, weight, from_start = map(arrays.pop, _SAVED)
        return cls(Batch(scores, y, weight), bool(from_start))


_SAVED = "outcome_scores", "outcome_classes", "outcome_weights", "outcomes_from_start"


def rare_classes(y: np.ndarray, weight: np.ndarray, share: float = RARE) -> np.ndarray:
    """The positions of the classes that are rare, but have rows enough to learn from."""
    totals = np.bincount(y, weight)
    return np.flatnonzero((totals < share * totals.max()) & (np.bincount(y) >= LEAST_RARE_ROWS))


def sample(rows: ArrayRows, rare: Any = ()) -> Batch:
    """Random rows, whose `y` are class positions. The `rare` classes get more, of less weight."""
    if not len(rare):
        return sampling.fixed_sample(rows, CALIBRATION_ROWS).data.weighed()
    y = rows.data.y
    parts: list[Batch] = []
    for own in [~np.isin(y, rare), *(y == position for position in rare)]:
        if own.any():
            count = CALIBRATION_ROWS // (len(rare) if parts else 1)
            part = sampling.fixed_sample(
                rows.where(own), max(count, LEAST_RARE_ROWS)
            ).data.weighed()
            total = rows.data.weighed().weight[own].sum()
            parts.append(part._replace(weight=part.weight * total / part.weight.sum()))
    return concatenate(parts)


def reach(scaling: Scaling, x: np.ndarray) -> float:
    """The scaled length up to which rows are like these."""
    mean, scale = scaling.as_arrays()
    z = (x[:: x.size // 2**19 + 1] - mean) / scale
    return MARGIN * float(np.sqrt(np.quantile(np.vecdot(z, z), 0.995))) or np.inf


def _with_offsets(rows: Batch, rare: np.ndarray, first: float) -> tuple[float, np.ndarray]:
    """The sharpness and the offsets of the `rare` classes that are most likely together."""
    scores, y, weight, _ = rows
    scores = np.maximum(first * (scores - scores.max(axis=1, keepdims=True)), -100)
    targets, weight = y[:, None] == np.arange(scores.shape[1]), weight / weight.sum()
    # As in `sharpness`, a label may be wrong: in each class, for the weight of one rare row.
    totals = np.bincount(y, weight, scores.shape[1])
    doubt = (weight[np.isin(y, rare)].mean() / totals[y, None]).clip(max=0.1)
    targets = (1 - doubt) * targets + doubt * ~targets / (scores.shape[1] - 1)
    weight = weight / weight[np.isin(y, rare)].sum()

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = point[0] * scores
        logits[:, rare] += point[1:]
        logs = scipy.special.log_softmax(logits, axis=1)
        errors = weight[:, None] * (np.exp(logs) - targets)
        value = -np.sum(weight[:, None] * targets * logs)
        return value, np.r_[np.sum(errors * scores), errors.sum(axis=0)[rare]]

    bounds = [(1e-2, 1e3)] + [(None, None)] * len(rare)
    point = scipy.optimize.minimize(loss, np.r_[1, 0 * rare], jac=True, bounds=bounds).x
    return first * point[0], point[1:]


def sharpness(scores: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
    """The τ > 0 for which softmax(τ · scores) gives the labels their highest likelihood.

    As in Platt (1999), each label counts as right with probability (n + 1) / (n + 2), and else
    as its best rival. So τ stays finite where all n rows are classified correctly.

    Args:
        scores: (n, classes); −inf for a class that the model has not met.
        y: (n,) class positions.
        weight: (n,).
    """
    rows = np.arange(len(y))
    scores = scores - scores.max(axis=1, keepdims=True)
    finite = np.where(np.isfinite(scores), scores, 0)
    rivals = scores.copy()
    rivals[rows, y] = -np.inf
    doubt = 1 / (len(y) + 2)
    target = (1 - doubt) * finite[rows, y] + doubt * finite[rows, rivals.argmax(axis=1)]

    # Classes first, where NumPy sums fastest.
    scores, finite, weight = scores.T.copy(), finite.T.copy(), weight / weight.sum()

    def slope(log_sharpness: float) -> float:
        """Of the loss, which is convex in τ."""
        odds = np.exp(np.exp(log_sharpness) * scores)
        return np.sum(weight * (np.einsum("cr,cr->r", odds, finite) / odds.sum(axis=0) - target))

    if slope(-5) >= 0 or slope(9) <= 0:
        return float(np.exp(-5 if slope(-5) >= 0 else 9))
    return float(np.exp(scipy.optimize.brentq(slope, -5, 9, xtol=1e-3)))
