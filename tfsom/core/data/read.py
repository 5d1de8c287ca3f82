"""The one way in for data."""

from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from tfsom.core import checks
from tfsom.core.data.arrays import ArrayRows
from tfsom.core.data.columns import Features
from tfsom.core.data.datasets import DatasetRows
from tfsom.core.data.rows import Rows


def read(
    x: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    expected: Features | None = None,
    labelled: bool = False,
    batch_size: int | None = None,
    steps_per_epoch: int | None = None,
    epochs: int = 1,
    gaps: bool = False,
) -> Rows:
    """Whatever a user passed as data, as rows with the `expected` features.

    Arrays are checked at once, and a dataset's values as they are read. `y` is dropped unless
    the model is `labelled`, and NaN is refused unless it takes `gaps`.
    """
    if isinstance(x, Rows):
        return x
    check_arguments(x, y, sample_weight, batch_size, steps_per_epoch)
    if isinstance(x, tf.data.Dataset):
        return DatasetRows(
            x,
            expected,
            batch_size=batch_size,
            labelled=labelled,
            steps_per_epoch=steps_per_epoch,
            epochs=epochs,
            gaps=gaps,
        )
    return ArrayRows.read(x, y if labelled else None, sample_weight, expected, batch_size, gaps)


def check_arguments(
    x: Any, y: Any, sample_weight: Any, batch_size: int | None, steps_per_epoch: int | None
) -> None:
    """Refuse what does not go with this kind of `x`."""
    checks.same_process()
    for name, value in {"batch_size": batch_size, "steps_per_epoch": steps_per_epoch}.items():
        if value is not None:
            checks.integer(name, value)
    if isinstance(x, tf.data.Dataset):
        if y is not None or sample_weight is not None:
            raise checks.DataError(
                "A dataset carries its own targets and weights, as elements `(x, y, weight)`. "
                "Leave out `y` and `sample_weight`."
            )
    elif isinstance(x, tf.distribute.DistributedDataset):
        raise checks.DataError("Pass the plain dataset: the model splits it between the towers.")
    elif isinstance(x, Iterator):
        raise checks.DataError(
            "An iterator can be read only once. Wrap the function that makes it in "
            "`tf.data.Dataset.from_generator`."
        )
    elif steps_per_epoch is not None:
        raise ValueError("`steps_per_epoch` is for datasets: an epoch of an array is all its rows.")
