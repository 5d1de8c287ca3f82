"""One job, of which each worker reads its own part."""

import pathlib
import tempfile
import timeit
from collections.abc import Callable

import numpy as np
import tensorflow as tf

import tfsom

FEATURES, CLUSTERS = 34, 10
ROWS = {"exact map": 480_000, "streamed map": 8_000_000, "ELM": 400_000, "default map": 480_000}
CHUNK_ROWS = 20_000


def _chunk(number: int) -> tuple[np.ndarray, np.ndarray]:
    centres = np.random.default_rng(0).normal(size=(CLUSTERS, FEATURES)).astype(np.float32)
    rng = np.random.default_rng(number + 1)
    y = rng.integers(CLUSTERS, size=CHUNK_ROWS)
    return centres[y] + rng.standard_normal((CHUNK_ROWS, FEATURES), np.float32), y


def _timed(call: Callable[[], object]) -> dict[str, float]:
    """The second fit. All workers must fit equally often, so no clock decides that."""
    return {"warm": timeit.repeat(call, number=1, repeat=2)[1]}


def fit(job: str, worker: int = 0, workers: int = 1) -> dict[str, float]:
    chunks = map(_chunk, range(worker, ROWS[job] // CHUNK_ROWS, workers))
    som = tfsom.SelfOrganizingMap(30, 30, exact=job == "exact map", seed=0)
    if job != "streamed map":
        x, y = map(np.concatenate, zip(*chunks, strict=True))
        model = tfsom.ELMClassifier(500, seed=0) if job == "ELM" else som
        epochs = 10 if job == "exact map" else None
        return _timed(lambda: model.fit(x, y, epochs=epochs, verbose=0))
    with tempfile.TemporaryDirectory() as folder:
        with (path := pathlib.Path(folder, "rows")).open("wb") as file:
            for x, _ in chunks:
                x.tofile(file)
        records = tf.data.FixedLengthRecordDataset(str(path), 4 * FEATURES * CHUNK_ROWS)
        rows = records.map(lambda raw: tf.reshape(tf.io.decode_raw(raw, "float32"), [-1, FEATURES]))
        return _timed(lambda: som.fit(rows, verbose=0))
