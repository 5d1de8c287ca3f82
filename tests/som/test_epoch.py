"""One epoch as a function, with a weight for each value, and under XLA."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from tests import reference
from tfsom.core import blocks, graphs
from tfsom.core.data.rows import Batch
from tfsom.core.distribute import replicas
from tfsom.som.grid import Grid
from tfsom.som.metrics import METRICS
from tfsom.som.neighborhoods import Neighborhood, Smoothing
from tfsom.som.targets import Means
from tfsom.som.training import epoch

GRID = Grid(4, 5, hexagonal=True)


def by_hand(x, v, w, kind):
    bmus = (v[:, None] * (x[:, None] - w) ** 2).sum(axis=2).argmin(axis=1)
    apart = np.linalg.norm(GRID.positions()[:, None] - GRID.positions()[bmus], axis=2)
    h = np.vectorize(reference.strength, otypes=[float])(apart, kind, 2.0, 0.5)
    return w + 0.7 * (h @ (v * x) / (h @ v) - w)


@pytest.mark.parametrize("compiled", [False, True], ids=["plain", "xla"])
@pytest.mark.parametrize(("kind", "columns"), [("gaussian", 1), ("gaussian", 3), ("bubble", 3)])
def test_an_epoch_weighs_each_value(rng, kind, columns, compiled, monkeypatch):
    monkeypatch.setattr(blocks, "_block_values", lambda: 1500)
    x, w = rng.normal(size=(201, 3)), rng.normal(size=(20, 3))
    v = np.ones((201, 1)) if columns == 1 else rng.exponential(size=x.shape) * (x < 1.5)
    smoothing = Smoothing.of(Neighborhood(kind, 0.5), GRID, x.dtype)
    rule = epoch.Rule(METRICS["euclidean"], None, columns == 1, target=Means(), smoothing=smoothing)

    @tf.function(jit_compile=compiled, autograph=False)
    def run(w, rows, step):
        placed = replicas.Towers().place(Batch(rows))
        units, own = epoch.Units(w, 0 * w[:, :columns]), graphs.map_tuples(graphs.as_tensor, rule)
        return epoch.epoch(units, placed, tf.range(20), epoch.Step(*tf.unstack(step)), own).w

    found = run(w, np.c_[v * x, v], np.array([2, 0.7, 1, 0]))
    assert_allclose(found, by_hand(x, v, w, kind), atol=1e-9)
