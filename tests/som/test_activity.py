import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import softmax

from tests.helpers import fitted


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_follows_the_formula(x, offset):
    x = x + offset
    som = fitted(x, output_sensitivity=-0.3)
    expected = np.exp(-0.3 * cdist(x, som.output_weights, "sqeuclidean"))
    assert_allclose(som.activity(x), expected, rtol=1e-5)
    assert_allclose(som.activity_layer()(x), expected, rtol=1e-5)


def test_softmax_is_a_distribution_also_far_from_the_map(x):
    som = fitted(x, output_sensitivity=-0.3, softmax_activity=True)
    rows = np.r_[x, x + 1e4]
    expected = softmax(-0.3 * cdist(rows, som.output_weights, "sqeuclidean"), axis=1)
    assert_allclose(som.activity(rows), expected, atol=1e-6)


def test_the_default_sensitivity_follows_the_data(som, x):
    squared = cdist(x, som.output_weights, "sqeuclidean").min(axis=1)
    assert som.output_sensitivity == pytest.approx(-1 / squared.mean())


def test_a_map_feeds_another_map(som, x):
    activities = tf.data.Dataset.from_tensor_slices(x).batch(32).map(som.activity_layer())
    expected = fitted(som.activity(x)).output_weights
    assert_allclose(fitted(activities).output_weights, expected, atol=1e-6)


def test_a_map_feeds_a_dense_head(som, x, tmp_path):
    labels = np.arange(len(x)) // 67
    model = keras.Sequential([keras.Input((3,)), som.activity_layer(), keras.layers.Dense(3)])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.1), loss)
    model.fit(x, labels, epochs=10, verbose=0)
    model.save(tmp_path / "head.keras")
    loaded = keras.models.load_model(tmp_path / "head.keras")
    assert np.mean(loaded.predict(x, verbose=0).argmax(axis=1) == labels) > 0.95
    assert_allclose(loaded.layers[0].codebook.numpy(), som.output_weights)


def test_gradients_flow_through_the_layer(som, x):
    rows = tf.constant(x[:4])
    with tf.GradientTape() as tape:
        tape.watch(rows)
        total = tf.reduce_sum(som.activity_layer()(rows))
    towards = x[:4, None] - som.output_weights
    expected = 2 * som.output_sensitivity * np.einsum("ru,ruf->rf", som.activity(x[:4]), towards)
    assert_allclose(tape.gradient(total, rows), expected, atol=1e-5)


@pytest.mark.parametrize("softmax_activity", [False, True])
def test_rows_that_lie_on_their_units_still_give_a_useful_scale(rng, softmax_activity):
    x = np.eye(10)[rng.integers(0, 5, 500)]
    som = fitted(x, 20, 20, epochs=30, softmax_activity=softmax_activity)
    assert_allclose(som.activity(x + 1e-3), som.activity(x), atol=0.01, equal_nan=False)
