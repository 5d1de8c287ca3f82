"""tfsom's side of the suites on other grids, metrics and rules, and on compression."""

import itertools

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_sample_image

import tfsom
from benchmarks.worker import timed
from tfsom import codec


def fit(data: str, side: int, gaps: float = 0, weighted: bool = False, **options: str) -> dict:
    x, rng = np.load(data)["x"], np.random.default_rng(0)
    for column in x.T if gaps else []:
        column[rng.random(len(x)) < gaps] = np.nan
    weight = rng.random(len(x)) if weighted else None
    som = tfsom.SelfOrganizingMap(side, side, seed=0, **options)
    _, timing = timed(lambda: som.fit(x, sample_weight=weight, verbose=0), budget=8)
    return timing | {"qe": som.quantization_error(x[::25])}


def online() -> dict:
    x, seeds = load_digits().data, itertools.count()

    def train() -> tfsom.SelfOrganizingMap:
        som = tfsom.SelfOrganizingMap(15, 15, algorithm="online", seed=next(seeds))
        som.fit(x, epochs=10, verbose=0)
        return som

    som, timing = timed(train)
    return timing | {"qe": som.quantization_error(x), "te": som.topographic_error(x)}


def compression(name: str, grey: bool, side: int) -> list[str]:
    """The whole of `compress`, beside only the clustering of the same blocks by k-means."""
    image = load_sample_image(name)[:424]
    image = image.mean(axis=2).round().astype(np.uint8) if grey else image
    data, ours = timed(lambda: codec.compress(image, side, side))
    blocks = np.float32(image.reshape(106, 4, 160, 4, -1).swapaxes(1, 2).reshape(106 * 160, -1))
    means, theirs = timed(lambda: KMeans(side**2, random_state=0).fit(blocks))
    return [
        f"{8 * len(data) / (424 * 640):.2f}",
        f"{codec.psnr(image, codec.decompress(data)):.2f}",
        f"{codec.psnr(blocks, means.cluster_centers_.round()[means.labels_]):.2f}",
        *(f"{timing['warm']:.2f}" for timing in (ours, theirs)),
        f"{theirs['warm'] / ours['warm']:.1f}×",
    ]
