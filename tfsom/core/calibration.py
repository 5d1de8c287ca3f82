"""Temperature scaling: one factor that turns a classifier's scores into probabilities."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.optimize

from tfsom.core.data.rows import Batch, concatenate

CALIBRATION_ROWS = 2000


@dataclasses.dataclass(frozen=True)
class CalibrationRows:
    """The latest rows with class positions, since one `partial_fit` may bring too few."""

    rows: Batch | None = None
    from_start: bool = False  # False once a loaded model has lost its earlier rows

    def then(self, rows: Batch) -> "CalibrationRows":
        joined = concatenate([self.rows, rows.weighed()] if self.rows else [rows.weighed()])
        return CalibrationRows(joined.take(slice(-CALIBRATION_ROWS, None)), self.from_start)

    def sharpness(
        self, score: Callable[[np.ndarray], Any], earlier: float, spare_share: float = 1.0
    ) -> np.float64:
        """A row left out of the fit would miss its one-hot target by 1 / `spare_share` as much."""
        assert self.rows
        x, y, weight, _ = self.rows
        scores = np.array(score(x))
        scores[np.arange(len(y)), y] -= 1 - spare_share
        found = sharpness(scores / spare_share, y, weight)
        # A few rows move the calibration of a loaded model only a little.
        trust = 1 if self.from_start else len(y) / CALIBRATION_ROWS
        return np.float64(found**trust * float(earlier) ** (1 - trust))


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
