"""Clusters of a map of the suggested size."""

import time
from typing import Any

import numpy as np

import tfsom
from benchmarks.clusters.sets import agreement, blobs, load


def _fitted(x: np.ndarray, size: Any = (), seed: int = 0) -> tfsom.SelfOrganizingMap:
    som = tfsom.SelfOrganizingMap(*size, standardize=False, seed=seed)
    som.fit(x, verbose=0)
    return som


def compare(paths: list[str]) -> list[dict[str, float]]:
    """Means over three seeds."""
    found = []
    for x, y in map(load, paths):
        scores = []
        for som in (_fitted(x, seed=seed) for seed in range(3)):
            scores.append([_score(som, x, y, how, x) for how in (len(set(y) - {0}), None)])
            scores[-1].append(len(som.cluster_names))
        found.append(dict(zip(["given", "chosen", "number"], np.mean(scores, axis=0), strict=True)))
    return found


def cytometry(path: str) -> dict[str, list[float]]:
    """The mean and the worst of ten seeds."""
    x, y = load(path)
    maps = [_fitted(x, (10, 10), seed) for seed in range(10)]
    ways = {
        "average, 10": (10, x, "average"),
        "average, 15": (15, x, "average"),
        "average, 15, without rows": (15, None, "average"),
        "default": (None, x, None),
    }
    scores = {name: [_score(som, x, y, *way) for som in maps] for name, way in ways.items()}
    return {name: [np.mean(own), min(own)] for name, own in scores.items()}


def timed(rows: int, size: list[int]) -> list[float]:
    """Seconds of the first fit and of its clustering, and the agreement."""
    x, y = blobs(rows)
    start = time.perf_counter()
    som, fitted = _fitted(x, size), time.perf_counter()
    som.cluster_units(None, x)
    return [fitted - start, time.perf_counter() - fitted, agreement(y, som.predict_clusters(x))]


def _score(
    som: Any, x: np.ndarray, y: np.ndarray, how: Any, rows: Any, linkage: Any = None
) -> float:
    som.cluster_units(how, rows, linkage=linkage)
    return agreement(y, som.predict_clusters(x))
