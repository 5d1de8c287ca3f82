"""What several suites share: a measure of quality, and small tables."""

import numpy as np


def standardized(data: str) -> tuple[np.ndarray, np.ndarray]:
    """Rows, and their classes as 0, 1, 2, …."""
    x, y = (np.load(data)[name] for name in "xy")
    return (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-9), np.unique(
        y, return_inverse=True
    )[1]


def calibration_error(probabilities: np.ndarray, correct: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, in ten bins of confidence."""
    confidence = probabilities.max(axis=1)
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - correct)
    return float(np.abs(gaps).sum() / len(correct))
