"""tfsom's side of the SOM benchmark."""

import tempfile
import time
from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf
from sklearn.datasets import make_blobs, make_swiss_roll

import tfsom
from benchmarks.worker import timed, timed_with_added_memory


def _fitted(x: Any, m: int, n: int, epochs: int | None = None, **options: Any) -> Any:
    som = tfsom.SelfOrganizingMap(m, n, **{"seed": 0} | options)
    som.fit(x, epochs=epochs, verbose=0)
    return som


def _mean_errors(maps: Iterable[Any], x: np.ndarray) -> dict[str, float]:
    _, quantization, topographic = np.mean([som.evaluate(x) for som in maps], axis=0)
    return {"qe": quantization, "te": topographic}


def fit(
    data: str, m: int, n: int, seeds: int, widths: list[float], highest_te: float
) -> dict[str, float]:
    """At the first of the `widths` whose topographic error is low enough."""
    x = np.load(data)["x"]
    som, start = timed(lambda: _fitted(x, m, n), budget=0)
    predicting = timed(lambda: som.predict(x))[1]
    for width in widths:
        maps = (_fitted(x, m, n, final_radius=2 * width, seed=seed) for seed in range(seeds))
        if (errors := _mean_errors(maps, x))["te"] <= highest_te:
            break
    time.sleep(0.2)  # Until the measures' threads have gone to rest.
    warm = timed(lambda: _fitted(x, m, n, final_radius=2 * width))[1]["warm"]
    times = {"warm": warm, "first": start["first"], "predict": predicting["warm"]}
    return errors | times | {"width": width, "first predict": predicting["first"]}


def judge(data: str, m: int, n: int, weights: str) -> dict[str, float]:
    """Both errors of a peer's codebooks, by the same exact measure as ours."""
    x = np.load(data)["x"]
    maps = (_fitted(x, m, n, epochs=0, init=codebook) for codebook in np.load(weights))
    return _mean_errors(maps, x) | {"rows": len(x)}


def wide(data: str) -> dict[str, float]:
    x = np.load(data)["x"]
    return timed_with_added_memory(lambda: _fitted(x, 3, 4))


def pipeline(data: str, m: int, n: int) -> dict[str, float]:
    """Warm times of a fit from an array, of one from batches of 128, and of a bare pass."""
    x = np.load(data)["x"]
    dataset = tf.data.Dataset.from_tensor_slices(x).batch(128)
    calls = {
        "array": lambda: _fitted(x, m, n),
        "dataset": lambda: _fitted(dataset, m, n),
        "bare": lambda: sum(1 for _ in dataset),
    }
    return {name: timed(call)[1]["warm"] for name, call in calls.items()}


def summaries() -> list[float]:
    """What the TensorBoard callback adds to a fit like the example's, at first and warm."""
    x = make_blobs(6000, 3, random_state=0)[0].astype(np.float32)
    som = tfsom.SelfOrganizingMap(20, 20)
    plain = timed(lambda: som.fit(x, verbose=0))[1]["warm"]
    # As in the example, whose error measures trace the exact search that the hit map uses too.
    som.quantization_error(x)
    with tempfile.TemporaryDirectory() as logs:
        times = timed(lambda: som.fit(x, verbose=0, callbacks=[tfsom.TensorBoard(logs)]))[1]
    return [times["first"] - plain, times["warm"] - plain]


def shortcut_cost(case: str, seeds: int, patches: str) -> list[float]:
    """For each seed, the default's quantization error over that of `exact=True`."""
    rng = np.random.default_rng(0)
    shape, judged = (30, 30), slice(None)
    labels = np.sort(rng.integers(1, 11, 500_000))
    if "rare" in case:
        labels[:500], judged = 0, slice(500)
    x = rng.normal(size=(11, 16))[labels] * 4 + rng.normal(size=(len(labels), 16))
    if "patches" in case:
        x = np.load(patches)["x"]
        x[:500] = rng.random(48) + 0.03 * rng.normal(size=(500, 48))
    if "swiss roll" in case:
        shape, x = (5, 60), make_swiss_roll(200_000, noise=0.1, random_state=0)[0]
    x = x.astype(np.float32)
    source = tf.data.Dataset.from_tensor_slices(x).batch(128) if "stream" in case else x
    exact = _fitted(x, *shape, exact=True).quantization_error(x[judged])
    maps = (_fitted(source, *shape, seed=seed) for seed in range(seeds))
    return [som.quantization_error(x[judged]) / exact for som in maps]
