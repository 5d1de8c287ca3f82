"""The choice of the penalty λ = 1 / C, from the squared singular values σ² of H."""

from collections.abc import Callable

import numpy as np

Choice = tuple[float, np.ndarray]  # λ, and the curve: (2, candidates) of C and estimated error


def by_leaving_out(basis: np.ndarray, values: np.ndarray, targets: np.ndarray) -> Choice:
    """The λ of least Σ_i |r_i / (1 − h_i)|², for residuals r and leverages h.

    That is exactly the error of fits that each leave one row out.

    Args:
        basis: (rows, rank), the left singular vectors of H.
        values: (rank,), its σ².
        targets: (rows, targets).
    """
    penalties = _candidates(values)
    shrink = penalties / (values + penalties)
    along, squares = basis.T @ targets, basis**2
    free = squares @ shrink.T
    beyond = np.zeros_like(targets)
    if basis.shape[1] < len(basis):
        free += np.maximum(1 - squares.sum(axis=1, keepdims=True), 0)
        beyond = targets - basis @ along
    errors = sum(
        np.mean(((basis @ (shrink * inside).T + outside[:, None]) / free) ** 2, axis=0)
        for inside, outside in zip(along.T, beyond.T, strict=True)
    )
    return _best(penalties[:, 0], np.asarray(errors))


def by_generalized_cross_validation(
    values: np.ndarray,
    residual: Callable[[np.ndarray], np.ndarray],
    rows: int,
    effective: float,
    least: float = 0,
) -> Choice:
    """The λ of least RSS / (n (1 − df / n′)²), with df = Σ σ² / (σ² + λ) (Golub et al., 1979).

    Uneven weights leave fewer `effective` rows n′ = (Σ weight)² / Σ weight² than there are rows.
    A λ below the `least` is not tried.
    """
    penalties = _candidates(values)
    spare = effective - np.sum(values / (values + penalties), axis=1)
    # Below one spare row the estimate is 0 / 0, and noise decides it.
    usable = (spare >= min(1, spare[0])) & (penalties[:, 0] >= min(least, penalties[0, 0]))
    errors = np.maximum(residual(penalties[usable]), 0) / rows / (spare[usable] / effective) ** 2
    return _best(penalties[usable, 0], errors)


def _candidates(values: np.ndarray) -> np.ndarray:
    """Four a decade, from the largest down, as a column."""
    top = np.ceil(np.log10(values.sum() or 1))
    return 10 ** np.arange(top, top - 14.1, -0.25)[:, None]


def _best(penalties: np.ndarray, errors: np.ndarray) -> Choice:
    # Where the curve is flat, rounding should not choose: take the most careful of the best.
    best = np.argmax(errors <= 1.0001 * errors.min())
    return float(penalties[best]), np.array([1 / penalties, errors])
