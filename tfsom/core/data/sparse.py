"""Sparse rows, from SciPy matrices and from `SparseTensor`s."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

from tfsom.core import checks
from tfsom.core.checks import DataError
from tfsom.core.data import datasets, matrices
from tfsom.core.data.arrays import ArrayRows
from tfsom.core.data.features import Expected
from tfsom.core.data.rows import MAX_BATCH_ROWS, Batch, as_targets, as_weights, concatenate
from tfsom.core.data.values import LARGEST_VALUE, float_type


class Matrix(scipy.sparse.csr_array):
    """Has the two methods of NumPy's arrays that a `Batch` needs."""

    def __len__(self) -> int:
        return self.shape[0]

    def take(self, rows: np.ndarray, axis: int = 0) -> "Matrix":
        return self[rows]


class SparseRows(ArrayRows):
    """Rows in memory whose `x` is a `Matrix`. What it does not store is 0, and never missing."""

    def check(self) -> None:
        x = self.data.x
        if len(bad := np.flatnonzero(~(np.abs(x.data, dtype=float) < LARGEST_VALUE))):
            row = int(np.searchsorted(x.indptr, bad[0], "right")) - 1
            raise DataError(
                f"The data has {x.data[bad[0]]} in row {row}, column {x.indices[bad[0]]}. Sparse "
                f"rows cannot have gaps, or values beyond ±{LARGEST_VALUE:g}."
            )
        super().check()

    def batches(self) -> Iterator[Batch]:
        return self.pieces()

    def pieces(self) -> Iterator[Batch]:
        return iter([self.data]) if len(self) <= MAX_BATCH_ROWS else self._slices(MAX_BATCH_ROWS)


def is_sparse(x: Any) -> bool:
    """Whether `x` is a sparse matrix or tensor, or a dataset whose `x` is one."""
    if isinstance(x, tf.data.Dataset):
        return isinstance(datasets.as_tuple(x.element_spec)[0], tf.SparseTensorSpec)
    return scipy.sparse.issparse(x) or isinstance(x, tf.SparseTensor)


def read_sparse(given: Batch, expected: Expected) -> SparseRows:
    matrix = _as_matrix(given.x)
    if not len(matrix):
        raise DataError("The data has no rows.")
    data = Batch(matrix, as_targets(given.y, len(matrix)), as_weights(given.weight, len(matrix)))
    rows = SparseRows(data, matrices.of_shape(matrix.shape, expected))
    rows.gappy_targets = expected.gappy_targets
    rows.check()
    return rows


def collect(dataset: tf.data.Dataset, steps: int | None, labelled: bool) -> Sequence[Any]:
    """The `x`, `y` and weights of a dataset of sparse rows, batched or not."""
    datasets.refuse_endless(dataset, steps)
    dataset = dataset.take(steps or -1)
    if datasets.as_tuple(dataset.element_spec)[0].shape.rank == 1:
        dataset = dataset.batch(1024)
    parts, rest, size = [], [], 0
    with datasets.reading():
        for x, y, weight, _ in (Batch(*datasets.as_tuple(element)) for element in dataset):
            parts.append(scipy.sparse.csr_array(_as_matrix(x)))
            own = (np.zeros(parts[-1].shape[0]), y if labelled else None, weight)
            rest.append(Batch(*(None if part is None else np.asarray(part) for part in own)))
            size += parts[-1].data.nbytes + parts[-1].indices.nbytes
            checks.room_for("These sparse rows", size, "Use `partial_fit` on parts of them.")
    if len(widths := {part.shape[1] for part in parts}) != 1:
        raise DataError(f"The dataset has no rows, or rows of several widths: {sorted(widths)}")
    return scipy.sparse.vstack(parts, "csr"), *concatenate(rest)[1:3]


def _as_matrix(x: Any) -> Matrix:
    if len(x.shape) != 2:
        raise DataError(f"Sparse data must have shape (rows, features). Received: {x.shape}")
    if isinstance(x, tf.SparseTensor):
        x = scipy.sparse.coo_array((x.values.numpy(), x.indices.numpy().T), x.dense_shape.numpy())
    if x.dtype.kind not in "biuf":
        raise DataError(f"The sparse data has type {x.dtype}. Convert it to real numbers.")
    matrix = Matrix(x, dtype=float_type(x.dtype))
    if not matrix.has_canonical_format:
        # The arrays may be the user's.
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix
