"""Temperature scaling: one factor that turns a classifier's scores into probabilities."""

import numpy as np
import scipy.optimize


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
