"""Options and calls whose neglect would still leave a model that works."""

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests.helpers import fitted


def test_clusters_of_a_standardized_map_do_not_depend_on_units_of_measure(x):
    first = fitted(x, standardize=True)
    stretched = tfsom.SelfOrganizingMap(
        4, 5, standardize=True, init=first.output_weights * [1, 1e-3, 1e3]
    )
    stretched.fit(x * [1, 1e-3, 1e3], epochs=0, verbose=0)
    assert_array_equal(stretched.cluster_units(6, x * [1, 1e-3, 1e3]), first.cluster_units(6, x))


def test_other_weights_clear_what_was_noted_about_the_units(som, x):
    som.label_units(x, x[:, 0] > 3)
    som.cluster_units(3)
    som.set_anomaly_threshold(x)
    som.set_weights(som.get_weights())
    assert som.unit_clusters is not None
    som.set_weights(fitted(x + 1).get_weights())
    assert som.unit_labels is som.unit_clusters is som.anomaly_threshold is None


@pytest.mark.parametrize("percentage", [20, 0.2])
def test_glvq_holds_out_the_given_part(percentage):
    # Each row has a feature of its own, so a class's mean shows which rows it was made from.
    x, y = np.eye(100), np.repeat([0, 1], 50)
    glvq = tfsom.GLVQ(1, validation_set_percentage=percentage, seed=0)
    glvq.fit(x, y, epochs=0, verbose=0)
    assert list((glvq.prototypes > 1e-3).sum(axis=1)) == [40, 40]


def test_the_network_favors_a_class_of_more_weight(rng):
    # The classes cannot be told apart, so only their weights decide.
    x, y = rng.normal(size=(400, 3)), np.tile(["a", "b"], 200)
    for favorite in "ab":
        network = tfsom.NetworkClassifier(4, class_weight={favorite: 10}, seed=0)
        network.fit(x, y, epochs=3, verbose=0)
        assert np.mean(network.predict(x) == favorite) > 0.95


@pytest.mark.parametrize(
    ("activation", "function"),
    [("relu", lambda z: np.maximum(z, 0)), ("sigmoid", scipy.special.expit), ("tanh", np.tanh)],
)
def test_the_network_computes_its_formula(x, activation, function):
    network = tfsom.NetworkClassifier(5, activation=activation, seed=0)
    network.fit(x, x[:, 0] > x[:, 1], epochs=0, verbose=0)
    by_shape = {weight.shape: weight for weight in reversed(network.get_weights())}
    first, first_bias, second, second_bias = (by_shape[s] for s in [(3, 5), (5,), (5, 2), (2,)])
    scores = function((x - x.mean(axis=0)) / x.std(axis=0) @ first + first_bias) @ second
    expected = scipy.special.softmax(network.sharpness.numpy() * (scores + second_bias), axis=1)
    assert_allclose(network.predict_proba(x), expected, rtol=1e-5)
