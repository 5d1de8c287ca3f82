"""tfsom's side of the SOM benchmark."""

import tempfile
from typing import Any

import numpy as np
import tensorflow as tf
from sklearn.datasets import make_blobs, make_swiss_roll

import tfsom
from benchmarks.worker import timed


def _fitted(x: Any, m: int, n: int, epochs: int | None = None, **options: Any) -> Any:
    som = tfsom.SelfOrganizingMap(m, n, **{"seed": 0} | options)
    som.fit(x, epochs=epochs, verbose=0)
    return som


def _errors(som: Any, x: np.ndarray) -> dict[str, float]:
    measured = som.evaluate(x, return_dict=True)
    return {"qe": measured["quantization_error"], "te": measured["topographic_error"]}


def fit(data: str, side: int, width: float, output: str, **options: Any) -> dict[str, float]:
    x = np.load(data)["x"]
    som, timing = timed(lambda: _fitted(x, side, side, final_radius=2 * width, **options))
    np.save(output, som.output_weights)
    return timing | _errors(som, x)


def judge(data: str, side: int, weights: str) -> dict[str, float]:
    """Both errors of a peer's codebook, by the same exact measure as ours."""
    x = np.load(data)["x"]
    return _errors(_fitted(x, side, side, epochs=0, init=np.load(weights)), x)


def predict(data: str, side: int, weights: str) -> dict[str, float]:
    x = np.load(data)["x"]
    som = _fitted(x, side, side, epochs=0, init=np.load(weights))
    return timed(lambda: som.predict(x))[1]


def pipeline(data: str, side: int) -> dict[str, float]:
    """Warm times of a fit from an array, of one from batches of 128, and of a bare pass."""
    x = np.load(data)["x"]
    dataset = tf.data.Dataset.from_tensor_slices(x).batch(128)
    calls = {
        "array": lambda: _fitted(x, side, side),
        "dataset": lambda: _fitted(dataset, side, side),
        "bare": lambda: sum(1 for _ in dataset),
    }
    return {name: timed(call)[1]["warm"] for name, call in calls.items()}


def small(features: int, side: int) -> dict[str, float]:
    x = np.random.default_rng(0).normal(size=(2000, features)).astype(np.float32)
    return timed(lambda: _fitted(x, side, side))[1]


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
