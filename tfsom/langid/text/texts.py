"""Texts and their labels, from lists, tables, `tf.data` or folders."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfsom.core.checks import DataError
from tfsom.core.data import datasets
from tfsom.core.data.datasets import as_tuple
from tfsom.core.data.elements import map_whole
from tfsom.core.data.features import Expected, Features
from tfsom.core.data.read import check_arguments
from tfsom.core.data.rows import Batch, Rows, as_targets, as_weights, split
from tfsom.core.data.values import is_missing, unmasked
from tfsom.langid.text import folders

BATCH_TEXTS = 2**15
FEATURES = Features(1)


class TextRows(Rows):
    """Batches whose `x` is a vector of UTF-8 bytes objects."""

    def __init__(self, source: Callable[[], Iterable[Batch]], data: Batch | None = None) -> None:
        super().__init__(FEATURES, BATCH_TEXTS)
        self._source, self._data = source, data

    @classmethod
    def of(cls, data: Batch) -> "TextRows":
        return cls(lambda: data.split(BATCH_TEXTS), data)

    def split(self, share: float) -> list[Rows]:
        return [*map(self.of, split(self._data, share))] if self._data else super().split(share)

    def batches(self) -> Iterator[Batch]:
        return self._checked(iter(self._source()))

    def pieces(self) -> Iterator[Batch]:
        return self.batches()


class _TextDataset(datasets.DatasetRows):
    """A dataset of `text`, `(text, label)` or `(text, label, weight)`, of any shape."""

    def _as_batches(self, dataset: tf.data.Dataset, size: int) -> tuple[list[Any], Features]:
        specs = as_tuple(dataset.element_spec)
        if len(specs) > 3 or not isinstance(specs[0], tf.TensorSpec) or specs[0].dtype != tf.string:
            raise DataError(f"The dataset must hold strings, or `(text, label)`. Received: {specs}")
        if not self._labelled:
            dataset = map_whole(dataset, lambda own: as_tuple(own)[0])

        def flat(element: Any) -> dict[str, tf.Tensor]:
            x, y, weight, _ = Batch(*(tf.reshape(part, [-1]) for part in as_tuple(element)))
            parts = Batch(x, y, None if weight is None else tf.cast(weight, tf.float64))._asdict()
            return {name: part for name, part in parts.items() if part is not None}

        batched = dataset.batch(size) if specs[0].shape.rank == 0 else dataset
        return [map_whole(batched, flat)], FEATURES

    def batches(self) -> Iterator[Batch]:
        return self.pieces()


def read_texts(
    x: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    value_weight: Any = None,
    labelled: bool = False,
    steps_per_epoch: int | None = None,
    epochs: int = 1,
    batch_size: int | None = None,
    expected: Expected = Expected(),  # noqa: B008
) -> Rows:
    """As `read`, for texts. With labels, a path is a folder, and `y` may name its codes."""
    if value_weight is not None:
        raise DataError("Only a map takes a `value_weight`. Use `sample_weight` for texts.")
    if isinstance(x, Rows):
        return x
    if labelled and isinstance(x, str | os.PathLike):
        if sample_weight is not None or not isinstance(y, Mapping | None):
            raise DataError("With a folder, `y` may only be a dict from subfolder names to codes.")
        files = folders.find(x, y)
        return TextRows(lambda: folders.in_turn(files))
    if isinstance(x, keras.utils.PyDataset):
        x = datasets.from_py_dataset(x)
    check_arguments(x, y, sample_weight, batch_size, steps_per_epoch)
    if isinstance(x, tf.data.Dataset):
        options: dict[str, Any] = {
            "steps_per_epoch": steps_per_epoch,
            "epochs": epochs,
            "batch_size": batch_size,
        }
        return _TextDataset(x, expected, labelled=labelled, **options)
    texts = as_bytes(x)
    targets = as_targets(y, len(texts)) if labelled else None
    return TextRows.of(Batch(texts, targets, as_weights(sample_weight, len(texts))))


def as_bytes(x: Any) -> np.ndarray:
    """A vector of UTF-8 texts, with an empty one for each that is missing."""
    if isinstance(x, os.PathLike):
        raise DataError("Pass the texts themselves. Only training and scoring read a folder.")
    items = np.asarray(unmasked(x), object)
    if items.shape[1:] not in [(), (1,)]:
        raise DataError(f"Texts must come as one column. Received shape: {items.shape}")
    texts = np.empty(items.size, object)
    texts[:] = [
        item.encode(errors="replace") if isinstance(item, str) else _not_a_string(item, row)
        for row, item in enumerate(items.ravel().tolist())
    ]
    return texts


def _not_a_string(item: Any, row: int) -> bytes:
    if isinstance(item, bytes):
        return item
    if is_missing(item):
        return b""
    raise DataError(
        f"Texts must be strings, but row {row} is of type {type(item).__name__}: {item!r:.40}"
    )
