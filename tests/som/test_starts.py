import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

import tfsom
from tests.helpers import fitted


@pytest.mark.parametrize("features", [3, 300])
@pytest.mark.parametrize(("m", "n"), [(4, 9), (9, 4)])
def test_pca_spans_the_top_plane_with_the_long_side_first(rng, m, n, features):
    axes = np.linalg.qr(rng.normal(size=(features, 3)))[0].T
    x = 100 + rng.normal(size=(250, 3)) * [10, 3, 0.1] @ axes
    weights = fitted(x, m, n, epochs=0, standardize=False).output_weights
    assert_allclose(weights.mean(axis=0), x.mean(axis=0), atol=0.02)
    along = ((weights - x.mean(axis=0)) @ axes.T).reshape(m, n, 3)
    along = along if m > n else along.swapaxes(0, 1)
    assert np.abs(along[..., 2]).max() < 0.05
    assert np.abs(along[-1, 0] - along[0, 0]) == pytest.approx([34.6, 0, 0], abs=3)
    assert np.abs(along[0, -1] - along[0, 0]) == pytest.approx([0, 10.4, 0], abs=1)


def test_sample_takes_distinct_rows(x):
    weights = fitted(x, epochs=0, init="sample").output_weights
    assert len(set(map(tuple, weights)) & set(map(tuple, x))) == 20


def test_random_fills_the_range_of_the_data(x):
    weights = fitted(x + 100, 20, 20, epochs=0, init="random").output_weights - 100
    assert_allclose([weights.min(0), weights.max(0)], [x.min(0), x.max(0)], atol=0.3)


def test_given_weights_are_copied_and_must_fit(x):
    start = x[:20].copy()
    som = tfsom.SelfOrganizingMap(4, 5, init=start.reshape(4, 5, 3))
    start[:] = 0
    with pytest.raises(tfsom.DataError, match="`init` has 3"):
        som.fit(x[:, :2])
    som.fit(x, epochs=0, verbose=0)
    assert_array_equal(som.output_weights, x[:20])


def test_the_seed_fixes_the_map(rng):
    x = rng.normal(size=(5000, 2))
    first, same, other = (fitted(x, seed=seed, init="random").output_weights for seed in (1, 1, 2))
    assert_array_equal(first, same)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("options", [{}, {"initial_learning_rate": 0.1}, {"algorithm": "online"}])
def test_weights_stay_within_the_range_of_the_data(options):
    x = load_digits().data[:500]
    weights = fitted(x, 6, 6, **options).output_weights
    assert (x.min(axis=0) <= weights).all()
    assert (weights <= x.max(axis=0)).all()


def test_a_map_without_a_size_takes_the_suggested_one(rng, tmp_path):
    x = rng.normal(size=(2000, 3)) * [1000, 1, 1]
    som = tfsom.SelfOrganizingMap(seed=0)
    assert som.m is None
    som.fit(x, verbose=0)
    assert (som.m, som.n) == tfsom.suggest_size(x) != tfsom.suggest_size(x, standardize=False)
    som.save(tmp_path / "m.keras")
    loaded = tfsom.load(tmp_path / "m.keras")
    loaded.partial_fit(x[:5])
    assert loaded.u_matrix().shape == (som.m, som.n)
    loaded.fit(x[:3], verbose=0)
    assert 16 <= loaded.grid.units <= 20


def test_its_own_size_has_a_floor_and_a_cap(rng):
    som = tfsom.SelfOrganizingMap()
    som.partial_fit(rng.normal(size=(8, 2)))
    assert 100 <= som.grid.units < 120
    som.fit(rng.normal(size=(400_000, 2)), epochs=0, verbose=0)
    assert 2400 < som.grid.units <= 2500
    with pytest.raises(ValueError, match="both `m` and `n`"):
        tfsom.SelfOrganizingMap(5)
