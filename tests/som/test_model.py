import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests import reference
from tests.helpers import fitted, with_weights


@pytest.mark.parametrize("repeats", [1, 7])
def test_quantization_error_by_hand(repeats):
    assert with_weights([[5, 6, 7, 8]], 1, 1).quantization_error([[1, 2, 3, 4]] * repeats) == 8


def test_topographic_error_by_hand():
    assert with_weights([[0], [10], [1]], 1, 3).topographic_error([[0.4]]) == 1
    assert with_weights([[0], [10], [20], [1]], 2, 2).topographic_error([[0.4]]) == 0


@pytest.mark.parametrize(("m", "n"), [(1, 6), (6, 1), (2, 3), (5, 4)])
def test_measures_equal_the_reference(x, rng, m, n):
    weights = rng.permutation(x)[: m * n] + 0.1
    som = with_weights(weights, m, n)
    bmus = reference.ranked(x, weights)[:, 0]
    assert_array_equal(som.predict(x), bmus)
    assert_array_equal(som.hits(x).ravel(), np.bincount(bmus, minlength=m * n))
    assert_allclose(som.u_matrix(), reference.Map(m, n, x).u_matrix(weights))
    errors = som.quantization_error(x), som.topographic_error(x)
    assert errors == pytest.approx(reference.Map(m, n, x).errors(x, weights))


def test_weights_count_as_repeats(som, x, rng):
    weight = rng.integers(0, 4, len(x))
    repeated = np.repeat(x, weight, axis=0)
    assert som.evaluate(x, sample_weight=weight) == pytest.approx(som.evaluate(repeated))
    assert_array_equal(som.hits(x, sample_weight=weight), som.hits(repeated))


def test_the_graph_interface_keeps_float64(x):
    times = x + 1.7e9
    som = fitted(times)
    outputs = next(iter(tf.data.Dataset.from_tensor_slices(times).batch(999).map(som)))
    assert_array_equal(outputs["unit"], reference.ranked(times, som.output_weights)[:, 0])
    assert np.mean(outputs["distance"]) == pytest.approx(som.quantization_error(times))
    assert_array_equal(som(times)["unit"], outputs["unit"])


def test_a_map_inside_a_functional_model(som, x, tmp_path):
    rows = keras.Input((3,))
    keras.Model(rows, som(rows)).save(tmp_path / "outer.keras")
    outer = keras.models.load_model(tmp_path / "outer.keras")
    assert_array_equal(outer.predict(x, verbose=0)["unit"], som.predict(x))


def test_an_unfitted_map_says_so(x, tmp_path):
    som = tfsom.SelfOrganizingMap(2, 2)
    for method in (som, som.predict, som.activity, som.quantization_error, som.evaluate):
        with pytest.raises(tfsom.NotFittedError, match="Call `fit`"):
            method(x)
    for call in (som.u_matrix, lambda: som.output_weights, lambda: som.save(tmp_path / "a.keras")):
        with pytest.raises(tfsom.NotFittedError):
            call()
    assert not som.built


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"m": 0}, "`m` must be an integer"),
        ({"n": 2.5}, "`n` must be an integer"),
        ({"m": 10**5, "n": 10**5}, "A map may have"),
        ({"decay": "exp"}, "'exponential', 'linear'. Received: 'exp'"),
        ({"init": "PCA"}, "'pca', 'sample', 'random'"),
        ({"init": np.ones((3, 2))}, r"shape \(4, features\)"),
        ({"init": np.full((4, 2), np.nan)}, "`init`.*NaN"),
        ({"final_radius": -1}, "final_radius"),
        ({"initial_learning_rate": 0}, r"\(0, 1\]"),
        ({"output_sensitivity": 1}, "output_sensitivity"),
        ({"exact": "no"}, "True or False"),
        ({"seed": -1}, "seed"),
        ({"sigma": 1}, "no option 'sigma'.*initial_radius"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tfsom.SelfOrganizingMap(**{"m": 2, "n": 2} | options)
