"""Arrays of numbers from what a user passes, and checks of their values."""

from typing import Any, NamedTuple

import numpy as np

from tfsom.core.checks import DataError
from tfsom.core.data.features import Features

# Squared distances between larger values could overflow float64.
LARGEST_VALUE = 1e150
# NumPy reduces over rows at full speed only if they are so long.
LONG_ROW = 1024


class Extremes(NamedTuple):
    """Of each feature, (features,). One without any value is NaN in `low` and `high`."""

    low: np.ndarray
    high: np.ndarray
    gaps: np.ndarray  # whether it has NaN

    @classmethod
    def of(cls, x: np.ndarray) -> "Extremes":
        low = _by_column(np.minimum, x)
        if (gaps := np.isnan(low)).any():
            return cls(_by_column(np.fmin, x), _by_column(np.fmax, x), gaps)
        return cls(low, _by_column(np.maximum, x), gaps)

    def joined(self, other: "Extremes | None") -> "Extremes":
        if other is None:
            return self
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return Extremes(low, high, self.gaps | other.gaps)

    @property
    def largest(self) -> float:
        """The size of the largest value."""
        return float(np.fmax.reduce(np.fmax(self.high, -self.low), initial=0))


def _by_column(function: np.ufunc, x: np.ndarray) -> np.ndarray:
    together = LONG_ROW // x.shape[1]
    if together > 1 and len(x) > 4 * together and x.flags.c_contiguous:
        whole = len(x) // together * together
        reduced = function.reduce(x[:whole].reshape(-1, together * x.shape[1]))
        x = np.concatenate([reduced.reshape(together, -1), x[whole:]])
    return function.reduce(x).astype(np.float64)


def float_type(*dtypes: Any) -> np.dtype:
    """float32 if it holds all these types exactly, else float64."""
    exact = all(np.can_cast(dtype, np.float32) for dtype in dtypes)
    return np.dtype(np.float32 if exact else np.float64)


def unmasked(values: Any) -> Any:
    """`values` with NaN for whatever is masked, also inside a list, a tuple or a dict."""
    if type(values) is dict:
        return {key: unmasked(column) for key, column in values.items()}
    if isinstance(values, list | tuple):
        holds_masks = any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, values)))
        sequence = tuple if isinstance(values, tuple) else list
        return sequence(map(unmasked, values)) if holds_masks else values
    if not (isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values)):
        return values
    if values.dtype.kind in "Mm":
        return np.ma.filled(values, values.dtype.type("NaT"))
    dtype = float_type(values.dtype) if values.dtype.kind in "biuf" else object
    return np.ma.filled(values.astype(dtype), np.nan)[()]


def as_array(values: Any, name: str) -> np.ndarray:
    """`values` as an array, with NaN for what is masked."""
    values = unmasked(values)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise DataError(f"{name} has rows of different lengths.") from error
    # NumPy knows bfloat16 and its kin only as raw bytes, and float32 holds them exactly.
    if array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32):
        return array.astype(np.float32)
    # In a list, one text would have turned all numbers into text.
    mixed = array.dtype.kind in "US" and isinstance(values, list | tuple)
    return np.array(values, object) if mixed else array


def as_numbers(values: Any, name: str) -> np.ndarray:
    """`values` as a numeric array, with NaN for missing entries."""
    array = as_array(values, name)
    if array.dtype.kind in "biuf":
        return array
    for place, item in np.ndenumerate(np.atleast_1d(array)):
        if isinstance(item, str | bytes):
            raise DataError(
                f"{name} holds text, such as {str(item)[:40]!r} in row {place[0]}. It takes "
                "only numbers."
            )
    if array.dtype.kind != "O":
        raise DataError(f"{name} has type {array.dtype}. Convert it to real numbers.")
    if hasattr(values, "isna"):
        array = np.where(values.isna(), np.nan, array)
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} holds something other than numbers: {error}") from error


def check_values(
    x: np.ndarray, features: Features, first_row: int = 0, gaps: bool = False
) -> Extremes:
    """Refuse infinity, values too large to square and, without `gaps`, NaN."""
    extremes = Extremes.of(x)
    if extremes.largest < LARGEST_VALUE and (gaps or not extremes.gaps.any()):
        return extremes
    sizes = np.abs(x.astype(np.float64))
    row, column = np.argwhere(sizes >= LARGEST_VALUE if gaps else ~(sizes < LARGEST_VALUE))[0]
    if np.isnan(value := float(x[row, column])):
        fault = "a missing value (NaN)"
    else:
        fault = "infinity" if np.isinf(value) else f"{value:g}, beyond ±{LARGEST_VALUE:g},"
    remedy = " Make it NaN if it is unknown." if gaps else ""
    raise DataError(
        f"The data has {fault} in row {first_row + row}, {features.label(int(column))}.{remedy}"
    )


def check_targets(y: np.ndarray, first_row: int) -> None:
    """Refuse a label or a target that is missing, and text among numbers or the reverse."""
    y = y.reshape(len(y), -1)
    if y.dtype.kind in "fV" and y.size:
        try:
            check_values(as_numbers(y, "`y`"), Features(y.shape[1]), first_row)
        except DataError as error:
            raise DataError(f"In `y`: {error}") from error
    elif y.dtype.kind in "Mm" and np.isnat(y).any():
        raise DataError(f"`y` is missing in row {first_row + np.isnat(y).any(axis=1).argmax()}.")
    elif y.dtype.kind == "O" and not set(map(type, y.flat)) <= {str, bytes}:
        for (row, _), item in np.ndenumerate(y):
            if is_missing(item):
                raise DataError(f"`y` is missing in row {first_row + row}.")
            if isinstance(item, str | bytes) != isinstance(y.flat[0], str | bytes):
                raise DataError(
                    f"`y` is of mixed types: {item!r:.40} in row {first_row + row}, after "
                    f"{y.flat[0]!r:.40}."
                )


def is_missing(item: Any) -> bool:
    """Whether a single value is None, NaN, NaT or pandas' NA."""
    # NaN differs from itself, and NA is not even sure of that.
    return item is None or (np.ndim(item) == 0 and str(item == item) != "True")


def _check_value_weights(x: np.ndarray, v: np.ndarray, features: Features, first_row: int) -> bool:
    """Refuse a weight that is negative or infinite. Returns whether any is 0 or NaN."""
    if (low := v.min()) >= 0 and float(v.max()) < LARGEST_VALUE:
        return bool(low == 0)
    bad = ~(((v >= 0) & (v.astype(float) < LARGEST_VALUE)) | np.isnan(v) | np.isnan(x))
    for row, column in np.argwhere(bad)[:1]:
        raise DataError(
            f"`value_weight` must be finite and not negative, but is {v[row, column]} in row "
            f"{first_row + row}, {features.label(int(column))}. Give an error of 0 a small floor."
        )
    return True


def without_weightless(
    x: np.ndarray, v: np.ndarray, features: Features, first_row: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """x and its checked value weights v. A value whose weight is 0 or NaN becomes NaN."""
    if not _check_value_weights(x, v, features, first_row):
        return x, v
    there = (v > 0) & ~np.isnan(x)
    return np.where(there, x, np.float32(np.nan)), np.where(there, v, 0)
