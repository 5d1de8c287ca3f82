"""Clusters by k-means, Genie and HDBSCAN, each with its defaults."""

import time

import genieclust
import numpy as np
from sklearn import cluster

from benchmarks.clusters.sets import agreement, blobs, load


def compare(paths: list[str]) -> list[dict[str, float]]:
    return [_compare(*load(path)) for path in paths]


def _compare(x: np.ndarray, y: np.ndarray) -> dict[str, float]:
    count = len(set(y) - {0})
    found = {
        "k-means": cluster.KMeans(count, n_init=10, random_state=0),
        "Genie": genieclust.Genie(n_clusters=count),
        "HDBSCAN": cluster.HDBSCAN(copy=True),
    }
    return {name: agreement(y, np.asarray(own.fit_predict(x))) for name, own in found.items()}


def hdbscan(rows: int) -> list[float]:
    x, y = blobs(rows)
    start = time.perf_counter()
    found = cluster.HDBSCAN(min_cluster_size=100, min_samples=5, copy=True, n_jobs=-1).fit_predict(
        x
    )
    return [time.perf_counter() - start, agreement(y, found)]
