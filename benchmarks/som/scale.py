"""A default fit from files that are larger than what it holds."""

import pathlib

import numpy as np
import tensorflow as tf

import tfsom
from benchmarks.worker import timed

FEATURES, CLUSTERS, SIDE = 16, 10, 32
CHUNK_ROWS = 50_000


def _rows(cluster: int, count: int, rng: np.random.Generator) -> np.ndarray:
    centre = np.random.default_rng(cluster).normal(0, 4, FEATURES).astype(np.float32)
    return centre + rng.standard_normal((count, FEATURES), np.float32)


def write(path: str, rows: int) -> None:
    """Raw float32 rows, sorted by cluster."""
    rng = np.random.default_rng(100)
    with open(path, "wb") as file:
        for start in range(0, rows, CHUNK_ROWS):
            _rows(start * CLUSTERS // rows, CHUNK_ROWS, rng).tofile(file)


def fit(path: str, source: str) -> dict[str, float]:
    """One fit, and its error on new rows."""
    if source == "tf.data":
        chunks = tf.data.FixedLengthRecordDataset(path, 4 * FEATURES * CHUNK_ROWS)
        x = chunks.map(lambda raw: tf.reshape(tf.io.decode_raw(raw, tf.float32), [-1, FEATURES]))
    else:
        x = np.memmap(pathlib.Path(path), np.float32, "r").reshape(-1, FEATURES)
    x = np.random.default_rng(0).permutation(np.array(x)) if source == "shuffled, in memory" else x
    som, rng = tfsom.SelfOrganizingMap(SIDE, SIDE, seed=0), np.random.default_rng(101)
    _, timing = timed(lambda: som.fit(x, verbose=0), budget=0)
    new = np.concatenate([_rows(cluster, 10_000, rng) for cluster in range(CLUSTERS)])
    return timing | {"qe": som.quantization_error(new)}
