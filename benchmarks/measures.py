"""Measures of quality that several suites report."""

import numpy as np


def calibration_error(probabilities: np.ndarray, correct: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, in ten bins of confidence."""
    confidence = probabilities.max(axis=1)
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - correct)
    return float(np.abs(gaps).sum() / len(correct))
