import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import tfsom
from tests.helpers import fitted
from tfsom.core.data.rows import Batch
from tfsom.core.distribute import replicas


def total_and_count(batch):
    return tf.reduce_sum(batch.x * batch.weight[:, None], axis=0), tf.size(batch.weight)


@pytest.mark.parametrize("count", [2, 3])
def test_uneven_and_empty_shards_count_each_row_once(towers, count, rng):
    x, weight = rng.normal(size=(12, 2)), rng.random(12)
    batches = [Batch(x[part], None, weight[part]) for part in np.split(np.arange(12), [7, 8])]
    total, rows = replicas.sum_over(replicas.Towers(towers[count]), total_and_count, batches)
    assert_allclose(total, weight @ x)
    assert rows == 12


@pytest.mark.parametrize("exact", [True, False])
def test_two_towers_with_an_uneven_last_batch_equal_one(towers, x, exact, tmp_path):
    dataset = tf.data.Dataset.from_tensor_slices(x).batch(50)
    with towers[2].scope():
        som = tfsom.SelfOrganizingMap(4, 5, exact=exact, seed=0)
        assert_allclose(fitted(x[:1], exact=exact).output_weights, np.tile(x[0], (20, 1)))
    som.fit(dataset, epochs=5, verbose=0)
    assert isinstance(som.codebook.value, tf.distribute.DistributedValues)
    assert_allclose(som.output_weights, fitted(x, exact=exact).output_weights, atol=1e-10)
    som.save(tmp_path / "som.keras")
    assert_allclose(tfsom.load(tmp_path / "som.keras").predict(x), som.predict(x))
