"""Texts and their labels, from lists, tables, `tf.data` or folders."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core.checks import DataError
from tfsom.core.data import datasets
from tfsom.core.data.columns import Features, is_missing, unmasked
from tfsom.core.data.read import check_arguments
from tfsom.core.data.rows import Batch, Rows, as_targets, as_weights
from tfsom.langid.text import folders

BATCH_TEXTS = 2**15
FEATURES = Features(1, numeric=False)


class TextRows(Rows):
    """Batches whose `x` is a vector of UTF-8 bytes objects."""

    def __init__(self, source: Callable[[], Iterable[Batch]]) -> None:
        super().__init__(FEATURES, BATCH_TEXTS)
        self._source = source

    @classmethod
    def of(cls, data: Batch) -> "TextRows":
        return cls(lambda: data.split(BATCH_TEXTS))

    def batches(self) -> Iterator[Batch]:
        return self._checked(iter(self._source()))

    def pieces(self) -> Iterator[Batch]:
        return self.batches()


class _TextDataset(datasets.DatasetRows):
    """A dataset of `text`, `(text, label)` or `(text, label, weight)`, of any shape."""

    def _with_known_shapes(self, dataset: tf.data.Dataset, labelled: bool) -> tuple[Any, Any]:
        specs = _as_tuple(dataset.element_spec)
        if len(specs) > 3 or not isinstance(specs[0], tf.TensorSpec) or specs[0].dtype != tf.string:
            raise DataError(f"The dataset must hold strings, or `(text, label)`. Received: {specs}")
        return dataset if labelled else datasets.map_whole(
            dataset, lambda own: _as_tuple(own)[0]
        ), None

    def _is_batched(self, spec: Any, labelled: bool) -> bool:
        return _as_tuple(spec)[0].shape.rank != 0

    def _as_batches(self, dataset: Any, expected: Features | None, labelled: bool) -> Any:
        def flat(element: Any) -> dict[str, tf.Tensor]:
            x, y, weight = Batch(*(tf.reshape(part, [-1]) for part in _as_tuple(element)))
            parts = Batch(x, y, None if weight is None else tf.cast(weight, tf.float64))._asdict()
            return {name: part for name, part in parts.items() if part is not None}

        return datasets.map_whole(dataset, flat), FEATURES

    def batches(self) -> Iterator[Batch]:
        return self.pieces()


def read_texts(
    x: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    labelled: bool = False,
    steps_per_epoch: int | None = None,
    epochs: int = 1,
    batch_size: int | None = None,
    expected: Features | None = None,
) -> Rows:
    """As `read`, for texts. With labels, a path is a folder, and `y` may name its codes."""
    if isinstance(x, Rows):
        return x
    if labelled and isinstance(x, str | os.PathLike):
        if sample_weight is not None or not isinstance(y, Mapping | None):
            raise DataError("With a folder, `y` may only be a dict from subfolder names to codes.")
        files = folders.find(x, y)
        return TextRows(lambda: folders.in_turn(files))
    check_arguments(x, y, sample_weight, batch_size, steps_per_epoch)
    if isinstance(x, tf.data.Dataset):
        options: dict[str, Any] = {
            "steps_per_epoch": steps_per_epoch,
            "epochs": epochs,
            "batch_size": batch_size,
        }
        return _TextDataset(x, None, labelled=labelled, **options)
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


def _as_tuple(element: Any) -> tuple[Any, ...]:
    return element if isinstance(element, tuple) else (element,)
