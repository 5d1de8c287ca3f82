"""The output weights β from the sums, with the penalty λ = 1 / C given or chosen."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from tfsom.elm.penalty import by_generalized_cross_validation, by_leaving_out
from tfsom.elm.sums import Sums

EPSILON = np.finfo(np.float64).eps
# Rounding may move predictions by this share of the targets, and eigenvalues by this of their own.
PREDICTION_TOLERANCE = 3e-5
EIGENVALUE_TOLERANCE = 0.002
PROBES = 16
# SciPy has BLAS threads of its own. Up to here they lose more to NumPy's than they gain.
SMALL_SYSTEM = 500


class Solution(NamedTuple):
    beta: np.ndarray  # (units, targets)
    penalty: float  # λ
    spare: float  # 1 − df / n: what the fit leaves of the rows' degrees of freedom
    curve: np.ndarray | None  # (2, candidates): each C that was tried, and its estimated error
    trusted: bool = True  # False if rounding in the sums may have changed the result


def solve(sums: Sums, C: float | str | None, dual: bool, leeway: float = 1) -> Solution:
    """β by the normal equations, or by the SVD of a root where those lack the digits.

    `leeway` multiplies the rounding errors that are tolerated.
    """
    if C is None:
        return _by_svd(sums, 0.0)
    penalty = None if isinstance(C, str) else 1 / C
    if penalty is None and sums.has_rows:
        sums = sums.without_repeats()
        dual |= sums.rows <= sums.units
    solution = _by_normal_equations(sums, penalty, dual and sums.is_root, leeway)
    return _by_svd(sums, penalty) if sums.is_root and not solution.trusted else solution


def _by_normal_equations(sums: Sums, penalty: float | None, dual: bool, leeway: float) -> Solution:
    """Primal, (λI + HᵀH)⁻¹HᵀT, or dual, Hᵀ(λI + HHᵀ)⁻¹T."""
    units = sums.units
    if dual:
        h, right = np.hsplit(sums.matrix, [units])
        square, total = h @ h.T, np.sum(right**2)
    else:
        full = sums.product
        square, right = np.hsplit(full[:units], [units])
        total = full[units:, units:].trace()
    size, curve = len(square), None
    failed = Solution(np.full((units, right.shape[1]), np.nan), np.nan, np.nan, None, False)
    if not np.isfinite(square.trace() + total):
        return failed

    noise = (sums.noise + EPSILON * square.trace() / size) / leeway
    # A root's SVD needs no further pass over the rows, so less doubt is enough to take it.
    tolerance = EIGENVALUE_TOLERANCE / (100 if sums.is_root else 1)
    # Rounding spoils eigenvalues below this, and with them the errors that are estimated for λ.
    floor, at_floor = 2 * np.sqrt(size) * noise / tolerance, False
    if penalty is None:
        values, vectors = np.linalg.eigh(square)
        values = np.maximum(values, 0)
        if dual:
            penalty, curve = by_leaving_out(vectors, values, right)
        elif sums.has_rows:
            h, targets = np.hsplit(sums.matrix, [units])
            real = values > 10 * EPSILON * values[-1]
            basis = h @ (vectors[:, real] / np.sqrt(values[real]))
            penalty, curve = by_leaving_out(basis, values[real], targets)
        else:
            energy = np.sum((vectors.T @ right) ** 2, axis=1)
            penalty, curve = by_generalized_cross_validation(
                values,
                lambda p: total - (values + 2 * p) / (values + p) ** 2 @ energy,
                sums.rows,
                sums.effective_rows,
                floor - values[0],
            )
            at_floor = floor > values[0] and 1 / penalty == curve[0, -1]

        inverse: Any = functools.partial(_by_eigenvectors, vectors, values + penalty)
    else:
        shifted = square.copy()
        shifted.flat[:: size + 1] += penalty
        if (inverse := _cholesky_solver(shifted)) is None:
            return failed

    # Random probes (Hutchinson, 1989) give the trace of the inverse, and its largest eigenvalue.
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (size, PROBES))
    answer, echoes = np.hsplit(inverse(np.c_[right, probes]), [right.shape[1]])
    trace = np.sum(probes * echoes) / PROBES
    largest = np.linalg.norm(inverse(echoes)) / np.linalg.norm(echoes)

    # An error E in the matrix moves the fitted values by about |E·answer|, damped by the inverse.
    moved = noise * np.linalg.norm(answer) * np.sqrt(size if dual else abs(trace))
    trusted = floor * largest < 1 and not at_floor
    trusted &= moved <= PREDICTION_TOLERANCE * np.sqrt(total)
    spare = (sums.rows - size + penalty * trace) / sums.rows
    return Solution(h.T @ answer if dual else answer, penalty, spare, curve, bool(trusted))


def left_out(sums: Sums, penalty: float) -> np.ndarray:
    """What each row's Hβ would be, were it left out of the fit. For no more rows than units."""
    h, targets = np.hsplit(sums.matrix, [sums.units])
    kernel = h @ h.T
    kernel.flat[:: len(h) + 1] += max(penalty, 1e-12 * kernel.trace(), 1e-300)
    inverse = np.linalg.inv(kernel)
    return targets - inverse @ targets / inverse.diagonal()[:, None]


def _by_eigenvectors(vectors: np.ndarray, values: np.ndarray, b: np.ndarray) -> np.ndarray:
    return vectors @ (vectors.T @ b / values[:, None])


def _cholesky_solver(matrix: np.ndarray) -> Callable[[np.ndarray], np.ndarray] | None:
    """b → matrix⁻¹ b; None if rounding has left the matrix short of positive definite."""
    try:
        if len(matrix) <= SMALL_SYSTEM:
            root = np.linalg.inv(np.linalg.cholesky(matrix))
            return lambda b: root.T @ (root @ b)
        factor = scipy.linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    except np.linalg.LinAlgError:
        return None
    return lambda b: scipy.linalg.cho_solve(factor, b, check_finite=False)


def _by_svd(sums: Sums, penalty: float | None) -> Solution:
    """V · σ / (σ² + λ) · UᵀT for H = UσVᵀ, which at λ = 0 is the minimum-norm H⁺T."""
    h, targets = np.hsplit(sums.matrix, [sums.units])
    left, singular, right = np.linalg.svd(h, full_matrices=False)
    along, values, curve = left.T @ targets, singular**2, None
    if penalty is None and sums.has_rows:
        penalty, curve = by_leaving_out(left, values, targets)
    elif penalty is None:
        beyond, energy = np.sum((targets - left @ along) ** 2), np.sum(along**2, axis=1)
        penalty, curve = by_generalized_cross_validation(
            values,
            lambda p: beyond + (p / (values + p)) ** 2 @ energy,
            sums.rows,
            sums.effective_rows,
        )
    # The cut-off of `numpy.linalg.lstsq`: smaller singular values are rounding.
    real = singular > EPSILON * max(sums.rows, sums.units) * singular[0]
    gain = np.divide(singular, values + penalty, out=np.zeros_like(values), where=real)
    spare = 1 - gain @ singular / sums.rows
    return Solution(right.T @ (gain[:, None] * along), penalty, spare, curve)
