"""A check of the penalty λ on rows that are really apart from those that were fitted.

Leaving out one row says too little if a near copy of it stays in. So whole cells of similar rows
are held out too. That is harder than predicting new rows, and only has a say where it clearly
calls for a larger penalty.
"""

import dataclasses
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from tfsom.elm.solve import Solution
from tfsom.elm.sums import Sums

FOLDS = 5
# A larger penalty must lower the error on held-out cells by this factor. With many rows, cells are
# larger and harder to predict, and copies do less harm.
CLEAR_GAIN, CLEAR_GAIN_OF_MANY, MANY_ROWS = 1.06, 1.15, 8000
# A first look holds out about so many rows.
FIRST_ROWS = 400
# Without copies, held-out cells have at most about so many times the estimated error. With many
# rows, they must have this many times to count.
PLAUSIBLE, SURELY_FOOLED = 1.5, 2


class Fold(NamedTuple):
    errors: Callable[[float], float]  # from λ to its squared errors, when it is held out
    size: float  # |H|² of its rows


@dataclasses.dataclass(frozen=True)
class Folds:
    """What `partial_fit` keeps for this check."""

    anchors: np.ndarray  # of the cells
    numbers: np.ndarray | None = None  # the fold of each row of M, while the sums have rows
    products: np.ndarray | None = None  # from then on, each fold's MᵀM


def products_of(rows: np.ndarray, numbers: np.ndarray, wanted: Iterable[int]) -> np.ndarray:
    """MᵀM for each of the `wanted` folds, from rows of M."""
    parts = (rows[numbers == fold] for fold in wanted)
    return np.array([part.T @ part for part in parts])


def by_product(whole: np.ndarray, fold: np.ndarray, units: int) -> Fold:
    """From MᵀM of all rows and of the fold."""

    def errors(penalty: float) -> float:
        rest = whole[:units] - fold[:units]
        beta = _solved(rest[:, :units], penalty, rest[:, units:])
        return Sums(fold, False, units, np.zeros(3)).squared_errors(beta)

    return Fold(errors, fold.diagonal()[:units].sum())


def by_rows(kernel: np.ndarray, targets: np.ndarray, held: np.ndarray) -> Fold:
    """From HHᵀ and T, for fewer rows than units."""

    def errors(penalty: float) -> float:
        weights = _solved(kernel[~held][:, ~held], penalty, targets[~held])
        return float(np.sum((kernel[held][:, ~held] @ weights - targets[held]) ** 2))

    return Fold(errors, kernel.diagonal()[held].sum())


def of_rows(sums: Sums, numbers: np.ndarray) -> Callable[[int], Fold]:
    """Each fold by its number, for sums that still have their rows."""
    if sums.rows <= sums.units:
        h, targets = np.hsplit(sums.matrix, [sums.units])
        kernel = h @ h.T
        return lambda fold: by_rows(kernel, targets, numbers == fold)
    whole = sums.product
    return lambda fold: by_product(whole, products_of(sums.matrix, numbers, [fold])[0], sums.units)


def raised(
    sums: Sums, solution: Solution, first: list[Fold], every: Callable[[], list[Fold]]
) -> tuple[float, np.ndarray] | None:
    """A larger penalty and its curve, if the `first` folds and then `every` fold call for one."""
    assert solution.curve is not None
    gain = CLEAR_GAIN_OF_MANY if (many := sums.rows > MANY_ROWS) else CLEAR_GAIN
    errors = _scan(sums, solution, first, 10)[1]
    # The first look is noisy, so half of the gain is enough for a second.
    if not errors[0] > (gain if many else gain**0.5) * errors.min():
        return None
    penalties, errors = _scan(sums, solution, every(), 10 if many else 10**0.5)
    if not errors[0] > max(gain * errors.min(), many * SURELY_FOOLED * solution.curve[1].min()):
        return None
    curve = np.array([1 / penalties, errors])[:, np.isfinite(errors)]
    return float(penalties[errors.argmin()]), curve[:, ::-1]


def _scan(sums: Sums, solution: Solution, folds: list[Fold], step: float) -> np.ndarray:
    """Penalties from the solution's up, and their errors for each row, until these clearly rise."""
    assert solution.curve is not None
    h, (candidates, estimates) = sums.matrix[:, : sums.units], solution.curve
    top = float(np.einsum("ru,ru", h, h) if sums.is_root else h.trace())
    rows = sums.rows * sum(fold.size for fold in folds) / (top or 1) or 1
    penalty, found = solution.penalty, []
    while True:
        error = sum(fold.errors(penalty) for fold in folds) / rows
        # Rounding decides the errors of a penalty that is far too small.
        found.append((penalty, error if error >= 0 else np.inf))
        best = min(error for _, error in found)
        # With copies, errors may first rise far above the estimate, and only then fall.
        plausible = best < PLAUSIBLE * np.interp(1 / penalty, candidates, estimates)
        if penalty >= top or (plausible and error > 1.1 * best):
            return np.array(found).T
        penalty *= step


def _solved(square: np.ndarray, penalty: float, right: np.ndarray) -> np.ndarray:
    """Overwrites `square`."""
    square[np.diag_indices_from(square)] += penalty
    try:
        return np.linalg.solve(square, right)
    except np.linalg.LinAlgError:
        return np.full_like(right, np.nan)
