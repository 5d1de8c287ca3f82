"""Class labels of any type, and their positions in the sorted classes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tfsom.core import checks
from tfsom.core.checks import DataError
from tfsom.core.data.rows import Batch
from tfsom.core.data.values import unmasked
from tfsom.core.distribute import workers

ClassWeight = str | list[list[Any]] | None


def as_labels(y: Any) -> np.ndarray:
    """`y` as a vector of one plain type. TensorFlow's byte strings become text."""
    if y is None:
        raise DataError("This model needs labels: pass `y`, or a dataset of `(x, y)`.")
    y = np.asarray(unmasked(y))
    if y.ndim == 0 or y.shape[1:] not in [(), (1,)]:
        raise DataError(f"`y` must hold one label a row. Received shape: {y.shape}")
    y = y.ravel()
    if y.dtype.kind in "OT":
        items = [item.decode() if isinstance(item, bytes) else item for item in y.tolist()]
        types = set(map(type, items))
        if len({issubclass(kind, str) for kind in types}) > 1 or type(None) in types:
            names = sorted(kind.__name__ for kind in types)
            raise DataError(f"Labels are missing, or of mixed types: {names}")
        y = np.array(items)
    if y.dtype.kind == "V":
        y = y.astype(np.float32)
    if y.dtype.kind in "fMm" and np.isnan(y).any():
        raise DataError("Some labels are missing (NaN).")
    return y


def distinct(y: np.ndarray) -> np.ndarray:
    """The sorted classes among the labels `y`."""
    try:
        return np.unique(y)
    except TypeError as error:
        raise DataError(f"Labels are missing, or cannot be sorted: {error}") from error


def count(batches: Iterable[Batch], shared_by: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and the total sample weight of each; see `Rows.shared_by`."""
    found, totals = [], []
    for batch in batches:
        y = as_labels(batch.y)
        found.append(distinct(y))
        totals.append(np.bincount(encode(y, found[-1]), batch.weight))
    own = _merged(found, totals)
    return _merged(*zip(*workers.exchange(shared_by, own), strict=True)) if shared_by else own


def _merged(found: Any, totals: Any) -> tuple[np.ndarray, np.ndarray]:
    classes = distinct(np.concatenate(found))
    return classes, np.bincount(encode(np.concatenate(found), classes), np.concatenate(totals))


def encode(y: Any, classes: np.ndarray) -> np.ndarray:
    """The position of each label in `classes`, as int32. An unknown label is an error."""
    y = as_labels(y)
    known = np.isin(y, classes) & ((y.dtype.kind in "US") == (classes.dtype.kind in "US"))
    if not known.all():
        raise DataError(
            f"The label {y[~known][:1].tolist()[0]!r} is not one of the model's classes, which "
            f"its first fit fixed: {np.array2string(classes, threshold=20, separator=', ')}"
        )
    return np.searchsorted(classes, y).astype(np.int32)


def with_blank(names: np.ndarray, wide: bool = False) -> np.ndarray:
    """Labels in a type that a tensor holds, followed by the blank that stands for no label.

    The blank is "" for text, NaN for real numbers, and −1 or the next integer below all labels.
    With `wide`, integers and truth values become int64. Without, they keep their type.
    """
    if names.dtype.kind == "f":
        return np.append(names, np.nan).astype(np.float64 if wide else names.dtype)
    if names.dtype.kind == "b" and not wide:
        return np.append(names, False)
    if names.dtype.kind in "biu":
        numbers = names.astype(np.int64)
        numbers = np.append(numbers, numbers.min(initial=0) - 1)
        return numbers if wide else numbers.astype(names.dtype)
    return np.append(names, b"") if names.dtype.kind == "S" else np.append(names.astype(str), "")


def confusion(outcomes: Iterable[tuple[Any, Any, Any]], size: int) -> np.ndarray:
    """(size, size) weights, from batches of (true positions, predicted ones, weight or None)."""
    counts = np.zeros(size * size)
    for true, predicted, weight in outcomes:
        counts += np.bincount(true * size + predicted, weight, size * size)
    return counts.reshape(size, size)


def to_config(classes: np.ndarray) -> dict[str, Any]:
    """Classes in a form that JSON holds."""
    if classes.dtype.kind == "O":
        kind = type(classes[0]).__name__
        raise ValueError(f"Labels of type {kind} cannot be saved. Use numbers or text.")
    plain = classes.astype(str) if classes.dtype.kind in "SM" else classes
    return {"values": plain.tolist(), "type": classes.dtype.str}


def from_config(config: dict[str, Any]) -> np.ndarray:
    return np.array(config["values"], config["type"])


def check_class_weight(option: Any) -> ClassWeight:
    """None, "balanced", or a dict as [label, weight] pairs, since JSON has only text for keys."""
    if option is None or (isinstance(option, str) and option == "balanced"):
        return option
    try:
        weights = dict(option)
    except (TypeError, ValueError):
        raise ValueError(
            "`class_weight` must be None, 'balanced' or a dict from label to weight. "
            f"Received: {option!r}"
        ) from None
    return [
        [np.asarray(label).item(), checks.number("class_weight", weight, "[0, inf)")]
        for label, weight in weights.items()
    ]


def class_weights(option: ClassWeight, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """A factor for each class, given each one's total sample weight."""
    if option == "balanced":
        return (totals > 0) * totals[totals > 0].mean() / np.where(totals > 0, totals, 1)
    factors = np.ones(len(classes))
    for label, weight in option if isinstance(option, list) else []:
        try:
            factors[encode([label], classes)] = weight
        except DataError as error:
            raise DataError(f"In `class_weight`: {error}") from error
    return factors
