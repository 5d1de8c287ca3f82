"""Temperature scaling: one factor that turns a classifier's scores into probabilities."""

import dataclasses

import numpy as np
import scipy.optimize

from tfsom.core.rows import Batch, concatenate

CALIBRATION_ROWS = 2000


@dataclasses.dataclass(frozen=True)
class Recent:
    """The latest calibration rows, since one call of `partial_fit` may bring too few. Not saved."""

    rows: Batch | None = None
    from_start: bool = False  # False once a loaded model has lost its earlier rows

    def then(self, rows: Batch) -> "Recent":
        joined = concatenate([self.rows, rows] if self.rows else [rows])
        return Recent(joined.take(slice(-CALIBRATION_ROWS, None)), self.from_start)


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

    def loss(log_sharpness: float) -> float:
        factor = np.exp(log_sharpness)
        losses = np.log(np.exp(factor * scores).sum(axis=1)) - factor * target
        return float(np.average(losses, weights=weight))

    found = scipy.optimize.minimize_scalar(loss, bounds=(-5, 9), options={"xatol": 1e-3})
    return float(np.exp(found.x))
