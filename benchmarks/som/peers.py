"""The peers' side of the SOM benchmark."""

import math

import numpy as np

from benchmarks.worker import timed

EPOCHS = 10


def _device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _fastersom_options(side: int, width: float) -> dict[str, object]:
    first = math.ceil(side / 2) / 2
    # Its schedule would reach `sigma_final` one epoch after the last.
    final = first * (width / first) ** (EPOCHS / (EPOCHS - 1))
    return {"n_epochs": EPOCHS, "sigma_final": final, "random_state": 0, "device": _device()}


def fit_fastersom(data: str, side: int, width: float, output: str) -> dict[str, float]:
    import fastersom

    x, options = np.load(data)["x"], _fastersom_options(side, width)
    som, timing = timed(lambda: fastersom.SOM(side, side, **options).fit(x))
    np.save(output, som.weights_)
    return timing


def fit_xpysom(data: str, side: int, width: float, output: str) -> dict[str, float]:
    import xpysom

    x = np.load(data)["x"]
    # As above; and its Gaussian's width is half its sigma.
    first = side / 2
    final = first * (2 * width / first) ** (EPOCHS / (EPOCHS - 1))

    def fit() -> np.ndarray:
        som = xpysom.XPySom(side, side, x.shape[1], sigmaN=final, random_seed=0, xp=np)
        som.train(x, EPOCHS)
        return som.get_weights()

    weights, timing = timed(fit)
    np.save(output, weights.reshape(side * side, -1))
    return timing


def predict_fastersom(data: str, side: int, weights: str) -> dict[str, float]:
    import fastersom

    x = np.load(data)["x"]
    som = fastersom.SOM(side, side, n_epochs=0, init=np.load(weights), device=_device()).fit(x[:10])
    return timed(lambda: som.predict(x))[1]


def predict_faiss(data: str, side: int, weights: str) -> dict[str, float]:
    import faiss

    x, codebook = np.load(data)["x"], np.load(weights).astype(np.float32)
    return timed(lambda: faiss.knn(x, codebook, 1))[1]


def fit_manhattan(data: str, side: int) -> dict[str, float]:
    """fastersom, down to our default width."""
    import fastersom
    from scipy.spatial.distance import cdist

    x = np.load(data)["x"]
    som, timing = timed(
        lambda: fastersom.SOM(side, side, metric="manhattan", **_fastersom_options(side, 0.5)).fit(
            x
        )
    )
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
