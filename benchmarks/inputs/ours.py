"""tfsom's side."""

from typing import Any

import keras
import numpy as np
import pandas as pd
import scipy.sparse
import tensorflow as tf

import tfsom
from benchmarks.worker import timed


def _fitted(x: Any, side: int | None, fit: Any = None, **options: Any) -> Any:
    som = tfsom.SelfOrganizingMap(side, side, seed=0, **options)
    som.fit(x, verbose=0, **fit or {})
    return som


def _errors(som: Any, x: Any) -> dict[str, float]:
    return dict(zip(("qe", "te"), som.evaluate(x)[1:], strict=True))


def judge(data: str, weights: str) -> dict[str, float]:
    x = scipy.sparse.load_npz(data)
    return _errors(_fitted(x, 20, {"epochs": 0}, init=np.load(weights)), x)


def sparse(data: str, widths: list[float], highest_te: float) -> dict[str, float]:
    x = scipy.sparse.load_npz(data).sorted_indices()
    first = timed(lambda: _fitted(x, 20), budget=0)[1]["first"]
    for width in widths:
        if (errors := _errors(_fitted(x, 20, final_radius=2 * width), x))["te"] <= highest_te:
            break
    timing = timed(lambda: _fitted(x, 20, final_radius=2 * width))[1]
    return timing | errors | {"first": first, "width": width}


def large_sparse() -> dict[str, float]:
    """60 words a row, by Zipf's law."""
    rng, rows, terms = np.random.default_rng(0), 200_000, 60_000
    words = (terms ** rng.random(60 * rows)).astype(np.int32) - 1
    parts = np.ones(len(words), np.float32), words, np.arange(rows + 1) * 60
    x = scipy.sparse.csr_array(parts, (rows, terms))
    return timed(lambda: _fitted(x, 8), budget=0)[1]


def error_bars(data: str, side: int) -> list[list[float]]:
    """The times of `fit` and of `predict`, each without value weights and with."""
    x = np.load(data)["x"]
    both = None, (np.random.default_rng(0).lognormal(0, 0.5, x.shape) ** -2).astype(x.dtype)
    fits = [timed(lambda v=v: _fitted(x, side, {"value_weight": v})) for v in both]
    predictions = [timed(lambda v=v: fits[0][0].predict(x, value_weight=v)) for v in both]
    return [[timing["warm"] for _, timing in own] for own in (fits, predictions)]


class _Batches(keras.utils.PyDataset):
    def __init__(self, x: np.ndarray) -> None:
        super().__init__()
        self.x = x

    def __len__(self) -> int:
        return -(-len(self.x) // 128)

    def __getitem__(self, number: int) -> np.ndarray:
        return self.x[128 * number : 128 * (number + 1)]


def _input(name: str, rows: int) -> Any:
    """12×12 images, or a table of ten numbers with gaps, five categories and a date."""
    import polars
    import pyarrow

    rng = np.random.default_rng(0)
    if name in ("images", "PyDataset"):
        images = np.uint8(rng.random((rows, 4)) @ rng.random((4, 144)) * 60).reshape(rows, 12, 12)
        return images if name == "images" else _Batches(images)
    numbers = rng.lognormal(size=(10, rows)) * 10.0 ** np.arange(10)[:, None]
    numbers[0, ::50] = np.nan
    levels = np.array(["north", "south", "east", "west"])[rng.integers(4, size=(5, rows))]
    table = pd.DataFrame({f"column {i}": own for i, own in enumerate([*numbers, *levels])})
    dates = pd.Timestamp(0) + pd.to_timedelta(rng.integers(10**9, size=rows), "s")
    if name == "dataset of columns":
        columns = {key: tf.constant(table[key].tolist()) for key in table}
        return tf.data.Dataset.from_tensor_slices(columns).batch(1024)
    table["date"] = dates.astype(str) if name == "dates as text" else dates
    convert = {"polars": polars.from_pandas, "Arrow": pyarrow.Table.from_pandas}
    return convert[name](table) if name in convert else table


def _times(x: Any) -> list[float]:
    som, fit = timed(lambda: _fitted(x, None), budget=1)
    matrix, predict = som.encode(x), timed(lambda: som.predict(x), budget=1)[1]
    plain = (
        timed(lambda: _fitted(matrix, None), budget=1)[1],
        timed(lambda: som.predict(matrix), budget=1)[1],
    )
    return [fit["warm"], plain[0]["warm"], predict["warm"], plain[1]["warm"], fit["first"]]


def kind(name: str) -> list[list[float]]:
    return [_times(_input(name, rows)) for rows in (1000, 200_000)]
