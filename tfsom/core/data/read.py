"""The one way in for data."""

from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from tfsom.core import checks
from tfsom.core.data import datasets, sparse
from tfsom.core.data.arrays import ArrayRows
from tfsom.core.data.features import Expected
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.data.tensors import ROWS, VALUE_WEIGHT, split_value_weight


def read(
    x: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    value_weight: Any = None,
    expected: Expected = Expected(),  # noqa: B008
    labelled: bool = False,
    batch_size: int | None = None,
    steps_per_epoch: int | None = None,
    epochs: int = 1,
) -> Rows:
    """Whatever a user passed as data, as rows with the `expected` features.

    Arrays are checked at once, and a dataset's values as they are read. `y` is dropped unless
    the model is `labelled`.
    """
    if isinstance(x, Rows):
        return x
    if isinstance(x, keras.utils.PyDataset):
        x = datasets.from_py_dataset(x)
    x, value_weight = split_value_weight(x, value_weight)
    check_arguments(x, y, sample_weight, batch_size, steps_per_epoch)
    y, streams = y if labelled else None, isinstance(x, tf.data.Dataset)
    if sparse.is_sparse(x):
        if value_weight is not None:
            raise checks.DataError("Sparse rows take no `value_weight`. Use `feature_weights`.")
        steps = steps_per_epoch and steps_per_epoch * max(epochs, 1)
        parts = sparse.collect(x, steps, labelled) if streams else (x, y, sample_weight)
        return sparse.read_sparse(Batch(*parts), expected)
    if not streams:
        return ArrayRows.read(Batch(x, y, sample_weight, value_weight), expected, batch_size)
    if value_weight is not None:
        raise checks.DataError(
            "A dataset carries its own value weights. Map each `x` in it to "
            f'`{{"{ROWS}": x, "{VALUE_WEIGHT}": weights}}`.'
        )
    return datasets.DatasetRows(
        x,
        expected,
        batch_size=batch_size,
        labelled=labelled,
        steps_per_epoch=steps_per_epoch,
        epochs=epochs,
    )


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
