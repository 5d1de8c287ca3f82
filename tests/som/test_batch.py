import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests import reference
from tests.helpers import fitted

SCHEDULES = {
    "exponential": ([8, 4, 2, 1, 1], [0.8, 0.8, 0.8, 0.8, 0.4]),
    "linear": ([8, 6.25, 4.5, 2.75, 1], [0.8, 0.64, 0.48, 0.32, 0.16]),
}


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("decay", SCHEDULES)
def test_equals_the_reference(x, rng, decay, exact):
    start, weight = rng.normal(size=(20, 3)), rng.integers(0, 3, len(x)) * rng.random(len(x))
    options = {"initial_radius": 8, "initial_learning_rate": 0.8, "decay": decay, "exact": exact}
    som = fitted(x, init=start, fit={"sample_weight": weight}, **options)
    radii, rates = SCHEDULES[decay]
    assert som.history.history["radius"] == pytest.approx(radii)
    assert som.history.history["learning_rate"] == pytest.approx(rates)
    expected = reference.Map(4, 5, x, weight).batch(start, radii, rates)
    assert_allclose(som.output_weights, expected, atol=1e-9)


@given(
    m=st.integers(1, 7),
    n=st.integers(1, 7),
    rows=st.integers(1, 20),
    radius=st.sampled_from([0, 1, 2.5, 9]),
    offset=st.sampled_from([0, 1e4]),
)
def test_one_epoch_on_any_grid(m, n, rows, radius, offset):
    rng = np.random.default_rng(rows)
    x, start = (rng.normal(size=(count, 2)) + offset for count in (rows, m * n))
    som = fitted(x, m, n, epochs=1, init=start, final_radius=radius, std_coeff=0.7, exact=True)
    expected = reference.Map(m, n, x, std_coeff=0.7).batch(start, [radius], [1])
    assert_allclose(som.output_weights, expected, rtol=0, atol=1e-9)


def test_the_learning_rate_matters_and_falls(x):
    slow, fast = (fitted(x, epochs=30, initial_learning_rate=rate) for rate in (0.1, 0.9))
    assert np.abs(slow.output_weights - fast.output_weights).max() > 0.1
    rates = fast.history.history["learning_rate"]
    assert rates[0] == 0.9
    assert rates == sorted(rates, reverse=True)
    assert 0 < rates[-1] < 0.1


@pytest.mark.parametrize("rows", [10, 20_001])
def test_the_batch_size_changes_nothing(rng, rows):
    x = rng.normal(size=(rows, 2))
    maps = [fitted(x, exact=True, fit={"batch_size": size}) for size in (3, 10, 128, None)]
    for som in maps[1:]:
        assert_allclose(som.output_weights, maps[0].output_weights, atol=1e-12)
    mean = fitted(x, 1, 1, epochs=1, exact=True, fit={"batch_size": 3}).output_weights[0]
    assert_allclose(mean, x.mean(axis=0))


@pytest.mark.parametrize("radius", [0, 1])
def test_a_unit_that_no_row_reaches_keeps_its_weights(radius):
    start = 50.0 + np.arange(60)[:, None]
    weights = fitted([[49.0]], 1, 60, epochs=1, init=start, final_radius=radius).output_weights
    assert weights[0] == 49
    assert_array_equal(weights[30 if radius else 1 :], start[30 if radius else 1 :])
    assert weights.min() == pytest.approx(49)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("init", ["pca", "sample", "random"])
def test_degenerate_inputs_give_a_finite_map(x, init, exact):
    cases = [(x, 1, 1, 5), (x, 4, 5, 1), (x[:1], 4, 5, 5), (x[:, :1], 4, 5, 5), (x * 0, 1, 9, 5)]
    for data, m, n, epochs in [*cases, (np.full((9, 200), 3.0), 12, 12, 5)]:
        som = fitted(data, m, n, epochs=epochs, init=init, exact=exact)
        assert data.min() - 1e-9 <= som.output_weights.min()
        assert som.output_weights.max() <= data.max() + 1e-9
        for result in (som.u_matrix(), som.activity(data), som.evaluate(data)):
            assert np.isfinite(result).all()
        assert np.isfinite(list(som.history.history.values())).all()


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(("scale", "offset"), [(1, 1e4), (1, 1.7e9), (1e-30, 0), (1e30, 0)])
def test_offset_and_scale_change_no_bmu(x, scale, offset, exact):
    moved = x * scale + offset
    assert_array_equal(fitted(moved, exact=exact).predict(moved), fitted(x, exact=exact).predict(x))
