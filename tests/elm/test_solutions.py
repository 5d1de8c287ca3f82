"""β against `numpy.linalg` in float64."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.special import expit

import tfsom
from tfsom.elm import sums, trainer

ACTIVATIONS = {
    "sigmoid": expit,
    "relu": lambda z: np.maximum(z, 0),
    "sin": np.sin,
    "tanh": np.tanh,
    "leaky_relu": lambda z: np.maximum(z, 0.1 * z),
}


def ridge(h, t, C):
    """Least squares on the stacked system, which never squares the condition number."""
    penalty = np.eye(h.shape[1]) / np.sqrt(C)
    return np.linalg.lstsq(np.r_[h, penalty], np.r_[t, np.zeros((len(penalty), t.shape[1]))])[0]


def problem(rng, rows, features, units, activation="sigmoid", **options):
    x, kernel = (
        rng.normal(size=(rows, features)),
        rng.normal(size=(features, units)) / features**0.5,
    )
    y, bias = np.sin(x[:, :2]) + 0.1 * rng.normal(size=(rows, 2)), rng.normal(size=units)
    given = {"kernel": kernel, "bias": bias, "standardize": False, "activation": activation}
    return (
        tfsom.ELMRegressor(units, **given, **options),
        x,
        y,
        ACTIVATIONS[activation](x @ kernel + bias),
    )


@pytest.fixture
def tries_float32(monkeypatch):
    """Makes small fits try float32 first, and lists the dtypes that were summed in."""
    tried, as_product = [], sums.as_product
    monkeypatch.setattr(trainer, "FLOAT32_WORK", 0)
    monkeypatch.setattr(
        sums, "as_product", lambda *a: tried.append(a[2].kernel.dtype) or as_product(*a)
    )
    return tried


@pytest.mark.parametrize("rows", [25, 300])
@pytest.mark.parametrize("solver", ["pinv", "dual", "primal", "auto"])
def test_the_three_solutions(rng, solver, rows):
    elm, x, y, h = problem(rng, rows, 6, 40, solver=solver, C=None if solver == "pinv" else 30)
    weight = rng.random(rows)
    elm.fit(x, y, sample_weight=weight, verbose=0)
    h, y = (np.sqrt(weight)[:, None] * matrix for matrix in (h, y))
    assert_allclose(
        elm.beta, np.linalg.pinv(h) @ y if solver == "pinv" else ridge(h, y, 30), atol=1e-7
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations(rng, activation):
    elm, x, y, h = problem(rng, 100, 4, 5, activation, C=1)
    elm.fit(x, y, verbose=0)
    assert_allclose(elm.hidden_features(x), h, atol=1e-7)
    assert_allclose(elm.predict(x), h @ ridge(h, y, 1), atol=1e-6)


@pytest.mark.parametrize("C", [1, 1e3, 1e6, 1e9, 1e13])
@pytest.mark.parametrize("rows", [150, 5000])
def test_few_features_many_units_and_a_large_c(rng, tries_float32, rows, C):
    elm, x, y, h = problem(rng, rows + 100, 2, 300, C=C)
    elm.fit(x[:rows], y[:rows], verbose=0)
    assert_allclose(elm.predict(x), h @ ridge(h[:rows], y[:rows], C), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("tf32", [False, True])
def test_float32_is_kept_where_it_suffices(rng, tries_float32, tf32, request):
    if tf32:
        request.getfixturevalue("tf32_products")
    elm, x, y, h = problem(rng, 5000, 100, 100, C=1)
    elm.fit(x, y, verbose=0)
    assert tries_float32 == [tf.float64 if tf32 else tf.float32]
    assert_allclose(elm.predict(x), h @ ridge(h, y, 1), atol=1e-4)


def test_the_minimum_norm_solution_of_many_blocks(rng, monkeypatch):
    monkeypatch.setattr(sums, "BLOCK_VALUES", 1)
    elm, x, y, h = problem(rng, 1000, 3, 80, C=None)
    elm.fit(x, y, verbose=0)
    assert_allclose(elm.predict(x), h @ np.linalg.lstsq(h, y)[0], atol=1e-6)


@pytest.mark.parametrize("rows", [60, 200])
def test_auto_c_against_brute_force_cross_validation(rng, rows):
    elm, x, y, h = problem(rng, rows, 8, 80)
    elm.fit(x, y, verbose=0)

    def left_out_error(C):
        fits = (ridge(np.delete(h, i, 0), np.delete(y, i, 0), C) for i in range(rows))
        return np.mean([np.sum((h[i] @ beta - y[i]) ** 2) for i, beta in enumerate(fits)])

    assert left_out_error(elm.C) <= 1.01 * min(map(left_out_error, 10.0 ** np.arange(-1, 5)))
    assert_allclose(elm.beta, ridge(h, y, elm.C), atol=1e-6)
    candidates, errors = elm.c_curve
    assert errors[15] == pytest.approx(left_out_error(candidates[15]))


def test_many_rows_get_generalized_cross_validation(rng):
    elm, x, y, h = problem(rng, 1500, 8, 20)
    elm.fit(x, y, verbose=0)
    candidates, errors = elm.c_curve
    hat = h @ ridge(h, np.eye(1500), candidates[15])
    expected = 1500 * np.sum((y - hat @ y) ** 2) / (1500 - hat.trace()) ** 2
    assert errors[15] == pytest.approx(expected)


@pytest.mark.parametrize("C", [None, 100, "auto"])
def test_a_stream_equals_the_array(rng, C, monkeypatch):
    elm, x, y, _ = problem(rng, 60_000, 3, 20, C=C)
    elm.fit(x, y, verbose=0)
    expected = elm.predict(x[:100])
    monkeypatch.setattr(trainer, "HELD_VALUES", 1)
    elm.fit(tf.data.Dataset.from_tensor_slices((x, y)).batch(999), verbose=0)
    assert_allclose(elm.predict(x[:100]), expected, atol=1e-8)


def test_two_towers_equal_one(towers, rng):
    with towers[2].scope():
        elm, x, y, h = problem(rng, 301, 6, 40, C=30)
    elm.fit(x, y, verbose=0)
    assert_allclose(elm.beta, ridge(h, y, 30), atol=1e-8)
