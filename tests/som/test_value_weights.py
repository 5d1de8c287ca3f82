"""Error bars: a weight for each value, against χ² matching written by hand."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests.cases import ROWS
from tests.helpers import fitted, with_weights

_rng = np.random.default_rng(1)
SIGMA = np.exp(_rng.normal(size=ROWS.shape) - 1) * [1, 1e3, 1e-3]
X, V = ROWS * [1, 1e3, 1e-3] + SIGMA * _rng.normal(size=ROWS.shape), SIGMA**-2


def chi_squared(x, v, w):
    return np.nansum(v[:, None] * (x[:, None] - w) ** 2, axis=2)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(0, 99),
    st.sampled_from([0, 1e9]),
    st.sampled_from([1e-30, 1, 1e30]),
    st.sampled_from([3, 40]),
)
def test_matches_are_those_of_least_chi_squared(seed, offset, size, side):
    rng = np.random.default_rng(seed)
    x, w = rng.normal(size=(50, 5)) + offset, rng.normal(size=(4 * side, 5)) + offset
    v = size * np.exp(4 * rng.normal(size=x.shape)) * (rng.random(x.shape) < [1, 1, 1, 0.5, 0.5])
    som, expected = with_weights(w, 4, side), chi_squared(x, v, w)
    assert_array_equal(som.predict(x, value_weight=v), expected.argmin(axis=1))
    distances = np.sqrt(expected.min(axis=1) / v.mean(axis=1))
    assert_allclose(som.anomaly_score(x, value_weight=v), distances)
    assert_allclose(som.quantization_error(x, value_weight=v), distances.mean())
    assert_allclose(som.distances(x, value_weight=v).min(axis=1), distances, atol=1e-6)


def test_a_units_target_is_the_weighted_mean():
    start, bmus = X[:4], chi_squared(X, V, X[:4]).argmin(axis=1)
    options = {"init": start, "exact": True, "initial_radius": 0, "final_radius": 0}
    som = fitted(X, 2, 2, epochs=1, fit={"value_weight": V}, **options)
    means = [np.average(X[bmus == unit], axis=0, weights=V[bmus == unit]) for unit in range(4)]
    assert_allclose(som.output_weights, means)
    assert som.history.history["loss"][0] == pytest.approx(som.evaluate(X, value_weight=V)[0])


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_error_bars_give_a_truer_map(algorithm, rng):
    truth = np.sin(3 * rng.random((1000, 1)) + np.arange(12))
    sigma = rng.choice([0.05, 2], truth.shape)
    x = truth + sigma * rng.normal(size=truth.shape)

    def error(v):
        som = fitted(x, 1, 30, epochs=None, algorithm=algorithm, fit={"value_weight": v})
        return np.mean((som.output_weights[som.predict(x, value_weight=v)] - truth) ** 2)

    assert error(sigma**-2) < 0.05 * error(None)


@pytest.mark.parametrize("standardize", [False, True])
def test_weight_0_is_a_gap(standardize, rng):
    there = rng.random(ROWS.shape) < 0.8
    gappy, options = np.where(there, ROWS, np.nan), {"standardize": standardize}
    som = fitted(np.where(there, ROWS, np.inf), fit={"value_weight": there}, **options)
    assert_allclose(som.output_weights, fitted(gappy, **options).output_weights)
    assert_allclose(som.anomaly_score(ROWS, value_weight=there), som.anomaly_score(gappy))
    assert_allclose(som(ROWS, value_weight=1.0 * there)["distance"], som.anomaly_score(gappy))


def test_they_replace_a_scaling_that_the_map_chose():
    som = fitted(X)
    assert som.standardization is not None
    expected = chi_squared(X, V, som.output_weights).argmin(axis=1)
    assert_array_equal(som.predict(X, value_weight=V), expected)


def test_tables_datasets_and_graphs():
    som = fitted(X, fit={"value_weight": V})
    units, both = som.predict(X, value_weight=V), {"x": X, "value_weight": V}
    table, weights = (pd.DataFrame(own, columns=list("abc")) for own in (X, V))
    rows = tf.data.Dataset.from_tensor_slices(both)
    others = [fitted(x) for x in (rows, rows.batch(50), both)]
    for other in [*others, fitted(table, fit={"value_weight": weights.iloc[:, ::-1]})]:
        assert_allclose(other.output_weights, som.output_weights)
    assert_array_equal(som.predict(rows), units)
    assert_array_equal(np.concatenate([own["unit"] for own in rows.batch(50).map(som)]), units)
    assert_array_equal(som.hits(rows).ravel(), np.bincount(units, minlength=20))
    assert_allclose(som.means(both, ROWS[:, 0]).flat[units[0]], ROWS[units == units[0], 0].mean())


@pytest.mark.parametrize(
    ("v", "message"),
    [
        (-V, "not negative"),
        (V * [1, np.inf, 1], "row 0, column 1"),
        (V[:, :2], "shape of `x`"),
        (V[:9], "9 rows"),
    ],
)
def test_bad_weights_are_named(v, message):
    with pytest.raises(tfsom.DataError, match=message):
        fitted(X, fit={"value_weight": v})


def test_only_a_euclidean_map_takes_them():
    with pytest.raises(tfsom.DataError, match="Euclidean"):
        fitted(X, metric="cosine", fit={"value_weight": V})
