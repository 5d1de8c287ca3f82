"""The peers' side of the SOM benchmark."""

import math
from typing import Any

import numpy as np

from benchmarks.worker import timed, timed_with_added_memory

EPOCHS = 10


def _device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _fastersom(m: int, n: int, seed: int = 0, **options: str) -> Any:
    """Down to the width of 0.5 that is tfsom's default."""
    import fastersom

    first = math.ceil(min(m, n) / 2) / 2
    # Its schedule would reach `sigma_final` one epoch after the last.
    final = first * (0.5 / first) ** (EPOCHS / (EPOCHS - 1))
    shared = {"n_epochs": EPOCHS, "random_state": seed, "device": _device()}
    return fastersom.SOM(m, n, sigma_final=final, **shared, **options)


def fit_fastersom(data: str, m: int, n: int, seeds: int, output: str) -> dict[str, float]:
    x, _ = np.load(data)["x"], _fastersom(m, n)
    som, timing = timed(lambda: _fastersom(m, n).fit(x))
    others = [_fastersom(m, n, seed).fit(x) for seed in range(1, seeds)]
    np.save(output, [own.weights_ for own in (som, *others)])
    return timing | {"predict": timed(lambda: som.predict(x))[1]["warm"]}


def fit_wide(data: str) -> dict[str, float]:
    x, _ = np.load(data)["x"], _fastersom(3, 4)
    return timed_with_added_memory(lambda: _fastersom(3, 4).fit(x))


def fit_manhattan(data: str, side: int) -> dict[str, float]:
    """fastersom, down to our default width."""
    from scipy.spatial.distance import cdist

    x = np.load(data)["x"]
    som, timing = timed(lambda: _fastersom(side, side, metric="manhattan").fit(x))
    weights = np.reshape(som.weights_, (side * side, -1))
    return timing | {"qe": float(cdist(x[::25], weights, "cityblock").min(axis=1).mean())}


def fit_minisom() -> dict[str, float]:
    """From tfsom's first width and rate."""
    import minisom
    from sklearn.datasets import load_digits

    x = load_digits().data

    def fit() -> minisom.MiniSom:
        som = minisom.MiniSom(
            15, 15, 64, sigma=3.75, sigma_decay_function="inverse_decay_to_one", random_seed=0
        )
        som.pca_weights_init(x)
        som.train(x, EPOCHS * len(x), random_order=True)
        return som

    som, timing = timed(fit)
    return timing | {"qe": som.quantization_error(x), "te": som.topographic_error(x)}
